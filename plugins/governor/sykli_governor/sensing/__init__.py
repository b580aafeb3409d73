"""Looks at the checkout: runs commands, reads the sensor and compares protected files."""
