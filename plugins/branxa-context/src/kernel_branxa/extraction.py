"""`auto`: notes taken from the files that Claude and Antigravity leave in a project. No model is involved."""

import json
import re
from collections.abc import Iterator
from functools import reduce
from pathlib import Path

from kernel import Unreadable, current_call
from kernel_branxa.entries import Notes
from kernel_branxa.store import parse_object, read_text

_MEMORIES = (".claude/branxa-memory.json", ".claude/memory.json")
_TRANSCRIPTS = (".claude/session.jsonl", ".claude/sessions/latest.jsonl")
_BULLET = r"(?:[-*+]|\d+[.)])[ \t]+(?:\[[ xX/]\][ \t]+)?"


def extract(*folders: Path) -> Notes:
    """The notes of the first editor that has any, in the first folder that has any."""
    for root in dict.fromkeys(folders):
        notes = _claude(root) or _antigravity(root, ".antigravity").joined(_antigravity(root, "antigravity"))
        if notes:
            return notes
    current_call().warn("auto found nothing in .claude/, .antigravity/ or antigravity/.")
    return Notes()


def _claude(root: Path) -> Notes:
    memory = next(_memories(root), Notes())
    transcripts = (_transcript(_read(root, each)) for each in _TRANSCRIPTS)
    return memory.joined(next(filter(None, transcripts), Notes()))


def _memories(root: Path) -> Iterator[Notes]:
    for name in _MEMORIES:
        if text := _read(root, name):
            try:
                record = parse_object(root / name, text)
            except Unreadable as error:
                current_call().warn(f"auto skipped a file. {error.message}")
            else:
                yield Notes.read(record)


def _transcript(lines: str) -> Notes:
    text = "\n".join(map(_message_text, lines.split("\n")))
    return Notes(
        task=_first(text, "task") or _first_line(text),
        state=_first(text, "state|current state"),
        approaches=_tagged(text, "approach"),
        decisions=_tagged(text, "decision"),
    )


def _message_text(line: str) -> str:
    try:
        record = json.loads(line)
    except (ValueError, RecursionError):
        return line
    if not isinstance(record, dict):
        return record if isinstance(record, str) else ""
    message = record.get("message")
    nested = message.get("content") if isinstance(message, dict) else None
    content = record.get("content") or record.get("text") or nested
    if isinstance(content, list):  # blocks, of which only the text counts
        blocks = [
            each.get("text") for each in content if isinstance(each, dict) and each.get("type") == "text"
        ]
        return "\n".join(each for each in blocks if isinstance(each, str))
    return content if isinstance(content, str) else ""


def _antigravity(root: Path, folder: str) -> Notes:
    task, plan, walkthrough = (
        _read(root, f"{folder}/{name}.md") for name in ("task", "implementation_plan", "walkthrough")
    )
    untagged = rf"(?im)^[ \t]*{_BULLET}(?!\**(?:approach|decision|next step)\**:)(\S.*)$"
    parts = [
        Notes(task=_first(task, "task") or _first_line(task), goal=_first(task, "goal")),
        Notes(approaches=_tagged(plan, "approach") + tuple(map(str.strip, re.findall(untagged, plan)))),
        Notes(decisions=_tagged(plan, "decision"), next_steps=_tagged(plan, "next step")),
        Notes(state=_first(walkthrough, "current state") or _first_line(walkthrough)),
        Notes(blockers=_tagged(walkthrough, "blocker")),
    ]
    return reduce(Notes.joined, parts)


def _read(root: Path, name: str) -> str:
    try:
        return re.sub(r"\r\n?", "\n", read_text(root, root / name))
    except FileNotFoundError:
        return ""
    except Unreadable as error:
        current_call().warn(f"auto skipped a file. {error.message}")
        return ""


def _tagged(text: str, tag: str) -> tuple[str, ...]:
    """The values of lines such as `Decision: x`, also in a list or in bold."""
    found = re.findall(rf"(?im)^[ \t]*(?:{_BULLET})?(?:\*\*)?(?:{tag})(?::\*\*|\*\*:|[ \t]*:)(.*)$", text)
    return tuple(dict.fromkeys(filter(None, map(str.strip, found))))


def _first(text: str, tag: str) -> str:
    return next(iter(_tagged(text, tag)), "")


def _first_line(text: str) -> str:
    return next(filter(None, (line.strip().lstrip("#").strip() for line in text.split("\n"))), "")
