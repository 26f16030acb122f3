"""A mirror's folder of markdown, and its search index."""
