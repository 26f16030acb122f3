"""What needs a person, who is working on what, and the latest writes."""

from typing import Any

from kernel import KernelError, ReadOnly
from kernel_web_ui.api import Page, Redirect, Visit, url
from kernel_web_ui.pages import decisions, item
from kernel_web_ui.render.templates import TEMPLATES

_OF_EACH = 100


def _home(visit: Visit) -> dict[str, Any]:
    """One pack that is not ready leaves the rest of the page as it is."""
    shown: dict[str, Any] = {}
    for tool, part in (("work_list", _work), ("kb_batch_read", _memories), ("history", _writes)):
        try:
            shown |= part(visit) if visit.can(tool) else {}
        except KernelError as error:
            visit.warnings.append(str(error))
    return shown


def _work(visit: Visit) -> dict[str, Any]:
    listed = visit.call("work_list", status="each,review,in_progress,blocked", limit=_OF_EACH)
    items = listed["items"]
    in_progress = [each for each in items if each["status"] == "in_progress"]
    if len(in_progress) < listed["counts"]["in_progress"] and in_progress[-1].get("lease_expired"):
        visit.warnings.append("So many claims have lapsed that only the board has all work in progress.")
    return {
        "work": listed,
        "titles": {each["id"]: each["title"] for each in items},
        "reviews": [each for each in items if each["status"] == "review"],
        # What is deferred has been decided on, and needs no one.
        "blocked": [
            e for e in items if e["status"] == "blocked" and e.get("own_status", "").lower() != "deferred"
        ],
        "lapsed": [each for each in in_progress if each.get("lease_expired")],
        "working": [each for each in in_progress if not each.get("lease_expired")],
    }


def _memories(visit: Visit) -> dict[str, Any]:
    return {"moved": decisions.with_moved_code(visit)}


def _writes(visit: Visit) -> dict[str, Any]:
    return {"writes": visit.call("history", limit=8)["calls"]}


def _act(visit: Visit) -> Redirect:
    return Redirect(url(""), item.update(visit, visit.typed("id")))


def _doctor(visit: Visit) -> dict[str, Any]:
    """The checks read every file, so Home loads them once it is shown."""
    if visit.caller.scopes:
        raise ReadOnly("The checks cover the whole server, and your token is limited to a part of it.")
    problems = [("settings", each) for each in visit.session.problems()]
    for answer in visit.context.ask("kernel_doctor"):
        problems += [(answer.pack, each) for each in ([answer.error] if answer.error else answer.value or ())]
    return {"problems": problems}


PAGES = [
    Page("", "Home", TEMPLATES / "home.html", _home, _act),
    Page("doctor", "Checks", TEMPLATES / "doctor.html", _doctor, under=""),
]
