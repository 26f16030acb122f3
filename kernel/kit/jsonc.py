"""JSON with comments and trailing commas.

`assign` and `remove` are for the kernel alone. They edit the text in place, and leave the rest as it is.
"""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from kernel.errors import Unreadable

__all__ = ["load"]

MAX_DEPTH = 100
_GAP = re.compile(r"(?:\s+|//[^\r\n]*|/\*.*?\*/)*+", re.DOTALL)
_DECODER = json.JSONDecoder(strict=False)


@dataclass
class _Member:
    start: int
    value: "_Value"
    comma: int | None = None


@dataclass
class _Value:
    start: int
    end: int
    data: Any
    members: dict[str | int, _Member] = field(default_factory=dict)


def load(text: str) -> Any:
    """The value, or an empty object for an empty text. Raises `Unreadable` with the line."""
    return _root(text).data if _skip(text, 0) < len(text) else {}


def assign(text: str, path: Sequence[str | int], value: Any) -> str:
    """`text` with the member at `path` set. Objects on the way are made as needed.

    A number is a place in a list, and the list's length adds an item.
    """
    newline = "\r\n" if "\r\n" in text else "\n"
    if _skip(text, 0) == len(text):
        text = (text.rstrip() + newline if text.strip() else "") + "{}" + newline
    found = re.search(r'^([ \t]+)"', text, re.MULTILINE)
    step = found[1] if found else "  "
    holder, rest = _descend(_root(text), path)
    for key in reversed(rest[1:]):
        value = {key: value}
    margin = _margin(text, holder.start)
    last = max(holder.members.values(), key=lambda member: member.start, default=None)
    inner = _margin(text, last.start) if last and "\n" in text[holder.start : last.start] else margin + step
    shown = json.dumps(value, indent=step, ensure_ascii=False).replace("\n", newline + inner)
    if member := holder.members.get(rest[0]):
        return text[: member.value.start] + shown + text[member.value.end :]
    # The new member goes after any comments, so that each stays with the line that it describes.
    at = len(text[: holder.end - 1].rstrip())
    closing = "" if "\n" in text[at : holder.end] else newline + margin
    trailing = "," if last and last.comma is not None else ""
    name = "" if isinstance(holder.data, list) else f"{json.dumps(rest[0])}: "
    text = f"{text[:at]}{newline}{inner}{name}{shown}{trailing}{closing}{text[at:]}"
    return f"{text[: last.value.end]},{text[last.value.end :]}" if last and not trailing else text


def remove(text: str, path: Sequence[str | int]) -> str:
    """`text` without the member at `path`."""
    holder, rest = _descend(_root(text), path)
    member = holder.members.get(rest[0])
    if member is None or len(rest) > 1:
        return text
    start = len(text[: member.start].rstrip(" \t"))
    end = member.value.end
    if member.comma is not None:
        text = text[: member.comma] + text[member.comma + 1 :]
    if text[start - 1] == "\n" and (line_end := re.match(r"[ \t]*\r?\n", text[end:])):
        end += line_end.end()
    text = text[:start] + text[end:]
    earlier = [each.comma for each in holder.members.values() if each.start < member.start and each.comma]
    if member.comma is None and earlier:
        text = text[: max(earlier)] + text[max(earlier) + 1 :]
    return text


def _descend(holder: _Value, path: Sequence[str | int]) -> tuple[_Value, Sequence[str | int]]:
    while len(path) > 1 and (member := holder.members.get(path[0])):
        if not isinstance(member.value.data, list if isinstance(path[1], int) else dict):
            break
        holder, path = member.value, path[1:]
    return holder, path


def _margin(text: str, index: int) -> str:
    line = text[text.rfind("\n", 0, index) + 1 : index]
    return line[: len(line) - len(line.lstrip())]


def _skip(text: str, index: int) -> int:
    found = _GAP.match(text, index)
    return found.end() if found else index


def _root(text: str) -> _Value:
    root = _value(text, _skip(text, 0), 0)
    if (after := _skip(text, root.end)) < len(text):
        raise _broken(text, after, "there is text after the end")
    return root


def _value(text: str, start: int, depth: int) -> _Value:
    closer = {"{": "}", "[": "]"}.get(text[start : start + 1])
    if closer is None:
        try:
            data, end = _DECODER.raw_decode(text, start)
        except ValueError:
            raise _broken(text, start, "a value or a quoted name was expected") from None
        return _Value(start, end, data)
    if depth >= MAX_DEPTH:
        raise _broken(text, start, f"it is nested more than {MAX_DEPTH} levels deep")
    node, at = _Value(start, start, {} if closer == "}" else []), _skip(text, start + 1)
    while not text.startswith(closer, at):
        member = _Member(at, _value(text, at, depth + 1))
        if closer == "}":
            key, colon = member.value.data, _skip(text, member.value.end)
            if not isinstance(key, str) or not text.startswith(":", colon):
                raise _broken(text, at, '"name": value was expected')
            member.value = _value(text, _skip(text, colon + 1), depth + 1)
            node.members[key], node.data[key] = member, member.value.data
        else:
            node.members[len(node.data)] = member
            node.data.append(member.value.data)
        at = _skip(text, member.value.end)
        if text.startswith(",", at):
            member.comma, at = at, _skip(text, at + 1)
        elif not text.startswith(closer, at):
            raise _broken(text, at, f"a comma or {closer} was expected")
    node.end = at + 1
    return node


def _broken(text: str, index: int, cause: str) -> Unreadable:
    line = text.count("\n", 0, index) + 1
    return Unreadable(f"Line {line} is not valid JSON: {cause}.", suggestion="Fix it by hand.", line=line)
