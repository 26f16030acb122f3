"""What search and the brief need to know of one mirrored document. Trackers differ in what they call things."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from kernel.kit.frontmatter import Document, as_text
from kernel_loader.mirror import timestamps
from kernel_loader.sources.keys import by_squashed_key

_STATUS_KEYS = ("status", "statusname", "state", "statename")
_HOLDER_KEYS = (
    "assignee",
    "assignees",
    "assigneename",
    "assignedto",
    "assigned",
    "claimedby",
    "holder",
    "owner",
)
_NAME_KEYS = ("displayname", "name", "login", "username")
_CLOSED = (
    "closed", "done", "resolved", "complete", "completed", "fixed", "merged", "released", "solved",
    "cancelled", "canceled", "rejected", "declined", "duplicate", "wontfix", "wontdo", "archived", "deleted",
)  # fmt: skip


@dataclass(frozen=True)
class Record:
    name: str
    """The file's name."""
    id: str
    title: str
    status: str
    holder: str
    updated: float


def record_of(name: str, item_id: str, document: Document) -> Record:
    fields = by_squashed_key(document.fields)
    status = _first(fields, _STATUS_KEYS)
    if fields.get("closed") is True or fields.get("archived") is True or fields.get("open") is False:
        status = "closed"
    elif not status and (fields.get("closed") is False or fields.get("open") is True):
        status = "open"
    updated = float(timestamps.position(document.fields.get("updatedAt")) or 0)
    title = " ".join(as_text(document.fields.get("title")).split())
    holder = _first(fields, _HOLDER_KEYS)[:200]
    return Record(name, item_id, title[:300], status[:100], "" if holder == "Unassigned" else holder, updated)


def text_of(document: Document) -> str:
    """The body, and the values of the other fields."""
    values = (
        as_text(value) for key, value in document.fields.items() if key not in ("id", "title", "updatedAt")
    )
    return "\n".join([document.body, *filter(None, values)])


def status_key(status: str) -> str:
    """One spelling for `Won't Fix` and `wont-fix`."""
    return "".join(filter(str.isalnum, status.casefold()))


def closed_keys(extra: Iterable[str]) -> list[str]:
    return [*_CLOSED, *filter(None, map(status_key, extra))]


def _first(fields: Mapping[str, Any], keys: Iterable[str]) -> str:
    return next((text for key in keys if (text := _name(fields.get(key)))), "")


def _name(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(filter(None, map(_name, value)))
    if isinstance(value, dict):
        return _first(by_squashed_key(value), _NAME_KEYS)
    return " ".join(as_text(value).split())
