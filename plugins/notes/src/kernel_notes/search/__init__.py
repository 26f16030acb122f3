"""Find files, commits, symbols and tests in the project index."""
