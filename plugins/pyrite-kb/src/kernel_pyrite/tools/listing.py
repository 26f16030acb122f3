"""Tools that list entries by one of the usual fields, and tags."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

from kernel import ValidationFailed, current_call, tool
from kernel.kit.paging import Limit, Offset, capped, page, page_of, without_unset
from kernel_pyrite import serializers
from kernel_pyrite.model.entry import Entry
from kernel_pyrite.model.times import asked_day, instant_of, today
from kernel_pyrite.model.workflow import FINISHED
from kernel_pyrite.tools.arguments import AnyKb, Fields, Filled

if TYPE_CHECKING:
    from kernel_pyrite.index.listing import Listing, Order
    from kernel_pyrite.library import Library
    from kernel_pyrite.reader import ScopedReader

_TREE_DEPTH = 12


def listing_of(reader: ScopedReader) -> Listing:
    from kernel_pyrite.index.listing import Listing

    return Listing(reader.catalog)


@dataclass(frozen=True)
class Page:
    """The arguments that every listing takes."""

    reader: ScopedReader
    kb_name: str | None
    limit: int
    offset: int
    fields: list[str] | None = None

    def select(
        self, order: Order, descending: bool, bodies: bool, **conditions: Any
    ) -> tuple[list[Entry], int]:
        """The entries of the page, and how many there are in all."""
        from kernel_pyrite.index.listing import Selection

        listing = listing_of(self.reader)
        selection = Selection(self.reader.name_of(self.kb_name), **conditions)
        keys = listing.keys(selection, order, descending, capped(self.limit), self.offset)
        return self.reader.catalog.entries(keys, bodies=bodies), listing.count(selection)

    def of(self, key: str, rows: list[dict[str, Any]], total: int) -> dict[str, Any]:
        return page_of(key, rows, total, capped(self.limit), self.offset) | self.reader.skipped(self.kb_name)

    def entries(
        self, order: Order = "updated_at", descending: bool = True, **conditions: Any
    ) -> dict[str, Any]:
        return self.rows(*self.select(order, descending, self.has_bodies, **conditions))

    @property
    def has_bodies(self) -> bool:
        return not self.fields or "body" in self.fields

    def rows(self, found: list[Entry], total: int) -> dict[str, Any]:
        rows = [
            serializers.row(self.reader.kbs[entry.kb_name], entry, body=self.has_bodies) for entry in found
        ]
        return self.of("entries", serializers.project(rows, self.fields), total)


def warn_of_unread_dates(reader: ScopedReader, kb_name: str | None, column: str) -> None:
    if count := reader.catalog.count_unread_dates(reader.name_of(kb_name), column):
        current_call().warn(f"{count} left out for a date that cannot be read. kb_qa_validate names them.")


def _filled(value: str, field: str) -> str:
    if not value.strip():
        raise ValidationFailed(f"{field} is blank.", suggestion="Give a value.", field=field, value=value)
    return value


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
    wanted = Page(library.read(), kb_name, limit, offset, fields)
    start = instant_of(since) or instant_of(asked_day(since, "since")) if since else None
    return wanted.entries(entry_type=entry_type, updated_since=start)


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
    wanted = Page(library.read(), kb_name, limit, offset)
    first = asked_day(date_from, "date_from") if date_from else "0"
    last = asked_day(date_to, "date_to", last=True) if date_to else "9999-12-31"
    least = min_importance if min_importance > 1 else None
    found, total = wanted.select(
        "date", False, False, days=(first, last), min_importance=least, without_type="qa_assessment"
    )
    warn_of_unread_dates(wanted.reader, kb_name, "day")
    events = [
        serializers.ref(entry)
        | {"date": entry.text("date"), "importance": entry.importance}
        | without_unset({name: entry.text(name) for name in ("location", "summary")})
        for entry in found
    ]
    return wanted.of("events", events, total)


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
    counts = listing_of(reader).tag_counts(kb_name and reader.kb(kb_name).name, prefix)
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
    wanted = Page(library.read(), kb_name, limit, offset, fields)
    return {"status": status} | wanted.entries(entry_type=entry_type, status=_filled(status, "status"))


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
    wanted = Page(library.read(), kb_name, limit, offset, fields)
    return {"assignee": assignee} | wanted.entries(status=status, assignee=_filled(assignee, "assignee"))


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
    wanted = Page(library.read(), kb_name, limit, offset, fields)
    return {"location": location} | wanted.entries(location=_filled(location, "location"))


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
    settled = [word for each in reader.vocabulary.workflows.values() for word in each.words_for(each.settled)]
    warn_of_unread_dates(reader, kb_name, "due")
    wanted = Page(reader, kb_name, limit, offset, fields)
    return {"as_of": day} | wanted.entries(
        "due_date", False, due_before=day, without_statuses={*FINISHED, "failed", *settled}
    )


TOOLS = [
    *(kb_recent, kb_timeline, kb_tags),
    *(kb_find_by_status, kb_find_by_assignee, kb_find_by_location, kb_find_overdue),
]
