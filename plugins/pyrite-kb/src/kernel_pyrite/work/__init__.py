"""One list of work over every workflow, and memories: what the work tools and `remember` do."""
