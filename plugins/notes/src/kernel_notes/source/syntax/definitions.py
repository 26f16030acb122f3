"""From a query's matches to definitions, each with its owner and its lines."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from kernel import Unreadable
from kernel_notes.source.syntax import base as b
from kernel_notes.source.syntax.base import Captures, Definition, Match, Symbol

TYPES = frozenset({"class", "struct", "union", "enum", "interface", "trait", "protocol", "type", "object"})
FUNCTIONS = frozenset({"function", "method"})
MAX_DEPTH = 100
_GENERICS = re.compile(r"<[^<>]*>|\[[^\[\]]*\]")
_BEFORE_TYPE = re.compile(r"^(?:[&*\s]|'\w+|(?:mut|dyn|const)\b)+")


def definitions(found: Captures) -> list[Definition]:
    """In order, each outer one before those inside it. A function's variables are left out."""
    if found.definitions is None:
        found.definitions = list(_nested(found.matches))
    return found.definitions


def _nested(matches: list[Match]) -> Iterator[Definition]:
    around: list[tuple[Symbol, Node]] = []
    fields: set[str] = set()
    for match in matches:
        node = match.node
        while around and around[-1][1].end_byte <= node.start_byte:
            around.pop()
        # In `int a, b` the two share a node, and neither is inside the other.
        outer = [symbol for symbol, each in around if each.id != node.id]
        within = outer[-1].kind if outer else ""
        if match.kind == "variable" and within in FUNCTIONS:
            continue
        symbol = _symbol(match, outer, within)
        if symbol.kind == "field":
            # `self.total = 0` defines the field once, and only sets it after that.
            if within in FUNCTIONS and symbol.full_name in fields:
                continue
            fields.add(symbol.full_name)
        is_chained = node.type == "assignment" and match.kind != "constant"  # `a = b = 1` puts no `b` in `a`
        if len(outer) == len(around) and not is_chained:
            around.append((symbol, node))
        if len(around) > MAX_DEPTH:
            raise Unreadable(f"Its definitions are nested over {MAX_DEPTH} deep.", suggestion="Exclude it.")
        if symbol.kind != "scope" and symbol.name not in ("", "_"):
            yield Definition(symbol, node, within)


def _symbol(match: Match, outer: list[Symbol], within: str) -> Symbol:
    kind, name = match.kind, match.words or b.text(match.name)
    if kind == "scope" or (kind == "namespace" and "::" in name):
        name = type_name(name)
    elif not name.isidentifier():
        name = b.one_line(name, 200).lstrip(":").strip("\"'`")
    owner = _owner(match, outer, within)
    if within in TYPES or within == "scope":
        kind = {"function": "method", "variable": "field"}.get(kind, kind)
    return Symbol(name, kind, b.line_of(match.name), b.line_of(match.node), last_line(match.node), owner)


def _owner(match: Match, outer: list[Symbol], within: str) -> str:
    if match.owner:
        space = next((each.full_name for each in reversed(outer) if each.kind in ("namespace", "module")), "")
        return f"{space}.{type_name(match.owner)}".strip(".")
    if not outer:
        return ""
    if within in FUNCTIONS and match.node.type.startswith("assignment"):
        # What a method puts on its object belongs to its class.
        method = next((each for each in reversed(outer) if each.kind == "method"), None)
        return method.owner if method else outer[-1].full_name
    if within == "method" and match.node.type.endswith("parameter"):  # a constructor's parameter
        return outer[-1].owner
    if match.kind in ("struct", "union", "enum") and within in ("type", "variable", "field"):
        return outer[-1].owner  # as in `typedef struct a {...} a;`
    return outer[-1].full_name


def last_line(node: Node) -> int:
    row, column = node.end_point
    return row + 1 if column or row == node.start_point[0] else row


def type_name(written: str) -> str:
    """`&mut a::Stack<T>` as `a.Stack`."""
    name = b.one_line(written)
    while (shorter := _GENERICS.sub("", name)) != name and shorter.strip("&* "):
        name = shorter
    return _BEFORE_TYPE.sub("", name).replace("::", ".").strip(". ")
