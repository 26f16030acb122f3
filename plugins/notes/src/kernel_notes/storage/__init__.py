"""The `.ai-notes/` folder, and agents' annotations."""
