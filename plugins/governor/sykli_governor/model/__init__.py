"""The data: a loop's definition, its record, and the clock."""
