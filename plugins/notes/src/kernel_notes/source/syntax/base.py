"""`Language`, the facts that it reads from a file, and helpers for tree-sitter's nodes."""

import re
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cache
from importlib import import_module
from operator import attrgetter
from typing import NamedTuple, TypeVar

import tree_sitter
from tree_sitter import Node

from kernel import Unreadable
from kernel_notes.source.tree import Tree

MAX_LINE = 300
MAX_SECONDS = 3
_Item = TypeVar("_Item")
_INTERNAL = {"internal": True}
"""Marks a field that only the built-in languages use. It is no part of the public API."""
_START = attrgetter("start_byte")
_DEEP_GENERICS = re.compile(rb"<(?:[\w\s.,?]{0,40}+<){200}")


class Match(NamedTuple):
    """A definition as the query captured it. `owner` is one that it names itself, as a Go method does."""

    kind: str
    name: Node
    node: Node
    owner: str = ""
    words: str = ""
    """The name, where it is not the text of `name`."""


class Definition(NamedTuple):
    symbol: "Symbol"
    node: Node
    within: str
    """The kind of what it is written in, or "" at the top of the file."""


class Captures(dict[str, list[Node]]):
    """The nodes of each capture of a query, and its definitions, in order."""

    matches: list[Match]
    definitions: list[Definition] | None = None
    """What `definitions.definitions` made of the matches."""


class Import(NamedTuple):
    """`spec` is what is imported, without quotes, and `names` what is taken from it.

    A spec in angle brackets is only known when the code runs.
    """

    spec: str
    line: int
    names: tuple[str, ...] = ()
    scope: str = ""


class Export(NamedTuple):
    kind: str
    name: str
    signature: str
    doc: str


class Symbol(NamedTuple):
    """A definition, or a section of a document. `line` holds its name, and `start` to `end` all of it."""

    name: str
    kind: str
    line: int
    start: int
    end: int
    owner: str = ""
    """What it is defined in, such as its class."""

    @property
    def full_name(self) -> str:
        return f"{self.owner}.{self.name}" if self.owner else self.name

    @property
    def is_constructor(self) -> bool:
        return self.owner.rpartition(".")[2] == self.name

    def moved(self, find_line: Callable[[int], int]) -> "Symbol":
        return self._replace(line=find_line(self.line), start=find_line(self.start), end=find_line(self.end))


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
    checks: list[str] = field(default_factory=list)
    env: list[str] = field(default_factory=list)
    calls: list[str] = field(default_factory=list)
    own_tests: bool = False
    problem: str = ""


@dataclass
class Links:
    """Where one file's imports lead."""

    files: set[str] = field(default_factory=set)
    external: set[str] = field(default_factory=set)
    unresolved: list[Import] = field(default_factory=list)


@dataclass(frozen=True)
class Sources:
    """What a resolver may look at. Each path is from the project's root, with `/`."""

    tree: Tree = field(metadata=_INTERNAL)
    facts: Mapping[str, Facts] = field(metadata=_INTERNAL)
    """Of the files of the resolver's own languages."""
    tsconfig: str | None = field(default=None, metadata=_INTERNAL)
    asked: set[str] = field(default_factory=set, metadata=_INTERNAL)
    """The files that `exported` was asked about."""

    @property
    def files(self) -> Collection[str]:
        """The files of the resolver's own languages."""
        return self.facts.keys()

    def imports(self, path: str) -> list[Import]:
        """What one of `files` imports."""
        return list(self.facts[path].imports)

    def text(self, path: str) -> str | None:
        """A file such as a manifest, or None if it cannot be read. When it changes, imports are resolved again."""
        return self.tree.text(path)


def exported(sources: Sources, path: str) -> set[str]:
    """The names that a file offers."""
    sources.asked.add(path)
    return {each.name for each in sources.facts[path].exports} if path in sources.facts else set()


def _imports_only(root: Node, found: Captures) -> Facts:
    return Facts(imports=[Import(text(node).strip("\"'"), line_of(node)) for node in found.get("import", ())])


def _unresolved(sources: Sources) -> Callable[[str], Links]:
    return lambda path: Links(unresolved=sources.imports(path))


@dataclass(frozen=True)
class Language:
    """How to read the files that end in one of `suffixes`, with a tree-sitter grammar.

    `query` captures each definition as `@definition.KIND` with its `@name`, as a grammar's own tags query does. It
    may also capture a definition's `@owner`, and `@import`, `@comment`, `@if`, `@unless` and `@assert`.
    The kind `scope` only gives its name to what is in it, as a Rust `impl` does.
    """

    name: str
    suffixes: tuple[str, ...]
    grammar: Callable[[], object]
    query: str
    _: KW_ONLY
    extract: Callable[[Node, Captures], Facts] = field(default=_imports_only, metadata=_INTERNAL)
    """Reads the facts from the captures, among which the query may have further ones for it."""
    resolver: Callable[[Sources], Callable[[str], Links]] = _unresolved
    """Languages with the same resolver can import one another's files."""
    env: str = ""
    """A pattern for reading an environment variable. Its group is the name."""
    repair: Callable[[bytes], bytes] | None = None
    """Rewrites valid syntax that the grammar does not know, leaving every byte where it is."""
    code: Callable[[str], str] = str
    """The code in a file that also holds something else, on its original lines."""
    prepare: Callable[[bytes], bytes] = bytes
    """Like `repair`, for what the grammar would misread without an error."""
    refine: Callable[[Match], Match | None] | None = field(default=None, metadata=_INTERNAL)
    """Corrects or drops a definition, where a query cannot say enough."""
    markup: Callable[[str], str] | None = None
    """The expressions outside `code`, on their original lines. They only count as references."""
    origins: Callable[[str], Sequence[int]] | None = None
    """For each line of `code`, its line in the file. Needed only if they differ."""


