"""A file's content as an entry."""

import posixpath
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from kernel.kit.files import version_of
from kernel.kit.frontmatter import Document
from kernel_pyrite.model.entry import Entry, digest, lost_in_slug, mapping_of, slug, text_of
from kernel_pyrite.model.times import iso
from kernel_pyrite.model.vocabulary import BASE_KEYS, KNOWN_KEYS

COLLECTION_FILE = "__collection.yaml"
MAX_TITLE = 1000
_HEADING = re.compile(r"# +(\S[^\n]*)")


class Parsed(NamedTuple):
    entry: Entry
    document: Document


def parse(kb_name: str, path: str, data: bytes, saved: float) -> Parsed:
    """Raises `Unreadable`. `saved` is the file's time, which stands in for times that it does not state."""
    is_collection = posixpath.basename(path) == COLLECTION_FILE
    document = Document.parse_yaml(data) if is_collection else Document.parse(data)
    fields = lifted(document.fields)
    title, body = text_of(fields.get("title")).strip(), document.body
    if is_collection:
        folder = posixpath.basename(posixpath.dirname(path)) or kb_name
        fields = {"id": f"collection-{folder}"} | fields | {"type": "collection"}
        title, body = title or folder, text_of(fields.get("description"))
    stem = posixpath.splitext(posixpath.basename(path))[0]
    heading = _HEADING.match(body)
    entry = Entry(
        id=text_of(fields.get("id")).strip() or (slug(title) if title else _id_from_name(stem)),
        kb_name=kb_name,
        entry_type=text_of(fields.get("type")).strip().lower() or "note",
        title=title or (heading[1].strip()[:MAX_TITLE] if heading else stem),
        path=path,
        version=version_of(data),
        created_at=text_of(fields.get("created_at")) or iso(saved),
        updated_at=text_of(fields.get("updated_at")) or iso(saved),
        fields=fields,
        _body=body,
    )
    return Parsed(entry, document)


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
    head = data[:4000].replace(b"\0", b"").decode(errors="ignore")
    for key in ("id", "title"):
        if found := re.search(rf"^{key}:[ \t]*[\"']?([^\r\n\"']+)", head, re.MULTILINE | re.IGNORECASE):
            return found[1].strip() if key == "id" else slug(found[1])
    return _id_from_name(posixpath.splitext(posixpath.basename(path))[0])


def _id_from_name(stem: str) -> str:
    """`Глава 1` and `Урок 1` have one slug, and so have `C++` and `C#`."""
    made, lost = slug(stem), lost_in_slug(stem)
    return f"{made}-{digest(lost)}" if lost and made != f"entry-{digest(stem)}" else made
