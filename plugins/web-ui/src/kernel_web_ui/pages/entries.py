"""Many entries: as a table, by tag and by date."""

import re
from itertools import groupby
from typing import Any

from kernel import ValidationFailed
from kernel_web_ui.api import Page, Redirect, Visit
from kernel_web_ui.pages import links
from kernel_web_ui.render.templates import TEMPLATES

OPERATORS = {
    "is": "is",
    "not": "is not",
    "gte": "at least",
    "lte": "at most",
    "has": "is set",
    "lacks": "is empty",
}
_FIXED = ("title", "entry_type", "tags", "updated_at")
_OTHERS = (
    "status", "date", "assignee", "priority", "due_date", "location", "summary", "importance", "created_at",
)  # fmt: skip


def _shared(visit: Visit) -> dict[str, Any]:
    kbs = links.knowledge_bases(visit)
    return {"kbs": kbs, "kb": visit.text("kb") or None, "writable": links.writable(visit, kbs)}


def _filters(visit: Visit) -> list[tuple[str, str, str]]:
    """Each is in the address as `operator:field=value`."""
    found = []
    for written in visit.query.get("where", ()):
        operator, _, rest = written.partition(":")
        name, _, value = rest.partition("=")
        if operator not in OPERATORS or not name:
            raise ValidationFailed(
                f"{written[:100]!r} is not a filter.", suggestion="Write it as is:status=done."
            )
        found.append((operator, name, value))
    return found


def _where(filters: list[tuple[str, str, str]]) -> dict[str, Any]:
    where: dict[str, dict[str, Any]] = {}
    for operator, name, value in filters:
        wanted = where.setdefault(name, {})
        if operator in ("is", "not"):
            wanted.setdefault("in" if operator == "is" else "not", []).append(value)
        else:
            wanted |= {operator: value} if operator in ("gte", "lte") else {"exists": operator == "has"}
    return where


def _table(visit: Visit) -> dict[str, Any] | Redirect:
    if name := visit.text("field"):
        return _with_field(visit, name)
    shared, filters, sort = _shared(visit), _filters(visit), visit.text("sort", "updated_at")
    order = visit.text("order", "desc" if sort == "updated_at" else "asc")
    chosen = {"kb_name": shared["kb"], "tag": visit.text("tag") or None, "where": _where(filters) or None}
    listed = visit.call(
        "kb_list_entries",
        **chosen,
        entry_type=visit.text("type") or None,
        sort_by=sort,
        sort_order=order,
        offset=visit.number("offset"),
        fields=[*_FIXED, *_OTHERS, "metadata"],
    )
    rows = [row.pop("metadata") | row for row in listed["entries"]]
    usual = [name for name in ("status", "date") if any(name in row for row in rows)]
    added = [*usual, *visit.query.get("column", ()), *(name for _, name, _ in filters), sort]
    types = visit.call("kb_list_entries", **chosen, count_by="type", limit=200)["counts"]
    return shared | {
        "listed": listed,
        "rows": rows,
        "elsewhere": _elsewhere(visit, shared["kb"])
        if chosen["tag"] or filters or visit.number("offset")
        else listed,
        "columns": [name for name in dict.fromkeys(added) if name not in _FIXED],
        "field_names": sorted({name for row in rows for name in row} - {"id", "kb_name"}),
        "types": types,
        "filters": filters,
        "operators": OPERATORS,
        "sort": sort,
        "order": order,
    }


def _elsewhere(visit: Visit, kb: str | None) -> Any:
    """Only the first page of a list without filters names the entries of other worktrees."""
    return visit.call(
        "kb_list_entries", kb_name=kb, entry_type=visit.text("type") or None, limit=1, fields=["title"]
    )


def _with_field(visit: Visit, name: str) -> Redirect:
    """With no value to compare, the field is only shown."""
    operator, value = visit.text("operator", "is"), visit.text("value")
    is_filter = value or operator in ("has", "lacks")
    key, added = ("where", f"{operator}:{name}={value}") if is_filter else ("column", name)
    kept = list(dict.fromkeys([*visit.query.get(key, ()), added]))
    return Redirect(visit.here(field=None, operator=None, value=None, **{key: kept}))


def _tags(visit: Visit) -> dict[str, Any]:
    shared = _shared(visit)
    listed = visit.call(
        "kb_tags", kb_name=shared["kb"], prefix=visit.text("prefix"), limit=200, offset=visit.number("offset")
    )
    return shared | {"listed": listed}


def _timeline(visit: Visit) -> dict[str, Any]:
    shared = _shared(visit)
    days = {"date_from": visit.text("from") or None, "date_to": visit.text("to") or None}
    listed = visit.call("kb_timeline", kb_name=shared["kb"], **days, limit=100, offset=visit.number("offset"))
    years = [
        (year, list(each)) for year, each in groupby(listed["events"], lambda event: _year(event["date"]))
    ]
    return shared | {"listed": listed, "years": years}


def _year(written: str) -> str:
    """The year of a date in any spelling."""
    found = re.search(r"\d{4}", written)
    return found[0] if found else written


PAGES = [
    Page("entries", "Entries", TEMPLATES / "entries.html", _table, needs="kb_list_entries"),
    Page("tags", "Tags", TEMPLATES / "tags.html", _tags, needs="kb_tags", under="entries"),
    Page(
        "timeline", "Timeline", TEMPLATES / "timeline.html", _timeline, needs="kb_timeline", under="entries"
    ),
]
