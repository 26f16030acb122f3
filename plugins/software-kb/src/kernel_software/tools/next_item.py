"""Tools that choose the next item, and say what its holder must know."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any, Literal

from kernel import Body, tool
from kernel.kit.paging import Limit, Offset, capped, without_unset
from kernel_pyrite.api import Entry, KnowledgeBase, Library, Reader
from kernel_software import gates
from kernel_software.board import Board, board_of
from kernel_software.entries import backlog, get_item, one_kb, word
from kernel_software.related_entries import preview, related_entries
from kernel_software.relations import described, related
from kernel_software.serializers import Row, paged, row
from kernel_software.tools.arguments import Kb
from kernel_software.workflow import BACKLOG, rank_order, reviews_of, stage

_NAMED = 10


@tool(tier="read")
def sw_pull_next(library: Library, kb_name: Kb = None) -> Row:
    """Recommend the most urgent accepted item that nothing blocks. Take it with sw_claim."""
    reader = library.read()
    kb = one_kb(reader, kb_name)
    item, reply = next_item(reader, kb, backlog(reader, kb.name))
    head: Row = {"recommendation": item and row(item, "kind", "priority", "effort", "assignee", "kb_name")}
    if item:
        around = related_entries(reader, item)
        kinds = ("adr", "component", "standard", "validation")
        head["context_preview"] = {f"{kind}_count": len(around[f"{kind}s"]) for kind in kinds}
    return head | reply | reader.skipped(kb.name)


def next_item(reader: Reader, kb: KnowledgeBase, items: Sequence[Entry]) -> tuple[Entry | None, Row]:
    """The first item that sw_claim would grant, and the reply's keys about those that it would not."""
    board = board_of(kb)
    wip = gates.wip_status(board, items, "in_progress")
    free = sorted(
        (item for item in items if BACKLOG.is_free(item) and word(item, "lifecycle") != "archived"),
        key=rank_order,
    )
    reason = (
        "Every accepted item is blocked, has open subtasks or fails an enforced gate."
        if free
        else "No item is accepted."
    )
    if gates.is_full(wip) and board.wip_policy == "enforce":
        reason = f"The WIP limit is reached: {wip['current']} in progress, of {wip['limit']}."
        lane = board.lane_of("in_progress")
        free = [item for item in free if lane and item.status in lane.statuses]
    chosen, blocked, unready = None, [], []
    for item in free:
        if blockers := reader.work.open_blockers(item):
            blocked.append(row(item) | {"blocked_by": [link.id for link in blockers]})
        elif not reader.work.is_ready(item):
            unready.append(row(item) | {"reason": "It has open subtasks."})
        elif not chosen and gates.refuses(gates.evaluate(reader, board, item, "in_progress")):
            unready.append(row(item))
        else:
            chosen = chosen or item
    reply: Row = {"reason": None if chosen else reason, "wip_status": wip}
    for name, rows in (("blocked", blocked), ("not_ready", unready)):
        reply |= {f"{name}_items": rows[:_NAMED], f"{name}_count": len(rows) or None}
    return chosen, without_unset(reply)


@tool(tier="read")
def sw_context_for_item(
    library: Library,
    item_id: str,
    kb_name: Kb = None,
    limit: Annotated[Limit, "Entries a list."] = 10,
    offset: Offset = 0,
) -> Row:
    """Read before working on an item: its text, blockers, reviews and logs, and the ADRs and rules that govern it."""
    reader, limit = library.read(), capped(limit)
    item = get_item(reader, item_id, kb_name)
    more: dict[str, int] = {}

    def cut(name: str, things: Sequence[Any]) -> Sequence[Any]:
        if len(things) > offset + limit:
            more[name] = len(things) - offset - limit
        return things[offset : offset + limit]

    names = ("status", "kind", "priority", "effort", "assignee", "lease_expires_at", "kb_name")
    reviews = cut("reviews", reviews_of(item)[::-1])[::-1]
    reply = {
        "item": row(item, *names)
        | {"allowed_transitions": BACKLOG.allowed_moves(item), "body": Body(item.body)},
        "dependencies": _dependencies(reader, item, cut),
        "reviews": [without_unset(r | {"details": r["details"] and Body(r["details"])}) for r in reviews],
    }
    progress = reader.progress(item)
    notes = [each for each in progress["log"] if each["kind"] == "log" and "id" not in each]
    reply |= without_unset(
        {
            "changes": progress.get("changes"),
            "unticked_criteria": [each["text"] for each in progress["criteria"] if not each["done"]],
            "logs": cut("logs", notes[::-1]),
            "questions": cut("questions", progress["questions"][::-1]),
        }
    )
    reply |= {
        name: list(map(preview, cut(name, links))) for name, links in related_entries(reader, item).items()
    }
    return reply | without_unset({"has_more": bool(more), "more": more}) | reader.skipped(item.kb_name)


def _dependencies(reader: Reader, item: Entry, cut: Callable[[str, Sequence[Any]], Sequence[Any]]) -> Row:
    links, is_resolved = related(reader, item, "blocked_by", "blocks"), reader.work.is_resolved
    blockers = [
        described(link) | {"resolved": is_resolved(link.entry)}
        for link in links
        if link.relation == "blocked_by"
    ]
    blocked = [described(link) for link in links if link.relation == "blocks"]
    return {
        "blocked_by": cut("blocked_by", sorted(blockers, key=lambda each: each["resolved"])),
        "blocks": cut("blocks", blocked),
        "is_blocked": not all(each["resolved"] for each in blockers),
    }


@tool(tier="read")
def sw_check_ready(library: Library, item_id: str, kb_name: Kb = None) -> Row:
    """Check one item against the gate for starting work."""
    reader = library.read()
    item = get_item(reader, item_id, kb_name)
    checked = _readiness(reader, board_of(reader.kb(item.kb_name)), item)
    return {"item_id": checked.pop("id"), **checked}


@tool(tier="read")
def sw_refine(
    library: Library,
    kb_name: Kb = None,
    status: Literal["proposed", "accepted"] | None = None,
    limit: Limit = 20,
    offset: Offset = 0,
) -> Row:
    """Check proposed and accepted items against the gate for starting work, the unready first."""
    reader = library.read()
    kb = one_kb(reader, kb_name)
    board, wanted = board_of(kb), [status] if status else ["proposed", "accepted"]
    items = sorted((item for item in backlog(reader, kb.name) if stage(item) in wanted), key=rank_order)
    checked = sorted((_readiness(reader, board, item) for item in items), key=lambda each: each["ready"])
    ready = sum(each["ready"] for each in checked)
    summary = {"total": len(checked), "ready": ready, "not_ready": len(checked) - ready}
    return {"summary": summary} | paged("items", checked, dict, limit, offset) | reader.skipped(kb.name)


def _readiness(reader: Reader, board: Board, item: Entry) -> Row:
    gate = gates.evaluate(reader, board, item, "in_progress")
    verdict = {"ready": gate["passed"], "gate": gate} if gate else {"ready": True}
    return row(item, "status", "priority", "effort") | verdict


TOOLS = [sw_pull_next, sw_context_for_item, sw_check_ready, sw_refine]
