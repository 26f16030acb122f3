"""What a phrase, a sentence or a whole bug report asks for: its words, phrases, identifiers and paths."""

import math
import re
from collections import Counter
from dataclasses import dataclass, field
from itertools import pairwise

from kernel import current_call
from kernel.kit.fulltext import prepare, stem, tokens
from kernel.kit.mentions import MAX_MENTIONS, mentioned_paths
from kernel.kit.text import STOP_WORDS, is_boilerplate
from kernel.kit.text import headline as headline_of

_MOST_NAMES, _MOST_PHRASES, _MOST_QUOTES = 60, 40, 12
# What people say around a task, and what the forms for bug reports ask.
_FILLER = STOP_WORDS | frozenset(
    """actual actually add added adds additional again all also am because before behavior behaviour being both
    bug describe description doesn don expected feat fix fixed fixes fixing happen happens having he hello here
    hi however im isn issue ive just let like ll looks make may maybe me might more much my need needs no not now
    only other please pr problem quite rather re really repro reproduce reproduction s same screenshots see seem
    seems she some still such sure t thank thanks them think too traceback us use used using ve very want
    while your""".split()  # noqa: SIM905
)
_NOISE = re.compile(r"<!--.{0,2000}?-->|\bhttps?://\S+|\b[0-9a-f]{12,}\b", re.DOTALL)
_NAME = re.compile(r"(?<![\w$])[A-Za-z_$][\w$]{1,80}+")
_CODE_SHAPED = re.compile(r"[a-z0-9]_|_[A-Za-z]|[a-z0-9][A-Z]|[A-Z]{2}[a-z]{2}")
_FRAME = re.compile(r"""([\w.@+~/\\-]{1,300}+)(?:", line |:line |:|\(| on line )(\d{1,7})""")
_MODULE = re.compile(r"(?<![\w.:\\])\w{1,80}+(?:(?:\.|::|\\)\w{1,80}+){1,12}")
_ONLY_NAME = re.compile(r"`?(?:\w{1,80}+(?:\.|::|#|->)){0,8}([\w$]{1,80}+[?!]?)(?:\(\))?`?")
_SCOPE = re.compile(r"\W{0,3}(?:\w{1,20}\()?([\w-]{1,40})[\]):]")
_QUOTE = re.compile(
    r"""(?i:error|exception|panic|fatal|warning)\w{0,40}+\]?: +(.{12,200})|["`]([^"`\n]{12,200})["`]"""
)


@dataclass
class Topic:
    """A weight is about 1 for what is in the headline, and less for what is only in the rest of the text."""

    words: dict[str, float] = field(default_factory=dict)
    """By stem."""
    typed: dict[str, str] = field(default_factory=dict)
    """A word that was typed, for each stem."""
    phrases: dict[tuple[str, ...], float] = field(default_factory=dict)
    quotes: list[list[str]] = field(default_factory=list)
    """Runs of words from error messages, which the code may hold as they are."""
    names: dict[str, float] = field(default_factory=dict)
    """What may be an identifier, as it was typed."""
    paths: list[str] = field(default_factory=list)
    lines: dict[str, int] = field(default_factory=dict)
    """The line that a traceback gives for a path."""
    identifiers: set[str] = field(default_factory=set)
    """Every word, as it was typed."""
    modules: list[list[str]] = field(default_factory=list)
    scope: str = ""
    """The part of the project that the headline begins with, as in `[parser]`, `parser:` or `fix(parser):`."""
    only_name: str = ""
    """Set if the whole topic can be one name, such as `Card.charge()` or `late fine`."""


def read_topic(text: str) -> Topic:
    plain = _NOISE.sub(" ", text).strip()
    headline = headline_of(plain)
    others = plain.replace(headline, "", 1).splitlines()
    rest, topic = "\n".join(line for line in others if not is_boilerplate(line)).strip(), Topic()
    _add_words(topic, headline, rest)
    _add_names(topic, headline, rest)
    _add_paths(topic, text)
    topic.identifiers = set(_NAME.findall(plain))
    for pair in pairwise(tokens(headline)):
        if not _FILLER.issuperset(pair):
            topic.phrases[pair] = 1
    if not rest and len(whole := tuple(tokens(headline))) in range(3, 16):
        topic.phrases[whole] = 3
    for name, weight in topic.names.items():
        if len(words := tuple(tokens(name))) > 1 and len(topic.phrases) < _MOST_PHRASES:
            topic.phrases[words] = weight
    quoted = dict.fromkeys(each[1] or each[2] for each in _QUOTE.finditer(plain))
    topic.quotes = [words[:16] for words in map(tokens, list(quoted)[:200]) if len(words) >= 4][:_MOST_QUOTES]
    topic.modules = [re.split(r"\.|::|\\", each) for each in dict.fromkeys(_MODULE.findall(plain))][:200]
    if scope := _SCOPE.match(headline):
        topic.scope = scope[1].lower()
    if only := _ONLY_NAME.fullmatch(plain):
        topic.only_name = only[1]
    elif len(typed := plain.split()) in range(2, 6) and all(map(str.isalnum, typed)):
        topic.only_name = "_".join(typed)
    if topic.only_name:
        topic.names[topic.only_name] = 1
    return topic


def _add_words(topic: Topic, headline: str, rest: str) -> None:
    first, others = (Counter(tokens(prepare(part))) for part in (headline, rest))
    typed = [word for word in (*first, *others) if word not in _FILLER]
    if not typed:  # the topic has only filler words, so search for those
        typed = [word for word in first if word not in STOP_WORDS] or list(first)
    # However long the rest is, it must not drown the headline.
    share = min(0.6, 2.5 / math.sqrt(len(others) or 1))
    for word in dict.fromkeys(typed):
        if word in first or not (word.isdecimal() or (len(word) < 2 and word.isascii())):
            topic.typed.setdefault(key := stem(word), word)
            weight = (word in first) + share * math.log2(1 + min(others[word], 7))
            topic.words[key] = max(topic.words.get(key, 0), weight)


def _add_names(topic: Topic, headline: str, rest: str) -> None:
    found: dict[str, float] = {}
    for text, weight in ((headline, 1.0), (rest, 0.5)):
        for each in _NAME.finditer(text):
            before, after = text[max(each.start() - 1, 0) : each.start()], text[each.end() : each.end() + 1]
            marked = before in ("`", ".", "#", ":") or after in ("`", "(") or _CODE_SHAPED.search(each[0])
            if marked or (text is headline and each[0].lower() not in _FILLER):
                found[each[0]] = max(found.get(each[0], 0), weight if marked else 0.3)
    topic.names = dict(sorted(found.items(), key=lambda each: -each[1])[:_MOST_NAMES])


def _add_paths(topic: Topic, text: str) -> None:
    frames = [
        (paths[0], int(each[2])) for each in _FRAME.finditer(text) if (paths := mentioned_paths(each[1]))
    ]
    if "most recent call last" in text:
        frames.reverse()
    for path, line in frames:  # the frame nearest to the fault is first
        topic.lines.setdefault(path, line)
    topic.paths = list(dict.fromkeys([*topic.lines, *mentioned_paths(text, in_urls=True)]))
    if len(topic.paths) >= MAX_MENTIONS:
        current_call().warn(f"Only the first {MAX_MENTIONS} paths in the text were looked for.")
