"""A shared cache in an object store."""
