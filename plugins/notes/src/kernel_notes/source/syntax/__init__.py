"""Parse one source file, in any language: its definitions, comments, checks and rules."""
