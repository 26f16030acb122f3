"""The index of one mirror, in the cache. It follows the files, and is rebuilt if it is lost or damaged."""

import hashlib
import shutil
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import astuple
from pathlib import Path
from typing import Any, TypeVar

from kernel import Context, Unreadable
from kernel.kit.caches import Damaged, cache_folder
from kernel.kit.files import storage_errors
from kernel.kit.fulltext import Document, Fields, FullText, all_of, any_of, best, excluding, prepare, tokens
from kernel.kit.mentions import MAX_MENTIONS, mentioned_paths, spellings
from kernel.kit.sqlite import AMONG, Database, among
from kernel.kit.text import printable, query_words
from kernel.kit.watch import Watcher, signature_of
from kernel.kit.writes import folder_lock, folder_stamp
from kernel_loader.mirror.folder import documents, load
from kernel_loader.mirror.records import Record, record_of, status_key, text_of

TOO_MANY = ""
"""The mention that marks an item with more paths than are stored. `naming` returns it for every path."""
_T = TypeVar("_T")
_LAYOUT = 2
_SCHEMA = """
CREATE TABLE IF NOT EXISTS files (
    key INTEGER PRIMARY KEY, signature INTEGER, problem TEXT, status_key TEXT,
    name TEXT, id TEXT COLLATE NOCASE, title TEXT, status TEXT, holder TEXT, updated REAL
);
CREATE INDEX IF NOT EXISTS by_id ON files (id);
CREATE INDEX IF NOT EXISTS by_problem ON files (problem) WHERE problem IS NOT NULL;
CREATE TABLE IF NOT EXISTS mentions (key INTEGER, path TEXT, base TEXT, PRIMARY KEY (key, path)) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS by_path ON mentions (path);
CREATE INDEX IF NOT EXISTS by_base ON mentions (base);
CREATE TABLE IF NOT EXISTS scans (folder_stamp INTEGER);
"""
_FIELDS = Fields(title="stems", body="stems", status="exact")
_RECORD = "name, id, title, status, holder, updated"
_OPEN = f"status_key NOT {AMONG}"
_RANKED_HITS = 300
"""How many hits are put in order, the newest first among equals. It is the same for every page, so that they fit."""


