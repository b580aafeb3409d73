"""Serves sykli to agents over MCP."""
