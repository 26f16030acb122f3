"""Resolve links to entries: by id, else by path, file name, title or alias."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from kernel_pyrite.index.catalog import AMONG, among
from kernel_pyrite.model.entry import Entry, Link, Ref
from kernel_pyrite.model.links import BODY_RELATIONS

if TYPE_CHECKING:
    from kernel_pyrite.reader import ScopedReader

_LINKS = (
    "SELECT e.id, e.kb, e.title, e.type, e.path, l.target_kb, l.target, l.name, l.relation, l.note, l.optional "
    "FROM link l CROSS JOIN entry e ON e.key = l.key WHERE {} ORDER BY e.kb, e.path, l.position"
)


class Resolver:
    """Looks up many names with one query."""

    def __init__(self, reader: ScopedReader, names: Iterable[str]) -> None:
        self._view = reader
        self._bearers: dict[tuple[str, str], list[Ref]] = defaultdict(list)
        for name, *ref in reader.rows(
            "SELECT n.name, e.id, e.kb, e.title, e.type, e.path FROM name n CROSS JOIN entry e ON e.key = n.key "
            f"WHERE n.name {AMONG} ORDER BY n.rank, length(e.path), e.path",
            among(set(names)),
        ):
            self._bearers[ref[1], name].append(Ref(*ref))

    def resolve(self, kb_name: str, target: str, name: str) -> Ref:
        """The entry that a link leads to, or a `Ref` with no path."""
        kb = self._view.by_any_name(kb_name)
        bearers = self._bearers.get((kb.name, name)) if kb else None
        if not bearers:
            return Ref(target, kb.name if kb else kb_name)
        return bearers[0] if len(bearers) == 1 else next((r for r in bearers if r.id == target), bearers[0])


def outlinks(reader: ScopedReader, entries: Sequence[Entry]) -> list[Link]:
    return _resolved(
        reader, reader.rows(_LINKS.format(f"l.key {AMONG}"), among(entry.key for entry in entries))
    )


def backlinks(reader: ScopedReader, entry: Entry) -> list[Link]:
    kb = reader.kbs[entry.kb_name]
    named = "l.name IN (SELECT name FROM name WHERE key = ?) AND l.target_kb IN (?, ?)"
    links = _resolved(reader, reader.rows(_LINKS.format(named), entry.key, kb.name, kb.shortname or kb.name))
    return [link for link in links if (link.target.kb_name, link.target.path) == (kb.name, entry.path)]


def all_links(reader: ScopedReader) -> list[Link]:
    return _resolved(reader, reader.rows(_LINKS.format("1")))


def _resolved(reader: ScopedReader, rows: list[Any]) -> list[Link]:
    """A link to the entry itself is left out, and so is a body's link to what is already linked."""
    resolver = Resolver(reader, (row[7] for row in rows))
    links: list[Link] = []
    source = Ref("", "")
    seen: dict[tuple[str, str], set[str]] = {}
    for row in rows:
        if (row[1], row[4]) != (source.kb_name, source.path):
            source, seen = Ref(*row[:5]), {}
        target, (relation, note, optional) = resolver.resolve(*row[5:8]), row[8:]
        earlier = seen.setdefault((target.kb_name, target.id), set())
        repeated = relation in earlier or (earlier and relation in BODY_RELATIONS)
        if target != source and not repeated and (target.path or not optional):
            earlier.add(relation)
            links.append(Link(source, target, relation, note))
    return links
