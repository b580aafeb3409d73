"""What runs in sykli's own process: it chooses a worker for each task, and moves the files."""
