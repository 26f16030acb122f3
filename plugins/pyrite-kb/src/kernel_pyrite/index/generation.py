"""One index on disk, for one project. Any number of servers may share it."""

import os
import secrets
import shutil
from collections import Counter
from collections.abc import Callable, Collection, Generator, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from pydantic_core import from_json

from kernel import Busy
from kernel.kit.caches import Damaged
from kernel.kit.files import storage_errors, version_of
from kernel.kit.fulltext import Analyzer, Document, FullText
from kernel.kit.sqlite import AMONG, Database, among
from kernel.kit.writes import folder_lock, folder_stamp, is_locked
from kernel_pyrite.index import scan
from kernel_pyrite.index.attachments import Attachments
from kernel_pyrite.index.building import writer
from kernel_pyrite.index.building.edits import ALL, Edited
from kernel_pyrite.index.building.rows import rows_of
from kernel_pyrite.index.documents import FIELDS, documents
from kernel_pyrite.index.recent import Part, Recent, most_waiting
from kernel_pyrite.index.scan import Folder
from kernel_pyrite.model.entry import Entry, digest
from kernel_pyrite.model.formats import beads
from kernel_pyrite.model.vault.conventions import Conventions

LAYOUT = 14
ENTRY_COLUMNS = (
    "e.id, e.kb, e.type, e.title, e.path, e.version, e.created_at, e.updated_at, e.fields, e.body_tags"
)
Progress = Callable[[float, float | None, str], None]
_REPORT_FILES = 200


def entry_from(row: Sequence[Any], body: str | Callable[[], str]) -> Entry:
    """The entry in a row that begins with `ENTRY_COLUMNS`."""
    entry_id, kb, kind, title, path, version, created_at, updated_at, fields, tags = row[:10]
    try:
        loaded, body_tags = from_json(fields), tuple(from_json(tags)) if tags else ()
    except ValueError:
        raise Damaged("The index is damaged.", suggestion="Delete it; it is made again.") from None
    return Entry(
        entry_id, kb, kind, title, path, version, created_at, updated_at, loaded, body, "", body_tags
    )


