"""Sources files: what to mirror, from where, and how far each file is trusted."""
