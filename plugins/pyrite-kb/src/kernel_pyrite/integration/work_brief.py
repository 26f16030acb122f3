"""The work in a brief: what reviewers and people have said to this checkout, and what an item's line tells."""

import os
from collections.abc import Iterator

from kernel import Unreadable
from kernel.kit.files import read_bytes
from kernel.kit.findings import Finding
from kernel.kit.git import Checkout
from kernel.kit.text import excerpt
from kernel_pyrite.model.entry import Entry
from kernel_pyrite.model.workflow import Workflow, lease_has_run_out
from kernel_pyrite.reader import ScopedReader
from kernel_pyrite.workflow.progress import log_of, open_questions, questions_of
from kernel_pyrite.workflow.standing import LOG, Standing


def feedback(reader: ScopedReader) -> Iterator[Finding]:
    """What reviewers and people have said of the items that are worked on in this checkout."""
    for own in reader.catalog.of_type(None, list(reader.vocabulary.workflows)):
        workflow = reader.vocabulary.workflow(own)
        if not workflow or workflow.is_settled(own):
            continue
        if LOG not in own.fields and not reader.worktrees.may_have_moved(own):
            continue
        standing = reader.worktrees.standing(own)
        item = standing.entry
        if _is_ours(reader, item) and (lines := [*_feedback_lines(standing, workflow)]):
            yield Finding(
                id=item.id,
                title=item.title,
                kind=item.entry_type,
                tool="work_list",
                arguments={"id": f"{item.kb_name}:{item.id}"},
                text="\n".join(lines),
                why=f"{item.holder or 'someone'} works on it {item.elsewhere or 'here'}",
                section="feedback",
                weight=1,
            )


def _is_ours(reader: ScopedReader, item: Entry) -> bool:
    """Whether the work is in this checkout, or on a branch that it has left."""
    if not item.branch or item.worktree or not (checkout := Checkout.find(reader.root)):
        return not item.elsewhere
    try:
        reflog = read_bytes(checkout.git_dir / "logs" / "HEAD")
    except (FileNotFoundError, Unreadable):
        return True
    return os.fsencode(f"checkout: moving from {item.branch} to ") in reflog


def _feedback_lines(standing: Standing, workflow: Workflow) -> Iterator[str]:
    """A request for changes shows until the next submit, and an answer until the next log."""
    status, log = workflow.common(standing.entry.status), log_of(standing, workflow)
    turns = [row for row in log if "review" in (workflow.common(row.get(end, "")) for end in ("from", "to"))]
    last = turns[-1] if turns else {}
    reviewer, text = last.get("by", "The reviewer"), last.get("text", "")
    if status == "done" and standing.is_behind and last.get("kind") == "approved" and last.get("unmerged"):
        yield f"{reviewer} has approved it. To put that in its file, move it to done with work_update. {text}".strip()
    if status not in ("in_progress", "blocked"):
        return
    if last.get("kind") == "changes_requested":
        yield f"{reviewer} asks for changes{_if_unmerged(last.get('unmerged'))}: {text}"
    logged = max((each.get("at", "") for each in log if each["kind"] == "log"), default="")
    for each in questions_of(standing.records):
        if each.get("answered_at", "") > logged:
            yield f'{each["answered_by"]} answers "{excerpt(each["text"], length=120)}": {each["answer"]}'


def _if_unmerged(is_unmerged: object) -> str:
    return " (not yet merged)" if is_unmerged else ""


def status_of(entry: Entry) -> str:
    holder = entry.holder
    parts = [entry.status, holder and f"{'assigned to' if entry.status == 'open' else 'held by'} {holder}"]
    parts += [
        "whose lease has run out" if lease_has_run_out(entry) else "",
        "not yet merged" if entry.unmerged else "",
        f"in {entry.worktree}" if entry.worktree else entry.elsewhere,
    ]
    return f"[{', '.join(filter(None, parts))}]" if any(parts) else ""


def news_of(reader: ScopedReader, item: Entry) -> Iterator[str]:
    """An item's blockers, open questions and last log."""
    for blocker in reader.work.open_blockers(item):
        yield f"Waits for {blocker.id}."
    for done in reader.work.unmerged_blockers(item):
        yield f"Needs {done.id}, which is done but not yet merged."
    records = reader.worktrees.standing(item).records if reader.worktrees.may_have_moved(item) else ()
    yield from (f"Open question: {excerpt(each['text'], length=120)}" for each in open_questions(records)[:2])
    for log in [each for each in records if each.get("kind") == "log"][-1:]:
        yield f"Last log{_if_unmerged(log.place)}: {excerpt(log.text, length=160)}"
