"""What can stand in the way of a legal move: a gate, or a lane's limit."""

from collections.abc import Sequence
from typing import Any

from kernel import KernelError, ValidationFailed, current_call
from kernel.kit.paging import without_unset
from kernel_pyrite.api import Entry, Reader
from kernel_software.board import Board, Criterion


class GateFailed(KernelError):
    code = "GATE_FAILED"


class WipLimit(KernelError):
    code = "WIP_LIMIT"


def evaluate(reader: Reader, board: Board, item: Entry, status: str) -> dict[str, Any] | None:
    """How the item fares at the gate of `status`, if that has one."""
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
        except ValidationFailed as error:  # a slip in board.yaml must not open the gate
            fault = f"This check in board.yaml cannot run. {error.message}"
    hint = criterion.hint if fault or kind != "checker" else ""
    text = criterion.text or criterion.checker
    return without_unset({"text": text, "passed": not fault, "type": kind, "message": fault, "hint": hint})


def is_shut(gate: dict[str, Any] | None) -> bool:
    return gate is not None and gate["policy"] == "enforce" and not gate["passed"]


def pass_gate(reader: Reader, board: Board, item: Entry, status: str) -> dict[str, Any] | None:
    gate = evaluate(reader, board, item, status)
    if gate and not gate["passed"]:
        faults = " ".join(each["message"] for each in gate["criteria"] if not each["passed"])
        message = f"{item.id} does not pass the gate {gate['gate_name']!r}. {faults}"
        if is_shut(gate):
            raise GateFailed(message, suggestion="Meet those criteria, then call again.", gate=gate)
        current_call().warn(message)
    return gate


def wip_status(board: Board, items: Sequence[Entry], status: str) -> dict[str, Any]:
    lane = board.lane_of(status)
    current = sum(item.status in (lane.statuses if lane else [status]) for item in items)
    return without_unset({"current": current, "limit": lane and lane.wip_limit, "policy": board.wip_policy})


def is_full(wip: dict[str, Any]) -> bool:
    return "limit" in wip and wip["current"] >= wip["limit"]


def make_room(board: Board, items: Sequence[Entry], status: str, *, may_refuse: bool) -> None:
    wip = wip_status(board, items, status)
    if (lane := board.lane_of(status)) and is_full(wip):
        message = f"The lane {lane.name!r} already held {wip['current']}, and its limit is {wip['limit']}."
        if may_refuse and board.wip_policy == "enforce":
            raise WipLimit(message, suggestion="Finish one of its items first.", wip_status=wip)
        current_call().warn(message)
