"""What is derived for speed: the project index, and the search of notes."""
