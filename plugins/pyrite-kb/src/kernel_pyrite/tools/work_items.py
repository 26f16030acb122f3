"""Tools that serve the work of every workflow alike, and `remember`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import Field

from kernel import Alias, ValidationFailed, current_call, tool
from kernel.kit.paging import Limit, Offset
from kernel_pyrite.tools.arguments import Filled

if TYPE_CHECKING:
    from kernel_pyrite.library import Library

_MOST_NAMED, _LONGEST_NAME = 50, 1000
Action = Literal["log", "submit", "approve", "request_changes", "ask", "answer", "release", "move"]
Text = Annotated[str, Field(max_length=20_000), Alias("message"), Alias("reason"), Alias("feedback")]
Id = Annotated[str | None, Alias("item_id"), Alias("task_id")]


@tool(tier="read", essential=True)
def work_list(
    library: Library,
    status: Annotated[
        str | None, "open, in_progress, review, blocked, done, ready or all. Default: not done."
    ] = None,
    assignee: str | None = None,
    kind: str | None = None,
    label: Annotated[str | None, Alias("tag")] = None,
    epic: str | None = None,
    id: Annotated[Id, "Read this item, with its log and commits."] = None,
    diff: Annotated[bool, "With id: add its diff."] = False,
    limit: Limit = 20,
    offset: Offset = 0,
) -> dict[str, Any]:
    """List the project's tasks and backlog, with holders and open questions."""
    from kernel_pyrite.work.items import Filters, Items

    items, filters = Items(library.read()), Filters(status, assignee, kind, label, epic)
    if (id and filters != Filters()) or (diff and not id):
        current_call().warn("Filters are ignored with id, and diff is ignored without it.")
    if id:
        return {"item": items.whole(items.find(id), diff=diff, limit=limit, offset=offset)}
    return items.listing(filters, limit, offset)


@tool(tier="write", destructive=False, idempotent=False, essential=True)
def work_claim(
    library: Library,
    assignee: Annotated[Filled, "Your name.", Alias("agent"), Alias("by")],
    id: Annotated[Id, "Default: the best one that is ready."] = None,
    lease_minutes: Annotated[float | None, "The claim lapses unless a log renews it."] = None,
) -> dict[str, Any]:
    """Take an item and read it. One caller wins, over all worktrees."""
    from kernel_pyrite.work import actions
    from kernel_pyrite.work.items import Items

    if id:
        item = Items(library.read()).find(id)
        actions.claim(library, item, assignee, lease_minutes)
    elif isinstance(found := actions.claim_next(library, assignee, lease_minutes), str):
        return {"claimed": False, "reason": found, **library.read().skipped()}
    else:
        item = found
    items = Items(library.read())
    if waiting := items.reader.work.open_blockers(item):
        current_call().warn(f"It still waits for {', '.join(each.id for each in waiting[:10])}.")
    return {"claimed": True, **items.whole(item)}


@tool(tier="write", destructive=False, idempotent=False, essential=True)
def work_update(
    library: Library,
    id: Annotated[str, Alias("item_id"), Alias("task_id")],
    action: Action,
    text: Annotated[Text, "The note, feedback, question for a person, answer or reason."] = "",
    by: Annotated[str, "Your name.", Alias("assignee"), Alias("reviewer"), Alias("agent")] = "",
    status: Annotated[str, "For move."] = "",
    question: Annotated[str, "For answer: its id, if several are open."] = "",
    tick: Annotated[list[int] | None, "Numbers of the criteria that are met."] = None,
) -> dict[str, Any]:
    """Log progress on an item, hand it over for review, review it, ask or answer, give it back or move it."""
    from kernel_pyrite.work import actions
    from kernel_pyrite.work.items import Items

    item = Items(library.read()).find(id)
    asked = actions.Update(action, text.strip(), by.strip(), status.strip(), question.strip(), tick or ())
    added = actions.update(library, item, asked)
    items = Items(library.read())
    return {"updated": True, **items.row(items.find(f"{item.kb_name}:{item.id}")), **added}


@tool(tier="write", destructive=False, idempotent=False, essential=True)
def remember(
    library: Library,
    text: Annotated[str, Field(max_length=4000), "One fact, with its reason."],
    paths: Annotated[list[str] | str | None, "Files, folders or file::symbol that it is about."] = None,
    kind: Annotated[str, Field(max_length=50), "Such as gotcha or convention."] = "",
    supersedes: Annotated[list[str] | str | None, "Ids of the memories that it replaces."] = None,
) -> dict[str, Any]:
    """Save what you learned as a file in the project. It comes back in every agent's brief."""
    from kernel_pyrite.work import memories

    files, older = ([each] if each and isinstance(each, str) else each or [] for each in (paths, supersedes))
    if max(len(files), len(older)) > _MOST_NAMED:
        raise ValidationFailed(f"Give at most {_MOST_NAMED} paths and ids.", suggestion="Name their folder.")
    if any(len(each) > _LONGEST_NAME for each in (*files, *older)):
        raise ValidationFailed(f"A path or an id has at most {_LONGEST_NAME:,} characters.")
    return memories.remember(library, text, files, kind, older)


TOOLS = [remember, work_list, work_claim, work_update]
