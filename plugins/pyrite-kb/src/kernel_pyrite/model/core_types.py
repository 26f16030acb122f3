"""The entry types and relations that come with this pack. Other packs use the hook `pyrite_entry_types`."""

from kernel_pyrite.model.vocabulary import EntryType, Relation
from kernel_pyrite.model.workflow import COMMON, Workflow

_TASK_MOVES = {
    "open": ("claimed", "cancelled"),
    "claimed": ("in_progress", "open", "cancelled"),
    "in_progress": ("blocked", "review", "done", "failed", "open", "cancelled"),
    "blocked": ("in_progress", "open", "cancelled"),
    "review": ("done", "in_progress", "cancelled"),
    "failed": ("open",),
    "done": (),
    "cancelled": (),
}
TASK_WORKFLOW = Workflow(
    moves=_TASK_MOVES,
    free=("open",),
    held=("claimed", "in_progress"),
    settled=("done", "cancelled"),
    needs_reason={(status, "open") for status in _TASK_MOVES},
    blocker_fields=("dependencies",),
    parent_fields=("parent", "parent_task"),
    nested=True,
)
_BACKLOG_TASK_WORKFLOW = Workflow(
    moves={status: [other for other in COMMON if other != status] for status in COMMON},
    free=["open"],
    held=["in_progress"],
    settled=["done"],
    blocker_fields=["dependencies"],
    parent_fields=["parent"],
)
_BEAD_WORKFLOW = Workflow(
    moves=dict.fromkeys(("open", "in_progress", "review", "blocked", "deferred", "pinned", "closed"), ()),
    free=["open"],
    held=["in_progress"],
    settled=["closed"],
    unheld=["pinned"],
    synonyms={"": "open", "hooked": "in_progress"},
    blocker_fields=["dependencies"],
    parent_fields=["parent"],
    nested=True,
)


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
    EntryType("topic", "A subject that entries share.", "topics"),
    EntryType(
        "relationship",
        "A relationship between two entries that needs an entry of its own.",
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
        workflow=TASK_WORKFLOW,
    ),
    EntryType("qa_assessment", "The result of kb_qa_assess for one entry.", "qa"),
)

TOOL_TYPES = (
    EntryType(
        "memory",
        "What an agent or a person learned. Create it with remember.",
        "memories",
        _typed(kind="text", paths="list", symbols="list"),
        section="rules",
    ),
    EntryType("backlog_task", "A task of Backlog.md. Use the work tools.", workflow=_BACKLOG_TASK_WORKFLOW),
    EntryType("bead", "An issue of beads, which only bd changes.", workflow=_BEAD_WORKFLOW),
)
"""kb_schema lists these only where they are in use."""

BOOKKEEPING = ("task", "qa_assessment", "collection", *(each.name for each in TOOL_TYPES))
"""Types that tools write. They need no tags, links, sources or body."""

_INVERSES = {
    "related_to": "related_to", "owns": "owned_by", "controls": "controlled_by", "directs": "directed_by",
    "advises": "advised_by", "member_of": "has_member", "employs": "employed_by", "funds": "funded_by",
    "authored": "authored_by", "mentions": "mentioned_by", "involves": "involved_in",
    "located_at": "location_of", "supports": "supported_by", "contradicts": "contradicted_by",
    "extends": "extended_by", "refines": "refined_by", "is_example_of": "has_example",
    "causally_precedes": "causally_follows", "asks_question": "answers_question",
    "is_part_of": "contains_part", "wikilink": "wikilinked_by", "markdown_link": "markdown_linked_by",
    "transclusion": "transcluded_by", "references": "referenced_by", "produces": "produced_by",
}  # fmt: skip
CORE_RELATIONS = tuple(Relation(name, inverse) for name, inverse in _INVERSES.items())
