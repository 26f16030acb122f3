"""Put rows into the catalog, in plain SQL: loading SQLModel would cost a write 0.4 s and a server 19 MB."""

import json
import sqlite3
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

from kernel.kit.dates import format_time
from kernel.kit.sqlite import AMONG, Database, among
from kernel_pyrite.index.building.rows import TABLES, Row, Rows, time_columns
from kernel_pyrite.index.scan import Folder
from kernel_pyrite.model.entry import digest, key_of
from kernel_pyrite.model.fields.values import time_value
from kernel_pyrite.model.parsing import times_of

_LARGE_CACHE_KB = 48_000
_SAME_ID = (
    "SELECT f.claimed_id, f.kb, f.path, f.key, e.id FROM file f JOIN entry e USING (key) "
    f"WHERE f.claimed_id {AMONG} ORDER BY f.claimed_id, f.kb, f.claim_rank, f.path"
)


@contextmanager
def changing(database: Database, *, large: bool = False) -> Iterator["Change"]:
    """One transaction, so that no reader sees half of a change. The caller holds the catalog's lock."""
    with database.transaction() as connection:
        if large:  # or the same pages of the indexes are written out again and again
            connection.execute(f"PRAGMA cache_size = -{_LARGE_CACHE_KB}")
        change = Change(connection)
        yield change
        change.finish()
    if large:
        database.close()


def set_folders(database: Database, stored: Mapping[str, str], folders: Mapping[str, Folder]) -> None:
    """Add and remove knowledge bases. The rows of those that stay are not touched."""
    wanted = {kb: folder.identity for kb, folder in folders.items()}
    with database.transaction() as connection:
        for kb, _ in stored.items() - wanted.items():
            for (path,) in connection.execute("SELECT path FROM file WHERE kb = ?", [kb]).fetchall():
                Change(connection).remove(kb, path)
            connection.execute("DELETE FROM folder WHERE kb = ?", [kb])
        for kb, identity in wanted.items() - stored.items():
            conventions = folders[kb].conventions
            connection.execute(
                "INSERT INTO folder (kb, path, language, is_vault, stamp, indexed_at) VALUES (?, ?, ?, ?, -1, ?)",
                (kb, identity, conventions.language, conventions.is_vault, format_time()),
            )


class Known(NamedTuple):
    """A file as the catalog has it."""

    key: int
    version: str
    saved: float


