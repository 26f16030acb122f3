"""The inside of `writes`, `journal` and `storage`. Start with `commit`."""
