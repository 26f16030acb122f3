"""Rewrite one entry's links, so that they lead to the same entries after one has a new id or path."""

import os
import posixpath
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any
from urllib.parse import quote

from kernel.kit.frontmatter import Document
from kernel.kit.markdown import Markdown, without_suffix
from kernel_pyrite.index.link_graph import Resolver
from kernel_pyrite.model import links
from kernel_pyrite.model.entry import Entry, Ref, mapping_of, text_of
from kernel_pyrite.model.links import BODY_RELATIONS, NO_WIKILINKS, ParsedLink
from kernel_pyrite.reader import ScopedReader
from kernel_pyrite.writing.field_edits import with_values

ID_FIELDS = (
    *("parent", "parent_task", "dependencies", "evidence", "target_entry", "source_entity", "target_entity"),
    *("participants", "actors"),
)


def id_fields(reader: ScopedReader, entry: Entry) -> set[str]:
    """The fields of this entry that hold ids of its own knowledge base."""
    stated = reader.schema(reader.kbs[entry.kb_name]).type(entry.entry_type)
    specs = stated["fields"].items()
    named = {
        n
        for n, spec in specs
        if "object-ref" in (spec.get("type"), mapping_of(spec.get("items")).get("type"))
    }
    ends = {text_of(mapping_of(end).get("field")) for end in mapping_of(stated.get("endpoints")).values()}
    return {*ID_FIELDS, *named, *ends}


@dataclass(frozen=True)
class Move:
    reader: ScopedReader
    old: Entry
    new: Entry

    def rewrite(self, source: Entry, document: Document) -> Document:
        """`document`, which holds `source`, with its links to the moved entry brought up to date."""
        by_id = id_fields(self.reader, source) if source.kb_name == self.old.kb_name else ()

        def target(link: ParsedLink) -> str | None:
            ref = _resolve(self._resolver, source, link)
            return (
                self._spelling(link, source)
                if (ref.kb_name, ref.path) == (self.old.kb_name, self.old.path)
                else None
            )

        def relinked(item: Any) -> Any:
            link = links.declared_link(item)
            if not link or not (spelled := target(link)):
                return item
            if not isinstance(item, dict):
                return _last_replaced(text_of(item), link.target, spelled)
            key = "target" if "target" in item else "to"
            return item | {key: _last_replaced(text_of(item[key]), link.target, spelled)}

        def respelled(item: Any) -> Any:
            return _respelled(item, source.path, target) if isinstance(item, str) and "[[" in item else item

        def rewritten(name: str, value: Any) -> Any:
            if name in ("links", "references"):
                return _each(value, relinked)
            if name in by_id and self.new.id != self.old.id:
                value = _each(value, lambda item: self.new.id if text_of(item) == self.old.id else item)
            if name in NO_WIKILINKS:
                return value
            return list(map(respelled, value)) if isinstance(value, list) else respelled(value)

        values = {name: rewritten(name, value) for name, value in source.fields.items()}
        edited = with_values(document, {k: v for k, v in values.items() if v != source.fields[k]})
        body = _respelled(source.body, source.path, target)
        return edited if body == source.body or source.path.endswith(".yaml") else edited.with_body(body)

    def rebase(self, document: Document) -> Document:
        """Keep the moved file's own links and images leading where they did."""
        old, folder = self.old, self.reader.kbs[self.old.kb_name].path
        before, after = posixpath.dirname(old.path), posixpath.dirname(self.new.path)
        if before == after:
            return document
        resolver = Resolver(
            self.reader.catalog, (link.name for link in links.body_links(document.body, old.path))
        )

        def from_the_top(link: ParsedLink) -> str | None:
            if link.relation == "markdown_link":
                return None
            if link.target.startswith("/") and document.body[link.span[0]] == ".":
                return link.target[1:]
            meant = _resolve(resolver, old, link)
            is_captured = meant != _resolve(resolver, replace(old, path=self.new.path), link)
            return without_suffix(meant.path) if is_captured and meant.path != old.path else None

        body, changes = _respelled(document.body, old.path, from_the_top), []
        for written, span in (
            links.local_path(link) for link in Markdown(body).links if link.kind != "wikilink"
        ):
            target = posixpath.normpath(posixpath.join(before, written))
            if (
                written
                and written[0] != "/"
                and (target == self.new.path or os.path.lexists(folder / target))
            ):
                changes.append((span, quote(posixpath.relpath(folder / target, folder / after))))
        return document.with_body(_spliced(body, changes))

    @cached_property
    def _resolver(self) -> Resolver:
        return Resolver(self.reader.catalog, self._names[0])

    @cached_property
    def _names(self) -> tuple[dict[str, int], dict[str, int]]:
        return links.names_of(self.old), links.names_of(self.new)

    def _spelling(self, link: ParsedLink, source: Entry) -> str | None:
        """What the link must say now. None where it still leads to the entry by its title or an alias."""
        old, new = self.old, self.new
        if link.relation == "markdown_link":
            relative = posixpath.relpath(f"/{new.path}", f"/{posixpath.dirname(source.path)}")
            return quote(relative) if new.path != old.path else None
        if link.target == old.id != new.id:
            return new.id
        was, rank = (names.get(link.name) for names in self._names)
        # Where files of one name are told apart by their folders, only the path is sure to lead here.
        is_shared = (
            link.relation in BODY_RELATIONS and self._resolver.is_shared(old.kb_name, link.name) and was != 0
        )
        if rank is None or rank > (was or 0) or (is_shared and new.path != old.path):
            # A link by path stays one, which editors that know nothing of ids can follow too.
            return (
                without_suffix(new.path) if "/" in link.target or (is_shared and new.id == old.id) else new.id
            )
        return None


def _resolve(resolver: Resolver, source: Entry, link: ParsedLink) -> Ref:
    return resolver.resolve(source, link.kb or source.kb_name, link.target, link.name, link.relation)


def _respelled(text: str, path: str, spelling: Callable[[ParsedLink], str | None]) -> str:
    """`text` with each link's target as `spelling` gives it, where it gives one."""
    return _spliced(
        text, ((link.span, new) for link in links.body_links(text, path) if (new := spelling(link)))
    )


def _spliced(text: str, changes: Iterable[tuple[tuple[int, int], str]]) -> str:
    pieces, position = [], 0
    for (start, end), new in sorted(changes):
        assert start >= position, "two links overlap"
        pieces += [text[position:start], new]
        position = end
    return "".join([*pieces, text[position:]])


def _each(value: Any, change: Any) -> Any:
    """`value` with each of its items changed, whether it is a list, one item, or texts between commas."""
    if isinstance(value, list):
        return [change(item) for item in value]
    if isinstance(value, str) and "," in value:
        return re.sub(r"[^,\s](?:[^,]*[^,\s])?", lambda item: text_of(change(item[0])), value)
    return change(value)


def _last_replaced(text: str, old: str, new: str) -> str:
    """In `kb:id` or `[[id|label]]`, the id."""
    head, bar, label = text.partition("|")
    return new.join(head.rsplit(old, 1)) + bar + label
