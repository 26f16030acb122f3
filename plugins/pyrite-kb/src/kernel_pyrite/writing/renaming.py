"""Give an entry a new id or folder, and rewrite what points to it."""

import posixpath
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from kernel import Unreadable, ValidationFailed, current_call
from kernel.kit.files import decode, read_bytes
from kernel.kit.markdown import Markdown, without_suffix
from kernel_pyrite.model.entry import Entry, key_of, slug
from kernel_pyrite.model.errors import EntryExists
from kernel_pyrite.model.parsing import id_from_name
from kernel_pyrite.reader import ScopedReader
from kernel_pyrite.writing import file_names, other_files
from kernel_pyrite.writing.edit import Edit
from kernel_pyrite.writing.field_edits import checked_title, with_values
from kernel_pyrite.writing.relinking import Move, id_fields

_NO_IDS = ("id", "title", "type", "tags", "aliases", "status", "links", "references", "metadata")
"""Fields that describe the entry itself, or whose links are read in another way."""


def naming(reader: ScopedReader, entry: Entry) -> list[tuple[Entry, str]]:
    """The entries of its knowledge base that hold its id in a field other than `links`, each with that field."""
    return [
        (other, name)
        for other in reader.catalog.with_text_in_fields(entry.id, entry.kb_name)
        for name in other.fields
        if name not in _NO_IDS and entry.id in other.texts(name)
    ]


def destination(edit: Edit, old: Entry, new_id: str | None, folder: str | None) -> Entry:
    if old.path.endswith(".yaml"):
        raise ValidationFailed(
            "A collection is its folder.", suggestion="Rename the folder.", field="entry_id"
        )
    if new_id is None and len(edit.reader.catalog.duplicates(old)) > 1:
        raise ValidationFailed(
            "Another file has this id too.", suggestion="Give a new_id as well.", field="new_id"
        )
    is_titled = edit.kb.conventions.is_vault and new_id is not None
    entry_id, title = _id_and_title(old, new_id, is_titled)
    if entry_id != old.id and (holder := edit.holder_of(entry_id)):
        raise EntryExists(
            f"{edit.kb.name} already has an entry {entry_id!r}, in {holder}.", entry_id=entry_id
        )
    place, name = posixpath.split(old.path)
    claimed = old.id.partition("~")[0]
    if is_titled:
        name = file_names.note_name(title) + posixpath.splitext(name)[1]
    elif entry_id != old.id:
        stem = without_suffix(name)
        numbered = re.fullmatch(rf"([\d-]+-){re.escape(claimed)}", stem)
        name = file_names.file_named((numbered[1] if numbered else "") + entry_id, name[len(stem) :].lower())
    place = place if folder is None else folder.replace("\\", "/")
    path = file_names.checked_path(edit.reader, edit.kb, posixpath.join(place, name))
    if path.casefold() == old.path.casefold():
        path = old.path  # on macOS and Windows the two are one file
    elif edit.is_taken(path):
        raise EntryExists(f"There is a file {path} already.", suggestion="Choose another id or folder.")
    return replace(old, id=entry_id, title=title, path=path)


def _id_and_title(old: Entry, wanted: str | None, is_titled: bool) -> tuple[str, str]:
    """In a vault the new name is a title, unless it is the title's slug, or looks like the id that the file states."""
    if wanted is None:
        return old.id, old.title
    looks_like_id = bool(old.text("id")) and wanted == slug(wanted)
    if not is_titled or looks_like_id or wanted == slug(old.title):
        return file_names.checked_id(wanted, "new_id"), old.title
    title = checked_title(without_suffix(wanted.strip()))
    if "/" in title:
        raise ValidationFailed("A name has no `/`.", suggestion="Give the folder as folder.", field="new_id")
    has_own_id = old.text("id") == old.id != slug(old.title)  # which other programs may rely on
    return old.id if has_own_id else id_from_name(file_names.note_name(title)), title


def rename(edits: Mapping[str, Edit], old: Entry, new: Entry) -> dict[str, Any]:
    """`edits` has the entry's knowledge base, and each other one that links to it and can be written."""
    own = edits[old.kb_name]
    reader, move = own.reader, Move(own.reader, old, new)
    holders = naming(reader, old) if new.id != old.id else []
    keys = [key_of(link.source.kb_name, link.source.path) for link in reader.backlinks(old)]
    keys += [other.key for other, _ in holders]
    _stage_moved(own, move)  # first, so that the packs' save hooks find it under its new id
    rewritten, left = [], []
    for source in sorted(
        reader.catalog.entries(list({*keys} - {old.key})), key=lambda each: (each.kb_name, each.id)
    ):
        named = {"id": source.id, "kb_name": source.kb_name}
        if not (edit := edits.get(source.kb_name)):
            left.append(named | {"why": "Its knowledge base cannot be written."})
            continue
        entry, document = edit.read(source)
        if (edited := move.rewrite(entry, document)) is not document:
            edit.stage(entry, entry.path, edited)
            rewritten.append(named)
    left += [
        {
            "id": other.id,
            "kb_name": other.kb_name,
            "why": f"Its {name} may hold the old id, or just the same word.",
        }
        for other, name in holders
        if name not in id_fields(reader, other)
    ]
    left += _links_in_indented_code(reader, old, new)
    canvases, others_left = other_files.relink(own, old.path, new.path, move.spelling)
    if new.id != old.id:
        _warn_of_link_lists(reader, old.id)
    return other_files.report(rewritten + canvases, left + others_left)


def _stage_moved(own: Edit, move: Move) -> None:
    old, new = move.old, move.new
    entry, document = own.read(old)
    document = move.rewrite(entry, document)
    if own.kb.conventions.is_vault:
        document = own.identified(document, new.path, new.id, new.title)
    elif new.id != old.id:
        document = with_values(document, {"id": new.id} | ({} if old.text("title") else {"title": old.title}))
    if new.path != old.path:
        own.files.move(old.path, new.path)
        document = move.rebase(document)
    own.stage(entry, new.path, document)
    own.rename_records(old.id, new.id)


def _links_in_indented_code(reader: ScopedReader, old: Entry, new: Entry) -> list[dict[str, str]]:
    """Text that is only indented may not have been meant as code, so the caller hears of its links."""
    spellings = [f"[[{old.id}{end}" for end in "]|#"] if new.id != old.id else []
    spellings += [f"{start}{posixpath.basename(old.path)}" for start in "(/"] if new.path != old.path else []

    def has_one(body: str) -> bool:
        if not re.search(r"(?m)^(    |\t)", body):
            return False
        blocks = [body[slice(*span)] for span in Markdown(body).code_blocks]
        indented = [block for block in blocks if block.lstrip()[:3] not in ("```", "~~~")]
        return any(each in block for block in indented for each in spellings)

    why = "It has what looks like a link to the entry in indented text, which is read as code."
    found = reader.catalog.with_text_in_body(old.kb_name, *spellings)
    return [{"id": each.id, "kb_name": each.kb_name, "why": why} for each in found if has_one(each.body)]


def _warn_of_link_lists(reader: ScopedReader, entry_id: str) -> None:
    """Pyrite's users keep plans for links in this file, which is not indexed."""
    for kb in reader.kbs.values():
        with suppress(OSError, Unreadable):
            text = decode(read_bytes(kb.path / "cross-kb-links.yaml", within=kb.path)).text
            if re.search(rf"(?<![\w-]){re.escape(entry_id)}(?![\w-])", text):
                current_call().warn(
                    f"The cross-kb-links.yaml of {kb.name} has the old id, and was left as it is."
                )
