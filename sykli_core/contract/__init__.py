"""The contract: its model, its validation, its lock and the graph that it declares."""
