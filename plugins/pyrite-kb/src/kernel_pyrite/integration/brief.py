"""This pack's share of `search_all`, `project_brief` and `kernel doctor`."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from kernel import KernelError
from kernel.kit.findings import Finding, Focus
from kernel.kit.markdown import Markdown
from kernel.kit.mentions import Match
from kernel.kit.text import coverage, excerpt
from kernel_pyrite.integration import work_brief
from kernel_pyrite.model.entry import Entry, key_of
from kernel_pyrite.model.times import instant_of
from kernel_pyrite.qa.rules import check_files
from kernel_pyrite.qa.stale_entries import VERSIONS, moved_code
from kernel_pyrite.reader import ScopedReader
from kernel_pyrite.search import service
from kernel_pyrite.search.keyword import Filters
from kernel_pyrite.search.semantic.at_hand import Meaning
from kernel_pyrite.work.items import Items, unwritten_moves
from kernel_pyrite.work.matching import MEMORY, Matcher, ranked
from kernel_pyrite.writing.commits import ignored_entries

_MOST_FOLLOWED = 40
_IN_GENERAL = 5
_READ_FOR_GIST = 20_000
_NEAR, _SAME = 0.35, 0.7
"""Similarity scores. From the first, an entry is about the topic. From the second, it counts as having every word."""
_MOST_BY_MEANING = 4


def search(reader: ScopedReader, query: str, limit: int, meaning: Meaning) -> list[Finding]:
    asked, filters, ranker = query[: service.MAX_QUERY], Filters(list(reader.kbs)), meaning.ranker
    results = service.search(reader.catalog, asked, filters, limit, fuzzy=False, ranker=ranker)
    if not results.hits or results.complete == 0:
        meaning.warn()
    matcher = Matcher(reader)
    found = [(hit.entry, _snippet(query, hit.entry, hit.snippet)) for hit in results.hits]
    scores = ranker.scores(asked, (entry for entry, _ in found)) if ranker else {}
    for entry in reversed(ranked(query, matcher.unmerged.values())[:limit]):
        # Each goes before the first hit that shows no more of the query.
        share = coverage(query, f"{entry.title} {entry.body[:_READ_FOR_GIST]}")
        worse = (
            place
            for place, (hit, text) in enumerate(found)
            if coverage(query, f"{hit.title} {text}") <= share
        )
        found.insert(
            next(worse, len(found)),
            (entry, _snippet(query, entry, excerpt(entry.body[:_READ_FOR_GIST], query))),
        )
    return [
        replace(
            _finding(reader, entry, f"{_notice(matcher, entry)} {text}".strip()),
            likeness=min(max(scores.get(entry.key, 0) / _SAME, 0), 1),
        )
        for entry, text in _successors_first(matcher, found)[:limit]
    ]


def _snippet(query: str, entry: Entry, passage: str) -> str:
    """The opening of an ADR is its title, date and status. Its decision says more, if it shows as much of the query."""
    texts = [re.sub("</?mark>", "", passage)]
    if entry.entry_type == "adr" and texts[0].startswith("# ") and (gist := _gist(entry)):
        texts.insert(0, gist)
    return max(texts, key=lambda text: coverage(query, f"{entry.title} {text}"))


def _successors_first(matcher: Matcher, found: Sequence[tuple[Entry, str]]) -> list[tuple[Entry, str]]:
    """Put what replaces a hit before it, even if that has none of the query's words."""
    texts, ordered = {entry.key: text for entry, text in found}, dict[int, Entry]()
    for entry, _ in found:
        line = {entry.key: entry}
        while (newer := _successor(matcher, entry)) and newer.key not in line:
            line[newer.key] = entry = newer
        ordered |= dict(reversed(line.items()))
    return [(entry, texts.get(key) or _gist(entry)) for key, entry in ordered.items()]


