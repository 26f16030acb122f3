"""All work in lanes, and the form for a new item."""

from typing import Any

from kernel import KernelError
from kernel_web_ui.api import Page, Redirect, Visit, url
from kernel_web_ui.pages import item, links
from kernel_web_ui.render.templates import TEMPLATES

_CARDS = 30
_FILTERS = {"assignee": "assignee", "kind": "kind", "label": "labels", "epic": "epic"}
_BACKLOG_KINDS = ("feature", "bug", "improvement", "tech_debt", "spike", "epic")
_PRIORITIES = {"critical": 10, "high": 8, "medium": 5, "low": 2}


def _board(visit: Visit) -> dict[str, Any]:
    """A lane shows its first cards and its true count. `lane` opens one alone, page by page."""
    filters = {name: visit.text(name) or None for name in _FILTERS}
    if only := visit.text("lane"):
        listed = visit.call("work_list", **filters, status=only, limit=60, offset=visit.number("offset"))
        lanes = {only: listed["items"]}
    else:
        listed = visit.call("work_list", **filters, status="each", limit=_CARDS)
        lanes = {name: [each for each in listed["items"] if each["status"] == name] for name in item.LANES}
    seen = listed["items"]
    choices = {
        name: sorted({v for each in seen for v in _values(each, key)}) for name, key in _FILTERS.items()
    }
    return {"listed": listed, "lanes": lanes, "names": item.LANES, "choices": choices, "only": only}


def _values(card: dict[str, Any], key: str) -> list[str]:
    value = card.get(key) or []
    return [value] if isinstance(value, str) else value


def _move(visit: Visit) -> Redirect:
    return Redirect(visit.here(offset=visit.text("offset")), item.update(visit, visit.typed("id")))


def _new(visit: Visit) -> dict[str, Any]:
    kbs = links.knowledge_bases(visit)
    writable = links.require_writable(visit, kbs)
    writable.sort(key=lambda name: kbs[name]["type"] != "software")
    if any(kb["type"] == "backlog.md" for kb in kbs.values()):
        visit.warnings.append(
            "Backlog.md will not show this item. For a task there, run `backlog task create`."
        )
    has_backlog = visit.can("sw_create_backlog_item") and kbs[writable[0]]["type"] == "software"
    return {"writable": writable, "kinds": [*_BACKLOG_KINDS * has_backlog, "task"], "priorities": _PRIORITIES}


def _create(visit: Visit) -> Redirect:
    kb, kind, priority = visit.typed("kb"), visit.typed("kind"), visit.typed("priority")
    given = {"kb_name": kb, "title": visit.typed("title"), "body": visit.typed("body")}
    labels, parent = links.comma_list(visit.typed("labels")), visit.typed("epic").strip() or None
    if kind == "task":
        made = visit.call(
            "task_create", **given, tags=labels, parent=parent, priority=_PRIORITIES.get(priority)
        )
    else:
        made = visit.call(
            "sw_create_backlog_item", **given, tags=labels, epic=parent, priority=priority, kind=kind
        )
        if visit.typed("start") == "accepted":
            _accept(visit, f"{kb}:{made['id']}")
    return Redirect(url("item", kb=kb, id=made.get("id") or made["entry_id"]), "Created.")


def _accept(visit: Visit, name: str) -> None:
    try:
        visit.call("work_update", id=name, action="move", status="accepted", by=visit.caller.name)
    except KernelError as error:  # the item is there, so the form must not be sent again
        visit.warnings.append(f"It is only proposed. {error}")


PAGES = [
    Page("board", "Board", TEMPLATES / "board.html", _board, _move, "work_list"),
    Page("new-item", "New item", TEMPLATES / "new_item.html", _new, _create, "task_create", "board"),
]
