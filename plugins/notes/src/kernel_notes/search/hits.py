"""Where in a file a topic matched, and why the file was chosen."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from kernel.kit.fulltext import prepare, tokens
from kernel.kit.text import excerpt, listed, stem, stem_start, terms
from kernel_notes.index.cache import name_key
from kernel_notes.search.ranking import Ranking
from kernel_notes.search.signals import Passage
from kernel_notes.source.parts import enclosing
from kernel_notes.source.syntax.definitions import FUNCTIONS

_WIDTH = 160


class Hit(NamedTuple):
    """`symbol` is the definition or the section that holds the line. `around` adds the lines next to it."""

    line: int
    symbol: str
    text: str
    around: str


def hits_in(ranking: Ranking, path: str, most: int) -> list[Hit]:
    """The best lines of a file, each from another symbol or section. There is at least one."""
    lines, symbols = ranking.view.text(path).split("\n"), ranking.view.symbols(path)
    wanted, found = " ".join(ranking.topic.typed[word] for word in ranking.signals.words), dict[object, Hit]()

    def shown(line: str) -> str:
        return line.rstrip() if len(line) <= _WIDTH else excerpt(line[:20_000], wanted, _WIDTH)

    for line in _best_lines(ranking, path, lines):
        symbol = enclosing(symbols, line)
        around = "\n".join(map(shown, lines[max(line - 2, 0) : line + 2])).strip("\n")
        hit = Hit(line, symbol.full_name if symbol else "", shown(lines[line - 1].strip()), around)
        found.setdefault(symbol, hit)
        if len(found) == most:
            break
    return list(found.values())


def _best_lines(ranking: Ranking, path: str, lines: list[str]) -> Iterator[int]:
    symbols, defined = ranking.view.symbols(path), _defining_lines(ranking, path)
    sure = [named.line] if (named := ranking.signals.named.get(path)) else []
    # A traceback is often of another version, whose lines have moved since. Its names have not.
    at = enclosing(symbols, sure[0]) if sure else None
    is_still_there = at and at.kind in FUNCTIONS and at.name in ranking.topic.identifiers
    sure = defined[:2] if defined and not is_still_there else sure + defined[:2]
    yield from (sure := [line for line in sure if 0 < line <= len(lines)])
    passages = ranking.passages([path])[path][:5]
    found = [_best_line(ranking, lines, each) for each in passages if each.score > passages[0].score / 2]
    # A line outside any definition is usually an import, so it comes last.
    yield from sorted(found, key=lambda line: not enclosing(symbols, line))
    if not (sure or passages):  # it was found by its path or its history
        yield next((each.line for each in symbols), 1)


def _defining_lines(ranking: Ranking, path: str) -> list[int]:
    """The lines that define a name of the topic, the likeliest first."""
    names, scored = ranking.topic.names, []
    wanted = {name_key(name): name for name, files in ranking.signals.defining.items() if path in files}
    for each in ranking.view.symbols(path):
        if (name := wanted.get(name_key(each.name))) and names[name] >= 0.5:
            is_member = bool(each.owner) and not each.is_constructor
            score = names[name] + (each.name == name) / 10 + (each.owner in names) / 5 + is_member / 20
            scored.append((score, each.line))
    return [line for _, line in sorted(scored, key=lambda each: -each[0])]


def _best_line(ranking: Ranking, lines: list[str], passage: Passage) -> int:
    words, rarity = ranking.signals.words, ranking.signals.rarity
    openings = list(map(stem_start, words))  # a line with none of these need not be analysed

    def worth(line: int) -> float:
        text = lines[line - 1][:1000]
        if text.isascii() and not any(map(text.lower().__contains__, openings)):
            return 0
        held = words.keys() & map(stem, terms(text) if text.isascii() else tokens(prepare(text)))
        return math.fsum(words[word] * rarity[word] for word in held)  # the same in any order

    # The file may have been cut short since it was indexed.
    return max(range(passage.start, min(passage.end, len(lines)) + 1), key=worth, default=1)


def reasons(ranking: Ranking, path: str) -> str:
    signals, topic = ranking.signals, ranking.topic
    found = []
    if named := signals.named.get(path):
        found.append(f"in the traceback, at line {named.line}" if named.line else "the topic names it")
    defined = [name for name, files in signals.defining.items() if path in files and topic.names[name] >= 0.5]
    if defined:
        found.append(f"defines {listed(defined, 2)}")
    if signals.quotes.get(path, 0) > 0.3:
        found.append("holds the quoted message")
    if held := signals.words_of(path):
        found.append(f"has {', '.join(topic.typed[word] for word in held[:4])}")
    elif path in signals.path:
        found.append("its path matches")
    like = [place for place in list(signals.commits)[:10] if path in ranking.view.past.files[place]]
    if like or not found:
        found.append(f"changed by {len(like) or 'a'} similar commit{'s' * (len(like) > 1)}")
    return "; ".join(found)
