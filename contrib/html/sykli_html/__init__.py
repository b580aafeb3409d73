"""Writes a run as one HTML page."""
