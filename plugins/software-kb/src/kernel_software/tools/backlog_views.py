"""Tools that show the backlog: as a list, by epic, by milestone and as a board."""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from typing import Annotated, Literal

from kernel import NotFound, tool
from kernel.kit.paging import Limit, Offset, capped
from kernel_pyrite.api import Entry, Library, Reader, normal
from kernel_software.board import Lane, board_of
from kernel_software.entries import backlog, get_item, one_kb, team_kbs, word
from kernel_software.relations import members
from kernel_software.serializers import Row, matching, paged, progress, row
from kernel_software.tools.arguments import Kb
from kernel_software.workflow import is_settled, moved_at, rank_order, stage

_COLUMNS = ("kind", "status", "priority", "effort", "rank", "assignee", "kb_name", "created_at", "updated_at")


@tool(tier="read")
def sw_backlog(
    library: Library,
    kb_name: Kb = None,
    status: Annotated[str | None, "Such as proposed, accepted, in_progress, review or done."] = None,
    priority: str | None = None,
    kind: str | None = None,
    assignee: str | None = None,
    epic: Annotated[str | None, "An epic's id."] = None,
    sort: Literal["priority", "rank", "created"] = "priority",
    group_by: Literal["epic"] | None = None,
    limit: Limit = 50,
    offset: Offset = 0,
) -> Row:
    """List backlog items, the most urgent first."""
    reader = library.read()
    items = backlog(reader, kb_name)
    found = matching(items, status=status, priority=priority, kind=kind, assignee=assignee)
    if epic:
        found = _in_epic(reader, get_item(reader, epic, kb_name), found)
    if sort != "created":
        found = sorted(found, key=rank_order)
    if group_by:
        return _grouped(reader, items, found, limit, offset) | reader.skipped(kb_name)
    return paged("items", found, lambda item: row(item, *_COLUMNS), limit, offset) | reader.skipped(kb_name)


def epics_among(items: Sequence[Entry]) -> list[Entry]:
    """The open ones first."""
    epics = [item for item in items if word(item, "kind") == "epic"]
    return sorted(epics, key=lambda epic: (is_settled(epic), rank_order(epic)))


def _in_epic(reader: Reader, epic: Entry, items: list[Entry]) -> list[Entry]:
    keys = {each.key for each in members(reader, epic)}
    return [item for item in items if item.key in keys]


def _grouped(reader: Reader, items: list[Entry], found: list[Entry], limit: int, offset: int) -> Row:
    """A page of items, under their epics. A group's count is that of all its pages."""
    groups: list[tuple[Row, list[Entry]]] = [
        ({"epic_id": epic.id, "epic_title": epic.title}, _in_epic(reader, epic, found))
        for epic in epics_among(items)
    ]
    placed = {item.key for _, group in groups for item in group}
    rest = [item for item in found if item.key not in placed]
    groups.append(({"epic_id": None, "epic_title": "Unassigned"}, rest))
    pairs = [(head | {"count": len(group)}, item) for head, group in groups for item in group]
    reply = paged(
        "groups", pairs, lambda pair: {"head": pair[0], "item": row(pair[1], *_COLUMNS)}, limit, offset
    )
    runs = groupby(reply["groups"], key=lambda each: each["head"])
    return reply | {"groups": [head | {"items": [each["item"] for each in run]} for head, run in runs]}


@tool(tier="read")
def sw_epics(
    library: Library, kb_name: Kb = None, status: str | None = None, limit: Limit = 50, offset: Offset = 0
) -> Row:
    """List epics with their progress, the open ones first."""
    reader = library.read()
    items = backlog(reader, kb_name)

    def shape(epic: Entry) -> Row:
        return row(epic, "status", "priority", "kb_name") | progress(members(reader, epic))

    found = matching(epics_among(items), status=status)
    return paged("epics", found, shape, limit, offset) | reader.skipped(kb_name)


