"""What work_claim and work_update do, under the rules of each item's own workflow."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kernel import Conflict, KernelError, ValidationFailed, current_call
from kernel_pyrite.library import Library
from kernel_pyrite.model.entry import Entry, is_archived, normal
from kernel_pyrite.model.formats.backlog import common_status
from kernel_pyrite.model.workflow import Workflow
from kernel_pyrite.work.items import Items, files_behind, is_writable, person, urgency
from kernel_pyrite.workflow import rules
from kernel_pyrite.workflow.progress import criteria_in, open_questions
from kernel_pyrite.workflow.unmerged import is_linked
from kernel_pyrite.writing.edit import Edit

_FOR_ALL = ("BUSY", "CANCELLED", "READ_ONLY", "STORAGE_ERROR")
"""Every other item would be refused in the same way."""
_REVIEWS = ("approve", "request_changes")
_NEEDS_TEXT = {
    "log": "what was done",
    "ask": "what the question is",
    "answer": "what the answer is",
    "request_changes": "what must change",
}
_INSTEAD = {
    "done": "work_list with its id shows who finished it.",
    "review": "It waits for approve or request_changes.",
    "submit": "Claim it first.",
    "release": "Move it instead.",
    "approve": "Its holder hands it over with submit.",
}
"""What to do when an action does not apply: by the item's status, else by the action."""


@dataclass(frozen=True)
class Update:
    action: str
    text: str = ""
    by: str = ""
    status: str = ""
    question: str = ""
    tick: Sequence[int] = ()


def claim(library: Library, item: Entry, assignee: str, lease_minutes: float | None) -> None:
    try:
        with library.edit_work(item.kb_name) as edit:
            if item.unmerged:
                raise Conflict(
                    f"{item.id} is only {item.elsewhere}.", suggestion="Claim it there, or merge it first."
                )
            edit.claim(item.id, _as_assigned(edit.get(item.id), assignee), lease_minutes=lease_minutes)
    except KernelError as error:
        error.details["claimed"] = False
        is_unheld = error.details.get("current_status") and not error.details.get("assignee")
        if isinstance(error, Conflict) and is_unheld:
            error.suggestion = f"Take other work. {_when_free(library, item)}"
        elif isinstance(error, Conflict) and person(error.details.get("assignee", "")) == person(assignee):
            error.suggestion = (
                "If that is you, it is still yours: read it with work_list. Else take other work."
            )
        raise


def _when_free(library: Library, item: Entry) -> str:
    workflow = library.vocabulary.workflow(item)
    assert workflow
    return f"A {item.entry_type} can be claimed once work_update has moved it to {workflow.free[0]}."


def claim_next(library: Library, assignee: str, lease_minutes: float | None) -> Entry | str:
    """The item, or a sentence that says why there is none."""
    items, passed = Items(library.read()), Counter[str]()
    unfinished = [each for each in items.all if items.status(each) != "done" and not is_archived(each)]
    for item in sorted(unfinished, key=urgency):
        if reason := _why_not(items, item, assignee):
            passed[reason] += 1
            continue
        try:
            claim(library, item, assignee, lease_minutes)
        except KernelError as error:  # a gate, a limit or one bad file must not stop the queue
            if error.details.get("field") in ("assignee", "lease_minutes") or error.code in _FOR_ALL:
                raise
            if not isinstance(error, Conflict) and passed["refused"] < 3:
                current_call().warn(f"{item.id} was skipped. {error.message}")
            passed["taken" if isinstance(error, Conflict) else "refused"] += 1
        else:
            return item
    counts = ", ".join(f"{count} {reason}" for reason, count in passed.most_common())
    early = (e for e in unfinished if items.status(e) == "open" and not items.workflow(e).is_free(e))
    fix = next((f" {_when_free(library, each)}" for each in early), "")
    if apart := next((e for e in unfinished if e.unmerged and items.is_ready(e)), None):
        place = apart.branch or apart.worktree
        fix += f" To claim {apart.id} here, merge {place} once it is committed there."
    return (
        f"Nothing is ready: {counts}.{fix}"
        if passed
        else "There is no unfinished work. task_create adds some."
    )


def _why_not(items: Items, item: Entry, assignee: str) -> str:
    if not items.workflow(item).is_free(item):
        return "taken" if item.holder else f"in the status {item.status or 'none'}"
    if not is_writable(items.reader, item):
        return "read-only"
    if item.unmerged:
        return "not yet merged"
    if not items.is_ready(item):
        return "waiting for other work or an answer"
    is_anothers = item.holder and person(assignee) not in map(person, item.texts("assignee"))
    return "assigned to someone else" if is_anothers and items.status(item) == "open" else ""


