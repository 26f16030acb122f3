"""One index on disk, for one project. Any number of servers may share it."""

import json
import os
import secrets
import shutil
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from kernel import Busy
from kernel.kit.caches import Damaged
from kernel.kit.files import storage_errors, version_of
from kernel.kit.fulltext import Document, FullText
from kernel.kit.sqlite import AMONG, Database, among
from kernel.kit.writes import folder_lock, folder_stamp
from kernel_pyrite.index import scan, writer
from kernel_pyrite.index.attachments import Attachments
from kernel_pyrite.index.documents import FIELDS, documents
from kernel_pyrite.model.entry import Entry, key_of
from kernel_pyrite.model.formats import beads
from kernel_pyrite.model.vault.conventions import Conventions

LAYOUT = 9
ENTRY_COLUMNS = (
    "e.id, e.kb, e.type, e.title, e.path, e.version, e.created_at, e.updated_at, e.fields, e.body_tags"
)
Progress = Callable[[float, float | None, str], None]
_BATCH_FILES, _BATCH_BYTES = 200, 4_000_000


class Folder(NamedTuple):
    path: Path
    conventions: Conventions

    @property
    def identity(self) -> str:
        """When this changes, the knowledge base is indexed anew."""
        return scan.storable(f"{self.path} {self.conventions.reading}")


def entry_from(row: Sequence[Any], body: str | Callable[[], str]) -> Entry:
    """The entry in a row that begins with `ENTRY_COLUMNS`."""
    entry_id, kb, kind, title, path, version, created_at, updated_at, fields, tags = row[:10]
    try:
        loaded, body_tags = json.loads(fields), tuple(json.loads(tags)) if tags else ()
    except ValueError:
        raise Damaged("The index is damaged.", suggestion="Delete it; it is made again.") from None
    return Entry(
        entry_id, kb, kind, title, path, version, created_at, updated_at, loaded, body, "", body_tags
    )


