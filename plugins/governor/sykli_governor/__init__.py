"""The loop governor."""
