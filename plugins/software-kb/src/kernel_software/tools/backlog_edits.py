"""Tools that add to the backlog and put it in order."""

from typing import Annotated, Literal

from pydantic import Field

from kernel import KernelError, ValidationFailed, current_call, tool
from kernel.kit.paging import MAX_PAGE, without_unset
from kernel_pyrite.api import Edit, Library, normal
from kernel_software import ranking
from kernel_software.entries import ITEM, one_kb, require_item
from kernel_software.serializers import Row, location, row
from kernel_software.tools.arguments import Filled, Kb, Paths, Texts
from kernel_software.workflow import priority as priority_of


@tool(tier="write", destructive=False, idempotent=False)
def sw_create_backlog_item(
    library: Library,
    title: Filled,
    kind: Annotated[Filled, "feature, bug, tech_debt, improvement, spike or epic."],
    kb_name: Kb = None,
    priority: Literal["critical", "high", "medium", "low"] = "medium",
    body: str = "",
    effort: Literal["XS", "S", "M", "L", "XL"] | None = None,
    tags: Texts = None,
    epic: Annotated[str | None, "Its epic's id."] = None,
    blocked_by: Annotated[Texts, "Ids to settle first."] = None,
    paths: Paths = None,
) -> Row:
    """Propose a backlog item."""
    fields = {"kind": normal(kind), "status": "proposed", "priority": priority, "effort": effort}
    with library.edit(one_kb(library.read(), kb_name).name) as edit:
        links = [{"target": require_item(edit.get(epic)).id, "relation": "subtask_of"}] if epic else []
        links += [
            {"target": edit.get(each).id, "relation": "blocked_by"}
            for each in dict.fromkeys(blocked_by or ())
        ]
        more = {"tags": tags, "paths": paths, "links": links}
        item = edit.create(ITEM, title, body=body, fields=without_unset(fields | more), allow_undeclared=True)
    return {"created": True, **row(item, *fields), **location(edit.kb, item)}


@tool(tier="write", destructive=False, idempotent=True)
def sw_prioritize(
    library: Library,
    kb_name: Kb = None,
    item_ids: Annotated[list[str] | None, Field(max_length=MAX_PAGE), "In the order wanted."] = None,
    item_id: str | None = None,
    after: str | None = None,
    before: str | None = None,
) -> Row:
    """Rank items within their priority: give item_ids, or item_id with the id to put it after or before."""
    is_list = item_ids and not (item_id or after or before)
    is_move = item_id and not item_ids and bool(after) != bool(before)
    if not (is_list or is_move):
        raise ValidationFailed("Give either item_ids, or item_id with one of after and before.")
    named = item_ids or [item_id or "", after or before or ""]
    if twice := [each for each in named if named.count(each) > 1]:
        raise ValidationFailed(f"{twice[0][:200]!r} is named twice.", suggestion="An item has one place.")
    with library.edit(one_kb(library.read(), kb_name).name) as edit:
        if item_ids:
            updated = [_ranked(edit, each, ranking.STEP * n) for n, each in enumerate(item_ids, 1)]
        else:
            item, anchor = (require_item(edit.get(each)) for each in named)
            items = edit.reader.standing(edit.entries(ITEM))
            ranks = ranking.beside(item, anchor, items, after=bool(after))
            updated = [
                {"id": edit.update(each, {"rank": rank}).id, "rank": rank} for each, rank in ranks.items()
            ]
        failed = [each["id"] for each in updated if "error" in each]
        if len({priority_of(edit.get(each)) for each in named if each not in failed}) > 1:
            current_call().warn("These differ in priority, which sorts before rank. kb_update changes it.")
    return {"updated": updated, "count": len(updated) - len(failed), "failed": len(failed)}


def _ranked(edit: Edit, item_id: str, rank: int) -> Row:
    try:
        edit.update(require_item(edit.get(item_id)).id, {"rank": rank})
    except KernelError as error:
        return {"id": item_id, **error.to_dict()}
    return {"id": item_id, "rank": rank}


TOOLS = [sw_create_backlog_item, sw_prioritize]
