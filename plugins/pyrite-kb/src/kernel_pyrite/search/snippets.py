"""A short passage of a body, with the query's words marked.

Texts and places are in UTF-8 bytes, so that a long body is read a piece at a time and most pieces are never decoded.
"""

import re
from collections.abc import Iterable
from functools import lru_cache
from os.path import commonprefix
from typing import AnyStr

from kernel.kit.fulltext import stem, tokens
from kernel.kit.text import STOP_WORDS, UNSPACED, fold, split_identifiers, stem_words
from kernel_pyrite.index.catalog import Utf8
from kernel_pyrite.search.query import Term

_LENGTH, _LEAD = 160, 40
_MOST_MARKS, _MOST_SOUGHT, _MOST_TRIES = 6, 12, 400
_PIECE, _FIRST_PIECE_FOR_ONE_WORD = 20_000, 2500
_LONGEST_WORD, _LONGEST_CHARACTER = 100, 4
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
        sought = self._beginnings[:_MOST_SOUGHT]
        self._in_ascii = [each.encode() for each in sought] if all(map(str.isascii, sought)) else []
        self._verdicts: dict[str, bool] = {}

    def snippet(self, text: Utf8, first: int | None = None, earliest: int = 0) -> str:
        """The text around the place `first`, from `earliest` on."""
        first = self.best_place(text)[0] if first is None else first
        begin = max(first - _LONGEST_CHARACTER * (_LEAD + 2), earliest)
        before = text[begin:first].decode(errors="ignore")
        around = before + text[first : first + _LONGEST_CHARACTER * (_LENGTH + 2)].decode(errors="ignore")
        start = max(len(before) - _LEAD, 0)
        if start and (space := before.find(" ", start)) >= 0:
            start = space + 1
        end = start + _LENGTH
        if end < len(around) and (space := around.rfind(" ", end - 25, end)) > 0:
            end = space
        passage = self._marked(" ".join(around[start:end].split()))
        return ("..." if begin or start else "") + passage + ("..." if end < len(around) else "")

    def best_place(self, text: Utf8, start: int = 0, end: int | None = None) -> tuple[int, int]:
        """Where most of the words are close together, and how many. A long text is searched up to the first find."""
        most = _PIECE if self._in_ascii else 3 * _PIECE  # other scripts take up to three bytes a letter
        begin, end = start, len(text) if end is None else end
        size = most if self._beginnings[1:] else _FIRST_PIECE_FOR_ONE_WORD
        while begin < end and self._beginnings:
            piece = text[begin : min(begin + size + _LONGEST_WORD, end)]
            space = piece.find(b" ", size)  # cut there, or half of a word might match
            place, held = self._best_in(piece[:space] if space > 0 else piece)
            if held:
                return begin + place, held
            begin, size = begin + max(space, size), min(2 * size, most)
        return start, 0

    def _best_in(self, piece: bytes) -> tuple[int, int]:
        if self._in_ascii and (places := self._places(piece, piece.lower(), self._in_ascii)):
            return _densest(places)
        letters = _letters_beyond_ascii(piece)
        if self._in_ascii and not letters:
            return 0, 0
        text, sought = piece.decode(errors="surrogateescape"), self._beginnings[:_MOST_SOUGHT]
        found = {} if self._in_ascii else self._places(text, _lowered(text), sought)
        if letters and not found:
            without_accents = text.translate({ord(letter): _bare(letter) for letter in letters})
            found = self._places(text, _lowered(without_accents), sought)
        place, held = _densest(found)
        return len(text[:place].encode(errors="surrogateescape")), held

    def _places(
        self, text: AnyStr, lowered: AnyStr, beginnings: Iterable[AnyStr], most: int = 3
    ) -> dict[int, AnyStr]:
        """The places of up to `most` words with each beginning."""
        places = {}
        for beginning in beginnings:
            at, found = -1, 0
            for _ in range(_MOST_TRIES):
                if found == most or (at := lowered.find(beginning, at + 1)) < 0:
                    break
                before = lowered[at - 1 : at]
                if before.isalnum() and before.isascii() and beginning.isascii() and not _is_joint(text, at):
                    continue
                rest = text[at : at + _LONGEST_WORD]
                word = _WORD.match(rest if isinstance(rest, str) else rest.decode(errors="ignore"))
                if word and self._matches(word[0]):
                    places[at] = beginning
                    found += 1
        return places

    def _matches(self, word: str) -> bool:
        if word not in self._verdicts:
            self._verdicts[word] = any(
                stem(each) in self._stems or each.startswith(self._prefixes)
                for each in _words_of(word, self._language)
            )
        return self._verdicts[word]

    def _marked(self, passage: str) -> str:
        candidates: Iterable[re.Match[str]] = _WORD.finditer(passage)
        if not _letters_beyond_ascii(passage.encode()):  # so a word can only match by how it begins
            places = self._places(passage, _lowered(passage), self._beginnings, _MOST_MARKS)
            candidates = filter(None, (_WORD.match(passage, at) for at in sorted(places)))
        pieces, done, marks = [], 0, 0
        for word in candidates:
            if marks < _MOST_MARKS and word.start() >= done and self._matches(word[0]):
                marks += word[0].isascii() or len(word[0]) > 1
                pieces += [passage[done : word.start()], "<mark>", word[0], "</mark>"]
                done = word.end()
        return "".join([*pieces, passage[done:]]).replace("</mark><mark>", "")


def _densest(places: dict[int, AnyStr]) -> tuple[int, int]:
    """The first place from which a snippet would show the most of the words, and how many."""
    best, most, ordered = 0, 0, sorted(places)
    for number, place in enumerate(ordered):
        held = len({places[each] for each in ordered[number:] if each - place < _LENGTH - _LEAD})
        if held > most:
            best, most = place, held
    return best, most


def _is_joint(text: str | bytes, place: int) -> bool:
    """Whether a part of a word in camelCase begins here."""
    return text[place : place + 1].isupper() and not text[place - 1 : place + 2].isupper()


def _lowered(text: str) -> str:
    """In lower case, at the same length."""
    return text.replace("İ", "i").lower()


def _letters_beyond_ascii(text: bytes) -> set[str]:
    if text.isascii():
        return set()
    return set(filter(str.isalnum, set(text.translate(None, _ASCII).decode(errors="ignore"))))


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
