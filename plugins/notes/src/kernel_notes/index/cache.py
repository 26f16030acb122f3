"""The project index on disk. It is keyed by content, so a repository's branches and worktrees all share it."""

import hashlib
import secrets
import shutil
import sqlite3
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_json

from kernel import Busy
from kernel.kit.caches import Damaged
from kernel.kit.files import storage_errors
from kernel.kit.fulltext import Document, Fields, FullText, prepare
from kernel.kit.git import Commit
from kernel.kit.sqlite import AMONG, Database, among
from kernel.kit.writes import folder_lock
from kernel_notes.source.parts import Part
from kernel_notes.source.syntax.base import Facts, Symbol

FILES = Fields(text="stems", defines="exact")
PARTS = Fields(text="stems", names="stems", start="number", end="number")
COMMITS = Fields(subject="stems", body="stems")
DECLARED = ";"
"""Follows a name in `defines` where the file has only its prototype."""
_OLD_TEXTS, _OLD_TEXTS_A_PATH = 2000, 3
"""How many unused texts are kept, in all and for one path, so that switching back to a branch is quick."""
Progress = Callable[[float, float | None, str | None], None]
_T = TypeVar("_T")
_TABLES = """
CREATE TABLE IF NOT EXISTS generation (name TEXT);
CREATE TABLE IF NOT EXISTS texts (key INTEGER UNIQUE, path TEXT, facts BLOB, symbols BLOB);
CREATE INDEX IF NOT EXISTS texts_paths ON texts (key, path);
CREATE TABLE IF NOT EXISTS files (
    root TEXT, path TEXT, signature INTEGER, key INTEGER, hash TEXT, problem TEXT, PRIMARY KEY (root, path)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS commits (hash TEXT UNIQUE, data BLOB);
"""
_FORGET_OLD_TEXTS = f"""
DELETE FROM texts WHERE key IN (
    SELECT key FROM (
        SELECT key, row_number() OVER (ORDER BY rowid DESC) AS in_all,
            row_number() OVER (PARTITION BY path ORDER BY rowid DESC) AS in_path
        FROM texts WHERE key NOT IN (SELECT key FROM files) AND key NOT {AMONG}
    ) WHERE in_all > {_OLD_TEXTS} OR in_path > {_OLD_TEXTS_A_PATH}
) RETURNING key
"""


class File(NamedTuple):
    """A file of one checkout. `key` identifies its text, and is 0 if it could not be read."""

    signature: int | None
    key: int
    hash: str
    problem: str


class Text(NamedTuple):
    """What was read from one text. `path` is a file that has it."""

    key: int
    path: str
    lines: list[str]
    facts: Facts
    symbols: list[Symbol]
    parts: list[Part]


def key_of(*names: str) -> int:
    digest = hashlib.blake2b(ascii(names).encode(), digest_size=8).digest()
    return int.from_bytes(digest) >> 1


def name_key(name: str) -> str:
    """The same for `late_fine` and `lateFine`."""
    return name.casefold().replace("_", "")


def commit_key(name: str) -> int:
    return int(name[:15], 16)


@contextmanager
def locked(folder: Path, progress: Progress) -> Iterator[None]:
    """Lock `folder`, and report progress while another server holds it."""
    if not folder.is_dir():
        raise Damaged(f"The project index in {folder} was removed.", suggestion="Call again.")
    with ExitStack() as stack:
        for waited in range(3000):
            try:
                stack.enter_context(folder_lock(folder, 0.2))
                break
            except Busy:
                progress(waited, None, "Another server is indexing")
        else:
            raise Busy("Another server has held the project index for ten minutes.", suggestion="Stop it.")
        yield