def _successor(matcher: Matcher, entry: Entry) -> Entry | None:
    if (newer := matcher.successor(entry)) or (entry.entry_type, entry.status) != ("adr", "superseded"):
        return newer
    reader = matcher.reader
    ends = [each.target for each in reader.outlinks(entry) if each.relation == "superseded_by"]
    ends += [each.source for each in reader.backlinks(entry) if each.relation == "supersedes"]
    return next(
        iter(reader.catalog.entries([key_of(end.kb_name, end.path) for end in ends if end.path])), None
    )


def brief(reader: ScopedReader, focus: Focus, meaning: Meaning) -> list[Finding]:
    matcher = Matcher(reader)
    matches = (
        _by_topic(matcher, focus.topic, meaning)
        | matcher.by_symbol(focus.symbols)
        | matcher.by_path(focus.paths)
    )
    entries = sorted(matcher.entries(matches), key=lambda entry: -matches[entry.key].weight)
    near = _by_link(
        reader, [each for each in entries[:_MOST_FOLLOWED] if matches[each.key].weight > 0.5], matches
    )
    entries += [each for each in matcher.entries(near) if reader.section(each) != "related"]
    matches |= near
    if focus.general or focus.overview:
        for entry, match in _in_general(matcher, focus, set(matches)):
            entries.append(entry)
            matches[entry.key] = match
    moved = moved_code(reader, entries[: 2 * _MOST_FOLLOWED])
    findings = [] if focus.symbols else [*work_brief.feedback(reader)]
    for place, entry in enumerate(entries):
        parts = [work_brief.status_of(entry), _succession(matcher, entry)]
        if reader.vocabulary.workflow(entry):
            parts += work_brief.news_of(reader, entry) if place < _MOST_FOLLOWED else ()
        elif entry.key in moved and reader.section(entry) != "work":  # changing those files is the work
            parts.append(f"May be out of date: {moved[entry.key]} since it was written.")
        findings.append(
            _finding(reader, entry, " ".join(filter(None, (*parts, _gist(entry)))), matches[entry.key])
        )
    return findings


def _by_topic(matcher: Matcher, topic: str, meaning: Meaning) -> dict[int, Match]:
    """The entries that hold the topic's words, and a few more that are about it in other words."""
    if not (matches := matcher.by_topic(topic)):
        meaning.warn()
    if not meaning.ranker or not re.search(r"\w", topic):
        return matches
    scores = meaning.ranker.nearest(topic, matcher.reader.kbs, _MOST_FOLLOWED)
    current = {each.key for each in matcher.entries([key for key in scores if scores[key] >= _NEAR])}
    best = [key for key in scores if key in current][:_MOST_BY_MEANING]
    # Under 0.5, so that what they link to is not brought in as well.
    return {key: Match(0.15 + 0.35 * scores[key], "is near the topic in meaning") for key in best} | matches


def _in_general(matcher: Matcher, focus: Focus, shown: Collection[int]) -> Iterator[tuple[Entry, Match]]:
    """For a caller who named nothing, the memories about no one file. An overview adds the work and the decisions."""
    reader = matcher.reader
    every = [*reader.catalog.of_type(None, ["adr", MEMORY]), *matcher.unmerged.values()]
    current = sorted(filter(matcher.is_current, every), key=_newness, reverse=True)
    memories = [
        each for each in current if each.entry_type == MEMORY and not each.fields.keys() & {"paths", VERSIONS}
    ]
    lists = {"of the memories about no one file": memories}
    if focus.overview:
        items = Items(reader)
        lists["of the open work in work_list"] = items.in_order(filter(matcher.is_current, items.all))
        lists["of the latest decisions"] = [each for each in current if each.entry_type == "adr"]
    for what, entries in lists.items():
        for place, entry in enumerate([each for each in entries if each.key not in shown][:_IN_GENERAL]):
            yield entry, Match(0.45 - 0.02 * place, "" if place else f"{what}, {len(entries):,} in all")


