"""MCP clients' configuration files: where they are, what our entry holds, and how to edit them."""
