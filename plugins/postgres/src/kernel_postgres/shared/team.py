"""Rate limits and revoked tokens, for all replicas."""

import hashlib
from collections.abc import Sequence

from sqlalchemy import Connection
from sqlalchemy.dialects.postgresql import insert
from sqlmodel import select

from kernel_postgres.shared.database import QUICK_SECONDS, Database
from kernel_postgres.shared.tables import RevokedToken

_CONNECTIONS = 3
_NOW = "extract(epoch FROM now())::float8"
# Each call puts off the time at which the allowance is whole again, up to a minute ahead.
_COUNT = f"""
    INSERT INTO kernel_allowance AS old (caller, whole_at) VALUES (%(caller)s, {_NOW} + %(cost)s)
    ON CONFLICT (caller) DO UPDATE SET whole_at = greatest(old.whole_at, {_NOW}) + %(cost)s
    WHERE old.whole_at + %(cost)s <= {_NOW} + 60
    RETURNING 1
"""
_WAIT = f"SELECT whole_at + %(cost)s - {_NOW} - 60 FROM kernel_allowance WHERE caller = %(caller)s"


class SharedTeamStore:
    def __init__(self, url: str) -> None:
        self._database = Database(url, _CONNECTIONS, is_quiet=True)
        self._database.check()

    def count_call(self, caller: str, calls_a_minute: int) -> float:
        name = hashlib.sha256(caller.encode(errors="backslashreplace")).digest()
        values = {"caller": name, "cost": 60 / calls_a_minute}

        def count(connection: Connection) -> float:
            if connection.exec_driver_sql(_COUNT, values).first():
                return 0
            return max(float(connection.exec_driver_sql(_WAIT, values).scalar() or 0), 0.001)

        return self._database.run(count, QUICK_SECONDS)

    def revoke(self, token_id: str) -> None:
        statement = insert(RevokedToken).values(id=token_id).on_conflict_do_nothing()
        self._database.run(lambda connection: connection.execute(statement))

    def revoked(self) -> Sequence[str]:
        self._database.recover()
        return self._database.run(lambda each: each.scalars(select(RevokedToken.id)).all(), QUICK_SECONDS)

    def close(self) -> None:
        self._database.close()


def forget_idle_callers(connection: Connection) -> None:
    connection.exec_driver_sql(f"DELETE FROM kernel_allowance WHERE whole_at < {_NOW} - 60")
