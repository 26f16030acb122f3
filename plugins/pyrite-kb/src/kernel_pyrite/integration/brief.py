"""This pack's share of `search_all`, `project_brief` and `kernel doctor`."""

import re
from collections.abc import Iterator, Sequence

from kernel import KernelError
from kernel.kit import mentions
from kernel.kit.findings import Finding, Focus
from kernel.kit.markdown import Markdown
from kernel.kit.mentions import Match
from kernel.kit.text import coverage, excerpt
from kernel_pyrite.index import link_graph
from kernel_pyrite.index.scan import storable
from kernel_pyrite.model.entry import Entry, key_of
from kernel_pyrite.model.workflow import lease_has_run_out
from kernel_pyrite.qa.rules import check_files
from kernel_pyrite.qa.stale_entries import moved_code
from kernel_pyrite.reader import ScopedReader
from kernel_pyrite.search import service
from kernel_pyrite.search.keyword import Filters
from kernel_pyrite.writing.commits import ignored_entries

_MOST_FOLLOWED = 40
_TOPIC_HITS = 8
_READ_FOR_GIST = 20_000


def search(reader: ScopedReader, query: str, limit: int) -> list[Finding]:
    hits = service.search(
        reader.catalog, query[: service.MAX_QUERY], Filters(list(reader.kbs)), limit, fuzzy=False
    ).hits
    return [_finding(reader, hit.entry, re.sub("</?mark>", "", hit.snippet)) for hit in hits]


def brief(reader: ScopedReader, focus: Focus) -> list[Finding]:
    matches = _by_symbol(reader, focus.symbols) | _by_path(reader, focus.paths)
    for key, match in _by_topic(reader, focus.topic).items():
        matches.setdefault(key, match)
    entries = [
        entry
        for entry in reader.standing(reader.catalog.entries(list(matches)))
        if _is_current(reader, entry)
    ]
    entries.sort(key=lambda entry: -matches[entry.key].weight)
    near = _by_link(
        reader, [each for each in entries[:_MOST_FOLLOWED] if matches[each.key].weight > 0.5], matches
    )
    linked = reader.standing(reader.catalog.entries(list(near)))
    entries += [each for each in linked if _is_current(reader, each) and reader.section(each) != "related"]
    matches |= near
    moved = moved_code(reader, entries[: 2 * _MOST_FOLLOWED])
    findings = []
    for entry in entries:
        caution = (
            f"May be out of date: {moved[entry.key]} since it was written." if entry.key in moved else ""
        )
        caution = "" if reader.section(entry) == "work" else caution  # changing those files is the work
        text = " ".join(filter(None, (_status(entry), caution, _gist(entry))))
        findings.append(_finding(reader, entry, text, matches[entry.key]))
    return findings


def problems(reader: ScopedReader) -> Iterator[KernelError]:
    for kb in reader.kbs.values():
        errors = [issue for issue in check_files(reader, kb) if issue.severity == "error"]
        fix = f"Fix it. `kernel call kb_qa_validate --kb-name {kb.name}` lists all {len(errors)}."
        yield from (KernelError(f"{kb.name}: {issue.message}", suggestion=fix) for issue in errors[:5])
        yield from ignored_entries(kb)
    yield from (KernelError(note, suggestion="Fix that setting.") for note in reader.index.notes)


def _finding(reader: ScopedReader, entry: Entry, text: str, match: Match | None = None) -> Finding:
    section = reader.section(entry)
    return Finding(
        id=entry.id,
        title=entry.title,
        kind=entry.entry_type,
        tool="kb_get",
        arguments={"entry_id": entry.id, "kb_name": entry.kb_name},
        text=text,
        why=match.why if match else "",
        section=section,
        weight=match.weight * (0.8 if section == "related" else 1) if match else 0.5,
        source=str(reader.kbs[entry.kb_name].path / entry.path),
    )


def _is_current(reader: ScopedReader, entry: Entry) -> bool:
    archived = entry.text("lifecycle").lower() == "archived"
    return not reader.vocabulary.is_over(entry) and not archived and entry.entry_type != "qa_assessment"


