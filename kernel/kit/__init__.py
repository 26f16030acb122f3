"""One mechanism for each job that packs share. Import the module that you need, so that start-up pays for no other.

caches       folders for indexes, removed when nothing uses them
dates        dates as people type them, and times as programs write them
files        paths that stay inside a folder, bounded reads, bytes to text, atomic replacement
findings     what a pack answers to the `kernel_search` and `kernel_brief` hooks
frontmatter  the fields of markdown and YAML files, edited line by line
fulltext     a full-text index
git          checkouts, worktrees, status and log
ignore       which files git ignores
journal      the history of writes, and undo
jsonc        JSON with comments and trailing commas
markdown     headings, links, code and comments, with their positions
mentions     the files that a text names
network      whether a host is this machine
paging       one paging shape for every list
sqlite       a SQLite file that several servers share
storage      for a pack that keeps folders the same on several replicas
text         folding, words, identifiers and stems; ranking for small collections
watch        what changed on disk
writes       the one write path: lock, read afresh, journal, replace

Modules and folders whose names begin with `_` are the kit's own.
"""
