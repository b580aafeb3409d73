"""A run: it reuses what holds, executes the rest and leaves a receipt."""
