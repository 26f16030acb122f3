"""The record of a project's writes, with the bytes before and after, from which history and undo work."""

import hashlib
import json
import os
import sqlite3
import threading
import time
import zlib
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from kernel.calls import Call, Project, Tier
from kernel.errors import Busy, StorageError
from kernel.kit.files import storage_errors

MAX_CALLS = 1000
MAX_BYTES = 256 * 1024 * 1024
_FORMAT = 1
_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS calls (
    number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, at REAL NOT NULL, who TEXT NOT NULL,
    scopes TEXT NOT NULL, server TEXT NOT NULL, tool TEXT NOT NULL, tier TEXT NOT NULL,
    size INTEGER NOT NULL DEFAULT 0, summary TEXT, revert TEXT, undoes TEXT
);
CREATE INDEX IF NOT EXISTS calls_undoes ON calls (undoes);
CREATE TABLE IF NOT EXISTS changes (
    call TEXT NOT NULL, folder BLOB NOT NULL, path BLOB NOT NULL, mode INTEGER, before BLOB, after BLOB
);
CREATE INDEX IF NOT EXISTS changes_call ON changes (call);
PRAGMA user_version = {_FORMAT};
COMMIT;
"""


@dataclass(frozen=True)
class Change:
    """One file's change. `before` is None for a new file, and `after` for a deleted one."""

    folder: Path
    path: Path
    before: bytes | None
    after: bytes | None
    mode: int | None = None


@dataclass(frozen=True)
class Record:
    id: str
    at: float
    who: str
    scopes: dict[str, list[str]]
    server: str
    tool: str
    tier: Tier
    summary: str | None
    revert: str | None
    undoes: str | None


def this_server() -> str:
    return f"{os.getpid()}-{_STARTED}"


_STARTED = int(time.time())
# Closing the last connection makes SQLite checkpoint and sync, which would double the cost of a write.
_kept = threading.local()


