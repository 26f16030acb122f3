"""Connections to PostgreSQL, and its errors as refusals. The URL may hold a password, so it is never shown."""

import logging
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

import psycopg
from psycopg import errors
from psycopg.conninfo import conninfo_to_dict
from sqlalchemy import Connection, exc
from sqlmodel import create_engine

from kernel import Busy, KernelError, NotConfigured, StorageError
from kernel_postgres.shared.tables import prepare

LOCK_SECONDS = 30
QUICK_SECONDS = 5
"""For the queries that every call waits for."""
_SLOW_SECONDS = LOCK_SECONDS + 10
_DEFAULTS = {
    "connect_timeout": str(QUICK_SECONDS),
    "application_name": "kernel",
    "target_session_attrs": "read-write",  # a standby may lack what was acknowledged
}
# The keepalives free the lock of a machine that has gone, and the idle time-out that of a process that is frozen.
_SESSION = f"""
    SET lock_timeout = '{LOCK_SECONDS}s'; SET idle_in_transaction_session_timeout = '60s';
    SET tcp_keepalives_idle = 5; SET tcp_keepalives_interval = 2; SET tcp_keepalives_count = 3;
    SET default_transaction_isolation = 'read committed'; SET client_encoding = 'UTF8';
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'
"""
_CHECK_THE_URL = (
    "See that PostgreSQL is running, and that the URL names a database in which its user may create tables."
)
_Result = TypeVar("_Result")
_log = logging.getLogger("kernel.postgres")


class DatabaseDown(Busy):
    code = "DATABASE_DOWN"

    def __init__(self) -> None:
        super().__init__(
            "The database cannot be reached.", suggestion="Nothing was written. Call again in a moment."
        )


class _Connection(psycopg.Connection[Any]):
    """libpq would wait for ever for a server that has stopped answering."""

    seconds: float = QUICK_SECONDS
    has_timed_out = False

    def wait(self, gen: Any, interval: float = 0.1, timeout: float | None = None) -> Any:
        try:
            return super().wait(gen, interval, timeout or self.seconds)
        except psycopg.OperationalError:
            if self.pgconn.transaction_status == psycopg.pq.TransactionStatus.ACTIVE:
                self.has_timed_out = True
                self.close()
            raise


