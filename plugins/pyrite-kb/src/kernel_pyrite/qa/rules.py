"""Find what is wrong with files, entries and kb.yaml."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from kernel import NotFound, ValidationFailed, current_call
from kernel_pyrite.index import canvases, link_graph
from kernel_pyrite.model.core_types import BOOKKEEPING
from kernel_pyrite.model.entry import Entry, Link, digest, key_of, mapping_of, name_key, text_of
from kernel_pyrite.model.errors import InvalidFrontmatter
from kernel_pyrite.model.formats import adr
from kernel_pyrite.model.knowledge_base import KnowledgeBase, lowered
from kernel_pyrite.model.links import ATTACHMENT, declared_link, link_items
from kernel_pyrite.model.validation import is_date, violations
from kernel_pyrite.qa.stale_entries import moved_code
from kernel_pyrite.reader import ScopedReader, is_missing

SEVERITIES = ("error", "warning", "info")
_BATCH = 100
_RANKS = {"unreadable_file": 0, "id_clash": 1}


@dataclass(frozen=True)
class Issue:
    entry_id: str | None
    kb_name: str
    rule: str
    severity: str
    field: str | None
    message: str
    rubric_item: str | None = None
    path: str | None = None
    line: int | None = None


def ordered(issues: Sequence[Issue]) -> list[Issue]:
    """Each once, the most severe first."""
    return sorted(
        dict.fromkeys(issues), key=lambda each: (SEVERITIES.index(each.severity), _RANKS.get(each.rule, 2))
    )


def check_all(reader: ScopedReader, kbs: Sequence[KnowledgeBase]) -> list[Issue]:
    links = link_graph.all_links(reader.catalog)
    links += [link for kb in kbs for link in link_graph.canvas_links(reader.catalog, kb.name)]
    linked = {(link.target.kb_name, link.target.path) for link in links}
    issues = [issue for kb in kbs for issue in check_files(reader, kb)]
    keys = [key_of(kb.name, file.path) for kb in kbs for file in sorted(reader.catalog.files(kb.name))]
    for start in range(0, len(keys), _BATCH):
        current_call().progress(start, len(keys))
        issues += check_entries(
            reader, reader.catalog.entries(keys[start : start + _BATCH], bodies=True), linked
        )
    return ordered(issues)


def check_named(reader: ScopedReader, entry_id: str, kb_name: str | None) -> list[Issue]:
    """A missing or unreadable entry is reported as an issue, not refused."""
    try:
        return check_one(reader, reader.get(entry_id, kb_name))
    except (NotFound, InvalidFrontmatter) as error:
        rule = "entry_not_found" if isinstance(error, NotFound) else "unreadable_file"
        place = {key: error.details.get(key) for key in ("path", "line")}
        return [Issue(entry_id, kb_name or "", rule, "error", None, error.message, None, **place)]


def check_one(reader: ScopedReader, entry: Entry) -> list[Issue]:
    linked = {(entry.kb_name, entry.path)} if link_graph.all_backlinks(reader.catalog, entry) else set()
    same = reader.catalog.duplicates(entry)
    clash = [_clash(entry.kb_name, same[0].claimed_id, [file.path for file in same])] if len(same) > 1 else []
    if reader.vocabulary.workflow(entry) and (circle := reader.work.cycle_through(entry)):
        clash.append(_cycle(entry.kb_name, circle))
    return ordered([*clash, *check_entries(reader, [entry], linked)])


def check_files(reader: ScopedReader, kb: KnowledgeBase) -> Iterator[Issue]:
    """What keeps a file from being served as its author meant."""
    yield from _config_faults(reader, kb)
    yield from _canvas_faults(reader, kb)
    claims: dict[str, list[str]] = defaultdict(list)
    spellings: dict[str, str] = {}
    for file in reader.catalog.files(kb.name):
        path, claimed, problem, line = file.path, file.claimed_id, file.problem, file.line
        if problem:
            yield Issue(
                claimed, kb.name, "unreadable_file", "error", None, f"{path}: {problem}", None, path, line
            )
        else:
            claims[claimed].append(path)
        for name in (path, path.rpartition("/")[0]):
            if (other := spellings.setdefault(name_key(name), name)) != name:
                message = f"{name} and {other} would be one name on macOS or Windows. Rename one."
                yield Issue(None, kb.name, "case_clash", "warning", None, message, path=name)
    yield from (_clash(kb.name, claimed, paths) for claimed, paths in claims.items() if len(paths) > 1)
    yield from (_cycle(kb.name, circle) for circle in reader.work.cycles(kb.name))


def _config_faults(reader: ScopedReader, kb: KnowledgeBase) -> Iterator[Issue]:
    def issue(severity: str, message: str, path: str | None = None) -> Issue:
        return Issue(None, kb.name, "config_error", severity, None, message, path=path)

    if is_missing(kb):
        yield issue("error", f"The folder {kb.path} is missing or unreadable.")
    if kb.problem:
        yield Issue(None, kb.name, "unreadable_file", "error", None, kb.problem, path="kb.yaml")
    if not kb.config and os.path.lexists(kb.path / "kb.yml"):
        yield issue("error", "kb.yml is not read. Rename it to kb.yaml.")
    yield from (issue("warning", f"kb.yaml: {fault}", "kb.yaml") for fault in reader.schema(kb).faults())
    yield from (issue("warning", fault) for fault in kb.conventions.faults)


def _canvas_faults(reader: ScopedReader, kb: KnowledgeBase) -> Iterator[Issue]:
    for path, cause in canvases.unreadable(reader.catalog, kb.name).items():
        yield Issue(None, kb.name, "file_format", "warning", None, f"{path}: {cause}", path=path)
    for link in link_graph.canvas_links(reader.catalog, kb.name):
        if not link.resolved:
            message = f"{link.source.path} links to no file: {link.target.id.lstrip('/')!r}."
            yield Issue(None, kb.name, "broken_link", "warning", None, message, path=link.source.path)


def _cycle(kb_name: str, circle: list[str]) -> Issue:
    message = f"These wait for each other, so none can start: {' > '.join(circle[:20])}. Remove a blocker or a parent."
    return Issue(circle[0], kb_name, "dependency_cycle", "error", None, message)


def _clash(kb_name: str, claimed: str, paths: list[str]) -> Issue:
    each = ", ".join(f"{path} (reached as {claimed}~{digest(path)})" for path in paths[:10])
    message = f"{len(paths)} files have the id {claimed!r}: {each}. Give them their own with kb_rename."
    return Issue(claimed, kb_name, "id_clash", "error", "id", message, path=paths[1])


def check_entries(
    reader: ScopedReader, entries: Sequence[Entry], linked: set[tuple[str, str]]
) -> Iterator[Issue]:
    """`linked` holds the knowledge base and path of each entry that a link leads to."""
    outlinks: dict[tuple[str, str], list[Link]] = defaultdict(list)
    for link in link_graph.outlinks(reader.catalog, entries):
        outlinks[link.source.kb_name, link.source.path].append(link)
    notes = reader.catalog.oddities(entries)
    # Work is meant to change the files that it names, and a finished entry is only history.
    current = [e for e in entries if not reader.vocabulary.is_over(e) and reader.section(e) != "work"]
    moved = moved_code(reader, current)
    for entry in entries:
        place = entry.kb_name, entry.path
        found = [*_field_faults(reader, entry), *_link_faults(entry, outlinks[place], place in linked)]
        found += [("file_format", "warning", None, note) for note in notes.get(entry.key, ())]
        if entry.key in moved:
            found.append(("code_moved", "warning", None, f"Since it was written, {moved[entry.key]}."))
        yield from (Issue(entry.id, entry.kb_name, *each) for each in found)
        is_declared = entry.entry_type in reader.schema(reader.kbs[entry.kb_name]).declared
        if is_declared or entry.entry_type not in BOOKKEEPING:
            yield from _rubric_faults(reader, entry)


_Fault = tuple[str, str, str | None, str]


def _field_faults(reader: ScopedReader, entry: Entry) -> Iterator[_Fault]:
    fields = entry.fields
    if (
        not entry.text("title")
        and fields.keys() & {"id", "type", "title"}
        and entry.entry_type != "collection"
        and not reader.kbs[entry.kb_name].conventions.is_vault
        and not (entry.entry_type == "adr" and adr.reads_as_record(entry.path, entry.body))
    ):
        yield "missing_title", "error", "title", "It has no title."
    if entry.entry_type == "event" and not entry.text("date"):
        yield "event_missing_date", "error", "date", "An event needs a date."
    for name in ("date", "due_date"):
        if (text := entry.text(name)) and not is_date(text):
            message = f"{text[:100]!r} is not certainly one real date. Write YYYY-MM-DD."
            yield "invalid_date", "error", name, message
    if not entry.body and entry.entry_type not in (*BOOKKEEPING, "relationship"):
        yield "empty_body", "warning", "body", "Its body is empty."
    if entry.text("importance") and not 1 <= (entry.number("importance") or 0) <= 10:
        message = f"{entry.text('importance')[:100]!r} is not from 1 to 10."
        yield "importance_range", "warning", "importance", message
    if not isinstance(fields.get("metadata") or {}, dict):
        yield "file_format", "warning", "metadata", "`metadata` is ignored: it must hold `key: value` lines."
    for each in violations(reader.schema(reader.kbs[entry.kb_name]), entry):
        is_reported_above = each.field == "date" and (each.rule == "type" or entry.entry_type == "event")
        if not is_reported_above:
            yield "schema_violation", each.severity, each.field, str(each)


def _link_faults(entry: Entry, links: list[Link], is_target: bool) -> Iterator[_Fault]:
    for link in links:
        if not link.resolved:
            target = f"{link.target.id!r} in {link.target.kb_name!r}"
            kind = "file" if ATTACHMENT.search(link.target.id) else "entry"
            yield "broken_link", "warning", "links", f"Its {link.relation} link leads to no {kind}: {target}."
    if not all(map(declared_link, link_items(entry.fields.get("links")))):
        yield "broken_link", "warning", "links", "An item of `links` has no `target`."
    if not links and not is_target and entry.entry_type not in BOOKKEEPING:
        yield "orphan_entry", "info", "links", "No link leads to it or from it."


def _rubric_faults(reader: ScopedReader, entry: Entry) -> Iterator[Issue]:
    done: list[Any] = []
    for item in map(lowered, reader.schema(reader.kbs[entry.kb_name]).rubric(entry.entry_type)):
        checker, params = text_of(item.get("checker")), mapping_of(item.get("params"))
        if not checker or (checker, params) in done:
            continue
        done.append((checker, params))
        try:
            fault = reader.check(checker, entry, params)
        except ValidationFailed as error:
            message = f"The rubric's check {checker!r} was not run. {error.message}"
            yield Issue(None, entry.kb_name, "config_error", "warning", None, message, path="kb.yaml")
            continue
        if fault:
            field, text = text_of(params.get("field")) or None, text_of(item.get("text")) or checker
            yield Issue(entry.id, entry.kb_name, "rubric_violation", "warning", field, fault, text)