class Change:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._db = connection
        self._claims: set[str] = set()
        self._kbs: set[str] = set()

    def has_folder(self, kb: str, folder: Folder) -> bool:
        sql = "SELECT 1 FROM folder WHERE kb = ? AND path = ?"
        return bool(self._db.execute(sql, (kb, folder.identity)).fetchall())

    def known(self, kb: str, paths: Iterable[str]) -> dict[str, Known]:
        sql = f"SELECT path, key, version, saved FROM file WHERE key {AMONG}"
        rows = self._db.execute(sql, [among(key_of(kb, path) for path in paths)])
        return {path: Known(*row) for path, *row in rows}

    def add(self, files: Sequence[Rows]) -> None:
        """Files that the catalog does not have yet."""
        for table in TABLES:
            if rows := [row for each in files for row in each.get(table, ())]:
                self._db.executemany(_insert(table), rows)
        self._note([each["file"][0] for each in files])

    def replace(self, file: Rows, field_names: Collection[str] | None) -> None:
        """Only the rows and columns that differ are written, since each one changes pages of several indexes.

        A table that `file` leaves out stays as it is, and so does a field that is not among `field_names`.
        """
        key, differs = file["file"][0][0], False
        for table, rows in file.items():
            names = field_names if table == "field" and field_names else ()
            stored = self._db.execute(_select(table, len(names)), [key, *names]).fetchall()
            width = len(TABLES[table].identity)
            if table == "file":
                self._claims.update(row[1] for row in stored)
            old, new = ({row[:width]: row for row in each} for each in (stored, rows))
            if old != new:
                self._rewrite(table, old, new)
                differs = True
        self._note(file["file"] if differs else [])

    def remove(self, kb: str, path: str) -> None:
        key = key_of(kb, path)
        self._note(self._db.execute(_select("file"), [key]).fetchall())
        for table in TABLES:
            self._db.execute(f"DELETE FROM {table} WHERE key = ?", [key])

    def settle(self, signatures: Mapping[int, int]) -> None:
        """By key, the signatures of files whose bytes are as before."""
        rows = [(signature, key) for key, signature in signatures.items()]
        self._db.executemany("UPDATE file SET signature = ? WHERE key = ?", rows)

    def retime(self, kb: str, saved: Mapping[int, float]) -> None:
        """By key, the new times of files whose bytes are as before, as after a checkout."""
        sql = f"SELECT key, fields, created_at, updated_at FROM entry WHERE key {AMONG}"
        entries, fields = [], []
        for key, stated, *before in self._db.execute(sql, [among(saved)]).fetchall():
            after = times_of(json.loads(stated), saved[key])
            entries.append((*time_columns(*after, saved[key]), key))
            fields += [
                (time_value(new), new, name, time_value(old), kb, key)
                for name, old, new in zip(("created_at", "updated_at"), before, after, strict=True)
                if old != new
            ]
        times = ("created_at", "updated_at", "created", "updated")
        self._db.executemany(_update("entry", times), entries)
        self._db.executemany(
            "UPDATE OR REPLACE field SET value = ?, shown = ? WHERE name = ? AND value = ? AND kb = ? AND key = ?",
            fields,
        )
        self._db.executemany(_update("file", ("saved",)), [(time, key) for key, time in saved.items()])
        # An entry's place among the recent ones has changed, and `Generation.version` must say so.
        self._db.execute("UPDATE sqlite_sequence SET seq = seq + 1 WHERE name = 'pending'")

    def restamp(self, kb: str, old: int | None, new: int) -> None:
        self._db.execute("UPDATE folder SET stamp = ? WHERE kb = ? AND stamp = ?", (new, kb, old))

    def finish(self) -> None:
        """Of files that claim one id, one keeps it and the others get a suffix, so that each can be reached."""
        duplicates = self._db.execute(_SAME_ID, [among(self._claims)]).fetchall() if self._claims else []
        for (claimed, _), group in groupby(duplicates, key=lambda row: row[:2]):
            for place, (_, _, path, key, current) in enumerate(group):
                if current != (wanted := f"{claimed}~{digest(path)}" if place else claimed):
                    self._db.execute("UPDATE entry SET id = ? WHERE key = ?", (wanted, key))
        for kb in self._kbs:
            self._db.execute("UPDATE folder SET indexed_at = ? WHERE kb = ?", (format_time(), kb))

    def _note(self, files: Iterable[Row]) -> None:
        for key, claimed_id, kb, *_ in files:
            self._claims.add(claimed_id)
            self._kbs.add(kb)
            self._db.execute("INSERT INTO pending (key) VALUES (?)", [key])

    def _rewrite(self, table: str, old: Mapping[Row, Row], new: Mapping[Row, Row]) -> None:
        for identity in old.keys() - new.keys():
            self._db.execute(f"DELETE FROM {table} WHERE {_identified(table)}", identity)
        for identity, row in new.items():
            if identity not in old:
                self._db.execute(_insert(table), row)
            elif row != old[identity]:
                cells = zip(_columns(table), old[identity], row, strict=True)
                changed = {name: now for name, was, now in cells if was != now}
                self._db.execute(_update(table, tuple(changed)), (*changed.values(), *identity))


def _columns(table: str) -> list[str]:
    return [*TABLES[table].identity, *TABLES[table].others]


def _identified(table: str) -> str:
    return " AND ".join(f"{name} = ?" for name in TABLES[table].identity)


@lru_cache
def _select(table: str, names: int = 0) -> str:
    among_names = f" AND +name IN ({', '.join('?' * names)})" if names else ""
    return f"SELECT {', '.join(_columns(table))} FROM {table} WHERE key = ?{among_names}"


@lru_cache
def _insert(table: str) -> str:
    return (
        f"INSERT INTO {table} ({', '.join(_columns(table))}) VALUES ({', '.join('?' * len(_columns(table)))})"
    )


@lru_cache
def _update(table: str, columns: tuple[str, ...]) -> str:
    return f"UPDATE {table} SET {', '.join(f'{name} = ?' for name in columns)} WHERE {_identified(table)}"
