"""What the task tools do to a task."""

from collections.abc import Mapping, Sequence
from typing import Any

from kernel import Conflict, NotFound, ValidationFailed, current_call
from kernel.kit.dates import format_time
from kernel.kit.paging import without_unset
from kernel_pyrite.model.core_types import TASK_WORKFLOW as WORKFLOW
from kernel_pyrite.model.entry import Entry, is_archived, mapping_of, name_key, normal, text_of, texts_of
from kernel_pyrite.model.errors import Ambiguous, InvalidFrontmatter
from kernel_pyrite.model.times import instant_of
from kernel_pyrite.workflow import tasks
from kernel_pyrite.workflow.rules import has_lost, taken
from kernel_pyrite.writing.edit import Edit


def create(edit: Edit, title: str, body: str, fields: Mapping[str, Any]) -> Entry:
    check_references(edit, fields)
    return edit.create("task", title, body=body, fields={"status": "open", **without_unset(fields)})


def check_references(edit: Edit, fields: Mapping[str, Any]) -> None:
    """A parent must exist, and a dependency may come later."""
    if parent := text_of(fields.get("parent")).strip("[]"):
        edit.load(parent)
    for each in texts_of(fields.get("dependencies")):
        if not edit.holder_of(each.strip("[]")):
            current_call().warn(
                f"There is no {each[:200]!r} yet. task_next skips this task until it is done."
            )


def claim(edit: Edit, task_id: str, assignee: str, lease_minutes: float | None) -> Entry:
    tasks.require_task(edit.load(task_id).entry)
    return edit.claim(task_id, assignee, lease_minutes=lease_minutes)


def claim_next(edit: Edit, assignee: str, tag: str | None, lease_minutes: float | None) -> Entry | str:
    """The task, or a sentence that says why there is none."""
    work = edit.reader.work
    tagged = (
        {each.key for each in edit.reader.entries(edit.kb.name, entry_type="task", tag=tag)} if tag else ()
    )
    wanted = [
        task
        for task in work.items(edit.kb.name)
        if task.entry_type == "task" and not is_archived(task) and (not tag or task.key in tagged)
    ]
    unknown = [task for task in wanted if task.status not in WORKFLOW.moves and not WORKFLOW.is_settled(task)]
    if odd := [f"{task.id} ({task.status})" for task in unknown]:
        current_call().warn(
            f"An unknown status counts as neither open nor done. task_update fixes it: {', '.join(odd[:10])}."
        )
    free = list(filter(WORKFLOW.is_free, wanted))
    mine = [t for t in free if t.status != "open" or name_key(t.holder) in ("", name_key(assignee))]

    def urgency(task: Entry) -> tuple[float, float]:
        return -tasks.priority(task), instant_of(task.text("due_date")) or float("inf")

    for circle in work.cycles(edit.kb.name):
        current_call().warn(f"These wait for each other, so none can start: {' > '.join(circle[:20])}.")
    for task in sorted(mine, key=urgency):
        if not work.is_ready(task):
            tasks.existing(work.blockers)(task)  # which warns of those that are missing
            continue
        try:
            return claim(edit, task.id, assignee, lease_minutes)
        except (Conflict, NotFound):  # edited by hand since the last scan
            continue
        except (Ambiguous, InvalidFrontmatter) as error:  # one bad file must not stop the queue
            current_call().warn(f"{task.id} was skipped. {error}")
    if not free:
        return f"No task{f' with the tag {tag[:100]!r}' if tag else ''} is open."
    return f"Of the open tasks, {len(mine)} are not ready and {len(free) - len(mine)} are assigned to someone else."


def change_status(edit: Edit, entry_id: str, status: str, assignee: str | None, reason: str) -> Entry:
    """A move as task_update and kb_update ask for it. `assignee` is the holder, or whoever is to have it next."""
    now, status = edit.get(entry_id), normal(status)
    workflow = edit.reader.vocabulary.workflow(now) or WORKFLOW
    is_holder = bool(assignee) and name_key(assignee or "") == name_key(now.holder)
    if assignee and not is_holder:
        if status == workflow.held[0] and (status == now.status or workflow.is_free(now)):
            return edit.claim(entry_id, assignee)
        if has_lost(workflow, now, assignee):
            raise taken(now)
    if status == now.status:
        return edit.check_holder(entry_id, assignee if is_holder else None)
    try:
        return edit.transition(entry_id, status, reason=reason, holder=assignee if is_holder else None)
    except ValidationFailed as error:
        if error.details.get("field") == "reason":
            error.suggestion, error.details["field"] = "Give status_reason.", "status_reason"
        raise


def release(edit: Edit, task_id: str, assignee: str | None, reason: str) -> Entry:
    now = tasks.require_task(edit.get(task_id))
    if now.status not in (*WORKFLOW.held, "blocked"):
        raise Conflict(
            f"{now.id} is {now.status}, so there is no claim to give back.", current_status=now.status
        )
    return edit.transition(task_id, "open", reason=reason or "Released.", holder=assignee)


def checkpoint(
    edit: Edit, task_id: str, assignee: str | None, message: str, confidence: float, evidence: Sequence[str]
) -> tuple[Entry, str]:
    """The task, and the time of the checkpoint."""
    if not message.strip():
        raise ValidationFailed("message is blank.", suggestion="Say what was done.", field="message")
    own = tasks.require_task(edit.load(task_id).entry)
    now = edit.check_holder(task_id, assignee)
    if now.elsewhere and now.status in WORKFLOW.held:  # the work has moved here
        edit.move(task_id, now.status, keep_lease=True)
    stamp = f"{format_time()[:19]}Z"
    parts = [own.body, f"## Checkpoint {stamp}", message.strip()]
    parts += [f"**Confidence**: {confidence:.0%}"] if confidence else []
    parts += [f"**Evidence**: {', '.join(evidence)}"] if evidence else []
    if not edit.catch_up(task_id):
        edit.note(task_id, "log", "\n\n".join(parts[2:]), assignee or "")
        return edit.get(task_id) if now.elsewhere else edit.renew(task_id), stamp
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
