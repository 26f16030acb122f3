"""A full-text index of one mirror, in the cache. It follows the files, and is rebuilt if it is lost or damaged."""

import json
import sqlite3
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing, suppress
from dataclasses import astuple
from pathlib import Path
from typing import Any, TypeVar

from kernel import Busy, KernelError, StorageError, Unreadable
from kernel.kit.caches import cache_folder
from kernel.kit.files import storage_errors
from kernel.kit.text import STOP_WORDS, split_identifiers, words
from kernel.kit.writes import folder_lock, folder_stamp
from kernel_loader.mentions import base_name, folders_of, mentions
from kernel_loader.mirror.folder import documents, load
from kernel_loader.mirror.records import Record, record_of, status_key, text_of

_T = TypeVar("_T")
_FRESH_SECONDS = 2
_QUICK_SCAN_SECONDS = 0.025
_BATCH = 500
_SCHEMA = """
PRAGMA journal_mode = WAL;
BEGIN;
CREATE TABLE IF NOT EXISTS files (
    key INTEGER PRIMARY KEY, version TEXT, problem TEXT, status_key TEXT,
    name TEXT UNIQUE, id TEXT COLLATE NOCASE, title TEXT, status TEXT, holder TEXT, updated REAL
);
CREATE INDEX IF NOT EXISTS by_id ON files (id);
CREATE INDEX IF NOT EXISTS by_problem ON files (problem) WHERE problem IS NOT NULL;
CREATE TABLE IF NOT EXISTS mentions (key INTEGER, path TEXT, base TEXT, PRIMARY KEY (key, path)) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS by_path ON mentions (path);
CREATE INDEX IF NOT EXISTS by_base ON mentions (base);
CREATE VIRTUAL TABLE IF NOT EXISTS texts USING fts5 (title, body, tokenize = "porter ascii tokenchars '+#'");
CREATE TABLE IF NOT EXISTS scans (folder_stamp INTEGER);
PRAGMA user_version = 1;
COMMIT;
"""
_RECORD = "name, id, files.title, status, holder, updated"
_OPEN = "status_key NOT IN (SELECT value FROM json_each(:closed))"


