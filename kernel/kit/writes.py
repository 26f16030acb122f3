"""The one write path: lock the folder, read afresh, stage, journal, then replace atomically."""

import os
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from pathlib import Path

from kernel.errors import Conflict, ReadOnly, StorageError, ValidationFailed
from kernel.kit._writes.changes import Change, unified
from kernel.kit._writes.commit import commit, folder_stamp, mode_of, take_back_killed_write
from kernel.kit._writes.journal import Journal, record_of
from kernel.kit._writes.locks import LOCK_SECONDS, folder_lock, is_locked
from kernel.kit._writes.plans import PLAN_FILE, content_of, folders_of, read_plan
from kernel.kit._writes.storage import SharedWrite
from kernel.kit.files import MAX_FILE_BYTES, inside, storage_errors
from kernel.pipeline.calls import current_call

__all__ = [
    "Transaction",
    "commit_together",
    "folder_lock",
    "folder_stamp",
    "is_locked",
    "record_remote",
    "transaction",
    "transactions",
]


class Transaction:
    """Changes to the files of one locked folder. Nothing reaches the disk until `commit`."""

    def __init__(self, folder: Path) -> None:
        self.folder = Path(os.path.realpath(folder))
        self._places: dict[str | Path, Path] = {}
        self._found: dict[Path, bytes | None] = {}
        self._staged: dict[Path, bytes | None] = {}
        self._modes: dict[Path, int] = {}
        self._shared: SharedWrite | None = None

    def read(self, path: str | Path) -> bytes | None:
        """The file as it is now, with what is staged. None if there is none."""
        real = self._real(path)
        if real not in self._found:
            self._found[real] = content_of(real)
        return self._staged.get(real, self._found[real])

    def write(self, path: str | Path, data: bytes, *, mode: int | None = None) -> None:
        """Stage a file's new content. An existing file keeps its mode unless `mode` is given."""
        if len(data) > MAX_FILE_BYTES:
            raise ValidationFailed(
                f"{path} would have {len(data):,} bytes; the limit is {MAX_FILE_BYTES:,}.",
                suggestion="Split it.",
            )
        self.read(path)
        real = self._real(path)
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
        self._staged[self._real(path)] = None

    def move(self, source: str | Path, target: str | Path) -> None:
        """Stage a new name for a file, with its content and mode."""
        data = self.read(source)
        if data is None:
            raise Conflict(f"{source} is no longer there.")
        self.create(target, data, mode=mode_of(self._real(source)))
        self.delete(source)

    def new_files(self) -> list[Path]:
        """The staged files that do not exist yet."""
        return [path for path, data in self._staged.items() if data is not None and self._found[path] is None]

    def diff(self) -> str:
        """What is staged, as a unified diff."""
        return unified(self._changes())

    def discard(self) -> None:
        """Forget what is staged, as a dry run does."""
        self._staged.clear()
        self._modes.clear()

    def commit(self) -> list[Path]:
        """Make the staged changes and return the paths that differ. The lock stays held."""
        return commit_together([self])

    def _real(self, path: str | Path) -> Path:
        if path not in self._places:
            self._places[path] = inside(self.folder, path)
        return self._places[path]

    def _changes(self) -> list[Change]:
        return [
            Change(self.folder, path, self._found[path], data, mode_of(path))
            for path, data in self._staged.items()
            if data != self._found[path]
        ]


def commit_together(parts: Sequence[Transaction], *, undoes: str | None = None) -> list[Path]:
    """Commit several folders' changes, all or none. `undoes` names the call that they take back."""
    changes = [change for part in parts for change in part._changes()]
    if changes:
        modes = {path: mode for part in parts for path, mode in part._modes.items()}
        shared = next((part._shared for part in parts if part._shared), None)
        # New files first and removals last, so that a reader in between may see a copy but never a gap.
        ordered = sorted(changes, key=lambda each: (each.after is None, each.before is not None))
        share = nullcontext() if shared is None else _sharing(shared, ordered, undoes)
        commit(ordered, modes, share, {"undoes": undoes} if undoes else {})
    for part in parts:
        part._found |= part._staged
        part.discard()
    return [change.path for change in changes]


@contextmanager
def _sharing(shared: SharedWrite, changes: Sequence[Change], undoes: str | None) -> Iterator[None]:
    call = current_call()
    with call._storage.committing(call, shared.commit(record_of(call, undoes), changes)):
        yield


@contextmanager
def transaction(folder: Path) -> Iterator[Transaction]:
    """Lock `folder`, making it if need be, and commit what is staged when the block ends without an error."""
    with transactions([folder]) as (files,):
        yield files


@contextmanager
def transactions(folders: Sequence[Path]) -> Iterator[list[Transaction]]:
    """A transaction on each folder, committed together. A write that was killed there is first taken back."""
    for folder in folders:
        with storage_errors(folder):
            if not folder.is_dir():
                folder.mkdir(parents=True, exist_ok=True)
    parts = [*map(Transaction, folders)]
    real = {part.folder for part in parts}
    # The storage's lock comes first, so that a writer who waits for another replica holds up no reader here.
    with _lock_shared(real) as shared, lock_and_recover(real):
        for part in parts:
            part._shared = shared
        yield parts
        commit_together(parts)


def _lock_shared(folders: set[Path]) -> AbstractContextManager[SharedWrite | None]:
    call = current_call()
    return call._storage.get().lock(folders) if call._storage and call.tier != "read" else nullcontext()


def lock_and_recover(
    folders: set[Path], seconds: float = LOCK_SECONDS, *, is_copy: bool = False
) -> ExitStack:
    """Lock the folders, and all others that a write which was killed in them had locked. Take that write back."""
    with ExitStack() as locks:
        for folder in sorted(folders):  # one order for every process, so that no two wait for each other
            locks.enter_context(folder_lock(folder, seconds))
        interrupted = [folder for folder in folders if os.path.lexists(folder / PLAN_FILE)]
        planned = {each for plan in filter(None, map(read_plan, interrupted)) for each in folders_of(plan)}
        if not (others := set(filter(Path.is_dir, planned - folders))):
            if interrupted and (is_copy or current_call().tier != "read"):
                for folder in interrupted:
                    take_back_killed_write(folder, is_copy=is_copy)
            return locks.pop_all()
    return lock_and_recover(folders | others, seconds, is_copy=is_copy)


def record_remote(summary: str, revert: str) -> None:
    """List in the history a change that undo cannot reach, such as a commit, with the way to take it back."""
    call = current_call()
    try:
        Journal(call.project).add(call, summary=summary, revert=revert)
    except (StorageError, ReadOnly) as error:
        call.warn(f"The change was made but is not in the history. {error.message}")
