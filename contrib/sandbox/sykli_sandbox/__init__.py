"""Runs tasks in a bubblewrap sandbox."""
