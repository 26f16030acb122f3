"""The statuses of a backlog item, the moves between them, and the order in which work is taken."""

from typing import Any

from kernel import ValidationFailed
from kernel_pyrite.api import Entry, instant_of, normal

MOVES = {
    "proposed": ("planned", "accepted", "deferred", "wont_do"),
    "planned": ("accepted", "deferred"),
    "accepted": ("in_progress", "deferred", "proposed", "wont_do"),
    "in_progress": ("review", "done", "accepted"),
    "review": ("done", "in_progress"),
    "done": ("retired", "accepted"),
    "deferred": ("proposed",),
    "retired": (),
    "wont_do": (),
}
NEEDS_REASON = {
    ("proposed", "wont_do"),
    ("accepted", "proposed"),
    ("accepted", "wont_do"),
    ("in_progress", "accepted"),
    ("review", "in_progress"),
    ("done", "accepted"),
}
SETTLED = ("done", "retired", "wont_do")
PRIORITIES = ("critical", "high", "medium", "low")

_SYNONYMS = {
    **dict.fromkeys(("", "todo", "to_do", "open"), "proposed"),
    **dict.fromkeys(("completed", "complete", "closed"), "done"),
    **dict.fromkeys(("superseded", "cancelled", "canceled", "rejected", "won't_do"), "wont_do"),
    "in_review": "review",
}
OPEN = tuple(word for word in (*MOVES, *_SYNONYMS) if _SYNONYMS.get(word, word) not in SETTLED)
_WAYS_IN = ("proposed", "planned", "accepted", "deferred", "wont_do")
"""Where an item may go from a status of the team's own, so that none is stuck."""


def stage(item: Entry) -> str:
    """The status that the rules go by. Replies show the file's own word."""
    return _SYNONYMS.get(item.status, item.status)


def is_settled(item: Entry) -> bool:
    return stage(item) in SETTLED


def allowed_moves(item: Entry) -> list[str]:
    return list(MOVES.get(stage(item), _WAYS_IN))


def illegal_move(item: Entry, fault: str) -> ValidationFailed:
    allowed = allowed_moves(item)
    return ValidationFailed(
        f"{item.id} is {item.status or 'without a status'}, so it {fault}.",
        suggestion=f"sw_transition can move it to: {', '.join(allowed)}."
        if allowed
        else "That status is final. Create a new item.",
        current_status=item.status,
        allowed_transitions=tuple(allowed),  # a refusal would leave an empty list out
    )


def check_move(item: Entry, status: str, reason: str) -> None:
    if status not in allowed_moves(item):
        raise illegal_move(item, f"cannot move to {status[:100]!r}")
    if (stage(item), status) in NEEDS_REASON and not reason:
        raise ValidationFailed(
            f"A move from {item.status or 'proposed'} to {status} needs a reason.",
            suggestion="Give reason.",
            field="reason",
        )


def priority(item: Entry) -> str:
    """A number reads as it does on a task, where 10 is the most urgent."""
    if (number := item.number("priority")) is None:
        return normal(item.text("priority")) or "medium"
    return "critical" if number >= 9 else "high" if number >= 7 else "medium" if number >= 4 else "low"


def rank(item: Entry) -> int | float:
    """0 is unranked."""
    return max(0, item.number("rank") or 0)


def rank_order(item: Entry) -> tuple[int, bool, int | float]:
    """Entries come oldest first and sorting is stable, so age settles a link."""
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
