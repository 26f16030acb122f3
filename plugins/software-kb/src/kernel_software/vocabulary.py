"""The entry types, relations and checkers that this pack gives to pyrite-kb."""

from collections.abc import Mapping, Sequence
from typing import Any

from kernel.kit.text import listed
from kernel_pyrite.api import Checker, Entry, EntryType, Reader, Relation
from kernel_software.adrs import successors
from kernel_software.entries import ITEM, word
from kernel_software.relations import members, related
from kernel_software.workflow import BACKLOG, PRIORITIES

ADR_STATUSES = ("proposed", "accepted", "rejected", "deprecated", "superseded")
CATEGORIES = ("coding", "testing", "api", "git", "documentation", "security", "deployment")
EFFORTS = ("XS", "S", "M", "L", "XL")
KINDS = (
    *("feature", "bug", "tech_debt", "improvement", "spike", "epic"),
    *("enhancement", "documentation", "docs", "task", "refactor", "chore", "process"),
)


def _choice(options: Sequence[str], default: str = "") -> dict[str, Any]:
    """Teams have words of their own, so another value draws a warning and no refusal."""
    spec = {"type": "select", "options": list(options), "allow_other": True}
    return spec | {"default": default} if default else spec


_TEXT, _LIST, _REF = {"type": "text"}, {"type": "list"}, {"type": "object-ref"}
_RULE = {"category": _choice(CATEGORIES), "paths": _LIST}

TYPES = [
    EntryType(
        "adr",
        "A decision that binds later work, and why it was made. Create it with sw_new_adr.",
        "adrs",
        {
            "adr_number": {"type": "number"},
            "status": _choice(ADR_STATUSES, "proposed"),
            "deciders": _LIST,
            "date": {"type": "date"},
            "superseded_by": _REF,
            "paths": _LIST,
        },
        managed=["adr_number"],
        rubric=[{"text": "A superseded ADR says so", "checker": "superseded_says_so"}],
        section="rules",
    ),
    EntryType(
        ITEM,
        "A piece of work. Create and move it with the sw_ tools.",
        "backlog",
        {
            "kind": _choice(KINDS),
            "status": _choice(list(BACKLOG.moves), "proposed"),
            "priority": _choice(PRIORITIES),
            "effort": _choice(EFFORTS),
            "rank": {"type": "number", "min": 0},
            "epic": _REF,
            "blocked_by": _REF,
            "paths": _LIST,
        },
        managed=["status_change_log", "assigned_at", "lease_minutes", "lease_expires_at"],
        workflow=BACKLOG,
    ),
    EntryType(
        "component",
        "A part of the code, with the file or folder that holds it.",
        "components",
        {"kind": _TEXT, "path": _TEXT, "owner": _TEXT, "dependencies": _LIST},
        section="rules",
    ),
    EntryType(
        "standard",
        "A rule for the team's work.",
        "standards",
        _RULE | {"enforced": {"type": "checkbox"}},
        section="rules",
    ),
    EntryType(
        "programmatic_validation",
        "A rule that a command checks.",
        "validations",
        _RULE | {"check_command": _TEXT, "pass_criteria": _TEXT},
        section="rules",
    ),
    EntryType(
        "development_convention",
        "A habit that takes judgment to follow.",
        "conventions",
        _RULE,
        section="rules",
    ),
    EntryType(
        "design_doc",
        "How something is to be built.",
        "designs",
        {"status": _TEXT, "reviewers": _LIST},
        section="rules",
    ),
    EntryType(
        "runbook", "Steps to follow.", "runbooks", {"runbook_kind": _TEXT, "audience": _TEXT}, section="rules"
    ),
    EntryType(
        "milestone",
        "A goal, linked to the backlog items that reach it.",
        "milestones",
        {"status": _choice(["open", "closed"], "open")},
        section="work",
    ),
    EntryType(
        "work_log", "One stretch of work on an item. Create it with sw_log.", "work-logs", {"item_id": _REF}
    ),
]

RELATIONS = [
    Relation("implements", "implemented_by", "Carries out a decision or design."),
    Relation("supersedes", "superseded_by", "Takes the place of an older entry."),
    Relation("amends", "amended_by", "Changes part of a decision."),
    Relation("affects", "affected_by", "Is relevant to a component."),
    Relation("documents", "documented_by", "Describes it."),
    Relation("depends_on", "depended_on_by", "Builds on it. This does not block work."),
    Relation("tracks", "tracked_by", "Follows its progress."),
    Relation("blocks", "blocked_by", "Must be settled before the other can be claimed."),
    Relation("has_subtask", "subtask_of", "From an epic to one of its items."),
    Relation("session_for", "has_session", "From a work log to its item."),
]


def not_oversized(reader: Reader, entry: Entry, params: Mapping[str, Any]) -> str | None:
    if word(entry, "effort") not in ("xl", "xxl") or members(reader, entry):
        return None
    return f"Its effort is {entry.text('effort')} and it has no subtasks."


def no_open_blockers(reader: Reader, entry: Entry, params: Mapping[str, Any]) -> str | None:
    names = [link.id if link.entry else f"{link.id} (missing)" for link in reader.work.open_blockers(entry)]
    return f"It is blocked by {listed(names, 10)}." if names else None


def orphan_backlog_item(reader: Reader, entry: Entry, params: Mapping[str, Any]) -> str | None:
    linked = any(link.entry and link.relation != "has_session" for link in related(reader, entry))
    return None if linked else "No link ties it to an epic, a decision, a component or other work."


def superseded_says_so(reader: Reader, entry: Entry, params: Mapping[str, Any]) -> str | None:
    newer = [each.id for each in successors(reader, entry) if each.status == "accepted"]
    if newer and entry.status in ("", "proposed", "accepted"):
        return f"{newer[0]} supersedes it, but its status is {entry.status or 'not set'}."
    return None


CHECKERS = [
    Checker(check.__name__, check)
    for check in (not_oversized, no_open_blockers, orphan_backlog_item, superseded_says_so)
]