class Database:
    """Once it is found to be down, every use fails at once, until a `check` succeeds."""

    def __init__(self, url: str, connections: int, *, is_quiet: bool = False) -> None:
        self._parameters: dict[str, Any] = _DEFAULTS | _parse(url)
        self._is_quiet = is_quiet
        self._is_checked = False
        self.failure: str | None = None
        """Why it is down. This names hosts and users, so it is for the log and not for callers."""
        self._engine = create_engine(
            "postgresql+psycopg://",
            creator=self._open,
            isolation_level="AUTOCOMMIT",
            pool_size=connections,
            max_overflow=2 * connections,
            pool_timeout=LOCK_SECONDS,
            pool_use_lifo=True,
            hide_parameters=True,
            use_native_hstore=False,
        )

    def check(self) -> None:
        """Reach it now, and make its tables if need be. Raises `NotConfigured`, with the cause."""
        try:
            try:
                self._prepare()
            except DatabaseDown:
                if self.failure:
                    raise
                self._prepare()  # only that connection was cut
        except KernelError as error:
            cause = self.failure if isinstance(error, DatabaseDown) and self.failure else error.message
            self._note_failure(cause)
            raise NotConfigured(
                f"The database cannot be used: {cause.rstrip('.')}.",
                suggestion=error.suggestion if isinstance(error, NotConfigured) else _CHECK_THE_URL,
            ) from None
        if self.failure and self._is_checked and not self._is_quiet:
            _log.warning("The database is back.")
        self.failure, self._is_checked = None, True

    def recover(self) -> bool:
        """Whether it is up, after one try if it was down."""
        if self.failure or not self._is_checked:
            with suppress(NotConfigured):
                self.check()
        return not self.failure

    @contextmanager
    def connect(self, seconds: float = _SLOW_SECONDS) -> Iterator[Connection]:
        """Each statement commits by itself, unless `BEGIN` was sent. `seconds` is how long one may take."""
        if self.failure or not (self._is_checked or self.recover()):
            raise DatabaseDown
        with self._connection(seconds) as connection:
            yield connection

    def run(self, work: Callable[[Connection], _Result], seconds: float = _SLOW_SECONDS) -> _Result:
        """For work that may be repeated. A connection that was cut while it lay idle costs only a second try."""
        with suppress(DatabaseDown), self.connect(seconds) as connection:
            return work(connection)
        with self.connect(seconds) as connection:
            return work(connection)

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def refusals(self) -> Iterator[None]:
        """Turn the driver's errors into refusals."""
        try:
            yield
        except exc.TimeoutError:
            raise Busy("All connections to the database are in use.", suggestion="Call again.") from None
        except exc.DBAPIError as error:
            raise self._explain(error) from None

    @contextmanager
    def _connection(self, seconds: float) -> Iterator[Connection]:
        with self.refusals(), self._engine.connect() as connection:
            driver: Any = connection.connection.driver_connection
            driver.seconds = seconds
            try:
                yield connection
            finally:
                if driver.has_timed_out:
                    self._note_failure(f"it did not answer within {seconds:g} s")
                try:
                    connection.rollback()
                except exc.DBAPIError:  # a lost connection has no transaction either
                    connection.invalidate()

    def _prepare(self) -> None:
        with self._connection(QUICK_SECONDS * 2) as connection:
            prepare(connection)

    def _open(self) -> _Connection:
        try:
            try:
                return self._open_once()
            except psycopg.OperationalError as error:  # one connection that is cut is no outage
                if isinstance(error, errors.ConnectionTimeout):
                    raise
                return self._open_once()
        except psycopg.Error as error:
            self._note_failure(self._text_of(error))
            raise

    def _open_once(self) -> _Connection:
        connection = _Connection.connect(autocommit=True, **self._parameters)
        connection.execute(_SESSION)
        return connection

    def _explain(self, error: exc.DBAPIError) -> KernelError:
        cause = error.orig
        if isinstance(cause, errors.LockNotAvailable | errors.DeadlockDetected):
            return Busy("Another replica is still writing to that folder.", suggestion="Call again.")
        if isinstance(cause, errors.DiskFull):
            return StorageError("The database's disk is full.", suggestion="Free some space.", retryable=True)
        if isinstance(cause, errors.UndefinedTable | errors.ReadOnlySqlTransaction):
            self._note_failure(self._text_of(cause))
            self._engine.dispose()
            return DatabaseDown()
        if error.connection_invalidated or isinstance(cause, psycopg.OperationalError):
            return DatabaseDown()
        return StorageError(f"The database refused: {self._text_of(cause)}.")

    def _note_failure(self, cause: str) -> None:
        if self._is_checked and not (self.failure or self._is_quiet):
            _log.warning("The database is down, and writes are refused until it is back: %s", cause)
        self.failure = cause

    def _text_of(self, error: BaseException | None) -> str:
        text = str(error).partition("\n")[0]
        for secret in filter(None, map(self._parameters.get, ("password", "sslpassword"))):
            text = text.replace(secret, "***")
        return text


def _parse(url: str) -> dict[str, Any]:
    """libpq's messages quote the URL, and it would take half of a password with @ or / for a host's name."""
    url = url.strip()
    with suppress(psycopg.Error, ValueError):
        if re.match(r"postgres(ql)?://", url):
            found = conninfo_to_dict(url)
            places = f"{found.get('host', '')}{found.get('dbname', '')}"
            if "@" not in places and re.fullmatch(r"[\d,]*", str(found.get("port", ""))):
                return found
    raise NotConfigured(
        "The database's URL cannot be read.",
        suggestion="Write it as postgresql://USER:PASSWORD@HOST:PORT/NAME, with @ in a password as %40 and / as %2F.",
    )
