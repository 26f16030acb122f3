"""Put files into the catalog. Only a change imports this module, and SQLModel with it."""

import json
import posixpath
import sqlite3
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import groupby
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, Insert, StaticPool, bindparam, delete, func, insert, select, update
from sqlalchemy.exc import DBAPIError
from sqlmodel import col, create_engine

from kernel import Unreadable
from kernel.kit.files import version_of
from kernel_pyrite import references
from kernel_pyrite.entry import Entry, digest, key_of, name_key
from kernel_pyrite.index import tables
from kernel_pyrite.index.catalog import Catalog, among
from kernel_pyrite.index.scan import Reading
from kernel_pyrite.parsing import guess_id, parse
from kernel_pyrite.times import day_of, instant_of, iso

_Rows = dict[type[tables.Table], list[dict[str, Any]]]
_BY_FILE = (tables.File, tables.Entry, tables.Text, tables.Tag, tables.Name, tables.Link, tables.Mention)
_GIVEN = select(func.json_each(bindparam("values")).table_valued("value").c.value)
_REMOVALS = [delete(table).where(col(table.key).in_(_GIVEN)) for table in _BY_FILE]
_INSERTS: dict[type[tables.Table], Insert] = {table: insert(table) for table in (*_BY_FILE, tables.Pending)}
_CLAIMS = select(col(tables.File.claimed_id)).where(col(tables.File.key).in_(_GIVEN))
_RIVALS = (
    select(
        *map(
            col, (tables.File.claimed_id, tables.File.kb, tables.File.path, tables.File.key, tables.Entry.id)
        )
    )
    .join(tables.Entry, col(tables.Entry.key) == tables.File.key)
    .where(col(tables.File.claimed_id).in_(_GIVEN))
    .order_by(*map(col, (tables.File.claimed_id, tables.File.kb, tables.File.claim_rank, tables.File.path)))
)
_INDEXED = update(tables.Folder).where(col(tables.Folder.kb) == bindparam("name"))


def create(path: Path, kb_names: Sequence[str]) -> None:
    with closing(sqlite3.connect(path)) as plain:
        plain.execute("PRAGMA synchronous = OFF")
        engine = create_engine("sqlite://", creator=lambda: plain, poolclass=StaticPool)
        try:
            with engine.begin() as connection:
                tables.Table.metadata.create_all(connection)
                rows = [{"kb": name, "stamp": -1, "indexed_at": iso(time.time())} for name in kb_names]
                connection.execute(insert(tables.Folder), rows)
        except DBAPIError as error:
            raise error.orig or error from None
        plain.execute("PRAGMA journal_mode = WAL")


class Writer:
    """For one thread at a time, which holds the catalog's lock."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._engine = create_engine("sqlite://", creator=catalog.connect, poolclass=StaticPool)

    @contextmanager
    def changing(self, kb_name: str) -> Iterator["Change"]:
        """One transaction, so that no reader sees half of a change."""
        try:
            with self._catalog.errors(), self._engine.begin() as connection:
                change = Change(connection, kb_name)
                yield change
                change.finish()
        except DBAPIError as error:
            raise self._catalog.explain(error.orig or error) from None

    def close(self) -> None:
        self._engine.dispose()


class Change:
    def __init__(self, connection: Connection, kb_name: str) -> None:
        self._connection, self._kb = connection, kb_name
        self._claims: set[str] = set()

    def remove(self, paths: Sequence[str]) -> None:
        if keys := [key_of(self._kb, path) for path in paths]:
            given = {"values": among(keys)}
            self._claims.update(self._connection.scalars(_CLAIMS, given))
            for removal in _REMOVALS:
                self._connection.execute(removal, given)
            self._connection.execute(_INSERTS[tables.Pending], [{"key": key} for key in keys])

    def add(self, readings: Sequence[Reading]) -> None:
        rows: _Rows = defaultdict(list)
        for reading in readings:
            _file_rows(self._kb, reading, rows)
        self._claims.update(row["claimed_id"] for row in rows[tables.File])
        for table, values in rows.items():
            if values:
                self._connection.execute(_INSERTS[table], values)

    def finish(self) -> None:
        """Of files that claim one id, one keeps it and the others get a suffix, so that each can be reached."""
        rivals = self._connection.execute(_RIVALS, {"values": among(self._claims)}).all()
        for (claimed, _), group in groupby(rivals, key=lambda row: (row[0], row[1])):
            for place, row in enumerate(group):
                path, key, current = row[2], row[3], row[4]
                if current != (wanted := f"{claimed}~{digest(str(path))}" if place else claimed):
                    renaming = update(tables.Entry).where(col(tables.Entry.key) == key)
                    self._connection.execute(renaming, {"id": wanted})
        self._connection.execute(_INDEXED, {"name": self._kb, "indexed_at": iso(time.time())})


def _file_rows(kb: str, reading: Reading, rows: _Rows) -> None:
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
        rows[tables.File].append(file | {"claimed_id": claimed, "problem": str(error), "line": error.line})
        return
    named_so = posixpath.basename(entry.path) == f"{entry.id}.md"
    file |= {"claimed_id": entry.id, "claim_rank": (0 if entry.text("id") else 2) + (not named_so)}
    rows[tables.File].append(file | {"notes": json.dumps(document.warnings) if document.warnings else None})
    rows[tables.Entry].append(own | _entry_row(entry, reading.saved))
    rows[tables.Text].append({"key": own["key"], "body": entry.body})
    rows[tables.Pending].append({"key": own["key"]})
    tags = {name_key(tag): tag for tag in entry.tags}
    rows[tables.Tag] += [own | {"folded": folded, "tag": tag} for folded, tag in tags.items()]
    rows[tables.Name] += [own | {"name": name, "rank": n} for name, n in references.names_of(entry).items()]
    rows[tables.Mention] += [
        own | {"path": p, "declared": d} for p, d in references.mentions_of(entry).items()
    ]
    rows[tables.Link] += [
        own
        | {"position": position, "target_kb": link.kb or kb, "target": link.target, "name": link.name}
        | {"relation": link.relation, "note": link.note, "optional": link.optional}
        for position, link in enumerate(references.links_of(entry))
    ]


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
