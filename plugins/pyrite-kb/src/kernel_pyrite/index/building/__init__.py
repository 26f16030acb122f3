"""From files to the index: their rows, the SQL that stores them, and two short cuts to a first index."""
