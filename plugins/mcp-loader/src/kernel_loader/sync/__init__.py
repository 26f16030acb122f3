"""One sync: page through a source, write its items, and remember where it stopped."""
