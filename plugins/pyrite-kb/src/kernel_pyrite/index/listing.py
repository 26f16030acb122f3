"""The queries that filter, sort and count entries, built with SQLModel."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any, Literal

from sqlalchemy import ColumnElement, text
from sqlalchemy.dialects import sqlite
from sqlmodel import col, func, select

from kernel_pyrite.index import tables
from kernel_pyrite.index.catalog import VISIBLE, Catalog
from kernel_pyrite.model.entry import Entry, name_key, normal

Order = Literal["title", "updated_at", "created_at", "entry_type", "date", "due_date", "path"]
_DIALECT = sqlite.dialect(paramstyle="named")
_Entry, _Tag = tables.Entry, tables.Tag


@dataclass(frozen=True)
class Selection:
    """Which entries to list. Each condition that is given must hold."""

    kb_name: str | None = None
    entry_type: str | None = None
    status: str | None = None
    assignee: str | None = None
    location: str | None = None
    """A part of it."""
    updated_since: float | None = None
    days: tuple[str, str] | None = None
    """The first and the last date."""
    due_before: str | None = None
    min_importance: int | None = None
    without_type: str | None = None
    without_statuses: Collection[str] = ()

    def conditions(self) -> Iterator[ColumnElement[bool]]:
        if self.kb_name:
            # With a type or a status, their indexes narrow more than that of the knowledge base.
            is_narrow = self.entry_type or self.status
            yield (col(_Entry.kb).concat("") if is_narrow else col(_Entry.kb)) == self.kb_name
        if self.entry_type:
            yield col(_Entry.type) == self.entry_type.strip().lower()
        if self.status:
            yield col(_Entry.status) == normal(self.status)
        if self.assignee:
            yield col(_Entry.assignee) == name_key(self.assignee)
        yield from self._ranges()

    def _ranges(self) -> Iterator[ColumnElement[bool]]:
        if self.location:
            yield func.instr(_Entry.location, name_key(self.location)) > 0
        if self.updated_since is not None:
            yield col(_Entry.updated) >= self.updated_since
        if self.days:
            yield col(_Entry.day).between(*self.days)
        if self.due_before:
            yield (col(_Entry.due) > "") & (col(_Entry.due) < self.due_before)
        if self.min_importance is not None:
            yield col(_Entry.importance) >= self.min_importance
        if self.without_type:
            yield col(_Entry.type) != self.without_type
        if self.without_statuses:
            yield col(_Entry.status).not_in(list(self.without_statuses))


class Listing:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog

    def count(self, selection: Selection) -> int:
        return int(self._rows(select(func.count()).select_from(_Entry).where(*selection.conditions()))[0][0])

    def keys(
        self,
        selection: Selection,
        order: Order,
        descending: bool = False,
        limit: int | None = None,
        offset: int = 0,
    ) -> list[int]:
        column = _sort_column(order)
        statement = select(_Entry.key).where(*selection.conditions()).limit(limit).offset(offset)
        statement = statement.order_by(column.desc() if descending else column, _Entry.kb, _Entry.path)
        return [key for (key,) in self._rows(statement)]

    def recent(self, kb_name: str, limit: int) -> list[Entry]:
        return self._catalog.entries(self.keys(Selection(kb_name), "updated_at", True, limit))

    def type_counts(self, kb_name: str | None) -> list[tuple[str, int]]:
        statement = (
            select(_Entry.type, func.count()).where(*Selection(kb_name).conditions()).group_by(_Entry.type)
        )
        return self._rows(statement.order_by(func.count().desc(), _Entry.type))

    def tag_counts(self, kb_name: str | None, prefix: str = "") -> list[tuple[str, int]]:
        """The commonest first. Tags that differ only in letter case count as one."""
        statement = select(func.min(_Tag.tag), func.count()).group_by(_Tag.folded)
        statement = statement.where(func.instr(_Tag.folded, name_key(prefix.removeprefix("#"))) == 1)
        if kb_name:
            statement = statement.where(_Tag.kb == kb_name)
        return self._rows(statement.order_by(func.count().desc(), _Tag.folded))

    def ids_containing(self, part: str, limit: int) -> list[str]:
        """Those that begin with it come first."""
        place = func.instr(func.lower(_Entry.id), part.lower())
        statement = select(_Entry.id).distinct().where(place > 0).order_by(place > 1, _Entry.id).limit(limit)
        return [entry_id for (entry_id,) in self._rows(statement)]

    def _rows(self, statement: Any) -> list[Any]:
        scoped = statement.where(text(f"+kb {VISIBLE}").bindparams(visible=""))
        compiled = scoped.compile(dialect=_DIALECT, compile_kwargs={"render_postcompile": True})
        return self._catalog.rows(str(compiled), **compiled.params)


def _sort_column(order: Order) -> Any:
    names = {
        "updated_at": "updated",
        "created_at": "created",
        "entry_type": "type",
        "date": "day",
        "due_date": "due",
    }
    return (
        col(_Entry.title).collate("NOCASE") if order == "title" else getattr(_Entry, names.get(order, order))
    )
