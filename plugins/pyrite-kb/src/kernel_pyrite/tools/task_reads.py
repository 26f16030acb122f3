"""Tools that read tasks."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated, Any

from kernel import Alias, ValidationFailed, tool
from kernel.kit.paging import Limit, Offset, capped, page, without_unset
from kernel_pyrite.model.core_types import TASK_WORKFLOW
from kernel_pyrite.model.entry import Entry, name_key, normal
from kernel_pyrite.tools.arguments import AnyKb
from kernel_pyrite.workflow import tasks

if TYPE_CHECKING:
    from kernel_pyrite.library import Library
    from kernel_pyrite.workflow.graph import WorkGraph


def _open_task(library: Library, task_id: str, kb_name: str | None) -> tuple[WorkGraph, Entry]:
    reader = library.read()
    return reader.work, reader.standing([tasks.require_task(reader.get(task_id, kb_name))])[0]


def _walked(key: str, start: Entry, found: Iterable[Entry], limit: int, offset: int) -> dict[str, Any]:
    return {"task_id": start.id, **page(key, list(map(tasks.brief, found)), capped(limit), offset)}


@tool(tier="read")
def task_list(
    library: Library,
    kb_name: AnyKb = None,
    status: str | None = None,
    assignee: str | None = None,
    parent: Annotated[str | None, Alias("parent_task")] = None,
    limit: Limit = 100,
    offset: Offset = 0,
) -> dict[str, Any]:
    """Tasks and who holds them, newest first."""
    reader = library.read()
    every = reader.standing(reader.entries(kb_name, entry_type="task"))[::-1]
    known = list(dict.fromkeys([*TASK_WORKFLOW.moves, *(task.status for task in every)]))
    if status and normal(status) not in known:
        raise ValidationFailed(
            f"No task can have the status {status[:100]!r}.", field="status", choices=known
        )
    rows = [
        tasks.summary(task)
        | without_unset({"parked_awaiting": task.text("parked_awaiting"), "updated_at": task.updated_at})
        for task in every
        if (not status or task.status == normal(status))
        and (not assignee or name_key(task.holder) == name_key(assignee))
        and (not parent or tasks.parent(task) == parent)
    ]
    return page("tasks", rows, capped(limit), offset) | reader.skipped(kb_name)


@tool(tier="read")
def task_status(library: Library, task_id: str, kb_name: AnyKb = None) -> dict[str, Any]:
    """One task: its holder, dependencies, evidence, last checkpoint and children."""
    graph, task = _open_task(library, task_id, kb_name)
    children = graph.children(task)
    more = {name: task.fields.get(name) for name in ("due_date", "status_reason", "agent_context")}
    more["needs_merge_of"] = [each.id for each in graph.unmerged_blockers(task)]
    return {
        **tasks.summary(task),
        "dependencies": task.ids("dependencies"),
        "evidence": task.texts("evidence"),
        **without_unset(more),
        "children": [{"id": child.id, "title": child.title, "status": child.status} for child in children],
        **({"children_complete": all(map(graph.is_resolved, children))} if children else {}),
        "version": task.version,
    }


@tool(tier="read")
def task_subtree(
    library: Library, task_id: str, kb_name: AnyKb = None, limit: Limit = 200, offset: Offset = 0
) -> dict[str, Any]:
    """All the tasks below one, depth first."""
    graph, task = _open_task(library, task_id, kb_name)
    rows = [tasks.brief(each) | tasks.summary(each) for each in tasks.walk(task, graph.children)]
    return {"task_id": task.id, **page("subtree", rows, capped(limit), offset)}


@tool(tier="read")
def task_ancestors(
    library: Library, task_id: str, kb_name: AnyKb = None, limit: Limit = 200, offset: Offset = 0
) -> dict[str, Any]:
    """A task's parents, the nearest first."""
    graph, task = _open_task(library, task_id, kb_name)
    return _walked("ancestors", task, tasks.walk(task, tasks.existing(graph.parents)), limit, offset)


@tool(tier="read")
def task_blocked_by(
    library: Library, task_id: str, kb_name: AnyKb = None, limit: Limit = 200, offset: Offset = 0
) -> dict[str, Any]:
    """The unfinished tasks that one waits for, directly or not."""
    graph, task = _open_task(library, task_id, kb_name)
    return _walked("blocked_by", task, tasks.walk(task, tasks.existing(graph.open_blockers)), limit, offset)


@tool(tier="read")
def task_critical_path(
    library: Library, task_id: str, kb_name: AnyKb = None, limit: Limit = 200, offset: Offset = 0
) -> dict[str, Any]:
    """The longest chain of unfinished tasks that one waits for, the nearest first."""
    graph, task = _open_task(library, task_id, kb_name)
    chain = tasks.longest_chain(task, tasks.existing(graph.open_blockers))
    return _walked("critical_path", task, chain, limit, offset) | {"chain_length": len(chain)}


TOOLS = [task_list, task_status, task_subtree, task_ancestors, task_blocked_by, task_critical_path]
