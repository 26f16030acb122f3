"""What Claude Code, Codex, Gemini CLI and Cursor send to a hook, and the answer that each takes."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from kernel.declare import ClientEvent
from kernel.kit.git import Checkout
from kernel.kit.text import printable

# Gemini's BeforeTool and Cursor's preToolUse and afterFileEdit cannot carry text to the agent.
_KINDS: dict[str, Literal["start", "edit", "compact", "stop"]] = {
    "SessionStart": "start",
    "SubagentStart": "start",
    "sessionStart": "start",
    "PreToolUse": "edit",
    "PostToolUse": "edit",
    "AfterTool": "edit",
    "postToolUse": "edit",
    "PreCompact": "compact",
    "PostCompact": "compact",
    "PreCompress": "compact",
    "preCompact": "compact",
    "Stop": "stop",
    "AfterAgent": "stop",
    "afterAgentResponse": "stop",
}
_SUMMARIES = ("compact_summary", "last_assistant_message", "prompt_response", "text")
_EDITS = re.compile(r"(?i)(multi|notebook)?edit(_file)?|write(_file)?|(str)?replace|apply_patch|delete")
_PATCHED = re.compile(r"^\*\*\* (?:(?:Update|Add|Delete) File|Move to): (.*\S)", re.MULTILINE)


@dataclass(frozen=True)
class Message:
    """One event as its client sent it."""

    data: dict[str, Any]

    @property
    def name(self) -> str:
        return _text(self.data.get("hook_event_name"))

    @property
    def is_from_cursor(self) -> bool:
        return self.name[:1].islower()

    @property
    def is_wanted(self) -> bool:
        return self.name in _KINDS and (_KINDS[self.name] != "edit" or bool(self._files()))

    @property
    def clears_context(self) -> bool:
        """Whether the agent no longer has what it was told earlier."""
        # Gemini announces an automatic compression before it has decided on one, at every turn.
        if self.name == "PreCompress":
            return self.data.get("trigger") != "auto"
        return _KINDS[self.name] == "compact" or self.data.get("source") in ("compact", "clear")

    def root(self, given: Path | None) -> Path:
        """The worktree that the agent is in, which need not be the one where its client began.

        A relative --root is taken from the top of that worktree.
        """
        here, named = self._folder(), os.environ.get("CLAUDE_PROJECT_DIR")
        began = Path(named) if named and here.is_relative_to(os.path.realpath(named)) else here
        if not (own := Checkout.find(began)):
            return began / (given or "")
        others = (Checkout.find(each) for each in (*self._files()[:1], here))
        top = next((each.top for each in others if each and each.common_dir == own.common_dir), own.top)
        return top / (given or "")

    def event(self, root: Path) -> ClientEvent:
        kind, data = _KINDS[self.name], self.data
        inner = [each.relative_to(root) for each in self._files() if each.is_relative_to(root)]
        paths = tuple(dict.fromkeys(each.as_posix() for each in inner if ".git" not in each.parts))
        # A subagent has a context of its own.
        ids = _text(data.get("conversation_id") or data.get("session_id")), _text(data.get("agent_id"))
        summaries = (_text(data.get(key)).strip() for key in _SUMMARIES if kind in ("compact", "stop"))
        return ClientEvent(kind, "/".join(filter(None, ids)), paths, next(filter(None, summaries), ""))

    def answer(self, text: str) -> dict[str, Any]:
        if not text:
            return {}
        if self.is_from_cursor:
            return {"additional_context": text}
        return {"hookSpecificOutput": {"hookEventName": self.name, "additionalContext": text}}

    def _folder(self) -> Path:
        listed = self.data.get("workspace_roots")
        roots = [Path(os.path.realpath(_text(each))) for each in listed] if isinstance(listed, list) else []
        here = Path(os.path.realpath(_text(self.data.get("cwd"))))
        # Of several folders in one window, a project's hook runs in its own.
        return here if not roots or any(map(here.is_relative_to, roots)) else roots[0]

    def _files(self) -> list[Path]:
        given = self.data.get("tool_input")
        if not _EDITS.fullmatch(_text(self.data.get("tool_name"))):
            return []
        given = given if isinstance(given, dict) else {"command": given}
        names = [_text(given.get(key)) for key in ("file_path", "notebook_path", "path")]
        names += _PATCHED.findall(_text(given.get("command")))
        return [Path(os.path.realpath(self._folder() / name)) for name in names if name]


def _text(value: object) -> str:
    return printable(value).replace("\0", "\ufffd") if isinstance(value, str) else ""