class Index:
    def __init__(self, folder: Path, cache_dir: Path) -> None:
        self._folder = folder
        self._home = cache_folder(cache_dir, folder, 1)
        self._scanning = threading.Lock()
        self._scanned_at: float | None = None
        self._scan_seconds = 0.0

    def search(self, query: str, limit: int, closed: Sequence[str] = ()) -> list[Record]:
        """The item of that id, then those with all the words, then those with some. None of a `closed` status."""
        typed = words(query)
        terms = [f'"{word}"' for word in dict.fromkeys([w for w in typed if w not in STOP_WORDS] or typed)]
        given = {
            "id": _storable(query).strip().removeprefix("#"),
            "limit": limit,
            "closed": json.dumps(closed),
        }
        exact = f"SELECT {_RECORD} FROM files WHERE id = :id AND {_OPEN}"
        matching = f"""SELECT {_RECORD} FROM texts JOIN files ON key = texts.rowid
            WHERE texts MATCH :match AND {_OPEN} ORDER BY bm25(texts, 2, 1), updated DESC LIMIT :limit"""

        def ask(database: sqlite3.Connection) -> list[Any]:
            rows = dict.fromkeys(database.execute(exact, given))
            for match in dict.fromkeys([" AND ".join(terms), " OR ".join(terms)]):
                if match and len(rows) < limit:
                    rows |= dict.fromkeys(database.execute(matching, given | {"match": match}))
            return list(rows)[:limit]

        return [Record(*row) for row in self._ask(ask)]

    def naming(self, paths: Iterable[str], closed: Sequence[str]) -> list[tuple[str, str, Record]]:
        """Each path with a mention that may mean it, and the item that has the mention."""
        query = f"""SELECT path, {_RECORD} FROM mentions JOIN files USING (key) WHERE {_OPEN} AND (
            base = :base OR path IN (SELECT value FROM json_each(:folders))
            OR (path > :path || '/' AND path < :path || '0'))"""  # '0' follows '/', so this is all beneath it

        def ask(database: sqlite3.Connection) -> list[tuple[str, str, Record]]:
            found = []
            for path in map(_storable, paths):
                given = {"path": path, "base": base_name(path), "folders": json.dumps(folders_of(path))}
                rows = database.execute(query, given | {"closed": json.dumps(closed)})
                found += [(path, row[0], Record(*row[1:])) for row in rows]
            return found

        return self._ask(ask)

    def ids_like(self, item_id: str) -> list[str]:
        query = "SELECT id FROM files WHERE id >= ? ORDER BY id LIMIT 200"
        return self._ask(
            lambda database: [row[0] for row in database.execute(query, [_storable(item_id[:-1])])]
        )

    def unreadable(self) -> dict[str, str]:
        """The name of each file that cannot be read, with the reason."""
        query = "SELECT name, problem FROM files WHERE problem IS NOT NULL"
        return dict(sorted(self._ask(lambda database: database.execute(query).fetchall())))

    def _ask(self, question: Callable[[sqlite3.Connection], _T], *, mended: bool = False) -> _T:
        try:
            with closing(self._connect()) as database:
                self._freshen(database)
                return question(database)
        except sqlite3.DatabaseError as error:
            if getattr(error, "sqlite_errorname", "").startswith(("SQLITE_BUSY", "SQLITE_LOCKED")):
                raise Busy(
                    f"The index of {self._folder} is being written.", suggestion="Call again."
                ) from None
            if mended:
                raise StorageError(
                    f"The index in {self._home} cannot be used: {error}.",
                    suggestion="Free some disk space, or make that folder writable.",
                ) from None
        with storage_errors(self._home):
            for file in self._home.glob("index.db*"):
                file.unlink(missing_ok=True)
        return self._ask(question, mended=True)

    def _connect(self) -> sqlite3.Connection:
        with storage_errors(self._home):
            self._home.mkdir(mode=0o700, parents=True, exist_ok=True)
        database = sqlite3.connect(self._home / "index.db", timeout=10, isolation_level="IMMEDIATE")
        try:
            if not database.execute("PRAGMA user_version").fetchone()[0]:
                with folder_lock(self._home):  # the switch to WAL does not wait for its turn
                    database.executescript(_SCHEMA)
            database.execute("PRAGMA synchronous = NORMAL")
        except BaseException:
            database.close()
            raise
        return database

    def _freshen(self, database: sqlite3.Connection) -> None:
        """A sync or a pull changes the folder's own time. Only an edit in place needs a scan to be noticed."""
        if self._is_current(database) and self._scan_seconds > _QUICK_SCAN_SECONDS:
            if self._is_due() and self._scanning.acquire(blocking=False):
                threading.Thread(target=self._scan_aside, daemon=True).start()
            return
        with self._scanning:
            if not self._is_current(database) or self._is_due():
                self._scan(database)

    def _is_current(self, database: sqlite3.Connection) -> bool:
        stamps = database.execute("SELECT folder_stamp FROM scans").fetchall()
        return self._scanned_at is not None and stamps == [(folder_stamp(self._folder),)]

    def _is_due(self) -> bool:
        return time.monotonic() - (self._scanned_at or 0) > max(_FRESH_SECONDS, 20 * self._scan_seconds)

    def _scan_aside(self) -> None:
        try:
            with closing(self._connect()) as database:
                self._scan(database)
        except (KernelError, sqlite3.DatabaseError):
            self._scanned_at = None  # the next question scans for itself, and so meets the error
        finally:
            self._scanning.release()

    def _scan(self, database: sqlite3.Connection) -> None:
        began, spent, stamp = time.monotonic(), time.thread_time(), folder_stamp(self._folder)
        known = dict(database.execute("SELECT name, version FROM files"))
        stale: list[tuple[str, str | None]] = []
        for entry in documents(self._folder):
            with suppress(OSError):  # it has just gone, and stays in `known` to be dropped
                status = entry.stat()
                version = f"{status.st_mtime_ns}:{status.st_ctime_ns}:{status.st_size}"
                if known.pop(entry.name, None) != version:
                    stale.append((entry.name, version))
        stale += [(name, None) for name in known]
        self._scan_seconds = time.thread_time() - spent
        for start in range(0, len(stale), _BATCH):
            with database:
                for name, new_version in stale[start : start + _BATCH]:
                    self._take_in(database, name, new_version)
        if database.execute("SELECT folder_stamp FROM scans").fetchall() != [(stamp,)]:
            with database:
                database.execute("REPLACE INTO scans (rowid, folder_stamp) VALUES (1, ?)", [stamp])
        self._scanned_at = began

    def _take_in(self, database: sqlite3.Connection, name: str, version: str | None) -> None:
        for (key,) in database.execute("DELETE FROM files WHERE name = ? RETURNING key", [name]).fetchall():
            database.execute("DELETE FROM mentions WHERE key = ?", [key])
            database.execute("DELETE FROM texts WHERE rowid = ?", [key])
        if version is None:
            return
        try:
            found, problem = load(self._folder / name), None
        except Unreadable as error:
            found, problem = None, error.message
        if not found:
            database.execute(
                "INSERT INTO files (name, version, problem) VALUES (?, ?, ?)", [name, version, problem]
            )
            return
        record, text = record_of(name, *found), text_of(found[1])
        values = [version, status_key(record.status), *astuple(record)]
        key = database.execute(
            "INSERT INTO files VALUES (NULL, ?, NULL, ?, ?, ?, ?, ?, ?, ?)", values
        ).lastrowid
        terms = [key, _terms(f"{record.id} {record.title}"), _terms(text)]
        database.execute("INSERT INTO texts (rowid, title, body) VALUES (?, ?, ?)", terms)
        named = [(key, path, base_name(path)) for path in mentions(f"{record.title}\n{text}")]
        database.executemany("INSERT INTO mentions VALUES (?, ?, ?)", named)


def _terms(text: str) -> str:
    """The kit's words, so that CJK and C++ are found here as elsewhere. parseHeader is also its two halves."""
    joined = [word for word in text.split() if not (word.islower() or word.istitle())]
    halves = [split for word in joined if (split := split_identifiers(word)) != word]
    return " ".join(words(" ".join([text, *halves])))


def _storable(text: str) -> str:
    return text.encode(errors="replace").decode()