class Index:
    def __init__(self, folder: Path, context: Context) -> None:
        self._folder, self._home = folder, cache_folder(context.cache_dir, folder, _LAYOUT)
        self._database = Database(self._home / "index.db", f"the index of {folder}", _make_tables)
        self._text = FullText(_FIELDS, self._home / "text")
        self._watcher = Watcher(context, self._scan, self._update)

    def close(self) -> None:
        self._database.close()

    def search(self, query: str, limit: int, closed: Sequence[str] = ()) -> list[Record]:
        """The item with that id, then those with all the words, then those with some. Skips `closed` statuses."""
        item_id = printable(query).strip().removeprefix("#")
        phrases = filter(None, map(tokens, query_words(query)))
        words = [any_of(_FIELDS.phrase("title", each, 2), _FIELDS.phrase("body", each)) for each in phrases]
        unwanted = [_FIELDS.term("status", status) for status in closed]

        def ask() -> list[Any]:
            exact = f"SELECT {_RECORD} FROM files WHERE id = ? AND {_OPEN}"
            rows = dict.fromkeys(self._database.rows(exact, item_id, among(closed)))
            for combine in (all_of, any_of)[: len(words)]:
                if len(rows) < limit:
                    with self._text.searching() as searcher:
                        hits = best(searcher, excluding(combine(*words), unwanted), max(limit, _RANKED_HITS))
                    rows |= dict.fromkeys(self._in_order(hits.scores))
            return list(rows)[:limit]

        return [Record(*row) for row in self._ask(ask)]

    def naming(self, paths: Iterable[str], closed: Sequence[str]) -> list[tuple[str, str, Record]]:
        """Each path with a mention that may mean it, and the item that has the mention."""
        # '0' follows '/', so the last range is all that is beneath the path.
        query = f"""SELECT path, {_RECORD} FROM mentions JOIN files USING (key)
            WHERE {_OPEN} AND (base = ? OR path {AMONG} OR (path > ? AND path < ?))"""

        def rows(path: str) -> list[Any]:
            given = among(closed), _base(path), among([*spellings(path), TOO_MANY]), f"{path}/", f"{path}0"
            return self._database.rows(query, *given)

        return self._ask(
            lambda: [(path, row[0], Record(*row[1:])) for path in map(printable, paths) for row in rows(path)]
        )

    def ids_like(self, item_id: str) -> list[str]:
        query = "SELECT id FROM files WHERE id >= ? ORDER BY id LIMIT 200"
        return [row[0] for row in self._ask(lambda: self._database.rows(query, printable(item_id[:-1])))]

    def unreadable(self) -> dict[str, str]:
        """The name of each file that cannot be read, with the reason."""
        query = "SELECT name, problem FROM files WHERE problem IS NOT NULL"
        return dict(sorted(self._ask(lambda: self._database.rows(query))))

    def _in_order(self, scores: Mapping[int, float]) -> list[Any]:
        rows = self._database.rows(f"SELECT key, {_RECORD} FROM files WHERE key {AMONG}", among(scores))
        return [row[1:] for row in sorted(rows, key=lambda row: (-scores[row[0]], -row[-1], row[1]))]

    def _ask(self, question: Callable[[], _T]) -> _T:
        try:
            self._catch_up()
            return question()
        except Damaged:
            self._database.discard()
        self._catch_up()
        return question()

    def _catch_up(self) -> None:
        """A sync or a pull changes the folder's own time, and shows at once. An edit in place waits for the watcher."""
        if self._database.rows("SELECT folder_stamp FROM scans") == [(folder_stamp(self._folder),)]:
            self._watcher.catch_up()
        else:
            self._watcher.rescan()

    def _scan(self) -> list[str]:
        with folder_lock(self._home):
            stamp, last = folder_stamp(self._folder), self._database.rows("SELECT folder_stamp FROM scans")
            if not last:
                self._make_text_index()
            known = dict(self._database.rows("SELECT name, signature FROM files"))
            found = {entry.name: signature_of(entry.path) for entry in documents(self._folder)}
            self._take_in(
                {name: found.get(name) for name in known | found if known.get(name) != found.get(name)}
            )
            if last != [(stamp,)]:
                self._database.rows("REPLACE INTO scans (rowid, folder_stamp) VALUES (1, ?)", stamp)
        return [str(self._folder)] if self._folder.is_dir() else []

    def _update(self, paths: set[str]) -> None:
        names = [name for name in map(_base, paths) if name.endswith(".md") and name.isascii()]
        with folder_lock(self._home):
            self._take_in({name: signature_of(self._folder / name) for name in names})

    def _make_text_index(self) -> None:
        self._database.rows("DELETE FROM files")
        shutil.rmtree(self._home / "text", ignore_errors=True)
        with storage_errors(self._home):
            (self._home / "text").mkdir()
        self._text = FullText(_FIELDS, self._home / "text")
        self._text.create()

    def _take_in(self, signatures: Mapping[str, int | None]) -> None:
        """The tables are committed last, so whatever a crash interrupts is found again by the next scan."""
        if signatures:
            keys = list(map(_key, signatures))
            with self._database.transaction() as tables:
                for table in ("files", "mentions"):
                    tables.execute(f"DELETE FROM {table} WHERE key {AMONG}", [among(keys)])
                self._text.replace(keys, self._read(tables, signatures), len(keys))

    def _read(self, tables: sqlite3.Connection, signatures: Mapping[str, int | None]) -> Iterator[Document]:
        for name, signature in (each for each in signatures.items() if each[1]):
            try:
                found, problem = load(self._folder / name), None
            except Unreadable as error:
                found, problem = None, error.message
            key = _key(name)
            if not found:
                row = key, signature, problem, name
                tables.execute("INSERT INTO files (key, signature, problem, name) VALUES (?, ?, ?, ?)", row)
                continue
            record, text = record_of(name, *found), text_of(found[1])
            status = status_key(record.status)
            values = key, signature, status, *astuple(record)
            tables.execute("INSERT INTO files VALUES (?, ?, NULL, ?, ?, ?, ?, ?, ?, ?)", values)
            paths = mentioned_paths(f"{record.title}\n{text}", in_urls=True)
            paths += [TOO_MANY] * (len(paths) >= MAX_MENTIONS)
            tables.executemany("INSERT INTO mentions VALUES (?, ?, ?)", [(key, p, _base(p)) for p in paths])
            title = prepare(f"{record.id} {record.title}")
            yield key, {"title": [title], "body": [prepare(text)], "status": [status]}


def _make_tables(connection: sqlite3.Connection) -> None:
    connection.executescript(_SCHEMA)


def _key(name: str) -> int:
    return int.from_bytes(hashlib.blake2b(name.encode(), digest_size=7).digest())


def _base(path: str) -> str:
    return path.replace("\\", "/").rpartition("/")[2]
