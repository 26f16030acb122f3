"""How far one pass over a source's pages has come, and the mark to store at its end."""

import hashlib
import time
from typing import Any

from pydantic import BaseModel, Field

from kernel_loader.mirror import timestamps
from kernel_loader.mirror.items import Item
from kernel_loader.mirror.timestamps import Stamp


class Walk(BaseModel):
    """A walk that is cut short is stored, and a later sync carries it on."""

    since: Stamp | None = None
    began: float = Field(default_factory=time.time)
    pages: int = 0
    cursor: Any = None
    """The one that fetched the last page read."""
    anchor: str | None = None
    """The last item read. Meeting it again shows that the pages have not shifted past the cursor meanwhile."""
    first: str | None = None
    """The first item read."""
    ascending: bool = True
    newest: Stamp | None = None
    newest_at_first: Stamp | None = None
    """The newest before the walk was first cut short."""

    @property
    def next_mark(self) -> Stamp | None:
        """The mark. Unless the oldest came first, an early page may have changed while the walk was paused."""
        return self.newest if self.ascending else self.newest_at_first

    def has_come_round(self, cursor: Any, items: list[Item]) -> bool:
        """Whether the cursor 0 fetched the first page again. Some servers end with it, and others count from it."""
        return (
            cursor in (0, "0") and self.pages > 0 and self.first == (anchor_of(items[0]) if items else None)
        )

    def advance(self, cursor: Any, items: list[Item], *, resumed: bool) -> None:
        """Take in the items of a page that were not read before."""
        for item in items:
            # What changed after the walk began says nothing of the pages that were read before it did.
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


def anchor_of(item: Item) -> str:
    return hashlib.sha256(repr((item.id, item.stamp)).encode()).hexdigest()[:16]
