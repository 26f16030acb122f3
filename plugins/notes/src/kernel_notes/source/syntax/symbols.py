"""The definitions in a source file, and the lines that refer to a name."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from tree_sitter import Node

from kernel_notes.source.syntax.base import Language, Symbol, capture, in_time, line_finder, parse
from kernel_notes.source.syntax.definitions import definitions
from kernel_notes.source.syntax.descriptions import Describer

_TEXT = re.compile(
    r"comment|string|str_text|str_part|(?:^|_)text$|regex|heredoc|^char|rune_|escape|shebang|hash_bang"
    r"|format_specifier|uninterpreted"
)
_TEXT_IN_MACRO = re.compile(rb'"(?:[^"\\]|\\.)*+"?|//.*|/\*.*?(?:\*/|$)', re.DOTALL)


class Described(NamedTuple):
    symbol: Symbol
    signature: str
    doc: str


def describe(language: Language, source: str) -> list[Described]:
    """Each definition with its signature, on one line, and its whole doc comment. Raises `Unreadable`."""
    code = language.code(source).encode()
    found = capture(language, parse(language, code))
    describer, find_line = Describer(code, found), line_finder(language, source)
    return [
        Described(each.symbol.moved(find_line), describer.signature(each.node), describer.doc(each.node))
        for each in in_time(definitions(found))
    ]


def lines_using(language: Language, source: str, name: str) -> list[int]:
    """The lines whose code has `name`, outside comments and strings. A definition's line is among them.

    Raises `Unreadable`.
    """
    # Ruby calls `total=` as `total = 1`.
    word, after = (name[:-1], r"(?=\s*=[^=~>])") if re.fullmatch(r"\w+=", name) else (name, "")
    if not word or word not in source:
        return []
    pattern = re.compile(f"{_edge(word[0], '(?<!')}{re.escape(word)}{_edge(word[-1], '(?!')}{after}".encode())
    code = language.code(source).encode()
    places = list(_places(pattern, code))
    root = parse(language, code) if places else None
    markup = language.markup(source).encode() if language.markup else b""
    lines = {line for line, _, _ in _places(pattern, markup)}
    for line, start, end in in_time(places):
        node = root.descendant_for_byte_range(start, end) if root and line not in lines else None
        if node and _is_code(node, code, start, end):
            lines.add(line)
    return sorted(set(map(line_finder(language, source), lines)))


def _edge(character: str, look: str) -> str:
    """A name does not start or end inside a word, but `$a` may follow one."""
    return rf"{look}\w)" if re.match(r"\w", character) else ""


def _places(pattern: re.Pattern[bytes], code: bytes) -> Iterator[tuple[int, int, int]]:
    line, counted = 1, 0
    for found in pattern.finditer(code):
        line, counted = line + code.count(b"\n", counted, found.start()), found.start()
        yield line, *found.span()


def _is_code(node: Node, code: bytes, start: int, end: int) -> bool:
    if _TEXT.search(node.type):
        return _is_interpolated(node, code, start, end)
    if node.type == "preproc_arg":  # a C macro's body is one token
        quoted = _TEXT_IN_MACRO.finditer(code, node.start_byte, node.end_byte)
        return not any(each.start() < start < each.end() for each in quoted)
    if node.child_count:  # several tokens, or a macro that was blanked for the parser
        return True
    return node.end_byte == end and code[node.start_byte : start] in (b"", b":", b"`")


def _is_interpolated(node: Node, code: bytes, start: int, end: int) -> bool:
    """Code that its grammar leaves in a string: Kotlin's "$a", Rust's "{a}" and Python's `a: "A"`."""
    string = node.parent if node.type == "string_content" else None
    if string is None or string.parent is None:
        return False
    if string.parent.type == "token_tree":
        return code[start - 1 : start] == b"{" != code[start - 2 : start - 1] and code[end : end + 1] in b":}"
    dollar = node.prev_sibling if start == node.start_byte else None
    around = string.parent.parent.parent if string.parent.parent else None
    is_value = bool(around and (around.text or b"").startswith(b"Literal["))
    return (string.parent.type == "type" and not is_value) or bool(dollar and dollar.text == b"$")
