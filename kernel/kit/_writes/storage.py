"""The interface under the write path through which a pack shares folders between replicas."""

from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Protocol

from kernel.errors import KernelError
from kernel.kit._writes.changes import Change
from kernel.kit._writes.journal import Record


class SharedWrite(Protocol):
    """A write that holds the storage's locks."""

    def commit(self, record: Record, changes: Sequence[Change]) -> AbstractContextManager[None]:
        """Commit the changes to shared files, or raise and none is made. The block puts the files in place."""


class Storage(Protocol):
    """The order of all writes to the shared folders, and their history. It is used by several threads at once."""

    def catch_up(self) -> None:
        """Before each call: bring in every write that has been acknowledged, or warn that it cannot."""

    def lock(self, folders: Collection[Path]) -> AbstractContextManager[SharedWrite | None]:
        """Exclude all replicas from the shared folders that hold `folders`, and catch up. None if there are none."""

    def records(self) -> list[Record]:
        """The write calls of all replicas, the newest first."""

    def changes(self, call_id: str) -> list[Change]:
        """The changes of one of those calls, with this machine's paths."""

    def check(self) -> None:
        """Reach the storage now, or raise. A server asks once, and does not start if this raises."""

    def problem(self) -> KernelError | None:
        """Why writes are refused just now, if they are. It must not wait."""
