"""The counts and warnings of one sync."""

import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from kernel import current_call
from kernel_loader.mirror import timestamps
from kernel_loader.mirror.folder import Outcome
from kernel_loader.mirror.items import Item, mapped_paths
from kernel_loader.sources.config import Config, Section

MAX_LISTED = 20


@dataclass
class SyncReport:
    source: str
    pages: int = 0
    outcomes: dict[str, Outcome] = field(default_factory=dict)
    """By file name, so that an item which comes twice counts once."""
    skipped: list[dict[str, Any]] = field(default_factory=list)
    skipped_count: int = 0
    rereading: bool = False
    """Whether the pages are being read again, so that it is no surprise if an item comes twice."""
    _ticks: int = 0
    _passed_over: bool = False
    _incomplete: dict[str, str] = field(default_factory=dict)
    _found: set[str] = field(default_factory=set)
    _dropped: set[str] = field(default_factory=set)
    _notes: dict[str, str] = field(default_factory=dict)

    def tick(self, waiting: int = 0) -> None:
        """Report progress, which raises if the call is cancelled. `waiting` items are read but not yet written."""
        self._ticks += 1
        current_call().progress(self._ticks, None, f"{self.source}: {len(self.outcomes) + waiting:,} items")

    def counts(self) -> dict[str, int]:
        counted = Counter(self.outcomes.values())
        return {name: counted[name] for name in ("added", "updated", "unchanged")}

    def add(self, item: Item, name: str, outcome: Outcome) -> None:
        earlier = self.outcomes.get(name)
        if earlier and outcome == "updated" and not self.rereading:
            self.note(
                "repeat",
                f"The id {item.id[:100]!r} came twice with different content, and the later is kept. "
                "If item.id is not unique, map one that is.",
            )
        if earlier in (None, "unchanged"):
            self.outcomes[name] = outcome
        self._found |= item.found
        if item.gaps:
            self._incomplete[name] = "; ".join(item.gaps)
        if len(self._dropped) < MAX_LISTED:
            self._dropped |= item.dropped
        if item.stamp is not None and timestamps.position(item.stamp) is None:
            self.note(
                "order",
                f"updatedAt values such as {item.stamp!r:.60} have no sure order and set no mark. "
                "If the zone's name is the cause, run the server with TZ=UTC.",
            )
        elif timestamps.is_after(item.stamp, time.time() + 86_400):
            self.note(
                "future", f"updatedAt values such as {item.stamp!r:.60} are in the future and set no mark."
            )

    def pass_over(self, name: str) -> None:
        """Count an item that is listed as before, and whose details were therefore not fetched."""
        self.outcomes.setdefault(name, "unchanged")
        self._passed_over = True

    def skip(self, position: int, item_id: str | None, reason: str) -> None:
        self.skipped_count += 1
        if len(self.skipped) < MAX_LISTED:
            named = {"id": item_id[:100]} if item_id else {}
            self.skipped.append({"page": self.pages, "item": position, **named, "reason": reason})

    def note(self, kind: str, message: str) -> None:
        """Add a warning, unless there is already one of that kind."""
        self._notes.setdefault(kind, message)

    def warnings(self, config: Config, *, whole: bool) -> Iterator[str]:
        """`whole` says that all items were asked for, so that a path which none of them has is likely wrong."""
        yield from self._notes.values()
        if self.skipped_count:
            yield f"{self.skipped_count:,} of the items could not be written; see skipped."
        if self._incomplete:
            examples = [f"{name} ({gaps})" for name, gaps in list(self._incomplete.items())[:5]]
            yield (
                f"{len(self._incomplete):,} of the items lack a part, and say so under `incomplete`: "
                f"{', '.join(examples)}{' and more' if len(self._incomplete) > 5 else ''}."
            )
        if whole and self.outcomes and not self._passed_over:
            yield from self._mapping_faults(config)

    def _mapping_faults(self, config: Config) -> Iterator[str]:
        for name, path in mapped_paths(config.item).items():
            # A preset also maps what many projects do not use, such as labels.
            if name not in self._found and not (config.preset and "." in name):
                effect = " Every sync will read everything." if name == "updatedAt" else ""
                yield f"No item has a value at {path!r} (item.{name}).{effect}"
        for name, section in config.item.sections.items():
            seen = {kind for kind in ("body", "other") if f"sections.{name}.{kind}" in self._found}
            if isinstance(section, Section) and seen == {"other"} and not config.preset:
                yield f"No entry has a value at {section.body!r} (item.sections.{name}.body)."
        if self._dropped:
            names = ", ".join(name[:60] for name in sorted(self._dropped)[:MAX_LISTED])
            yield f"Lists and objects were left out: {names}. To keep one, name it in item.fields or item.sections."
