"""Who wrote what, as a diff, with undo."""

from typing import Any

from kernel_web_ui.api import Page, Redirect, Visit, url
from kernel_web_ui.render.templates import TEMPLATES

_SHOWN_AT_FIRST = 100_000


def _history(visit: Visit) -> dict[str, Any]:
    return {"listed": visit.call("history", limit=40, offset=visit.number("offset"))}


def _write(visit: Visit) -> dict[str, Any]:
    call = visit.call("history", id=visit.text("id", "none"))
    most = 10**9 if visit.text("whole") else _SHOWN_AT_FIRST
    return {
        "title": call["tool"],
        "write": call,
        "diff": visit.whole_body("history", call, most, id=call["id"]),
    }


def _undo(visit: Visit) -> Redirect:
    reply = visit.call("undo", id=visit.text("id", "none"))
    return Redirect(url("write", id=reply["undone"]), "Undone: its files are as they were before.")


PAGES = [
    Page("history", "History", TEMPLATES / "history.html", _history, needs="history"),
    Page("write", "Write", TEMPLATES / "write.html", _write, _undo, "history", "history"),
]
