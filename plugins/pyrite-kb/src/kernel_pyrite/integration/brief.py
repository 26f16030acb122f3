"""This pack's share of `search_all`, `project_brief` and `kernel doctor`."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from kernel import KernelError, current_call
from kernel.kit.findings import Finding, Focus, Section
from kernel.kit.text import coverage, excerpt
from kernel_pyrite.index import link_graph
from kernel_pyrite.index.catalog import AMONG, among
from kernel_pyrite.index.scan import storable
from kernel_pyrite.model.entry import Entry, key_of
from kernel_pyrite.model.vocabulary import OVER, WORK_TYPES
from kernel_pyrite.qa.rules import check_files
from kernel_pyrite.qa.stale_entries import moved_code
from kernel_pyrite.reader import ScopedReader
from kernel_pyrite.search import service
from kernel_pyrite.search.keyword import Filters
from kernel_pyrite.workflow import tasks
from kernel_pyrite.writing.commits import ignored_entries

_GOVERNING = (
    *("adr", "decision", "standard", "component", "design_doc", "runbook"),
    *("programmatic_validation", "development_convention"),
)
_MOST_FOLLOWED = 40
_TOPIC_HITS = 8


@dataclass(frozen=True)
class _Match:
    weight: float
    why: str


def search(reader: ScopedReader, query: str, limit: int) -> list[Finding]:
    hits = service.search(
        reader, query[: service.MAX_QUERY], Filters(list(reader.kbs)), limit, fuzzy=False
    ).hits
    return [_finding(reader, hit.entry, re.sub("</?mark>", "", hit.snippet)) for hit in hits]


def brief(reader: ScopedReader, focus: Focus) -> list[Finding]:
    ties = _direct_ties(reader, focus.paths)
    for key, tie in _topic_ties(reader, focus.topic).items():
        ties.setdefault(key, tie)
    entries = [entry for entry in reader.standing(reader.by_keys(list(ties))) if _is_current(entry)]
    entries.sort(key=lambda entry: -ties[entry.key].weight)
    near = _linked_ties(
        reader, [each for each in entries[:_MOST_FOLLOWED] if ties[each.key].weight > 0.5], ties
    )
    linked = reader.standing(reader.by_keys(list(near)))
    entries += [
        each for each in linked if _is_current(each) and each.entry_type in (*WORK_TYPES, *_GOVERNING)
    ]
    ties |= near
    moved = moved_code(reader, entries[: 2 * _MOST_FOLLOWED])
    findings = []
    for entry in entries:
        caution = (
            f"May be out of date: {moved[entry.key]} since it was written." if entry.key in moved else ""
        )
        caution = "" if entry.entry_type in WORK_TYPES else caution  # changing those files is the work
        text = " ".join(filter(None, (_standing(entry), caution, _gist(entry))))
        findings.append(_finding(reader, entry, text, ties[entry.key]))
    return findings


def problems(reader: ScopedReader) -> Iterator[KernelError]:
    for kb in reader.kbs.values():
        errors = [issue for issue in check_files(reader, kb) if issue.severity == "error"]
        fix = f"Mend it. `kernel call kb_qa_validate --kb-name {kb.name}` lists all {len(errors)}."
        yield from (KernelError(f"{kb.name}: {issue.message}", suggestion=fix) for issue in errors[:5])
        yield from ignored_entries(kb)
    yield from (KernelError(note, suggestion="Mend that setting.") for note in reader.index.notes)


def _finding(reader: ScopedReader, entry: Entry, text: str, tie: _Match | None = None) -> Finding:
    section: Section = (
        "work" if entry.entry_type in WORK_TYPES else "rules" if entry.entry_type in _GOVERNING else "related"
    )
    return Finding(
        id=entry.id,
        title=entry.title,
        kind=entry.entry_type,
        tool="kb_get",
        arguments={"entry_id": entry.id, "kb_name": entry.kb_name},
        text=text,
        why=tie.why if tie else "",
        section=section,
        weight=tie.weight * (0.8 if section == "related" else 1) if tie else 0.5,
        source=str(reader.kbs[entry.kb_name].path / entry.path),
    )


def _is_current(entry: Entry) -> bool:
    archived = entry.text("lifecycle").lower() == "archived"
    return entry.status not in OVER and not archived and entry.entry_type != "qa_assessment"


def _direct_ties(reader: ScopedReader, paths: Sequence[str]) -> dict[int, _Match]:
    """Entries that are one of the files, name one, or declare a folder that holds one."""
    ties: dict[int, _Match] = {}

    def tie(key: int, weight: float, why: str) -> None:
        if key not in ties or ties[key].weight < weight:
            ties[key] = _Match(weight, why)

    for path in map(storable, paths):
        parts = path.split("/")
        folders = ["/".join(parts[:n]) for n in range(1, len(parts))]
        endings = ["/".join(parts[n:]) for n in range(1, len(parts))]
        sql = f"SELECT key, path, declared FROM mention WHERE path {AMONG} OR path BETWEEN ? AND ?"
        below = "" if path == "." else f"{path}/"
        for key, named, declared in reader.rows(
            sql, among([path, *folders, *endings]), below, f"{below}\U0010ffff"
        ):
            if named == path or named.startswith(below):
                tie(key, (0.95 if declared else 0.85) - 0.1 * (named != path), f"names {named}")
            elif named in folders and (declared or "/" in named):
                tie(
                    key,
                    (0.8 if declared else 0.5) + min(named.count("/"), 5) / 50,
                    f"covers {named}/, with {path}",
                )
            elif named in endings and _is_telling(reader, named):
                tie(key, 0.7 if "/" in named else 0.55, f"names {named}")
        for kb in reader.kbs.values():
            if (reader.root / path).is_relative_to(kb.path):
                tie(
                    key_of(kb.name, (reader.root / path).relative_to(kb.path).as_posix()),
                    0.6,
                    "is one of the files",
                )
    return ties


def _is_telling(reader: ScopedReader, ending: str) -> bool:
    """Whether the end of a path points to this file, and not to another or to any of many."""
    common = posixpath.splitext(ending)[0].lower() in (
        "__init__",
        "index",
        "main",
        "mod",
        "readme",
        "utils",
        "types",
    )
    return not common and not (
        current_call().may_see(reader.root / ending) and (reader.root / ending).exists()
    )


def _topic_ties(reader: ScopedReader, topic: str) -> dict[int, _Match]:
    if not re.search(r"\w", topic):
        return {}
    hits = service.search(
        reader, topic[: service.MAX_QUERY], Filters(list(reader.kbs)), _TOPIC_HITS, fuzzy=False
    ).hits
    return {
        hit.entry.key: _Match(
            0.4 + 0.2 * coverage(topic, hit.entry.title) - 0.02 * place, "matches the topic"
        )
        for place, hit in enumerate(hits)
        if coverage(topic, f"{hit.entry.title} {' '.join(hit.entry.tags)} {hit.snippet}") > 0.5
    }


def _linked_ties(
    reader: ScopedReader, entries: Sequence[Entry], ties: dict[int, _Match]
) -> dict[int, _Match]:
    near: dict[int, _Match] = {}
    for entry in entries:
        ends = [
            (link.target, f"{entry.id} links to it ({link.relation})")
            for link in link_graph.outlinks(reader, [entry])
        ]
        ends += [(link.source, f"links to {entry.id} ({link.relation})") for link in reader.backlinks(entry)]
        for end, why in ends:
            if end.path and (key := key_of(end.kb_name, end.path)) not in ties:
                near.setdefault(
                    key, _Match(ties[entry.key].weight * 0.7, f"{why}, which {ties[entry.key].why}")
                )
    return near


def _standing(entry: Entry) -> str:
    holder = entry.text("assignee")
    told = [entry.status, holder and f"{'assigned to' if entry.status == 'open' else 'held by'} {holder}"]
    told += [
        "whose lease has run out" * tasks.lease_has_run_out(entry),
        entry.worktree and f"in {entry.worktree}",
    ]
    return f"[{', '.join(filter(None, told))}]" if any(told) else ""


def _gist(entry: Entry) -> str:
    """The summary, else the decision, else the opening."""
    if summary := entry.text("summary"):
        return excerpt(summary, length=200)
    decision = re.search(r"^#+ *Decision\b.*\n", entry.body, re.IGNORECASE | re.MULTILINE)
    text = entry.body[decision.end() if decision else 0 :][:2000]
    sections = re.split(r"^#+ .*$", text, flags=re.MULTILINE)
    return excerpt(next((each for each in sections if each.strip()), ""), length=200)
