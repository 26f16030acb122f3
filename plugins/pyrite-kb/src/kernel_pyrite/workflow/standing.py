"""Where an item stands: its status, holder and log, over all worktrees and branches. The latest move decides.

A move is kept in a copy of the item's file, or in a record beside it. Only the checkout with the newest copy changes
the file. The others add records, so a merge has no conflict. To read an item:

1. Find the newest copy. Our files have a log of moves that tells. Backlog.md's have only a date, in minutes.
2. Take the status and holder from the last recorded move, unless that copy has moved since. Then take the copy's.
3. Merge the logs, and name the place where the holder works.
"""

from collections.abc import Callable, Mapping, Sequence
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
_IsMain = Callable[[Place], bool]
"""Whether a place is the main worktree."""
_MINUTE = 60


class Copy(NamedTuple):
    """An entry as it is elsewhere. `base` is as it was at the merge base."""

    entry: Entry
    place: Place
    base: Entry | None = None


class Move(NamedTuple):
    """A line of the log, and where it was written."""

    logged: Mapping[str, Any]
    place: Place

    def get(self, name: str) -> str:
        return text_of(mapping_of(self.logged).get(name))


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
    own: Entry,
    copies: Sequence[Copy],
    records: Sequence[Record],
    workflow: Workflow | None,
    is_main: _IsMain,
) -> Standing:
    """`copies` are the item's file in other places. `records` are its records in all places, the oldest first."""
    ours = Copy(own, Place(own.worktree, own.branch) if own.unmerged else HERE)
    recorded = [each for each in records if each.get("kind") == "move"]
    find = _of_backlog_task if own.entry_type == backlog.TYPE else _of_logged_item
    return replace(find(ours, copies, recorded, workflow, is_main), records=records)


def _of_logged_item(
    ours: Copy,
    copies: Sequence[Copy],
    recorded: Sequence[Record],
    workflow: Workflow | None,
    is_main: _IsMain,
) -> Standing:
    newest = max([ours, *copies], key=_last_activity)
    moves = _merged_log(ours, newest, recorded)
    if newest is ours and not recorded:
        return Standing(ours.entry, ours.entry, moves, owns_file=not ours.place)
    state, place = _state_of(newest.entry), newest.place
    if recorded and _outranks_log(recorded[-1], newest.entry):
        state, place = _state_after(recorded[-1]), recorded[-1].place
    if state.get("assignee") and workflow:
        place = _where_holder_works(moves, state, workflow, is_main, newest.place)
    return Standing(
        _restated(ours.entry, state, moves, place), newest.entry, moves, owns_file=not newest.place
    )


def _of_backlog_task(
    ours: Copy,
    copies: Sequence[Copy],
    recorded: Sequence[Record],
    workflow: Workflow | None,
    is_main: _IsMain,
) -> Standing:
    # A record has `file_said` if its move changed the task's file too.
    in_file = [each for each in recorded if each.get("file_said")]
    newest = _newest_since(in_file, ours, copies) if in_file else _newest_by_date(ours, copies)
    moves = _merged_log(ours, newest, recorded)
    state, place = _state_of(newest.entry), newest.place
    if recorded and _outranks_date(recorded[-1], newest):
        state, place = _state_after(recorded[-1]), recorded[-1].place
        if state.get("assignee") and workflow:
            place = _where_holder_works(moves, state, workflow, is_main, newest.place)
    entry = _restated(ours.entry, state, moves, place) if recorded or newest is not ours else ours.entry
    ahead = [each.entry for each in copies if _is_ahead(each, ours.entry)]
    is_changed_elsewhere = newest.place or ahead or (in_file and in_file[-1].place)
    file = newest.entry
    if newest is ours:  # a tick or a note is no move, and a reviewer must still see it
        file = max((each for each in ahead if stated(each) == stated(ours.entry)), key=_updated, default=file)
    return Standing(entry, file, moves, owns_file=not is_changed_elsewhere)


def _time(move: Any) -> float:
    return instant_of(text_of(mapping_of(move).get("date"))) or 0


def _last_activity(copy: Copy) -> tuple[float, ...]:
    """The time of the last move. Between equals, a renewed lease or a checkpoint decides."""
    fields = copy.entry.fields
    times = (fields.get("lease_expires_at"), mapping_of(fields.get("agent_context")).get("last_checkpoint"))
    return last_move(fields), *(instant_of(text_of(each)) or 0 for each in times)


def _updated(entry: Entry) -> float:
    return instant_of(entry.text("updated_at")) or 0


