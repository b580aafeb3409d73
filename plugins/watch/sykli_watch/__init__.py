"""Reruns what an edit affects."""
