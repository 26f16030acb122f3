"""The MCP client that fetches pages from a source."""
