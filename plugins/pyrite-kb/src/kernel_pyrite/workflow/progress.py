"""How far an item has come: its criteria, questions and log, and the commits that a reviewer should read."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from kernel import Body
from kernel.kit.markdown import Markdown, Span
from kernel.kit.paging import without_unset
from kernel_pyrite.model.entry import Entry, mapping_of, normal, text_of
from kernel_pyrite.model.times import instant_of
from kernel_pyrite.model.workflow import Workflow
from kernel_pyrite.workflow.changes import changes_in
from kernel_pyrite.workflow.records import Record
from kernel_pyrite.workflow.standing import Standing
from kernel_pyrite.workflow.unmerged import Place

_BOX = re.compile(r"^[ \t]*(?:[-*+]|[0-9]+[.)])[ \t]+\[([ xX])\][ \t]+(?:#[0-9]+ )?(.*)", re.MULTILINE)
_CRITERIA = re.compile(r"acceptance|criteria|done when|definition of done", re.IGNORECASE)
_CHECKPOINT = re.compile(r"Checkpoint (\S{1,40}Z)")


class Criterion(NamedTuple):
    """`place` is that of the mark between the brackets."""

    text: str
    done: bool
    place: int


def progress_of(
    standing: Standing, workflow: Workflow | None, logs: Sequence[Entry], root: Path, *, diff: bool
) -> dict[str, Any]:
    item, log = standing.entry, log_of(standing, workflow, logs)
    criteria = criteria_in(standing.newest.body)
    reply: dict[str, Any] = {
        "criteria": [
            {"number": n, "text": each.text, "done": each.done} for n, each in enumerate(criteria, 1)
        ],
        "questions": questions_of(standing.records),
        "log": [each | {"text": Body(each["text"])} if "text" in each else each for each in log],
    }
    status = workflow.common(item.status) if workflow else ""
    if status == "review" or item.elsewhere or (diff and status != "open"):
        dates = [item.text("assigned_at"), *(each.get("assigned_at") for each in standing.records[:1])]
        dates += [each.get("at", "") for each in log if each.get("to")]
        since = next(filter(None, map(instant_of, [*dates, item.updated_at])), 0)
        reply["changes"] = changes_in(root, Place(item.worktree, item.branch), since, diff=diff)
    return reply


def criteria_in(body: str) -> list[Criterion]:
    """The checkboxes under a heading such as Acceptance Criteria. If there is none, all of them."""
    page = Markdown(body)
    spans = [page.section(each) for each in page.headings if _CRITERIA.search(each.text)]
    boxes = {
        box.start(1): box for span in spans or [Span(0, len(body))] for box in _BOX.finditer(body, *span)
    }
    return [Criterion(box[2].strip(), box[1] != " ", at) for at, box in boxes.items() if page.is_prose(at)]


def questions_of(records: Sequence[Record]) -> list[dict[str, Any]]:
    answers = {each.get("question"): each for each in records if each.get("kind") == "answer"}
    found = []
    for question in (each for each in records if each.get("kind") == "question"):
        row = {"id": question.id, "at": question.get("date"), "by": question.get("by"), "text": question.text}
        if answer := answers.get(question.id):
            row |= {"answer": answer.text, "answered_by": answer.get("by"), "answered_at": answer.get("date")}
        found.append(row)
    return found


def open_questions(records: Sequence[Record]) -> list[dict[str, Any]]:
    return [each for each in questions_of(records) if "answer" not in each]


def log_of(standing: Standing, workflow: Workflow | None, logs: Sequence[Entry] = ()) -> list[dict[str, Any]]:
    """Moves, reviews, notes, checkpoints and work logs, the oldest first."""
    rows = [*_moves(standing, workflow), *_checkpoints(standing)]
    for record in (each for each in standing.records if each.get("kind") != "move"):
        said = {"at": record.get("date"), "kind": record.get("kind"), "by": record.get("by")}
        rows.append(said | {"text": record.text} | _mark(record.place))
    for log in logs:
        said = {"at": log.created_at, "kind": "log", "id": log.id, "text": log.body}
        rows.append(said | _mark(Place(log.worktree, log.branch)))
    return sorted(map(without_unset, rows), key=lambda each: instant_of(each.get("at", "")) or 0)


def _moves(standing: Standing, workflow: Workflow | None) -> Iterator[dict[str, Any]]:
    verdicts = {"done": "approved", "in_progress": "changes_requested"}
    for logged, place in standing.moves:
        move = {key: text_of(value) for key, value in mapping_of(logged).items()}
        before, after = (normal(move.get(key, "")) for key in ("from", "to"))
        if before == after and not move.get("comment"):  # it only renewed a lease
            continue
        is_review = workflow is not None and workflow.common(before) == "review"
        kind = verdicts.get(workflow.common(after), "move") if workflow and is_review else "move"
        row = {"at": move.get("date"), "kind": kind, "by": move.get("by"), "from": before, "to": after}
        yield row | {"text": move.get("comment")} | _mark(place)


def _checkpoints(standing: Standing) -> Iterator[dict[str, Any]]:
    item, page = standing.entry, Markdown(standing.newest.body)
    own = {each[0] for each in _CHECKPOINT.finditer(item.body)}
    for heading in page.headings:
        if found := _CHECKPOINT.fullmatch(heading.text):
            place = Place() if heading.text in own else Place(item.worktree, item.branch)
            text = page.text[slice(*page.section(heading))].strip()
            yield {"at": found[1], "kind": "log", "text": text} | _mark(place)


def _mark(place: Place) -> dict[str, Any]:
    return {"unmerged": True, **place._asdict()} if place else {}
