"""The history of a project's writes, as the running call may see it, and undo."""

import heapq
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from kernel.errors import Busy, Conflict, KernelError, StorageError
from kernel.kit._writes.changes import Change, unified
from kernel.kit._writes.hunks import reverse
from kernel.kit._writes.journal import MAX_CALLS, Journal, Record, lost
from kernel.kit._writes.plans import read_plan
from kernel.kit.files import version_of
from kernel.kit.writes import Transaction, commit_together, folder_lock, transactions
from kernel.pipeline.calls import THIS_SERVER, Caller, current_call

__all__ = [
    "MAX_CALLS",
    "THIS_SERVER",
    "Record",
    "diff_of",
    "files_of",
    "made_by_this_server",
    "problems",
    "records",
    "shown",
    "undo",
]

_FILES_LISTED = 50
_DIFF_CHARACTERS = 4000


def records() -> list[Record]:
    """The write calls that the caller may see, in all worktrees and on all replicas, the newest first."""
    call, own = current_call(), Journal(current_call().project)
    lists = [_with_shared(own.records()) if call._storage else own.records()]
    for other in own.of_other_worktrees():
        try:
            lists.append(other.records())
        except StorageError as error:
            call.warn(f"Another worktree's writes are left out. {error}")
    merged = heapq.merge(*lists, key=lambda record: record.at, reverse=True)
    return [record for record in merged if _visible(record, call.caller)]


def _with_shared(own: list[Record]) -> list[Record]:
    """In the storage's order, which no machine's clock can upset. Its word counts for a call that was killed here."""
    call, done = current_call(), {each.id: each for each in own if each.state == "done"}
    try:
        shared: list[Record] = call._storage.get().records()
    except KernelError as error:
        if call.tier != "read":  # undo would choose from half a history
            raise
        call.warn(f"Other replicas' writes are left out. {error.message}")
        return own
    ids = {each.id for each in shared}
    return list(
        heapq.merge(
            [done.get(each.id) or replace(each, is_remote=True) for each in shared],
            [each for each in own if each.id not in ids],
            key=lambda record: record.at,
            reverse=True,
        )
    )


def made_by_this_server(record: Record) -> bool:
    """Behind a load balancer, all the replicas are one server."""
    link = current_call()._storage
    return record.server == THIS_SERVER or bool(link and link.is_balanced)


def files_of(record: Record) -> list[Path]:
    """The files that a call changed. Raises `StorageError` if its record is damaged, as do the next two."""
    return list(dict.fromkeys(change.path for change in _changes(record)))


def diff_of(record: Record) -> str:
    """A call's changes as a unified diff."""
    return unified(_changes(record))


def undo(record: Record) -> list[Path]:
    """Restore all the files of a call, or raise `Conflict` and restore none. Returns those that it restored."""
    changes = _changes(record)
    if not changes:
        raise KernelError(
            f"Call {record.id} ({record.tool}) changed no file that undo can restore. {record.summary or ''}".strip(),
            suggestion=record.revert,
        )
    if record.worktree and not record.worktree.is_dir():
        raise Conflict(
            f"Call {record.id} ({record.tool}) was made in {record.worktree}, which has been removed.",
            suggestion="If its change was merged, revert that with git. history shows its diff.",
        )
    folders = list({change.folder for change in changes})
    was_killed = record.state == "unfinished"
    with transactions(folders) as parts:
        files = dict(zip(folders, parts, strict=True))
        blocked = [change for change in reversed(changes) if not _stage_reverse(files[change.folder], change)]
        if blocked:
            raise _changed_since(record, blocked, files)
        restored = commit_together(parts, undoes=record.id)
    if not (restored or was_killed):  # taking the locks has already taken a killed call back
        raise Conflict(f"The files of call {record.id} ({record.tool}) are already as they were before it.")
    return restored


def problems() -> Iterator[KernelError]:
    """The calls that were killed halfway and not yet taken back, and those whose record is damaged."""
    for record in (each for each in records() if not (each.worktree or each.is_remote)):
        try:
            folders = {change.folder for change in _changes(record)}
        except StorageError as error:
            yield error
            continue
        if record.state == "unfinished" and any(_was_left(folder, record) for folder in folders):
            yield KernelError(
                f"Call {record.id} ({record.tool}) was killed while it wrote, and some of its files have changed.",
                suggestion=f"Run `kernel undo {record.id}`. The next write there also takes it back.",
            )


def shown(path: Path, worktree: Path | None = None) -> str:
    """A path as replies give it: from the project's root, here or in `worktree`, if it is in the project."""
    root = worktree or current_call().project.root
    return path.relative_to(root).as_posix() if path.is_relative_to(root) else str(path)


def _visible(record: Record, caller: Caller) -> bool:
    # The journal knows files, not what a scope means. So a limited caller sees only what it
    # wrote itself, under limits no wider than those that it has now.
    within = all(s in record.scopes and set(record.scopes[s]) <= names for s, names in caller.scopes.items())
    return within and (not caller.scopes or record.who == caller.name)


def _changes(record: Record) -> list[Change]:
    if record.state == "lost":
        raise lost(record.id)
    if record.is_remote:
        return list(current_call()._storage.get().changes(record.id))
    return Journal(current_call().project, record.worktree).changes(record.id)


def _stage_reverse(files: Transaction, change: Change) -> bool:
    """False if the file has changed since. One that is already as it was before is no obstacle."""
    now = files.read(change.path)
    as_kept = version_of(now).encode() if change.hunks and now is not None else now
    if as_kept != change.after:
        return as_kept == change.before
    before = reverse(now or b"", change.hunks) if change.hunks else change.before
    if before is None:
        files.delete(change.path)
    else:
        files.write(change.path, before, mode=change.mode if now is None else None)
    return True


def _changed_since(record: Record, blocked: list[Change], files: dict[Path, Transaction]) -> Conflict:
    latest = list({change.path: change for change in reversed(blocked)}.values())
    whole = [change for change in latest if not change.hunks]
    diff = unified(Change(c.folder, c.path, c.after, files[c.folder].read(c.path)) for c in whole[:5])
    return Conflict(
        f"Call {record.id} ({record.tool}) was not undone: {len(latest)} of its files changed afterwards.",
        suggestion="Undo the later calls first (see history), or edit the files.",
        changed=[shown(change.path) for change in latest[:_FILES_LISTED]],
        diff=diff if len(diff) <= _DIFF_CHARACTERS else f"{diff[:_DIFF_CHARACTERS]}\n[Cut short.]",
    )


def _was_left(folder: Path, record: Record) -> bool:
    """A writer that is still at work holds the lock."""
    try:
        with folder_lock(folder, 1):
            return (plan := read_plan(folder)) is not None and plan.call == record.id
    except (Busy, StorageError):
        return False
