"""Entries, links, types and workflows as plain data. Nothing here knows of an index."""
