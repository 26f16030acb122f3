"""One index on disk, for one set of knowledge bases. Any number of servers may share it."""

from __future__ import annotations

import secrets
import shutil
from collections import Counter
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from kernel import Busy
from kernel.kit.caches import cache_folder, remove_unused
from kernel.kit.files import storage_errors, version_of
from kernel.kit.writes import folder_lock, folder_stamp
from kernel_pyrite.index import scan
from kernel_pyrite.index.catalog import AMONG, ENTRY_COLUMNS, Catalog, among, entry_from
from kernel_pyrite.index.fulltext import FullText
from kernel_pyrite.model.entry import Entry, key_of
from kernel_pyrite.model.errors import IndexBroken

if TYPE_CHECKING:
    from kernel_pyrite.index.writer import Writer

LAYOUT = 3
Progress = Callable[[float, float | None, str], None]
_BATCH_FILES, _BATCH_BYTES = 200, 4_000_000
_SHARED_MEMORY_BYTES = 32_768


class Generation:
    """A damaged index is never mended: it is discarded, and the next one has a folder of another name."""

    def __init__(self, cache: Path, folders: Mapping[str, Path], progress: Progress) -> None:
        self.folders, self._progress = dict(folders), progress
        identity = sorted((name, str(path)) for name, path in folders.items())
        remove_unused(cache / "indexes")
        self._home = cache_folder(cache / "indexes", min(folders.values(), default=cache), LAYOUT, identity)
        self._writer: Writer | None = None
        self._opened = False
        with storage_errors(self._home):
            self.folder = self._existing() or self._create()
        self.catalog = Catalog(self.folder / "catalog.db")
        self._shared_memory = self.folder / "catalog.db-shm"
        self.fulltext = FullText(self.folder / "text")

    def intact(self) -> bool:
        """SQLite maps its -shm file into memory, where a shortened one would kill the process."""
        try:
            shortened = self._opened and self._shared_memory.stat().st_size < _SHARED_MEMORY_BYTES
            return self.catalog.path.stat().st_size > 0 and not shortened
        except OSError:
            return False

    def stamps(self) -> dict[str, int]:
        stamps = dict(self.catalog.rows("SELECT kb, stamp FROM folder"))
        self._opened = True
        return stamps

    def generation(self) -> object:
        """Differs after any change to an entry, by any process."""
        return self.folder, self.catalog.rows("SELECT seq FROM sqlite_sequence WHERE name = 'pending'")

    def fill(self) -> None:
        """The first index. The full text takes each file in, on its own threads, while the next ones are read."""
        used = "SELECT 1 FROM file UNION ALL SELECT 1 FROM pending LIMIT 1"
        if self.catalog.rows(used):
            return
        with self._locked(self.fulltext.folder), self._locked(self.folder):
            others = {str(path) for path in self.folders.values()}
            listings = {kb: scan.scan(folder, others) for kb, folder in self.folders.items()}
            if (count := sum(map(len, listings.values()))) and not self.catalog.rows(used):
                with closing(self._first_entries(listings, count)) as entries:
                    self.fulltext.replace([], entries, count)
                self.catalog.rows("DELETE FROM pending")

    def sync(self, kb: str) -> Counter[str]:
        """Bring the catalog up to date with a folder, and count the entries added, updated and removed."""
        folder, recorded = self.folders[kb], self.stamps().get(kb)
        stamp = folder_stamp(folder)
        listed = scan.scan(folder, {str(path) for path in self.folders.values()})
        changes: Counter[str] = Counter()
        if listed != self._signatures(kb):
            with self._locked(self.folder):
                known = self._signatures(kb)  # another server may have done the work meanwhile
                paths = {path for path, _ in listed.items() ^ known.items()}
                changes = self._index(kb, sorted(paths), listed)
        if stamp != recorded:
            self.restamp(kb, recorded, stamp)
        return changes

    def sync_files(self, kb: str, paths: Sequence[str]) -> Counter[str]:
        with self._locked(self.folder):
            return self._index(kb, paths, {})

    def restamp(self, kb: str, old: int | None, new: int) -> None:
        with self._locked(self.folder):
            self.catalog.rows("UPDATE folder SET stamp = ? WHERE kb = ? AND stamp = ?", new, kb, old)

    def flush(self) -> None:
        """Bring the full text up to date with the catalog. A kill in between only repeats the work."""
        if not (needed := self.catalog.rows("SELECT max(number) FROM pending")[0][0]):
            return
        with self._locked(self.fulltext.folder):
            # Where all that was written before we began has been taken in meanwhile, later writes can wait.
            pending = self.catalog.rows("SELECT number, key FROM pending ORDER BY number")
            if pending and pending[0][0] <= needed:
                keys = list(dict.fromkeys(key for _, key in pending))
                self.fulltext.replace(keys, self.entries(keys), len(keys))
                with self._locked(self.folder):
                    self.catalog.rows("DELETE FROM pending WHERE number <= ?", pending[-1][0])

    def discard(self) -> None:
        with suppress(OSError):  # in one step, so that no server opens what is half removed
            self.folder.rename(self._home / f".{self.folder.name}")
        shutil.rmtree(self._home / f".{self.folder.name}", ignore_errors=True)

    def close(self) -> None:
        self.catalog.close()
        if self._writer:
            self._writer.close()

    def _signatures(self, kb: str) -> dict[str, int]:
        return dict(self.catalog.rows("SELECT path, signature FROM file WHERE kb = ?", kb))

    def _first_entries(self, listings: Mapping[str, Mapping[str, int]], count: int) -> Generator[Entry]:
        done = 0
        for kb, listed in listings.items():
            files = ((path, scan.read(self.folders[kb], path, listed[path])) for path in sorted(listed))
            with self._writing().changing(kb, large=True) as change:
                for batch in _batched(files):
                    yield from change.add([reading for reading in batch.values() if reading])
                    self._progress(done := done + len(batch), count, f"Reading {kb}")

    def _index(self, kb: str, paths: Sequence[str], listed: Mapping[str, int]) -> Counter[str]:
        """Files are read under the catalog's lock, so an older content never replaces a newer."""
        sql = f"SELECT path, version, saved, problem FROM file WHERE key {AMONG}"
        known = {row[0]: row[1:] for row in self.catalog.rows(sql, among(key_of(kb, path) for path in paths))}
        changes: Counter[str] = Counter()
        settled: list[scan.FileContent] = []

        def changed() -> Iterator[tuple[str, scan.FileContent | None]]:
            for done, path in enumerate(paths):
                if done % _BATCH_FILES == _BATCH_FILES - 1:
                    self._progress(done, len(paths), f"Reading {kb}")
                reading, was = scan.read(self.folders[kb], path, listed.get(path, 1)), known.get(path)
                if reading and reading.signature == 1 and listed and path not in listed:
                    reading = None  # a folder that can be listed again
                same = bool(reading and was and was[0] == version_of(reading.data))
                problem = reading and reading.problem and str(reading.problem)
                if reading and was and same and was[1] == reading.saved and problem in (None, was[2]):
                    settled.append(reading)
                elif reading or was:
                    changes["removed" if not reading else "updated" if was else "added"] += not same
                    yield path, reading

        batches = _batched(changed())
        if first := next(batches, None):
            with self._writing().changing(kb) as change:
                for batch in chain([first], batches):
                    change.remove([path for path in batch if path in known])
                    change.add([reading for reading in batch.values() if reading])
        for each in settled:
            self.catalog.rows(
                "UPDATE file SET signature = ? WHERE key = ?", each.signature, key_of(kb, each.path)
            )
        return +changes

    def entries(self, keys: Sequence[int]) -> Iterator[Entry]:
        sql = f"SELECT {ENTRY_COLUMNS}, body FROM entry e JOIN text USING (key) WHERE e.key {AMONG}"
        for start in range(0, len(keys), 50):
            if start:
                self._progress(start, len(keys), "Indexing the text")
            yield from (
                entry_from(row, row[-1]) for row in self.catalog.rows(sql, among(keys[start : start + 50]))
            )

    def _writing(self) -> Writer:
        from kernel_pyrite.index.writer import Writer

        self._writer = self._writer or Writer(self.catalog)
        return self._writer

    @contextmanager
    def _locked(self, folder: Path) -> Iterator[None]:
        """Wait for as long as it takes: the holder is indexing, and the system frees the lock if it dies."""
        with ExitStack() as stack:
            while True:
                if not folder.is_dir():
                    raise IndexBroken(f"The index in {folder} was removed.", suggestion="Call again.")
                try:
                    stack.enter_context(folder_lock(folder, 1))
                    break
                except Busy:
                    self._progress(0, None, "Waiting for another server to finish indexing")
            yield

    def _existing(self) -> Path | None:
        return min(self._home.glob("g-*"), default=None)

    def _create(self) -> Path:
        from kernel_pyrite.index.tables import create

        with self._locked(self._home):
            if existing := self._existing():
                return existing
            self._prune()
            draft = self._home / ".new"
            (draft / "text").mkdir(parents=True)
            with Catalog(draft / "catalog.db").errors():
                create(draft / "catalog.db", list(self.folders))
            FullText.create(draft / "text")
            return draft.rename(self._home / f"g-{secrets.token_hex(4)}")

    def _prune(self) -> None:
        """Remove what killed servers left here."""
        for leftover in self._home.glob(".*"):
            shutil.rmtree(leftover, ignore_errors=True)


def _batched(
    files: Iterator[tuple[str, scan.FileContent | None]],
) -> Iterator[dict[str, scan.FileContent | None]]:
    batch: dict[str, scan.FileContent | None] = {}
    size = 0
    for path, reading in files:
        batch[path] = reading
        size += len(reading.data) if reading else 0
        if len(batch) >= _BATCH_FILES or size >= _BATCH_BYTES:
            yield batch
            batch, size = {}, 0
    if batch:
        yield batch
