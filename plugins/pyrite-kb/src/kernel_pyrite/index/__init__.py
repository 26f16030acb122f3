"""The index: a catalog in SQLite beside the full text, both kept in step with the files. All SQL is here."""
