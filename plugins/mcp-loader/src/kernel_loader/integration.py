"""The pack's part in a search and in a brief."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import zip_longest

from kernel import KernelError, Unreadable, current_call
from kernel.kit.findings import Finding, Focus
from kernel.kit.mentions import MAX_MENTIONS, Match, match
from kernel.kit.text import coverage, excerpt, listed
from kernel_loader.mirror.folder import load
from kernel_loader.mirror.index import TOO_MANY
from kernel_loader.mirror.records import Record, closed_keys, text_of
from kernel_loader.mirrors import Mirrors
from kernel_loader.sources.catalog import Source

MAX_BY_PATH = 25
MAX_BY_TOPIC = 8
_READ_FOR_EXCERPT = 50_000


def search(mirrors: Mirrors, query: str, limit: int) -> list[Finding]:
    lists = [
        [(source, record) for record in mirrors.index(source).search(query, limit)]
        for source in _served(mirrors)
    ]
    # Scores from two indexes cannot be compared, so the mirrors take turns.
    turns = [hit for hits in zip_longest(*lists) for hit in hits if hit][:limit]
    return [
        replace(_finding(source, record), text=excerpt(_text(source, record), query))
        for source, record in turns
    ]


def brief(mirrors: Mirrors, focus: Focus) -> Iterator[Finding]:
    if not (focus.paths or focus.topic):
        return
    for source in _served(mirrors):
        naming = _items_naming(mirrors, source, focus.paths)
        if len(naming) > MAX_BY_PATH:
            more = len(naming) - MAX_BY_PATH
            current_call().warn(
                f"{more:,} more open items of {source.id} name these files. Give fewer paths."
            )
        for record, (weight, why) in naming[:MAX_BY_PATH]:
            yield _in_brief(source, record, weight, why)
        if focus.topic:
            yield from _on_topic(mirrors, source, focus.topic, {record for record, _ in naming[:MAX_BY_PATH]})


def _served(mirrors: Mirrors) -> Iterator[Source]:
    """The sources that have a folder. Whatever cannot be searched is named in the reply."""
    catalog, call = mirrors.catalog(), current_call()
    for problem in catalog.problems:
        call.warn(f"A mirror was not searched. {problem}")
    for source in catalog.sources.values():
        try:
            if not source.folder.exists():
                call.warn(f"The mirror {source.id} is empty until loader_sync is called.")
                continue
            unreadable = list(mirrors.index(source).unreadable())
        except (KernelError, OSError) as error:
            call.warn(f"The mirror {source.id} was not searched. {error}")
            continue
        if unreadable:
            names = listed(unreadable, 5)
            call.warn(f"In the mirror {source.id}, {names} cannot be read. `kernel doctor` says why.")
        yield source


def _items_naming(mirrors: Mirrors, source: Source, paths: tuple[str, ...]) -> list[tuple[Record, Match]]:
    """The open items that name one of `paths`: the best match first, then the newest."""
    best: dict[Record, Match] = {}
    matches: dict[tuple[str, str], Match | None] = {}
    closed = closed_keys(source.config.closed_statuses)
    mentions = mirrors.index(source).naming(paths, closed)
    if cut := sorted({record.id for _, mention, record in mentions if mention == TOO_MANY}):
        current_call().warn(
            f"In {listed(cut, 3)} of {source.id}, only the first {MAX_MENTIONS} paths were read."
        )
    for path, mention, record in (each for each in mentions if each[1] != TOO_MANY):
        if (mention, path) not in matches:
            matches[mention, path] = match(mention, path, mirrors.root)
        found = matches[mention, path]
        if found and (record not in best or found.weight > best[record].weight):
            best[record] = found
    return sorted(best.items(), key=lambda each: (-each[1].weight, -each[0].updated, each[0].name))


def _on_topic(mirrors: Mirrors, source: Source, topic: str, shown: set[Record]) -> Iterator[Finding]:
    closed = closed_keys(source.config.closed_statuses)
    for record in mirrors.index(source).search(topic, MAX_BY_TOPIC, closed):
        heading = f"{record.id} {record.title}"
        text = f"{heading} {_text(source, record)}"
        if record not in shown and coverage(topic, text) > 0.5:
            yield _in_brief(source, record, 0.3 + 0.15 * coverage(topic, heading), "matches the topic")


def _in_brief(source: Source, record: Record, weight: float, why: str) -> Finding:
    if not (record.status or record.holder):
        return replace(_finding(source, record), why=why, weight=weight * 0.8)
    held = f"held by {record.holder}" if record.holder else "no assignee on record"
    text = ", ".join(filter(None, [record.status, held]))
    return replace(_finding(source, record), text=text, why=why, section="work", weight=weight)


def _finding(source: Source, record: Record) -> Finding:
    return Finding(
        id=record.id,
        title=record.title or record.id,
        kind="ticket" if record.status or record.holder else "page",
        tool="loader_read",
        arguments={"source": source.id, "id": record.id},
        source=str(source.folder / record.name),
    )


def _text(source: Source, record: Record) -> str:
    try:
        found = load(source.folder / record.name)
    except Unreadable:  # changed since it was indexed; the next scan names it
        return ""
    return text_of(found[1])[:_READ_FOR_EXCERPT] if found else ""
