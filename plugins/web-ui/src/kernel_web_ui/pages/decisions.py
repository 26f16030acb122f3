"""Decisions and memories, with their status and what supersedes what."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from kernel_web_ui.api import Page, Redirect, Visit, url
from kernel_web_ui.pages import links
from kernel_web_ui.render.templates import TEMPLATES

Row = dict[str, Any]
_AT_ONCE, _MOST_CHECKED = 50, 200
_BODY_LIMIT = 700
_TEMPLATE = TEMPLATES / "decisions.html"


def _read(visit: Visit, rows: Sequence[Mapping[str, Any]], fields: list[str]) -> list[Row]:
    """Read the listed entries again, since a list lacks their links and whether their code has changed."""
    wanted = [{"entry_id": each["id"], "kb_name": each["kb_name"]} for each in rows]
    batches = (wanted[start : start + _AT_ONCE] for start in range(0, len(wanted), _AT_ONCE))
    replies = (
        visit.call("kb_batch_read", entries=each, fields=fields, body_limit=_BODY_LIMIT) for each in batches
    )
    return [entry for reply in replies for entry in reply["entries"]]


def with_moved_code(visit: Visit) -> list[Row]:
    listed = visit.call("kb_list_entries", entry_type="memory", limit=_MOST_CHECKED, fields=["status"])
    if listed["has_more"]:
        visit.warnings.append(f"Only the latest {_MOST_CHECKED} memories were checked against the code.")
    current = [each for each in listed["entries"] if each.get("status") != "superseded"]
    read = _read(visit, current, ["title", "status", "code_moved"])
    return [each for each in read if "code_moved" in each and each.get("status") != "superseded"]


def _named(entry: Row, relation: str) -> Iterator[str]:
    stated = entry["metadata"].get(relation) or []
    yield from (str(each).strip("[]") for each in (stated if isinstance(stated, list) else [stated]))
    yield from (link["target_id"] for link in entry["links"] if link.get("relation") == relation)


def _with_superseding(visit: Visit, rows: list[Row]) -> list[Row]:
    """Add `older` and `newer` to each row. Either entry may state the relation. A missing one has no title."""
    pairs = [(row["kb_name"], row["id"], old) for row in rows for old in _named(row, "supersedes")]
    pairs += [(row["kb_name"], new, row["id"]) for row in rows for new in _named(row, "superseded_by")]
    titles = {(row["kb_name"], row["id"]): row["title"] for row in rows}
    others = {(kb, name) for kb, *names in pairs for name in names} - titles.keys()
    found = _read(visit, [{"kb_name": kb, "id": name} for kb, name in others], ["title"])
    titles |= {(row["kb_name"], row["id"]): row["title"] for row in found}
    for row in rows:
        here = row["kb_name"], row["id"]
        row["older"] = {old: titles.get((kb, old)) for kb, new, old in pairs if (kb, new) == here}
        row["newer"] = {new: titles.get((kb, new)) for kb, new, old in pairs if (kb, old) == here}
    return rows


def _listing(visit: Visit, types: list[str], *more_fields: str, **order: str) -> Row:
    status, offset = visit.text("status"), visit.number("offset")
    where = {"type": types} | ({"status": status} if status else {})
    listed = visit.call("kb_list_entries", where=where, **order, limit=30, offset=offset, fields=["title"])
    unmerged = []
    for name in () if status or offset else types:
        reply = visit.call("kb_list_entries", entry_type=name, limit=1, fields=["title"])
        unmerged += reply.get("unmerged", ())
        if more := reply.get("more_unmerged"):
            visit.warnings.append(f"{more} more in other worktrees are not listed.")
    fields = ["title", "status", "date", "updated_at", "metadata", "links", "code_moved", "unmerged_edit"]
    rows = _read(visit, [*unmerged, *listed["entries"]], [*fields, *more_fields])
    elsewhere = {(each["kb_name"], each["id"]) for each in unmerged}
    for row in rows:
        row["unmerged"] = (row["kb_name"], row["id"]) in elsewhere
    return {
        "listed": listed,
        "rows": _with_superseding(visit, rows),
        "statuses": visit.session.call("kb_list_entries", where={"type": types}, count_by="status")["counts"],
        "writable": links.writable(visit, links.knowledge_bases(visit)),
    }


def _decisions(visit: Visit) -> Row:
    return _listing(visit, ["adr", "decision"], sort_by="date")


def _memories(visit: Visit) -> Row:
    shown = _listing(visit, ["memory"], "body")
    if visit.text("supersedes"):
        shown["replaced"] = _memory(visit, visit.text("supersedes"))
    return shown


def _memory(visit: Visit, name: str) -> Row:
    return dict(visit.call("kb_get", entry_id=name, kb_name=visit.text("kb") or None)["entry"])


def _remember(visit: Visit) -> Redirect:
    """The same text again confirms a memory for the code as it is now."""
    if confirmed := visit.typed("confirm"):
        visit.call("remember", text=_memory(visit, confirmed)["body"], supersedes=confirmed)
        return Redirect(url("memories"), "Confirmed for the code as it is now.")
    paths, older = links.comma_list(visit.typed("paths")), visit.text("supersedes") or None
    reply = visit.call("remember", text=visit.typed("text"), paths=paths, supersedes=older)
    visit.warnings += [f"It is much like this one: {each['text']}" for each in reply.get("similar", ())[:2]]
    return Redirect(url("memories"), "Remembered. Agents get it in their next brief.")


PAGES = [
    Page("decisions", "Decisions", _TEMPLATE, _decisions, needs="kb_batch_read"),
    Page("memories", "Memories", _TEMPLATE, _memories, _remember, "kb_batch_read", "decisions"),
]
