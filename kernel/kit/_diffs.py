"""Changes to files as a unified diff."""

import difflib
import os
import re
from collections.abc import Iterable, Iterator

from kernel.encoding import decode
from kernel.errors import Unreadable
from kernel.kit._journal import Change

_CONTEXT = 2


def unified(changes: Iterable[Change]) -> str:
    return "".join(line for change in changes for line in _one(change))


def _one(change: Change) -> Iterator[str]:
    name = os.path.relpath(change.path, change.folder).replace(os.sep, "/")
    yield f"--- {'/dev/null' if change.before is None else f'a/{name}'}\n"
    yield f"+++ {'/dev/null' if change.after is None else f'b/{name}'}\n"
    try:
        old, new = (
            re.findall(r"[^\n]*\n|[^\n]+", decode(data or b"").text) for data in (change.before, change.after)
        )
    except Unreadable:
        yield "Binary content differs\n"
        return
    # difflib is quadratic, so it is shown only the stretch that differs.
    head = max(_shared(old, new) - _CONTEXT, 0)
    tail = max(_shared(old[head:][::-1], new[head:][::-1]) - _CONTEXT, 0)
    lines = difflib.unified_diff(old[head : len(old) - tail], new[head : len(new) - tail], n=_CONTEXT)
    for line in list(lines)[2:]:
        if line.startswith("@@"):
            line = re.sub(r"(?<=[-+])\d+", lambda number: str(int(number[0]) + head), line)
        yield line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"


def _shared(old: list[str], new: list[str]) -> int:
    pairs = enumerate(zip(old, new, strict=False))
    return next((count for count, (a, b) in pairs if a != b), min(len(old), len(new)))
