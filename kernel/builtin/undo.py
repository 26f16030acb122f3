"""Take back one call's changes, in all its files or in none."""

from contextlib import ExitStack
from typing import Any

from kernel import Conflict, KernelError, NotFound, ReadOnly, current_call
from kernel.builtin.history import find_record, shown, visible_records
from kernel.kit._diffs import unified
from kernel.kit._journal import Change, Journal, Record, this_server
from kernel.kit.paging import without_unset
from kernel.kit.writes import transaction

_FILES_LISTED = 50
_DIFF_CHARACTERS = 4000


def undo_call(record_id: str | None, *, own_only: bool) -> dict[str, Any]:
    call = current_call()
    journal, record = Journal(call.project), _choose(record_id, own_only)
    changes = journal.changes(record.id)
    if not changes:
        raise KernelError(
            f"Call {record.id} ({record.tool}) changed no file that undo can restore. {record.summary or ''}".strip(),
            suggestion=record.revert,
        )
    with ExitStack() as locks:
        # One order for every process, so that two undos cannot wait for each other.
        folders = {
            each: locks.enter_context(transaction(each)) for each in sorted({c.folder for c in changes})
        }
        now = {change.path: folders[change.folder].read(change.path) for change in changes}
        _refuse_if_moved_on(record, changes, now)
        for change in changes:
            if change.before is None:
                folders[change.folder].delete(change.path)
            else:
                mode = change.mode if now[change.path] is None else None
                folders[change.folder].write(change.path, change.before, mode=mode)
        restored = [path for files in folders.values() for path in files.commit()]
        journal.add(call, undoes=record.id)
    if record.revert:
        call.warn(f"Its files are restored, but not this: {record.summary} To revert it: {record.revert}")
    files = {
        "restored": [*map(shown, restored[:_FILES_LISTED])],
        "more_files": len(restored[_FILES_LISTED:]) or None,
    }
    return without_unset(
        {"undone": record.id, "tool": record.tool, "who": record.who, **files, "id": call.id}
    )


def _choose(record_id: str | None, own_only: bool) -> Record:
    caller, records = current_call().caller, visible_records()
    if record_id:
        record = find_record(records, record_id)
    else:
        own = [each for each in records if each.who == caller.name] if own_only else records
        # Agents on one machine share a user name. What this server wrote is what this agent wrote.
        if not (own := [each for each in own if each.server == this_server()] or own):
            raise NotFound(
                "There is no write to undo.", suggestion="Call history to see this project's writes."
            )
        record = own[0]
        if own_only and record.server != this_server():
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


def _refuse_if_moved_on(record: Record, changes: list[Change], now: dict[Any, bytes | None]) -> None:
    # A file that is as it was before is no obstacle: the call may have been killed before reaching it.
    since = [
        Change(c.folder, c.path, c.after, now[c.path])
        for c in changes
        if now[c.path] not in (c.before, c.after)
    ]
    if since:
        diff = unified(since[:5])
        raise Conflict(
            f"Call {record.id} ({record.tool}) was not undone: {len(since)} of its files changed afterwards.",
            suggestion="Undo the later calls first (see history), or edit the files.",
            changed=[shown(change.path) for change in since[:_FILES_LISTED]],
            diff=diff if len(diff) <= _DIFF_CHARACTERS else f"{diff[:_DIFF_CHARACTERS]}\n[Cut short.]",
        )
    if all(now[change.path] == change.before for change in changes):
        raise Conflict(f"The files of call {record.id} ({record.tool}) are already as they were before it.")
