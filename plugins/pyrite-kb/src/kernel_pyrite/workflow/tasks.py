"""Tasks: their fields, how replies show them, and the walks behind the task tools."""

from collections.abc import Callable, Iterator
from typing import Any

from kernel import NotFound, current_call
from kernel.kit.paging import without_unset
from kernel_pyrite.model.entry import Entry
from kernel_pyrite.model.workflow import Related, lease_has_run_out

_PRIORITIES = {"lowest": 1, "low": 3, "medium": 5, "high": 7, "critical": 9}
Onward = Callable[[Entry], list[Entry]]


def priority(task: Entry) -> int | float:
    number = task.number("priority")
    return _PRIORITIES.get(task.text("priority").lower(), 5) if number is None else number


def parent(task: Entry) -> str:
    return next(iter(task.ids("parent") or task.ids("parent_task")), "")


def summary(task: Entry, id_key: str = "id") -> dict[str, Any]:
    return without_unset(
        {
            id_key: task.id,
            "title": task.title,
            "status": task.status,
            "assignee": task.holder,
            "priority": priority(task),
            "parent": parent(task),
            "kb_name": task.kb_name,
            "lease_expires_at": task.text("lease_expires_at"),
            "lease_expired": lease_has_run_out(task) or None,
            "worktree": task.worktree,
            "branch": task.branch,
        }
    )


def brief(task: Entry) -> dict[str, Any]:
    return without_unset(
        {"id": task.id, "title": task.title, "status": task.status, "entry_type": task.entry_type}
    )


def require_task(entry: Entry) -> Entry:
    if entry.entry_type != "task":
        raise NotFound(
            f"There is no task {entry.id!r}: that entry is of the type {entry.entry_type}.",
            suggestion="Find tasks with task_list.",
        )
    return entry


def existing(related: Callable[[Entry], list[Related]]) -> Onward:
    """Wrap `related` so that it gives only the entries that exist, and warns of the others."""

    def onward(task: Entry) -> list[Entry]:
        found = related(task)
        for each in found:
            if not each.entry:
                current_call().warn(f"{task.id} names {each.id!r}, which is missing or unreadable.")
        return [each.entry for each in found if each.entry]

    return onward


def longest_chain(task: Entry, waiting_for: Onward) -> list[Entry]:
    """The longest chain of entries that the task waits for, the nearest first. A cycle is not followed."""
    best: dict[str, tuple[int, Entry | None]] = {}
    entered, stack = {task.id}, [(task, iter(waiting_for(task)))]
    while stack:
        current, rest = stack[-1]
        if (step := next((each for each in rest if each.id not in entered), None)) is not None:
            entered.add(step.id)
            stack.append((step, iter(waiting_for(step))))
            continue
        onward = [(best[each.id][0] + 1, each) for each in waiting_for(current) if each.id in best]
        best[stack.pop()[0].id] = max(onward, key=lambda pair: pair[0]) if onward else (0, None)
    chain = [task]
    while following := best[chain[-1].id][1]:
        chain.append(following)
    return chain[1:]


def walk(start: Entry, onward: Onward) -> Iterator[Entry]:
    """Depth first, each once, without `start`."""
    seen, stack = {start.id}, onward(start)[::-1]
    while stack:
        if (task := stack.pop()).id not in seen:
            seen.add(task.id)
            yield task
            stack += onward(task)[::-1]
