"""An item's state, from its own file, its copies elsewhere and its records. The latest move decides.

Only the checkout with the newest copy changes the item's file. The others add records, so a merge has no conflict.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from kernel_pyrite.model.entry import Entry, items_of, mapping_of, name_key, normal, text_of
from kernel_pyrite.model.formats import backlog
from kernel_pyrite.model.times import instant_of
from kernel_pyrite.model.workflow import Workflow
from kernel_pyrite.workflow.records import Record
from kernel_pyrite.workflow.unmerged import HERE, Place

LOG = "status_change_log"
HOLDING = ("assignee", "assigned_at", "lease_minutes", "lease_expires_at")
CLAIM_FIELDS = ("status", "own_status", "status_reason", *HOLDING, LOG)


class Copy(NamedTuple):
    """An entry as it is elsewhere. `base` is as it was at the merge base."""

    entry: Entry
    place: Place
    base: Entry | None = None


class Move(NamedTuple):
    """A line of the log, and where it was written."""

    logged: Mapping[str, Any]
    place: Place


@dataclass(frozen=True)
class Standing:
    entry: Entry
    """Our copy with the latest status, holder and log."""
    newest: Entry
    """The copy that has moved last, as its file is."""
    moves: Sequence[Move] = ()
    records: Sequence[Record] = ()
    owns_file: bool = True
    """Whether a move can go into our file without a conflict at the merge."""

    @property
    def is_behind(self) -> bool:
        """Whether our file lacks a recorded move that it could take."""
        return self.owns_file and stated(self.entry) != stated(self.newest)


def last_move(fields: Mapping[str, Any]) -> float:
    return max(map(_time, items_of(fields.get(LOG))), default=0)


def stated(entry: Entry) -> str:
    """What a file says of its status and holder. A record notes it, so that a later edit by hand is noticed."""
    return f"{normal(entry.text('own_status')) or entry.status} {name_key(entry.holder)}".strip()


def standing_of(
    own: Entry, copies: Sequence[Copy], records: Sequence[Record], workflow: Workflow | None
) -> Standing:
    start = Copy(own, Place(own.worktree, own.branch) if own.unmerged else HERE)
    is_backlog_md = own.entry_type == backlog.TYPE
    moved = [each for each in records if each.get("kind") == "move"]
    filed = [each for each in moved if each.get("file_said")]  # these moves changed a Backlog.md file
    newest = _newest_without_log(start, copies, filed) if is_backlog_md else max([start, *copies], key=_clock)
    moves = _moves(start, newest, moved)
    state, place = {k: v for k, v in newest.entry.fields.items() if k in CLAIM_FIELDS}, newest.place
    is_recorded = bool(moved) and _still_applies(moved[-1], newest, is_backlog_md)
    if is_recorded:
        state, place = _state_after(moved[-1]), moved[-1].place
    if (is_recorded or not is_backlog_md) and state.get("assignee") and workflow:
        by_author = [each.place for each in moves if _is_by_author(each.logged, workflow)]
        place = by_author[-1] if by_author else newest.place
    if moved or newest is not start:
        state |= {LOG: [each.logged for each in moves]} if moves else {}
        fields = {key: value for key, value in own.fields.items() if key not in CLAIM_FIELDS} | state
        own = replace(own, fields=fields, worktree=place.worktree, branch=place.branch)
    ahead = [each.entry for each in copies if is_backlog_md and _is_ahead(each, start.entry)]
    is_edited_there = bool(ahead) or (is_backlog_md and any(each.place for each in filed[-1:]))
    # A tick or a note is no move, and a reviewer must still see it.
    same = [each for each in ahead if newest is start and stated(each) == stated(start.entry)]
    file = max(same, key=_updated, default=newest.entry)
    return Standing(own, file, moves, records, not (newest.place or is_edited_there))


def _time(move: Any) -> float:
    return instant_of(text_of(mapping_of(move).get("date"))) or 0


def _clock(copy: Copy) -> tuple[float, ...]:
    """A renewed lease or a checkpoint is newer than the same claim without it."""
    fields = copy.entry.fields
    times = (fields.get("lease_expires_at"), mapping_of(fields.get("agent_context")).get("last_checkpoint"))
    return last_move(fields), *(instant_of(text_of(each)) or 0 for each in times)


def _updated(entry: Entry) -> float:
    return instant_of(entry.text("updated_at")) or 0


def _newest_without_log(own: Copy, copies: Sequence[Copy], filed: Sequence[Record]) -> Copy:
    """The copy that we changed last, unless another tool has moved one since. `updated_date` has only minutes."""
    if not filed:
        return _newest_by_date(own, copies)
    ours = next((copy for copy in copies if copy.place == filed[-1].place), own)
    seen = {each.get(name) for each in filed for name in ("file_said", "file_says")}
    later = [
        copy
        for copy in copies
        if _updated(copy.entry) + (0 if stated(copy.entry) in seen else 60) > filed[-1].time
    ]
    return _newest_by_date(ours, later)


def _newest_by_date(own: Copy, copies: Sequence[Copy]) -> Copy:
    """Backlog.md keeps no log. A copy wins if its status or holder changed, and ours did not or changed earlier."""

    def wins(copy: Copy) -> bool:
        before, theirs, ours = stated(copy.base) if copy.base else "", stated(copy.entry), stated(own.entry)
        return theirs not in (before, ours) and (ours == before or _updated(copy.entry) > _updated(own.entry))

    return max(filter(wins, copies), key=lambda copy: _updated(copy.entry), default=own)


def _is_ahead(copy: Copy, own: Entry) -> bool:
    """Whether only the other side has changed `updated_date`, the notes or a tick, which our writes change too."""

    def written(entry: Entry) -> tuple[str, str, int]:
        return entry.text("updated_date"), backlog.notes_of(entry.body), entry.body.count("[x]")

    return copy.base is not None and written(own) == written(copy.base) != written(copy.entry)


def _still_applies(record: Record, newest: Copy, is_backlog_md: bool) -> bool:
    """Whether the record still applies. It does not once the file's status is changed, by any tool or by hand."""
    file, log = newest.entry, items_of(newest.entry.fields.get(LOG))
    is_unchanged = stated(file) == record.get("file_says")
    if is_backlog_md:
        return is_unchanged or (bool(newest.place) and _updated(file) + 60 <= record.time)
    is_set_by_hand = bool(log) and normal(text_of(mapping_of(log[-1]).get("to"))) != file.status
    return record.time > last_move(file.fields) and (is_unchanged or not is_set_by_hand)


def _state_after(record: Record) -> dict[str, Any]:
    state = {name: record.fields[name] for name in (*HOLDING, "own_status") if name in record.fields}
    return state | {"status": record.get("to")} | ({"status_reason": record.text} if record.text else {})


def _moves(own: Copy, newest: Copy, records: Sequence[Record]) -> list[Move]:
    """Each move once, in order. One that a file has taken in from a record keeps the record's place."""
    logs = [
        [Move(move, copy.place) for move in items_of(copy.entry.fields.get(LOG))] for copy in (newest, own)
    ]
    if newest is own and not records:
        return logs[1]
    every = (*logs[0], *logs[1], *(Move(each.move, each.place) for each in records))
    once = {
        (_time(each.logged) or repr(each.logged), str(mapping_of(each.logged).get("to"))): each
        for each in every
    }
    return sorted(once.values(), key=lambda each: _time(each.logged))


def _is_by_author(move: Any, workflow: Workflow) -> bool:
    """Whether the move was made where the work is done. A reviewer's is not."""
    before, after = (normal(text_of(mapping_of(move).get(key))) for key in ("from", "to"))
    return before not in workflow.words_for([workflow.review]) and (
        after in workflow.held or before in workflow.held
    )
