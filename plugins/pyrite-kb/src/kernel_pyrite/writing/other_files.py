"""Moves that concern files which are no entries: canvases and excluded notes that link, and attachments themselves."""

import posixpath
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from kernel import Unreadable, ValidationFailed
from kernel.kit.files import decode, portable_name, read_bytes
from kernel.kit.markdown import SUFFIXES, without_suffix
from kernel.kit.paging import without_unset
from kernel_pyrite.index import canvases, link_graph
from kernel_pyrite.index.attachments import ref_to
from kernel_pyrite.model.entry import Entry, Ref, key_of, name_key
from kernel_pyrite.model.errors import Ambiguous, EntryExists
from kernel_pyrite.model.links import ATTACHMENT, ParsedLink
from kernel_pyrite.model.vault import canvas
from kernel_pyrite.writing import file_names
from kernel_pyrite.writing.edit import Edit
from kernel_pyrite.writing.relinking import leads_to, relative, relinked, respelled

_Named = list[dict[str, str]]


def relink(
    edit: Edit, old: str, new: str, spelling: Callable[[Entry | Ref, ParsedLink], str | None]
) -> tuple[_Named, _Named]:
    """Rewrite the canvases that link to a file which moves. Gives those, and the files that were left as they are."""
    kb, catalog, prefix = edit.kb, edit.reader.catalog, edit.kb.conventions.prefix
    linking = {link.source for link in link_graph.canvas_links(catalog, kb.name) if link.target.path == old}
    rewritten = []
    for source in sorted(linking, key=lambda each: each.path):
        decoded = decode(edit.files.read(source.path) or b"")
        text = canvas.rewritten(
            decoded.text,
            lambda path: prefix + new if name_key(path) == name_key(prefix + old) else path,
            partial(respelled, path=source.path, spelling=partial(spelling, source)),
        )
        if text != decoded.text:
            edit.files.write(source.path, decoded.encode(text))
            rewritten.append({"id": source.id, "kb_name": kb.name})
    if old == new:
        return rewritten, []
    left = dict.fromkeys(canvases.unreadable(catalog, kb.name), "It cannot be read, and may link to it.")
    left |= dict.fromkeys(
        _excluded_linking(edit, old, new), "It is no entry, and has what looks like a link to it."
    )
    return rewritten, [{"id": path, "kb_name": kb.name, "why": why} for path, why in left.items()]


def _excluded_linking(edit: Edit, old: str, new: str) -> list[str]:
    name, found = posixpath.basename(old), []
    starts = "/" if name == posixpath.basename(new) else "/["
    spellings = [f"{start}{without_suffix(name)}{end}" for start in starts for end in "]|#"]
    spellings += [start + name.replace(" ", "%20") for start in "(/"]
    for path in sorted(edit.reader.catalog.attachments(edit.kb.name).paths):
        with suppress(OSError, Unreadable):
            if path.lower().endswith(SUFFIXES):
                text = decode(read_bytes(edit.kb.path / path, within=edit.kb.path)).text.casefold()
                if any(each.casefold() in text for each in spellings):
                    found.append(path)
    return found


def attachment_named(edit: Edit, name: str) -> str | None:
    """The path of an image or the like, or of any other file that is linked to. Not that of a note or of settings."""
    catalog, kb = edit.reader.catalog, edit.kb.name
    files = catalog.attachments(kb)
    named = files.named(f"/{name}") or files.named(name)
    paths = [
        path for path in named if ATTACHMENT.search(path) or link_graph.links_to_no_entry(catalog, path, kb)
    ]
    paths = [path for path in paths if not path.lower().endswith((*SUFFIXES, ".yaml"))]
    if len(paths := [name] if name in paths else paths) > 1:
        raise Ambiguous(f"{len(paths)} files are named {name[:200]!r}.", candidates=paths[:20])
    return next(iter(paths), None)


def move_attachment(
    edit: Edit, old: str, name: str | None, folder: str | None, version: str | None
) -> dict[str, Any]:
    """Move or rename an attachment or a canvas, and rewrite its knowledge base's links to it."""
    if version:
        raise ValidationFailed(
            "Only entries have versions.", suggestion="Leave version out.", field="version"
        )
    reader, kb, new = edit.reader, edit.kb, _destination(edit, old, name, folder)
    resolver, files = link_graph.Resolver(reader.catalog, ()), reader.catalog.attachments(kb.name)
    is_shared = set(files.named(posixpath.basename(new))) - {old}

    def spelling(source: Entry | Ref, link: ParsedLink) -> str | None:
        if leads_to(reader, resolver, source, link) != ref_to(kb.name, old):
            return None
        if link.relation == "markdown_link":
            return relative(new, source.path)
        return new if is_shared or "/" in link.target else posixpath.basename(new)

    rewritten, left = relink(edit, old, new, spelling)
    sources = [link.source for link in link_graph.links_to_no_entry(reader.catalog, old, kb.name)]
    for source in reader.catalog.entries(
        list(dict.fromkeys(key_of(ref.kb_name, ref.path) for ref in sources))
    ):
        named = {"id": source.id, "kb_name": source.kb_name}
        if source.kb_name != kb.name:
            left.append(named | {"why": "It is in another knowledge base."})
            continue
        entry, document = edit.read(source)
        if (edited := relinked(document, entry.path, partial(spelling, entry))) is not document:
            edit.stage(entry, entry.path, edited)
            rewritten.append(named)
    if new != old:
        edit.files.move(old, new)
    return {"entry_id": new, "old_id": old, "file_path": str(kb.path / new)} | report(rewritten, left)


def report(rewritten: _Named, left: _Named) -> dict[str, Any]:
    """What the reply to a move says of the files that link to it."""
    return {"rewritten_count": len(rewritten), "rewritten": rewritten} | without_unset(
        {"not_rewritten": left}
    )


def _destination(edit: Edit, old: str, name: str | None, folder: str | None) -> str:
    place, own = posixpath.split(old)
    ending = posixpath.splitext(own)[1]
    if name is not None:
        stem = name[: -len(ending)] if name.lower().endswith(ending.lower()) else name
        if not stem or file_names.note_name(stem) != stem:
            raise ValidationFailed(
                f"{name[:200]!r} cannot name a file that is linked to.",
                suggestion=f"Use one such as {portable_name(file_names.note_name(stem), ending)!r}.",
                field="new_id",
            )
        own = stem + ending
    path = posixpath.join(place if folder is None else folder.replace("\\", "/"), own)
    path = file_names.checked_path(edit.reader, edit.kb, path, is_entry=False)
    if path.casefold() == old.casefold():
        return old  # on macOS and Windows the two are one file
    if edit.reader.catalog.attachments(edit.kb.name).named(f"/{path}"):
        raise EntryExists(f"There is a file {path} already.", suggestion="Choose another name or folder.")
    return path
