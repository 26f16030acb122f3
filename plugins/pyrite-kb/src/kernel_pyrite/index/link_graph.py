"""Resolve links to entries: by id, else by path, file name, title or alias."""

import posixpath
from collections import defaultdict
from collections.abc import Iterable, Sequence

from kernel.kit.markdown import without_suffix
from kernel_pyrite.index.catalog import Catalog, StatedLink
from kernel_pyrite.model.entry import Entry, Link, Ref, name_key
from kernel_pyrite.model.links import BODY_RELATIONS


class Resolver:
    """Looks up many names with one query."""

    def __init__(self, catalog: Catalog, names: Iterable[str]) -> None:
        self._catalog = catalog
        self._named: dict[tuple[str, str], list[tuple[int, Ref]]] = defaultdict(list)
        for name, rank, ref in catalog.named(names):
            self._named[ref.kb_name, name].append((rank, ref))

    def is_shared(self, kb_name: str, name: str) -> bool:
        """Whether several entries have this name, so that where a link is decides where it leads."""
        return len(self._named.get((kb_name, name), ())) > 1

    def resolve(self, source: Ref | Entry, kb_name: str, target: str, name: str, relation: str) -> Ref:
        """The entry that a link leads to, or a `Ref` with no path."""
        kb = self._catalog.by_any_name(kb_name)
        named = self._named.get((kb.name, name)) if kb else None
        if not kb or not named:
            return Ref(target, kb.name if kb else kb_name)
        refs = [ref for _, ref in named]
        if len(refs) == 1:
            return refs[0]
        if relation in BODY_RELATIONS and [rank for rank, _ in named].count(0) != 1:
            # No one file states this id. As in an editor, the exact path comes first, then the link's own folder.
            folder = posixpath.dirname(source.path) if source.kb_name == kb.name else ""
            by_path = {
                name_key(path): ref for ref in refs[::-1] for path in (ref.path, without_suffix(ref.path))
            }
            for path in (target.lstrip("/"), posixpath.join(folder, target)):
                if name_key(path) in by_path:
                    return by_path[name_key(path)]
        return next((ref for ref in refs if ref.id == target), refs[0])


def outlinks(catalog: Catalog, entries: Sequence[Entry]) -> list[Link]:
    return resolved(catalog, catalog.links_from(entries))


def backlinks(catalog: Catalog, entry: Entry) -> list[Link]:
    links = resolved(catalog, catalog.links_naming(entry))
    return [link for link in links if (link.target.kb_name, link.target.path) == (entry.kb_name, entry.path)]


def all_links(catalog: Catalog) -> list[Link]:
    return resolved(catalog, catalog.links_from())


def resolved(catalog: Catalog, stated: Sequence[StatedLink]) -> list[Link]:
    """A link to the entry itself is left out, and so is a body's link to what is already linked."""
    if not stated:
        return []
    resolver = Resolver(catalog, (link.name for link in stated))
    links: list[Link] = []
    seen: dict[tuple[Ref, str, str], set[str]] = {}
    for source, target_kb, written, name, relation, note, optional in stated:
        target = resolver.resolve(source, target_kb, written, name, relation)
        earlier = seen.setdefault((source, target.kb_name, target.id), set())
        repeated = relation in earlier or (earlier and relation in BODY_RELATIONS)
        if target != source and not repeated and (target.path or not optional):
            earlier.add(relation)
            links.append(Link(source, target, relation, note))
    return links
