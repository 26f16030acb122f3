"""The parts in which two versions of a large file differ, so that the journal need not keep both whole."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

CONTEXT_LINES = 2
_ANCHOR_BYTES = 256
_SMALL_ENOUGH = 4096
_Span = tuple[int, int, int, int]
"""The start and end in the old bytes, then in the new."""


class Hunk(NamedTuple):
    """Whole lines before and after a change. `offset` counts the new file's bytes above it."""

    offset: int
    old_line: int
    new_line: int
    before: bytes
    after: bytes


def find_hunks(old: bytes, new: bytes) -> list[Hunk]:
    spans: list[_Span] = []
    for span in _differences(old, new, (0, len(old), 0, len(new))):
        if spans and span[0] - spans[-1][1] < _reach(old, spans[-1][1], 1) + _reach(old, span[0], -1):
            last = spans.pop()  # their context would overlap
            span = last[0], span[1], last[2], span[3]
        spans.append(span)
    hunks = []
    for old_start, old_end, new_start, new_end in spans:
        above, below = _reach(old, old_start, -1), _reach(old, old_end, 1)
        lines = old.count(b"\n", 0, old_start - above), new.count(b"\n", 0, new_start - above)
        texts = old[old_start - above : old_end + below], new[new_start - above : new_end + below]
        hunks.append(Hunk(new_start - above, *lines, *texts))
    return hunks


def reverse(new: bytes, hunks: Sequence[Hunk]) -> bytes:
    """The old bytes."""
    pieces, position = [], 0
    for hunk in hunks:
        pieces += [new[position : hunk.offset], hunk.before]
        position = hunk.offset + len(hunk.after)
    return b"".join([*pieces, new[position:]])


def _differences(old: bytes, new: bytes, span: _Span) -> Iterator[_Span]:
    """Trim what both ends share, then split at a stretch from the middle that both versions hold."""
    old_start, old_end, new_start, new_end = span
    head = shared_length(old[old_start:old_end], new[new_start:new_end])
    old_start, new_start = old_start + head, new_start + head
    tail = shared_length(old[old_start:old_end][::-1], new[new_start:new_end][::-1])
    old_end, new_end = old_end - tail, new_end - tail
    middle = (old_start + old_end) // 2
    is_large = old_end - old_start > _SMALL_ENOUGH
    anchor = new.find(old[middle : middle + _ANCHOR_BYTES], new_start, new_end) if is_large else -1
    if anchor >= 0:
        yield from _differences(old, new, (old_start, middle, new_start, anchor))
        yield from _differences(old, new, (middle, old_end, anchor, new_end))
    elif old_start < old_end or new_start < new_end:
        yield old_start, old_end, new_start, new_end


def shared_length(first: Sequence[object], second: Sequence[object]) -> int:
    """The length of the start that both have in common."""
    low, high = 0, min(len(first), len(second))
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if first[low:middle] == second[low:middle] else (low, middle - 1)
    return low


def _reach(data: bytes, position: int, direction: int) -> int:
    """How many bytes lie between `position` and the far end of the context lines, down (1) or up (-1)."""
    edge = position
    for _ in range(CONTEXT_LINES + 1):
        below, above = data.find(b"\n", edge) + 1 or len(data), data.rfind(b"\n", 0, max(edge - 1, 0)) + 1
        edge = below if direction > 0 else above
    return abs(edge - position)
