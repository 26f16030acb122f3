"""The pack's part in a search and in a brief."""

from collections.abc import Iterator
from dataclasses import replace

from kernel.kit.findings import Finding, Focus
from kernel.kit.text import excerpt, rank
from kernel_branxa import render
from kernel_branxa.branch_summary import BranchSummary
from kernel_branxa.entries import Entry
from kernel_branxa.work_tree import Since
from kernel_branxa.workspace import Workspace

_LINE = 400


def search(workspace: Workspace, query: str, limit: int) -> list[Finding]:
    if not workspace.has_history():
        return []
    return [_match(entry, query) for entry in _ranked(workspace.all_entries(), query)[:limit]]


def brief(workspace: Workspace, focus: Focus) -> Iterator[Finding]:
    if latest := workspace.automatic():
        why = f"the client's own summary, {latest.origin}"
        arguments = {"branch": latest.branch}
        name = f"{latest.branch}:automatic"
        yield Finding(name, name, "context", "branxa_resume", arguments, latest.text, why, "branch", 0.98)
    if not workspace.has_history():
        return
    branch = workspace.checkout().head()
    own, inherited = workspace.summaries(branch)
    summary = inherited or own
    if summary and summary.informative:
        yield from _left_off(summary, f"the parent of {branch}" if inherited else "this branch")
    if focus.topic:
        shown = {branch, summary.branch if summary else branch}
        elsewhere = [entry for entry in workspace.all_entries() if entry.branch not in shown]
        best: dict[str, Entry] = {}
        for entry in _ranked(elsewhere, focus.topic):
            best.setdefault(entry.branch, entry)
        for entry in list(best.values())[:3]:
            yield replace(
                _match(entry, focus.topic), why="a save on another branch matches the topic", weight=0.3
            )


def _left_off(summary: BranchSummary, whose: str) -> Iterator[Finding]:
    notes = summary.notes
    lines = {
        "Goal": notes.goal,
        "State": notes.state,
        "Next steps": "; ".join(notes.next_steps),
        "Blockers": "; ".join(notes.blockers),
        "Decisions": "; ".join(notes.decisions),
    }
    context = Finding(
        id=summary.branch,
        title=excerpt(notes.task),
        kind="context",
        tool="branxa_resume",
        arguments={"branch": summary.branch},
        text="\n".join(f"{label}: {excerpt(text, length=_LINE)}" for label, text in lines.items() if text),
        why=f"the last save on {whose}, {render.signature(summary.save)}",
        section="branch",
        weight=1.0,
    )
    yield context
    if (entry := summary.handoff) and entry.handoff:
        yield replace(
            context,
            id=f"{summary.branch}:handoff",
            title=f"Handed to {excerpt(entry.handoff.assignee or 'anyone')}",
            kind="handoff",
            text=excerpt(entry.handoff.note, length=_LINE),
            why=f"a handoff on {whose}, {render.signature(entry)}",
            weight=0.95,
        )
    if (since := summary.since) != Since():
        yield replace(
            context,
            id=f"{summary.branch}:commits",
            title=f"{since.count:,} commit{'' if since.count == 1 else 's'} since that save",
            kind="commits",
            text=render.commits(
                replace(since, commits=tuple(excerpt(each, length=90) for each in since.commits[:5]))
            ),
            why="they came after the save",
            weight=0.9,
        )


def _ranked(entries: list[Entry], query: str) -> list[Entry]:
    """Of saves that say the same on one branch, only the newest is kept. Among equals, the newest is first."""
    distinct: dict[str, Entry] = {}
    for entry in reversed(entries):
        if text := _searched(entry):
            distinct.setdefault(f"{entry.branch}\n{text}", entry)
    found = list(distinct.values())
    return [found[position] for position in rank(query, list(distinct))]


def _searched(entry: Entry) -> str:
    return entry.said.text + (f"\n{entry.handoff.assignee}: {entry.handoff.note}" if entry.handoff else "")


def _match(entry: Entry, query: str) -> Finding:
    return Finding(
        id=entry.id,
        title=f"{excerpt(entry.notes.task, length=100)} ({entry.branch}, {entry.at:%Y-%m-%d})",
        kind="context",
        tool="branxa_resume",
        arguments={"entry": entry.id},
        text=excerpt(_searched(entry).replace("\n", " · "), query),
    )