def _as_assigned(now: Entry, name: str) -> str:
    """The holder as the file spells it, if `name` is the holder or one of them."""
    return now.holder if name and person(name) in map(person, now.texts("assignee")) else name


def update(library: Library, item: Entry, asked: Update) -> dict[str, Any]:
    """The keys that the action adds to the reply."""
    if asked.action in _NEEDS_TEXT and not (asked.text or (asked.action == "log" and asked.tick)):
        raise ValidationFailed(
            f"Say {_NEEDS_TEXT[asked.action]}.", suggestion="Give it as text.", field="text"
        )
    if bool(asked.status) != (asked.action == "move"):
        raise ValidationFailed("status goes with the action move, and move needs it.", field="status")
    if asked.question and asked.action != "answer":
        raise ValidationFailed(
            "question goes with the action answer.", suggestion="Ask in text.", field="question"
        )
    with library.edit_work(item.kb_name) as edit:
        now, added = edit.get(item.id), {}
        workflow = edit.reader.vocabulary.workflow(now)
        assert workflow
        if asked.tick:
            _tick(edit, now, asked.tick)
        if asked.action in ("log", "ask", "answer"):
            added = _note(edit, now, workflow, asked)
        else:
            _move(edit, now, workflow, asked)
        edit.catch_up(item.id)
    return added


def sync(library: Library) -> list[str]:
    """Write the recorded moves into the files that lack them. The ids of those items."""
    behind = [each.entry for each in files_behind(library.read())]
    for kb_name in dict.fromkeys(item.kb_name for item in behind):
        with library.edit_work(kb_name) as edit:
            for item in (each for each in behind if each.kb_name == kb_name):
                edit.catch_up(item.id)
    return [item.id for item in behind]


def _tick(edit: Edit, now: Entry, numbers: Sequence[int]) -> None:
    if not edit.standing(now.id).owns_file:  # a tick here would not show, and could conflict at the merge
        raise Conflict(
            f"The newest copy of {now.id} is in another worktree or branch, so nothing was changed.",
            suggestion="Call again without tick. Tick its criteria there, or after the merge.",
            field="tick",
        )
    body = edit.load(now.id).entry.body
    criteria = criteria_in(body)
    if wrong := [number for number in numbers if not 0 < number <= len(criteria)]:
        raise ValidationFailed(
            f"There is no criterion {wrong[0]}: {now.id} has {len(criteria)}.", field="tick"
        )
    for criterion in (criteria[number - 1] for number in numbers):
        if not criterion.done:
            body = f"{body[: criterion.place]}x{body[criterion.place + 1 :]}"
    edit.set_body(now.id, body)


def _note(edit: Edit, now: Entry, workflow: Workflow, asked: Update) -> dict[str, Any]:
    edit.check_name(asked.by)
    if asked.action == "ask":
        return {"question": edit.note(now.id, "question", asked.text, _signature(edit, now, asked)).id}
    if asked.action == "answer":
        question = _question(edit, now, asked.question)
        edit.note(now.id, "answer", asked.text, asked.by, question=question)
        return {"question": question}
    if asked.by and workflow.is_held(now) and rules.has_lost(workflow, now, asked.by):
        raise rules.taken(now)
    is_holder = _as_assigned(now, asked.by) == now.holder if asked.by else edit.is_holder(now)
    if asked.text:
        edit.note(now.id, "log", asked.text, _signature(edit, now, asked))
    if is_holder and workflow.stage(now) in workflow.held:
        edit.renew(now.id)
    return {}


def _signature(edit: Edit, now: Entry, asked: Update) -> str:
    """The name that was given, else the holder's, if this caller made the claim."""
    return asked.by or (now.holder if edit.is_holder(now) else "")


def _question(edit: Edit, now: Entry, wanted: str) -> str:
    waiting = [each["id"] for each in open_questions(edit.standing(now.id).records)]
    if wanted in waiting or (not wanted and len(waiting) == 1):
        return wanted or str(waiting[0])
    if not waiting:
        raise Conflict(
            f"{now.id} has no open question.", suggestion="Read the answers with work_list, or add a log."
        )
    raise ValidationFailed(
        f"Say which of the open questions of {now.id} this answers.", field="question", choices=waiting
    )


