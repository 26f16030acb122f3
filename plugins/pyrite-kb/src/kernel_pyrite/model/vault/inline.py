"""What editors keep in a body instead of frontmatter: `#tags`, `key:: value` fields and `- [ ]` items."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from kernel.kit.markdown import Markdown, Span
from kernel_pyrite.model.entry import WIKILINK, items_of, name_key, normal, text_of

_TAG = re.compile(
    r"#(?<![^\s*]#)(?:\[\[([^\[\]\n]+)\]\]|((?:[\w/-]|[^\x00-\xbf\s\u2000-\u206f\u3000-\u303f\uff00-\uff20])+))"
)
_HTML_TAG = re.compile(r"<[A-Za-z][^<>\n]*>")
_PROPERTY = re.compile(
    r"^[ \t]*(?:[-*] )?([^\W\d][\w.-]{0,60}(?: \w{1,20}){0,3})::(?:[ \t]+(.*))?$", re.MULTILINE
)
_OPENING = re.compile(r"(?:# .*\n\s*)?")
_OPEN_ITEM = re.compile(r"^[ \t>]*(?:[-*+]|\d{1,9}[.)])[ \t]+\[ \][ \t]+(\S.*)", re.MULTILINE)
_OF_A_BLOCK = re.compile(r"id|collapsed|heading|background_color|(?:logseq\.|card_|query_|hl_|ls_).*")
"""The properties that Logseq keeps about one block. They are not fields of the page."""
_OF_THE_PAGE = ("title", "type", "aliases", "tags", "summary", "lifecycle", "importance", "date")
_NEVER = ("links", "references", "metadata", "sources", "provenance", "created_at", "updated_at")


@lru_cache(maxsize=2)
def markdown_of(body: str) -> Markdown:
    """Indexing asks several things of one body, and parses it once."""
    return Markdown(body)


def tags_in(body: str) -> tuple[str, ...]:
    """As in Obsidian, a tag follows a space and is not just a number. Code, comments and links hold none."""
    if not (marks := list(_TAG.finditer(body))):
        return ()
    markdown, tags = markdown_of(body), dict[str, str]()
    others = sorted(each.span() for pattern in (_HTML_TAG, WIKILINK) for each in pattern.finditer(body))
    for mark in marks:
        tag, before = (mark[1] or mark[2]).strip("/ "), bisect_right(others, (mark.start(), 0))
        is_inside = before and mark.start() < others[before - 1][1]
        if tag and not tag.isdecimal() and not is_inside and markdown.is_prose(mark.start()):
            tags.setdefault(name_key(tag), tag)
    return tuple(tags.values())


def with_parents(tags: list[str]) -> list[str]:
    """`a/b/c` also gives `a/b` and `a`."""
    parts = [tag.split("/", 12) for tag in tags]
    return list(dict.fromkeys([*tags, *("/".join(each[:n]) for each in parts for n in range(1, len(each)))]))


def open_items(body: str) -> list[tuple[int, str]]:
    """The place and the text of each `- [ ]` item."""
    found = _OPEN_ITEM.finditer(body) if "[ ]" in body else ()
    return [
        (each.start(), each[1].rstrip()) for each in found if markdown_of(body).is_prose(each.start(1) - 2)
    ]


class Property(NamedTuple):
    """A `key:: value` line. `opening` is true for those that the body begins with, which describe the page."""

    name: str
    line: Span
    value: Span
    opening: bool


def properties(body: str) -> Iterator[Property]:
    if "::" not in body:
        return
    next_opening = opening.end() if (opening := _OPENING.match(body)) else 0
    for found in _PROPERTY.finditer(body):
        is_opening = found.start() == next_opening
        next_opening = found.end() + 1 if is_opening else -1
        key = "aliases" if found[1].lower() == "alias" else normal(found[1])
        is_left_out = _OF_A_BLOCK.fullmatch(key) or key in _NEVER or (key in _OF_THE_PAGE and not is_opening)
        if not is_left_out and markdown_of(body).is_prose(found.start(1)):
            value = Span(*found.span(2)) if found[2] else Span(found.end(), found.end())
            name = key if key in (*_OF_THE_PAGE, "status") else found[1]
            yield Property(name, Span(*found.span()), value, is_opening)


def by_name(body: str) -> dict[str, list[Property]]:
    """The lines that make up each field: the opening one if there is one, else all that have its name."""
    lines: dict[str, list[Property]] = defaultdict(list)
    for each in properties(body):
        same = lines[normal(each.name)]
        if not same or not same[0].opening:
            same.append(each)
    return lines


def fields_in(body: str) -> dict[str, Any]:
    fields = {}
    for lines in by_name(body).values():
        values = [item for each in lines for item in _items(each.name, body[slice(*each.value)].strip())]
        is_list = len(values) > 1 or lines[0].name in ("tags", "aliases")
        if values:
            fields[lines[0].name] = values if is_list else values[0]
    return fields


def _items(name: str, text: str) -> list[Any]:
    if name in ("tags", "aliases"):
        parts = re.findall(r"#?\[\[([^\[\]]+)\]\]|#([^\s,]+)|([^,\s][^,]*)", text)
        return ["".join(part).strip() for part in parts]
    if "[[" in text and not WIKILINK.sub("", text).strip(", "):
        return [each[0] for each in WIKILINK.finditer(text)]
    if re.fullmatch(r"-?(?:0|[1-9][0-9]{0,14})(?:\.[0-9]{0,14}[1-9])?", text):
        return [float(text) if "." in text else int(text)]
    return [{"true": True, "false": False}.get(text, text)] if text else []


def with_property(body: str, name: str, value: Any) -> str | None:
    """`body` with a field set on its line, or added to the opening lines. None as the value removes its lines.

    None if the result would not read back as that value.
    """
    lines, opening = by_name(body).get(normal(name), []), [each for each in properties(body) if each.opening]
    text = ", ".join(_as_list(value))
    if value is None:
        for each in reversed(lines):
            body = body[: each.line.start] + body[each.line.end + 1 :]
        return body
    if len(lines) == 1:
        start, end = lines[0].value
        body = body[:start] + (" " if body[start - 1] == ":" else "") + text + body[end:]
    elif opening:
        last, end = body[slice(*opening[-1].line)], opening[-1].line.end
        indent = " " * (len(last) - len(last.lstrip("-* \t")))
        body = f"{body[:end]}\n{indent}{'alias' if name == 'aliases' else name}:: {text}{body[end:]}"
    read = {normal(key): each for key, each in fields_in(body).items()}
    return body if _as_list(read.get(normal(name))) == _as_list(value) else None


def _as_list(value: Any) -> list[str]:
    return [*map(text_of, items_of(value))]
