"""Knowledge bases and tasks, kept as markdown files."""
