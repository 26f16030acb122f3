"""Plain connections to the catalog. Only making one needs SQLModel, which is slow to import."""

import json
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from kernel import Busy, KernelError, StorageError
from kernel_pyrite.model.entry import Entry
from kernel_pyrite.model.errors import IndexBroken

ENTRY_COLUMNS = "e.id, e.kb, e.type, e.title, e.path, e.version, e.created_at, e.updated_at, e.fields"
AMONG = "IN (SELECT value FROM json_each(?))"
"""Takes `among(values)` as its parameter, however many they are."""


def among(values: Iterable[str | int]) -> str:
    return json.dumps(list(values))


def entry_from(row: Sequence[Any], body: str | Callable[[], str]) -> Entry:
    entry_id, kb, kind, title, path, version, created_at, updated_at, fields = row[:9]
    try:
        loaded = json.loads(fields)
    except ValueError:
        raise IndexBroken("The index is damaged.", suggestion="Delete it; it is made again.") from None
    return Entry(entry_id, kb, kind, title, path, version, created_at, updated_at, loaded, body)


class Catalog:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._idle: list[sqlite3.Connection] = []

    def connect(self) -> sqlite3.Connection:
        # mode=rw, or a deleted catalog would come back as an empty one.
        connection = sqlite3.connect(
            f"{self.path.as_uri()}?mode=rw", uri=True, timeout=30, check_same_thread=False
        )
        connection.execute("PRAGMA synchronous = NORMAL")
        return connection

    def rows(self, sql: str, *parameters: Any) -> list[Any]:
        """Run one statement, as a transaction of its own."""
        with self.errors():
            try:
                connection = self._idle.pop()
            except IndexError:
                connection = self.connect()
            try:
                with connection:
                    return connection.execute(sql, parameters).fetchall()
            finally:
                self._idle.append(connection)

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    @contextmanager
    def errors(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.ProgrammingError, sqlite3.InterfaceError):
            raise
        except sqlite3.Error as error:
            raise self.explain(error) from None

    def explain(self, error: BaseException) -> KernelError:
        """Busy is not corrupt, and neither is a full disk."""
        name = getattr(error, "sqlite_errorname", "")
        if name.startswith(("SQLITE_BUSY", "SQLITE_LOCKED")):
            return Busy("Another server is writing the index.", suggestion="Call again.")
        if name in ("SQLITE_FULL", "SQLITE_IOERR_WRITE", "SQLITE_IOERR_SHMSIZE", "SQLITE_IOERR_FSYNC"):
            return StorageError(
                f"The index in {self.path.parent} cannot be written: {error}.",
                suggestion="Free some disk space and call again.",
                retryable=True,
            )
        return IndexBroken(
            f"The index in {self.path.parent} cannot be used: {error}.",
            suggestion="Check that its disk can be written. Deleting the folder loses nothing.",
        )
