"""Keyword search: text analysis, the query language, the tantivy index and snippets."""
