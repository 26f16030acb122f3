"""Tools that list entries and tags."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Any, Literal

from kernel import ValidationFailed, current_call, tool
from kernel.kit.paging import Limit, Offset, capped, page, page_of, without_unset
from kernel_pyrite import serializers
from kernel_pyrite.model.entry import name_key
from kernel_pyrite.model.times import asked_day, instant_of, today
from kernel_pyrite.tools.arguments import AnyKb, Fields, Filled

if TYPE_CHECKING:
    from kernel_pyrite.library import Library
    from kernel_pyrite.reader import ScopedReader, Where

_SORTS = {"title": "e.title COLLATE NOCASE", "updated_at": "e.updated", "created_at": "e.created"}
_NEWEST = "e.updated DESC"
_FINISHED = "('done', 'failed', 'cancelled', 'wont_do', 'retired')"
_TREE_DEPTH = 12


def _entries(
    reader: ScopedReader,
    kb_name: str | None,
    where: Where,
    order: str,
    limit: int,
    offset: int,
    fields: list[str] | None,
) -> dict[str, Any]:
    limit, with_bodies = capped(limit), not fields or "body" in fields
    found = reader.select(where, order, limit, offset, bodies=with_bodies)
    rows = serializers.project([serializers.row(reader, entry, body=with_bodies) for entry in found], fields)
    return page_of("entries", rows, reader.count(where), limit, offset) | reader.skipped(kb_name)


def warn_of_unread_dates(reader: ScopedReader, kb_name: str | None, column: str) -> None:
    if count := reader.count(reader.where(kb_name).add(f"e.{column} = ''")):
        current_call().warn(f"{count} left out for a date that cannot be read. kb_qa_validate names them.")


def _filled(value: str, field: str) -> str:
    if not value.strip():
        raise ValidationFailed(f"{field} is blank.", suggestion="Give a value.", field=field, value=value)
    return name_key(value)


@tool(tier="read", common=True)
def kb_list_entries(
    library: Library,
    kb_name: AnyKb = None,
    entry_type: str | None = None,
    tag: str | None = None,
    sort_by: Literal["title", "updated_at", "created_at", "entry_type"] = "updated_at",
    sort_order: Literal["asc", "desc"] = "desc",
    limit: Limit = 50,
    offset: Offset = 0,
    fields: Fields = None,
) -> dict[str, Any]:
    """List entries. Give fields, such as ["title"], to leave the bodies out."""
    reader = library.read()
    order = f"{_SORTS.get(sort_by, 'e.type')} {sort_order}"
    return _entries(reader, kb_name, reader.where(kb_name, entry_type, tag=tag), order, limit, offset, fields)


@tool(tier="read")
def kb_recent(
    library: Library,
    kb_name: AnyKb = None,
    entry_type: str | None = None,
    since: Annotated[str | None, "An ISO date or time."] = None,
    limit: Limit = 20,
    offset: Offset = 0,
    fields: Fields = None,
) -> dict[str, Any]:
    """The entries changed last, newest first."""
    reader = library.read()
    where = reader.where(kb_name, entry_type)
    if since:
        where.add("e.updated >= ?", instant_of(since) or instant_of(asked_day(since, "since")))
    return _entries(reader, kb_name, where, _NEWEST, limit, offset, fields)


@tool(tier="read")
def kb_timeline(
    library: Library,
    date_from: str | None = None,
    date_to: str | None = None,
    min_importance: int = 1,
    kb_name: AnyKb = None,
    limit: Limit = 50,
    offset: Offset = 0,
) -> dict[str, Any]:
    """Dated entries of any type, oldest first. Dates are YYYY-MM-DD."""
    reader, limit = library.read(), capped(limit)
    first = asked_day(date_from, "date_from") if date_from else "0"
    last = asked_day(date_to, "date_to", last=True) if date_to else "9999-12-31"
    where = reader.where(kb_name).add("e.day BETWEEN ? AND ? AND e.type != 'qa_assessment'", first, last)
    if min_importance > 1:
        where.add("e.importance >= ?", min_importance)
    warn_of_unread_dates(reader, kb_name, "day")
    events = [
        serializers.ref(entry)
        | {"date": entry.text("date"), "importance": entry.importance}
        | without_unset({name: entry.text(name) for name in ("location", "summary")})
        for entry in reader.select(where, "e.day", limit, offset)
    ]
    return page_of("events", events, reader.count(where), limit, offset) | reader.skipped(kb_name)


def tag_counts(reader: ScopedReader, kb_name: str | None, prefix: str = "") -> list[tuple[str, int]]:
    name, start = kb_name and reader.kb(kb_name).name, name_key(prefix.removeprefix("#"))
    sql = "SELECT min(tag), count(*) FROM tag WHERE kb = coalesce(?, kb) AND instr(folded, ?) = 1 GROUP BY folded"
    return reader.rows(f"{sql} ORDER BY 2 DESC, folded", name or None, start)


@tool(tier="read")
def kb_tags(
    library: Library,
    kb_name: AnyKb = None,
    prefix: str = "",
    tree: Annotated[bool, "Nest them at each /."] = False,
    limit: Limit = 100,
    offset: Offset = 0,
) -> dict[str, Any]:
    """Tags with their counts, the commonest first."""
    reader = library.read()
    counts = tag_counts(reader, kb_name, prefix)
    items = _tree(counts) if tree else [{"tag": tag, "count": count} for tag, count in counts]
    paged = page("tree" if tree else "tags", items, limit, offset)
    return {"tag_count": paged["count"], **paged, **reader.skipped(kb_name)}


def _tree(counts: list[tuple[str, int]]) -> list[dict[str, Any]]:
    roots: list[dict[str, Any]] = []
    nodes: dict[str, dict[str, Any]] = {}
    for tag, count in counts:
        siblings, parts = roots, tag.split("/", _TREE_DEPTH)
        for depth, name in enumerate(parts, 1):
            if (path := "/".join(parts[:depth])) not in nodes:
                nodes[path] = {"name": name, "full_path": path, "count": 0, "children": []}
                siblings.append(nodes[path])
            siblings = nodes[path]["children"]
        nodes[tag]["count"] = count
    return roots


@tool(tier="read")
def kb_find_by_status(
    library: Library,
    status: Filled,
    entry_type: str | None = None,
    kb_name: AnyKb = None,
    limit: Limit = 50,
    offset: Offset = 0,
    fields: Fields = None,
) -> dict[str, Any]:
    """Entries with a status."""
    reader = library.read()
    where = reader.where(kb_name, entry_type, _filled(status, "status"))
    return {"status": status} | _entries(reader, kb_name, where, _NEWEST, limit, offset, fields)


@tool(tier="read")
def kb_find_by_assignee(
    library: Library,
    assignee: Filled,
    status: str | None = None,
    kb_name: AnyKb = None,
    limit: Limit = 50,
    offset: Offset = 0,
    fields: Fields = None,
) -> dict[str, Any]:
    """Entries assigned to someone."""
    reader = library.read()
    where = reader.where(kb_name, status=status).add("e.assignee = ?", _filled(assignee, "assignee"))
    return {"assignee": assignee} | _entries(reader, kb_name, where, _NEWEST, limit, offset, fields)


@tool(tier="read")
def kb_find_by_location(
    library: Library,
    location: Filled,
    kb_name: AnyKb = None,
    limit: Limit = 50,
    offset: Offset = 0,
    fields: Fields = None,
) -> dict[str, Any]:
    """Entries whose location holds this text."""
    reader = library.read()
    where = reader.where(kb_name).add("instr(e.location, ?) > 0", _filled(location, "location"))
    return {"location": location} | _entries(reader, kb_name, where, _NEWEST, limit, offset, fields)


@tool(tier="read")
def kb_find_overdue(
    library: Library,
    as_of: Annotated[str | None, "Default: today."] = None,
    kb_name: AnyKb = None,
    limit: Limit = 50,
    offset: Offset = 0,
    fields: Fields = None,
) -> dict[str, Any]:
    """Unfinished entries past their due_date, the earliest first."""
    reader, day = library.read(), asked_day(as_of, "as_of") if as_of else today()
    where = reader.where(kb_name).add(f"e.due > '' AND e.due < ? AND e.status NOT IN {_FINISHED}", day)
    warn_of_unread_dates(reader, kb_name, "due")
    return {"as_of": day} | _entries(reader, kb_name, where, "e.due", limit, offset, fields)


TOOLS = [
    *(kb_list_entries, kb_recent, kb_timeline, kb_tags),
    *(kb_find_by_status, kb_find_by_assignee, kb_find_by_location, kb_find_overdue),
]