def _by_path(reader: ScopedReader, paths: Sequence[str]) -> dict[int, Match]:
    """Entries that are one of the files, name one, or declare a folder that holds one."""
    matches: dict[int, Match] = {}

    def add(key: int, weight: float, why: str) -> None:
        if key not in matches or matches[key].weight < weight:
            matches[key] = Match(weight, why)

    for path in map(storable, paths):
        for key, named, declared in reader.catalog.mentions_of(
            mentions.spellings(path), "" if path == "." else f"{path}/"
        ):
            depth = min(named.count("/"), 5) / 50  # the narrower folder says more
            if declared and path.startswith(f"{named}/"):
                add(key, 0.8 + depth, f"covers {named}/, with {path}")
            elif match := mentions.match(named, path, reader.root):
                add(key, match.weight + (0.05 if declared else -0.05), match.why)
        for kb in reader.kbs.values():
            if (file := reader.root / path).is_relative_to(kb.path):
                add(key_of(kb.name, file.relative_to(kb.path).as_posix()), 0.6, "is one of the files")
    return matches


def _by_symbol(reader: ScopedReader, symbols: Sequence[str]) -> dict[int, Match]:
    files = {
        f":{name}": each.partition("::")[0] for each in symbols for name in mentions.symbol_spellings(each)
    }
    matches = (
        (
            key,
            Match(0.95 if declared else 0.85 if "." in name else 0.7, f"names {name[1:]}, in {files[name]}"),
        )
        for key, name, declared in (reader.catalog.mentions_of(map(storable, files), ":") if files else ())
    )
    return dict(sorted(matches, key=lambda each: each[1].weight))


def _by_topic(reader: ScopedReader, topic: str) -> dict[int, Match]:
    if not re.search(r"\w", topic):
        return {}
    hits = service.search(
        reader.catalog, topic[: service.MAX_QUERY], Filters(list(reader.kbs)), _TOPIC_HITS, fuzzy=False
    ).hits
    return {
        hit.entry.key: Match(0.4 + 0.2 * coverage(topic, hit.entry.title) - 0.02 * place, "matches the topic")
        for place, hit in enumerate(hits)
        if coverage(topic, f"{hit.entry.title} {' '.join(hit.entry.tags)} {hit.snippet}") > 0.5
    }


def _by_link(reader: ScopedReader, entries: Sequence[Entry], matches: dict[int, Match]) -> dict[int, Match]:
    near: dict[int, Match] = {}
    for entry in entries:
        ends = [
            (link.target, f"{entry.id} links to it ({link.relation})")
            for link in link_graph.outlinks(reader.catalog, [entry])
        ]
        ends += [(link.source, f"links to {entry.id} ({link.relation})") for link in reader.backlinks(entry)]
        for end, why in ends:
            if end.path and (key := key_of(end.kb_name, end.path)) not in matches:
                near.setdefault(
                    key, Match(matches[entry.key].weight * 0.7, f"{why}, which {matches[entry.key].why}")
                )
    return near


def _status(entry: Entry) -> str:
    holder = entry.holder
    told = [entry.status, holder and f"{'assigned to' if entry.status == 'open' else 'held by'} {holder}"]
    told += [
        "whose lease has run out" * lease_has_run_out(entry),
        entry.worktree and f"in {entry.worktree}",
    ]
    return f"[{', '.join(filter(None, told))}]" if any(told) else ""


def _gist(entry: Entry) -> str:
    """The summary, else the decision, else the opening."""
    if summary := entry.text("summary"):
        return excerpt(summary, length=200)
    markdown = Markdown(entry.body[:_READ_FOR_GIST])
    start = next((each.end for each in markdown.headings if re.match(r"(?i)Decision\b", each.text)), 0)
    texts = [each for each in markdown.paragraphs() if each.start >= start]
    end = next(
        (each.start for each in markdown.headings if texts and each.start > texts[0].start), len(entry.body)
    )
    return excerpt(markdown.text[texts[0].start : end][:2000] if texts else "", length=200)
