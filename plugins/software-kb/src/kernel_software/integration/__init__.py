"""This pack's part in the brief, `kb_orient`, `doctor` and the command line."""
