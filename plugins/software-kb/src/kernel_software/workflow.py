"""The workflow of a backlog item, and the order in which work is taken."""

from typing import Any

from kernel_pyrite.api import Entry, Workflow, instant_of, normal

BACKLOG = Workflow(
    moves={
        "proposed": ("planned", "accepted", "deferred", "wont_do"),
        "planned": ("accepted", "deferred"),
        "accepted": ("in_progress", "deferred", "proposed", "wont_do"),
        "in_progress": ("review", "done", "accepted"),
        "review": ("done", "in_progress"),
        "done": ("retired", "accepted"),
        "deferred": ("proposed",),
        "retired": (),
        "wont_do": (),
    },
    free=["accepted"],
    held=["in_progress"],
    settled=["done", "retired", "wont_do"],
    unheld=["proposed", "planned", "deferred"],
    needs_reason={
        ("proposed", "wont_do"),
        ("accepted", "proposed"),
        ("accepted", "wont_do"),
        ("in_progress", "accepted"),
        ("review", "in_progress"),
        ("done", "accepted"),
    },
    synonyms={
        **dict.fromkeys(("", "todo", "to_do", "open"), "proposed"),
        **dict.fromkeys(("completed", "complete", "closed"), "done"),
        **dict.fromkeys(("superseded", "cancelled", "canceled", "rejected", "won't_do"), "wont_do"),
        "in_review": "review",
    },
    from_unknown=["proposed", "planned", "accepted", "deferred", "wont_do"],
    blocker_fields=["blocked_by"],
    blocker_relations=["blocked_by"],
    parent_fields=["epic"],
    parent_relations=["subtask_of"],
    allows_override=True,
)
PRIORITIES = ("critical", "high", "medium", "low")
stage, is_settled = BACKLOG.stage, BACKLOG.is_settled


def priority(item: Entry) -> str:
    """A number reads as it does on a task, where 10 is the most urgent."""
    if (number := item.number("priority")) is None:
        return normal(item.text("priority")) or "medium"
    return "critical" if number >= 9 else "high" if number >= 7 else "medium" if number >= 4 else "low"


def rank(item: Entry) -> int | float:
    """0 is unranked."""
    return max(0, item.number("rank") or 0)


def rank_order(item: Entry) -> tuple[int, bool, int | float]:
    """Entries come oldest first and sorting is stable, so age breaks a tie."""
    word = priority(item)
    return PRIORITIES.index(word if word in PRIORITIES else "medium"), not rank(item), rank(item)


def moves_of(item: Entry) -> list[dict[str, Any]]:
    """The logged moves, oldest first."""
    log = item.fields.get("status_change_log")
    return [move for move in log if isinstance(move, dict)] if isinstance(log, list) else []


def moved_at(item: Entry) -> float:
    """When the item came to its status, as far as its file tells."""
    dates = [str(move.get("date")) for move in moves_of(item)[-1:]]
    return next(filter(None, map(instant_of, [*dates, item.updated_at])), 0)


def reviews_of(item: Entry) -> list[dict[str, Any]]:
    """A review is a logged move out of review, so the item's file is its only record."""
    results = {"done": "approved", "in_progress": "changes_requested"}
    return [
        {"reviewer": move.get("by"), "result": result, "details": str(move.get("comment") or "")}
        | {"created_at": move.get("date")}
        for move in moves_of(item)
        if normal(str(move.get("from"))) in ("review", "in_review")
        and (result := results.get(normal(str(move.get("to")))))
    ]
