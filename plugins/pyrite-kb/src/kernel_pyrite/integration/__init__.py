"""This pack's part in the brief, `doctor` and the command line."""
