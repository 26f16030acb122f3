"""The database's tables. They are a stored format: a change needs a new `FORMAT`, a migration and a fixture."""

from sqlalchemy import ARRAY, BigInteger, Connection, Double, Index, Text, func, insert
from sqlalchemy.orm import registry
from sqlmodel import Field, SQLModel, select

from kernel import NotConfigured

FORMAT = 1
_CREATION_LOCK = 0x6B65726E656C


class Table(SQLModel, registry=registry()):
    """A registry of our own, since another pack in the process may use SQLModel too."""


class Format(Table, table=True):
    __tablename__ = "kernel_format"
    version: int = Field(primary_key=True, sa_column_kwargs={"autoincrement": False})


class Folder(Table, table=True):
    """A writer locks this row."""

    __tablename__ = "kernel_folder"
    name: str = Field(primary_key=True)
    id: str
    """Random, so that a folder which was made again does not pass for the old one."""
    position: int = Field(sa_type=BigInteger)
    """How many writes there have been."""
    mark: str
    """That of the latest write."""
    floor: int = Field(sa_type=BigInteger)
    """The log and the deletions before this position are forgotten."""


class LogEntry(Table, table=True):
    __tablename__ = "kernel_log"
    folder: str = Field(primary_key=True)
    position: int = Field(primary_key=True, sa_type=BigInteger)
    mark: str
    """Random, so that a replica notices a database that has gone back to a backup and on from there."""


class File(Table, table=True):
    """The log's content. A write replaces the row, so each file is there once."""

    __tablename__ = "kernel_file"
    __table_args__ = (Index("kernel_file_position", "folder", "position"),)
    folder: str = Field(primary_key=True)
    path: bytes = Field(primary_key=True)
    position: int = Field(sa_type=BigInteger)
    version: bytes | None
    """A hash of `data`. Both are null for a deleted file."""
    earlier: bytes
    """Its versions before, joined, the newest first. They tell a stale clone from an edit."""
    data: bytes | None


class Call(Table, table=True):
    __tablename__ = "kernel_call"
    number: int = Field(primary_key=True, sa_type=BigInteger)
    id: str = Field(unique=True)
    record: str
    """JSON."""
    folders: list[str] = Field(sa_type=ARRAY(Text))
    size: int = Field(sa_type=BigInteger)


class CallChange(Table, table=True):
    __tablename__ = "kernel_change"
    number: int = Field(primary_key=True, sa_type=BigInteger)
    call: str = Field(foreign_key="kernel_call.id", ondelete="CASCADE", index=True)
    folder: str
    path: bytes
    mode: int | None
    before: bytes | None
    after: bytes | None


class Allowance(Table, table=True):
    """Unlogged, so that counting a call waits for no disk. A crash of the database gives everyone a new minute."""

    __tablename__ = "kernel_allowance"
    __table_args__ = ({"prefixes": ["UNLOGGED"]},)
    caller: bytes = Field(primary_key=True)
    whole_at: float = Field(sa_type=Double)
    """When the caller's allowance is whole again, by the database's clock."""


class RevokedToken(Table, table=True):
    __tablename__ = "kernel_revoked_token"
    id: str = Field(primary_key=True)


def prepare(connection: Connection) -> None:
    """Make the tables in a new database, and refuse one of a later format."""
    if not _is_made(connection):
        connection.exec_driver_sql("BEGIN")
        connection.execute(select(func.pg_advisory_xact_lock(_CREATION_LOCK)))  # replicas start together
        Table.metadata.create_all(connection)
        if connection.scalar(select(Format.version)) is None:
            connection.execute(insert(Format).values(version=FORMAT))
        connection.commit()
    if (found := connection.scalar(select(Format.version))) != FORMAT:
        raise NotConfigured(
            f"The database is of format {found}, and this pack reads format {FORMAT}.",
            suggestion="Upgrade mcp-kernel-postgres on this replica.",
        )


def _is_made(connection: Connection) -> bool:
    return connection.exec_driver_sql("SELECT to_regclass('kernel_format')").scalar() is not None
