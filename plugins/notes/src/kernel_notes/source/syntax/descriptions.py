"""What is written about definitions: signatures, doc comments, and a file's exports and summary."""

import inspect
import re
from bisect import bisect_left
from collections.abc import Callable

from tree_sitter import Node

from kernel_notes.source.syntax import base as b
from kernel_notes.source.syntax.base import Captures, Definition, Export
from kernel_notes.source.syntax.definitions import FUNCTIONS, TYPES, definitions, last_line

MAX_SIGNATURE = 2000
_BODIES = re.compile(
    r"\w*body|accessor_list|computed_property|arrow_expression_clause|getter|\w+_requirements|macro_rule"
)
_INNER = ("definition", "value", "right", "type")
_LISTS = ("field_declaration_list", "enumerator_list")
_DIRECTIVE = re.compile(r"go:\w|eslint-|@ts-|noqa|type: ignore|rubocop:|NOLINT|clang-format|MARK:|:nodoc:|!/")
_NOT_A_SUMMARY = re.compile(
    r"copyright|licen[cs]e|\(c\)|©|frozen_string_literal|coding[:=]|\$\w+:|,v \d|resharper"
    r"|created by|permission|warrant|-\*-|^!",
    re.IGNORECASE,
)


class Describer:
    """Reads signatures and doc comments from `code`, the bytes that `found` was captured in."""

    def __init__(self, code: bytes, found: Captures) -> None:
        self._code = code
        self._comments = found.get("comment", [])
        self._starts = [node.start_byte for node in self._comments]
        self._attributes = {last_line(node): b.line_of(node) for node in found.get("attribute", ())}

    def signature(self, node: Node) -> str:
        """The declaration up to its body, on one line and without comments."""
        start, end = node.start_byte, min(_body_start(node), node.start_byte + 10 * MAX_SIGNATURE)
        pieces = []
        for comment in self._comments[bisect_left(self._starts, start) : bisect_left(self._starts, end)]:
            pieces.append(self._code[start : comment.start_byte])
            start = max(start, comment.end_byte)
        head = b" ".join([*pieces, self._code[start:end]]).decode(errors="replace").replace("\\\n", " ")
        head = b.one_line(head, MAX_SIGNATURE).rstrip(":; ").removesuffix(" =")
        return re.sub(r"(?<=\() |,? (?=\))", "", head)

    def doc(self, node: Node) -> str:
        """The docstring, or else the comments directly above, or else the one that ends its line."""
        if docstring := _docstring(node):
            return docstring
        comments = [b.text(each) for each in self._above(node) or self._after(node)]
        comments = [each for each in comments if each.startswith(("/**", "///"))] or comments
        lines = (line for each in comments for line in b.comment_lines(each))
        return _without_xml("\n".join(line for line in lines if not _DIRECTIVE.match(line))).strip()

    def _above(self, node: Node) -> list[Node]:
        above: list[Node] = []
        line, place = b.line_of(node), bisect_left(self._starts, node.start_byte) - 1
        if re.search(rb"[{;(,]", self._before(node)):  # the comment is about what starts the line
            return []
        while place >= 0 and line > 1:
            comment = self._comments[place]
            if last_line(comment) >= line - 1 and not self._before(comment).strip():
                if b.text(comment).startswith(("//!", '"', "'")):  # about what came before it
                    break
                above.append(comment)
                line, place = b.line_of(comment), place - 1
            elif line - 1 in self._attributes:
                line = self._attributes[line - 1]
            else:
                break
        return above[::-1]

    def _after(self, node: Node) -> list[Node]:
        place = bisect_left(self._starts, node.end_byte)
        same_line = place < len(self._starts) and b.line_of(self._comments[place]) == b.line_of(node)
        return [self._comments[place]] if same_line else []

    def _before(self, node: Node) -> bytes:
        return self._code[node.start_byte - min(node.start_point[1], 200) : node.start_byte]


def _body_start(node: Node) -> int:
    inner: Node | None = node
    for _ in range(4):  # through a decorator, a template, or the value that a name is given
        if inner is None:
            break
        body = inner.child_by_field_name("body")
        body = body or next((each for each in inner.children[:30] if _is_body(each)), None)
        if body and body.type in ("body_statement", "block") and body.prev_sibling:
            return body.prev_sibling.end_byte
        if body:
            return body.start_byte
        inner = _inner(inner)
    return node.end_byte


def _is_body(node: Node) -> bool:
    return node.type in ("{", ";", "end", *_LISTS) or bool(_BODIES.fullmatch(node.type))


def _inner(node: Node) -> Node | None:
    if node.type in ("lexical_declaration", "variable_declaration", "template_declaration"):
        return node.named_children[-1]
    inner = next(filter(None, map(node.child_by_field_name, _INNER)), None)
    # `typedef struct {...} name` has its name after the body.
    has_body = inner and re.search(r"function|class|_definition|(?:struct|interface)_type", inner.type)
    return inner if has_body else None


def _docstring(node: Node) -> str:
    node = node.child_by_field_name("definition") or node
    if node.type == "assignment":
        first = node.parent.next_named_sibling if node.parent else None
    elif node.type in ("function_definition", "class_definition"):
        body = node.child_by_field_name("body")
        first = body.named_child(0) if body and body.type == "block" and body.named_child_count else None
    else:
        return ""
    if first and first.type == "expression_statement" and first.children[0].type == "string":
        return inspect.cleandoc("".join(map(b.text, first.children[0].children[1:-1]))).strip()
    return ""


def _without_xml(doc: str) -> str:
    """C# writes its doc comments in XML."""
    if "<summary>" not in doc:
        return doc
    doc = re.sub(r'<(?:see|paramref|typeparamref) \w+="([^"]*)" ?/>', r"\1", doc)
    return re.sub(r"</?summary>\n?", "", doc)


def exports(root: Node, found: Captures, is_public: Callable[[Definition, str], bool]) -> list[Export]:
    """What other files can use. `is_public` is given each definition with its signature."""
    describer = Describer(b" " * root.start_byte + (root.text or b""), found)
    listed: dict[tuple[str, str], Export] = {}
    hidden: set[str] = set()
    for each in b.in_time(definitions(found)):
        symbol = each.symbol
        member = symbol.kind == "field" or each.within in (*FUNCTIONS, "enum")
        if member or symbol.kind == "namespace" or (symbol.kind, symbol.full_name) in listed:
            continue
        head = describer.signature(each.node)
        if symbol.owner in hidden or not is_public(each, head):
            hidden.add(symbol.full_name)
            continue
        doc = b.first_sentence(describer.doc(each.node).split("\n"))
        if symbol.kind in FUNCTIONS or (symbol.kind == "declaration" and "(" in head):
            export = Export("Export", symbol.name, b.tidy(head), doc)
        elif symbol.kind in TYPES or symbol.kind == "module":
            export = Export("Type", symbol.name, f"{symbol.kind} {symbol.name}", doc)
        else:
            export = Export("Value", symbol.name, symbol.name, doc)
        listed[symbol.kind, symbol.full_name] = export
    return list(listed.values())


def summary(root: Node) -> str:
    """The first sentence of the comment that opens a file, unless it is a licence or about what follows it."""
    block: list[Node] = []
    for node in root.named_children[:80]:
        if block and b.line_of(node) > last_line(block[-1]) + 1:
            lines = [line for each in block for line in b.comment_lines(b.text(each))]
            if not _NOT_A_SUMMARY.search("\n".join(lines)) and " " in (sentence := b.first_sentence(lines)):
                return sentence
            block = []
        if node.type.endswith("comment"):
            block.append(node)
        elif node.type != "php_tag":
            break
    return ""
