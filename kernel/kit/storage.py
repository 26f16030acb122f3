"""What a pack needs to keep folders the same on several replicas: the `kernel_storage` hook's types and tools."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from kernel.kit._changes import Change
from kernel.kit._commit import copy_in, remove_drafts
from kernel.kit._journal import MAX_BYTES, Record
from kernel.kit._storage import SharedWrite, Storage
from kernel.kit.writes import LOCK_SECONDS, lock_and_recover

__all__ = ["MAX_BYTES", "Change", "Record", "SharedWrite", "Storage", "lock_copy", "tidy_copy", "write_copy"]


@contextmanager
def lock_copy(folder: Path, seconds: float = LOCK_SECONDS) -> Iterator[None]:
    """Lock this machine's copy of a shared folder, or raise `Busy`. A write that was killed there is taken back."""
    with lock_and_recover({folder}, seconds, is_copy=True):
        yield


def write_copy(changes: Sequence[Change]) -> None:
    """Put what other replicas wrote in place, in this order, under `lock_copy`. Any tier may, and no journal is kept.

    Each file is replaced atomically and synced. Raises `Conflict` at one that no longer holds its `before`.
    """
    copy_in(changes)


def tidy_copy(folder: Path, directories: Sequence[str]) -> None:
    """Remove the drafts that killed writers left in these directories of `folder`, under `lock_copy`."""
    for directory in directories:
        remove_drafts(folder, Path(directory))
