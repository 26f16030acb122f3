"""A short passage of a body, with the query's words marked."""

import re
from collections.abc import Iterable
from functools import lru_cache
from os.path import commonprefix

from kernel.kit.text import STOP_WORDS, fold
from kernel_pyrite.search.analysis import UNSPACED, stem, words
from kernel_pyrite.search.query import Term

LENGTH = 160
_LEAD = 40
_MOST_MARKS = 6
_WORD = re.compile(rf"[{UNSPACED}]|\.NET\b|[^\W_{UNSPACED}]+(?:(?<=\b\w)(?:\+\+|#))?")
_SPELLED = re.compile(r"(?<=^\w)plusplus$|(?<=^\w)sharp$|^dotnet$")


class Highlighter:
    def __init__(self, terms: Iterable[Term]) -> None:
        terms = list(terms)
        typed = [word for term in terms for word in term.words]
        telling = [word for word in typed if word not in STOP_WORDS] or typed
        self._stems = {stem(word) for word in telling}
        self._prefixes = tuple(term.words[-1] for term in terms if term.prefix)
        self._beginnings = tuple(dict.fromkeys(map(_beginning, telling)))[:12]

    def snippet(self, body: str, first: int | None = None, earliest: int = 0) -> str:
        """The text around the place `first`, from `earliest` on."""
        first = self.best_place(body)[0] if first is None else first
        start = max(first - _LEAD, earliest)
        if start > earliest and (space := body.find(" ", start, first)) >= 0:
            start = space + 1
        end = start + LENGTH
        if end < len(body) and (space := body.rfind(" ", end - 25, end)) > 0:
            end = space
        passage = self._marked(" ".join(body[start:end].split()))
        return ("..." if start else "") + passage + ("..." if end < len(body) else "")

    def _matches(self, word: str) -> bool:
        return any(stem(each) in self._stems or each.startswith(self._prefixes) for each in _words_of(word))

    def _marked(self, passage: str) -> str:
        marks = 0

        def mark(word: re.Match[str]) -> str:
            nonlocal marks
            if marks >= _MOST_MARKS or not self._matches(word[0]):
                return word[0]
            marks += word[0].isascii() or len(word[0]) > 1
            return f"<mark>{word[0]}</mark>"

        return _WORD.sub(mark, passage).replace("</mark><mark>", "")

    def best_place(self, body: str, start: int = 0, end: int | None = None) -> tuple[int, int]:
        """Where most of the words stand together, and how many. A long body is searched up to the first find."""
        end = len(body) if end is None else end
        for begin in range(start, end, 20_000):
            piece = body[begin : min(begin + 20_100, end)]
            places = self._places(piece, piece.replace("İ", "i").lower())
            if not places and not piece.isascii():
                places = self._places(piece, re.sub(r"[^\x00-\x7f]", lambda c: _bare(c[0]), piece).lower())
            if places:
                reach = LENGTH - _LEAD
                held = {
                    at: len({b for p, b in places.items() if 0 <= p - at < reach}) for at in sorted(places)
                }
                best = max(held, key=held.__getitem__)
                return begin + best, held[best]
        return start, 0

    def _places(self, text: str, folded: str) -> dict[int, str]:
        places = {}
        for beginning in self._beginnings:
            at, found = -1, 0
            for _ in range(50):
                if found == 3 or (at := folded.find(beginning, at + 1)) < 0:
                    break
                inside = beginning.isascii() and folded[at - 1 : at].isalnum() and folded[at - 1].isascii()
                if not inside and (word := _WORD.match(text, at)) and self._matches(word[0]):
                    places[at] = beginning
                    found += 1
        return places


def _beginning(word: str) -> str:
    """What every form of the word begins with, as it stands in a text."""
    if spelled := _SPELLED.search(word):
        return word[: spelled.start()] + {"plusplus": "++", "sharp": "#", "dotnet": ".net"}[spelled[0]]
    shared = commonprefix([word, stem(word)])  # noqa: RUF071 (these are no paths)
    return shared[:-1] if len(shared) > 3 and shared[-1] in "eiy" else shared or word


@lru_cache(maxsize=8192)
def _words_of(word: str) -> list[str]:
    return [word.lower()] if word.isascii() and word.isalnum() else words(word)


@lru_cache(maxsize=1024)
def _bare(character: str) -> str:
    return fold(character)[:1] or character
