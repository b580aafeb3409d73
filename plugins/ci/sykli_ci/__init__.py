"""GitHub Actions and the shadow experiment."""
