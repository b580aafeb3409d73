"""Writes a run as JUnit XML."""
