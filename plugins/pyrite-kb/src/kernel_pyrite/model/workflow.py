"""A workflow: the statuses of a type of work, and the rules between them, as data. `Edit` enforces it."""

import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

from kernel_pyrite.model.entry import Entry
from kernel_pyrite.model.times import instant_of

FINISHED = (
    *("done", "complete", "completed", "closed", "retired", "superseded"),
    *("cancelled", "canceled", "rejected", "wont_do", "won't_do"),
)
"""Statuses that mean the same in any team's words. They count as settled where no workflow says otherwise."""
COMMON = ("open", "in_progress", "review", "blocked", "done")
"""The statuses that the work tools show, whatever the workflow."""
_STALLED = ("blocked", "failed", "deferred", "on_hold", "waiting")


@dataclass(frozen=True)
class Workflow:
    """How entries of one type are claimed, moved and blocked. Statuses are in lower case, with underscores."""

    moves: Mapping[str, Sequence[str]]
    """Each status, with those that it can become."""
    free: Sequence[str]
    """An item can be claimed in these."""
    held: Sequence[str]
    """An item is being worked on in these, and a lease runs. A claim leads to the first."""
    settled: Sequence[str]
    """An item in these blocks nothing. The first is the one for work that was finished."""
    unheld: Sequence[str] = ()
    """A move back to one of these, or of `free`, takes the item from its holder."""
    needs_reason: Collection[tuple[str, str]] = ()
    """The moves, as (from, to), that must give a reason."""
    synonyms: Mapping[str, str] = field(default_factory=dict)
    """Other words that files use for a status."""
    from_unknown: Sequence[str] | None = None
    """What a status that is not in `moves` can become. Default: any."""
    blocker_fields: Sequence[str] = ()
    """The fields that hold the ids of what an item waits for."""
    blocker_relations: Sequence[str] = ()
    """The links that say the same, whichever end states them."""
    parent_fields: Sequence[str] = ()
    """The fields that name the larger item that this is part of."""
    parent_relations: Sequence[str] = ()
    nested: bool = False
    """Whether children also wait for their parent's blockers, and a parent is complete once they all are."""
    allows_override: bool = False
    """Whether kb_update may set any status, with a warning. Otherwise it is refused like any other move."""
    review: str = "review"
    """The status of an item that waits for a reviewer, if `moves` has it."""

    def __post_init__(self) -> None:
        named = chain(self.free, self.held, self.settled, self.unheld, *self.moves.values())
        if unknown := [status for status in named if status not in self.moves]:
            raise ValueError(f"the workflow's `moves` lacks the status {unknown[0]!r}")
        if not (self.free and self.held):
            raise ValueError("a workflow needs a `free` and a `held` status")

    def stage(self, entry: Entry) -> str:
        """The status that the rules go by. Replies show the file's own word."""
        return self.synonyms.get(entry.status, entry.status)

    def common(self, status: str) -> str:
        """Which of open, in_progress, review, blocked and done a status counts as."""
        stage = self.synonyms.get(status, status)
        if stage in (self.settled if stage in self.moves else FINISHED):
            return "done"
        if stage in (self.review, "in_review"):
            return "review"
        if stage in self.free:
            return "open"
        if stage in _STALLED and stage not in self.held:
            return "blocked"
        follows_claim = stage not in self.unheld and any(stage in self.moves[each] for each in self.held)
        return "in_progress" if stage in self.held or follows_claim else "open"

    def words_for(self, statuses: Collection[str]) -> list[str]:
        """The statuses, and their synonyms."""
        return [*statuses, *(word for word, status in self.synonyms.items() if status in statuses)]

    def allowed_moves(self, entry: Entry) -> list[str]:
        """The statuses that the entry can become."""
        return list(self.moves.get(self.stage(entry), self.from_unknown or self.moves))

    def is_settled(self, entry: Entry) -> bool:
        """Whether no more work is expected on the entry."""
        stage = self.stage(entry)
        return stage in (self.settled if stage in self.moves else FINISHED)

    def is_free(self, entry: Entry) -> bool:
        """Whether the entry can be claimed, as far as its status and its lease go."""
        return self.stage(entry) in self.free or (self.stage(entry) in self.held and lease_has_run_out(entry))

    def is_held(self, entry: Entry) -> bool:
        """Whether someone is working on the entry now."""
        return bool(entry.holder) and self.stage(entry) in self.held and not lease_has_run_out(entry)


class Related(NamedTuple):
    """A blocker or a parent. `entry` is None if it is missing, unreadable or outside the caller's token."""

    id: str
    entry: Entry | None


def lease_has_run_out(entry: Entry) -> bool:
    expiry = instant_of(entry.text("lease_expires_at")) if "lease_expires_at" in entry.fields else None
    return expiry is not None and expiry <= time.time()
