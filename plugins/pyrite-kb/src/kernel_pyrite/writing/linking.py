"""Add a typed link to an entry's frontmatter, or take one out."""

from collections.abc import Callable
from typing import Any

from kernel import NotFound, current_call
from kernel_pyrite.index.link_graph import Resolver
from kernel_pyrite.model.entry import Entry, normal
from kernel_pyrite.model.links import ParsedLink, declared_link, link_items, links_of, pointer
from kernel_pyrite.writing import file_names
from kernel_pyrite.writing.edit import Edit


def add(edit: Edit, source: Entry, target: Entry | None, wanted: ParsedLink) -> bool:
    """False if that link is there already."""
    name = wanted.target
    if target and edit.kb.conventions.is_vault and target.kb_name == source.kb_name:
        declared = filter(None, map(declared_link, link_items(source.fields.get("links"))))
        if any(link.relation == wanted.relation and _is_to(edit, source, link, wanted) for link in declared):
            return False
        name = f"[[{file_names.link_name(edit.reader, target)}]]"  # which its editor follows too
    elif target and "~" in name and len(edit.reader.catalog.duplicates(target)) > 1:
        name = target.path.rpartition(".")[0]  # a file that lost its id to another
    return edit.link(source.id, name, wanted.relation, target_kb=wanted.kb, note=wanted.note)


def remove(edit: Edit, source: Entry, wanted: ParsedLink) -> None:
    """Take it out of `links` or `references`. Text is never changed, and links that stay are named."""

    def is_it(link: ParsedLink | None) -> bool:
        return bool(
            link and _same(link.relation) == _same(wanted.relation) and _is_to(edit, source, link, wanted)
        )

    readers: dict[str, Callable[[Any], ParsedLink | None]] = {
        "links": declared_link,
        "references": lambda item: pointer(str(item), "references"),
    }
    changes: dict[str, list[Any]] = {}
    for name, read in readers.items():
        items = link_items(source.fields.get(name))
        if (kept := [item for item in items if not is_it(read(item))]) != items:
            changes[name] = kept
    emptied = [name for name, kept in changes.items() if not kept]
    entry = edit.update(source.id, {name: kept for name, kept in changes.items() if kept}, remove=emptied)
    left = [link for link in links_of(entry) if _is_to(edit, entry, link, wanted)]
    relations = list(dict.fromkeys(link.stated or link.relation for link in left))
    advice = (
        "Give its relation. A link in the body goes with kb_edit, and one in another field with kb_update."
    )
    if not changes:
        raise NotFound(
            f"The `links` of {source.id} have no {wanted.relation} link to {wanted.target[:200]!r}.",
            suggestion=advice if left else "kb_get lists its links.",
            choices=relations or None,
        )
    if left:
        current_call().warn(f"It still links there as {', '.join(relations)}. {advice}")


def _same(relation: str) -> str:
    """A bare id in `links` has the relation `related`."""
    return normal("related_to" if relation == "related" else relation)


def _is_to(edit: Edit, source: Entry, link: ParsedLink, wanted: ParsedLink) -> bool:
    resolver = Resolver(edit.reader.catalog, [link.name, wanted.name])
    own, asked = (
        resolver.resolve(source, each.kb or source.kb_name, each.target, each.name, each.relation)
        for each in (link, wanted)
    )
    return (own.kb_name, own.id) == (asked.kb_name, asked.id)
