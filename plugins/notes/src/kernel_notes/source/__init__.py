"""Read a repository: its files, their imports and comments, and git's history."""
