"""The counts and warnings of one sync."""

import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from kernel_loader.mirror import timestamps
from kernel_loader.mirror.folder import Outcome
from kernel_loader.mirror.items import Item, mapped_paths
from kernel_loader.sources.config import Config

MAX_LISTED = 20


@dataclass
class SyncReport:
    pages: int = 0
    outcomes: dict[str, Outcome] = field(default_factory=dict)
    """By file name, so that an item which comes twice counts once."""
    skipped: list[dict[str, Any]] = field(default_factory=list)
    skipped_count: int = 0
    _found: set[str] = field(default_factory=set)
    _dropped: set[str] = field(default_factory=set)
    _oddities: dict[str, str] = field(default_factory=dict)

    def counts(self) -> dict[str, int]:
        counted = Counter(self.outcomes.values())
        return {name: counted[name] for name in ("added", "updated", "unchanged")}

    def add(self, item: Item, name: str, outcome: Outcome) -> None:
        earlier = self.outcomes.get(name)
        if earlier and outcome == "updated":
            self.note(
                "repeat",
                f"The id {item.id[:100]!r} came twice with different content, and the later is kept. "
                "If item.id is not unique, map one that is.",
            )
        if earlier in (None, "unchanged"):
            self.outcomes[name] = outcome
        self._found |= item.found
        if len(self._dropped) < MAX_LISTED:
            self._dropped |= item.dropped
        if item.stamp is not None and timestamps.position(item.stamp) is None:
            self.note(
                "order", f"updatedAt values such as {item.stamp!r:.60} have no sure order and set no mark."
            )
        elif timestamps.is_after(item.stamp, time.time() + 86_400):
            self.note(
                "future", f"updatedAt values such as {item.stamp!r:.60} are in the future and set no mark."
            )

    def skip(self, position: int, item_id: str | None, reason: str) -> None:
        self.skipped_count += 1
        if len(self.skipped) < MAX_LISTED:
            named = {"id": item_id[:100]} if item_id else {}
            self.skipped.append({"page": self.pages, "item": position, **named, "reason": reason})

    def note(self, kind: str, message: str) -> None:
        """A warning, of which one of each kind is enough."""
        self._oddities.setdefault(kind, message)

    def warnings(self, config: Config, *, whole: bool) -> Iterator[str]:
        """`whole` says that all items were asked for, so that a path which none of them has is likely wrong."""
        yield from self._oddities.values()
        if self.skipped_count:
            yield f"{self.skipped_count:,} of the items could not be written; see skipped."
        if not (whole and self.outcomes):
            return
        for name, path in mapped_paths(config.item).items():
            if name not in self._found:
                effect = " Every sync will read everything." if name == "updatedAt" else ""
                yield f"No item has a value at {path!r} (item.{name}).{effect}"
        if self._dropped:
            names = ", ".join(name[:60] for name in sorted(self._dropped)[:MAX_LISTED])
            yield f"Lists and objects were left out: {names}. To keep one, name it in item.fields or item.sections."
