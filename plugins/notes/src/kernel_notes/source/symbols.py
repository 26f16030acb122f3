"""The definitions in a source file, and the lines that refer to a name."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from tree_sitter import Node

from kernel_notes.source.languages.base import Captures, Language, Symbol, line_of, text, tidy


class Described(NamedTuple):
    symbol: Symbol
    signature: str
    doc: str


def symbols_in(found: Captures) -> list[Symbol]:
    """The definitions in order, each outer one before those inside it."""
    return [symbol for symbol, _ in _with_nodes(found)]


def describe(language: Language, source: str) -> list[Described]:
    """Each definition with its signature and its doc comment. Raises `Unreadable`."""
    found = language.capture(language.parse(language.code(source).encode()))
    return [Described(symbol, tidy(text(node).partition("\n")[0]), "") for symbol, node in _with_nodes(found)]


def lines_using(language: Language, source: str, name: str) -> list[int]:
    """The lines whose code has `name`, outside comments and strings. A definition's line is among them."""
    code = language.code(source).encode()
    places = list(re.finditer(rb"(?<![\w])%s(?![\w])" % re.escape(name.encode()), code))
    root = language.parse(code) if places else None
    nodes = (root.descendant_for_byte_range(*each.span()) for each in places if root)
    return sorted({line_of(node) for node in nodes if node and text(node) == name})


def _with_nodes(found: Captures) -> Iterator[tuple[Symbol, Node]]:
    around: list[tuple[Symbol, Node]] = []
    for kind, name, node in found.definitions:
        while around and around[-1][1].end_byte <= node.start_byte:
            around.pop()
        owner = around[-1][0].full_name if around else ""
        around.append(
            (Symbol(text(name), kind, line_of(name), line_of(node), node.end_point[0] + 1, owner), node)
        )
        yield around[-1]
