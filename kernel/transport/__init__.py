"""MCP over stdio and Streamable HTTP. Only `kernel mcp` imports this package, because the SDK is slow to load."""
