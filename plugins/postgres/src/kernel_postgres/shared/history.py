"""The write calls of all replicas, with the bytes before and after, for `history` and `undo`."""

import json
import zlib
from collections.abc import Collection, Sequence

from sqlalchemy import Connection
from sqlmodel import col, select

from kernel.kit.journal import MAX_CALLS
from kernel.kit.storage import MAX_BYTES, Record
from kernel_postgres.model import FileChange
from kernel_postgres.shared.tables import Call, CallChange

_STORED = ("id", "at", "who", "scopes", "server", "tool", "tier", "undoes", "client", "agent")
_ADD = """
    WITH made AS (
        INSERT INTO kernel_call AS old (id, record, folders, size) VALUES (%(id)s, %(record)s, %(names)s, %(size)s)
        ON CONFLICT (id) DO UPDATE SET
            size = old.size + excluded.size, folders = ARRAY(SELECT DISTINCT unnest(old.folders || excluded.folders))
    )
    INSERT INTO kernel_change (call, folder, path, mode, before, after)
    SELECT %(id)s, * FROM unnest(
        %(folders)s::text[], %(paths)b::bytea[], %(modes)s::int[], %(before)b::bytea[], %(after)b::bytea[]
    )
"""
_TRIM = """
    DELETE FROM kernel_call WHERE number IN (
        SELECT number FROM kernel_call WHERE number <= (
            SELECT max(number) FROM (
                SELECT number, count(*) OVER newer AS calls, sum(size) OVER newer AS bytes FROM kernel_call
                WINDOW newer AS (ORDER BY number DESC)
            ) AS totals WHERE calls > %s OR (bytes > %s AND calls > 1)
        ) FOR UPDATE SKIP LOCKED
    )
"""


def add(connection: Connection, record: Record, changes: Sequence[FileChange]) -> None:
    """In the transaction of the write itself. A call may add to its record several times."""
    before, after = [_pack(each.before) for each in changes], [_pack(each.after) for each in changes]
    folders = [each.folder for each in changes]
    values = {
        "id": record.id,
        "record": json.dumps({name: getattr(record, name) for name in _STORED}),
        "names": sorted(set(folders)),
        "size": sum(len(data) for data in (*before, *after) if data),
        "folders": folders,
        "paths": [each.path for each in changes],
        "modes": [each.mode for each in changes],
    }
    connection.exec_driver_sql(_ADD, values | {"before": before, "after": after})


def records(connection: Connection, folders: Collection[str]) -> list[Record]:
    """The calls that changed only these folders, the newest first."""
    rows = connection.execute(select(Call.record, Call.folders).order_by(col(Call.number).desc()))
    return [Record(**json.loads(text)) for text, names in rows if all(name in folders for name in names)]


def changes(connection: Connection, call_id: str) -> list[FileChange]:
    query = select(CallChange).where(CallChange.call == call_id).order_by(col(CallChange.number))
    return [
        FileChange(row.folder, row.path, _unpack(row.before), _unpack(row.after), row.mode)
        for row in connection.execute(query)
    ]


def trim(connection: Connection) -> None:
    connection.exec_driver_sql(_TRIM, (MAX_CALLS, MAX_BYTES))


def _pack(data: bytes | None) -> bytes | None:
    return None if data is None else zlib.compress(data, 1)


def _unpack(data: bytes | None) -> bytes | None:
    return None if data is None else zlib.decompress(data)
