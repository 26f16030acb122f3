"""The journal's file: a project's write calls, with the bytes before and after, in SQLite."""

import hashlib
import json
import os
import sqlite3
import time
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from itertools import accumulate
from pathlib import Path
from typing import Any, Literal

from pydantic import TypeAdapter

from kernel.errors import StorageError
from kernel.kit._writes.changes import Change
from kernel.kit._writes.hunks import Hunk, find_hunks
from kernel.kit.caches import Damaged
from kernel.kit.files import replace_file, storage_errors, version_of
from kernel.kit.git import Checkout
from kernel.kit.paging import without_unset
from kernel.kit.sqlite import Database
from kernel.kit.text import printable
from kernel.pipeline.calls import THIS_SERVER, Call, Project, Tier

MAX_CALLS = 1000
MAX_BYTES = 256 * 1024 * 1024
State = Literal["done", "unfinished", "taken_back", "lost"]
_KEPT_WHOLE_BYTES = 64 * 1024
# Each step leads to the next format.
_MIGRATIONS = (
    (
        """CREATE TABLE IF NOT EXISTS calls (
            number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, at REAL NOT NULL, who TEXT NOT NULL,
            scopes TEXT NOT NULL, server TEXT NOT NULL, tool TEXT NOT NULL, tier TEXT NOT NULL,
            size INTEGER NOT NULL DEFAULT 0, summary TEXT, revert TEXT, undoes TEXT)""",
        """CREATE TABLE IF NOT EXISTS changes (
            call TEXT NOT NULL, folder BLOB NOT NULL, path BLOB NOT NULL, mode INTEGER, before BLOB, after BLOB)""",
        "CREATE INDEX IF NOT EXISTS changes_call ON changes (call)",
    ),
    (
        "ALTER TABLE calls ADD COLUMN state TEXT NOT NULL DEFAULT 'done'",
        "ALTER TABLE calls ADD COLUMN change_count INTEGER",
        "ALTER TABLE changes ADD COLUMN hunks TEXT",
        "ALTER TABLE changes ADD COLUMN checksum INTEGER",
    ),
    (
        "ALTER TABLE calls ADD COLUMN client TEXT",
        "ALTER TABLE calls ADD COLUMN agent TEXT",
        "CREATE INDEX calls_named ON calls (server, who) WHERE agent > ''",
    ),
)


@dataclass(frozen=True)
class Record:
    """One write call. Its `state` is unfinished from a kill until it is taken back, and lost if it is damaged."""

    id: str
    at: float
    who: str
    scopes: dict[str, list[str]]
    server: str
    tool: str
    tier: Tier
    summary: str | None = None
    revert: str | None = None
    undoes: str | None = None
    state: State = "done"
    client: str | None = None
    """The name of the MCP client."""
    agent: str | None = None
    """The name under which the caller acted."""
    worktree: Path | None = None
    """The project's root in another worktree, if the call was made there."""
    is_remote: bool = False
    """Whether only the shared storage has its changes, as it has those of other replicas."""


_COLUMNS = [name for name in Record.__annotations__ if name not in ("worktree", "is_remote")]


