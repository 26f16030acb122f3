"""The inside of `frontmatter`: `parser` finds where each value is, and `splice` changes only those places."""
