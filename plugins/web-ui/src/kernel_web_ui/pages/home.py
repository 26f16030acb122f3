"""What needs a person, who is working on what, and the latest writes."""

from typing import Any

from kernel_web_ui.api import Page, Visit
from kernel_web_ui.render.templates import TEMPLATES


def _home(visit: Visit) -> dict[str, Any]:
    return {"writes": visit.call("history", limit=8)["calls"] if visit.can("history") else []}


PAGES = [Page("", "Home", TEMPLATES / "home.html", _home)]
