"""Caches that can be rebuilt: the project index, and the search index of the notes."""
