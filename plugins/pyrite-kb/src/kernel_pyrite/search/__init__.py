"""Keyword search: the query language, ranking and snippets. Start with `service`."""
