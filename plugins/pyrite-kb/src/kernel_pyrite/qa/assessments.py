"""QA results, kept as entries of the type qa_assessment."""

from collections import Counter
from typing import Any

from kernel_pyrite.entry import Entry
from kernel_pyrite.view import View


def latest(view: View, kb_name: str) -> dict[str, Entry]:
    """The last assessment of each entry, by that entry's id."""
    return {each.text("target_entry"): each for each in view.entries(kb_name, entry_type="qa_assessment")}


def coverage(view: View, kb_name: str) -> dict[str, Any]:
    assessed = latest(view, kb_name)
    sql = "SELECT id FROM entry WHERE kb = ? AND type != 'qa_assessment'"
    ids = [entry_id for (entry_id,) in view.rows(sql, view.kb(kb_name).name)]
    statuses = Counter(assessed[each].text("qa_status") for each in ids if each in assessed)
    return {
        "total": len(ids),
        "assessed": statuses.total(),
        "unassessed": len(ids) - statuses.total(),
        "coverage_pct": round(100 * statuses.total() / len(ids), 1) if ids else 0.0,
        "by_status": statuses,
    }
