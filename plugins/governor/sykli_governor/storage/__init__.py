"""A loop's files: finding and reading its definition, and writing its record."""