def _newest_since(in_file: Sequence[Record], ours: Copy, copies: Sequence[Copy]) -> Copy:
    """The copy that the last of these moves changed, unless another tool has moved one since."""
    last = in_file[-1]
    changed = next((copy for copy in copies if copy.place == last.place), ours)
    known = {each.get(name) for each in in_file for name in ("file_said", "file_says")}

    def is_later(copy: Copy) -> bool:
        # In the minute of our move, a state that no record knows must be the other tool's.
        return _updated(copy.entry) + (0 if stated(copy.entry) in known else _MINUTE) > last.time

    return _newest_by_date(changed, list(filter(is_later, copies)))


def _newest_by_date(own: Copy, copies: Sequence[Copy]) -> Copy:
    """A copy wins if its status or holder changed since the merge base, and ours did not or changed earlier."""

    def wins(copy: Copy) -> bool:
        before, theirs, ours = stated(copy.base) if copy.base else "", stated(copy.entry), stated(own.entry)
        return theirs not in (before, ours) and (ours == before or _updated(copy.entry) > _updated(own.entry))

    return max(filter(wins, copies), key=lambda copy: _updated(copy.entry), default=own)


def _is_ahead(copy: Copy, own: Entry) -> bool:
    """Whether only the other side has changed `updated_date`, the notes or a tick, which our writes change too."""

    def written(entry: Entry) -> tuple[str, str, int]:
        return entry.text("updated_date"), backlog.notes_of(entry.body), entry.body.count("[x]")

    return copy.base is not None and written(own) == written(copy.base) != written(copy.entry)


def _outranks_log(record: Record, file: Entry) -> bool:
    """Whether the record is later than the file's log, and nobody has set the file's status by hand since."""
    log = items_of(file.fields.get(LOG))
    is_set_by_hand = bool(log) and normal(text_of(mapping_of(log[-1]).get("to"))) != file.status
    is_as_record_left_it = stated(file) == record.get("file_says")
    return record.time > last_move(file.fields) and (is_as_record_left_it or not is_set_by_hand)


def _outranks_date(record: Record, newest: Copy) -> bool:
    """Whether a Backlog.md file is as the record left it, or is another place's and surely older than the record."""
    is_older = _updated(newest.entry) + _MINUTE <= record.time
    return stated(newest.entry) == record.get("file_says") or (bool(newest.place) and is_older)


def _state_of(file: Entry) -> dict[str, Any]:
    return {name: value for name, value in file.fields.items() if name in CLAIM_FIELDS}


def _state_after(record: Record) -> dict[str, Any]:
    state = {name: record.fields[name] for name in (*HOLDING, "own_status") if name in record.fields}
    return state | {"status": record.get("to")} | ({"status_reason": record.text} if record.text else {})


def _restated(own: Entry, state: dict[str, Any], moves: Sequence[Move], place: Place) -> Entry:
    """`own` with this status, holder and log in place of its file's."""
    others = {name: value for name, value in own.fields.items() if name not in CLAIM_FIELDS}
    log = {LOG: [each.logged for each in moves]} if moves else {}
    return replace(own, fields=others | state | log, worktree=place.worktree, branch=place.branch)


def _merged_log(ours: Copy, newest: Copy, recorded: Sequence[Record]) -> list[Move]:
    """Each move once, in order. One that a file has taken in from a record keeps the record's place."""
    if newest is ours and not recorded:
        return _log_of(ours)
    once = {}
    for each in (*_log_of(newest), *_log_of(ours), *(Move(record.move, record.place) for record in recorded)):
        when = _time(each.logged) or repr(each.logged)  # moves without a date are told apart by their text
        once[when, str(mapping_of(each.logged).get("to"))] = each
    return sorted(once.values(), key=lambda each: _time(each.logged))


def _log_of(copy: Copy) -> list[Move]:
    return [Move(move, copy.place) for move in items_of(copy.entry.fields.get(LOG))]


def _where_holder_works(
    moves: Sequence[Move], state: Mapping[str, Any], workflow: Workflow, is_main: _IsMain, default: Place
) -> Place:
    """Where the holder last moved it since the claim. The main worktree comes last: it often acts for others."""
    worked = [each for each in moves if _is_work(each, workflow)]
    claimed = instant_of(text_of(state.get("assigned_at"))) or float("inf")
    worked = [each for each in worked if _time(each.logged) >= claimed] or worked[-1:]
    if len({each.place for each in worked}) < 2:
        return worked[0].place if worked else default
    holder = name_key(worked[0].get("by"))
    return max(
        worked[::-1], key=lambda each: (not is_main(each.place), name_key(each.get("by")) == holder)
    ).place


def _is_work(move: Move, workflow: Workflow) -> bool:
    """Whether it leads into or out of a held status. A reviewer's move, out of review, does not count."""
    before, after = normal(move.get("from")), normal(move.get("to"))
    return before not in workflow.words_for([workflow.review]) and (
        after in workflow.held or before in workflow.held
    )
