"""Entries as rows of a reply."""

from collections.abc import Callable, Sequence
from typing import Any

from kernel import current_call
from kernel.kit.paging import capped, page_of, without_unset
from kernel_pyrite.api import Entry, KnowledgeBase, lease_has_run_out, normal
from kernel_software.entries import adr_number, day, is_enforced, type_of, word
from kernel_software.workflow import is_settled, priority, rank, reviews_of, stage

Row = dict[str, Any]

_READERS: dict[str, Callable[[Entry], Any]] = {
    "adr_number": adr_number,
    "category": lambda entry: word(entry, "category"),
    "created_at": lambda entry: entry.created_at,
    "date": lambda entry: day(entry, "date"),
    "effort": lambda entry: entry.text("effort").upper(),
    "enforced": is_enforced,
    "kb_name": lambda entry: entry.kb_name,
    "kind": lambda entry: word(entry, "kind"),
    "priority": priority,
    "rank": rank,
    "rework_count": lambda entry: sum(each["result"] != "approved" for each in reviews_of(entry)),
    "status": lambda entry: entry.status or ("open" if type_of(entry) == "milestone" else ""),
    "type": type_of,
    "updated_at": lambda entry: entry.updated_at,
}


def value(entry: Entry, name: str) -> Any:
    return _READERS[name](entry) if name in _READERS else entry.text(name)


def row(entry: Entry, *names: str) -> Row:
    shown = {"id": entry.id, "title": entry.title} | {name: value(entry, name) for name in names}
    if "assignee" in names:
        shown |= {
            "worktree": entry.worktree,
            "branch": entry.branch,
            "lease_expired": lease_has_run_out(entry) or None,
        }
    if entry.unmerged:
        shown |= {"unmerged": True, "worktree": entry.worktree, "branch": entry.branch}
    return without_unset(shown)


def location(kb: KnowledgeBase, entry: Entry) -> Row:
    """The full path tells an agent which worktree it wrote to."""
    return {"kb_name": kb.name, "filename": entry.path, "file_path": str(kb.path / entry.path)}


def matching(entries: list[Entry], **wanted: str | None) -> list[Entry]:
    """The entries with these values. If no entry has one of them, a warning lists the values in use."""
    kept = entries
    for name, asked in wanted.items():
        if not asked:
            continue
        in_use = {normal(value(entry, name)) for entry in entries}
        if entries and normal(asked) not in in_use:
            known = ", ".join(sorted(in_use - {""})[:30]) or "none"
            current_call().warn(f"None has the {name} {asked[:100]!r}. In use: {known}.")
        kept = [entry for entry in kept if normal(value(entry, name)) == normal(asked)]
    return kept


def paged(key: str, things: Sequence[Any], shape: Callable[[Any], Row], limit: int, offset: int) -> Row:
    """Only the page's rows are built, since a row may cost queries."""
    limit = capped(limit)
    return page_of(key, [shape(each) for each in things[offset : offset + limit]], len(things), limit, offset)


def progress(items: Sequence[Entry]) -> Row:
    done = sum(map(is_settled, items))
    # Rounding must not call an unfinished epic complete.
    percent = min(round(100 * done / len(items)), 100 if done == len(items) else 99) if items else 0
    active = sum(stage(item) in ("in_progress", "review") for item in items)
    return {"total": len(items), "done": done, "in_progress": active, "completion_pct": percent}
