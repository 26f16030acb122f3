"""What a pack needs to keep folders the same on several replicas: the `kernel_storage` hook's types and tools."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from kernel.kit._writes.changes import Change
from kernel.kit._writes.commit import remove_drafts, write_copy
from kernel.kit._writes.journal import MAX_BYTES, Record
from kernel.kit._writes.locks import LOCK_SECONDS
from kernel.kit._writes.storage import SharedWrite, Storage
from kernel.kit.writes import lock_and_recover

__all__ = ["MAX_BYTES", "Change", "Record", "SharedWrite", "Storage", "lock_copy", "tidy_copy", "write_copy"]


@contextmanager
def lock_copy(folder: Path, seconds: float = LOCK_SECONDS) -> Iterator[None]:
    """Lock this machine's copy of a shared folder, or raise `Busy`. A write that was killed there is taken back."""
    with lock_and_recover({folder}, seconds, is_copy=True):
        yield


def tidy_copy(folder: Path, directories: Sequence[str]) -> None:
    """Remove the drafts that killed writers left in these directories of `folder`, under `lock_copy`."""
    for directory in directories:
        remove_drafts(folder, Path(directory))
