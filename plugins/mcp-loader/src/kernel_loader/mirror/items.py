"""One item of a page as a markdown document."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeGuard

from kernel import Unreadable, ValidationFailed
from kernel.kit.files import MAX_FILE_BYTES, Decoded
from kernel.kit.frontmatter import MAX_YAML_CHARACTERS, Document
from kernel.kit.text import printable
from kernel_loader.mirror import scalars, sections
from kernel_loader.mirror.rich_text import MARKUP, to_markdown, to_plain
from kernel_loader.sources import json_path
from kernel_loader.sources.config import ItemPaths, Section

MAX_DEPTH = 40
MAX_ID_CHARACTERS = 2000


@dataclass(frozen=True)
class Item:
    id: str
    stamp: Any
    """Its `updatedAt` as the server sent it, or None."""
    content: bytes
    found: frozenset[str]
    """The mapped paths that had a value."""
    dropped: frozenset[str]
    """The names of its lists and objects that were left out of the document."""
    gaps: tuple[str, ...] = ()
    """The parts that the server did not give."""
    falls_short: bool = False
    """Whether a gap is one that another try may fill."""
    is_converted: bool = False
    """Whether text became markdown though the source names no format."""

    def converts(self, data: bytes) -> bool:
        """Whether a file still has its rich text as the server spelled it, as release 0.1 and Braid wrote it."""
        return self.is_converted and len(MARKUP.findall(data)) > len(MARKUP.findall(self.content))

    def matches(self, data: bytes) -> bool:
        """Whether a file has this item's content, even with other line ends or as Braid wrote it."""
        if data == self.content:
            return True
        try:
            old, new = Document.parse(data), Document.parse(self.content)
        except Unreadable:
            return False
        fields = dict(new.fields)
        if _is_number(self.stamp) and "updatedAt" not in old.fields:  # Braid writes it only where it is text
            del fields["updatedAt"]
        # As JSON, since to Python true equals 1.
        same = json.dumps(old.fields, sort_keys=True) == json.dumps(fields, sort_keys=True)
        return same and old.body == new.body


def check_depth(value: Any, depth: int = 0) -> None:
    if isinstance(value, dict | list):
        if depth >= MAX_DEPTH:
            raise ValidationFailed(f"It is nested more than {MAX_DEPTH} levels deep.")
        for member in value.values() if isinstance(value, dict) else value:
            check_depth(member, depth + 1)


def mapped_paths(paths: ItemPaths) -> dict[str, str]:
    """Each setting under `item` except the id, with its path."""
    named = {"title": paths.title, "body": paths.body, "updatedAt": paths.updated_at}
    named |= {f"fields.{name}": path for name, path in paths.fields.items() if path}
    for name, section in paths.sections.items():
        named[f"sections.{name}"] = section.path if isinstance(section, Section) else section
    return named


def stamp_of(raw: Any, paths: ItemPaths) -> Any:
    stamp = json_path.read(raw, paths.updated_at)
    return stamp if _is_number(stamp) or (isinstance(stamp, str) and stamp) else None


def id_of(raw: Any, paths: ItemPaths) -> str:
    if not isinstance(raw, dict):
        raise ValidationFailed("It is not an object.")
    value = json_path.read(raw, paths.id)
    text = scalars.number(value) if _is_number(value) else value
    if not isinstance(text, str) or not text or printable(text) != text:
        raise ValidationFailed(
            f"It has no id at {paths.id!r}; its keys are {', '.join(raw)[:300] or 'none'}."
        )
    if len(text) > MAX_ID_CHARACTERS:
        raise ValidationFailed(f"Its id has over {MAX_ID_CHARACTERS:,} characters.")
    return text


