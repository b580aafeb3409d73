"""Pull-request evidence from GitHub."""
