"""The index: a catalog in SQLite beside the full text, both made from the files and kept in step with them."""