def render(
    raw: Any, paths: ItemPaths, details: dict[str, Any] | None = None, gaps: Sequence[str] = ()
) -> Item:
    """`details` are the replies of further calls. Raises `ValidationFailed` if `raw` cannot be a document."""
    item_id, whole = id_of(raw, paths), raw | (details or {})
    values = {name: json_path.read(whole, path) for name, path in mapped_paths(paths).items()}
    texts = json_path.flattened([values["body"], *(values[f"sections.{name}"] for name in paths.sections)])
    values |= {
        "title": _title(values["title"], paths.format),
        "body": to_markdown(values["body"], paths.format),
    }
    listed = {name: each for name, each in paths.sections.items() if isinstance(each, Section)}
    short = [gap for name, each in listed.items() if (gap := sections.shortfall(name, each, whole))]
    capped = [gap for name, each in listed.items() if (gap := sections.at_cap(name, each, whole))]
    gaps, stamp = (*gaps, *short, *capped), stamp_of(whole, paths)
    own = {"id": item_id, "updatedAt": stamp, "incomplete": "; ".join(gaps) or None}
    fields = _fields(raw, paths, values) | {name: value for name, value in own.items() if value is not None}
    parts = [values["body"].rstrip(sections.SPACE) if isinstance(values["body"], str) else ""]
    for name, section in paths.sections.items():
        parts.append(sections.render(name, section, values[f"sections.{name}"], paths.format))
    found = {name for name, value in values.items() if value is not None}
    for name, section in listed.items():
        for entry in json_path.flattened(values[f"sections.{name}"]):
            has_body = not isinstance(entry, dict) or json_path.has(entry, section.body)
            found.add(f"sections.{name}.{'body' if has_body else 'other'}")
    body = "\n\n".join(filter(None, parts))
    is_converted = paths.format == "auto" and any(
        isinstance(text, str) and text.strip(sections.SPACE) not in body for text in texts
    )
    content, dropped = _document(fields, body), _dropped(whole, paths, values)
    return Item(item_id, stamp, content, frozenset(found), dropped, gaps, bool(short), is_converted)


def _title(value: Any, form: str) -> Any:
    title = to_plain(value, form)
    if form == "notion" and isinstance(title, list):  # the title's property has any name, so its path has a *
        return "".join(map(str, json_path.flattened(title)))
    return title


def _fields(raw: dict[str, Any], paths: ItemPaths, values: dict[str, Any]) -> dict[str, Any]:
    unwanted = {json_path.steps(paths.body)[0], *(name for name, path in paths.fields.items() if not path)}
    fields = {
        key: value for key, value in raw.items() if key not in unwanted and not isinstance(value, dict | list)
    }
    for name in paths.fields:
        if (value := values.get(f"fields.{name}")) is not None:
            fields[name] = to_plain(value, paths.format)
    if isinstance(values["title"], str) or _is_number(values["title"]):
        fields["title"] = values["title"]
    return fields


def _dropped(whole: dict[str, Any], paths: ItemPaths, values: dict[str, Any]) -> frozenset[str]:
    named = mapped_paths(paths)
    counts = [each.count for each in paths.sections.values() if isinstance(each, Section) and each.count]
    dropped = {key for key, value in whole.items() if value and isinstance(value, dict | list)}
    dropped -= {json_path.steps(path)[0] for path in (paths.id, *named.values(), *counts)}
    dropped -= {name for name, path in paths.fields.items() if not path}
    dropped |= {
        named[name] for name in ("title", "body") if values[name] and isinstance(values[name], dict | list)
    }
    return frozenset(dropped - {path for name, path in named.items() if "." in name})


def _is_number(value: Any) -> TypeGuard[float]:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _document(fields: dict[str, Any], body: str) -> bytes:
    try:
        head = scalars.frontmatter(fields)
        content = (text := f"---\n{head}\n---\n" + (body and f"\n{body}\n")).encode()
    except UnicodeEncodeError:  # a server that cuts text in UTF-16 may leave half an emoji
        return _document(json.loads(printable(json.dumps(fields, ensure_ascii=False))), printable(body))
    if "\0" in text:
        Decoded("").encode(text)  # which refuses a text that would be read back as UTF-16
    if len(head) >= MAX_YAML_CHARACTERS:
        raise ValidationFailed(
            f"Its fields have over {MAX_YAML_CHARACTERS:,} characters; is item.body right?"
        )
    if len(content) > MAX_FILE_BYTES:
        raise ValidationFailed(f"It has {len(content):,} bytes; the limit is {MAX_FILE_BYTES:,}.")
    return content
