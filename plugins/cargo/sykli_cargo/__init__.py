"""Cargo projects."""
