"""A Makefile's check targets."""
