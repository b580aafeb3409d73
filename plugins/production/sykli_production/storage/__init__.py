"""What a production keeps on disk: artifacts, its request and its records."""
