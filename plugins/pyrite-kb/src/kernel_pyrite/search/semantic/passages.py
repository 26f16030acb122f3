"""Cut an entry into passages that a small model can take in whole."""

import hashlib
import re
import zlib
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass

from kernel.kit.markdown import Markdown
from kernel_pyrite.model.entry import Entry

LONGEST = 1100
"""Bytes of UTF-8, which follow a model's tokens across scripts better than characters do."""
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


def passages(entry: Entry) -> Iterator[Passage]:
    """At least one. The first also covers the summary."""
    body, title = entry.body, entry.title[:_LONGEST_CONTEXT]
    headings = {each.start: each.text[:_LONGEST_CONTEXT] for each in Markdown(body).headings}
    places, start = list(headings), 0
    while True:
        end = _end(body, start, places)
        above = bisect_left(places, start)
        if not start:
            context = entry.text("summary")[: 2 * _LONGEST_CONTEXT]
        else:
            context = headings[places[above - 1]] if above and start not in headings else ""
        text = _plain(f"{context} {body[start:end]}")
        yield Passage(start, end, text if text.startswith(title) else f"{title}: {text}".removesuffix(": "))
        if (start := end) >= len(body):
            return


def _plain(text: str) -> str:
    return " ".join(_MARKUP.sub(" ", text).split())


def _end(body: str, start: int, headings: list[int]) -> int:
    """At the next heading, else at the strongest joint in reach."""
    reach = len(body[start : start + LONGEST].encode(errors="replace")[:LONGEST].decode(errors="ignore"))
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
