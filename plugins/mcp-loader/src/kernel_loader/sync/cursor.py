"""How far one pass over a source's pages has come, and the mark to store at its end."""

import hashlib
import time
from typing import Any, NamedTuple

from pydantic import BaseModel, Field

from kernel_loader.mirror import timestamps
from kernel_loader.mirror.timestamps import Stamp


class Listed(NamedTuple):
    """What paging needs to know of an item."""

    id: str
    stamp: Any = None


class Walk(BaseModel):
    """A walk that is cut short is stored, and a later sync carries it on."""

    since: Stamp | None = None
    began: float = Field(default_factory=time.time)
    pages: int = 0
    cursor: Any = None
    """The cursor that fetched the last page read."""
    anchor: str | None = None
    """The last item read. If a resumed walk meets it again, no item has shifted to an earlier page."""
    first: str | None = None
    """The first item read."""
    ascending: bool = True
    newest: Stamp | None = None
    newest_at_first: Stamp | None = None
    """`newest` as it was when the walk was first cut short."""
    before: int = 0
    """The number of items before the last page read."""
    held: bool = False
    """Whether an item must be tried again, in which case the mark must not move."""

    @property
    def next_mark(self) -> Stamp | None:
        """The mark to store. Unless the oldest came first, an early page may have changed during a pause."""
        if self.held:
            return None
        return self.newest if self.ascending else self.newest_at_first

    def advance(self, cursor: Any, items: list[Listed], *, resumed: bool) -> None:
        """Take in the items of a page that were not read before."""
        for item in items:
            # An item that changed during the walk must not move the mark: one on an earlier page may have too.
            if timestamps.position(item.stamp) is None or timestamps.is_after(item.stamp, self.began):
                continue
            self.ascending &= timestamps.later(item.stamp, self.newest) == item.stamp
            self.newest = timestamps.later(self.newest, item.stamp)
        if items and not self.first:
            self.first = anchor_of(items[0])
        if not resumed:
            self.newest_at_first = self.newest
        self.pages += 1
        self.cursor = cursor


def anchor_of(item: Listed) -> str:
    return hashlib.sha256(repr((item.id, item.stamp)).encode()).hexdigest()[:16]
