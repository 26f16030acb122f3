"""Ids, folders and file names for new entries."""

import os
import posixpath
import re
import unicodedata
from collections.abc import Mapping
from typing import Any

from kernel import ValidationFailed
from kernel.kit.files import inside, portable_name
from kernel.kit.markdown import SUFFIXES, without_suffix
from kernel_pyrite.index.scan import is_entry_path, is_listed
from kernel_pyrite.model.core_types import CORE_TYPES
from kernel_pyrite.model.entry import Entry, name_key, slug, text_of
from kernel_pyrite.model.knowledge_base import KnowledgeBase
from kernel_pyrite.model.schema import Schema
from kernel_pyrite.model.times import day_of, today
from kernel_pyrite.reader import ScopedReader

MAX_ID = 200
_LONGEST_PATH = 1000
_BY_TITLE = "{the title}"
_PLACEHOLDER = re.compile(r"\{(\w+)\}")


def checked_id(entry_id: str, field: str = "id") -> str:
    if (
        len(entry_id) > MAX_ID
        or not re.fullmatch(r"\w(?:[\w.+-]*[\w+-])?", entry_id)
        or entry_id.endswith(SUFFIXES)
    ):
        raise ValidationFailed(
            f"{entry_id[:100]!r} cannot be an id.",
            suggestion=f"Use up to {MAX_ID} letters, digits, dashes and dots, such as {slug(entry_id)!r}.",
            field=field,
        )
    return entry_id


def checked_type(entry_type: str) -> str:
    if not re.fullmatch(r"\w[\w .-]{0,63}", entry_type.strip()):
        raise ValidationFailed(
            f"{entry_type[:100]!r} cannot be a type.",
            suggestion="Use one word, such as note.",
            field="entry_type",
        )
    return entry_type.strip().lower()


def usual_path(
    stated: Mapping[str, Any], fields: Mapping[str, Any], file_name: str | None, folder: str | None
) -> str:
    """Where a type's `subdirectory` and `file_pattern` put an entry, unless it is given a name or a folder."""
    named = {
        "id": fields["id"],
        "slug": slug(fields["title"]),
        "title": fields["title"],
        "type": fields["type"],
    }
    named["date"] = day_of(text_of(fields.get("date"))) or today()

    def value(found: re.Match[str]) -> str:
        text = "-".join(re.findall(r"[^\W_]+", text_of(fields.get(found[1])).lower()))
        return portable_name(text) if text else "_unknown"

    if folder is None:
        folder = _PLACEHOLDER.sub(value, text_of(stated.get("subdirectory")))
    pattern = text_of(stated.get("file_pattern")) or "{id}"
    file_name = note_name(fields["title"]) if pattern == _BY_TITLE else file_name
    name = file_name or _PLACEHOLDER.sub(lambda found: named.get(found[1]) or value(found), pattern)
    return posixpath.join(folder.replace("\\", "/"), file_named(name.removesuffix(".md")))


def as_in_vault(schema: Schema, kb: KnowledgeBase, entry_type: str) -> dict[str, Any]:
    """A type's folder and file pattern. What kb.yaml says wins, and work and packs' types keep their folders."""
    stated, declared = schema.type(entry_type), schema.declared.get(entry_type, {})
    is_plain = any(each.name == entry_type and not each.workflow for each in CORE_TYPES)
    has_folder = declared.get("subdirectory") is not None or (stated["subdirectory"] and not is_plain)
    return {
        "subdirectory": stated["subdirectory"] if has_folder else kb.conventions.new_notes,
        "file_pattern": stated.get("file_pattern") or _BY_TITLE,
    }


def note_name(title: str) -> str:
    """A title as a file's name, without its ending, and without the signs that would break a `[[link]]` to it."""
    words = re.sub(r'[\[\]#^|:?*"<>]|%%', " ", without_suffix(title.strip())).split()
    return file_named(" ".join(words), "")


def link_name(reader: ScopedReader, entry: Entry, leaving: str = "") -> str:
    """What an editor finds the entry by: its file's name, or its path if another file than `leaving` has that name."""
    path = without_suffix(entry.path)
    if re.search(r"[][#^|]", path):  # no link can spell it
        return entry.id
    named = reader.catalog.named([name_key(name := posixpath.basename(path))])
    others = [
        ref for _, _, ref in named if ref.kb_name == entry.kb_name and ref.path not in (entry.path, leaving)
    ]
    return path if others else name


def file_named(stem: str, suffix: str = ".md") -> str:
    return portable_name(f"{stem}-entry" if stem.lower() == "readme" else stem, suffix)


def checked_path(reader: ScopedReader, kb: KnowledgeBase, path: str, *, is_entry: bool = True) -> str:
    """`path` as a scan will list it. Refused if it leads outside, or to where no scan looks."""
    real = inside(kb.path, path)
    relative = real.relative_to(kb.path).as_posix()
    nested = [other.path for other in reader.index.kbs.values() if len(other.path.parts) > len(kb.path.parts)]
    unportable = any(
        portable_name(folder.name) != unicodedata.normalize("NFC", folder.name)
        and not os.path.isdir(kb.path / folder)  # noqa: PTH112
        for folder in real.relative_to(kb.path).parents
    )
    is_seen = is_entry_path(relative, kb.conventions) if is_entry else is_listed(relative)
    if (size := len(relative.encode())) > _LONGEST_PATH:
        raise ValidationFailed(
            f"The path {path[:200]!r} has {size:,} bytes; the limit is {_LONGEST_PATH:,}.",
            suggestion="Use a shorter folder or name.",
            field="folder",
        )
    if unportable or not is_seen or any(map(real.is_relative_to, nested)):
        raise ValidationFailed(
            f"{'An entry' if is_entry else 'A file'} of {kb.name} cannot be kept at {path[:200]!r}.",
            suggestion="Use a plain name. Dot-folders, templates, excluded files and other bases are not read.",
            field="folder",
        )
    return relative
