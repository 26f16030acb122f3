"""Entry types, relations, checkers and templates, as packs declare them."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from kernel_pyrite.model.entry import Entry, normal
from kernel_pyrite.model.protocols import Reader
from kernel_pyrite.model.workflow import FINISHED, Workflow

BASE_KEYS = frozenset(
    {
        *("id", "title", "type", "summary", "tags", "aliases", "importance", "lifecycle", "links"),
        *("sources", "provenance", "metadata", "created_at", "updated_at", "_schema_version"),
    }
)
COLUMNS = (
    *("summary", "date", "status", "location", "assignee", "assigned_at", "priority", "due_date"),
    *("start_date", "end_date", "coordinates", "fips", "state", "created_by", "modified_by"),
)
"""The fields at the top of a reply. The others go under `metadata`."""
KNOWN_KEYS = BASE_KEYS | {*COLUMNS, "parent", "dependencies", "references", "path"}


@dataclass(frozen=True)
class EntryType:
    """A type of entry. What a kb.yaml says of the same type wins."""

    name: str
    description: str
    subdirectory: str = ""
    fields: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """As in kb.yaml: for each field its `type`, `options`, `default` and so on.

    kb_rename rewrites the ids in a field of the type `object-ref`.
    """
    required: Sequence[str] = ()
    managed: Sequence[str] = ()
    """Fields that only the pack's own tools set. kb_update ignores them."""
    rubric: Sequence[Mapping[str, Any]] = ()
    """QA checks, each with `text`, `checker` and perhaps `params`."""
    workflow: Workflow | None = None
    """Makes it a type of work, which can be claimed, moved and blocked."""
    section: Literal["rules", "work", "related"] = "related"
    """Where project_brief puts such entries. With a workflow, that is under work."""


@dataclass(frozen=True)
class Relation:
    """A kind of link, and what it is called from the other end."""

    name: str
    inverse: str
    description: str = ""


@dataclass(frozen=True)
class Checker:
    """A check that rubrics can name. `check(reader, entry, params)` says what is wrong, or gives None."""

    name: str
    check: Callable[[Reader, Entry, Mapping[str, Any]], str | None]


@dataclass(frozen=True)
class Template:
    """A folder that `kernel kb init` copies. `{{name}}` and `{{date}}` in its files are filled in."""

    name: str
    folder: Path


@dataclass(frozen=True)
class Vocabulary:
    types: Mapping[str, EntryType]
    relations: Mapping[str, Relation]
    """Under the name of either end."""
    checkers: Mapping[str, Checker]
    templates: Mapping[str, Template]

    @cached_property
    def workflows(self) -> dict[str, Workflow]:
        """By the name of the type."""
        return {name: each.workflow for name, each in self.types.items() if each.workflow}

    def workflow(self, entry: Entry) -> Workflow | None:
        known = self.types.get(entry.entry_type) or self.types.get(normal(entry.entry_type))
        return known.workflow if known else None

    def is_over(self, entry: Entry) -> bool:
        """Whether the entry is finished, superseded or deprecated."""
        workflow = self.workflow(entry)
        return workflow.is_settled(entry) if workflow else entry.status in (*FINISHED, "deprecated")

    def inverse(self, relation: str) -> str | None:
        if not (known := self.relations.get(relation)):
            return None
        return known.inverse if known.name == relation else known.name
