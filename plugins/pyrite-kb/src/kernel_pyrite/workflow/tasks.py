"""Tasks: their fields, their moves, and the graph of parents and dependencies."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any

from kernel import NotFound, current_call
from kernel.kit.paging import without_unset
from kernel_pyrite.model.entry import Entry
from kernel_pyrite.model.times import instant_of

if TYPE_CHECKING:
    from kernel_pyrite.reader import ScopedReader

RESOLVED = ("done", "cancelled")
HELD = ("claimed", "in_progress")
MOVES = {
    "open": ("claimed", "cancelled"),
    "claimed": ("in_progress", "open", "cancelled"),
    "in_progress": ("blocked", "review", "done", "failed", "open", "cancelled"),
    "blocked": ("in_progress", "open", "cancelled"),
    "review": ("done", "in_progress", "cancelled"),
    "failed": ("open",),
    "done": (),
    "cancelled": (),
}
_PRIORITIES = {"low": 3, "medium": 5, "high": 7, "critical": 9}


def priority(task: Entry) -> int | float:
    number = task.number("priority")
    return _PRIORITIES.get(task.text("priority").lower(), 5) if number is None else number


def parent(task: Entry) -> str:
    return (task.text("parent") or task.text("parent_task")).strip("[]")


def dependencies(task: Entry) -> list[str]:
    return [each.strip("[]") for each in task.texts("dependencies")]


def lease_has_run_out(entry: Entry) -> bool:
    expiry = instant_of(entry.text("lease_expires_at")) if "lease_expires_at" in entry.fields else None
    return expiry is not None and expiry <= time.time()


def is_free(task: Entry) -> bool:
    return task.status == "open" or (task.status in HELD and lease_has_run_out(task))


def summary(task: Entry, id_key: str = "id") -> dict[str, Any]:
    return without_unset(
        {
            id_key: task.id,
            "title": task.title,
            "status": task.status,
            "assignee": task.text("assignee"),
            "priority": priority(task),
            "parent": parent(task),
            "kb_name": task.kb_name,
            "lease_expires_at": task.text("lease_expires_at"),
            "lease_expired": lease_has_run_out(task) or None,
            "worktree": task.worktree,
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


class Graph:
    """One knowledge base's tasks. Every walk copes with cycles, and warns of ids that lead nowhere."""

    def __init__(self, reader: ScopedReader, kb_name: str) -> None:
        self._view, self._kb = reader, kb_name
        self.tasks = {task.id: task for task in reader.standing(reader.entries(kb_name, entry_type="task"))}
        self.children: dict[str, list[Entry]] = defaultdict(list)
        for task in self.tasks.values():
            self.children[parent(task)].append(task)

    @classmethod
    def around(cls, reader: ScopedReader, task_id: str, kb_name: str | None) -> tuple[Graph, Entry]:
        task = require_task(reader.get(task_id, kb_name))
        graph = cls(reader, task.kb_name)
        return graph, graph.tasks.get(task.id, task)

    def subtree(self, task: Entry) -> list[Entry]:
        return list(_walk(task, lambda each: self.children.get(each.id, [])))

    def ancestors(self, task: Entry) -> list[Entry]:
        return list(_walk(task, lambda each: self._named(each, filter(None, [parent(each)]))))

    def waiting_for(self, task: Entry) -> list[Entry]:
        """Its own dependencies that are not resolved."""
        return [each for each in self._named(task, dependencies(task)) if not self.is_resolved(each)]

    def is_resolved(self, task: Entry) -> bool:
        """A parent is complete when all its children are, whatever its own status says."""
        if task.status in RESOLVED:
            return True
        below = list(
            _walk(task, lambda each: [] if each.status in RESOLVED else self.children.get(each.id, []))
        )
        leaves = [each for each in below if each.status in RESOLVED or not self.children.get(each.id)]
        return bool(leaves) and all(each.status in RESOLVED for each in leaves)

    def blockers(self, task: Entry) -> list[Entry]:
        return list(_walk(task, self.waiting_for))

    def critical_path(self, task: Entry) -> list[Entry]:
        """The longest chain of unresolved dependencies, the nearest first. A step back into the chain is left out."""
        best: dict[str, tuple[int, Entry | None]] = {}
        entered, stack = {task.id}, [(task, iter(self.waiting_for(task)))]
        while stack:
            current, rest = stack[-1]
            if (step := next((each for each in rest if each.id not in entered), None)) is not None:
                entered.add(step.id)
                stack.append((step, iter(self.waiting_for(step))))
                continue
            onward = [(best[each.id][0] + 1, each) for each in self.waiting_for(current) if each.id in best]
            best[stack.pop()[0].id] = max(onward, key=lambda pair: pair[0]) if onward else (0, None)
        chain = [task]
        while following := best[chain[-1].id][1]:
            chain.append(following)
        return chain[1:]

    def is_ready(self, task: Entry) -> bool:
        """Whether work on it can start. A dependency that is missing or unreadable is not known to be done."""
        for each in (task, *self.ancestors(task)):
            needed = dependencies(each)
            if (
                len(self._named(each, needed)) < len(needed)
                or self.waiting_for(each)
                or each.status == "cancelled"
            ):
                return False
        return all(self.is_resolved(child) for child in self.children.get(task.id, []))

    def _named(self, task: Entry, ids: Iterable[str]) -> list[Entry]:
        found = []
        for each in ids:
            if entry := self.tasks.get(each) or self._view.find(each, self._kb):
                found.append(entry)
            else:
                current_call().warn(f"{task.id} names {each!r}, which is missing or unreadable.")
        return found


def _walk(start: Entry, onward: Callable[[Entry], list[Entry]]) -> Iterator[Entry]:
    """Depth first, each once, without `start`."""
    seen, stack = {start.id}, onward(start)[::-1]
    while stack:
        if (task := stack.pop()).id not in seen:
            seen.add(task.id)
            yield task
            stack += onward(task)[::-1]
