"""The kernel's own commands, one in each module. `main` loads only the one that is run."""
