"""How far a sources file is trusted. One in the project comes with a clone, and any pull may change it."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal
from urllib.parse import unquote, urlsplit

from kernel import NotConfigured

Owner = Literal["command", "user", "project"]
"""Where a sources file comes from: the command line, a setting that names one outside the project, or inside it."""


@dataclass(frozen=True)
class Trust:
    owner: Owner
    root: Path
    allow: Mapping[str, list[str]]
    allowed_commands: Path | None
    """The folder that records allowed commands. None if the user has just typed the command."""

    def folder(self, written: Path) -> Path:
        """Where `written` really is. Raises `NotConfigured` if the project would have us write outside itself."""
        try:
            real = Path(os.path.realpath(written))
        except UnicodeEncodeError:
            message = "Its path has letters that this system's locale cannot spell."
            raise NotConfigured(message, suggestion="Set PYTHONUTF8=1, or use a UTF-8 locale.") from None
        confined = self.owner == "project" or (self.owner == "user" and self._has_link(written))
        parts = real.relative_to(self.root).parts if real.is_relative_to(self.root) else None
        if confined and (parts is None or ".git" in map(str.lower, parts)):
            raise NotConfigured(
                f"Its path leads to {real}, which is not among the project's files.",
                suggestion="Change it, or give the real path in a sources file outside the project.",
            )
        return real

    def refused(self, variables: Iterable[str], url: str, headers: Iterable[str]) -> list[str]:
        """Those of the variables that may not be sent to `url`."""
        # A proxy routes by the Host header, whatever the address says.
        rerouted = any(name.lower() in ("host", "x-forwarded-host", "forwarded") for name in headers)
        return [
            name
            for name in variables
            if (self.owner == "project" or name in self.allow)
            and (rerouted or not any(_covers(address, url) for address in self.allow.get(name, ())))
        ]

    def _has_link(self, written: Path) -> bool:
        """Whether the path passes through a symlink that is in the project."""
        return any(
            os.path.islink(step) and Path(os.path.realpath(step.parent)).is_relative_to(self.root)  # noqa: PTH114
            for step in (written, *written.parents)
        )


def _covers(address: str, url: str) -> bool:
    try:
        allowed, asked = urlsplit(address.strip()), urlsplit(url)
        origins = {
            (each.scheme, each.hostname, each.port or {"http": 80, "https": 443}.get(each.scheme))
            for each in (allowed, asked)
        }
    except ValueError:
        return False
    beneath = f"{asked.path}/".startswith(f"{allowed.path.rstrip('/')}/") and ".." not in unquote(asked.path)
    return len(origins) == 1 and beneath and "\\" not in url