class Journal:
    def __init__(self, project: Project) -> None:
        name = hashlib.sha256(os.fsencode(project.root)).hexdigest()[:16]
        self.path = project.data_dir / "journal" / f"{name}.db"

    def add(
        self,
        call: Call,
        changes: Sequence[Change] = (),
        *,
        summary: str | None = None,
        revert: str | None = None,
        undoes: str | None = None,
    ) -> list[int]:
        """Record changes that are about to be made. Returns what `retract` needs if they then are not."""
        scopes = json.dumps({scope: sorted(values) for scope, values in call.caller.scopes.items()})
        rows = [
            (call.id, os.fsencode(c.folder), os.fsencode(c.path), c.mode, _pack(c.before), _pack(c.after))
            for c in changes
        ]
        with self._open() as db, db:
            db.execute(
                "INSERT OR IGNORE INTO calls (id, at, who, scopes, server, tool, tier) VALUES (?,?,?,?,?,?,?)",
                (call.id, time.time(), call.caller.name, scopes, this_server(), call.name, call.tier),
            )
            db.execute(
                "UPDATE calls SET size = size + ?, summary = coalesce(?, summary), revert = coalesce(?, revert),"
                " undoes = coalesce(?, undoes) WHERE id = ?",
                (
                    sum(len(row[4] or b"") + len(row[5] or b"") for row in rows),
                    summary,
                    revert,
                    undoes,
                    call.id,
                ),
            )
            added = [
                db.execute("INSERT INTO changes VALUES (?,?,?,?,?,?)", row).lastrowid or 0 for row in rows
            ]
            _trim(db, call.id)
        return added

    def retract(self, call: Call, added: Sequence[int]) -> None:
        with self._open() as db, db:
            db.executemany("DELETE FROM changes WHERE rowid = ?", [(row,) for row in added])
            db.execute(
                "DELETE FROM calls WHERE id = ?1 AND revert IS NULL"
                " AND NOT EXISTS (SELECT 1 FROM changes WHERE call = ?1)",
                (call.id,),
            )

    def records(self) -> list[Record]:
        """Every call on record, the newest first."""
        if not self.path.exists():
            return []
        with self._open() as db:
            columns = "id, at, who, scopes, server, tool, tier, summary, revert, undoes"
            rows = db.execute(f"SELECT {columns} FROM calls ORDER BY number DESC").fetchall()
        return [Record(*row[:3], json.loads(row[3]), *row[4:]) for row in rows]  # type: ignore[call-arg]

    def paths(self, record_id: str) -> list[Path]:
        with self._open() as db:
            rows = db.execute(
                "SELECT path FROM changes WHERE call = ? ORDER BY rowid", (record_id,)
            ).fetchall()
        return [Path(os.fsdecode(path)) for (path,) in dict.fromkeys(rows)]

    def changes(self, record_id: str) -> list[Change]:
        """A call's net change to each file, in the order that it first touched them."""
        with self._open() as db:
            query = "SELECT folder, path, mode, before, after FROM changes WHERE call = ? ORDER BY rowid"
            rows = db.execute(query, (record_id,)).fetchall()
        net: dict[bytes, Change] = {}
        for folder, path, mode, before, after in rows:
            first = net.get(path) or Change(
                Path(os.fsdecode(folder)), Path(os.fsdecode(path)), _unpack(before), None, mode
            )
            net[path] = Change(first.folder, first.path, first.before, _unpack(after), first.mode)
        return [change for change in net.values() if change.before != change.after]

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        try:
            with storage_errors(self.path):
                yield self._connection()
        except sqlite3.Error as error:
            _kept.key = None
            if error.sqlite_errorcode & 0xFF in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
                raise Busy("Another server is holding the journal.", suggestion="Call again.") from None
            full = error.sqlite_errorcode & 0xFF in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR)
            raise StorageError(
                f"The journal {self.path} cannot be used ({error}), so nothing was written.",
                suggestion="Free some disk space and call again."
                if full
                else "Move it away; only undo needs it.",
                retryable=full,
            ) from None

    def _connection(self) -> sqlite3.Connection:
        if not self.path.exists():
            self.path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            self.path.touch(0o600)
        key = (self.path, self.path.stat().st_ino)
        if getattr(_kept, "key", None) != key:
            if previous := getattr(_kept, "db", None):
                previous.close()
            _kept.key, _kept.db = None, None
            _kept.db, _kept.key = self._connect(), key
        db: sqlite3.Connection = _kept.db
        return db

    def _connect(self) -> sqlite3.Connection:
        deadline = time.monotonic() + 30
        while True:
            try:
                with closing(sqlite3.connect(self.path, timeout=30)) as probe:
                    version = probe.execute("PRAGMA user_version").fetchone()[0]
                    if version == 0:
                        probe.execute("PRAGMA journal_mode = WAL")  # ignores the time-out, hence the loop
                        probe.executescript(_SCHEMA)
                break
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)
        if version > _FORMAT:
            raise StorageError(
                f"A newer kernel wrote the journal {self.path}.", suggestion="Upgrade this one."
            )
        db = sqlite3.connect(self.path, timeout=30, isolation_level="IMMEDIATE")
        db.execute("PRAGMA synchronous = NORMAL")
        return db


def _trim(db: sqlite3.Connection, keep: str) -> None:
    count, size = db.execute("SELECT count(*), total(size) FROM calls").fetchone()
    while count > MAX_CALLS or (size > MAX_BYTES and count > 1):
        oldest, freed = db.execute(
            "SELECT id, size FROM calls WHERE id != ? ORDER BY number LIMIT 1", (keep,)
        ).fetchone()
        db.execute("DELETE FROM changes WHERE call = ?", (oldest,))
        db.execute("DELETE FROM calls WHERE id = ?", (oldest,))
        count, size = count - 1, size - freed


def _pack(data: bytes | None) -> bytes | None:
    return None if data is None else zlib.compress(data, 1)


def _unpack(data: bytes | None) -> bytes | None:
    return None if data is None else zlib.decompress(data)
