"""What the task tools do to a task."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

from kernel import Conflict, NotFound, ValidationFailed, current_call
from kernel.kit.paging import without_unset
from kernel_pyrite.model.entry import Entry, mapping_of, name_key, normal, text_of, texts_of
from kernel_pyrite.model.errors import Ambiguous, InvalidFrontmatter
from kernel_pyrite.model.times import instant_of, iso
from kernel_pyrite.workflow import tasks
from kernel_pyrite.workflow.claims import taken
from kernel_pyrite.writing.edit import Edit


def create(edit: Edit, title: str, body: str, fields: Mapping[str, Any]) -> Entry:
    check_ties(edit, fields)
    return edit.create("task", title, body=body, fields={"status": "open", **without_unset(fields)})


def check_ties(edit: Edit, fields: Mapping[str, Any]) -> None:
    """A parent must exist, and a dependency may come later."""
    if parent := text_of(fields.get("parent")).strip("[]"):
        edit.load(parent)
    for each in texts_of(fields.get("dependencies")):
        if not edit.holder_of(each.strip("[]")):
            current_call().warn(
                f"There is no {each[:200]!r} yet. task_next passes this task over until it is done."
            )


def claim(edit: Edit, task_id: str, assignee: str, lease_minutes: float | None) -> Entry:
    tasks.require_task(edit.load(task_id).entry)
    return edit.claim(task_id, assignee, free=["open"], held=tasks.HELD, lease_minutes=lease_minutes)


def claim_next(edit: Edit, assignee: str, tag: str | None, lease_minutes: float | None) -> Entry | str:
    """The task, or in words why there is none."""
    graph = tasks.Graph(edit.reader, edit.kb.name)
    wanted = [
        task
        for task in graph.tasks.values()
        if task.text("lifecycle").lower() != "archived"
        and (not tag or name_key(tag) in map(name_key, task.tags))
    ]
    if odd := [f"{task.id} ({task.status})" for task in wanted if task.status not in tasks.MOVES]:
        current_call().warn(
            f"An unknown status counts as neither open nor done. task_update mends it: {', '.join(odd[:10])}."
        )
    free = list(filter(tasks.is_free, wanted))
    mine = [t for t in free if t.status != "open" or name_key(t.text("assignee")) in ("", name_key(assignee))]

    def urgency(task: Entry) -> tuple[float, float]:
        return -tasks.priority(task), instant_of(task.text("due_date")) or float("inf")

    for task in filter(graph.is_ready, sorted(mine, key=urgency)):
        try:
            return claim(edit, task.id, assignee, lease_minutes)
        except (Conflict, NotFound):  # edited by hand since the last scan
            continue
        except (Ambiguous, InvalidFrontmatter) as error:  # one bad file must not stop the queue
            current_call().warn(f"{task.id} was passed over. {error}")
    if not free:
        return f"No task{f' with the tag {tag[:100]!r}' if tag else ''} is open."
    return f"Of the open tasks, {len(mine)} are not ready and {len(free) - len(mine)} are assigned to someone else."


def held_here(edit: Edit, task_id: str, assignee: str | None = None) -> Entry:
    """The task as it stands, unless it has passed to someone whom the caller does not know of."""
    own, now = tasks.require_task(edit.load(task_id).entry), edit.get(task_id)
    holder = name_key(now.text("assignee"))
    if assignee and name_key(assignee) != holder:
        raise taken(now)
    elsewhere = now.worktree and now.status in tasks.HELD and holder != name_key(own.text("assignee"))
    if elsewhere and not assignee and not tasks.lease_has_run_out(now):
        raise taken(now)
    return now


def change_status(edit: Edit, task_id: str, status: str, assignee: str | None, reason: str) -> Entry:
    now, status = held_here(edit, task_id), normal(status)
    if status == "claimed" and assignee and name_key(assignee) != name_key(now.text("assignee")):
        return claim(edit, task_id, assignee, None)
    if status == now.status:
        return now
    legal = tasks.MOVES.get(now.status, tuple(tasks.MOVES))  # a status typed by hand must not trap the task
    if status not in legal:
        raise ValidationFailed(
            f"A task that is {now.status} cannot become {status[:100]}.",
            suggestion=f"It can become: {', '.join(legal)}." if legal else "It is closed; create a new task.",
            field="status",
            value=status[:100],
            choices=list(legal),
        )
    if status == "open" and not reason.strip():
        raise ValidationFailed(
            "Reopening a task needs a status_reason.",
            suggestion="Give one, or call task_release.",
            field="status_reason",
        )
    return edit.move(
        task_id, status, reason=reason, release=status == "open", keep_lease=status in tasks.HELD
    )


def reassign(edit: Edit, task_id: str, assignee: str) -> None:
    now = held_here(edit, task_id)
    if now.text("assignee") != assignee:
        edit.check_name("", now.text("assignee") if now.status in tasks.HELD else "")
        if "status_change_log" in now.fields:  # the log is what tells other worktrees
            edit.move(task_id, now.status, reason=f"Assigned to {assignee or 'nobody'}.", keep_lease=True)
        edit.update(task_id, without_unset({"assignee": assignee}), remove=[] if assignee else ["assignee"])


def release(edit: Edit, task_id: str, assignee: str | None, reason: str) -> Entry:
    now = held_here(edit, task_id, assignee)
    if now.status not in (*tasks.HELD, "blocked"):
        raise Conflict(
            f"{now.id} is {now.status}, so there is no claim to give back.", current_status=now.status
        )
    return edit.move(task_id, "open", reason=reason or "Released.", by=assignee or "", release=True)


def checkpoint(
    edit: Edit, task_id: str, assignee: str | None, message: str, confidence: float, evidence: Sequence[str]
) -> tuple[Entry, str]:
    """The task, and the time of the checkpoint."""
    if not message.strip():
        raise ValidationFailed("message is blank.", suggestion="Say what was done.", field="message")
    now, own = held_here(edit, task_id, assignee), edit.load(task_id).entry
    if now.worktree and now.status in tasks.HELD:  # the work has moved here
        edit.move(task_id, now.status, keep_lease=True)
    stamp = f"{iso(time.time())[:19]}Z"
    parts = [own.body, f"## Checkpoint {stamp}", message.strip()]
    parts += [f"**Confidence**: {confidence:.0%}"] if confidence else []
    parts += [f"**Evidence**: {', '.join(evidence)}"] if evidence else []
    noted = {
        "last_checkpoint": stamp,
        "last_message": message,
        "confidence": confidence or None,
        "evidence": evidence,
    }
    kept = {
        key: value for key, value in mapping_of(own.fields.get("agent_context")).items() if key not in noted
    }
    fields: dict[str, Any] = {"agent_context": kept | without_unset(noted)}
    if added := [each for each in dict.fromkeys(evidence) if each not in own.texts("evidence")]:
        earlier = own.fields.get("evidence")
        fields["evidence"] = [*(earlier if isinstance(earlier, list) else own.texts("evidence")), *added]
    edit.update(task_id, fields, body="\n\n".join(filter(None, parts)))
    return edit.renew(task_id), stamp