def _move(edit: Edit, now: Entry, workflow: Workflow, asked: Update) -> None:
    name, wanted = _as_assigned(now, asked.by), _wanted(edit, now, workflow, asked)
    is_there = wanted in (now.status, workflow.common(now.status))
    is_there = is_there and wanted not in workflow.allowed_moves(now)
    if wanted in ("in_progress", workflow.held[0]) and workflow.is_free(now) and not is_there:
        if not name:
            raise ValidationFailed(
                "Starting an item needs a holder.", suggestion="Give by, or call work_claim.", field="by"
            )
        edit.claim(now.id, name)
        if asked.text:  # a claim has no reason of its own
            edit.note(now.id, "log", asked.text, asked.by)
        return
    holder = _holder(now, name, asked) if workflow.is_held(now) else None
    if is_there:
        if asked.text or edit.wanted_word not in ("", normal(now.text("own_status"))):
            edit.move(now.id, now.status, reason=asked.text, by=asked.by, keep_lease=True)
        if wanted == "open" and not workflow.is_free(now):
            current_call().warn(
                f"It is still {now.status}, and can be claimed once it is {workflow.free[0]}."
            )
        return
    *through, last = _route(now, workflow, wanted)
    by = _signature(edit, now, asked) if asked.action in _REVIEWS else asked.by
    try:
        for status in through:
            edit.transition(now.id, status, by=by, holder=holder)
        reason = asked.text or ("Released." if asked.action == "release" else "")
        edit.transition(now.id, last, reason=reason, by=by, holder=holder)
    except ValidationFailed as error:
        if error.details.get("field") == "reason":
            error.suggestion, error.details["field"] = "Give it as text.", "text"
        raise
    _warn_after_move(edit, now, asked, by)


def _warn_after_move(edit: Edit, now: Entry, asked: Update, by: str) -> None:
    if asked.action in _REVIEWS and by and _as_assigned(now, by) == now.holder:
        current_call().warn(f"{by} holds this item, and so reviewed their own work.")
    if (
        asked.action == "submit"
        and now.worktree
        and not edit.get(now.id).elsewhere
        and is_linked(Path(now.worktree))
    ):
        current_call().warn(
            f"Its changes are now read from this worktree. If they are in {now.worktree}, undo and submit there."
        )
    criteria = criteria_in(edit.standing(now.id).newest.body) if asked.action in ("submit", "approve") else []
    if unticked := [str(number) for number, each in enumerate(criteria, 1) if not each.done]:
        current_call().warn(f"These criteria are not ticked: {', '.join(unticked[:30])}.")


def _holder(now: Entry, name: str, asked: Update) -> str:
    """The holder to check the move against. Anyone who gives a reason may move it, in case its holder has died."""
    if not name or name == now.holder:
        return name
    if asked.action == "submit" or not asked.text:
        error = rules.taken(now)
        if asked.action != "submit":
            error.suggestion = "To take it from them, give the reason as text."
            error.details["field"] = "text"
        raise error
    current_call().warn(f"{now.id} was held by {now.holder!r}.")
    return now.holder


def _wanted(edit: Edit, now: Entry, workflow: Workflow, asked: Update) -> str:
    """The status that an action leads to: one of the workflow's own, or a common one."""
    common = workflow.common(now.status)
    needed = {"submit": ["in_progress"], "release": ["in_progress", "blocked"], "move": [common]}
    if common not in needed.get(asked.action, ["review"]):
        raise Conflict(
            f"{now.id} is {common}, so {asked.action} does not apply.",
            suggestion=_INSTEAD.get(common) or _INSTEAD.get(asked.action, _INSTEAD["approve"]),
            current_status=common,
        )
    if asked.action != "move":
        leads_to = {"submit": "review", "approve": "done", "request_changes": "in_progress"}
        return leads_to.get(asked.action, workflow.free[0])
    statuses, word = edit.kb.conventions.statuses, normal(asked.status)
    if word in (normal(each) for each, _ in statuses) and word not in workflow.moves:
        edit.wanted_word = word
        return common_status(statuses, word)
    return workflow.synonyms.get(word, word) if word not in ("open", "review") else word


def _route(now: Entry, workflow: Workflow, wanted: str) -> list[str]:
    """The moves to make. A task that is only claimed passes through in_progress on its way."""

    def step(allowed: Sequence[str]) -> str | None:
        if wanted in workflow.moves:
            return wanted if wanted in allowed else None
        alike = [each for each in allowed if workflow.common(each) == wanted]
        usual = [each for each in (*workflow.free, *workflow.held, *workflow.settled) if each in alike]
        return next(iter(usual or alike), None)

    allowed = workflow.allowed_moves(now)
    if direct := step(allowed):
        return [direct]
    for held in (each for each in allowed if each in workflow.held and workflow.stage(now) in workflow.held):
        if onward := step(workflow.moves[held]):
            return [held, onward]
    return [wanted]  # the refusal lists the allowed moves
