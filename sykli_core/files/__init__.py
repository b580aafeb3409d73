"""What is on disk: git's view of it, a remembered snapshot, and the files that patterns select."""
