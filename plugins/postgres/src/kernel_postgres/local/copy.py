"""This machine's copy of one shared folder, and how it differs from what the database last gave."""

import os
import threading
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from kernel import Context, KernelError, Unreadable
from kernel.kit.files import storage_errors
from kernel.kit.storage import lock_copy
from kernel.kit.watch import is_recent, signature
from kernel_postgres.local.files import Files, Listing, is_settings, is_shared
from kernel_postgres.local.known import Known, KnownFile
from kernel_postgres.model import Head, version_of

_FEW_FILES = 10


@dataclass
class Survey:
    """What was done to the folder outside."""

    listing: Listing
    known: int
    edited: dict[bytes, int] = field(default_factory=dict)
    """The new and changed files, with their signatures."""
    added: int = 0
    missing: set[bytes] = field(default_factory=set)
    is_replaced: bool = False
    """Whether it is another folder in the same place, such as a new clone. Its differences are then not edits."""

    @property
    def is_mostly_gone(self) -> bool:
        """Too much is missing to be meant. Files that were only moved are not."""
        gone = len(self.missing) - self.added
        return gone > self.known / 2 and (gone > _FEW_FILES or any(map(is_settings, self.missing)))

    @property
    def paths(self) -> set[bytes]:
        return {*self.edited, *self.missing}


class Copy:
    def __init__(self, name: str, root: Path, context: Context) -> None:
        self.name, self.root, self._context = name, root, context
        self.files, self.known = Files(root), Known(context.data_dir, name, root)
        self.head: Head | None = None
        """The latest write that this process knows to be in the files."""
        self.stamp = -1
        self.writers, self.readers, self.starting = threading.Lock(), threading.Lock(), threading.Lock()
        self.is_started = self.is_edited = False
        self.problem: KernelError | None = None
        """Why outside edits could not be taken in, the last time."""

    def lock(self, seconds: float = 30) -> AbstractContextManager[None]:
        if not self.root.is_dir():
            with storage_errors(self.root):
                self.root.mkdir(parents=True, exist_ok=True)
        return lock_copy(self.root, seconds)

    @contextmanager
    def copying(self, paths: Collection[bytes]) -> Iterator[None]:
        """Let the packs follow what the block puts in place. One that fails to still has the folder's stamp."""
        names = [*map(os.fsdecode, filter(is_shared, paths))]
        with ExitStack() as stack:
            for answer in self._context.ask("kernel_copying", folder=self.root, paths=names) if names else ():
                if answer.value:
                    stack.enter_context(answer.value)
            yield

    def is_emptied(self) -> bool:
        return (count := self.files.count_if_bare()) is not None and count < self.known.count()

    def differs_at(self, paths: Collection[bytes]) -> bool:
        """A write in progress also looks like a difference, so one that is found is checked under the lock."""
        if not (suspects := self._differing(paths)):
            return False
        if not self.root.is_dir():
            return True
        with self.lock():
            return bool(self._differing(suspects))

    def survey(self) -> Survey:
        """Only under the lock is it sure to hold nothing but outside edits."""
        known, listing = self.known.files(), self.files.list()
        found, same = Survey(listing, len(known)), []
        untouched = remade = 0
        for path, status in listing.files.items():
            before, now = known.get(path, KnownFile()), signature(status)
            if not (before.is_settled and before.signature == now):
                try:
                    version = version_of(self.files.read(path))
                except Unreadable as error:
                    listing.left_out[path] = error.message.rstrip(".")
                    continue
                if version != before.version:
                    found.edited[path] = now
                    found.added += before.version is None
                    continue
                if not is_recent(status):
                    same.append((path, version, now))
            untouched += before.signature == now
            remade += before.signature != now
        found.missing = set(filter(self.files.is_gone, known.keys() - listing.files.keys()))
        found.is_replaced = bool(found.paths) and remade > 4 * untouched
        if not found.is_replaced:  # or the next look would see no sign of it
            self.known.settle(same)
        return found

    def in_place(self, path: bytes, version: bytes | None) -> KnownFile:
        """What to note of a file that was just put in place."""
        with suppress(OSError):
            return KnownFile(version, None, signature(self.files.place(path).lstat()))
        return KnownFile(version)

    def _differing(self, paths: Collection[bytes]) -> list[bytes]:
        known = self.known.files(paths)

        def differs(path: bytes) -> bool:
            try:
                return version_of(self.files.read(path)) != known.get(path, KnownFile()).version
            except Unreadable:
                return False

        return list(filter(differs, paths))
