"""Cut a text into the parts that are searched one by one: by symbol, by section, or else by length."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from kernel.kit.markdown import Markdown
from kernel_notes.source.kinds import is_markdown
from kernel_notes.source.syntax.base import Symbol, one_line

FEWEST_LINES, MOST_LINES = 8, 60
_FRONTMATTER = re.compile(r"(---|\+\+\+)[ \t]*\n.*?\n\1[ \t]*\n", re.DOTALL)
_UNDERLINED = re.compile(r"^(?P<title>\w.{0,200})\n(?P<mark>[=~^*#\"+-])(?P=mark){2,} *$", re.MULTILINE)
_ABOVE_A_DEFINITION = ("/", "*", "#", "@", "[")


class Part(NamedTuple):
    """Lines `start` to `end`, counted from 1, and the names of what they define."""

    start: int
    end: int
    names: str


def sections(path: str, text: str) -> list[Symbol]:
    """A document's sections. Each runs to the next heading of its level or above."""
    if is_markdown(path):
        skipped = head.end() if (head := _FRONTMATTER.match(text)) else 0
        found = [(each.level, each.text, skipped + each.start) for each in Markdown(text[skipped:]).headings]
    else:
        marks: dict[str, int] = {}
        found = [
            (marks.setdefault(each["mark"], len(marks)), each["title"], each.start())
            for each in _UNDERLINED.finditer(text)
        ]
    starts = [0, *accumulate(len(line) + 1 for line in text.rstrip("\n").split("\n"))]
    symbols: list[Symbol] = []
    around: list[tuple[int, int]] = []
    for level, title, offset in found:
        line = bisect_right(starts, offset)
        while around and around[-1][0] >= level:
            place = around.pop()[1]
            symbols[place] = symbols[place]._replace(end=line - 1)
        around.append((level, len(symbols)))
        symbols.append(Symbol(one_line(title, 120), "section", line, line, len(starts) - 1))
    return symbols


def parts_of(lines: Sequence[str], symbols: Sequence[Symbol]) -> Iterator[Part]:
    """Parts that cover every line. Short definitions share one, and a long one has several."""
    starts, names = [1], [list[str]()]
    for symbol in symbols:
        start = symbol.start
        while symbol.kind != "section" and start > starts[-1] and _is_comment_or_attribute(lines, start - 1):
            start -= 1
        if start - starts[-1] >= FEWEST_LINES and symbol.end > symbol.start:
            starts.append(start)
            names.append([])
        names[-1].append(symbol.name)
    for (start, following), named in zip(pairwise([*starts, len(lines) + 1]), names, strict=True):
        count = (following - start - 1) // MOST_LINES + 1
        cuts = [start + (following - start) * step // count for step in range(count + 1)] if count else []
        yield from (Part(first, after - 1, " ".join(named[:20])) for first, after in pairwise(cuts))


def _is_comment_or_attribute(lines: Sequence[str], line: int) -> bool:
    return line <= len(lines) and lines[line - 1].lstrip().startswith(_ABOVE_A_DEFINITION)


def enclosing(symbols: Sequence[Symbol], line: int) -> Symbol | None:
    """The innermost of the symbols that hold a line."""
    return next((each for each in reversed(symbols) if each.start <= line <= each.end), None)
