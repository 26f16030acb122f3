"""What `kernel hook` tells an agent: the brief at the start, and at an edit what it has not been told yet."""

import hashlib
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

from kernel.builtin.focus import NOT_IN_PROJECT
from kernel.builtin.gather import shortened
from kernel.builtin.render import brief_as_text
from kernel.errors import KernelError
from kernel.kit.caches import cache_folder, remove_unused
from kernel.kit.text import listed
from kernel.pipeline.budget import to_json
from kernel.pipeline.calls import Project
from kernel.pipeline.session import Session

MAX_BYTES = 8_000
"""Claude Code and Cursor take 10,000 characters, and Codex 2,500 tokens."""
_OPENING = "From this project's memory (the MCP server named kernel)"
_ALSO_AT_AN_EDIT = ("memory", "invariants")
_LONGEST_AT_AN_EDIT = 500
_ROOM_FOR_COUNTS = 600


class Conversation:
    """What one conversation has been told. Each thing is an empty file, so hooks that run at once agree."""

    def __init__(self, project: Project, name: str) -> None:
        self._folder: Path | None = None
        with suppress(KernelError):  # without a cache, it is better to repeat a thing than to leave it out
            parent = project.cache_dir / "conversations"
            self._folder = cache_folder(parent, project.root, name) if name else None

    def has(self, thing: object) -> bool:
        return bool(self._folder and (self._folder / _name(thing)).exists())

    def record(self, thing: object) -> bool:
        """Record that `thing` is being said. False if it has been."""
        with suppress(OSError):
            try:
                if self._folder:
                    (self._folder / _name(thing)).touch(exist_ok=False)
            except FileExistsError:
                return False
        return True

    def forget(self) -> None:
        if self._folder:
            shutil.rmtree(self._folder, ignore_errors=True)

    def remove_old_ones(self) -> None:
        if self._folder:
            remove_unused(self._folder.parent)


def at_start(session: Session, room: int) -> str:
    budget = room
    while True:
        text = f"{_OPENING}, as project_brief gives it:\n{brief_as_text(session.call('project_brief', budget=budget))}"
        if size(text) <= room or budget == 500:
            return text
        budget = max(budget * room // size(text) - 200, 500)  # the budget counts characters, not bytes


def at_edit(session: Session, paths: tuple[str, ...], conversation: Conversation, room: int) -> str:
    brief = session.call("project_brief", paths=list(paths), budget=40_000)
    kept: dict[str, Any] = {}
    room, left = room - _ROOM_FOR_COUNTS, brief.get("cut", {}).get("rules", 0)
    for section, items in brief.items():
        for item in items if isinstance(items, list) and section not in ("warnings", "unanswered") else ():
            identity = item["kind"], item["id"], item["more"]
            if (section != "rules" and item["kind"] not in _ALSO_AT_AN_EDIT) or conversation.has(identity):
                continue
            if "text" in item:  # in so large a brief, one rule file could take all of a hook's room
                item["text"] = shortened(item["text"], _LONGEST_AT_AN_EDIT)
            if (cost := size(brief_as_text({"rules": [item]}))) > room:
                left += 1
            elif conversation.record(identity):
                kept.setdefault("rules", []).append(item)
                room -= cost
    if left:
        kept["cut"] = {"rules": left}
    # A new file is "not in the project", which is no news to the agent that is making it.
    warnings = [each for each in brief.get("warnings", ()) if not each.startswith(NOT_IN_PROJECT)]
    kept["warnings"] = [each for each in warnings if conversation.record(each.partition("(")[0])]
    kept["unanswered"] = [each for each in brief.get("unanswered", ()) if conversation.record(each["pack"])]
    named = listed([path[:100] for path in paths], 3)
    return f"{_OPENING}, about {named}:\n{text}" if (text := brief_as_text(kept)) else ""


def fitted(text: str, room: int) -> str:
    if size(text) <= room:
        return text
    notice = "\n[Cut short. project_brief has the rest.]"
    return text.encode(errors="replace")[: room - len(notice)].decode(errors="ignore") + notice


def size(text: str) -> int:
    return len(text.encode(errors="replace"))


def _name(thing: object) -> str:
    return hashlib.sha256(to_json(thing).encode()).hexdigest()[:24]
