"""The commands `inspect` and `assess`, and what they show to people."""
