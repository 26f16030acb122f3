"""Tools that write tasks."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Any, Literal, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from kernel import Alias, Body, Bulk, ValidationFailed, current_call, tool
from kernel.kit.paging import without_unset
from kernel_pyrite.model.times import asked_day
from kernel_pyrite.tools.arguments import Filled, KbName
from kernel_pyrite.tools.entry_writes import MAX_BULK, Version, create_each
from kernel_pyrite.workflow import tasks

if TYPE_CHECKING:
    from kernel_pyrite.library import Library

Priority = Annotated[int, Field(ge=1, le=10), "10 is most urgent."]
Lease = Annotated[float | None, "The claim lapses unless a checkpoint renews it."]
Holder = Annotated[str | None, "You. CONFLICT if another holds it.", Alias("agent")]
Taker = Annotated[Filled, Alias("agent")]
Status = Literal["open", "claimed", "in_progress", "blocked", "review", "done", "failed", "cancelled"]


class Child(TypedDict):
    title: str
    body: NotRequired[str | None]
    priority: NotRequired[Annotated[int | None, Field(ge=1, le=10)]]
    assignee: NotRequired[str | None]
    dependencies: NotRequired[list[str] | None]
    tags: NotRequired[list[str] | None]


@tool(tier="write", destructive=False, idempotent=False)
def task_create(
    library: Library,
    title: str,
    kb_name: Annotated[str | None, "Default: the project's own.", Alias("kb")] = None,
    body: str = "",
    parent: Annotated[str | None, Alias("parent_task")] = None,
    priority: Priority = 5,
    assignee: str | None = None,
    dependencies: Annotated[list[str] | None, "Ids of tasks to finish first."] = None,
    tags: list[str] | None = None,
    due_date: str | None = None,
) -> dict[str, Any]:
    """Add a new task to the list of work, open for anyone to claim."""
    from kernel_pyrite.work.own_kb import project_kb
    from kernel_pyrite.writing.field_edits import checked_title
    from kernel_pyrite.writing.task_changes import create

    title = checked_title(title)  # first, so that a refused call starts no knowledge base
    fields = {
        "priority": priority,
        "assignee": assignee,
        "parent": parent,
        "dependencies": dependencies,
        "tags": tags,
        "due_date": due_date and asked_day(due_date, "due_date", last=True),
    }
    if parent and not kb_name:
        kb_name = library.read().get(parent.strip("[]")).kb_name
    with library.edit(kb_name or project_kb(library, "tasks").name) as edit:
        task = create(edit, title, body, fields)
    return {
        "created": True,
        **tasks.summary(task, "entry_id"),
        "file_path": str(edit.kb.path / task.path),
    }


@tool(tier="write", destructive=False, idempotent=True)
def task_update(
    library: Library,
    task_id: str,
    kb_name: KbName,
    status: Status | None = None,
    assignee: str | None = None,
    priority: Annotated[int | None, Field(ge=1, le=10)] = None,
    status_reason: Annotated[str, "Needed to reopen.", Alias("comment"), Alias("reason")] = "",
    version: Version = None,
) -> dict[str, Any]:
    """Move a task (open > claimed > in_progress > review or done), reassign it or set its priority."""
    from kernel_pyrite.writing import task_changes

    asked = {
        "status": status,
        "assignee": assignee,
        "priority": priority,
        "status_reason": status_reason or None,
    }
    if not (updates := {name: value for name, value in asked.items() if value is not None}):
        raise ValidationFailed("There is nothing to change.", suggestion="Give status, assignee or priority.")
    with library.edit(kb_name) as edit:
        task = tasks.require_task(edit.load(task_id, version).entry)
        if status:
            task_changes.change_status(edit, task_id, status, assignee, status_reason)
        if assignee is not None:
            edit.assign(task_id, assignee)
        edit.update(
            task_id, {name: updates[name] for name in ("priority", "status_reason") if name in updates}
        )
        task = edit.get(task_id)
    return {
        "updated": True,
        **tasks.summary(task, "task_id"),
        "updates": updates,
        "version": task.version,
    }


@tool(tier="write", destructive=False, idempotent=False)
def task_claim(
    library: Library, task_id: str, kb_name: KbName, assignee: Taker, lease_minutes: Lease = None
) -> dict[str, Any]:
    """Take an open task. Exactly one caller wins; the others get CONFLICT."""
    from kernel_pyrite.writing.task_changes import claim

    with library.edit(kb_name) as edit:
        task = claim(edit, task_id, assignee, lease_minutes)
        if waiting := tasks.existing(edit.reader.work.open_blockers)(task):
            current_call().warn(f"It still waits for {', '.join(each.id for each in waiting[:10])}.")
    return {"claimed": True, **tasks.summary(task, "task_id")}


@tool(tier="write", destructive=False, idempotent=False)
def task_next(
    library: Library, kb_name: KbName, assignee: Taker, tag: str | None = None, lease_minutes: Lease = None
) -> dict[str, Any]:
    """Claim the most urgent task that waits for nothing, and read it."""
    from kernel_pyrite.writing.task_changes import claim_next

    with library.edit(kb_name) as edit:
        task = claim_next(edit, assignee, tag, lease_minutes)
    if isinstance(task, str):
        return {"claimed": False, "reason": task, **edit.reader.skipped(kb_name)}
    return {"claimed": True, **tasks.summary(task, "task_id"), "body": Body(task.body)}


@tool(tier="write", destructive=False, idempotent=False)
def task_release(
    library: Library,
    task_id: str,
    kb_name: KbName,
    assignee: Holder = None,
    reason: Annotated[str, Alias("status_reason")] = "",
) -> dict[str, Any]:
    """Give a claimed task back, so that it is open again."""
    from kernel_pyrite.writing.task_changes import release

    with library.edit(kb_name) as edit:
        task = release(edit, task_id, assignee, reason)
    return {"released": True, "task_id": task.id, "status": task.status}


@tool(tier="write", destructive=False, idempotent=False)
def task_checkpoint(
    library: Library,
    task_id: str,
    kb_name: KbName,
    message: str,
    confidence: Annotated[float, Field(ge=0, le=1)] = 0,
    partial_evidence: Annotated[list[str] | None, "Entry ids or paths."] = None,
    assignee: Holder = None,
) -> dict[str, Any]:
    """Log progress in a task, and renew its lease."""
    from kernel_pyrite.writing.task_changes import checkpoint

    with library.edit(kb_name) as edit:
        task, timestamp = checkpoint(edit, task_id, assignee, message, confidence, partial_evidence or [])
    noted = {
        "timestamp": timestamp,
        "message": message,
        "confidence": confidence,
        "evidence": partial_evidence or [],
    }
    lease = without_unset({"lease_expires_at": task.text("lease_expires_at")})
    return {"checkpointed": True, "task_id": task.id, **noted, **lease}


@tool(tier="write", destructive=False, idempotent=False)
def task_decompose(
    library: Library,
    parent_id: str,
    kb_name: KbName,
    children: Annotated[Bulk[Child], Field(min_length=1, max_length=MAX_BULK)],
) -> dict[str, Any]:
    """Break a task into subtasks. They take its priority unless given one."""
    from kernel_pyrite.writing.task_changes import create

    def one(child: dict[str, Any]) -> str:
        title, body = child.pop("title"), child.pop("body", None) or ""
        inherited = {"priority": child.get("priority") or tasks.priority(parent), "parent": parent.id}
        return create(edit, title, body, child | inherited).id

    with library.edit(kb_name) as edit:
        parent = tasks.require_task(edit.load(parent_id).entry)
        results = create_each(edit, children, one)
    failed = sum(not result["created"] for result in results)
    return {
        "decomposed": failed < len(results),
        "parent_id": parent.id,
        "failed": failed,
        "children": results,
    }


TOOLS = [task_create, task_update, task_claim, task_next, task_release, task_checkpoint, task_decompose]
