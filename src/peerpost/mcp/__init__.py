"""The faces that clients talk to: the MCP server, and hooks run as commands."""
