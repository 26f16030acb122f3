"""The clients that we can set up, and what each really reads."""

import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kernel.cli.options import WORKSPACE_FOLDER
from kernel.errors import ValidationFailed

Entry = dict[str, Any]


@dataclass(frozen=True)
class Hooks:
    """A client's project file of hooks. `events` has each event that we take, with its matcher."""

    file: str
    events: Mapping[str, str]
    timeout: int = 10
    flat: bool = False
    """Whether an event lists its handlers directly, and not in groups."""


@dataclass(frozen=True)
class Client:
    name: str
    user_file: Path
    project_file: str | None
    marker: Path
    """A file or folder whose presence shows that the client is installed."""
    key: str = "mcpServers"
    reference: str | None = None
    """How an entry names an environment variable without holding its value."""
    tool_cap: int | None = None
    type: str | None = None
    """The entry's own `type`. A `local` one has its command line in one list."""
    root: str | None = None
    """The client's variable for the open folder. Without one, a project's server starts in that project."""
    hooks: Hooks | None = None
    first_use: str = "restart it"
    """What the user must do before the client uses a project's entry."""

    def file(self, root: Path, project: bool) -> Path | None:
        if not project:
            return self.user_file
        if not self.project_file:
            return None
        return _with_comments(root / self.project_file) if self.type == "local" else root / self.project_file

    def is_found(self, root: Path, project: bool) -> bool:
        return bool((file := self.file(root, project)) and (self.marker.exists() or file.exists()))

    def usual_form(self, stored: Entry | None) -> Entry | None:
        """An entry of this client's with `command`, `args` and `env`, as most clients have it."""
        if self.type != "local" or not stored or not isinstance(stored.get("command"), list):
            return stored
        entry = {"env" if key == "environment" else key: value for key, value in stored.items()}
        return entry | {"command": next(iter(stored["command"]), ""), "args": stored["command"][1:]}

    def stored_form(self, entry: Entry | None) -> Entry | None:
        if self.type != "local" or not entry or "command" not in entry:
            return entry
        stored = {"environment" if key == "env" else key: v for key, v in entry.items() if key != "args"}
        return stored | {"command": [entry["command"], *entry["args"]]}


NAMES = (
    "claude-code",
    "claude-desktop",
    "cursor",
    "vscode",
    "codex",
    "gemini",
    "windsurf",
    "zed",
    "opencode",
)
_SPELLINGS = {"vs-code": "vscode", "gemini-cli": "gemini", "codex-cli": "codex"}
_CLAUDE_HOOKS = Hooks(
    ".claude/settings.json",
    {"SessionStart": "", "PreToolUse": "Edit|Write|MultiEdit|NotebookEdit", "PostCompact": "", "Stop": ""},
)
_CODEX_HOOKS = Hooks(".codex/hooks.json", {"SessionStart": "", "PreToolUse": "apply_patch", "Stop": ""})
_GEMINI_HOOKS = Hooks(
    ".gemini/settings.json",
    {"SessionStart": "", "AfterTool": "write_file|replace", "PreCompress": "manual", "AfterAgent": ""},
    timeout=10_000,  # in milliseconds
)
_CURSOR_HOOKS = Hooks(
    ".cursor/hooks.json",
    {"sessionStart": "", "postToolUse": "Write", "preCompact": "", "afterAgentResponse": ""},
    flat=True,
)


def clients() -> dict[str, Client]:
    known = {client.name: client for client in (*_terminal_clients(), *_desktop_clients())}
    return {name: known[name] for name in NAMES}


def chosen(names: Sequence[str], root: Path, project: bool) -> list[Client]:
    """The clients that --client names, or else those that are found."""
    known = clients()
    typed = [part.strip().lower().replace(" ", "-") for name in names for part in name.split(",")]
    if "all" in typed:
        return [client for client in known.values() if client.file(root, project)]
    wanted = list(dict.fromkeys(_SPELLINGS.get(name, name) for name in typed))
    for name in wanted:
        if name not in known:
            raise ValidationFailed(
                f"There is no client {name!r}.", field="client", value=name, choices=list(known)
            )
    return [known[name] for name in wanted] or [c for c in known.values() if c.is_found(root, project)]