class Generation:
    """A damaged index is never repaired: it is discarded, and the next one has a folder of another name."""

    def __init__(self, home: Path, progress: Progress) -> None:
        self._home, self._progress = home, progress
        self.folders: dict[str, Folder] = {}
        self.attachments: dict[str, Attachments] = {}
        self.listed: dict[str, list[str]] = {}
        """The folders that the last scan of each knowledge base entered."""
        with storage_errors(home):
            self.folder = self._existing() or self._create()
        self.database = Database(self.folder / "catalog.db", "the index")
        self.fulltext = FullText(FIELDS, self.folder / "text")

    def serve(self, folders: Mapping[str, Folder]) -> None:
        """Hold these knowledge bases and no others. A new one is empty until it is synced."""
        wanted = {kb: folder.identity for kb, folder in folders.items()}
        if self._stored_folders() != wanted:
            with self._locked(self.folder):
                writer.set_folders(self.database, self._stored_folders(), wanted)
        self.folders = dict(folders)
        self.listed = {kb: listed for kb, listed in self.listed.items() if kb in folders}

    def stamps(self) -> dict[str, int]:
        """Of each knowledge base that the index still has at the same folder, the stamp of its last sync."""
        rows = self.database.rows("SELECT kb, path, stamp FROM folder")
        folders = self.folders
        return {kb: stamp for kb, path, stamp in rows if kb in folders and path == folders[kb].identity}

    def version(self) -> object:
        """Differs after any change to an entry, by any process."""
        return self.folder, self.database.rows("SELECT seq FROM sqlite_sequence WHERE name = 'pending'")

    def fill(self) -> bool:
        """Make the first index, unless there is one. The full text is built meanwhile, on its own threads."""
        used = "SELECT 1 FROM file UNION ALL SELECT 1 FROM pending LIMIT 1"
        if self.database.rows(used):
            return False
        with self._locked(self.folder / "text"), self._locked(self.folder):
            listings = {kb: self._scan(kb) for kb in self.folders}
            if (count := sum(map(len, listings.values()))) and not self.database.rows(used):
                with closing(self._first_entries(listings, count)) as entries:
                    self.fulltext.replace([], self._documents(entries), count)
                self.database.rows("DELETE FROM pending")
        return True

    def sync(self, kb: str) -> Counter[str]:
        """Bring the catalog up to date with a folder, and count the entries added, updated and removed."""
        recorded, stamp = self.stamps().get(kb), folder_stamp(self.folders[kb].path)
        listed = self._scan(kb)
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
        """The same for some files, of any kind."""
        folder, conventions = self.folders[kb]
        if conventions.format == beads.FORMAT:  # one file holds them all
            return self.sync(kb)
        others = {path for path in paths if not scan.is_entry_path(path, conventions)}
        there = {path for path in others if os.path.lexists(folder / path)}
        with self._locked(self.folder):
            if others:
                known = self.attachments.get(kb, Attachments()).paths
                self._keep_attachments(kb, known - others | set(filter(scan.is_listed, there)))
            return self._index(kb, [path for path in paths if path not in there], {})

    def restamp(self, kb: str, old: int | None, new: int) -> None:
        with self._locked(self.folder):
            self.database.rows("UPDATE folder SET stamp = ? WHERE kb = ? AND stamp = ?", new, kb, old)

    def flush(self) -> None:
        """Bring the full text up to date with the catalog. A kill in between only repeats the work."""
        if not (needed := self.database.rows("SELECT max(number) FROM pending")[0][0]):
            return
        with self._locked(self.folder / "text"):
            # Where all that was written before we began has been taken in meanwhile, later writes can wait.
            pending = self.database.rows("SELECT number, key FROM pending ORDER BY number")
            if pending and pending[0][0] <= needed:
                keys = list(dict.fromkeys(key for _, key in pending))
                self.fulltext.replace(keys, self._documents(self.entries(keys)), len(keys))
                with self._locked(self.folder):
                    self.database.rows("DELETE FROM pending WHERE number <= ?", pending[-1][0])

    def discard(self) -> None:
        with suppress(OSError):  # in one step, so that no server opens what is half removed
            self.folder.rename(self._home / f".{self.folder.name}")
        shutil.rmtree(self._home / f".{self.folder.name}", ignore_errors=True)

    def close(self) -> None:
        self.database.close()

    def recent_first(self) -> list[tuple[int, str, str, str]]:
        """Each entry's key, knowledge base, version and title, the last changed first."""
        return self.database.rows("SELECT key, kb, version, title FROM entry ORDER BY updated DESC")

    def _scan(self, kb: str) -> dict[str, int]:
        folder, others = self.folders[kb], {str(each.path) for each in self.folders.values()}
        signatures, self.listed[kb], attachments = scan.scan(folder.path, others, folder.conventions)
        self._keep_attachments(kb, frozenset(attachments))
        return signatures

    def _keep_attachments(self, kb: str, paths: frozenset[str]) -> None:
        if (
            kb not in self.attachments or self.attachments[kb].paths != paths
        ):  # or their names are sorted anew
            self.attachments[kb] = Attachments(paths)

    def _documents(self, entries: Iterable[Entry]) -> Iterator[Document]:
        return documents(entries, {kb: folder.conventions for kb, folder in self.folders.items()})

    def _stored_folders(self) -> dict[str, str]:
        return dict(self.database.rows("SELECT kb, path FROM folder"))

    def _signatures(self, kb: str) -> dict[str, int]:
        return dict(self.database.rows("SELECT path, signature FROM file WHERE kb = ?", kb))

    def _first_entries(self, listings: Mapping[str, Mapping[str, int]], count: int) -> Generator[Entry]:
        done = 0
        for kb, listed in listings.items():
            files = ((path, scan.read(self.folders[kb].path, path, listed[path])) for path in sorted(listed))
            with writer.changing(self.database, kb, self.folders[kb].conventions, large=True) as change:
                for batch in _batched(files):
                    yield from change.add([reading for reading in batch.values() if reading])
                    self._progress(done := done + len(batch), count, f"Reading {kb}")

    def _index(self, kb: str, paths: Sequence[str], listed: Mapping[str, int]) -> Counter[str]:
        """Files are read under the catalog's lock, so an older content never replaces a newer."""
        sql = f"SELECT path, version, saved, problem FROM file WHERE key {AMONG}"
        known = {
            row[0]: row[1:] for row in self.database.rows(sql, among(key_of(kb, path) for path in paths))
        }
        changes: Counter[str] = Counter()
        settled: list[scan.FileContent] = []

        def changed() -> Iterator[tuple[str, scan.FileContent | None]]:
            for done, path in enumerate(paths):
                if done % _BATCH_FILES == _BATCH_FILES - 1:
                    self._progress(done, len(paths), f"Reading {kb}")
                reading, was = self._read(kb, path, listed), known.get(path)
                same = bool(reading and was and was[0] == version_of(reading.data))
                problem = reading and reading.problem and str(reading.problem)
                if reading and was and same and was[1] == reading.saved and problem in (None, was[2]):
                    settled.append(reading)
                elif reading or was:
                    changes["removed" if not reading else "updated" if was else "added"] += not same
                    yield path, reading

        batches = _batched(changed())
        if first := next(batches, None):
            with writer.changing(self.database, kb, self.folders[kb].conventions) as change:
                for batch in chain([first], batches):
                    change.remove([path for path in batch if path in known])
                    change.add([reading for reading in batch.values() if reading])
        if settled:
            with self.database.transaction() as connection:
                signatures = [(each.signature, key_of(kb, each.path)) for each in settled]
                connection.executemany("UPDATE file SET signature = ? WHERE key = ?", signatures)
        return +changes

    def _read(self, kb: str, path: str, listed: Mapping[str, int]) -> scan.FileContent | None:
        folder, conventions = self.folders[kb]
        if path not in listed and (conventions.excludes(path) or conventions.excludes(f"{path}/")):
            return None
        reading = scan.read(folder, path, listed.get(path, 1))
        is_listable_again = reading and reading.signature == 1 and listed and path not in listed
        return None if is_listable_again else reading

    def entries(self, keys: Sequence[int]) -> Iterator[Entry]:
        sql = f"SELECT {ENTRY_COLUMNS}, body FROM entry e JOIN text USING (key) WHERE e.key {AMONG}"
        for start in range(0, len(keys), 50):
            if start:
                self._progress(start, len(keys), "Indexing the text")
            yield from (
                entry_from(row, row[-1]) for row in self.database.rows(sql, among(keys[start : start + 50]))
            )

    @contextmanager
    def _locked(self, folder: Path) -> Iterator[None]:
        """Wait for as long as it takes: the holder is indexing, and the system frees the lock if it dies."""
        with ExitStack() as stack:
            while True:
                if not folder.is_dir():
                    raise Damaged(f"The index in {folder} was removed.", suggestion="Call again.")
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

        self._home.mkdir(mode=0o700, parents=True, exist_ok=True)
        with self._locked(self._home):
            if existing := self._existing():
                return existing
            self._prune()
            draft = self._home / ".new"
            (draft / "text").mkdir(parents=True)
            with closing(Database(draft / "catalog.db", "the index", create)) as database:
                database.rows("SELECT 1")
            FullText(FIELDS, draft / "text").create()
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
