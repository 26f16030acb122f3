"""One item of a page as a markdown document."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TypeGuard

from kernel import Unreadable, ValidationFailed
from kernel.kit.files import MAX_FILE_BYTES, Decoded
from kernel.kit.frontmatter import MAX_YAML_CHARACTERS, Document
from kernel.kit.text import printable
from kernel_loader.mirror import scalars
from kernel_loader.sources import json_path
from kernel_loader.sources.config import ItemPaths

MAX_DEPTH = 40
MAX_ID_CHARACTERS = 2000
# What JavaScript trims, which is not quite what Python does.
_SPACE = " \t\n\v\f\r\xa0\u1680\u2028\u2029\u202f\u205f\u3000\ufeff" + "".join(
    map(chr, range(0x2000, 0x200B))
)


@dataclass(frozen=True)
class Item:
    id: str
    stamp: Any
    """Its `updatedAt` as the server sent it, or None."""
    content: bytes
    found: frozenset[str]
    """Those of the mapped paths that led somewhere."""
    dropped: frozenset[str]
    """Its lists and objects of which nothing is in the document."""

    def matches(self, data: bytes) -> bool:
        """Whether a file says what this item does, though git changed its line ends or Braid spelled it."""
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
    """Each setting under `item` but the id, with its path."""
    named = {"title": paths.title, "body": paths.body, "updatedAt": paths.updated_at}
    named |= {f"fields.{name}": path for name, path in paths.fields.items()}
    return named | {f"sections.{name}": path for name, path in paths.sections.items()}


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


def render(raw: Any, paths: ItemPaths) -> Item:
    """Raises `ValidationFailed` with the reason why `raw` cannot be a document."""
    item_id, named = id_of(raw, paths), mapped_paths(paths)
    values = {name: json_path.read(raw, path) for name, path in named.items()}
    title, body, stamp = values["title"], values["body"], values["updatedAt"]
    if not (_is_number(stamp) or (isinstance(stamp, str) and stamp)):
        stamp = None
    body_key = json_path.steps(paths.body)[0]
    fields = {
        key: value for key, value in raw.items() if key != body_key and not isinstance(value, dict | list)
    }
    fields |= {name: value for name in paths.fields if (value := values[f"fields.{name}"]) is not None}
    fields["id"] = item_id
    if isinstance(title, str) or _is_number(title):
        fields["title"] = title
    if stamp is not None:
        fields["updatedAt"] = stamp
    parts = [body.rstrip(_SPACE) if isinstance(body, str) else ""]
    parts += [_section(name, values[f"sections.{name}"]) for name in paths.sections]
    dropped = {key for key, value in raw.items() if value and isinstance(value, dict | list)}
    dropped -= {json_path.steps(path)[0] for path in (paths.id, *named.values())}
    dropped |= {
        named[name] for name in ("title", "body") if values[name] and isinstance(values[name], dict | list)
    }
    dropped -= {*paths.fields.values(), *paths.sections.values()}
    found = frozenset(name for name, value in values.items() if value is not None)
    return Item(
        item_id, stamp, _document(fields, "\n\n".join(filter(None, parts))), found, frozenset(dropped)
    )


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


def _section(heading: str, value: Any) -> str:
    members = value if isinstance(value, list) else [value]
    blocks = [block for member in members if (block := "\n".join(_lines(member, "")).rstrip(_SPACE))]
    return "\n\n".join([f"## {heading}", *blocks]) if blocks else ""


def _lines(value: Any, path: str) -> Iterator[str]:
    if isinstance(value, dict | list):
        for key, member in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _lines(member, f"{path}.{key}" if path else str(key))
    elif value is not None:
        text = value if isinstance(value, str) else json.dumps(value)
        yield f"- {path}: " + text.replace("\n", "\n  ") if path else text
