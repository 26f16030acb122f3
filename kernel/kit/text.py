"""Words, folding and ranking, for collections small enough to read whole at each search."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

__all__ = ["STOP_WORDS", "coverage", "excerpt", "fold", "printable", "rank", "split_identifiers", "words"]

STOP_WORDS = frozenset(
    re.findall(
        r"\w+",
        """a about an and any are as at be been but by can could did do does for from had has have how i if in
        into is it its of on or our should so than that the their then there these they this those to was we
        were what when where which who why will with would you""",
    )
)
_CJK = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_WORD = re.compile(rf"[{_CJK}]+|[^\W_{_CJK}]+(?:\+\+|#(?!\w))?")
_UNACCENTED = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "æ": "ae", "œ": "oe", "ı": "i"})


def fold(text: str) -> str:
    """`text` without letter case or accents, for comparing."""
    if text.isascii():
        return text.lower()
    bare = re.sub(r"[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text.casefold()))
    return unicodedata.normalize("NFC", bare).translate(_UNACCENTED)


def printable(text: str) -> str:
    """`text` as it can be stored or sent: each half of a character, or byte that was no UTF-8, becomes U+FFFD."""
    return text if text.isascii() else re.sub("[\ud800-\udfff]", "\ufffd", text)


def split_identifiers(text: str) -> str:
    """`text` with a space at each joint of camelCase and snake_case."""
    return re.sub(r"_|(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", text)


def words(text: str) -> list[str]:
    """The folded words of `text`. `C++` and `C#` are words, and CJK gives each pair of characters."""
    found: list[str] = []
    for word in _WORD.findall(fold(text)):
        if len(word) > 2 and re.match(f"[{_CJK}]", word):
            found.extend(word[start : start + 2] for start in range(len(word) - 1))
        else:
            found.append(word)
    return found


def _stem(word: str) -> str:
    return re.sub(r"(?<=\w{3})(?:ies|ied|y?ing|ed|es|(?<!s)s|e|y)$", "", word)


def _wanted(query: str) -> set[str]:
    typed = words(query)
    return {_stem(word) for word in [word for word in typed if word not in STOP_WORDS] or typed}


def coverage(query: str, text: str) -> float:
    """The share of the query's words that `text` holds, from 0 to 1."""
    wanted = _wanted(query)
    return len(wanted & {_stem(word) for word in words(text)}) / len(wanted) if wanted else 0.0


def rank(query: str, texts: Sequence[str]) -> list[int]:
    """The positions of the texts that match: those with the most of the query's words first, then by BM25."""
    wanted = _wanted(query)
    if not wanted:
        return []
    holding = re.compile("|".join(map(re.escape, wanted)))
    counts = {
        position: Counter(
            stem for word in words(text) if holding.match(word) and (stem := _stem(word)) in wanted
        )
        for position, text in enumerate(texts)
        if holding.search(fold(text))
    }
    spread = Counter(stem for found in counts.values() for stem in found)
    average = sum(map(len, texts)) / max(len(texts), 1) or 1

    def score(position: int) -> tuple[int, float]:
        damping = 1.2 * (0.25 + 0.75 * len(texts[position]) / average)
        found = counts[position]
        return len(found), sum(
            math.log(1 + len(texts) / spread[s]) * n / (n + damping) for s, n in found.items()
        )

    return sorted((position for position, found in counts.items() if found), key=score, reverse=True)


def excerpt(text: str, query: str = "", length: int = 160) -> str:
    """One line of about `length` characters from `text`, around the first of the query's words."""
    line, wanted = " ".join(text.split()), _wanted(query)
    places = (
        (m.start() for m in _WORD.finditer(line) if any(_stem(w) in wanted for w in words(m[0])))
        if wanted
        else ()
    )
    start = max(next(iter(places), 0) - length // 4, 0) if len(line) > length else 0
    start = line.rfind(" ", max(start - 20, 0), start) + 1 or (start if start > 20 else 0)
    return ("…" if start else "") + line[start : start + length] + ("…" if start + length < len(line) else "")
