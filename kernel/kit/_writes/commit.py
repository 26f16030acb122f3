"""Put changed files in place: all of them or none, even across folders and after a kill."""

import errno
import os
import stat
import sys
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

from kernel.errors import Conflict, KernelError, ReadOnly
from kernel.kit._writes import plans
from kernel.kit._writes.changes import Change
from kernel.kit._writes.journal import Journal
from kernel.kit.files import rename_file, storage_errors
from kernel.pipeline.calls import current_call

Share = AbstractContextManager[None]
"""Entered once the drafts are on disk and before any file changes. For a shared folder, that is the commit."""


class _Step(NamedTuple):
    change: Change
    draft: Path
    backup: Path


def commit(changes: Sequence[Change], modes: Mapping[Path, int], share: Share, facts: dict[str, str]) -> None:
    """The caller holds the lock of each change's folder. `facts` go into the call's record."""
    call = current_call()
    if call.tier == "read":
        raise ReadOnly(f"{call.name} is of the read tier and may not write.")
    folders: dict[Path, list[Change]] = {}
    for change in changes:
        folders.setdefault(change.folder, []).append(change)
    steps = [
        _Step(change, *plans.spare_names(folder, change.path, number))
        for folder, own in folders.items()
        for number, change in enumerate(own)
    ]
    with ExitStack() as always, ExitStack() as on_failure:
        for folder in folders:
            always.callback(_advance_stamp, folder, folder_stamp(folder))
        for step in steps:
            _check_place(step, on_failure)
        if len(steps) == 1:
            _replace_one(steps[0], modes, facts, on_failure, share)
        else:
            _replace_several(folders, steps, modes, facts, share)
        on_failure.pop_all()


def write_copy(changes: Sequence[Change]) -> None:
    """Put what other replicas wrote in place, in this order, under `lock_copy`. Any tier may, and no journal is kept.

    Each file is replaced atomically and synced. Raises `Conflict` at one that no longer holds its `before`.
    """
    with ExitStack() as always:
        for folder in {change.folder for change in changes}:
            always.callback(_advance_stamp, folder, folder_stamp(folder))
        always.callback(_sync_parents, [change.path for change in changes])
        for change in changes:
            step = _Step(change, *plans.spare_names(change.folder, change.path, 0))
            with storage_errors(change.path), ExitStack() as on_failure:
                _make_folders(change.path.parent, on_failure)
                on_failure.callback(step.draft.unlink, missing_ok=True)
                _write_draft(step, {})
                _refuse_if_changed(change)
                _put_in_place(step)
                on_failure.pop_all()


def remove_drafts(folder: Path, directory: Path) -> None:
    draft, _ = plans.spare_names(folder, directory / "any", 0)
    with storage_errors(directory):
        for left in list(directory.glob(draft.name.replace("-0.", "-*."))):
            left.unlink()


def take_back_killed_write(folder: Path, *, is_copy: bool = False) -> None:
    """The caller holds the locks of all the folders that its plan names."""
    call, plan = current_call(), plans.read_plan(folder)
    if plan is None:
        with storage_errors(folder):
            (folder / plans.PLAN_FILE).unlink(missing_ok=True)
        return
    keep, stamps = plans.is_final(plan), {each: folder_stamp(each) for each in plans.folders_of(plan)}
    edited = plans.close_plan(plan, keep=keep)
    for each, stamp in stamps.items():
        _advance_stamp(each, stamp)
    if not keep:
        Journal(call.project).set_state(plan.call, "taken_back")
    if not (keep or is_copy):  # the storage may have that write, and then it comes back
        kept = f" {len(edited)} of its files had been edited since, and stay as they are." * bool(edited)
        call.warn(f"Call {plan.call} ({plan.tool}) was killed while it wrote, and is now taken back.{kept}")


def folder_stamp(folder: Path) -> int:
    """A number that changes with each transaction on `folder`, by any process. It costs one stat."""
    try:
        return folder.stat().st_mtime_ns
    except OSError:
        return 0


def mode_of(path: Path) -> int | None:
    try:
        return stat.S_IMODE(path.stat().st_mode)
    except OSError:
        return None


def _replace_one(
    step: _Step, modes: Mapping[Path, int], facts: dict[str, str], on_failure: ExitStack, share: Share
) -> None:
    call, path = current_call(), step.change.path
    journal = Journal(call.project)
    on_failure.callback(step.draft.unlink, missing_ok=True)
    _write_draft(step, modes)
    on_failure.callback(journal.retract, call, journal.add(call, [step.change], **facts))
    _refuse_if_changed(step.change)
    with share:
        _put_in_place(step)
        plans.sync_folder(path.parent)