def _newness(entry: Entry) -> tuple[float, float]:
    return instant_of(entry.text("date") or entry.text("created_at")) or 0, entry.number("adr_number") or 0


def _notice(matcher: Matcher, entry: Entry) -> str:
    """What goes before a hit's snippet: that it is unmerged, finished or superseded."""
    is_over = entry.entry_type in (MEMORY, "adr") and matcher.reader.vocabulary.is_over(entry)
    status = work_brief.status_of(entry) if entry.unmerged or is_over else ""
    return f"{status} {_succession(matcher, entry)}".strip()


def _succession(matcher: Matcher, entry: Entry) -> str:
    """What replaces the entry: another one, or its copy in another worktree."""
    if newer := matcher.successor(entry):
        return f"Superseded by {newer.id}{', which is not yet merged' if newer.unmerged else ''}."
    if entry.elsewhere or not (copy := matcher.reader.worktrees.edited(entry)):
        return ""
    if copy.status != entry.status:
        change = f" to {copy.status or 'no status'}"
    else:
        change = f' to "{_gist(copy)}"' if _gist(copy) != _gist(entry) else ""
    return f"Changed{change} in {copy.worktree}, not yet merged."


def problems(reader: ScopedReader) -> Iterator[KernelError]:
    for kb in reader.kbs.values():
        errors = [issue for issue in check_files(reader, kb) if issue.severity == "error"]
        fix = f"Fix it. `kernel call kb_qa_validate --kb-name {kb.name}` lists all {len(errors)}."
        yield from (KernelError(f"{kb.name}: {issue.message}", suggestion=fix) for issue in errors[:5])
        yield from ignored_entries(kb)
    yield from filter(None, [unwritten_moves(reader)])
    yield from (KernelError(note, suggestion="Fix that setting.") for note in reader.index.notes)


def _finding(reader: ScopedReader, entry: Entry, text: str, match: Match | None = None) -> Finding:
    section = reader.section(entry)
    is_open_work = match and reader.vocabulary.workflow(entry)  # its log and its diff are not in its file
    return Finding(
        id=entry.id,
        title=entry.title,
        kind=entry.entry_type,
        tool="work_list" if is_open_work else "kb_get",
        arguments={"id": f"{entry.kb_name}:{entry.id}"}
        if is_open_work
        else {"entry_id": entry.id, "kb_name": entry.kb_name},
        text=text,
        why=match.why if match else "",
        section=section,
        weight=match.weight * (0.8 if section == "related" else 1) if match else 0.5,
        source=str(reader.kbs[entry.kb_name].path / entry.path),
    )


def _by_link(reader: ScopedReader, entries: Sequence[Entry], matches: dict[int, Match]) -> dict[int, Match]:
    near: dict[int, Match] = {}
    for entry in entries:
        ends = [(link.target, f"{entry.id} links to it ({link.relation})") for link in reader.outlinks(entry)]
        ends += [(link.source, f"links to {entry.id} ({link.relation})") for link in reader.backlinks(entry)]
        for end, why in ends:
            if end.path and (key := key_of(end.kb_name, end.path)) not in matches:
                near.setdefault(
                    key, Match(matches[entry.key].weight * 0.7, f"{why}, which {matches[entry.key].why}")
                )
    return near


def _gist(entry: Entry) -> str:
    """The summary, else the decision, else the opening."""
    if entry.entry_type == MEMORY:
        return excerpt(entry.body, length=500)
    if summary := entry.text("summary"):
        return excerpt(summary, length=200)
    markdown = Markdown((entry.decision or entry.body)[:_READ_FOR_GIST])
    texts = list(markdown.paragraphs())
    end = next(
        (each.start for each in markdown.headings if texts and each.start > texts[0].start), len(entry.body)
    )
    return excerpt(markdown.text[texts[0].start : end][:2000] if texts else "", length=200)
