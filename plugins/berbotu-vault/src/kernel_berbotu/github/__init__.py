"""Commits through GitHub's API: which repository, the requests, and their errors."""
