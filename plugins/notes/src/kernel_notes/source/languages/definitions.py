"""From a query's matches to definitions, each with its owner and its lines."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from tree_sitter import Node

from kernel import Unreadable
from kernel_notes.source.languages import base as b
from kernel_notes.source.languages.base import Captures, Symbol

TYPES = frozenset({"class", "struct", "union", "enum", "interface", "trait", "protocol", "type", "object"})
FUNCTIONS = frozenset({"function", "method"})
MAX_DEPTH = 100
_GENERICS = re.compile(r"<[^<>]*>|\[[^\[\]]*\]")
_BEFORE_TYPE = re.compile(r"^(?:[&*\s]|'\w+|(?:mut|dyn|const)\b)+")


class Definition(NamedTuple):
    symbol: Symbol
    node: Node
    within: str
    """The kind of what it is written in, or "" at the top of the file."""


def definitions(found: Captures) -> Iterator[Definition]:
    """In order, each outer one before those inside it. A function's variables are left out."""
    around: list[tuple[Symbol, int, int]] = []
    fields: set[tuple[str, str]] = set()
    for kind, name, node, named_owner in found.definitions:
        start, end = node.start_byte, node.end_byte
        # In `int a, b` the two share a node, and neither is inside the other.
        while around and (around[-1][2] <= start or around[-1][1:] == (start, end)):
            around.pop()
        within = around[-1][0].kind if around else ""
        if kind == "variable" and within in FUNCTIONS:
            continue
        outer = around[-1][0] if around else None
        if named_owner or (kind == "field" and within in FUNCTIONS):
            outer = _outside_functions([each[0] for each in around], bool(named_owner))
        owner = ".".join(filter(None, (outer and outer.full_name, named_owner and type_name(named_owner))))
        words = type_name(b.text(name)) if kind == "scope" else _plain(b.text(name))
        if within in TYPES or within == "scope":
            kind = {"function": "method", "variable": "field"}.get(kind, kind)
        if kind == "field":
            # `self.total = 0` defines the field once, and only sets it after that.
            if within in FUNCTIONS and (owner, words) in fields:
                continue
            fields.add((owner, words))
        symbol = Symbol(words, kind, b.line_of(name), b.line_of(node), last_line(node), owner)
        around.append((symbol, start, end))
        if len(around) > MAX_DEPTH:
            raise Unreadable(f"Its definitions are nested over {MAX_DEPTH} deep.", suggestion="Exclude it.")
        if kind != "scope" and words not in ("", "_"):
            yield Definition(symbol, node, within)


def _outside_functions(around: list[Symbol], all_of_them: bool) -> Symbol | None:
    """What owns a member that is written in a function: the class of a method, or else the function itself."""
    if all_of_them:
        return next((each for each in reversed(around) if each.kind in ("namespace", "module")), None)
    return next((each for each in reversed(around) if each.kind not in FUNCTIONS), around[-1])


def _plain(name: str) -> str:
    return b.one_line(name, 200).lstrip(":").strip("\"'`")


def last_line(node: Node) -> int:
    row, column = node.end_point
    return row + 1 if column or row == node.start_point[0] else row


def type_name(written: str) -> str:
    """`&mut a::Stack<T>` as `a.Stack`."""
    name = b.one_line(written)
    while (shorter := _GENERICS.sub("", name)) != name and shorter.strip("&* "):
        name = shorter
    return _BEFORE_TYPE.sub("", name).replace("::", ".").strip(". ")