def line_finder(language: Language, source: str) -> Callable[[int], int]:
    """A function from a line of `language.code(source)` to the line of the file."""
    lines = language.origins(source) if language.origins else ()
    return lambda line: lines[min(line, len(lines)) - 1] if lines else line


def parse(language: Language, source: bytes) -> Node:
    """Raises `Unreadable` if parsing takes too long. So does `capture`."""
    # C and Kotlin need the last line end.
    source = language.prepare(source if source.endswith(b"\n") else source + b"\n")
    root = _parse(language, source)
    if root.has_error and language.repair and (repaired := language.repair(source)) != source:
        return min(root, _parse(language, repaired), key=_damage)
    return root


def _parse(language: Language, source: bytes) -> Node:
    parser, clock = tree_sitter.Parser(_grammar(language.grammar)), _Clock()
    if _DEEP_GENERICS.search(source):  # resolved in one step, which no clock can stop
        raise _too_slow()
    if len(source) < 65_536:  # only a parser that is fed in pieces can be stopped, and that is slower
        return parser.parse(source).root_node
    try:
        return parser.parse(lambda at, _: source[at : at + 1024], progress_callback=clock).root_node
    except ValueError:
        raise _too_slow() from None


def capture(language: Language, root: Node) -> Captures:
    cursor, clock = tree_sitter.QueryCursor(_query(language.grammar, language.query)), _Clock()
    matches = cursor.matches(root, progress_callback=clock)
    if clock.ran_out:
        raise _too_slow()
    nodes: dict[str, dict[int, Node]] = defaultdict(dict)
    defined: dict[int, tuple[int, Match]] = {}
    for pattern, match in matches:
        for label, captured in match.items():
            if label.startswith("definition."):
                kind = label.removeprefix("definition.")
                for name in match.get("name", ()):
                    # Of two patterns that match one name, the first in the query says its kind.
                    if name.id not in defined or pattern < defined[name.id][0]:
                        owner = text(match["owner"][0]) if "owner" in match else ""
                        defined[name.id] = pattern, Match(kind, name, captured[0], owner)
            elif label not in ("name", "owner") and label[0] != "_":
                for node in captured:
                    nodes[label][node.id] = node
    found = Captures({name: sorted(each.values(), key=_START) for name, each in nodes.items()})
    kept: Iterable[Match] = (each for _, each in defined.values())
    if language.refine:
        kept = filter(None, map(language.refine, in_time(kept)))
    found.matches = sorted(
        kept, key=lambda each: (each.node.start_byte, -each.node.end_byte, each.name.start_byte)
    )
    return found


def grammar(name: str, function: str = "language") -> Callable[[], object]:
    """The grammar in the package `tree_sitter_NAME`, which is imported when a file first needs it."""
    return lambda: getattr(import_module(f"tree_sitter_{name}"), function)()


def _damage(root: Node) -> int:
    """How many bytes could not be parsed."""
    total, pending = 0, [root]
    for node in pending:
        if not node.is_error and (inner := [child for child in node.children if child.has_error]):
            pending += inner
        elif node.has_error:
            total += node.end_byte - node.start_byte if node.is_error else 1
    return total


def in_time(items: Iterable[_Item]) -> Iterator[_Item]:
    """Yield `items`, and raise `Unreadable` if the loop takes too long, as it can with deep nesting."""
    clock = _Clock()
    for number, item in enumerate(items, 1):
        if not number % 64 and clock():
            raise _too_slow()
        yield item


class _Clock:
    def __init__(self) -> None:
        self._deadline = time.thread_time() + MAX_SECONDS
        self.ran_out = False

    def __call__(self, *_: object) -> bool:
        self.ran_out = time.thread_time() > self._deadline
        return self.ran_out


def _too_slow() -> Unreadable:
    return Unreadable(
        f"It is too deeply nested or too broken to parse within {MAX_SECONDS} s.",
        suggestion="Fix it, or exclude it in ai-notes.config.ts.",
    )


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
    """Each child that is code, with the comments and attributes directly above it."""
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
    comments = [text(node) for node in above if node.type.endswith("comment")]
    comments = [each for each in comments if each.startswith(("/**", "///"))] or comments
    return first_sentence(line for comment in comments for line in comment_lines(comment))


def signature(node: Node) -> str:
    """A declaration from its name up to its body."""
    name, body = node.child_by_field_name("name") or node, node.child_by_field_name("body")
    start = name.start_byte - node.start_byte
    end = (body.start_byte if body else node.end_byte) - node.start_byte
    return tidy((node.text or b"")[start:end].decode(errors="replace"))


def tidy(head: str) -> str:
    return one_line(head, 200).rstrip(":; ").replace("( ", "(").replace(", )", ")").replace(" )", ")")
