"""Notes on source files, and what a change to one would reach."""
