"""Tools that take an item through the workflow."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from itertools import count
from typing import Annotated, Literal

from kernel import Alias, Conflict, KernelError, ValidationFailed, current_call, tool
from kernel.kit.paging import without_unset
from kernel_pyrite.api import Edit, Entry, Library
from kernel_software.entries import require_item
from kernel_software.gates import gate_for
from kernel_software.serializers import Row, location, row
from kernel_software.tools.arguments import Filled, Holder, Kb, Note, among
from kernel_software.workflow import BACKLOG, reviews_of, stage


@contextmanager
def _locked(
    library: Library, item_id: str, kb_name: str | None, success: str
) -> Iterator[tuple[Edit, Entry]]:
    """The item as it is under the lock. A refusal carries the `success` key too, as Pyrite's callers expect."""
    try:
        with library.edit(kb_name or library.read().get(item_id).kb_name) as edit:
            yield edit, require_item(edit.get(item_id))
    except KernelError as error:
        error.details[success] = False
        raise


@tool(tier="write", destructive=False, idempotent=False)
def sw_claim(
    library: Library,
    item_id: str,
    assignee: Filled,
    kb_name: Kb = None,
    lease_minutes: Annotated[float | None, "The claim lapses unless sw_log renews it."] = None,
) -> Row:
    """Take an accepted item and start it. Exactly one caller wins; the others get CONFLICT."""
    with _locked(library, item_id, kb_name, "claimed") as (edit, item):
        try:
            claimed = edit.claim(item.id, assignee, lease_minutes=lease_minutes)
        except Conflict as error:
            error.details["allowed_transitions"] = tuple(BACKLOG.allowed_moves(item))
            if stage(item) not in ("in_progress", "review"):
                error.suggestion = "Only an accepted item can be claimed. Move it with sw_transition."
            raise
        gate = gate_for(edit.reader, item, claimed.status)
    held = row(claimed, "status", "assignee", "lease_expires_at", "kb_name")
    return without_unset({"claimed": True, "task_id": item.id, **held, "gate": gate})


@tool(tier="write", destructive=False, idempotent=False)
def sw_transition(
    library: Library,
    item_id: str,
    to_status: Annotated[str, among(*BACKLOG.moves), Alias("status")],
    kb_name: Kb = None,
    reason: Annotated[Note, "Needed to go back or drop it."] = "",
) -> Row:
    """Move an item: proposed > accepted > in_progress > review > done. Back to accepted frees a claim."""
    with _locked(library, item_id, kb_name, "transitioned") as (edit, item):
        moved = edit.transition(item.id, to_status, reason=reason.strip())
        gate = gate_for(edit.reader, item, moved.status)
    if moved.status == "in_progress" and not moved.holder:
        current_call().warn("Nobody holds it. sw_claim starts an item and records its holder.")
    change = {"old_status": item.status, "new_status": moved.status, "reason": reason.strip(), "gate": gate}
    return {"transitioned": True, "id": item.id, **without_unset(change)}


@tool(tier="write", destructive=False, idempotent=False)
def sw_submit(library: Library, item_id: str, kb_name: Kb = None, assignee: Holder = None) -> Row:
    """Hand an item in progress over for review."""
    with _locked(library, item_id, kb_name, "submitted") as (edit, item):
        moved = edit.transition(item.id, "review", holder=assignee)
        gate = gate_for(edit.reader, item, moved.status)
    return without_unset({"submitted": True, "id": item.id, "new_status": moved.status, "gate": gate})


@tool(tier="write", destructive=False, idempotent=False)
def sw_review(
    library: Library,
    item_id: str,
    outcome: Literal["approved", "changes_requested"],
    reviewer: Filled,
    kb_name: Kb = None,
    feedback: Annotated[Note, "Needed to request changes."] = "",
) -> Row:
    """Review a submitted item. It becomes done, or goes back to its holder."""
    with _locked(library, item_id, kb_name, "reviewed") as (edit, item):
        if stage(item) != "review":
            raise ValidationFailed(
                f"{item.id} is {item.status or 'without a status'}, so it cannot be reviewed.",
                suggestion="Its holder hands it over with sw_submit.",
                current_status=item.status,
                allowed_transitions=tuple(BACKLOG.allowed_moves(item)),
            )
        if outcome == "changes_requested" and not feedback.strip():
            raise ValidationFailed("Say in feedback what must change.", field="feedback")
        status = "done" if outcome == "approved" else "in_progress"
        moved = edit.transition(item.id, status, reason=feedback.strip(), by=reviewer)
        gate = gate_for(edit.reader, item, status)
    if reviewer.casefold() == item.holder.casefold():
        current_call().warn(f"{reviewer} holds this item, and so reviewed their own work.")
    review = {"outcome": outcome, "new_status": status, "review_id": len(reviews_of(moved)), "gate": gate}
    return {"reviewed": True, "id": item.id, **without_unset(review)}


@tool(tier="write", destructive=False, idempotent=False)
def sw_log(
    library: Library,
    item_id: str,
    summary: Filled,
    kb_name: Kb = None,
    decisions: str = "",
    rejected: Annotated[str, "What was tried and dropped."] = "",
    open_questions: str = "",
    assignee: Holder = None,
) -> Row:
    """Save a work log on an item for whoever comes next, and renew its lease."""
    parts = {
        "Summary": summary,
        "Decisions": decisions,
        "Rejected": rejected,
        "Open questions": open_questions,
    }
    body = "\n\n".join(f"## {heading}\n\n{text.strip()}" for heading, text in parts.items() if text.strip())
    now = datetime.now(UTC)
    with _locked(library, item_id, kb_name, "created") as (edit, item):
        edit.check_holder(item.id, assignee)
        link = {"target": item.id, "relation": "session_for"}
        fields = {"item_id": item.id, "date": now.astimezone().date().isoformat(), "links": [link]}
        log = edit.create(
            "work_log",
            f"Work on {item.title[:900]}",
            body=body,
            fields=fields | {"tags": ["work-log"]},
            entry_id=_log_id(edit, item, now),
            allow_undeclared=True,
        )
        if item.status == "in_progress" and not item.elsewhere:
            item = edit.renew(item.id)
    about = {**location(edit.kb, log), "link": link, "lease_expires_at": item.text("lease_expires_at")}
    saved = {"frontmatter": dict(log.fields), "body": body}
    return {"created": True, **row(log, "item_id", "date"), **without_unset(about), **saved}


def _log_id(edit: Edit, item: Entry, now: datetime) -> str:
    stem = "-".join(re.findall(r"\w+", item.id))[:120]
    first = f"{stem}-log-{now:%Y%m%dT%H%M%S}".lstrip("-")
    candidates = (f"{first}-{n}" if n > 1 else first for n in count(1))
    return next(each for each in candidates if not edit.reader.find(each, edit.kb.name))


TOOLS = [sw_claim, sw_transition, sw_submit, sw_review, sw_log]