class Cache:
    """Raises `Damaged`. Hold the lock of `folder` to write texts and files, and of `commits_folder` to write commits.

    A text or commit is added to the full-text indexes before the tables, and removed from them after. So if a server
    is killed, everything in the tables can still be found. An extra key in a full-text index does no harm.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._database = Database(folder / "index.db", "the project index", _make_tables)
        self._facts, self._symbols = TypeAdapter(Facts), TypeAdapter(list[Symbol])
        self._commits = TypeAdapter(list[Commit])
        self.symbols = lru_cache(maxsize=256)(self._read_symbols)
        self._generation = ""

    def open(self) -> bool:
        """Open or create the index. Returns True if it is a different one from the last time."""
        if (name := self._stored_generation()) and name == self._generation:
            return False
        self._generation = name = name or self._create()
        self.files, self.parts, self.commits = self._indexes(name)
        self.commits_folder = self.folder / name / "commits"
        return True

    def discard(self) -> None:
        with folder_lock(self.folder):
            with suppress(Damaged):
                if self._stored_generation() != self._generation:
                    return  # another server has already rebuilt it
            self._database.discard()

    def close(self) -> None:
        self._database.close()

    def files_of(self, root: Path) -> dict[str, File]:
        sql = "SELECT path, signature, key, hash, problem FROM files WHERE root = ?"
        return {path: File(*rest) for path, *rest in self._database.rows(sql, ascii(str(root)))}

    def has_text(self, key: int) -> bool:
        return bool(self._database.rows("SELECT 1 FROM texts WHERE key = ?", key))

    def facts(self, keys: Collection[int]) -> dict[int, Facts]:
        rows = self._database.rows(f"SELECT key, facts FROM texts WHERE key {AMONG}", among(keys))
        if len(rows) < len(keys):
            raise self._damaged()
        return {key: self._checked(self._facts.validate_json, data) for key, data in rows}

    def add_texts(self, texts: Iterable[Text], count: int, keep: Collection[int]) -> None:
        """Take about `count` texts one at a time, so that tantivy's threads index one while the next is parsed.

        Old texts are dropped, except those in `keep`, which files are about to use again.
        """
        rows, wholes = [], list[Document]()

        def parts() -> Iterator[Document]:
            for text in texts:
                bodies = [prepare("\n".join(text.lines[each.start - 1 : each.end])) for each in text.parts]
                defined = {
                    name_key(each.name) + DECLARED * (each.kind == "declaration")
                    for each in text.symbols
                    if each.kind != "section"
                }
                wholes.append((text.key, {"text": bodies, "defines": sorted(defined)}))
                rows.append((text.key, text.path, to_json(text.facts), to_json(text.symbols)))
                for (start, end, names), body in zip(text.parts, bodies, strict=True):
                    fields: Any = {"text": [body], "names": [prepare(names)], "start": [start], "end": [end]}
                    yield text.key, fields

        old = [key for (key,) in self._database.rows(_FORGET_OLD_TEXTS, among(keep))]
        self.parts.replace(old, parts(), count)
        self.files.replace(old, wholes, 2 * count)
        with self._database.transaction() as connection:
            connection.executemany("INSERT OR REPLACE INTO texts VALUES (?, ?, ?, ?)", rows)

    def set_files(self, root: Path, files: dict[str, File], gone: Iterable[str]) -> None:
        name = ascii(str(root))
        with self._database.transaction() as connection:
            rows = ((name, path, *file) for path, file in files.items())
            connection.executemany("INSERT OR REPLACE INTO files VALUES (?, ?, ?, ?, ?, ?)", rows)
            connection.execute(f"DELETE FROM files WHERE root = ? AND path {AMONG}", (name, among(gone)))

    def keep_checkouts(self, roots: Iterable[Path]) -> None:
        """Forget the files of worktrees that have been removed."""
        sql = f"DELETE FROM files WHERE root NOT {AMONG}"
        self._database.rows(sql, among(ascii(str(root)) for root in roots))

    def read_commits(self, hashes: Sequence[str]) -> list[Commit]:
        rows = self._database.rows(
            f"SELECT CAST(data AS BLOB) FROM commits WHERE hash {AMONG}", among(hashes)
        )
        return self._checked(self._commits.validate_json, b"[%s]" % b",".join(data for (data,) in rows))

    def add_commits(self, commits: Sequence[Commit], *, with_empty: bool) -> None:
        """`with_empty` also indexes commits with no files: merges, and those outside the root's folder."""
        documents = (
            (commit_key(each.hash), {"subject": [prepare(each.subject)], "body": [prepare(each.body)]})
            for each in commits
            if each.changes or with_empty
        )
        self.commits.replace([], documents, 1)
        with self._database.transaction() as connection:
            if connection.execute("SELECT name FROM generation").fetchone() != (self._generation,):
                raise self._damaged()  # another server has started a rebuild, without these commits
            rows = ((each.hash, to_json(each)) for each in commits)
            connection.executemany("INSERT OR REPLACE INTO commits VALUES (?, ?)", rows)

    def _read_symbols(self, key: int) -> list[Symbol]:
        rows = self._database.rows("SELECT symbols FROM texts WHERE key = ?", key)
        return self._checked(self._symbols.validate_json, rows[0][0]) if rows else []

    def _stored_generation(self) -> str:
        return next((name for (name,) in self._database.rows("SELECT name FROM generation")), "")

    def _create(self) -> str:
        with folder_lock(self.folder), storage_errors(self.folder):
            if name := self._stored_generation():
                return name
            for old in self.folder.glob("*/"):
                shutil.rmtree(old, ignore_errors=True)
            name = secrets.token_hex(4)
            for kind in ("files", "parts", "commits"):
                (self.folder / name / kind).mkdir(parents=True)
            for index in self._indexes(name):
                index.create()
            self._database.rows("INSERT INTO generation VALUES (?)", name)
            return name

    def _indexes(self, generation: str) -> list[FullText]:
        kinds = {"files": FILES, "parts": PARTS, "commits": COMMITS}
        return [FullText(fields, self.folder / generation / kind) for kind, fields in kinds.items()]

    def _checked(self, read: Callable[[bytes], _T], data: bytes) -> _T:
        try:
            return read(data)
        except ValidationError:
            raise self._damaged() from None

    def _damaged(self) -> Damaged:
        return Damaged(f"The project index in {self.folder} is damaged.", suggestion="Call again.")


def _make_tables(connection: sqlite3.Connection) -> None:
    connection.executescript(_TABLES)
