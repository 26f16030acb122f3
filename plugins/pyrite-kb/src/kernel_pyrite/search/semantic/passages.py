"""Cut an entry into passages that a small model can take in whole."""

import hashlib
import re
import zlib
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from kernel.kit.markdown import Markdown
from kernel_pyrite.model.entry import Entry

LONGEST = 1100
"""Bytes of UTF-8, which follow a model's tokens across scripts better than characters do."""
MOST_TOKENS = 256
"""What the default model was made to take. Prose of `LONGEST` bytes mostly fits; code, numbers and tables do not."""
_CUT = 2
"""Raise it after a change to how entries are cut. Passages that stay the same keep their vectors."""
_SHORTEST = 0.4
_LONGEST_CONTEXT = 200
_JOINTS = tuple(map(re.compile, (r"\n\s*\n", r"[.!?]\s+|[。！？]|\n(?=[ \t]*[-*|\d])", r"\s+")))
"""Between paragraphs, between sentences or items, and between words."""
_MARKUP = re.compile(r"\]\([^()\s]*\)|https?://\S+|[][*`#|>]+|-{3,}")


@dataclass(frozen=True)
class Passage:
    start: int
    end: int
    """Offsets in the body, as kb_read_body counts them."""
    text: str
    """What the model reads: the passage without markup, after the title and the heading that it is under."""

    @property
    def digest(self) -> int:
        return digest_of(self.text)


def digest_of(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(errors="replace"), digest_size=8).digest()) >> 1


def content_of(version: str, title: str) -> int:
    """Names all that an entry's passages are made from. A title may come from the file's name."""
    return digest_of(f"{version}\0{title}\0{_CUT}")


def passages(entry: Entry, tokens: Callable[[str], int]) -> Iterator[Passage]:
    """At least one. The first also covers the summary. `tokens` counts a text as the model does."""
    body, title = entry.body, _within(entry.title[:_LONGEST_CONTEXT], tokens, MOST_TOKENS // 4)
    headings = {each.start: each.text[:_LONGEST_CONTEXT] for each in Markdown(body).headings}
    places, start = list(headings), 0
    while True:
        above = bisect_left(places, start)
        if not start:
            context = entry.text("summary")[: 2 * _LONGEST_CONTEXT]
        else:
            context = headings[places[above - 1]] if above and start not in headings else ""
        context = _within(_plain(context), tokens, MOST_TOKENS // 2)
        end = _end(body, start, places, LONGEST)
        while (count := tokens(text := _text(title, context, body[start:end]))) > MOST_TOKENS:
            size = len(body[start:end].encode(errors="replace"))
            if (shorter := _end(body, start, places, size * MOST_TOKENS // count)) == end:
                break  # one character
            end = shorter
        yield Passage(start, end, text)
        if (start := end) >= len(body):
            return


def _within(text: str, tokens: Callable[[str], int], most: int) -> str:
    while text and (count := tokens(text)) > most:
        text = text[: len(text) * most // count]
    return text


def _text(title: str, context: str, piece: str) -> str:
    text = _plain(f"{context} {piece}")
    return text if text.startswith(title) else f"{title}: {text}".removesuffix(": ")


def _plain(text: str) -> str:
    return " ".join(_MARKUP.sub(" ", text).split())


def _end(body: str, start: int, headings: list[int], longest: int) -> int:
    """At the next heading, else at the strongest joint in reach."""
    reach = len(body[start : start + longest].encode(errors="replace")[:longest].decode(errors="ignore")) or 1
    first, last = start + int(reach * _SHORTEST), start + reach
    if (following := bisect_right(headings, first)) < len(headings) and headings[following] <= last:
        return headings[following]
    if last >= len(body):
        return len(body)
    for joint in _JOINTS:
        if places := [found.end() for found in joint.finditer(body, first, last)]:
            # Chosen by the text and not by the distance, so that the cuts after an edit fall where they did.
            return max(places, key=lambda at: zlib.crc32(body[at - 20 : at + 20].encode(errors="replace")))
    return last
