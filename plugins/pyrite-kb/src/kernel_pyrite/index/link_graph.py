"""Resolve links: to entries by id, else by path, file name, title or alias, and failing that to attachments."""

import posixpath
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from kernel import current_call
from kernel.kit.markdown import without_suffix
from kernel.kit.text import listed
from kernel_pyrite.index import canvases
from kernel_pyrite.index.attachments import ref_to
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


def attachment(catalog: Catalog, source: Ref | Entry, kb_name: str, target: str, relation: str) -> Ref | None:
    """The file that a link leads to, where that is no entry."""
    if not (kb := catalog.by_any_name(kb_name)):
        return None
    path = catalog.attachments(kb.name).resolve(
        source.path, target, is_path=relation == "markdown_link", in_vault=kb.conventions.is_vault
    )
    return ref_to(kb.name, path) if path else None


def outlinks(catalog: Catalog, entries: Sequence[Entry], *, attachments: bool = False) -> list[Link]:
    return resolved(catalog, catalog.links_from(entries), attachments=attachments)


def backlinks(catalog: Catalog, entry: Entry) -> list[Link]:
    return _leading_to(entry, resolved(catalog, catalog.links_naming(entry)))


def canvas_links(catalog: Catalog, kb_name: str) -> list[Link]:
    return resolved(catalog, canvases.stated_links(catalog, kb_name), attachments=True)


def all_backlinks(catalog: Catalog, entry: Entry) -> list[Link]:
    """Those of entries, then those of canvases."""
    _warn_of_unread(catalog, entry.kb_name)
    shown = canvas_links(catalog, entry.kb_name)
    return backlinks(catalog, entry) + _leading_to(entry, shown)


def _warn_of_unread(catalog: Catalog, kb_name: str) -> None:
    """Name the canvases and Obsidian's settings that cannot be read, since they decide what links here."""
    if broken := list(canvases.unreadable(catalog, kb_name)):
        current_call().warn(f"Links from {listed(broken, 3)} are unknown. kb_qa_validate says why.")
    for fault in catalog.kbs[kb_name].conventions.faults:
        if "obsidian" in fault.lower():
            current_call().warn(f"{kb_name}: {fault}")


def _leading_to(entry: Entry, links: list[Link]) -> list[Link]:
    return [link for link in links if (link.target.kb_name, link.target.path) == (entry.kb_name, entry.path)]


def links_to_no_entry(catalog: Catalog, name: str, kb_name: str) -> list[Link]:
    """The links to an attachment, or to a note that is not written yet, by its name or the end of its path."""
    _warn_of_unread(catalog, kb_name)
    wanted = name_key(without_suffix(name)).strip("/")
    last, stated = wanted.rpartition("/")[2], canvases.stated_links(catalog, kb_name)
    stated = [*catalog.links_ending_in(last, kb_name), *stated]

    def is_meant(target: Ref) -> bool:
        ends_so = f"/{name_key(without_suffix(target.id))}".endswith(f"/{wanted}")
        is_entry = target.path and target.path not in catalog.attachments(kb_name).paths
        return ends_so and target.kb_name == kb_name and not is_entry

    return [
        link for link in resolved(catalog, stated, attachments=True, optional=True) if is_meant(link.target)
    ]


def all_links(catalog: Catalog) -> list[Link]:
    return resolved(catalog, catalog.links_from())


def resolved(
    catalog: Catalog, stated: Sequence[StatedLink], *, attachments: bool = False, optional: bool = False
) -> list[Link]:
    """A link to the entry itself is left out, and a body's link to what is already linked only adds its sections.

    Those to files that are no entries are given with `attachments`, and paths that lead nowhere with `optional`.
    """
    if not stated:
        return []
    resolver = Resolver(catalog, (link.name for link in stated))
    links: list[Link] = []
    seen: dict[tuple[Ref, str, str], dict[str, int]] = {}
    for link in stated:
        source, relation = link.source, link.stated or link.relation
        target = resolver.resolve(source, link.target_kb, link.target, link.name, link.relation)
        file = (
            None if target.path else attachment(catalog, source, link.target_kb, link.target, link.relation)
        )
        target, is_wanted = (
            file or target,
            attachments if file else target.path or optional or not link.optional,
        )
        if target == source or not is_wanted:
            continue
        earlier = seen.setdefault((source, target.kb_name, target.id), {})
        sections = tuple(link.sections.split("\n")) if link.sections else ()
        if relation not in earlier and not (earlier and relation in BODY_RELATIONS):
            earlier[relation] = len(links)
            links.append(Link(source, target, relation, link.note, sections))
        elif sections:
            place = earlier.get(relation, min(earlier.values()))
            links[place] = replace(
                links[place], sections=tuple(dict.fromkeys(links[place].sections + sections))
            )
    return links
