"""Give an entry a new id or folder, and rewrite what points to it."""

import json
import os
import posixpath
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import quote, unquote

from kernel import Unreadable, ValidationFailed, current_call
from kernel.kit.files import read_bytes
from kernel.kit.frontmatter import Document
from kernel.kit.paging import without_unset
from kernel_pyrite.index.link_graph import Resolver
from kernel_pyrite.model import links
from kernel_pyrite.model.entry import Entry, mapping_of, text_of
from kernel_pyrite.model.errors import EntryExists
from kernel_pyrite.model.links import NO_WIKILINKS, ParsedLink
from kernel_pyrite.reader import ScopedReader, Where
from kernel_pyrite.writing import file_names
from kernel_pyrite.writing.edit import Edit, with_values

ID_FIELDS = (
    *("parent", "parent_task", "dependencies", "evidence", "target_entry", "source_entity", "target_entity"),
    *("participants", "actors"),
)
_DESTINATION = re.compile(r"\]\((?:<([^<>\n#]{1,500})|([^()<>\s#]{1,500}))")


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


def naming(reader: ScopedReader, entry: Entry) -> list[tuple[Entry, str]]:
    """The entries of its knowledge base that hold its id in a field other than `links`, each with that field."""
    where = Where().add(
        "e.kb = ? AND instr(e.fields, ?)", entry.kb_name, json.dumps(entry.id, ensure_ascii=False)[1:-1]
    )
    return [
        (other, name)
        for other in reader.select(where)
        for name in other.fields
        if name not in NO_WIKILINKS and entry.id in other.texts(name)
    ]


def destination(edit: Edit, old: Entry, new_id: str | None, folder: str | None) -> Entry:
    if old.path.endswith(".yaml"):
        raise ValidationFailed(
            "A collection is its folder.", suggestion="Rename the folder.", field="entry_id"
        )
    if new_id is None and len(edit.reader.duplicates(old)) > 1:
        raise ValidationFailed(
            "Another file has this id too.", suggestion="Give a new_id as well.", field="new_id"
        )
    entry_id = file_names.checked_id(new_id, "new_id") if new_id is not None else old.id
    if entry_id != old.id and (holder := edit.holder_of(entry_id)):
        raise EntryExists(
            f"{edit.kb.name} already has an entry {entry_id!r}, in {holder}.", entry_id=entry_id
        )
    place, name = posixpath.split(old.path)
    claimed = old.id.partition("~")[0]
    if entry_id != old.id:
        numbered = re.fullmatch(rf"([\d-]+-){re.escape(claimed)}", name[:-3])
        name = file_names.file_named((numbered[1] if numbered else "") + entry_id)
    place = place if folder is None else folder.replace("\\", "/")
    path = file_names.checked_path(edit.reader, edit.kb, posixpath.join(place, name))
    if path.casefold() == old.path.casefold():
        path = old.path  # on macOS and Windows the two are one file
    elif edit.is_taken(path):
        raise EntryExists(f"There is a file {path} already.", suggestion="Choose another id or folder.")
    return replace(old, id=entry_id, path=path)


def rename(edits: Mapping[str, Edit], old: Entry, new: Entry) -> dict[str, Any]:
    """`edits` has the entry's knowledge base, and each other one that links to it and can be written."""
    own = edits[old.kb_name]
    reader, move = own.reader, _Move(own.reader, old, new)
    holders = naming(reader, old) if new.id != old.id else []
    sources = {(link.source.kb_name, link.source.id) for link in reader.backlinks(old)}
    sources |= {(other.kb_name, other.id) for other, _ in holders}
    rewritten, left = [], []
    for kb_name, entry_id in sorted(sources - {(old.kb_name, old.id)}):
        if kb_name not in edits:
            left.append({"id": entry_id, "kb_name": kb_name, "why": "Its knowledge base cannot be written."})
            continue
        entry, document = edits[kb_name].read(reader.get(entry_id, kb_name))
        if (edited := move.rewrite(entry, document)) is not document:
            edits[kb_name].files.write(entry.path, edited.to_bytes())
            rewritten.append({"id": entry_id, "kb_name": kb_name})
    left += [
        {
            "id": other.id,
            "kb_name": other.kb_name,
            "why": f"Its {name} may hold the old id, or just the same word.",
        }
        for other, name in holders
        if name not in id_fields(reader, other)
    ]
    if new.id != old.id:
        _warn_of_link_lists(reader, old.id)
    document = move.rewrite(*own.read(old))
    if new.id != old.id:
        document = with_values(document, {"id": new.id} | ({} if old.text("title") else {"title": old.title}))
    if new.path != old.path:
        own.files.move(old.path, new.path)
        document = _rebased(own, document, old.path, new.path)
    own.files.write(new.path, document.to_bytes())
    return {
        "rewritten_count": len(rewritten),
        "rewritten": rewritten,
        **without_unset({"not_rewritten": left}),
    }


