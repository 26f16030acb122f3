"""The command line: one module a command. `main` finds them, and loads only the one that is run."""
