"""One save, and its form in Branxa's files."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

from kernel.kit.dates import format_time, parse_time

UNSPECIFIED = "(not specified)"
DEFAULT_TASK = "Context update"
HOOK_TASK = "Auto-save after commit"
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_DEFAULT_TASKS = (DEFAULT_TASK, HOOK_TASK, "Auto-save (watch)")

Items = tuple[str, ...]


@dataclass(frozen=True)
class Notes:
    """What a person or an agent says in a save."""

    task: str = ""
    goal: str = ""
    state: str = ""
    approaches: Items = ()
    decisions: Items = ()
    next_steps: Items = ()
    blockers: Items = ()

    @classmethod
    def read(cls, record: Mapping[str, Any]) -> "Notes":
        # A memory file is written by hand or by a model, where nextSteps may well be next_steps.
        record = {key.lower().replace("_", "").replace(" ", ""): value for key, value in record.items()}
        state = _text(record.get("currentstate")) or _text(record.get("state"))
        return cls(
            task=_text(record.get("task")),
            goal=_text(record.get("goal")),
            state="" if state == UNSPECIFIED else state,
            approaches=_items(record.get("approaches")),
            decisions=_items(record.get("decisions")),
            next_steps=_items(record.get("nextsteps")),
            blockers=_items(record.get("blockers")),
        )

    def __bool__(self) -> bool:
        return any(self.given().values())

    def given(self) -> dict[str, Any]:
        return {each.name: value for each in fields(self) if (value := getattr(self, each.name))}

    def over(self, other: "Notes") -> "Notes":
        """These notes, with each empty field taken from `other`."""
        return replace(other, **self.given())

    def joined(self, later: "Notes") -> "Notes":
        """Lists are joined without repeats, and a later text replaces an earlier one."""
        changes: dict[str, Any] = {
            name: tuple(dict.fromkeys(getattr(self, name) + value)) if isinstance(value, tuple) else value
            for name, value in later.given().items()
        }
        return replace(self, **changes)

    @cached_property
    def text(self) -> str:
        values = self.given().values()
        return "\n".join(value if isinstance(value, str) else "; ".join(value) for value in values)


@dataclass(frozen=True)
class Snapshot:
    """What git showed at a save."""

    changed: Items = ()
    staged: Items = ()
    commits: Items = ()


@dataclass(frozen=True)
class Handoff:
    assignee: str
    note: str


@dataclass(frozen=True)
class Entry:
    id: str
    at: datetime
    branch: str
    repo: str
    author: str
    notes: Notes
    snapshot: Snapshot
    handoff: Handoff | None = None
    compressed: bool = False

    @classmethod
    def read(cls, record: Mapping[str, Any], branch: str, at: datetime) -> "Entry":
        """A stored entry, perhaps edited by hand. `branch` and `at` are the defaults for what it lacks."""
        assignee, note = _text(record.get("assignee")), _text(record.get("handoffNote"))
        return cls(
            id=_text(record.get("id")),
            at=read_time(record.get("timestamp")) or at,
            branch=_text(record.get("branch")) or branch,
            repo=_text(record.get("repo")),
            author=_text(record.get("author")) or "unknown",
            notes=Notes.read(record),
            snapshot=Snapshot(
                *(_items(record.get(k)) for k in ("filesChanged", "filesStaged", "recentCommits"))
            ),
            handoff=Handoff(assignee, note) if assignee or note else None,
            compressed=record.get("compressed") is True,
        )

    def to_json(self) -> str:
        # Branxa expects every list to be there, so none may be left out.
        record = {
            "id": self.id,
            "timestamp": self.timestamp,
            "branch": self.branch,
            "repo": self.repo,
            "author": self.author,
            "task": self.notes.task,
            "goal": self.notes.goal,
            "approaches": self.notes.approaches,
            "decisions": self.notes.decisions,
            "currentState": self.notes.state or UNSPECIFIED,
            "nextSteps": self.notes.next_steps,
            "blockers": self.notes.blockers,
            "filesChanged": self.snapshot.changed,
            "filesStaged": self.snapshot.staged,
            "recentCommits": self.snapshot.commits,
        }
        if self.handoff:
            record |= {"assignee": self.handoff.assignee, "handoffNote": self.handoff.note}
        return json.dumps(record, indent=2, ensure_ascii=False)

    @property
    def timestamp(self) -> str:
        return format_time(self.at)

    @property
    def commit(self) -> str:
        """The short hash that HEAD had, if it was recorded."""
        return self.snapshot.commits[0].partition(" ")[0] if self.snapshot.commits else ""

    @cached_property
    def said(self) -> Notes:
        """The notes without the default phrases that a hook, a watcher or `compress` puts in."""
        if self.compressed:
            return replace(self.notes, task="", state="")
        return replace(self.notes, task="") if self.notes.task in _DEFAULT_TASKS else self.notes


def read_time(value: object) -> datetime | None:
    moment = parse_time(_text(value))
    return moment if moment and EPOCH.year <= moment.year < 9999 else None


def split_items(value: str | list[str]) -> Items:
    """The items of `a;; b`, of a list, or of a list that a client sent as JSON text."""
    if isinstance(value, str) and value.lstrip().startswith("["):
        with suppress(ValueError, RecursionError):
            if all(isinstance(item, str) for item in json.loads(value)):
                return _items(json.loads(value))
    return _items(value)


def _text(value: object) -> str:
    if value is None or isinstance(value, str):
        return (value or "").strip()
    return json.dumps(value, ensure_ascii=False)


def _items(value: object) -> Items:
    items = value if isinstance(value, list) else _text(value).split(";;")
    return tuple(text for item in items if (text := _text(item)))
