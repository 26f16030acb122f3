"""Put files into the catalog, in plain SQL: loading SQLModel would cost a write 0.4 s and a server 19 MB."""

import json
import posixpath
import sqlite3
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import groupby
from typing import Any

from kernel import Unreadable
from kernel.kit.dates import format_time
from kernel.kit.files import version_of
from kernel.kit.markdown import without_suffix
from kernel.kit.sqlite import AMONG, Database, among
from kernel_pyrite.index.scan import FileContent
from kernel_pyrite.model import links, sections
from kernel_pyrite.model.entry import Entry, digest, key_of, name_key
from kernel_pyrite.model.fields import values
from kernel_pyrite.model.parsing import guess_id, oddities, parse
from kernel_pyrite.model.times import day_of, instant_of
from kernel_pyrite.model.vault.conventions import Conventions
from kernel_pyrite.model.vault.inline import markdown_of

_Rows = dict[str, list[dict[str, Any]]]
_LARGE_CACHE_KB = 48_000
_BY_FILE = ("file", "entry", "text", "tag", "field", "name", "link", "mention")
_SAME_ID = (
    "SELECT f.claimed_id, f.kb, f.path, f.key, e.id FROM file f JOIN entry e USING (key) "
    f"WHERE f.claimed_id {AMONG} ORDER BY f.claimed_id, f.kb, f.claim_rank, f.path"
)


@contextmanager
def changing(
    database: Database, kb_name: str, conventions: Conventions, *, large: bool = False
) -> Iterator["Change"]:
    """One transaction, so that no reader sees half of a change. The caller holds the catalog's lock."""
    with database.transaction() as connection:
        if large:  # or the same pages of the indexes are written out again and again
            connection.execute(f"PRAGMA cache_size = -{_LARGE_CACHE_KB}")
        change = Change(connection, kb_name, conventions)
        yield change
        change.finish()
    if large:
        database.close()


def set_folders(database: Database, stored: Mapping[str, str], wanted: Mapping[str, str]) -> None:
    """Add and remove knowledge bases. The rows of those that stay are not touched."""
    with database.transaction() as connection:
        for kb, _ in stored.items() - wanted.items():
            paths = connection.execute("SELECT path FROM file WHERE kb = ?", [kb]).fetchall()
            Change(connection, kb, Conventions()).remove([path for (path,) in paths])
            connection.execute("DELETE FROM folder WHERE kb = ?", [kb])
        added = [(kb, path, format_time()) for kb, path in wanted.items() - stored.items()]
        connection.executemany("INSERT INTO folder (kb, path, stamp, indexed_at) VALUES (?, ?, -1, ?)", added)


class Change:
    def __init__(self, connection: sqlite3.Connection, kb_name: str, conventions: Conventions) -> None:
        self._db, self._kb, self._conventions = connection, kb_name, conventions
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
        entries = [
            entry for reading in readings if (entry := _file_rows(self._kb, self._conventions, reading, rows))
        ]
        self._claims.update(row["claimed_id"] for row in rows["file"])
        for table, added in rows.items():
            if added:
                columns, places = '", "'.join(added[0]), ", :".join(added[0])
                self._db.executemany(f'INSERT INTO {table} ("{columns}") VALUES (:{places})', added)
        return entries

    def finish(self) -> None:
        """Of files that claim one id, one keeps it and the others get a suffix, so that each can be reached."""
        duplicates = self._db.execute(_SAME_ID, [among(self._claims)]).fetchall()
        for (claimed, _), group in groupby(duplicates, key=lambda row: row[:2]):
            for place, (_, _, path, key, current) in enumerate(group):
                if current != (wanted := f"{claimed}~{digest(path)}" if place else claimed):
                    self._db.execute("UPDATE entry SET id = ? WHERE key = ?", (wanted, key))
        self._db.execute("UPDATE folder SET indexed_at = ? WHERE kb = ?", (format_time(), self._kb))


def _file_rows(kb: str, conventions: Conventions, reading: FileContent, rows: _Rows) -> Entry | None:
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
        entry, document = parse(kb, reading.path, reading.data, reading.saved, conventions)
    except Unreadable as error:
        claimed = guess_id(reading.path, reading.data)
        rows["file"].append(file | {"claimed_id": claimed, "problem": str(error), "line": error.line})
        return None
    file |= {"claimed_id": entry.id, "claim_rank": _claim_rank(entry)}
    rows["file"].append(file | {"notes": json.dumps(notes) if (notes := oddities(document)) else None})
    rows["entry"].append(own | _entry_row(entry, reading.saved))
    headings = [(each.heading.start, name[:300]) for name, each in sections.named(markdown_of(entry.body))]
    rows["text"].append({"key": own["key"], "headings": json.dumps(headings), "body": entry.body})
    key = entry.key
    fields = values.rows_of(entry, is_vault=conventions.is_vault)
    first = {row.name: row for row in fields if row.shown is not None}
    rows["field"] += [
        {"name": row.name, "value": row.value, "kb": kb, "key": key, "shown": row.shown}
        | {"is_first": first.get(row.name) is row}
        for row in fields
    ]
    rows["pending"].append({"key": own["key"]})
    tags = {name_key(tag): tag for tag in entry.tags}
    rows["tag"] += [own | {"folded": folded, "tag": tag} for folded, tag in tags.items()]
    rows["name"] += [own | {"name": name, "rank": n} for name, n in links.names_of(entry).items()]
    rows["mention"] += [own | {"path": p, "declared": d} for p, d in links.mentions_of(entry).items()]
    rows["link"] += [
        own
        | {"position": position, "target_kb": link.kb or kb, "target": link.target, "name": link.name}
        | {"relation": link.relation, "note": link.note, "optional": link.is_optional(conventions.is_vault)}
        | {"stated": link.stated, "sections": "\n".join(link.sections)}
        for position, link in enumerate(links.links_of(entry))
    ]
    return entry


def _claim_rank(entry: Entry) -> int:
    """A stated id comes before one from a title, then the file that is named so. Other endings follow `.md`."""
    is_usual = entry.path.lower().endswith((".md", ".yaml"))
    is_named_so = without_suffix(posixpath.basename(entry.path)) == entry.id
    return 4 * (not is_usual) + 2 * (not entry.text("id")) + (not is_named_so)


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
        "assignee": name_key(entry.holder),
        "location": name_key(entry.text("location")),
        "importance": entry.importance,
        "day": day_of(entry.text("date")) if entry.text("date") else None,
        "due": day_of(entry.text("due_date")) if entry.text("due_date") else None,
        "fields": json.dumps(entry.fields, ensure_ascii=False, separators=(",", ":")),
        "body_tags": json.dumps(entry.body_tags) if entry.body_tags else None,
    }
