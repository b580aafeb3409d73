"""A project with its files as they are now: those that count for each task, and its history."""
