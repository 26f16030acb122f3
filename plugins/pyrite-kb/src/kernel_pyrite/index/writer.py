"""Put files into the catalog, in plain SQL: loading SQLModel would cost a write 0.4 s and a server 25 MB."""

import json
import posixpath
import sqlite3
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from typing import Any

from kernel import Unreadable
from kernel.kit.files import version_of
from kernel_pyrite.index.catalog import AMONG, Catalog, among
from kernel_pyrite.index.scan import FileContent
from kernel_pyrite.model import links
from kernel_pyrite.model.entry import Entry, digest, key_of, name_key
from kernel_pyrite.model.parsing import guess_id, oddities, parse
from kernel_pyrite.model.times import day_of, instant_of, iso

_Rows = dict[str, list[dict[str, Any]]]
_LARGE_CACHE_KB = 48_000
_BY_FILE = ("file", "entry", "text", "tag", "name", "link", "mention")
_RIVALS = (
    "SELECT f.claimed_id, f.kb, f.path, f.key, e.id FROM file f JOIN entry e USING (key) "
    f"WHERE f.claimed_id {AMONG} ORDER BY f.claimed_id, f.kb, f.claim_rank, f.path"
)


class Writer:
    """For one thread at a time, which holds the catalog's lock."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._connection: sqlite3.Connection | None = None

    @contextmanager
    def changing(self, kb_name: str, *, large: bool = False) -> Iterator["Change"]:
        """One transaction, so that no reader sees half of a change."""
        with self._catalog.errors():
            self._connection = self._connection or self._catalog.connect()
            if large:  # or the same pages of the indexes are written out again and again
                self._connection.execute(f"PRAGMA cache_size = -{_LARGE_CACHE_KB}")
            with self._connection:
                change = Change(self._connection, kb_name)
                yield change
                change.finish()
            if large:
                self.close()

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None


class Change:
    def __init__(self, connection: sqlite3.Connection, kb_name: str) -> None:
        self._db, self._kb = connection, kb_name
        self._claims: set[str] = set()

    def remove(self, paths: Sequence[str]) -> None:
        if keys := [(key_of(self._kb, path),) for path in paths]:
            for key in keys:
                self._claims.update(*self._db.execute("SELECT claimed_id FROM file WHERE key = ?", key))
            for table in _BY_FILE:
                self._db.executemany(f"DELETE FROM {table} WHERE key = ?", keys)
            self._db.executemany("INSERT INTO pending (key) VALUES (?)", keys)

    def add(self, readings: Sequence[FileContent]) -> list[Entry]:
        """Returns the entries among the files."""
        rows: _Rows = defaultdict(list)
        entries = [entry for reading in readings if (entry := _file_rows(self._kb, reading, rows))]
        self._claims.update(row["claimed_id"] for row in rows["file"])
        for table, values in rows.items():
            if values:
                columns, places = '", "'.join(values[0]), ", :".join(values[0])
                self._db.executemany(f'INSERT INTO {table} ("{columns}") VALUES (:{places})', values)
        return entries

    def finish(self) -> None:
        """Of files that claim one id, one keeps it and the others get a suffix, so that each can be reached."""
        duplicates = self._db.execute(_RIVALS, [among(self._claims)]).fetchall()
        for (claimed, _), group in groupby(duplicates, key=lambda row: row[:2]):
            for place, (_, _, path, key, current) in enumerate(group):
                if current != (wanted := f"{claimed}~{digest(path)}" if place else claimed):
                    self._db.execute("UPDATE entry SET id = ? WHERE key = ?", (wanted, key))
        self._db.execute("UPDATE folder SET indexed_at = ? WHERE kb = ?", (iso(time.time()), self._kb))


def _file_rows(kb: str, reading: FileContent, rows: _Rows) -> Entry | None:
    own = {"key": key_of(kb, reading.path), "kb": kb}
    file = own | {"path": reading.path, "signature": reading.signature, "saved": reading.saved}
    file |= {
        "version": version_of(reading.data),
        "problem": None,
        "line": None,
        "notes": None,
        "claim_rank": 0,
    }
    try:
        if reading.problem:
            raise reading.problem
        entry, document = parse(kb, reading.path, reading.data, reading.saved)
    except Unreadable as error:
        claimed = guess_id(reading.path, reading.data)
        rows["file"].append(file | {"claimed_id": claimed, "problem": str(error), "line": error.line})
        return None
    named_so = posixpath.basename(entry.path) == f"{entry.id}.md"
    file |= {"claimed_id": entry.id, "claim_rank": (0 if entry.text("id") else 2) + (not named_so)}
    rows["file"].append(file | {"notes": json.dumps(notes) if (notes := oddities(document)) else None})
    rows["entry"].append(own | _entry_row(entry, reading.saved))
    rows["text"].append({"key": own["key"], "body": entry.body})
    rows["pending"].append({"key": own["key"]})
    tags = {name_key(tag): tag for tag in entry.tags}
    rows["tag"] += [own | {"folded": folded, "tag": tag} for folded, tag in tags.items()]
    rows["name"] += [own | {"name": name, "rank": n} for name, n in links.names_of(entry).items()]
    rows["mention"] += [own | {"path": p, "declared": d} for p, d in links.mentions_of(entry).items()]
    rows["link"] += [
        own
        | {"position": position, "target_kb": link.kb or kb, "target": link.target, "name": link.name}
        | {"relation": link.relation, "note": link.note, "optional": link.optional}
        for position, link in enumerate(links.links_of(entry))
    ]
    return entry


def _entry_row(entry: Entry, saved: float) -> dict[str, Any]:
    return {
        "id": entry.id,
        "type": entry.entry_type,
        "title": entry.title,
        "path": entry.path,
        "version": entry.version,
        "created_at": entry.created_at,
        "updated_at": entry.updated_at,
        "created": instant_of(entry.created_at) or saved,
        "updated": instant_of(entry.updated_at) or saved,
        "status": entry.status,
        "assignee": name_key(entry.text("assignee")),
        "location": name_key(entry.text("location")),
        "importance": entry.importance,
        "day": day_of(entry.text("date")) if entry.text("date") else None,
        "due": day_of(entry.text("due_date")) if entry.text("due_date") else None,
        "fields": json.dumps(entry.fields, ensure_ascii=False, separators=(",", ":")),
    }
