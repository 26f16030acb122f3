"""What can stop a move that the workflow allows: a blocker, a lane's limit or a gate."""

from collections.abc import Sequence
from typing import Any

from kernel import KernelError, ValidationFailed, current_call
from kernel.kit.paging import without_unset
from kernel_pyrite.api import Edit, Entry, Reader
from kernel_software.board import Board, Criterion, board_of
from kernel_software.entries import ITEM, type_of
from kernel_software.relations import described
from kernel_software.workflow import stage


class Blocked(KernelError):
    code = "BLOCKED"


class GateFailed(KernelError):
    code = "GATE_FAILED"


class WipLimit(KernelError):
    code = "WIP_LIMIT"


def check_change(edit: Edit, before: Entry, after: Entry, *, override: bool) -> None:
    """Refuse a claim or a move that the board does not allow. An override is only warned of."""
    if type_of(after) != ITEM:
        return
    if all(before.fields.get(name) == after.fields.get(name) for name in ("status", "status_change_log")):
        return
    item = edit.reader.standing([before])[0]  # this worktree's file may be behind
    is_newly_assigned = after.text("assigned_at") not in ("", item.text("assigned_at"))
    is_claim = stage(after) == "in_progress" and is_newly_assigned
    if not is_claim and stage(after) == stage(item):
        return
    try:
        if is_claim and stage(item) != "review":
            _check_blockers(edit.reader, item)
        board = board_of(edit.kb)
        _check_lane(edit, board, item, stage(after))
        if not _is_rework(item, stage(after)):
            _check_gate(item, evaluate(edit.reader, board, item, stage(after)))
    except (Blocked, GateFailed, WipLimit, ValidationFailed) as error:
        if not override:
            raise
        current_call().warn(error.message)


def gate_for(reader: Reader, item: Entry, status: str) -> dict[str, Any] | None:
    """The item's result at the gate that its move to `status` must pass, if any."""
    if _is_rework(item, status):
        return None
    return evaluate(reader, board_of(reader.kb(item.kb_name)), item, status)


def evaluate(reader: Reader, board: Board, item: Entry, status: str) -> dict[str, Any] | None:
    """The item's result at the gate of `status`, if that has one."""
    if not (gate := board.gates.get(status)):
        return None
    criteria = [_judged(reader, item, criterion) for criterion in gate.criteria]
    passed = all(each["passed"] for each in criteria)
    return {"gate_name": gate.name or status, "policy": gate.policy, "passed": passed, "criteria": criteria}


def _judged(reader: Reader, item: Entry, criterion: Criterion) -> dict[str, Any]:
    kind, fault = criterion.type or ("checker" if criterion.checker else "judgment"), None
    if kind == "checker":
        try:
            fault = reader.check(criterion.checker, item, criterion.params)
        except ValidationFailed as error:  # a mistake in board.yaml must not open the gate
            fault = f"This check in board.yaml cannot run. {error.message}"
    hint = criterion.hint if fault or kind != "checker" else ""
    text = criterion.text or criterion.checker
    return without_unset({"text": text, "passed": not fault, "type": kind, "message": fault, "hint": hint})


def refuses(gate: dict[str, Any] | None) -> bool:
    return gate is not None and gate["policy"] == "enforce" and not gate["passed"]


def wip_status(board: Board, items: Sequence[Entry], status: str) -> dict[str, Any]:
    lane = board.lane_of(status)
    current = sum(item.status in (lane.statuses if lane else [status]) for item in items)
    return without_unset({"current": current, "limit": lane and lane.wip_limit, "policy": board.wip_policy})


def is_full(wip: dict[str, Any]) -> bool:
    return "limit" in wip and wip["current"] >= wip["limit"]


def _is_rework(item: Entry, status: str) -> bool:
    """Whether a reviewer sends the item back. That is never refused, or two full lanes would block each other."""
    return (stage(item), status) == ("review", "in_progress")


def _check_blockers(reader: Reader, item: Entry) -> None:
    if blockers := reader.work.open_blockers(item):
        raise Blocked(
            f"{item.id} is blocked by {', '.join(each.id for each in blockers[:10])}.",
            suggestion="Finish those first, or take what sw_pull_next gives.",
            unresolved_dependencies=[described(each) for each in blockers[:50]],
        )


def _check_lane(edit: Edit, board: Board, item: Entry, status: str) -> None:
    lane = board.lane_of(status)
    if not lane or lane.wip_limit is None or item.status in lane.statuses:
        return
    if is_full(wip := wip_status(board, edit.reader.standing(edit.entries(ITEM)), status)):
        message = f"The lane {lane.name!r} already held {wip['current']}, and its limit is {wip['limit']}."
        if board.wip_policy == "enforce" and not _is_rework(item, status):
            raise WipLimit(message, suggestion="Finish one of its items first.", wip_status=wip)
        current_call().warn(message)


def _check_gate(item: Entry, gate: dict[str, Any] | None) -> None:
    if gate and not gate["passed"]:
        faults = " ".join(each["message"] for each in gate["criteria"] if not each["passed"])
        message = f"{item.id} does not pass the gate {gate['gate_name']!r}. {faults}"
        if refuses(gate):
            raise GateFailed(message, suggestion="Meet those criteria, then call again.", gate=gate)
        current_call().warn(message)
