"""Stored results: their bytes, and the caches that hold them."""
