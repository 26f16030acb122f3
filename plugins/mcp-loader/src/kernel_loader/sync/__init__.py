"""One sync: page through a source, write its items, and remember where it stopped.

A *walk* is one pass over the pages. The *mark* is the newest `updatedAt` that is sure to be mirrored, and the next sync
starts from it. A *doubt* is a reason why a walk may have missed items.
"""
