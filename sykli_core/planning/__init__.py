"""What a run would do. Nothing here writes."""
