"""Turn what was read into notes, and work out what a change reaches."""
