"""Each shared folder's log: its lock, its writes in order, and its files as they now are."""

import secrets
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from sqlalchemy import Connection, delete, update
from sqlmodel import col, select

from kernel_postgres.model import VERSION_BYTES, Head, SharedFile, version_of
from kernel_postgres.shared.tables import File, Folder, LogEntry

KEPT_WRITES = 10_000
"""A replica that has missed more than these compares every file."""
_EARLIER_VERSIONS = 64
_HEADS = "SELECT name, id, position, mark FROM kernel_folder"
# One statement, because every other writer waits for each round trip that this one makes.
_APPEND = f"""
    WITH moved AS (
        UPDATE kernel_folder SET position = %(position)s, mark = %(mark)s WHERE name = %(folder)s
    ), logged AS (
        INSERT INTO kernel_log (folder, position, mark) VALUES (%(folder)s, %(position)s, %(mark)s)
    ), stored AS (
        INSERT INTO kernel_file AS old (folder, path, position, version, earlier, data)
        SELECT %(folder)s, path, %(position)s, version, '', data
        FROM unnest(%(paths)b::bytea[], %(versions)b::bytea[], %(contents)b::bytea[]) AS new (path, version, data)
        ON CONFLICT (folder, path) DO UPDATE SET
            position = excluded.position, version = excluded.version, data = excluded.data,
            earlier = substring(coalesce(old.version, '') || old.earlier FOR {_EARLIER_VERSIONS * VERSION_BYTES})
    )
    SELECT pg_backend_pid()
"""


class Appended(NamedTuple):
    """A write that is in the log once its transaction commits."""

    folder: str
    head: Head
    process: int
    """The database's own, which holds that transaction."""


def heads(connection: Connection) -> dict[str, Head]:
    return {name: Head(*rest) for name, *rest in connection.exec_driver_sql(_HEADS)}


def lock(connection: Connection, folder: str, *, wait: bool = True) -> Head:
    """Lock a folder until the transaction ends, and add it if it is new."""
    query = f"{_HEADS} WHERE name = %s FOR UPDATE{'' if wait else ' NOWAIT'}"
    while not (row := connection.exec_driver_sql(query, (folder,)).first()):
        connection.exec_driver_sql(
            "INSERT INTO kernel_folder (name, id, position, mark, floor) VALUES (%s, %s, 0, '', 0)"
            " ON CONFLICT DO NOTHING",
            (folder, secrets.token_hex(8)),
        )
    return Head(*row[1:])


def append(connection: Connection, folder: str, head: Head, files: Mapping[bytes, bytes | None]) -> Appended:
    """Add one write after `head`, under the folder's lock. None deletes a file."""
    new = Head(head.id, head.position + 1, secrets.token_hex(8))
    values = {"folder": folder, "position": new.position, "mark": new.mark, "paths": list(files)}
    values |= {"versions": [*map(version_of, files.values())], "contents": list(files.values())}
    return Appended(folder, new, connection.exec_driver_sql(_APPEND, values).scalar_one())


def has_committed(connection: Connection, write: Appended) -> bool | None:
    """For a write whose connection broke as it committed. None if that cannot be told.

    That is so while its transaction is still open, and once the log has forgotten its place.
    """
    running = "SELECT 1 FROM pg_stat_activity WHERE pid = %s AND backend_xid IS NOT NULL"
    is_open = connection.exec_driver_sql(running, (write.process,)).first()
    floor, mark = floor_and_mark(connection, write.folder, write.head.position)
    if mark == write.head.mark:
        return True
    return None if is_open or write.head.position < floor else False


def floor_and_mark(connection: Connection, folder: str, position: int) -> tuple[int, str | None]:
    """Where the log begins, and the mark of the write at `position` if it is there."""
    query = """SELECT floor, (SELECT mark FROM kernel_log WHERE folder = name AND kernel_log.position = %s)
        FROM kernel_folder WHERE name = %s"""
    row = connection.exec_driver_sql(query, (position, folder)).first()
    return (row[0], row[1]) if row else (0, None)


def changed_since(connection: Connection, folder: str, position: int) -> list[SharedFile]:
    query = """SELECT path, version, earlier, coalesce(octet_length(data), 0) FROM kernel_file
        WHERE folder = %s AND position > %s"""
    return [SharedFile(*row) for row in connection.exec_driver_sql(query, (folder, position))]


def contents(connection: Connection, folder: str, paths: Collection[bytes]) -> dict[bytes, bytes]:
    """Those of `paths` that exist."""
    if not paths:
        return {}
    query = "SELECT path, data FROM kernel_file WHERE folder = %s AND path = ANY(%b) AND data IS NOT NULL"
    return {path: data for path, data in connection.exec_driver_sql(query, (folder, list(paths)))}  # noqa: C416


def folders_with_files(connection: Connection) -> Sequence[str]:
    return connection.scalars(select(File.folder).where(col(File.version).is_not(None)).distinct()).all()


def compact(connection: Connection) -> None:
    """Forget old log entries and deletions. Every other file is there only once already."""
    overgrown = select(Folder.name).where(Folder.position - Folder.floor > KEPT_WRITES + KEPT_WRITES // 10)
    for folder in connection.scalars(overgrown).all():
        connection.exec_driver_sql("BEGIN")
        floor = lock(connection, folder).position - KEPT_WRITES
        connection.execute(update(Folder).where(col(Folder.name) == folder).values(floor=floor))
        connection.execute(
            delete(LogEntry).where(col(LogEntry.folder) == folder, col(LogEntry.position) < floor)
        )
        deleted = col(File.folder) == folder, col(File.position) <= floor, col(File.version).is_(None)
        connection.execute(delete(File).where(*deleted))
        connection.commit()
