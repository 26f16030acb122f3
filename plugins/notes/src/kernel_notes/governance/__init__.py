"""Architecture documents and decision records, and where the code disagrees with them."""
