"""Change an item's status, under its knowledge base's lock."""

from typing import Any

from kernel import Conflict, KernelError
from kernel_pyrite.api import Edit, Entry, lease_has_run_out
from kernel_software import gates
from kernel_software.board import board_of
from kernel_software.entries import ITEM, spellings
from kernel_software.relations import described, open_blockers
from kernel_software.workflow import allowed_moves, check_move, stage

_UNHELD = ("proposed", "planned", "accepted", "deferred")
_HELD = ("in_progress", "review")


class Blocked(KernelError):
    code = "BLOCKED"


def is_free(item: Entry) -> bool:
    return item.status == "accepted" or (item.status == "in_progress" and lease_has_run_out(item))


def claim(edit: Edit, item: Entry, assignee: str, lease_minutes: float | None) -> tuple[Entry, Any]:
    """The claimed item, and how it fared at the gate."""
    gate = None
    if is_free(item):
        if blockers := open_blockers(edit.reader, item):
            raise Blocked(
                f"{item.id} is blocked by {', '.join(link.id for link in blockers[:10])}.",
                suggestion="Settle those first, or take what sw_pull_next gives.",
                unresolved_dependencies=[described(link) for link in blockers[:50]],
            )
        gate = _admit(edit, item, "in_progress")
    try:
        held = edit.claim(
            item.id, assignee, free=["accepted"], held=["in_progress"], lease_minutes=lease_minutes
        )
    except Conflict as error:
        error.details["allowed_transitions"] = tuple(allowed_moves(item))
        if stage(item) not in _HELD:
            error.suggestion = "Only an accepted item can be claimed. Move it with sw_transition."
        raise
    return held, gate


def move(edit: Edit, item: Entry, status: str, reason: str, by: str = "") -> tuple[Entry, Any]:
    """The moved item, and how it fared at the gate."""
    check_move(item, status, reason)
    gate = _admit(edit, item, status)
    given_back = status in _UNHELD and stage(item) not in _UNHELD
    return edit.move(item.id, status, reason=reason, by=by, release=given_back), gate


def require_holder(item: Entry, assignee: str | None) -> None:
    """Lets an agent whose lease ran out learn that the item has passed to another."""
    if assignee and (holder := item.text("assignee")) != assignee.strip():
        raise Conflict(
            f"{item.id} is held by {repr(holder) if holder else 'nobody'}, not by {assignee[:100]!r}.",
            suggestion="Claim it first, or take other work.",
            current_status=item.status,
            assignee=holder or None,
        )


def _admit(edit: Edit, item: Entry, status: str) -> dict[str, Any] | None:
    board = board_of(edit.kb)
    # Were a reviewer unable to send work back, two full lanes would wait for each other.
    rework = (stage(item), status) == ("review", "in_progress")
    lane = board.lane_of(status)
    if lane and lane.wip_limit is not None and item.status not in lane.statuses:
        items = edit.reader.standing(edit.entries(spellings(ITEM)))
        gates.make_room(board, items, status, may_refuse=not rework)
    return None if rework else gates.pass_gate(edit.reader, board, item, status)
