"""The one write path: lock the folder, read afresh, stage, journal, then replace atomically."""

import errno
import os
import stat
import sys
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from kernel.calls import current_call
from kernel.errors import Conflict, ReadOnly, StorageError, ValidationFailed
from kernel.kit._diffs import unified
from kernel.kit._journal import Change, Journal
from kernel.kit._locks import exclusive
from kernel.kit.files import MAX_FILE_BYTES, inside, read_bytes, storage_errors

__all__ = ["Transaction", "folder_lock", "folder_stamp", "record_remote", "transaction"]

LOCK_SECONDS = 30
_held = threading.local()


@contextmanager
def folder_lock(folder: Path, seconds: float = LOCK_SECONDS) -> Iterator[None]:
    """Exclude every other thread and process from an existing folder, or raise `Busy`. It may be nested."""
    held: set[str] = vars(_held).setdefault("folders", set())
    real = os.path.realpath(folder)
    if real in held:
        yield
        return
    with ExitStack() as stack:
        with storage_errors(folder):
            stack.enter_context(exclusive(Path(real), seconds))
        held.add(real)
        stack.callback(held.discard, real)
        yield


def folder_stamp(folder: Path) -> int:
    """A number that changes with each transaction on `folder`, by any process. It costs one stat."""
    try:
        return folder.stat().st_mtime_ns
    except OSError:
        return 0


class Transaction:
    """Changes to the files of one locked folder. Nothing reaches the disk until `commit`."""

    def __init__(self, folder: Path) -> None:
        self.folder = Path(os.path.realpath(folder))
        self._found: dict[Path, bytes | None] = {}
        self._staged: dict[Path, bytes | None] = {}
        self._modes: dict[Path, int | None] = {}

    def read(self, path: str | Path) -> bytes | None:
        """The file as it is now, with what is staged. None if there is none."""
        real = inside(self.folder, path)
        if real not in self._found:
            self._found[real] = _content(real)
        return self._staged.get(real, self._found[real])

    def write(self, path: str | Path, data: bytes, *, mode: int | None = None) -> None:
        """Stage a file's new content. An existing file keeps its mode unless `mode` is given."""
        if len(data) > MAX_FILE_BYTES:
            raise ValidationFailed(
                f"{path} would have {len(data):,} bytes; the limit is {MAX_FILE_BYTES:,}.",
                suggestion="Split it.",
            )
        self.read(path)
        real = inside(self.folder, path)
        self._staged[real] = data
        if mode is not None:
            self._modes[real] = mode

    def create(self, path: str | Path, data: bytes, *, mode: int | None = None) -> None:
        """Stage a new file, or raise `Conflict` if there is one."""
        if self.read(path) is not None:
            raise Conflict(f"{path} already exists.", suggestion="Choose another name, or change that one.")
        self.write(path, data, mode=mode)

    def delete(self, path: str | Path) -> None:
        """Stage a file's removal. A symlink is refused: it is the file behind it that would go."""
        self.read(path)
        if (self.folder / path).is_symlink():
            raise Conflict(f"{path} is a symlink to another file.", suggestion="Remove or rename it by hand.")
        self._staged[inside(self.folder, path)] = None

    def move(self, source: str | Path, target: str | Path) -> None:
        """Stage a new name for a file, with its content and mode."""
        data = self.read(source)
        if data is None:
            raise Conflict(f"{source} is no longer there.")
        self.create(target, data, mode=_mode(inside(self.folder, source)))
        self.delete(source)

    def diff(self) -> str:
        """What is staged, as a unified diff."""
        return unified(self._changes())

    def discard(self) -> None:
        """Forget what is staged, as a dry run does."""
        self._staged.clear()
        self._modes.clear()

    def commit(self) -> list[Path]:
        """Make the staged changes and return the paths that differ. The lock stays held."""
        changes = self._changes()
        if not changes:
            return []
        call, stamp = current_call(), folder_stamp(self.folder)
        if call.tier == "read":
            raise ReadOnly(f"{call.name} is of the read tier and may not write.")
        journal = Journal(call.project)
        with ExitStack() as cleanup:
            # Every draft is on disk before the first file changes, so a full disk costs nothing.
            drafts = self._drafts(changes, cleanup)
            added = journal.add(call, changes)
            done = 0
            try:
                for change in changes:
                    _refuse_if_changed(change)
                for change in changes:
                    with storage_errors(change.path):
                        draft = drafts.get(change.path)
                        draft.replace(change.path) if draft else change.path.unlink()
                    done += 1
            except (Conflict, ReadOnly, StorageError) as error:
                journal.retract(call, added[done:])
                if done:
                    error.details["already_changed"] = [str(change.path) for change in changes[:done]]
                raise
            finally:
                _advance(self.folder, stamp)
            cleanup.pop_all()
        for parent in {change.path.parent for change in changes}:
            _sync_folder(parent)
        self._found |= self._staged
        self.discard()
        return [change.path for change in changes]

    def _changes(self) -> list[Change]:
        changes = [
            Change(self.folder, path, self._found[path], data, _mode(path))
            for path, data in self._staged.items()
            if data != self._found[path]
        ]
        # New files first and removals last: a kill in between may leave a copy, but never a gap.
        return sorted(changes, key=lambda change: (change.after is None, change.before is not None))

    def _drafts(self, changes: list[Change], cleanup: ExitStack) -> dict[Path, Path]:
        """In each folder, draft 0 is made first and used last. So it is there if a killed writer left any."""
        # The lock makes these names ours: an enclosing folder has another depth.
        name = f".kernel-{len(self.folder.parts)}-{{}}.tmp".format
        counts: Counter[Path] = Counter()
        drafts = {}
        for change in reversed(changes):
            parent = change.path.parent
            with storage_errors(change.path):
                _make_folders(parent, cleanup)
                _check_writable(change.path if change.before is not None else None, parent)
                if not counts[parent] and os.path.lexists(parent / name(0)):
                    for left in list(parent.glob(name("*"))):
                        left.unlink()
                if change.after is not None:
                    drafts[change.path] = draft = parent / name(counts[parent])
                    counts[parent] += 1
                    cleanup.callback(draft.unlink, missing_ok=True)
                    self._fill(draft, change, change.after)
        return drafts

    def _fill(self, draft: Path, change: Change, data: bytes) -> None:
        draft.unlink(missing_ok=True)
        with draft.open("xb") as file:
            if change.mode is not None:
                _copy_owner(change.path, draft)
            if (mode := self._modes.get(change.path, change.mode)) is not None:
                draft.chmod(mode)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())


