"""The catalog's schema. After a change here, or in what is parsed into it, raise `generation.LAYOUT`."""

import sqlite3

from sqlalchemy import BLOB, Index, StaticPool
from sqlalchemy.exc import DBAPIError
from sqlalchemy.orm import registry
from sqlmodel import Field, SQLModel, create_engine


class Table(SQLModel, registry=registry()):
    """A registry of our own, since another pack in the process may use SQLModel too."""


class Folder(Table, table=True):
    kb: str = Field(primary_key=True)
    path: str
    """With the conventions by which its files were read."""
    language: str
    is_vault: bool
    """These two shape the full text. The server that writes it may not have seen the latest kb.yaml."""
    stamp: int
    """The folder's stamp when the catalog last agreed with it."""
    indexed_at: str


class File(Table, table=True):
    """Every markdown file. It is either an entry or has a `problem`."""

    key: int = Field(primary_key=True)
    kb: str
    path: str
    signature: int
    """0 if the file was too fresh to tell a later change by its times."""
    version: str
    saved: float
    claimed_id: str = Field(index=True)
    claim_rank: int
    """Of files that claim one id, the lowest keeps it."""
    problem: str | None
    line: int | None
    notes: str | None
    """What was odd but could be read, as a JSON list."""
    encoding: str | None

    __table_args__ = (
        Index("file_listing", "kb", "path", "signature"),
        Index("file_problem", "problem", "kb"),
    )


class Entry(Table, table=True):
    key: int = Field(primary_key=True)
    kb: str
    id: str = Field(index=True)
    type: str
    title: str
    path: str
    version: str
    created_at: str
    updated_at: str
    created: float
    updated: float = Field(index=True)
    status: str = Field(index=True)
    assignee: str = Field(index=True)
    location: str
    importance: float
    day: str | None = Field(index=True)
    """None without a date, and "" with one that cannot be read. So is `due`."""
    due: str | None = Field(index=True)
    fields: str
    body_tags: str | None
    """As a JSON list."""

    __table_args__ = (
        Index("entry_type", "type", "kb"),
        Index("entry_listing", "kb", "updated"),
        Index("entry_ref", "key", "kb", "id", "title", "type", "path"),  # all that a link shows of an entry
    )


class Text(Table, table=True):
    number: int | None = Field(default=None, primary_key=True)
    key: int = Field(index=True)
    headings: str
    """As a JSON list: the byte at which each section starts, and its name."""
    body: str


class FieldValue(Table, table=True):
    """See `model.fields.values`."""

    __tablename__ = "field"
    name: str = Field(primary_key=True)
    value: bytes = Field(primary_key=True, sa_type=BLOB)
    """A number or a text. SQLite converts nothing in a column of this type."""
    kb: str = Field(primary_key=True)
    key: int = Field(primary_key=True)
    shown: str | None
    is_first: bool
    """True for one shown value of each field of an entry, so that a sum counts the entries that have the field."""

    __table_args__ = (Index("field_of_entry", "key"), {"sqlite_with_rowid": False})


class Tag(Table, table=True):
    key: int = Field(primary_key=True)
    folded: str = Field(primary_key=True)
    kb: str
    tag: str

    __table_args__ = (Index("tag_count", "folded", "kb", "tag"), {"sqlite_with_rowid": False})


class Name(Table, table=True):
    """What a link may call an entry."""

    name: str = Field(primary_key=True)
    key: int = Field(primary_key=True, index=True)
    kb: str
    rank: int

    __table_args__ = ({"sqlite_with_rowid": False},)


class Link(Table, table=True):
    """Links are resolved when they are read, so no row depends on another file."""

    key: int = Field(primary_key=True)
    position: int = Field(primary_key=True)
    kb: str
    target_kb: str
    target: str
    name: str = Field(index=True)
    relation: str
    note: str
    optional: bool
    stated: str
    """The relation that a body gives a wikilink, as in `- refines [[id]]`."""
    sections: str
    """One a line."""

    __table_args__ = ({"sqlite_with_rowid": False},)


class Mention(Table, table=True):
    """A path of the project that an entry names."""

    key: int = Field(primary_key=True)
    path: str = Field(primary_key=True, index=True)
    kb: str
    declared: bool

    __table_args__ = ({"sqlite_with_rowid": False},)


class Pending(Table, table=True):
    """Files that the full text has yet to catch up with."""

    number: int | None = Field(default=None, primary_key=True)
    key: int

    __table_args__ = ({"sqlite_autoincrement": True},)


def create(connection: sqlite3.Connection) -> None:
    engine = create_engine("sqlite://", creator=lambda: connection, poolclass=StaticPool)
    try:
        Table.metadata.create_all(engine)
    except DBAPIError as error:
        raise error.orig or error from None
