"""A SQLite file that several threads and servers share: opened safely, with its errors told apart."""

import os
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from json import dumps
from pathlib import Path
from typing import Any

from kernel.errors import Busy, KernelError, StorageError
from kernel.kit._disks import is_network_disk
from kernel.kit.caches import Damaged
from kernel.kit.files import storage_errors

__all__ = ["AMONG", "Database", "among"]

AMONG = "IN (SELECT value FROM json_each(?))"
"""Takes `among(values)` as its parameter, however many they are."""
_BUSY_SECONDS = 30
_SHARED_MEMORY_BYTES = 32_768
_DISK_ERRORS = ("SQLITE_FULL", "SQLITE_IOERR_WRITE", "SQLITE_IOERR_SHMSIZE", "SQLITE_IOERR_FSYNC")


def among(values: Iterable[str | int]) -> str:
    """The parameter of `AMONG`."""
    return dumps(list(values))


class Database:
    """Raises `Busy` while another server writes, `StorageError` for a full disk, and `Damaged` otherwise.

    `name` is what messages call it. `prepare` runs on each new connection and makes the tables that are
    missing. Without it the file must have been made with one, and its removal counts as damage.
    """

    def __init__(
        self, path: Path, name: str, prepare: Callable[[sqlite3.Connection], None] | None = None
    ) -> None:
        self.path, self._name, self._prepare = path, name, prepare
        self._idle: list[tuple[int, sqlite3.Connection]] = []
        self._maps_memory = False

    def rows(self, sql: str, *parameters: Any) -> list[Any]:
        """Run one statement, as a transaction of its own."""
        with self.transaction() as connection:
            return connection.execute(sql, parameters).fetchall()

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """A connection for this thread alone. Its changes are committed if the block ends without an error."""
        try:
            file_number, connection = self._take()
            try:
                with connection:
                    yield connection
            finally:
                self._idle.append((file_number, connection))
        except (sqlite3.ProgrammingError, sqlite3.InterfaceError):
            raise
        except (sqlite3.Error, UnicodeDecodeError) as error:  # its message may quote a damaged byte
            raise self._explain(error) from None

    def copy_to(self, path: Path) -> None:
        """Write a new file with the content of one moment. Writers need not wait for it."""
        with storage_errors(path):
            path.touch(0o600, exist_ok=False)
        with self.transaction() as connection, closing(sqlite3.connect(path)) as copy:
            connection.backup(copy)

    def close(self) -> None:
        """Close the idle connections. They are kept until then, because closing the last one syncs the file."""
        while self._idle:
            self._idle.pop()[1].close()
        self._maps_memory = False

    def discard(self) -> None:
        """Delete a damaged file, so that the next use makes it again."""
        self.close()
        with storage_errors(self.path):
            for ending in ("", "-wal", "-shm"):
                Path(f"{self.path}{ending}").unlink(missing_ok=True)

    def _take(self) -> tuple[int, sqlite3.Connection]:
        file_number = self._check_file()
        while True:
            try:
                opened_on, connection = self._idle.pop()
            except IndexError:
                return file_number, self._connect()
            if opened_on == file_number:
                return opened_on, connection
            connection.close()

    def _check_file(self) -> int:
        try:
            status = self.path.stat()
        except OSError as error:
            if not self._prepare:
                raise self._damaged(error.strerror) from None
            self.close()
            with storage_errors(self.path):
                self.path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
                self.path.touch(0o600)
                return self.path.stat().st_ino
        # SQLite maps its -shm file into memory, where a shortened one would kill the process.
        shortened = self._maps_memory and 0 <= _size(f"{self.path}-shm") < _SHARED_MEMORY_BYTES
        if shortened or not (status.st_size or self._prepare):
            raise self._damaged("one of its files was cut short")
        return status.st_ino

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(
            f"{self.path.as_uri()}?mode=rw",
            uri=True,
            timeout=_BUSY_SECONDS,
            isolation_level="IMMEDIATE",
            check_same_thread=False,
        )
        try:
            if self._prepare:
                # WAL needs memory that all its users share, which machines on one network disk do not have.
                _set_journal_mode(connection, "DELETE" if is_network_disk(self.path) else "WAL")
            uses_wal = connection.execute("PRAGMA journal_mode").fetchone() == ("wal",)
            connection.execute(f"PRAGMA synchronous = {'NORMAL' if uses_wal else 'FULL'}")
            if self._prepare:
                self._prepare(connection)
            connection.execute("SELECT 1 FROM sqlite_schema LIMIT 1").fetchall()  # which sizes the -shm file
        except BaseException:
            connection.close()
            raise
        self._maps_memory = uses_wal
        return connection

    def _explain(self, error: Exception) -> KernelError:
        if _is_busy(error):
            return Busy(f"Another server is writing {self._name}.", suggestion="Call again.")
        if getattr(error, "sqlite_errorname", "") in _DISK_ERRORS:
            return StorageError(
                f"{self.path} ({self._name}) cannot be written: {error}.",
                suggestion="Free some disk space and call again.",
                retryable=True,
            )
        return self._damaged(error)

    def _damaged(self, cause: object) -> Damaged:
        return Damaged(
            f"{self.path} ({self._name}) cannot be used: {cause!s:.200}.",
            suggestion="Check that its disk can be written, and call again.",
        )


def _size(path: str) -> int:
    try:
        return os.stat(path).st_size  # noqa: PTH116 (this runs for every query)
    except OSError:
        return -1


def _is_busy(error: Exception) -> bool:
    return getattr(error, "sqlite_errorname", "").startswith(("SQLITE_BUSY", "SQLITE_LOCKED"))


def _set_journal_mode(connection: sqlite3.Connection, mode: str) -> None:
    """A change of mode ignores the connection's timeout, so wait here."""
    deadline = time.monotonic() + _BUSY_SECONDS
    while True:
        try:
            connection.execute(f"PRAGMA journal_mode = {mode}")
        except sqlite3.OperationalError as error:
            if not _is_busy(error) or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
        else:
            return