@contextmanager
def transaction(folder: Path) -> Iterator[Transaction]:
    """Lock `folder`, making it if need be, and commit what is staged when the block ends without an error."""
    with storage_errors(folder):
        folder.mkdir(parents=True, exist_ok=True)
    with folder_lock(folder):
        changes = Transaction(folder)
        yield changes
        changes.commit()


def record_remote(summary: str, revert: str) -> None:
    """List in the history a change that undo cannot reach, such as a commit, with the way to take it back."""
    call = current_call()
    try:
        Journal(call.project).add(call, summary=summary, revert=revert)
    except (StorageError, ReadOnly) as error:
        call.warn(f"The change was made but is not in the history. {error.message}")


def _content(path: Path) -> bytes | None:
    try:
        return read_bytes(path)
    except FileNotFoundError:
        return None


def _mode(path: Path) -> int | None:
    try:
        return stat.S_IMODE(path.stat().st_mode)
    except OSError:
        return None


def _refuse_if_changed(change: Change) -> None:
    # An editor or git takes no lock, so look once more.
    if _content(change.path) != change.before:
        raise Conflict(
            f"Another program changed {change.path} during this call.",
            suggestion="Call again.",
            retryable=True,
        )


def _check_writable(*paths: Path | None) -> None:
    """A rename would get past a read-only file, so ask the system. Root may write anyway, and is told."""
    for path in paths:
        if path and (mode := _mode(path)) is not None:
            if not os.access(path, os.W_OK, effective_ids=os.access in os.supports_effective_ids):
                raise PermissionError(errno.EACCES, "it or its folder is read-only")
            if not mode & 0o222:
                current_call().warn(
                    "A file or folder written to is marked read-only, which does not bind root."
                )


def _make_folders(folder: Path, cleanup: ExitStack) -> None:
    if not folder.is_dir():
        _make_folders(folder.parent, cleanup)
        folder.mkdir(exist_ok=True)
        cleanup.callback(_remove_if_empty, folder)


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def _copy_owner(source: Path, target: Path) -> None:
    if sys.platform != "win32":
        status = source.stat()
        with suppress(PermissionError):
            os.chown(target, status.st_uid, status.st_gid)


def _sync_folder(folder: Path) -> None:
    with suppress(OSError):  # Windows and some network file systems cannot sync a folder
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _advance(folder: Path, previous: int) -> None:
    # The system's own file times move in ticks of some milliseconds, which two writes can share.
    now = max(time.time_ns(), previous + 1000)
    try:
        os.utime(folder, ns=(now, now))
    except OSError:  # only the owner may choose a time
        with suppress(OSError):
            time.sleep(0.01)
            os.utime(folder)