class Journal:
    """Each worktree has its own. With `worktree`, it is that of the project's root in another."""

    def __init__(self, project: Project, worktree: Path | None = None) -> None:
        self._project, self._worktree = project, worktree
        self.path = project.data_dir / "journal" / f"{_name(worktree or project.root)}.db"

    def of_other_worktrees(self) -> list["Journal"]:
        root = self._project.root
        if not (checkout := Checkout.find(root)):
            return []
        roots = {top / root.relative_to(checkout.top) for top in checkout.other_worktrees()}
        for file in self._signposts(checkout).glob("*"):
            with suppress(OSError):
                roots.add(Path(os.fsdecode(file.read_bytes())))
        return [Journal(self._project, each) for each in sorted(roots - {root})]

    def _signposts(self, checkout: Checkout) -> Path:
        """git forgets a removed worktree, so each linked one that is written in leaves its path in this folder."""
        return (
            self._project.data_dir
            / "worktrees"
            / _name(checkout.common_dir / self._project.root.relative_to(checkout.top))
        )

    def _leave_signpost(self) -> None:
        checkout = Checkout.find(root := self._project.root)
        if checkout and checkout.git_dir != checkout.common_dir:
            file = self._signposts(checkout) / _name(root)
            with storage_errors(file):
                if not file.exists():
                    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                    replace_file(file, os.fsencode(root))

    def add(self, call: Call, changes: Sequence[Change] = (), **facts: str) -> list[int]:
        """Record changes that are about to be made, and set columns of the call. Returns what `retract` needs."""
        record = record_of(call)
        rows = [_row(change) for change in changes]
        size = sum(len(value) for row in rows for value in row[3:6] if value)
        self._leave_signpost()
        with self._transaction() as db:
            agent = record.agent or _only_agent(db, record)
            facts = without_unset({"client": record.client, "agent": agent}) | facts
            row = {name: getattr(record, name) for name in ("id", "at", "who", "server", "tool", "tier")}
            row |= {"scopes": json.dumps(record.scopes), "size": size, "change_count": len(rows)} | facts
            db.execute(
                f"INSERT INTO calls ({', '.join(row)}) VALUES (:{', :'.join(row)}) ON CONFLICT (id) DO UPDATE"
                " SET size = size + :size, change_count = change_count + :change_count"
                + "".join(f", {name} = :{name}" for name in facts),
                row,
            )
            insert = "INSERT INTO changes VALUES (?,?,?,?,?,?,?,?)"
            added = [db.execute(insert, (call.id, *each, _checksum(each))).lastrowid or 0 for each in rows]
            _trim(db, call.id)
        return added

    def retract(self, call: Call, added: Sequence[int]) -> None:
        """Forget changes that were not made after all."""
        with self._transaction() as db:
            db.executemany("DELETE FROM changes WHERE rowid = ?", [(row,) for row in added])
            update = "UPDATE calls SET change_count = change_count - ?, state = 'done' WHERE id = ?"
            db.execute(update, (len(added), call.id))
            db.execute("DELETE FROM calls WHERE id = ? AND revert IS NULL AND change_count = 0", (call.id,))

    def set_state(self, call_id: str, state: State) -> None:
        with self._transaction() as db:
            db.execute("UPDATE calls SET state = ? WHERE id = ?", (state, call_id))

    def records(self) -> list[Record]:
        """Every call on record, the newest first."""
        if not self.path.exists():
            return []
        with self._transaction() as db:
            columns = ", ".join(_COLUMNS)
            rows = db.execute(f"SELECT {columns} FROM calls ORDER BY number DESC").fetchall()
        return [replace(_record(row), worktree=self._worktree) for row in rows]

    def changes(self, call_id: str) -> list[Change]:
        """A call's changes, in order. Raises `StorageError` if any is damaged or missing."""
        with self._transaction() as db:
            query = "SELECT folder, path, mode, before, after, hunks, checksum FROM changes WHERE call = ?"
            rows = db.execute(f"{query} ORDER BY rowid", (call_id,)).fetchall()
            counts = db.execute("SELECT change_count FROM calls WHERE id = ?", (call_id,)).fetchone()
        try:
            if counts in ((None,), (len(rows),)):  # format 1 has neither counts nor checksums
                return [_change(row[:-1], row[-1]) for row in rows]
        except (ValueError, TypeError, zlib.error):
            pass
        raise lost(call_id)

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with _database(self.path).transaction() as db:
                yield db
        except Damaged as error:
            raise StorageError(
                error.message, suggestion="Move it away; only history and undo need it."
            ) from None


def record_of(call: Call, undoes: str | None = None) -> Record:
    """The running call's record, for this journal or a history that is kept elsewhere."""
    return Record(
        call.id,
        time.time(),
        call.caller.name,
        {scope: sorted(values) for scope, values in call.caller.scopes.items()},
        THIS_SERVER,
        call.name,
        call.tier,
        undoes=undoes,
        client=printable(call._channel.client[:200]) or None,
        agent=call._names[0] if call._names else None,
    )


def _name(path: Path) -> str:
    return hashlib.sha256(os.fsencode(path)).hexdigest()[:16]


def _only_agent(db: sqlite3.Connection, record: Record) -> str:
    """For a call that gave no name: the only one that its caller has given to this server."""
    query = (
        "SELECT DISTINCT agent FROM calls WHERE agent > '' AND (server, who, coalesce(client, '')) = (?,?,?)"
    )
    names = db.execute(query, (record.server, record.who, record.client or "")).fetchmany(2)
    return str(names[0][0]) if len(names) == 1 else ""


