"""The logic of the GitHub Action."""
