"""Rewrite one entry's links, so that they lead to the same entries after one has a new id or path."""

import os
import posixpath
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any
from urllib.parse import quote

from kernel.kit.frontmatter import Document
from kernel.kit.markdown import Markdown, without_suffix
from kernel_pyrite.index.link_graph import Resolver, attachment
from kernel_pyrite.model import links
from kernel_pyrite.model.entry import Entry, Ref, mapping_of, name_key, text_of
from kernel_pyrite.model.links import BODY_RELATIONS, NO_WIKILINKS, ParsedLink
from kernel_pyrite.model.parsing import lifted
from kernel_pyrite.model.vault import inline
from kernel_pyrite.reader import ScopedReader
from kernel_pyrite.writing.field_edits import with_values
from kernel_pyrite.writing.file_names import link_name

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


Spelling = Callable[[ParsedLink], str | None]
"""What a link must say now, or None if it can stay."""


def relinked(document: Document, path: str, spelling: Spelling) -> Document:
    """The file at `path` with its links, in the body and in every field, as `spelling` gives them."""

    def declared(item: Any) -> Any:
        link = links.declared_link(item)
        if not link or not (spelled := spelling(link)):
            return item
        if not isinstance(item, dict):
            return _last_replaced(text_of(item), link.target, spelled)
        key = "target" if "target" in item else "to"
        return item | {key: _last_replaced(text_of(item[key]), link.target, spelled)}

    def anywhere(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: anywhere(item) for key, item in value.items()}
        if isinstance(value, list):
            return [*map(anywhere, value)]
        return respelled(value, path, spelling) if isinstance(value, str) and "[[" in value else value

    fields = lifted(document.fields)
    values = {name: anywhere(value) for name, value in fields.items() if name not in NO_WIKILINKS}
    values |= {name: _each(fields[name], declared) for name in ("links", "references") if name in fields}
    edited = with_values(document, {name: value for name, value in values.items() if value != fields[name]})
    body = respelled(document.body, path, spelling)
    return edited if body == document.body else edited.with_body(body)


@dataclass(frozen=True)
class Move:
    reader: ScopedReader
    old: Entry
    new: Entry

    def rewrite(self, source: Entry, document: Document) -> Document:
        """`document`, which holds `source`, with its links to the moved entry, and that entry's id, up to date."""
        old, new = self.old, self.new
        document = relinked(document, source.path, partial(self.spelling, source))
        names = (
            id_fields(self.reader, source) if source.kb_name == old.kb_name and new.id != old.id else set()
        )
        fields = inline.fields_in(document.body) | lifted(document.fields) if names else {}
        values = {
            name: _each(fields[name], lambda item: new.id if text_of(item) == old.id else item)
            for name in names & fields.keys()
        }
        return with_values(document, {name: value for name, value in values.items() if value != fields[name]})

    def spelling(self, source: Entry | Ref, link: ParsedLink) -> str | None:
        ref = _resolve(self._resolver, source, link)
        is_to_it = (ref.kb_name, ref.path) == (self.old.kb_name, self.old.path)
        return self._spelling(link, source) if is_to_it else None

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
            meant, now = (
                leads_to(self.reader, resolver, at, link) for at in (old, replace(old, path=self.new.path))
            )
            is_captured = meant != now
            return without_suffix(meant.path) if is_captured and meant.path != old.path else None

        body, changes = respelled(document.body, old.path, from_the_top), []
        paths = [links.local_path(link) for link in Markdown(body).links if link.kind != "wikilink"]
        for written, span in paths:
            target = posixpath.normpath(posixpath.join(before, written))
            is_relative = written and written[0] != "/"
            if is_relative and (target == self.new.path or os.path.lexists(folder / target)):
                changes.append((span, quote(posixpath.relpath(folder / target, folder / after))))
        return document.with_body(_spliced(body, changes))

    @cached_property
    def _resolver(self) -> Resolver:
        return Resolver(self.reader.catalog, self._names[0])

    @property
    def _is_in_vault(self) -> bool:
        return self.reader.kbs[self.old.kb_name].conventions.is_vault

    @cached_property
    def _name(self) -> str:
        """What links are to call the entry. An editor knows nothing of ids."""
        return link_name(self.reader, self.new, self.old.path) if self._is_in_vault else self.new.id

    @cached_property
    def _names(self) -> tuple[dict[str, int], dict[str, int]]:
        return links.names_of(self.old), links.names_of(self.new)

    def _spelling(self, link: ParsedLink, source: Entry | Ref) -> str | None:
        """What the link must say now. None where it still leads to the entry by its title or an alias."""
        old, new = self.old, self.new
        if link.relation == "markdown_link":
            return relative(new.path, source.path) if new.path != old.path else None
        if link.target == old.id != new.id:
            return self._name
        was, rank = (names.get(link.name) for names in self._names)
        # Where files of one name are told apart by their folders, only the path is sure to lead here.
        is_shared = (
            link.relation in BODY_RELATIONS and self._resolver.is_shared(old.kb_name, link.name) and was != 0
        )
        by_file = [f"/{name_key(without_suffix(each.path))}".endswith(f"/{link.name}") for each in (old, new)]
        is_lost = rank is None or rank > (was or 0) or (self._is_in_vault and by_file == [True, False])
        if is_lost or (is_shared and new.path != old.path):
            # A link by path stays one, which editors that know nothing of ids can follow too.
            is_by_path = "/" in link.target or (is_shared and new.id == old.id)
            return without_suffix(new.path) if is_by_path else self._name
        return None


def relative(path: str, source: str) -> str:
    """`path` as a markdown link in the file `source` writes it."""
    return quote(posixpath.relpath(f"/{path}", f"/{posixpath.dirname(source)}"))


def leads_to(reader: ScopedReader, resolver: Resolver, source: Entry | Ref, link: ParsedLink) -> Ref:
    """The entry, else the attachment."""
    ref = _resolve(resolver, source, link)
    if ref.path:
        return ref
    return attachment(reader.catalog, source, ref.kb_name, link.target, link.relation) or ref


def _resolve(resolver: Resolver, source: Entry | Ref, link: ParsedLink) -> Ref:
    return resolver.resolve(source, link.kb or source.kb_name, link.target, link.name, link.relation)


def respelled(text: str, path: str, spelling: Spelling) -> str:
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
    """In `kb:id` or `[[id#heading|label]]`, the id."""
    head = re.split("[|#]" if text.startswith("[") else "[|]", text)[0]
    return new.join(head.rsplit(old, 1)) + text[len(head) :]
