"""Typed production of artifacts."""
