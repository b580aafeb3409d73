"""What runs in a Dask worker: it lays out a task's inputs, runs it, and lists its outputs."""
