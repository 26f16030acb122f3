"""Words: how text is folded, split and stemmed for every search, and ranking for small collections."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

import Stemmer  # type: ignore[import-not-found]

__all__ = [
    *(
        "STOP_WORDS",
        "UNSPACED",
        "coverage",
        "excerpt",
        "fold",
        "headline",
        "identifiers",
        "is_boilerplate",
        "printable",
    ),
    *("listed", "query_words", "rank", "split_identifiers", "stem", "stem_start", "stem_words"),
    *("stemmer_for", "terms", "words"),
]

STOP_WORDS = frozenset(
    re.findall(
        r"\w+",
        """a about an and any are as at be been but by can could did do does for from had has have how i if in
        into is it its of on or our should so than that the their then there these they this those to was we
        were what when where which who why will with would you""",
    )
)
UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003ffff"
"""The characters of scripts that put no spaces between words, as ranges for a regular expression."""
_WORD = re.compile(rf"[{UNSPACED}]+|[^\W_{UNSPACED}]+(?:\+\+|#(?!\w))?")
_UNSPACED = re.compile(f"[{UNSPACED}]")
# Accents, then the vowel marks that Hebrew and Arabic may write or leave out.
_OPTIONAL_MARKS = re.compile(
    "[\u0300-\u036f\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7\u0640\u064b-\u065f\u0670]"
)
_UNACCENTED = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "æ": "ae", "œ": "oe", "ı": "i"})
# It begins with the capital, so that a scan can skip to one.
_JOINT = re.compile(r"[A-Z](?:(?<=[a-z0-9].)|(?<=[A-Z].)(?=[a-z]{2}))")
_IDENTIFIER = re.compile(r"\w*")
_LONGEST_IDENTIFIER = 100
_BOILERPLATE = re.compile(
    r"[-*] \[[ x]\] |_no response_$"
    r"|(?:#+ |\*\*)(?:(?:\S+ ){0,3}\S+$|.*\?[* ]*$|(?:steps to|how to repro|please|i have|describe) )"
    r"|[-* ]*(?:[\w.*`-]+ ){0,3}(?:versions?|os|platform|operating system|browser)(?: \w+){0,2}[*`]*:"
    r"|(?:hi|hello|hey|dear)\b[\w ]{0,20}[,.!]*$|(?:first of all,? )?(?:many )?(?:thanks|thank you)\b[^.!]{0,80}[.!]*$",
    re.IGNORECASE,
)
_LATIN, _CYRILLIC = "A-Za-z\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u024f\u1e00-\u1eff", "\u0400-\u04ff"
_ARABIC, _DEVANAGARI = "\u0620-\u065f\u0670-\u06d3", "\u0900-\u0963"
# The letters of each script, and the language whose stemmer its words get unless another is asked for.
_SCRIPTS = {
    _CYRILLIC: "russian",
    "\u0386\u0388-\u03ff": "greek",
    _ARABIC: "arabic",
    _DEVANAGARI: "hindi",
    "\u0531-\u0556\u0561-\u0587": "armenian",
    "\u0b80-\u0bd7": "tamil",
}
_OTHER_SCRIPTS = {
    "serbian": (_LATIN, _CYRILLIC),
    "persian": (_ARABIC,),
    "nepali": (_DEVANAGARI,),
    "yiddish": ("\u05b0-\u05bd\u05bf-\u05c2\u05d0-\u05f2",),
}
# The ISO 639 codes that are not the first two letters of the name, or that several names begin with.
_CODES = {
    "ar": "arabic", "cs": "czech", "de": "german", "el": "greek", "eo": "esperanto", "es": "spanish",
    "et": "estonian", "eu": "basque", "fa": "persian", "ga": "irish", "hy": "armenian", "id": "indonesian",
    "lt": "lithuanian", "nb": "norwegian", "nl": "dutch", "nn": "norwegian", "pl": "polish", "pt": "portuguese",
    "sr": "serbian", "sv": "swedish", "tr": "turkish",
}  # fmt: skip


def fold(text: str) -> str:
    """`text` without letter case, accents or optional vowel marks, for comparing."""
    if text.isascii():
        return text.lower()
    bare = _OPTIONAL_MARKS.sub("", unicodedata.normalize("NFKD", text.casefold()))
    return unicodedata.normalize("NFC", bare).translate(_UNACCENTED)


def printable(text: str) -> str:
    """`text` as it can be stored or sent: each half of a character, or byte that was no UTF-8, becomes U+FFFD."""
    try:
        text.encode()  # far quicker than a search
    except UnicodeEncodeError:
        return re.sub("[\ud800-\udfff]", "\ufffd", text)
    return text


def listed(names: Sequence[str], most: int) -> str:
    """The first `most` names, and a count of the rest: `a, b and 3 more`."""
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def is_boilerplate(line: str) -> bool:
    """Whether a line of a report is its form's or a courtesy: a checkbox, a heading, a version or a greeting."""
    return bool(_BOILERPLATE.match(line[:300].strip()))


def headline(text: str, length: int = 300) -> str:
    """The line that says what a report is about: the first that is no boilerplate, label or part of a traceback."""
    lines = [line for line in text.strip().splitlines()[:300] if line.strip()]
    prose = (line for line in lines if line[0] not in " \t<`" and not line.rstrip("* ").endswith(":"))
    said = (line for line in prose if not is_boilerplate(line) and len(line.strip("#* ").split()) > 1)
    return next(said, "".join(lines[:1]))[:length]


