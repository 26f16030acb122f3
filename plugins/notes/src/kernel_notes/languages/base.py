"""What each language gives: the facts of one file, and where its imports lead."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

import tree_sitter
from tree_sitter import Node

from kernel_notes.tree import Tree

MAX_LINE = 300
Captures = Mapping[str, list[Node]]


class Import(NamedTuple):
    """`names` is what is taken from `spec`. A spec in angle brackets is only known when the code runs."""

    spec: str
    line: int
    names: tuple[str, ...] = ()
    scope: str = ""


class Export(NamedTuple):
    kind: str
    name: str
    signature: str
    doc: str


@dataclass
class Facts:
    """All that one file's text says, whatever its path and its neighbours."""

    imports: list[Import] = field(default_factory=list)
    exports: list[Export] = field(default_factory=list)
    summary: str = ""
    package: str = ""
    declares: list[str] = field(default_factory=list)
    mentions: list[str] = field(default_factory=list)
    remarks: list[tuple[str, str]] = field(default_factory=list)
    env: list[str] = field(default_factory=list)
    calls: list[str] = field(default_factory=list)
    own_tests: bool = False
    error_line: int = 0


@dataclass
class Links:
    """Where one file's imports lead."""

    files: set[str] = field(default_factory=set)
    external: set[str] = field(default_factory=set)
    unresolved: list[Import] = field(default_factory=list)


@dataclass(frozen=True)
class Sources:
    """What a resolver may look at. `facts` holds the files of its own language."""

    tree: Tree
    facts: Mapping[str, Facts]
    tsconfig: str | None = None


@dataclass(frozen=True)
class Language:
    """`query` captures `@comment`, and whatever else `extract` wants. `env` finds a variable's name."""

    grammar: Callable[[], object]
    query: str
    extract: Callable[[Node, Captures], Facts]
    resolver: Callable[[Sources], Callable[[str], Links]]
    env: str

    def parse(self, source: bytes) -> Node:
        return tree_sitter.Parser(_grammar(self.grammar)).parse(source).root_node

    def capture(self, root: Node, query: str = "") -> Captures:
        cursor = tree_sitter.QueryCursor(_query(self.grammar, query or self.query))
        return {
            name: sorted(nodes, key=lambda n: n.start_byte) for name, nodes in cursor.captures(root).items()
        }


@cache
def _grammar(load: Callable[[], object]) -> tree_sitter.Language:
    return tree_sitter.Language(load())


@cache
def _query(load: Callable[[], object], source: str) -> tree_sitter.Query:
    return tree_sitter.Query(_grammar(load), source)


def text(node: Node | None) -> str:
    return (node.text or b"").decode(errors="replace") if node else ""


def part(node: Node, name: str) -> str:
    return text(node.child_by_field_name(name))


def line_of(node: Node) -> int:
    return node.start_point[0] + 1


def one_line(words: str, limit: int = MAX_LINE) -> str:
    line = " ".join(words[: limit * 20].split())
    return line if len(line) <= limit else f"{line[: limit - 1]}…"


def computed(node: Node) -> Import:
    return Import(f"<{one_line(text(node), 80)}>", line_of(node))


def comment_lines(comment: str) -> list[str]:
    """The lines of a comment or docstring, without their marks."""
    bare = re.sub(r"""^[rRuU]?(?:\"\"\"|'''|["'])|(?:\"\"\"|'''|\*/)$""", "", comment.strip())
    return [
        re.sub(r"^(?:/\*[*!]?|//[/!]?|#+|\*(?!\S))", "", line.strip()).strip() for line in bare.split("\n")
    ]


def first_sentence(lines: Iterable[str]) -> str:
    kept: list[str] = []
    for line in lines:
        if line.startswith(("@", "go:", "eslint-", "<reference")) or not line:
            if kept:
                break
        else:
            kept.append(line)
    return one_line(re.split(r"(?<=[a-z)`]{2}[.!?])\s", " ".join(kept[:5]), maxsplit=1)[0], 200)


def with_docs(parent: Node) -> Iterator[tuple[Node, list[Node]]]:
    """Each child that is code, with the comments and attributes that stand directly above it."""
    above: list[Node] = []
    last_code = -1
    for node in parent.named_children:
        if above and node.start_point[0] - above[-1].end_point[0] > 1:
            above = []
        if node.type.endswith("comment") or node.type == "attribute_item":
            if node.start_point[0] != last_code or node.type == "attribute_item":
                above.append(node)
        else:
            yield node, above
            above, last_code = [], node.end_point[0]


def doc_of(above: Iterable[Node]) -> str:
    comments = (text(node) for node in above if node.type.endswith("comment"))
    return first_sentence(line for comment in comments for line in comment_lines(comment))


def signature(node: Node) -> str:
    """A declaration from its name up to its body."""
    name, body = node.child_by_field_name("name") or node, node.child_by_field_name("body")
    start, end = (
        name.start_byte - node.start_byte,
        (body.start_byte if body else node.end_byte) - node.start_byte,
    )
    return tidy((node.text or b"")[start:end].decode(errors="replace"))


def tidy(head: str) -> str:
    return one_line(head, 200).rstrip(":; ").replace("( ", "(").replace(", )", ")").replace(" )", ")")
