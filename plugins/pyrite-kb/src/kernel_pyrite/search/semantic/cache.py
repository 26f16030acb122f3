"""One model's vectors on disk, named by content, so that every server and every knowledge base shares them."""

import json
import sqlite3
import time
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from kernel.kit.caches import Damaged
from kernel.kit.files import storage_errors
from kernel.kit.sqlite import AMONG, Database, among

LAYOUT = 1
"""Raise it after a change to the tables."""
UNUSED_DAYS = 90
_TABLES = """
CREATE TABLE IF NOT EXISTS vector (digest INTEGER PRIMARY KEY, bytes BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS sheet (
    content INTEGER PRIMARY KEY, number INTEGER NOT NULL, complete INTEGER NOT NULL,
    used INTEGER NOT NULL, passages TEXT NOT NULL
);
CREATE INDEX IF NOT EXISTS sheet_number ON sheet (number);
"""


class Sheet(NamedTuple):
    """What is embedded of one content of an entry."""

    content: int
    complete: bool
    passages: list[tuple[int, int, int]]
    """The start, end and digest of each passage that has a vector."""


class Cache:
    def __init__(self, cache_dir: Path, model_digest: str) -> None:
        self.folder = cache_dir / "vectors" / f"v{LAYOUT}-{model_digest}"
        self._database = Database(self.folder / "vectors.db", "the vectors", _create_tables)

    def make_folder(self) -> Path:
        with storage_errors(self.folder):
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return self.folder

    def newest(self) -> int:
        """A number that rises with each sheet that any process saves."""
        with self._opened() as db:
            return int(db.execute("SELECT coalesce(max(number), 0) FROM sheet").fetchone()[0])

    def sheets(self, contents: Collection[int], after: int) -> list[Sheet]:
        sql = f"SELECT content, complete, passages FROM sheet WHERE content {AMONG} AND +number > ?"
        with self._opened() as db:
            rows = db.execute(sql, (among(contents), after))
            return [Sheet(content, bool(complete), json.loads(text)) for content, complete, text in rows]

    def holds_any(self, contents: Collection[int]) -> bool:
        with self._opened() as db:
            sql = f"SELECT 1 FROM sheet WHERE content {AMONG} LIMIT 1"
            return db.execute(sql, [among(contents)]).fetchone() is not None

    def known(self, digests: Iterable[int]) -> set[int]:
        with self._opened() as db:
            return {
                row[0]
                for row in db.execute(f"SELECT digest FROM vector WHERE digest {AMONG}", [among(digests)])
            }

    def vectors(self, digests: Collection[int], width: int) -> dict[int, bytes]:
        sql = f"SELECT digest, bytes FROM vector WHERE digest {AMONG} AND length(bytes) = ?"
        with self._opened() as db:
            found = dict(db.execute(sql, (among(digests), width)))
            if len(found) < len(digests):
                raise ValueError("vectors are missing")
            return found

    def save(self, sheets: Iterable[Sheet], vectors: Mapping[int, bytes]) -> None:
        # By the clock where it can, so that numbers go on rising after the file was deleted.
        number = max(self.newest() + 1, time.time_ns())
        rows = [(each.content, number, each.complete, _today(), json.dumps(each.passages)) for each in sheets]
        with self._opened() as db:
            db.executemany("INSERT OR REPLACE INTO vector VALUES (?, ?)", vectors.items())
            db.executemany("INSERT OR REPLACE INTO sheet VALUES (?, ?, ?, ?, ?)", rows)

    def prune(self, in_use: Iterable[int]) -> None:
        """Forget the text that no server has had for a long time."""
        with self._opened() as db:
            db.execute(
                f"UPDATE sheet SET used = ?1 WHERE used < ?1 - 7 AND content {AMONG}",
                (_today(), among(in_use)),
            )
            if db.execute("DELETE FROM sheet WHERE used < ?", [_today() - UNUSED_DAYS]).rowcount:
                named = "SELECT json_extract(p.value, '$[2]') FROM sheet, json_each(passages) p"
                db.execute(f"DELETE FROM vector WHERE digest NOT IN ({named})")

    @contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._database.transaction() as db:
                yield db
        except (Damaged, ValueError):
            self._database.discard()
            raise Damaged(f"The vectors in {self.folder} were damaged.", suggestion="Call again.") from None


def embedded_models(cache_dir: Path) -> list[str]:
    """The digest of each model that has vectors here, for any project."""
    return [file.parent.name.partition("-")[2] for file in cache_dir.glob(f"vectors/v{LAYOUT}-*/vectors.db")]


def _create_tables(db: sqlite3.Connection) -> None:
    db.executescript(_TABLES)


def _today() -> int:
    return int(time.time() // 86_400)
