"""What is derived for speed: parsed files, and the search index."""
