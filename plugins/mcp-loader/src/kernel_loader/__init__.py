"""Mirrors any paged MCP tool into a folder of markdown."""
