"""Entry types, relations, checkers and templates: the built-in ones, and the shapes in which packs add theirs."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kernel_pyrite.api import Reader
    from kernel_pyrite.model.entry import Entry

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
"""The fields that stand at the top of a reply. The others go under `metadata`."""
KNOWN_KEYS = BASE_KEYS | {*COLUMNS, "parent", "dependencies", "references", "path", "kind", "effort", "rank"}
WORK_TYPES = ("task", "backlog_item", "milestone")
OVER = (
    *("done", "cancelled", "wont_do", "retired", "closed", "completed"),
    *("superseded", "deprecated", "rejected"),
)
"""The statuses of what no longer bears on the work."""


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

    def inverse(self, relation: str) -> str | None:
        known = self.relations.get(relation)
        return None if known is None else known.inverse if known.name == relation else known.name


def _typed(**kinds: str) -> dict[str, dict[str, str]]:
    return {name: {"type": kind} for name, kind in kinds.items()}


CORE_TYPES = (
    EntryType("note", "Anything worth keeping that fits no other type.", "notes"),
    EntryType(
        "person",
        "One human being.",
        "people",
        _typed(role="text", affiliations="list", research_status="text"),
        rubric=[{"text": "A person has a role", "checker": "has_field", "params": {"field": "role"}}],
    ),
    EntryType(
        "organization",
        "A company, agency or other body.",
        "organizations",
        _typed(org_type="text", jurisdiction="text", founded="text"),
    ),
    EntryType(
        "event",
        "What took place on a date.",
        "events",
        _typed(date="date", location="text", participants="list", status="text"),
        required=["date"],
    ),
    EntryType(
        "document",
        "A paper, filing, article or other text from elsewhere.",
        "documents",
        _typed(date="date", author="text", document_type="text", url="text"),
        rubric=[
            {"text": "A document has a kind", "checker": "has_field", "params": {"field": "document_type"}},
            {
                "text": "A document has an origin",
                "checker": "has_any_field",
                "params": {"fields": "url, author"},
            },
        ],
    ),
    EntryType("topic", "A subject that ties entries together.", "topics"),
    EntryType(
        "relationship",
        "A tie between two entries that needs an entry of its own.",
        "relationships",
        _typed(source_entity="text", target_entity="text", relationship_type="text"),
    ),
    EntryType("timeline", "A run of events.", "timelines", _typed(date_range="text")),
    EntryType("collection", "A folder that holds a __collection.yaml."),
    EntryType(
        "task",
        "Work that one agent or person claims. Use the task tools.",
        "tasks",
        _typed(status="text", assignee="text", parent="text", dependencies="list", due_date="date"),
        managed=["status_change_log", "evidence", "agent_context", "assigned_at"],
    ),
    EntryType("qa_assessment", "The result of kb_qa_assess for one entry.", "qa"),
)

CORE_RELATIONS = tuple(
    Relation(*pair.split("/"))
    for pair in (
        *("related_to/related_to", "owns/owned_by", "controls/controlled_by", "directs/directed_by"),
        *("advises/advised_by", "member_of/has_member", "employs/employed_by", "funds/funded_by"),
        *("authored/authored_by", "mentions/mentioned_by", "involves/involved_in", "located_at/location_of"),
        *(
            "supports/supported_by",
            "contradicts/contradicted_by",
            "extends/extended_by",
            "refines/refined_by",
        ),
        *(
            "is_example_of/has_example",
            "causally_precedes/causally_follows",
            "asks_question/answers_question",
        ),
        *("is_part_of/contains_part", "wikilink/wikilinked_by", "markdown_link/markdown_linked_by"),
        *("transclusion/transcluded_by", "references/referenced_by", "produces/produced_by"),
    )
)
