"""Read one source file: its language's facts, and the comments and calls that all languages share."""

import re
from collections.abc import Iterator, Sequence

from tree_sitter import Node

from kernel import Unreadable
from kernel_notes.source.syntax.base import (
    Facts,
    Language,
    Symbol,
    capture,
    comment_lines,
    line_finder,
    line_of,
    one_line,
    parse,
    text,
)
from kernel_notes.source.syntax.definitions import definitions
from kernel_notes.source.syntax.guards import checks

_MARKS = {
    "invariants": "INVARIANTS?|CONTRACT|ASSERT|REQUIRES|ENSURES",
    "importantDecisions": "NOTE|DECISION|WHY|REASON|RATIONALE|ADR",
    "knownPitfalls": "TODO|FIXME|HACK",
}
# In capitals a mark counts anywhere. In any other case it must open the line, as a label.
_MARKED = {
    section: re.compile(rf"\b(?:{words})\b|^(?i:(?:{words})(?:\([^)]*\))?:|@(?:{words})\b)")
    for section, words in _MARKS.items()
}
_ANY_MARK = re.compile("|".join(_MARKS.values()).lower())
_URL = re.compile(r"""["'`](https?://[^\s"'`]+|/[^\s"'`]*)""")
_CALLER = re.compile(
    r"(?:\b(?:fetch|axios|ky|got|urlopen|NewRequest\w*|URI\.create|new URL)"
    r"|\b(?:axios|ky|got|requests|httpx|https?|reqwest|ureq|\w*(?:[cC]lient|[sS]ession|Template)|api)"
    r"(?:\.|::)(?:blocking::)?(?i:get|post|put|patch|delete|head|request)\w*)"
    r"(?:<[^()]*>)?\((?:[^()]*,)?\s*f?$"
)


def read_facts(language: Language, source: str, call_texts: Sequence[str] = ()) -> tuple[Facts, list[Symbol]]:
    try:
        code = language.code(source).encode()
        root = parse(language, code)
        found = capture(language, root)
        facts, symbols = language.extract(root, found), [each.symbol for each in definitions(found)]
    except Unreadable as error:
        return Facts(problem=str(error)), []
    comments = found.get("comment", [])
    facts.remarks = list(dict.fromkeys(_remarks(comments)))
    # Rust keeps a file's tests at its end, and their assertions are not the file's.
    tests = re.search(rb"#\[(?:\w+::)?test\b", code) if facts.own_tests else None
    facts.checks = checks(found, tests.start() if tests else len(code))
    bare = without_comments(code, comments)
    facts.env = sorted(
        {name or "(computed)" for name in re.findall(language.env, bare)} if language.env else ()
    )
    urls = (
        url for url in _URL.finditer(bare) if _CALLER.search(bare[max(url.start() - 80, 0) : url.start()])
    )
    # A URL's password and query are often secrets, and notes get committed.
    facts.calls = sorted({one_line(re.sub(r"(?<=//)[^/]*@|\?.*", "", url[1]), 120) for url in urls})
    facts.calls += [each for each in call_texts if each in bare]
    find_line = line_finder(language, source)
    if language.origins:
        facts.imports = [each._replace(line=find_line(each.line)) for each in facts.imports]
        symbols = [each.moved(find_line) for each in symbols]
    if line := first_error(root):
        facts.problem = f"Line {find_line(line)} cannot be parsed. The rest was read."
    return facts, symbols


def without_comments(code: bytes, comments: Sequence[Node]) -> str:
    """The code with each comment blanked, so that lines keep their numbers."""
    pieces, position = [], 0
    for node in comments:
        if node.start_byte >= position:
            line_ends = b"\n" * code.count(b"\n", node.start_byte, node.end_byte)
            pieces += [code[position : node.start_byte], line_ends]
            position = node.end_byte
    return b"".join([*pieces, code[position:]]).decode(errors="replace")


def first_error(root: Node) -> int:
    """The line where parsing first went wrong, or 0."""
    if not root.has_error:
        return 0
    node = root
    while inner := next((child for child in node.children if child.has_error), None):
        node = inner
    return line_of(node)


def _remarks(comments: Sequence[Node]) -> Iterator[tuple[str, str]]:
    for block in _blocks(comments):
        whole = "".join(block).lower()
        if not _ANY_MARK.search(whole) or "merchantability" in whole:  # a licence speaks of CONTRACT too
            continue
        lines = [line for comment in block for line in comment_lines(comment)]
        for number, line in enumerate(lines):
            for section, marked in _MARKED.items():
                if marked.search(line):
                    yield section, _sentence(lines[number : number + 6])


def _blocks(comments: Sequence[Node]) -> list[list[str]]:
    """Comments on consecutive lines and in one column are one text."""
    blocks: list[list[str]] = []
    expected = None
    for node in comments:
        row, column = node.start_point
        if (row, column) != expected:
            blocks.append([])
        blocks[-1].append(text(node))
        expected = (row + 1, column)
    return blocks


def _sentence(lines: list[str]) -> str:
    kept = lines[:1]
    for line in lines[1:]:
        ended = kept[-1].endswith((".", "!", "?")) or not line or line.startswith("@")
        runs_on = line[:1].islower() or len(kept[-1]) > 60 or kept[-1].endswith((":", ","))
        if ended or not runs_on or any(marked.search(line) for marked in _MARKED.values()):
            break
        kept.append(line)
    return one_line(" ".join(kept))
