"""One file's change, and changes as a unified diff."""

import difflib
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from kernel.errors import Unreadable
from kernel.kit._encoding import decode
from kernel.kit._writes.hunks import CONTEXT_LINES, Hunk, shared_length


@dataclass(frozen=True)
class Change:
    """`before` is None for a new file, and `after` for a deleted one."""

    folder: Path
    path: Path
    before: bytes | None
    after: bytes | None
    mode: int | None = None
    hunks: tuple[Hunk, ...] = field(default=(), metadata={"internal": True})
    """All that the journal keeps of a large file. Then `before` and `after` are not its bytes but their versions."""


def unified(changes: Iterable[Change]) -> str:
    return "".join(line for change in changes for line in _file_diff(change))


def _file_diff(change: Change) -> Iterator[str]:
    name = os.path.relpath(change.path, change.folder).replace(os.sep, "/")
    yield f"--- {'/dev/null' if change.before is None else f'a/{name}'}\n"
    yield f"+++ {'/dev/null' if change.after is None else f'b/{name}'}\n"
    try:
        for hunk in change.hunks or [Hunk(0, 0, 0, change.before or b"", change.after or b"")]:
            yield from _hunk_diff(hunk)
    except Unreadable:
        yield "Binary content differs\n"


def _hunk_diff(hunk: Hunk) -> Iterator[str]:
    old, new = (re.findall(r"[^\n]*\n|[^\n]+", decode(data).text) for data in (hunk.before, hunk.after))
    # difflib is quadratic, so it is shown only the stretch that differs.
    head = max(shared_length(old, new) - CONTEXT_LINES, 0)
    tail = max(shared_length(old[head:][::-1], new[head:][::-1]) - CONTEXT_LINES, 0)
    above = {"-": head + hunk.old_line, "+": head + hunk.new_line}
    lines = difflib.unified_diff(old[head : len(old) - tail], new[head : len(new) - tail], n=CONTEXT_LINES)
    for line in list(lines)[2:]:
        if line.startswith("@@"):
            line = re.sub(r"([-+])(\d+)", lambda start: f"{start[1]}{int(start[2]) + above[start[1]]}", line)
        yield line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"
