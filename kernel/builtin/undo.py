"""Choose the call to take back, and say what was restored."""

from typing import Any

from kernel import NotFound, ReadOnly, current_call
from kernel.builtin.history import find_record
from kernel.kit import journal
from kernel.kit.journal import Record, made_by_this_server
from kernel.kit.paging import without_unset

_FILES_LISTED = 50


def undo_call(record_id: str | None, *, own_only: bool) -> dict[str, Any]:
    call, records = current_call(), journal.records()
    record = _choose(records, record_id, own_only)
    restored = journal.undo(record)
    if record.revert:
        call.warn(f"Its files are restored, but not this: {record.summary} To revert it: {record.revert}")
    files = {
        "restored": [journal.shown(path, record.worktree) for path in restored[:_FILES_LISTED]],
        "worktree": record.worktree and str(record.worktree),
        "more_files": len(restored[_FILES_LISTED:]) or None,
    }
    if record.undoes and not record_id:
        call.warn("The last write was an undo, so this has put back what that one took away.")
    hint = None if record_id else _hint(records, record, own_only)
    return without_unset(
        {"undone": record.id, "tool": record.tool, "who": record.who, **files, "id": call.id, "hint": hint}
    )


def _hint(records: list[Record], undone: Record, own_only: bool) -> str:
    """Names the latest call that is still in force. With `own_only`, it is one of the same server's."""
    reversed_ids = {undone.id}
    for each in records:  # the newest first, so an undo that was itself undone reverses nothing
        if each.id in reversed_ids or each.state != "done":
            continue
        if each.undoes:
            reversed_ids.add(each.undoes)
        elif not each.worktree and (not own_only or (each.who, each.server) == (undone.who, undone.server)):
            return f"Another undo without an id reverses this one. To go further back, undo {each.id} ({each.tool})."
    return "Another undo without an id reverses this one. To go further back, give an id from history."


def _choose(records: list[Record], record_id: str | None, own_only: bool) -> Record:
    caller = current_call().caller
    if record_id:
        record = find_record(records, record_id)
    else:
        own = [each for each in records if each.who == caller.name or not own_only]
        own = [each for each in own if each.state != "taken_back" and not each.worktree]
        # Agents on one machine share a user name. What this server wrote is what this agent wrote.
        if not (own := [each for each in own if made_by_this_server(each)] or own):
            raise NotFound(
                "There is no write to undo in this worktree.",
                suggestion="Call history to see this project's writes.",
            )
        record = own[0]
        if own_only and not made_by_this_server(record):
            current_call().warn(
                "This server has written nothing, so that was the latest write of an earlier one or of "
                "another agent. If it was not yours, call undo again to put it back."
            )
    if own_only and record.who != caller.name:
        raise ReadOnly(
            f"Call {record.id} is {record.who}'s, and a caller can undo only its own.",
            suggestion=f"Ask them, or run `kernel undo {record.id}` where the server runs.",
        )
    if own_only and not caller.reaches(record.tier):
        raise ReadOnly(f"Call {record.id} was made at the {record.tier} tier, which undoing it needs too.")
    return record
