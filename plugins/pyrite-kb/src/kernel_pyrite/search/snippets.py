"""A short passage of a body, with the query's words marked."""

import re
from collections.abc import Iterable
from functools import lru_cache
from os.path import commonprefix

from kernel.kit.fulltext import stem, tokens
from kernel.kit.text import STOP_WORDS, UNSPACED, fold, split_identifiers, stem_words
from kernel_pyrite.search.query import Term

LENGTH = 160
_LEAD = 40
_MOST_MARKS, _MOST_SOUGHT = 6, 12
_PIECE = 20_000
OPENING_BYTES = _PIECE
"""How much of a body is worth reading at first, in a search for several words."""
_ASCII = bytes(range(128))
_MARKS = "\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0670"
_WORD = re.compile(rf"[{UNSPACED}]|\.NET\b|(?:[^\W_{UNSPACED}]++[{_MARKS}]*)+(?:(?<=\b\w)(?:\+\+|#))?")
_SPELLED = re.compile(r"(?<=^\w)plusplus$|(?<=^\w)sharp$|^dotnet$")


class Highlighter:
    def __init__(self, terms: Iterable[Term], language: str) -> None:
        terms, self._language = list(terms), language
        typed = [word for term in terms for word in (*term.stemmed(language), *term.parts)]
        meaningful = [word for word in typed if word not in STOP_WORDS] or typed
        self._stems = {stem(word) for word in meaningful}
        self._prefixes = tuple(term.words[-1] for term in terms if term.prefix)
        self._beginnings = tuple(dict.fromkeys(map(_beginning, [*meaningful, *self._prefixes])))
        self._plain = all(map(str.isascii, self._beginnings))
        self._verdicts: dict[str, bool] = {}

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
        if word not in self._verdicts:
            self._verdicts[word] = any(
                stem(each) in self._stems or each.startswith(self._prefixes)
                for each in _words_of(word, self._language)
            )
        return self._verdicts[word]

    def _marked(self, passage: str) -> str:
        candidates: Iterable[re.Match[str]] = _WORD.finditer(passage)
        if not _letters_beyond_ascii(passage):  # so a word can only match by how it begins
            places = self._places(passage, self._lowered(passage), self._beginnings, _MOST_MARKS)
            candidates = filter(None, (_WORD.match(passage, at) for at in sorted(places)))
        pieces, done, marks = [], 0, 0
        for word in candidates:
            if marks < _MOST_MARKS and word.start() >= done and self._matches(word[0]):
                marks += word[0].isascii() or len(word[0]) > 1
                pieces += [passage[done : word.start()], "<mark>", word[0], "</mark>"]
                done = word.end()
        return "".join([*pieces, passage[done:]]).replace("</mark><mark>", "")

    def best_place(self, body: str, start: int = 0, end: int | None = None) -> tuple[int, int]:
        """Where most of the words are close together, and how many. A long body is searched up to the first find."""
        end, sought = len(body) if end is None else end, self._beginnings[:_MOST_SOUGHT]
        step = _PIECE if sought[1:] else _PIECE // 8
        for begin in range(start, end, step):
            piece = body[begin : min(begin + step + 100, end)]
            places = self._places(piece, self._lowered(piece), sought, 3)
            if not places and (letters := _letters_beyond_ascii(piece)):
                bare = piece.translate({ord(letter): _bare(letter) for letter in letters})
                places = self._places(piece, self._lowered(bare), sought, 3)
            if places:
                reach = LENGTH - _LEAD
                held = {
                    at: len({b for p, b in places.items() if 0 <= p - at < reach}) for at in sorted(places)
                }
                best = max(held, key=held.__getitem__)
                return begin + best, held[best]
        return start, 0

    def _lowered(self, text: str) -> str:
        """At the same length. One dash in a text makes `lower` ten times slower, unless it is taken out first."""
        if self._plain:
            return text.encode("ascii", "replace").lower().decode()
        return text.replace("İ", "i").lower()

    def _places(self, text: str, folded: str, beginnings: Iterable[str], most: int) -> dict[int, str]:
        """The places of up to `most` words with each beginning."""
        places = {}
        for beginning in beginnings:
            at, found = -1, 0
            for _ in range(50):
                if found == most or (at := folded.find(beginning, at + 1)) < 0:
                    break
                inside = folded[at - 1 : at].isalnum() and folded[at - 1].isascii() and beginning.isascii()
                is_joint = text[at].isupper() and not text[at - 1 : at + 2].isupper()  # as in camelCase
                if (is_joint or not inside) and (word := _WORD.match(text, at)) and self._matches(word[0]):
                    places[at] = beginning
                    found += 1
        return places


def _letters_beyond_ascii(text: str) -> set[str]:
    if text.isascii():
        return set()
    return set(filter(str.isalnum, text.encode(errors="ignore").translate(None, _ASCII).decode()))


def _beginning(word: str) -> str:
    """What every form of the word begins with, as it is written in a text."""
    if spelled := _SPELLED.search(word):
        return word[: spelled.start()] + {"plusplus": "++", "sharp": "#", "dotnet": ".net"}[spelled[0]]
    shared = commonprefix([word, stem(word)])  # noqa: RUF071 (these are no paths)
    return shared[:-1] if len(shared) > 3 and shared[-1] in "eiy" else shared or word


@lru_cache(maxsize=8192)
def _words_of(word: str, language: str) -> list[str]:
    forms = dict.fromkeys([word, split_identifiers(word), stem_words(word, language)])
    return [token for form in forms for token in tokens(form)]


@lru_cache(maxsize=1024)
def _bare(character: str) -> str:
    return fold(character)[:1] or character