class Generation:
    """A damaged index is never repaired: it is discarded, and the next one has a folder of another name."""

    def __init__(self, home: Path, progress: Progress, like: Mapping[str, Folder] | None = None) -> None:
        """A new one starts as a copy, if another project has an index of folders `like` these."""
        self._home, self._progress = home, progress
        self.folders: dict[str, Folder] = {}
        self.attachments: dict[str, Attachments] = {}
        self.listed: dict[str, list[str]] = {}
        """The folders that the last scan of each knowledge base entered."""
        with storage_errors(home):
            self.folder = self._existing() or self._create(like)
        self.database = Database(self.folder / "catalog.db", "the index")
        self._fulltext, self._recent = FullText(FIELDS, self.folder / "text"), Recent()

    def serve(self, folders: Mapping[str, Folder]) -> None:
        """Hold these knowledge bases and no others. A new one is empty until it is synced."""
        wanted = {kb: folder.identity for kb, folder in folders.items()}
        if self._stored_folders() != wanted:
            with self._locked(self.folder):
                writer.set_folders(self.database, self._stored_folders(), folders)
        self.folders = dict(folders)
        self.listed = {kb: listed for kb, listed in self.listed.items() if kb in folders}

    def stamps(self) -> dict[str, int]:
        """Of each knowledge base that the index still has at the same folder, the stamp of its last sync."""
        rows = self.database.rows("SELECT kb, path, stamp FROM folder")
        folders = self.folders
        return {kb: stamp for kb, path, stamp in rows if kb in folders and path == folders[kb].identity}

    @contextmanager
    def writing(self, kb: str) -> Iterator[None]:
        """Tell every server that the one write which the index lacks is under way, and so need not be waited for."""
        with storage_errors(mark := self._writing_mark(kb)), suppress(FileExistsError, FileNotFoundError):
            mark.mkdir()  # `_locked` says if the index is gone
        with self._locked(mark):
            yield

    def is_being_written(self, kb: str) -> bool:
        return is_locked(self._writing_mark(kb))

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
                with closing(self._first_documents(listings, count)) as first:
                    self._fulltext.replace([], first, count)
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
                with writer.changing(self.database) as change:
                    changes = self._index(change, kb, sorted(paths), listed, {})
        if stamp != recorded:
            with self._locked(self.folder), writer.changing(self.database) as change:
                change.restamp(kb, recorded, stamp)
        return changes

    def sync_files(
        self, kb: str, paths: Sequence[str], edited: Mapping[str, Edited] = {}, stamp: int | None = None
    ) -> Counter[str]:
        """The same for some files, of any kind.

        A writer, who holds the folder's lock, gives by path what it has `edited`, and the `stamp` from before it wrote.
        """
        folder, conventions = self.folders[kb]
        if conventions.format == beads.FORMAT:  # one file holds them all
            return self.sync(kb)
        others = {path for path in paths if not scan.is_entry_path(path, conventions)}
        there = {path for path in others if os.path.lexists(folder / path)}
        with self._locked(self.folder), writer.changing(self.database) as change:
            if others:
                known = self.attachments.get(kb, Attachments()).paths
                self._keep_attachments(kb, known - others | set(filter(scan.is_listed, there)))
            if stamp is not None:
                change.restamp(kb, stamp, folder_stamp(folder))
            return self._index(change, kb, [path for path in paths if path not in there], {}, edited)

    @contextmanager
    def searching(self, sought: Collection[str] = ()) -> Iterator[list[Part]]:
        """The full text, with every change that the catalog has. See `Recent.parts` for `sought`."""
        with ExitStack() as stack:
            for is_flushed in (False, True):
                with self._recent.lock:
                    # In this order, a change that is flushed meanwhile is in both parts, and not in neither.
                    pending, on_disk = self._pending(), stack.enter_context(self._fulltext.searching())
                    if is_flushed or len(pending) <= most_waiting(on_disk):
                        parts = self._recent.parts(on_disk, pending, self._documents_of, sought)
                        break
                self.flush()
            yield parts

    def backlog(self) -> float:
        """The changes that the full text on disk lacks, as a share of the most that may wait."""
        if not (count := self.database.rows("SELECT count(*) FROM pending")[0][0]):
            return 0
        with self._fulltext.searching() as on_disk:
            return float(count / most_waiting(on_disk))

    def flush(self) -> None:
        """Bring the full text up to date with the catalog. A kill in between only repeats the work."""
        if not (needed := self.database.rows("SELECT max(number) FROM pending")[0][0]):
            return
        with self._locked(self.folder / "text"):
            # Where all that was written before we began has been taken in meanwhile, later writes can wait.
            pending = self._pending()
            if pending and pending[0][0] <= needed:
                keys = list(dict.fromkeys(key for _, key in pending))
                self._fulltext.replace(keys, self._documents_of(keys), len(keys))
                with self._locked(self.folder):
                    self.database.rows("DELETE FROM pending WHERE number <= ?", pending[-1][0])
        with self._recent.lock:
            self._recent.clear()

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
        known = self.attachments.get(kb)
        if not known or known.paths != paths:  # a new object would sort their names again
            self.attachments[kb] = Attachments(paths)

    def _documents_of(self, keys: Sequence[int]) -> Iterator[Document]:
        rows = self.database.rows("SELECT kb, is_vault, language FROM folder")
        conventions = {kb: Conventions(bool(is_vault), language) for kb, is_vault, language in rows}
        return documents(self.entries(keys), conventions, Analyzer())

    def _writing_mark(self, kb: str) -> Path:
        return self.folder / f"writing-{digest(kb)}"

    def _pending(self) -> list[tuple[int, int]]:
        return self.database.rows("SELECT number, key FROM pending ORDER BY number")

    def _stored_folders(self) -> dict[str, str]:
        return dict(self.database.rows("SELECT kb, path FROM folder"))

    def _signatures(self, kb: str) -> dict[str, int]:
        return dict(self.database.rows("SELECT path, signature FROM file WHERE kb = ?", kb))

    def _first_documents(self, listings: Mapping[str, Mapping[str, int]], count: int) -> Generator[Document]:
        from kernel_pyrite.index.building.workers import read_all

        done, results = 0, read_all(self.folders, listings)
        with closing(results), writer.changing(self.database, large=True) as change:
            for result in results:
                change.add(result.files)
                yield from result.documents
                self._progress(done := done + len(result.files), count, f"Reading {result.rest.kb}")

    def _index(
        self,
        change: writer.Change,
        kb: str,
        paths: Sequence[str],
        listed: Mapping[str, int],
        edited: Mapping[str, Edited],
    ) -> Counter[str]:
        """Files are read under the catalog's lock, so an older content never replaces a newer."""
        if not change.has_folder(kb, self.folders[kb]):  # another server has seen a newer kb.yaml
            return Counter()
        known, changes = change.known(kb, paths), Counter[str]()
        signatures, times = dict[int, int](), dict[int, float]()
        for done, path in enumerate(paths, 1):
            if done % _REPORT_FILES == 0:
                self._progress(done, len(paths), f"Reading {kb}")
            reading, was = self._read(kb, path, listed), known.get(path)
            if not reading:
                if was:
                    change.remove(kb, path)
                    changes["removed"] += 1
                continue
            version = version_of(reading.data)
            if was and was.version == version and reading.data:  # a file that cannot be read has none
                signatures[was.key] = reading.signature
                times |= {was.key: reading.saved} if was.saved != reading.saved else {}
                continue
            document, outdated = None, ALL
            if path in edited:
                document, outdated = edited[path].between(was.version if was else None, version)
            rows, _ = rows_of(kb, self.folders[kb].conventions, reading, document, outdated)
            if was:
                change.replace(rows, outdated.fields)
                changes["updated"] += was.version != version
            else:
                change.add([rows])
                changes["added"] += 1
        change.settle(signatures)
        if times:
            change.retime(kb, times)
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

    def _create(self, like: Mapping[str, Folder] | None) -> Path:
        from kernel_pyrite.index.building.copying import copy_similar

        self._home.mkdir(mode=0o700, parents=True, exist_ok=True)
        with self._locked(self._home):
            if existing := self._existing():
                return existing
            self._prune()
            draft = self._home / ".new"
            if not (like and copy_similar(self._home.parent.glob(f"*/g-{LAYOUT}-*"), draft, like)):
                _make_empty(draft)
            return draft.rename(self._home / f"g-{LAYOUT}-{secrets.token_hex(4)}")

    def _prune(self) -> None:
        """Remove what killed servers left here."""
        for leftover in self._home.glob(".*"):
            shutil.rmtree(leftover, ignore_errors=True)


def _make_empty(folder: Path) -> None:
    from kernel_pyrite.index.tables import create

    (folder / "text").mkdir(parents=True)
    with closing(Database(folder / "catalog.db", "the index", create)) as database:
        database.rows("SELECT 1")
    FullText(FIELDS, folder / "text").create()
