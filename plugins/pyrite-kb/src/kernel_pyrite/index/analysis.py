"""Text to terms, the same way for entries and for queries."""

import re
import unicodedata
from functools import lru_cache

from tantivy import Filter, TextAnalyzer, TextAnalyzerBuilder, Tokenizer

from kernel.kit.text import fold

UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003ffff"
"""Scripts that do not put spaces between words. Each character is a term, and a word is a phrase of them."""
_NOT_ASCII = re.compile(r"[^\x00-\x7f][^\x00-\x7f]*")  # with +, the scan would not skip ahead
_CHARACTER = re.compile(f"[{UNSPACED}]")
# Each begins with a literal, which lets the scan skip ahead.
_SYMBOLS = (
    (re.compile(r"\+\+(?<=\b[A-Za-z]\+\+)"), "plusplus "),
    (re.compile(r"#(?<=\b[A-Za-z]#)(?![A-Za-z_])"), "sharp "),
    (re.compile(r"\.(?:NET\b|[Nn]et\b(?<!\w\.[Nn]et))"), " dotnet"),
)
_LONGEST_TERM = 200


def _analyzer() -> TextAnalyzerBuilder:
    builder = TextAnalyzerBuilder(Tokenizer.simple())
    return builder.filter(Filter.remove_long(_LONGEST_TERM)).filter(Filter.lowercase())


def word_analyzer() -> TextAnalyzer:
    return _analyzer().build()


def stem_analyzer() -> TextAnalyzer:
    return _analyzer().filter(Filter.stemmer("english")).build()


def prepare(text: str) -> str:
    """Do what tantivy's analyzers cannot: fold accents in any script, part CJK, and keep C++, C# and .NET."""
    if not text.isascii():
        text = _NOT_ASCII.sub(lambda run: _short_run(run[0]) if len(run[0]) < 30 else _run(run[0]), text)
    for symbol, spelled in _SYMBOLS:
        text = symbol.sub(spelled, text)
    return text


def _run(run: str) -> str:
    # Folding would turn a sign such as ™ into letters, and join them to the word before it.
    bare = "".join(" " if unicodedata.category(each) == "So" else each for each in run)
    return _CHARACTER.sub(r" \g<0> ", fold(bare))


_short_run = lru_cache(maxsize=4096)(_run)


def words(text: str) -> list[str]:
    return word_analyzer().analyze(prepare(text))


def stems(text: str) -> list[str]:
    return stem_analyzer().analyze(prepare(text))


@lru_cache(maxsize=4096)
def stem(word: str) -> str:
    return next(iter(stem_analyzer().analyze(word)), word)
