"""What this machine last had from the database. A file that differs from that was edited outside.

It is read and changed under the folder's lock. If it is lost, the folder joins again as a new one does.
"""

import hashlib
import sqlite3
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from kernel.kit.caches import Damaged
from kernel.kit.sqlite import Database
from kernel_postgres.model import Head

_LAYOUT = 1
_TABLES = """
    CREATE TABLE IF NOT EXISTS head (one INTEGER PRIMARY KEY, id TEXT, position INTEGER, mark TEXT);
    CREATE TABLE IF NOT EXISTS files (
        path BLOB PRIMARY KEY, version BLOB, coming BLOB, signature INTEGER, is_settled INTEGER
    ) WITHOUT ROWID;
"""
_COLUMNS = "SELECT path, version, coming, signature, is_settled FROM files"


class KnownFile(NamedTuple):
    version: bytes | None = None
    coming: bytes | None = None
    """The version that was about to be put in place. After a kill, the file may hold either."""
    signature: int = 0
    is_settled: bool = False
    """Whether the file was read, and old enough, when it had this signature."""


class Known:
    def __init__(self, home: Path, name: str, root: Path) -> None:
        digest = hashlib.sha256(ascii((_LAYOUT, name, str(root))).encode()).hexdigest()[:16]
        self._database = Database(home / f"{digest}.db", "the record of a shared folder", _prepare)

    def head(self) -> Head | None:
        with self._transaction() as db:
            row = db.execute("SELECT id, position, mark FROM head").fetchone()
        return Head(*row) if row else None

    def count(self) -> int:
        with self._transaction() as db:
            return int(db.execute("SELECT count(version) FROM files").fetchone()[0])

    def files(self, paths: Iterable[bytes] | None = None) -> dict[bytes, KnownFile]:
        with self._transaction() as db:
            if paths is None:
                rows = db.execute(_COLUMNS).fetchall()
            else:
                rows = [row for path in paths for row in db.execute(f"{_COLUMNS} WHERE path = ?", (path,))]
        return {row[0]: KnownFile._make(row[1:]) for row in rows}

    def note(self, files: Mapping[bytes, KnownFile], head: Head | None = None) -> None:
        """A file with no version and none coming is forgotten."""
        kept = [(path, *file) for path, file in files.items() if file.version or file.coming]
        gone = [(path,) for path, file in files.items() if not (file.version or file.coming)]
        with self._transaction() as db:
            db.executemany("REPLACE INTO files VALUES (?,?,?,?,?)", kept)
            db.executemany("DELETE FROM files WHERE path = ?", gone)
            if head:
                db.execute("REPLACE INTO head VALUES (1,?,?,?)", head)

    def settle(self, files: Collection[tuple[bytes, bytes | None, int]]) -> None:
        """Each path had that version at that signature. This needs no lock: a newer version is left alone."""
        update = "UPDATE files SET signature = ?3, is_settled = 1 WHERE path = ?1 AND version = ?2"
        if files:
            with self._transaction() as db:
                db.executemany(update, files)

    def forget(self) -> None:
        with self._transaction() as db:
            db.execute("DELETE FROM head")
            db.execute("DELETE FROM files")

    def close(self) -> None:
        self._database.close()

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._database.transaction() as db:
                yield db
        except Damaged:
            self._database.discard()
            raise


def _prepare(db: sqlite3.Connection) -> None:
    db.executescript(_TABLES)