def _put_in_place(step: _Step) -> None:
    with storage_errors(step.change.path):
        if step.change.after is None:
            step.change.path.unlink()
        else:
            rename_file(step.draft, step.change.path)


def _replace_several(
    folders: Mapping[Path, list[Change]],
    steps: list[_Step],
    modes: Mapping[Path, int],
    facts: dict[str, str],
    share: Share,
) -> None:
    call = current_call()
    journal, plan = Journal(call.project), plans.new_plan(call.id, call.name, list(folders))
    added = journal.add(call, [step.change for step in steps], **facts, state="unfinished")
    try:
        for folder, changes in folders.items():
            plans.write_plan(folder, plan, changes)
        # Every draft is on disk before the first file changes, so a full disk costs nothing.
        for step in steps:
            _write_draft(step, modes)
        with share:
            for step in steps:
                _swap(step)
            _sync_parents(step.change.path for step in steps)
            journal.set_state(call.id, "done")
            plans.make_final(next(iter(folders)))
    except BaseException as error:
        edited = plans.close_plan(plan, keep=False)
        journal.retract(call, added)
        if edited and isinstance(error, KernelError):
            error.details["already_changed"] = [*map(str, edited)]
        raise
    with suppress(KernelError):  # the write is final, and the next writer tidies up if we cannot
        plans.close_plan(plan, keep=True)


def _swap(step: _Step) -> None:
    change, draft, backup = step
    with storage_errors(change.path):
        backup.unlink(missing_ok=True)
        if change.before is not None and change.after is not None:
            try:
                backup.hardlink_to(change.path)
            except OSError:  # not every file system has links
                _write_new(backup, change.before, change, change.mode)
        _refuse_if_changed(change)
        if change.after is None:
            rename_file(change.path, backup)
        else:
            rename_file(draft, change.path)


def _refuse_if_changed(change: Change) -> None:
    # An editor or git takes no lock, so look once more.
    if plans.content_of(change.path) != change.before:
        raise Conflict(
            f"Another program changed {change.path} during this call, so nothing was written.",
            suggestion="Call again.",
            retryable=True,
        )


def _check_place(step: _Step, on_failure: ExitStack) -> None:
    """A rename would get past a read-only file, so ask the system. Root may write anyway, and is told."""
    path = step.change.path
    with storage_errors(path):
        _make_folders(path.parent, on_failure)
        for each in (path, path.parent):
            if (mode := mode_of(each)) is None:
                continue
            if not os.access(each, os.W_OK, effective_ids=os.access in os.supports_effective_ids):
                raise PermissionError(errno.EACCES, "it or its folder is read-only")
            if not mode & 0o222:
                current_call().warn(
                    "A file or folder written to is marked read-only, which does not bind root."
                )
        if step.draft.stem.endswith("-0") and os.path.lexists(step.draft):  # a killed writer left drafts
            remove_drafts(step.change.folder, path.parent)


def _write_draft(step: _Step, modes: Mapping[Path, int]) -> None:
    change = step.change
    with storage_errors(change.path):
        step.draft.unlink(missing_ok=True)
        if change.after is not None:
            _write_new(step.draft, change.after, change, modes.get(change.path, change.mode))


def _write_new(path: Path, data: bytes, change: Change, mode: int | None) -> None:
    with path.open("xb") as file:
        if change.mode is not None and sys.platform != "win32":
            with suppress(PermissionError, FileNotFoundError):
                status = change.path.stat()
                os.chown(path, status.st_uid, status.st_gid)
        if mode is not None:
            path.chmod(mode)
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def _sync_parents(paths: Iterable[Path]) -> None:
    for parent in {path.parent for path in paths}:
        plans.sync_folder(parent)


def _make_folders(folder: Path, on_failure: ExitStack) -> None:
    if not folder.is_dir():
        _make_folders(folder.parent, on_failure)
        folder.mkdir(exist_ok=True)
        on_failure.callback(_remove_if_empty, folder)


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def _advance_stamp(folder: Path, previous: int) -> None:
    # The system's own file times move in ticks of some milliseconds, which two writes can share.
    now = max(time.time_ns(), previous + 1000)
    try:
        os.utime(folder, ns=(now, now))
    except OSError:  # only the owner may choose a time
        with suppress(OSError):
            time.sleep(0.01)
            os.utime(folder)
