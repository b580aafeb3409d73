"""Captures source, runs operations, and works out a production's state."""