@tool(tier="read")
def sw_epic_detail(
    library: Library, epic_id: str, kb_name: Kb = None, limit: Limit = 50, offset: Offset = 0
) -> Row:
    """One epic's progress, and its items by status."""
    reader = library.read()
    epic = get_item(reader, epic_id, kb_name)
    items = members(reader, epic)
    items.sort(key=lambda item: (is_settled(item), rank_order(item)))
    names = ("status", "priority", "kind", "effort", "rank", "assignee")
    page = paged("by_status", items, lambda item: row(item, *names), limit, offset)
    by_status: dict[str, list[Row]] = {}
    for shown in page["by_status"]:
        by_status.setdefault(shown.get("status", "none"), []).append(shown)
    whole = row(epic, "status", "priority") | progress(items)
    return whole | page | {"by_status": by_status} | reader.skipped(epic.kb_name)


@tool(tier="read")
def sw_milestones(
    library: Library,
    kb_name: Kb = None,
    status: Annotated[str | None, "open or closed."] = None,
    limit: Limit = 50,
    offset: Offset = 0,
) -> Row:
    """List milestones with the progress of their backlog items."""
    reader = library.read()

    def shape(milestone: Entry) -> Row:
        done = progress(members(reader, milestone))
        counts = {"total_items": done["total"], "completed_items": done["done"]}
        return row(milestone, "status", "kb_name") | counts | {"completion_pct": done["completion_pct"]}

    found = matching(reader.entries(kb_name, entry_type="milestone"), status=status)
    return paged("milestones", found, shape, limit, offset) | reader.skipped(kb_name)


@tool(tier="read")
def sw_board(
    library: Library,
    kb_name: Kb = None,
    lane: Annotated[str | None, "Only this one."] = None,
    limit: Annotated[Limit, "Items a lane."] = 20,
    offset: Offset = 0,
) -> Row:
    """The backlog in lanes, with holders and work-in-progress limits."""
    reader, limit = library.read(), capped(limit)
    kb = one_kb(reader, kb_name)
    board, items = board_of(kb), backlog(reader, kb.name)
    ordered = sorted((item for item in items if not is_settled(item)), key=rank_order)
    ordered += sorted(filter(is_settled, items), key=moved_at, reverse=True)
    lanes = board.by_lane(ordered)
    chosen = [(each, held) for each, held in lanes if not lane or normal(each.name) == normal(lane)]
    if lane and not chosen:
        names = [each.name for each, _ in lanes]
        raise NotFound(f"There is no lane {lane[:100]!r}.", suggestion=f"Use one of: {', '.join(names)}.")
    rows = [_lane_row(each, held, limit, offset) for each, held in chosen]
    about = {"kb_name": kb.name, "total": len(items), "limit": limit, "offset": offset}
    return about | {"wip_policy": board.wip_policy, "lanes": rows} | reader.skipped(kb.name)


def _lane_row(lane: Lane, items: list[Entry], limit: int, offset: int) -> Row:
    shown = [row(item, "status", "priority", "kind", "assignee") for item in items[offset : offset + limit]]
    head = {"name": lane.name, "count": len(items), **lane.limit_status(len(items))}
    if len(lane.statuses) != 1 and items:
        head["by_status"] = Counter(item.status or "none" for item in items)
    return head | {"has_more": offset + limit < len(items), "items": shown}


@tool(tier="read")
def sw_review_queue(library: Library, kb_name: Kb = None, limit: Limit = 50, offset: Offset = 0) -> Row:
    """List the items that wait for sw_review, the longest waiting first."""
    reader = library.read()
    items = backlog(reader, kb_name)
    waiting = sorted((item for item in items if stage(item) == "review"), key=moved_at)
    names = ("kind", "priority", "assignee", "kb_name", "updated_at", "rework_count")
    reply = paged("items", waiting, lambda item: row(item, *names), limit, offset)
    kbs = team_kbs(reader, kb_name)
    if len(kbs) == 1 and (lane := board_of(kbs[0]).lane_of("review")):
        reply |= lane.limit_status(sum(item.status in lane.statuses for item in items))
    return reply | reader.skipped(kb_name)


TOOLS = [sw_backlog, sw_epics, sw_epic_detail, sw_milestones, sw_board, sw_review_queue]
