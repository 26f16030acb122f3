"""A file's content as an entry."""

import posixpath
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from kernel import Unreadable
from kernel.kit.dates import format_time
from kernel.kit.files import decode, version_of
from kernel.kit.frontmatter import Document
from kernel.kit.markdown import Markdown
from kernel_pyrite.model.entry import Entry, digest, lost_in_slug, mapping_of, normal, slug, text_of, unlinked
from kernel_pyrite.model.formats import adr, backlog
from kernel_pyrite.model.times import day_in_name
from kernel_pyrite.model.vault import inline
from kernel_pyrite.model.vault.conventions import Conventions
from kernel_pyrite.model.vocabulary import BASE_KEYS, KNOWN_KEYS

COLLECTION_FILE = "__collection.yaml"
MAX_TITLE = 1000
_PLAIN = Conventions()


class Parsed(NamedTuple):
    entry: Entry
    document: Document


def parse(
    kb_name: str,
    path: str,
    data: bytes,
    saved: float,
    conventions: Conventions = _PLAIN,
    encoding: str | None = None,
) -> Parsed:
    """Raises `Unreadable`. `saved` is the file's time, which is the default for times that it does not state."""
    is_collection = posixpath.basename(path) == COLLECTION_FILE
    if is_collection:
        document = Document.parse_yaml(data)
    elif conventions.format == backlog.FORMAT:
        document = backlog.document_of(data)
    else:
        document = Document.parse(data, encoding)
    return Parsed(entry_of(kb_name, path, document, data, saved, conventions), document)


def entry_of(
    kb_name: str, path: str, document: Document, data: bytes, saved: float, conventions: Conventions
) -> Entry:
    """The entry that a file holds, given as both its `data` and its parsed `document`."""
    fields = lifted(document.fields)
    if conventions.format == adr.FORMAT:
        fields = adr.fields_of(path, fields, document.body)
    elif conventions.format == backlog.FORMAT:
        fields = backlog.fields_of(path, fields, conventions.statuses)
    else:
        fields |= adr.fields_in_knowledge_base(path, fields, document.body)
    title, body = text_of(fields.get("title")).strip(), document.body
    if posixpath.basename(path) == COLLECTION_FILE:
        folder = posixpath.basename(posixpath.dirname(path)) or kb_name
        fields = {"id": f"collection-{folder}"} | fields | {"type": "collection"}
        title, body = title or folder, text_of(fields.get("description"))
    stem = posixpath.splitext(posixpath.basename(path))[0]
    named_by_title = title and document.format == "yaml"
    if not conventions.format:
        fields |= _beyond_frontmatter(path, document.body, fields, conventions)
    title = title or (text_of(fields.get("title")).strip() or _opening_heading(body))[:MAX_TITLE]
    created_at, updated_at = times_of(fields, saved)
    return Entry(
        id=text_of(fields.get("id")).strip() or (slug(title) if named_by_title else id_from_name(stem)),
        kb_name=kb_name,
        entry_type=unlinked(fields.get("type")).lower() or "note",
        title=title or (stem.replace("___", "/") if conventions.is_vault else stem),
        path=path,
        version=version_of(data),
        created_at=created_at,
        updated_at=updated_at,
        fields=fields,
        _body=body,
        body_tags=inline.tags_in(body) if conventions.is_vault else (),
    )


def times_of(fields: Mapping[str, Any], saved: float) -> tuple[str, str]:
    """When an entry was created and updated. A time that it does not state is that of its file."""
    own = format_time(saved)
    return text_of(fields.get("created_at")) or own, text_of(fields.get("updated_at")) or own


def _beyond_frontmatter(
    path: str, body: str, stated: Mapping[str, Any], conventions: Conventions
) -> dict[str, Any]:
    """The fields that the body's `key:: value` lines and a daily note's name add."""
    fields = inline.fields_in(body)
    taken = set(map(normal, stated)) if fields else ()
    fields = {name: value for name, value in fields.items() if normal(name) not in taken}
    if not (stated.get("date") or fields.get("date")):
        day = day_in_name(posixpath.splitext(path)[0], conventions.daily_format, leading=conventions.is_vault)
        if day:
            fields["date"] = day
    return fields


def _opening_heading(body: str) -> str:
    headings = Markdown(body.partition("\n")[0]).headings
    return headings[0].text if headings and headings[0].level == 1 else ""


def lifted(frontmatter: Mapping[str, Any]) -> dict[str, Any]:
    """The fields under their usual names. Keys under `metadata` win, except the base keys, which stay there."""
    fields = {usual_name(key, frontmatter): value for key, value in frontmatter.items()}
    if nested := mapping_of(fields.get("metadata")):
        fields |= {
            usual_name(key, nested): value for key, value in nested.items() if key.lower() not in BASE_KEYS
        }
        fields["metadata"] = {key: value for key, value in nested.items() if key.lower() in BASE_KEYS}
    return fields


def oddities(document: Document) -> list[str]:
    """What could be read, but perhaps not as its author meant."""
    top, nested = document.fields, mapping_of(document.fields.get("metadata"))
    shadowed = [
        key for key in nested if key.lower() not in BASE_KEYS and top.get(key, nested[key]) != nested[key]
    ]
    return [
        *document.warnings,
        *(f"`{key}` has another value under `metadata`, which wins." for key in shadowed),
    ]


def usual_name(key: str, beside: Mapping[str, Any]) -> str:
    """`Title` is `title`, unless there is a `title` too."""
    lower = key.lower()
    return lower if lower in KNOWN_KEYS and lower not in beside else key


def guess_id(path: str, data: bytes) -> str:
    """The id of a file that does not parse, so that no new entry takes it."""
    try:
        head = decode(data).text[:4000]
    except Unreadable:
        head = ""
    for key in ("id", "title"):
        if found := re.search(rf"^{key}:[ \t]*[\"']?([^\r\n\"']+)", head, re.MULTILINE | re.IGNORECASE):
            return found[1].strip() if key == "id" else slug(found[1])
    return id_from_name(posixpath.splitext(posixpath.basename(path))[0])


def id_from_name(stem: str) -> str:
    """The slug, with a hash of the characters that it drops, so that `C++` and `C#` get different ids."""
    made, lost = slug(stem), lost_in_slug(stem)
    return f"{made}-{digest(lost)}" if lost and made != f"entry-{digest(stem)}" else made