def _warn_of_link_lists(reader: ScopedReader, entry_id: str) -> None:
    """Pyrite's users keep plans for links in this file, which is not indexed."""
    for kb in reader.kbs.values():
        with suppress(OSError, Unreadable):
            text = read_bytes(kb.path / "cross-kb-links.yaml", within=kb.path).decode(errors="replace")
            if re.search(rf"(?<![\w-]){re.escape(entry_id)}(?![\w-])", text):
                current_call().warn(
                    f"The cross-kb-links.yaml of {kb.name} has the old id, and was left as it is."
                )


@dataclass(frozen=True)
class _Move:
    reader: ScopedReader
    old: Entry
    new: Entry

    def rewrite(self, source: Entry, document: Document) -> Document:
        resolver = Resolver(self.reader, [link.name for link in links.links_of(source)])
        by_id = id_fields(self.reader, source) if source.kb_name == self.old.kb_name else ()

        def target(link: ParsedLink) -> str | None:
            ref = resolver.resolve(link.kb or source.kb_name, link.target, link.name)
            is_ours = (ref.kb_name, ref.path) == (self.old.kb_name, self.old.path)
            return self._spelling(link, source) if is_ours else None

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

    def _spelling(self, link: ParsedLink, source: Entry) -> str | None:
        """What the link must say now. None where it still leads to the entry by its title or an alias."""
        if link.relation == "markdown_link":
            moved = self.new.path != self.old.path
            return (
                quote(posixpath.relpath(self.new.path, posixpath.dirname(source.path) or "."))
                if moved
                else None
            )
        rank, was = (
            links.names_of(self.new).get(link.name),
            links.names_of(self.old).get(link.name, 0),
        )
        if link.target == self.old.id != self.new.id:
            return self.new.id
        if rank is None or rank > was:
            # A link by path stays one, which editors that know nothing of ids can follow too.
            return self.new.path[:-3] if "/" in link.target else self.new.id
        return None


def _respelled(text: str, path: str, spelling: Callable[[ParsedLink], str | None]) -> str:
    """`text` with each link's target as `spelling` gives it, where it gives one."""
    for link in sorted(links.body_links(text, path), key=lambda each: each.span, reverse=True):
        if spelled := spelling(link):
            text = text[: link.span[0]] + spelled + text[link.span[1] :]
    return text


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


def _rebased(edit: Edit, document: Document, old_path: str, new_path: str) -> Document:
    """Keep the moved file's own relative links and images pointing where they did."""
    before, after = posixpath.dirname(old_path), posixpath.dirname(new_path)
    if before == after:
        return document

    def from_the_top(link: ParsedLink) -> str | None:
        is_relative = link.target.startswith("/") and document.body[link.span[0]] == "."
        return link.target[1:] if is_relative else None

    body = _respelled(document.body, old_path, from_the_top)
    for found in reversed(list(_DESTINATION.finditer(links.without_code(body)))):
        group = found.lastindex or 1
        written = unquote(found[group])
        target = posixpath.normpath(posixpath.join(before, written))
        if not re.match(r"/|[\w+.-]+:", written) and (
            target == new_path or os.path.lexists(edit.kb.path / target)
        ):
            relative = posixpath.relpath(
                edit.kb.path.as_posix() + "/" + target, f"{edit.kb.path.as_posix()}/{after}"
            )
            body = body[: found.start(group)] + quote(relative) + body[found.end(group) :]
    return document.with_body(body)
