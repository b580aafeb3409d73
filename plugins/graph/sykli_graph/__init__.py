"""Lists and draws a contract's tasks."""
