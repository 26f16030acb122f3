"""This pack's block of kb_orient."""

from kernel.kit.paging import without_unset
from kernel_pyrite.api import KnowledgeBase, Reader
from kernel_software.board import board_of
from kernel_software.entries import adr_number, backlog
from kernel_software.relations import members
from kernel_software.serializers import Row, progress, row
from kernel_software.tools.backlog_views import epics_among
from kernel_software.tools.next_item import next_item
from kernel_software.workflow import is_settled, moved_at, rank_order, stage

_SHOWN = 5


def software_block(reader: Reader, kb: KnowledgeBase) -> Row:
    items = backlog(reader, kb.name)
    components = reader.entries(kb.name, entry_type="component")
    lists = {
        "in_progress": sorted((item for item in items if stage(item) == "in_progress"), key=rank_order),
        "review_queue": sorted((item for item in items if stage(item) == "review"), key=moved_at),
        "active_epics": [epic for epic in epics_among(items) if not is_settled(epic)],
        "recent_adrs": sorted(
            reader.entries(kb.name, entry_type="adr"), key=lambda adr: -(adr_number(adr) or 0)
        ),
        # Top-level folders come first, since they give an overview of the code.
        "top_components": sorted(components, key=lambda c: (c.text("path").strip("/").count("/"), c.id)),
    }
    top = {name: entries[:_SHOWN] for name, entries in lists.items()}
    epics = [(epic, progress(members(reader, epic))) for epic in top["active_epics"]]
    chosen, _ = next_item(reader, kb, items)
    return {
        "board_summary": [
            {"name": lane.name, "count": len(held), **lane.limit_status(len(held))}
            for lane, held in board_of(kb).by_lane(items)
        ],
        "in_progress": [row(item, "priority", "assignee") for item in top["in_progress"]],
        "review_queue": [row(item, "priority", "assignee") for item in top["review_queue"]],
        "active_epics": [
            row(epic, "status") | {"progress": "{done}/{total} ({completion_pct}%)".format(**counts)}
            for epic, counts in epics
        ],
        "recent_adrs": [row(adr, "adr_number", "status", "date") for adr in top["recent_adrs"]],
        "top_components": [row(each, "path", "kind") for each in top["top_components"]],
        "recommended_next": chosen and row(chosen, "priority"),
        **without_unset(
            {"more": {name: len(all_) - _SHOWN for name, all_ in lists.items() if len(all_) > _SHOWN}}
        ),
    }
