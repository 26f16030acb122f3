"""The literal parts of a TypeScript module's default export."""

import re
from typing import Any

from tree_sitter import Node

from kernel import Unreadable
from kernel_notes.source.languages.javascript import TYPESCRIPT
from kernel_notes.source.languages.javascript.values import WRAPPERS
from kernel_notes.source.syntax.base import line_of, one_line, parse, part, text
from kernel_notes.source.syntax.extract import first_error

MAX_DEPTH = 20
MAX_VALUES = 10_000


class _NotLiteral(Exception):
    pass


def default_export(source: str) -> tuple[dict[str, Any], list[tuple[str, str]]]:
    """The settings that are literals, and a (key, message) pair for each that is not."""
    root = parse(TYPESCRIPT, source.encode())
    if line := first_error(root):
        raise Unreadable(f"Line {line} has a syntax error.", suggestion="Fix it.", line=line)
    reader, exported = _Reader(), None
    for statement in root.named_children:
        node = statement.child_by_field_name("declaration") or statement
        if node.type == "lexical_declaration":
            reader.constants |= {
                part(each, "name"): each.child_by_field_name("value") for each in _items(node)
            }
        elif node.type == "export_statement":
            exported = node.child_by_field_name("value") or exported
        elif node.type == "expression_statement" and part(node.children[0], "left") == "module.exports":
            exported = node.children[0].child_by_field_name("right")
    try:
        settings = reader.value(exported, "", 0)
    except _NotLiteral:
        settings = None
    if not isinstance(settings, dict):
        return {}, [("", "its default export is not an object that is written out, so the defaults apply.")]
    return settings, reader.unread


def _items(node: Node | None) -> list[Node]:
    return [each for each in node.named_children if each.type != "comment"] if node else []


class _Reader:
    def __init__(self) -> None:
        self.constants: dict[str, Node | None] = {}
        self.unread: list[tuple[str, str]] = []
        self._left = MAX_VALUES

    def value(self, node: Node | None, key: str, depth: int) -> Any:
        self._left -= 1
        if node is None or depth > MAX_DEPTH or self._left < 0:
            raise _NotLiteral
        if node.type in WRAPPERS:
            return self.value(_items(node)[0], key, depth + 1)
        if node.type in ("identifier", "shorthand_property_identifier"):
            return self.value(self.constants.get(text(node)), key, depth + 1)
        if node.type == "call_expression" and part(node, "function") == "defineConfig":
            return self.value(next(iter(_items(node.child_by_field_name("arguments"))), None), key, depth + 1)
        if node.type == "object":
            return self._object(node, key, depth + 1)
        if node.type == "array":
            return self._array(node, key, depth + 1)
        if node.type in ("string", "template_string") and "${" not in text(node):
            return re.sub(r"\\u([0-9a-cA-C][0-9a-fA-F]{3})|\\(.)", _unescaped, text(node)[1:-1])
        if node.type in ("number", "true", "false", "null"):
            return None  # no setting that is used has such a value
        raise _NotLiteral

    def _array(self, node: Node, key: str, depth: int) -> list[Any]:
        values = []
        for item in _items(node):
            if item.type != "spread_element":
                values.append(self.value(item, key, depth))
            elif isinstance(spread := self.value(_items(item)[0], key, depth), list):
                values += spread
            else:
                raise _NotLiteral
        return values

    def _object(self, node: Node, outer: str, depth: int) -> dict[str, Any]:
        values: dict[str, Any] = {}
        for item in _items(node):
            name = one_line(part(item, "key").strip("\"'") or text(item), 60)
            key = f"{outer}.{name}" if outer else name
            try:
                if item.type != "spread_element":
                    values[name] = self.value(item.child_by_field_name("value") or item, key, depth)
                elif isinstance(spread := self.value(_items(item)[0], outer, depth), dict):
                    values |= spread
            except _NotLiteral:
                values.pop(name, None)
                self.unread.append(
                    (key, f"{key} (line {line_of(item)}) is not a literal, so it is not used.")
                )
        return values


def _unescaped(found: re.Match[str]) -> str:
    return chr(int(found[1], 16)) if found[1] else found[2]
