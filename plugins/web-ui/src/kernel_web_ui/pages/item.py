"""One item of work: its text, log, blockers and changes, and what a person can do with it."""

import os
from typing import Any

from kernel import Conflict, KernelError, NotFound
from kernel_web_ui.api import Page, Redirect, Visit, url
from kernel_web_ui.pages import links
from kernel_web_ui.render.templates import TEMPLATES

LANES = {
    "open": "Open",
    "in_progress": "In progress",
    "review": "Review",
    "blocked": "Blocked",
    "done": "Done",
}
_DIFF_AT_FIRST = 60_000
_MESSAGES = {
    "log": "Noted.",
    "answer": "Answered.",
    "approve": "Approved.",
    "request_changes": "Sent back with your feedback.",
    "release": "Released. Anyone can claim it now.",
}


def _name(visit: Visit) -> str:
    return ":".join(filter(None, [visit.text("kb"), visit.text("id", "none")]))


def _show(visit: Visit) -> dict[str, Any] | Redirect:
    try:
        item = visit.call("work_list", id=_name(visit), limit=visit.number("log") or 50)["item"]
    except NotFound:  # what an item waits for may be any entry, in any knowledge base
        if visit.form is not None:
            raise
        return Redirect(url("entry", id=visit.text("id")))
    body, kbs = item.get("body", ""), links.knowledge_bases(visit)
    if item.get("body_truncated"):
        body += _rest_of_body(visit, len(body))
    shown = {
        "title": item["title"],
        "item": item,
        "body": links.render(visit, body, item, kbs).html,
        "moves": _moves(item),
        "epics": _epics(visit, item) if "epic" in item else [],
        "kb_folder": os.path.relpath(kbs[item["kb_name"]]["path"], visit.context.root).replace(os.sep, "/"),
        "may_act": visit.can("work_update") and not item.get("read_only"),
        "is_backlogs": kbs[item["kb_name"]]["type"] == "backlog.md",
        "may_edit": item["kb_name"] in links.writable(visit, kbs) and "file_path" in item,
    }
    return shown | (_diff(visit) if item.get("changes", {}).get("files") else {})


def _epics(visit: Visit, item: dict[str, Any]) -> Any:
    wanted = [{"entry_id": item["epic"], "kb_name": item["kb_name"]}]
    return visit.call("kb_batch_read", entries=wanted, fields=["title"])["entries"]


def _moves(item: dict[str, Any]) -> dict[str, str]:
    """The other lanes, and then the workflow's own statuses, of which a lane may hold several."""
    lanes = {name: label for name, label in LANES.items() if name != item["status"]}
    return lanes | {name: name.replace("_", " ").capitalize() for name in item.get("moves", ())}


def _rest_of_body(visit: Visit, offset: int) -> str:
    text = ""
    while more := visit.call("work_list", id=_name(visit), offset=offset + len(text))["item"].get("body"):
        text += more
    return text


def _diff(visit: Visit) -> dict[str, Any]:
    text, length = "", 1
    while len(text) < length and (len(text) < _DIFF_AT_FIRST or visit.text("whole")):
        item = visit.call("work_list", id=_name(visit), diff=True, offset=len(text))["item"]
        changes = item.get("changes", {})
        text += changes.get("diff", "")
        length = changes.get("diff_length", 0) if changes.get("diff") else 0
    return {"diff": text, "diff_length": length}


def update(visit: Visit, name: str) -> str:
    """Do what the posted form asks of an item, in the person's name. Returns what to tell them."""
    action, text = visit.typed("do", "move"), visit.typed("text")
    if action == "release" and not text.strip():
        text = f"Released by {visit.caller.name}."
    try:
        reply = visit.call(
            "work_update",
            id=name,
            action=action,
            text=text,
            by=visit.caller.name,
            status=visit.typed("status") if action == "move" else None,
            question=visit.typed("question") or None,
        )
    except KernelError as error:
        if error.details.get("field") == "text" and not text.strip():  # on the page, that argument is a box
            is_held = isinstance(error, Conflict)
            what = "To take it from them, give the reason" if is_held else "Give it"
            error.suggestion = f"{what} in the box below."
            error.details["needs_text"] = True
        raise
    lane = reply["status"]
    place = LANES[lane] if visit.typed("status") in LANES else reply.get("own_status", lane)
    return _MESSAGES.get(action) or f"Moved “{reply['title']}” to {place}."


def _act(visit: Visit) -> Redirect:
    return Redirect(url("item", kb=visit.text("kb"), id=visit.text("id")), update(visit, _name(visit)))


PAGES = [Page("item", "Item", TEMPLATES / "item.html", _show, _act, "work_list", "board")]