def _terminal_clients() -> list[Client]:
    home = Path.home()
    claude, codex = _folder("CLAUDE_CONFIG_DIR", home), _folder("CODEX_HOME", home / ".codex")
    gemini = _folder("GEMINI_CLI_HOME", home) / ".gemini"
    opencode = _folder("XDG_CONFIG_HOME", home / ".config") / "opencode"
    return [
        Client(
            "claude-code",
            claude / ".claude.json",
            ".mcp.json",
            claude / ".claude" if (claude / ".claude").exists() else claude / ".claude.json",
            reference="${%s:-}",
            type="stdio",
            hooks=_CLAUDE_HOOKS,
            first_use="restart it, trust the folder and approve the server named kernel",
        ),
        Client(
            "codex",
            codex / "config.toml",
            ".codex/config.toml",
            codex,
            key="mcp_servers",
            hooks=_CODEX_HOOKS,
            first_use="restart it and trust the folder, then any new hooks in /hooks",
        ),
        Client(
            "gemini",
            gemini / "settings.json",
            ".gemini/settings.json",
            gemini,
            reference="${%s}",
            hooks=_GEMINI_HOOKS,
            first_use="restart it and trust the folder",
        ),
        Client(
            "opencode",
            _with_comments(opencode / "opencode.json"),
            "opencode.json",
            opencode,
            key="mcp",
            reference="{env:%s}",
            type="local",
        ),
    ]


def _desktop_clients() -> list[Client]:
    home, settings = Path.home(), _settings_folder()
    desktop, code, windsurf = _claude_desktop(settings), settings / "Code" / "User", _windsurf()
    zed = _dot_config() / ("Zed" if sys.platform == "win32" else "zed")
    return [
        Client("claude-desktop", desktop / "claude_desktop_config.json", None, desktop),
        Client(
            "cursor",
            home / ".cursor/mcp.json",
            ".cursor/mcp.json",
            home / ".cursor",
            reference="${env:%s}",
            tool_cap=40,
            root=WORKSPACE_FOLDER,
            hooks=_CURSOR_HOOKS,
            first_use="restart it, trust the folder and enable the server named kernel",
        ),
        Client(
            "vscode",
            code / "mcp.json",
            ".vscode/mcp.json",
            code,
            key="servers",
            reference="${env:%s}",
            tool_cap=128,
            type="stdio",
            root=WORKSPACE_FOLDER,
            first_use="trust the folder and start the server named kernel",
        ),
        Client("windsurf", windsurf / "mcp_config.json", None, windsurf, reference="${env:%s}", tool_cap=100),
        Client(
            "zed",
            zed / "settings.json",
            ".zed/settings.json",
            zed,
            key="context_servers",
            first_use="trust the folder",
        ),
    ]


def _folder(variable: str, default: Path) -> Path:
    return Path(os.environ.get(variable) or default)


def _with_comments(path: Path) -> Path:
    """OpenCode's file may be named .jsonc."""
    return other if os.path.lexists(other := path.with_suffix(".jsonc")) else path


def _settings_folder() -> Path:
    if sys.platform == "win32":
        return _folder("APPDATA", Path.home() / "AppData" / "Roaming")
    if sys.platform == "darwin":
        return Path.home() / "Library" / "Application Support"
    return _folder("XDG_CONFIG_HOME", Path.home() / ".config")


def _dot_config() -> Path:
    return Path.home() / ".config" if sys.platform == "darwin" else _settings_folder()


def _windsurf() -> Path:
    """Newer builds keep their file under the name Devin."""
    newer, older = _dot_config() / "devin", Path.home() / ".codeium" / "windsurf"
    return newer if (newer / "mcp_config.json").exists() or (newer.exists() and not older.exists()) else older


def _claude_desktop(settings: Path) -> Path:
    # The Windows Store build reads a private copy of the folder.
    if local := os.environ.get("LOCALAPPDATA"):
        for packaged in sorted(Path(local).glob("Packages/Claude_*/LocalCache/Roaming/Claude")):
            return packaged
    return settings / "Claude"
