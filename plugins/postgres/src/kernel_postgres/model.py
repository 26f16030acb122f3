"""What the database and this machine both speak of. A path is in bytes, from its folder, with `/` between parts."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from itertools import takewhile
from typing import NamedTuple, TypeVar

VERSION_BYTES = 16
_BATCH_BYTES = 8 * 1024 * 1024
_BATCH_FILES = 500
_Item = TypeVar("_Item")


class Head(NamedTuple):
    """The latest write of a folder."""

    id: str
    position: int
    mark: str


class SharedFile(NamedTuple):
    path: bytes
    version: bytes | None
    """None once it is deleted."""
    earlier: bytes = b""
    size: int = 0

    def versions_since(self, known: bytes | None) -> list[bytes]:
        """What it has been between the version `known` and now, as far as that is remembered."""
        starts = range(0, len(self.earlier), VERSION_BYTES)
        return list(
            takewhile(lambda each: each != known, (self.earlier[at : at + VERSION_BYTES] for at in starts))
        )


class FileChange(NamedTuple):
    folder: str
    path: bytes
    before: bytes | None
    after: bytes | None
    mode: int | None = None

    @property
    def size(self) -> int:
        return len(self.before or b"") + len(self.after or b"")


def version_of(data: bytes | None) -> bytes | None:
    return None if data is None else hashlib.sha256(data).digest()[:VERSION_BYTES]


def in_batches(items: Iterable[_Item], size: Callable[[_Item], int]) -> Iterator[list[_Item]]:
    """So that a large folder is never in memory at once."""
    batch: list[_Item] = []
    total = 0
    for item in items:
        batch.append(item)
        total += size(item)
        if total >= _BATCH_BYTES or len(batch) >= _BATCH_FILES:
            yield batch
            batch, total = [], 0
    if batch:
        yield batch
