"""The tool that filters, sorts and counts entries by any field."""

from __future__ import annotations

from bisect import bisect_right
from typing import TYPE_CHECKING, Annotated, Any, Literal, cast

from kernel import ValidationFailed, tool
from kernel.kit.paging import Limit, Offset, capped, page, without_unset
from kernel_pyrite import serializers
from kernel_pyrite.tools.arguments import AnyKb, Fields, Where
from kernel_pyrite.tools.listing import Page

if TYPE_CHECKING:
    from kernel_pyrite.index.listing import Order
    from kernel_pyrite.library import Library
    from kernel_pyrite.model.entry import Entry
    from kernel_pyrite.reader import ScopedReader

_COLUMNS = ("title", "updated_at", "created_at", "entry_type")
_MOST_ITEMS, _LONGEST_ITEM = 100, 300
_MOST_OF_ANY_TYPE = 20


@tool(tier="read", common=True)
def kb_list_entries(
    library: Library,
    kb_name: AnyKb = None,
    entry_type: str | None = None,
    tag: str | None = None,
    sort_by: Annotated[str, "Any field."] = "updated_at",
    sort_order: Literal["asc", "desc"] = "desc",
    limit: Limit = 50,
    offset: Offset = 0,
    fields: Fields = None,
    where: Where = None,
    folder: str | None = None,
    count_by: Annotated[str | None, "Count the entries by this field instead."] = None,
    open_items: Annotated[bool, "List their `- [ ]` items."] = False,
) -> dict[str, Any]:
    """List entries. Give fields, such as ["title"], to leave the bodies out."""
    from kernel_pyrite.index.fields import FieldIndex
    from kernel_pyrite.model.fields.where import HAS_OPEN_ITEMS, conditions_of, equal, in_folder

    reader, descending = library.read(), sort_order == "desc"
    wanted = Page(reader, kb_name, limit, offset, fields)
    conditions = [*conditions_of(where), *in_folder(folder), *equal("tags", tag)]
    if open_items:
        conditions.append(HAS_OPEN_ITEMS)
    if not sort_by.strip():
        raise ValidationFailed("sort_by is blank.", suggestion="Name a field.", field="sort_by")
    has_listed_types = entry_type and any(kb.conventions.is_vault for kb in reader.chosen(kb_name))
    unmerged = _unmerged(reader, kb_name, entry_type) if not (conditions or count_by or offset) else {}
    if not (conditions or count_by or has_listed_types) and sort_by in _COLUMNS:
        return wanted.entries(cast("Order", sort_by), descending, entry_type=entry_type) | unmerged
    index = FieldIndex(reader.catalog, reader.name_of(kb_name))
    keys = index.matching([*conditions, *equal("type", entry_type)])
    total = index.size(keys)
    if count_by:
        counts, having = index.counts(keys, count_by)
        paged = page("counts", [{"value": value, "count": n} for value, n in counts], capped(limit), offset)
        return paged | {"total_entries": total, "without_value": total - having} | reader.skipped(kb_name)
    ordered = index.in_order(keys, sort_by, descending, offset + capped(limit))[offset:]
    found = reader.catalog.entries(ordered, bodies=wanted.has_bodies or open_items)
    if not open_items:
        return wanted.rows(found, total) | unmerged
    rows = [serializers.row(reader.kbs[entry.kb_name], entry) for entry in found]
    rows = serializers.project(rows, fields or ["title"])
    return wanted.of("entries", [row | _items(entry) for row, entry in zip(rows, found, strict=True)], total)


def _unmerged(reader: ScopedReader, kb_name: str | None, entry_type: str | None) -> dict[str, Any]:
    """The entries that only other worktrees have. The index lacks them, so they are listed apart."""
    found = reader.unmerged(kb_name, entry_type=entry_type)
    return serializers.first(
        "unmerged", found, _MOST_ITEMS if entry_type else _MOST_OF_ANY_TYPE, serializers.ref
    )


def _items(entry: Entry) -> dict[str, Any]:
    from kernel_pyrite.model import sections
    from kernel_pyrite.model.vault import inline

    items, named = inline.open_items(entry.body), sections.named(inline.markdown_of(entry.body))
    shown = []
    for place, text in items[:_MOST_ITEMS]:
        above = bisect_right(named, place, key=lambda each: each[1].heading.start)
        text = text if len(text) <= _LONGEST_ITEM else text[:_LONGEST_ITEM] + "…"
        shown.append(without_unset({"text": text, "section": named[above - 1][0] if above else ""}))
    return {"open_items": shown} | ({"open_item_count": len(items)} if len(items) > _MOST_ITEMS else {})


TOOLS = [kb_list_entries]
