"""A toolbox for packs. Import the module that you need, so that start-up pays for nothing else.

caches       folders for indexes, removed when nothing uses them
dates        dates as people type them
files        paths that stay inside a folder, portable names, bounded reads, atomic replacement
findings     what a pack answers to the `kernel_search` and `kernel_brief` hooks
frontmatter  markdown and YAML files, read as people save them and edited line by line
git          git as a child process
ignore       which files git ignores
journal      the history of writes, and undo
paging       one paging shape for every list
sqlite       a SQLite file that several servers share
text         words, folding and ranking for small collections
writes       the one write path: lock, read afresh, journal, replace

Modules whose names begin with `_` are the kit's own.
"""
