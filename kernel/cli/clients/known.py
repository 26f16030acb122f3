"""The clients that we can set up, and what each really reads."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Client:
    name: str
    user_file: Path
    project_file: str | None
    sign: Path
    """A file or folder whose presence shows that the client is installed."""
    key: str = "mcpServers"
    reference: str | None = None
    """How an entry names an environment variable without holding its value."""
    tool_cap: int | None = None
    typed: bool = False

    def file(self, root: Path, project: bool) -> Path | None:
        if not project:
            return self.user_file
        return root / self.project_file if self.project_file else None


NAMES = ("claude-code", "claude-desktop", "cursor", "vscode", "codex", "gemini", "windsurf")
SPELLINGS = {"vs-code": "vscode", "gemini-cli": "gemini", "codex-cli": "codex"}


def clients() -> dict[str, Client]:
    home, settings = Path.home(), _settings_folder()
    claude = _folder("CLAUDE_CONFIG_DIR", home)
    codex = _folder("CODEX_HOME", home / ".codex")
    desktop, code, windsurf = (
        _claude_desktop(settings),
        settings / "Code" / "User",
        home / ".codeium" / "windsurf",
    )
    claude_sign = claude / ".claude" if (claude / ".claude").exists() else claude / ".claude.json"
    known = [
        Client(
            "claude-code", claude / ".claude.json", ".mcp.json", claude_sign, reference="${%s:-}", typed=True
        ),
        Client("claude-desktop", desktop / "claude_desktop_config.json", None, desktop),
        Client(
            "cursor",
            home / ".cursor/mcp.json",
            ".cursor/mcp.json",
            home / ".cursor",
            reference="${env:%s}",
            tool_cap=40,
        ),
        Client(
            "vscode", code / "mcp.json", ".vscode/mcp.json", code, "servers", "${env:%s}", 128, typed=True
        ),
        Client("codex", codex / "config.toml", ".codex/config.toml", codex, "mcp_servers"),
        Client(
            "gemini",
            home / ".gemini/settings.json",
            ".gemini/settings.json",
            home / ".gemini",
            reference="${%s}",
        ),
        Client("windsurf", windsurf / "mcp_config.json", None, windsurf, reference="${env:%s}", tool_cap=100),
    ]
    return {client.name: client for client in known}


def _folder(variable: str, default: Path) -> Path:
    return Path(os.environ.get(variable) or default)


def _settings_folder() -> Path:
    if sys.platform == "win32":
        return _folder("APPDATA", Path.home() / "AppData" / "Roaming")
    if sys.platform == "darwin":
        return Path.home() / "Library" / "Application Support"
    return _folder("XDG_CONFIG_HOME", Path.home() / ".config")


def _claude_desktop(settings: Path) -> Path:
    # The Windows Store build reads a private copy of the folder.
    if local := os.environ.get("LOCALAPPDATA"):
        for packaged in sorted(Path(local).glob("Packages/Claude_*/LocalCache/Roaming/Claude")):
            return packaged
    return settings / "Claude"
