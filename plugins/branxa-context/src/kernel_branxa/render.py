"""The replies. Branxa's lines come first, unchanged. Ours follow, and are left out when they are empty."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta

from kernel_branxa.branch_summary import BranchSummary
from kernel_branxa.entries import UNSPECIFIED, Entry
from kernel_branxa.work_tree import Since

MAX_FILES_SHOWN = 50
MAX_EARLIER_DECISIONS = 20
_LABELS = {
    "task": "Task",
    "goal": "Goal",
    "state": "Current State",
    "approaches": "Approaches",
    "decisions": "Decisions",
    "next_steps": "Next Steps",
    "blockers": "Blockers",
}


def resume(summary: BranchSummary) -> str:
    snapshot = summary.newest.snapshot
    lines = [f"Branch: {summary.branch}"]
    for name, label in _LABELS.items():
        value = getattr(summary.notes, name)
        lines.append(f"{label}: {(value or UNSPECIFIED) if isinstance(value, str) else _listed(value)}")
    lines.append(f"Files Changed: {_listed(snapshot.changed[:MAX_FILES_SHOWN], len(snapshot.changed))}")
    lines.append(f"Recent Commits: {_listed(snapshot.commits)}")
    after = [f"History Entries: {summary.count}"] if summary.count > 1 else []
    additions = list(_additions(summary))
    if additions or datetime.now(UTC) - summary.save.at > timedelta(days=1):
        after += [f"Saved: {signature(summary.save)}", *additions]
    # A value's later lines are indented, so that they cannot be mistaken for fields.
    return "\n".join("\n  ".join(line.splitlines()) for line in ([*lines, "", *after] if after else lines))


def _additions(summary: BranchSummary) -> Iterator[str]:
    if summary.handoff:
        yield f"Handoff: {_handoff(summary.handoff)}"
    if summary.since != Since():
        yield f"Commits Since Save: {commits(summary.since)}"
    if earlier := summary.earlier_decisions:
        yield f"Earlier Decisions: {_listed(earlier[::-1][:MAX_EARLIER_DECISIONS], len(earlier))}"
    if summary.earlier_blockers:
        yield f"Earlier Blockers: {_listed(summary.earlier_blockers)} (not repeated in the last save)"
    by_time: dict[str, list[str]] = {}
    for name, label in _LABELS.items():
        if name in summary.carried:
            by_time.setdefault(summary.carried[name].timestamp, []).append(label)
    if by_time:
        yield "Carried Over: " + "; ".join(f"{', '.join(names)} from {at}" for at, names in by_time.items())


def signature(entry: Entry) -> str:
    return f"{entry.timestamp} by {entry.author}"


def _handoff(entry: Entry) -> str:
    assert entry.handoff
    return f"to {entry.handoff.assignee or 'anyone'} ({signature(entry)}): {entry.handoff.note}"


def commits(since: Since) -> str:
    caveat = " (the saved commit is no longer on this branch: it was rebased, amended or reset)"
    return _listed(since.commits, since.count) + (caveat if since.rewritten else "")


def _listed(items: Sequence[str], total: int = 0, separator: str = "; ") -> str:
    more = f" (and {total - len(items):,} more)" if total > len(items) else ""
    return (separator.join(items) or "(none)") + more


def _one_line(text: str) -> str:
    return " ".join(text.splitlines())


def log(entries: Sequence[Entry]) -> str:
    if not entries:
        return "No saved context entries found."
    lines = (
        f"{each.timestamp} | {each.branch} | task={each.notes.task} | state={each.notes.state or UNSPECIFIED}"
        for each in entries
    )
    noun = "entry" if len(entries) == 1 else "entries"
    return "\n".join([f"Showing {len(entries)} context {noun}.", *map(_one_line, lines)])


def diff(now: BranchSummary, before: BranchSummary | None, changed: Sequence[str]) -> str:
    """The files changed now against those at the last save, and that save's notes against the ones before."""
    saved = now.save.snapshot.changed

    def only(items: Sequence[str], others: Sequence[str]) -> str:
        known = set(others)
        return _listed([item for item in items if item not in known], separator=", ")

    def progression(name: str) -> str:
        new, old = getattr(now.notes, name), getattr(before.notes, name) if before else ()
        return f"+{only(new, old)} | -{only(old, new)}"

    still = set(saved).intersection(changed)
    lines = [
        f"Compared repository state with latest saved context for branch '{now.branch}'.",
        f"New files: {only(changed, saved)}",
        f"Still changed: {_listed([each for each in changed if each in still], separator=', ')}",
        f"Resolved since save: {only(saved, changed)}",
        f"Decision progression: {progression('decisions')}",
        f"Next-step progression: {progression('next_steps')}",
    ]
    return "\n".join(map(_one_line, lines))
