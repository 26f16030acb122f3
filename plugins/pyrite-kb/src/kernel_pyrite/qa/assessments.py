"""QA results, kept as entries of the type qa_assessment."""

import time
from collections import Counter
from typing import Any

from kernel_pyrite.model.entry import Entry, slug
from kernel_pyrite.model.times import instant_of
from kernel_pyrite.qa.rules import check_one
from kernel_pyrite.reader import ScopedReader
from kernel_pyrite.writing.edit import Edit


def latest(reader: ScopedReader, kb_name: str) -> dict[str, Entry]:
    """The last assessment of each entry, by that entry's id."""
    return {each.text("target_entry"): each for each in reader.entries(kb_name, entry_type="qa_assessment")}


def coverage(reader: ScopedReader, kb_name: str) -> dict[str, Any]:
    assessed = latest(reader, kb_name)
    ids = [entry.id for entry in reader.entries(kb_name) if entry.entry_type != "qa_assessment"]
    statuses = Counter(assessed[each].text("qa_status") for each in ids if each in assessed)
    return {
        "total": len(ids),
        "assessed": statuses.total(),
        "unassessed": len(ids) - statuses.total(),
        "coverage_pct": round(100 * statuses.total() / len(ids), 1) if ids else 0.0,
        "by_status": statuses,
    }


def is_recent(assessment: Entry | None, entry: Entry, hours: float) -> bool:
    """An entry that has changed since its assessment needs a new one, however recent that is."""
    if not assessment or assessment.text("target_version") not in ("", entry.version):
        return False
    return time.time() - (instant_of(assessment.created_at) or 0) < hours * 3600


def assess(edit: Edit, entry: Entry, create_tasks: bool) -> dict[str, Any]:
    issues = check_one(edit.reader, entry)
    severities = {issue.severity for issue in issues}
    status = "fail" if "error" in severities else "warn" if "warning" in severities else "pass"
    listing = "\n".join(
        f"- {issue.severity}, {issue.rule}: `{issue.message.replace('`', '')}`" for issue in issues
    )
    stamp = int(time.time() * 1000)
    while edit.holder_of(assessment_id := f"qa-{slug(entry.id)}-{stamp}"):
        stamp += 1
    fields = {
        "target_entry": entry.id,
        "target_version": entry.version,
        "qa_status": status,
        "issues_found": len(issues),
    }
    title, body = f"QA: {entry.title[:200]}", listing or "The rules found nothing."
    edit.create("qa_assessment", title, body=body, fields=fields, entry_id=assessment_id)
    result = {"assessment_id": assessment_id, "target_entry": entry.id, "qa_status": status}
    if create_tasks and status == "fail":
        result["task_id"] = _task_for(edit, entry, listing, stamp)
    return {**result, "issues_found": len(issues), "issues": issues}


def _task_for(edit: Edit, entry: Entry, listing: str, stamp: int) -> str:
    """The task that is still open for this entry, or a new one."""
    for task in edit.reader.entries(edit.kb.name, entry_type="task", tag="qa"):
        if task.text("target_entry") == entry.id and not edit.reader.vocabulary.is_over(task):
            return task.id
    fields = {"status": "open", "priority": 5, "tags": ["qa"], "target_entry": entry.id}
    title, task_id = f"Fix what QA found in {entry.title[:200]}", f"fix-{slug(entry.id)}-{stamp}"
    return edit.create("task", title, body=listing, fields=fields, entry_id=task_id).id
