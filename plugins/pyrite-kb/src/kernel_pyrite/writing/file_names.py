"""Ids, folders and file names for new entries."""

import posixpath
import re
from collections.abc import Mapping
from typing import Any

from kernel import ValidationFailed
from kernel.kit.files import inside, portable_name
from kernel.kit.markdown import SUFFIXES
from kernel_pyrite.index.scan import is_entry_path
from kernel_pyrite.model.entry import slug, text_of
from kernel_pyrite.model.knowledge_base import KnowledgeBase
from kernel_pyrite.model.times import day_of, today
from kernel_pyrite.reader import ScopedReader

MAX_ID = 200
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


def usual_path(stated: Mapping[str, Any], fields: Mapping[str, Any], file_name: str | None) -> str:
    """Where a type's `subdirectory` and `file_pattern` put an entry."""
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

    folder = _PLACEHOLDER.sub(value, text_of(stated.get("subdirectory")).replace("\\", "/"))
    pattern = text_of(stated.get("file_pattern")) or "{id}"
    name = file_name or _PLACEHOLDER.sub(lambda found: named.get(found[1]) or value(found), pattern)
    return posixpath.join(folder, file_named(name.removesuffix(".md")))


def file_named(stem: str, suffix: str = ".md") -> str:
    return portable_name(f"{stem}-entry" if stem.lower() == "readme" else stem, suffix)


def checked_path(reader: ScopedReader, kb: KnowledgeBase, path: str) -> str:
    """`path` as a scan will list it. Refused if it leads outside, or to where no scan looks."""
    real = inside(kb.path, path)
    relative = real.relative_to(kb.path).as_posix()
    nested = (other.path for other in reader.index.kbs.values() if kb.path in other.path.parents)
    unportable = any(
        not (kb.path / folder).is_dir() and portable_name(folder.name) != folder.name
        for folder in real.relative_to(kb.path).parents
    )
    if unportable or not is_entry_path(relative) or any(map(real.is_relative_to, nested)):
        raise ValidationFailed(
            f"An entry of {kb.name} cannot be kept at {path[:200]!r}.",
            suggestion="Use a plain folder name. Dot-folders, _templates and other knowledge bases are not read.",
            field="folder",
        )
    return relative