def split_identifiers(text: str) -> str:
    """`text` with a space at each joint of camelCase and snake_case."""
    return _JOINT.sub(lambda joint: f" {joint[0]}", text).replace("_", " ")  # a template is far slower


def identifiers(text: str) -> list[str]:
    """The camelCase words of `text`."""
    found, end = [], 0
    for joint in _JOINT.finditer(text):
        if (start := joint.start()) >= end:
            before = _IDENTIFIER.match(text[max(start - _LONGEST_IDENTIFIER, 0) : start][::-1])
            after = _IDENTIFIER.match(text, start)
            assert before and after
            found.append(before[0][::-1] + after[0])
            end = after.end()
    return [word for word in found if len(word) <= _LONGEST_IDENTIFIER]


def words(text: str) -> list[str]:
    """The folded words of `text`. `C++` and `C#` are words, and CJK gives each pair of characters."""
    found: list[str] = []
    for word in _WORD.findall(fold(text)):
        if len(word) > 2 and _UNSPACED.match(word):
            found.extend(word[start : start + 2] for start in range(len(word) - 1))
        else:
            found.append(word)
    return found


def terms(text: str) -> list[str]:
    """The words by which `text` can be found: its own, and the parts of its identifiers."""
    return words(" ".join([text, *map(split_identifiers, identifiers(text))]))


def query_words(query: str) -> list[str]:
    """The words to look for, each once. Stop words are left out, unless there are no others."""
    typed = list(dict.fromkeys(words(query)))
    return [word for word in typed if word not in STOP_WORDS] or typed


@lru_cache(maxsize=100_000)
def stem(word: str) -> str:
    """The English stem of a folded word."""
    return str(Stemmer.Stemmer("english", 0).stemWord(word))  # threads cannot share a stemmer


def stem_start(stemmed: str) -> str:
    """What every word with this English stem begins with. The last two letters may differ, as in `dying` and `die`."""
    return stemmed[:-2] or stemmed[:1]


def stemmer_for(language: str) -> str | None:
    """The stemmer of a language, given as `German`, `de` or `de-CH`. None if there is none."""
    asked = re.split(r"[-_ ]", language.strip().lower())[0]
    asked = _CODES.get(asked, asked)
    return next((str(name) for name in Stemmer.algorithms() if asked in (name, name[:2])), None)


def stem_words(text: str, language: str = "english") -> str:
    """`text` with its words stemmed, except English ones, which an index stems itself.

    `language` is a stemmer's name, and applies to its own script. Other scripts choose their own, so that Cyrillic is
    taken for Russian. Fold the text afterwards, since stemmers need the accents.
    """
    if language == "english" and text.isascii():
        return text
    word, scripts = _scripts_of(language)
    if not word.search(text):
        return text
    return word.sub(lambda found: _stem_in(found[0], scripts), unicodedata.normalize("NFC", text))


@lru_cache(maxsize=64)
def _scripts_of(language: str) -> tuple[re.Pattern[str], tuple[tuple[re.Pattern[str], str], ...]]:
    """The pattern of a word that is stemmed, and each script's pattern and stemmer."""
    own = () if language in ("english", *_SCRIPTS.values()) else _OTHER_SCRIPTS.get(language, (_LATIN,))
    stemmers = _SCRIPTS | dict.fromkeys(own, language)
    letters = "".join(stemmers)
    scripts = tuple((re.compile(f"[{script}]"), name) for script, name in stemmers.items())
    return re.compile(f"[{letters}][{letters}\u0300-\u036f]*"), scripts


@lru_cache(maxsize=100_000)
def _stem_in(word: str, scripts: tuple[tuple[re.Pattern[str], str], ...]) -> str:
    language = next(name for script, name in scripts if script.match(word))
    bare = _OPTIONAL_MARKS.sub("", word.lower())
    stemmed = str(Stemmer.Stemmer(language, 0).stemWord(bare))
    return word if stemmed in (bare, "") else stemmed


@lru_cache(maxsize=20_000)
def _stems_in(text: str) -> Counter[str]:
    return Counter(map(stem, terms(text)))


def coverage(query: str, text: str) -> float:
    """The share of the query's words that `text` holds, from 0 to 1."""
    wanted = set(map(stem, query_words(query)))
    return len(wanted.intersection(map(stem, terms(text)))) / len(wanted) if wanted else 0.0


def rank(query: str, texts: Sequence[str]) -> list[int]:
    """The positions of the texts that match: those with the most of the query's words first, then by BM25."""
    wanted = set(map(stem, query_words(query)))
    beginnings = re.compile("|".join(re.escape(stem_start(each)) for each in wanted))
    counts = {
        position: {each: count for each in wanted if (count := _stems_in(text)[each])}
        for position, text in enumerate(texts)
        if wanted and beginnings.search(fold(text))
    }
    spread = Counter(each for found in counts.values() for each in found)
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
    line, wanted = " ".join(text.split()), set(map(stem, query_words(query)))
    found = _WORD.finditer(line) if wanted else ()
    places = (word.start() for word in found if not wanted.isdisjoint(map(stem, terms(word[0]))))
    start = max(next(places, 0) - length // 4, 0) if len(line) > length else 0
    start = line.rfind(" ", max(start - 20, 0), start) + 1 or (start if start > 20 else 0)
    return ("…" if start else "") + line[start : start + length] + ("…" if start + length < len(line) else "")
