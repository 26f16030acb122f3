"""A unified diff as files of numbered lines."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

_HUNK = re.compile(r"@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@")
_KINDS = {"+": "added", "-": "removed", " ": "same"}


class Line(NamedTuple):
    kind: str
    text: str
    old: int | str = ""
    new: int | str = ""


@dataclass
class File:
    name: str = ""
    lines: list[Line] = field(default_factory=list)

    def count(self, kind: str) -> int:
        return sum(line.kind == kind for line in self.lines)


def files_in(diff: str) -> list[File]:
    """A hunk's header says how long it is, so a removed `-- ` line is never taken for a file's header."""
    files: list[File] = []
    old = new = old_left = new_left = 0
    has_git_header = False
    for text in diff.removesuffix("\n").split("\n") if diff else ():
        if (old_left > 0 or new_left > 0) and (kind := _KINDS.get(text[:1])):
            in_old, in_new = kind != "added", kind != "removed"
            files[-1].lines.append(Line(kind, text, old if in_old else "", new if in_new else ""))
            old, new, old_left, new_left = old + in_old, new + in_new, old_left - in_old, new_left - in_new
            continue
        starts_file = text.startswith(("diff --git ", "--- "))
        if not files or (starts_file and not (has_git_header and text[0] == "-")):
            files.append(File())
        has_git_header = text[0] == "d" if starts_file else has_git_header
        if starts_file or text.startswith("+++ "):
            name = text.rpartition(" b/")[2] if text[0] == "d" else re.sub(r"^.{4}(?:[ab]/)?", "", text)
            files[-1].name = files[-1].name if name == "/dev/null" else name.strip()
        elif hunk := _HUNK.match(text):
            old, old_left, new, new_left = (int(each or 1) for each in hunk.groups())
            files[-1].lines.append(Line("note", text))
        elif not text.startswith(("index ", "new file mode", "deleted file mode")):
            files[-1].lines.append(Line("note", text))
    return files