def lost(call_id: str) -> StorageError:
    return StorageError(
        f"The journal's record of call {call_id} is damaged, so that call is lost: it cannot be shown or undone.",
        suggestion="Restore its files from git if you need them. The other calls still undo.",
    )


@lru_cache(maxsize=8)
def _database(path: Path) -> Database:
    return Database(path, "the journal", _migrate)


def _migrate(db: sqlite3.Connection) -> None:
    db.text_factory = lambda data: data.decode(errors="replace")  # one damaged byte must not hide every row
    if db.execute("PRAGMA user_version").fetchone()[0] == len(_MIGRATIONS):
        return
    with db:
        db.execute("BEGIN IMMEDIATE")
        if (version := db.execute("PRAGMA user_version").fetchone()[0]) > len(_MIGRATIONS):
            raise StorageError("A newer kernel wrote this project's journal.", suggestion="Upgrade this one.")
        for statement in (each for step in _MIGRATIONS[version:] for each in step):
            db.execute(statement)
        db.execute(f"PRAGMA user_version = {len(_MIGRATIONS)}")


def _trim(db: sqlite3.Connection, keep: str) -> None:
    count, size = db.execute("SELECT count(*), total(size) FROM calls").fetchone()
    while count > MAX_CALLS or (size > MAX_BYTES and count > 1):
        number, oldest, freed = db.execute(
            "SELECT number, id, size + 0 FROM calls WHERE id != ? ORDER BY number LIMIT 1", (keep,)
        ).fetchone()
        db.execute("DELETE FROM changes WHERE call = ?", (oldest,))
        db.execute("DELETE FROM calls WHERE number = ?", (number,))
        count, size = count - 1, size - (freed or 0)


@cache
def _records() -> TypeAdapter[Record]:
    return TypeAdapter(Record)


def _record(row: Sequence[Any]) -> Record:
    values = dict(zip(_COLUMNS, row, strict=True))
    try:
        if 0 <= values["at"] < 2**36:
            return _records().validate_python(values | {"scopes": json.loads(values["scopes"])})
    except (ValueError, TypeError):
        pass
    return Record(str(values["id"]), 0, str(values["who"]), {}, "", str(values["tool"]), "read", state="lost")


def _row(change: Change) -> tuple[Any, ...]:
    before, after, places = change.before, change.after, None
    # Lines cannot be cut out of UTF-16, which is what a NUL byte would mean.
    if before and after and len(before) > _KEPT_WHOLE_BYTES and b"\0" not in before:
        hunks = find_hunks(before, after)
        sizes = [[*hunk[:3], len(hunk.before), len(hunk.after)] for hunk in hunks]
        places = json.dumps([version_of(before), version_of(after), sizes])
        before, after = b"".join(hunk.before for hunk in hunks), b"".join(hunk.after for hunk in hunks)
    packed = (None if data is None else zlib.compress(data, 1) for data in (before, after))
    return os.fsencode(change.folder), os.fsencode(change.path), change.mode, *packed, places


def _checksum(row: Sequence[Any]) -> int:
    """zlib checks the contents itself."""
    return zlib.crc32(ascii([*row[:3], row[3] is None, row[4] is None, row[5]]).encode())


def _change(row: Sequence[Any], checksum: int | None) -> Change:
    if checksum not in (None, _checksum(row)):
        raise ValueError("the checksum differs")
    folder, path = (Path(os.fsdecode(each)) for each in row[:2])
    before, after = (None if data is None else zlib.decompress(data) for data in row[3:5])
    if row[5] is None:
        return Change(folder, path, before, after, row[2])
    old_version, new_version, sizes = json.loads(row[5])
    olds, news = (
        _cut(before or b"", [each[3] for each in sizes]),
        _cut(after or b"", [each[4] for each in sizes]),
    )
    hunks = tuple(Hunk._make([*size[:3], old, new]) for size, old, new in zip(sizes, olds, news, strict=True))
    return Change(folder, path, old_version.encode(), new_version.encode(), row[2], hunks)


def _cut(data: bytes, lengths: list[int]) -> list[bytes]:
    return [data[end - length : end] for length, end in zip(lengths, accumulate(lengths), strict=True)]
