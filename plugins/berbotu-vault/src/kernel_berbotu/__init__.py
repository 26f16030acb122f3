"""A record label's demos and releases, where every write is a commit."""
