"""How far a sources file is trusted. That depends on who named it, since a project's files come with a clone."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal
from urllib.parse import unquote, urlsplit

from kernel import NotConfigured


@dataclass(frozen=True)
class Trust:
    named_by: Literal["command", "user", "project"]
    """The command line of one sync; a flag, a variable or the user's kernel.toml; the project's kernel.toml."""
    root: Path
    allow: Mapping[str, list[str]]

    def folder(self, written: Path) -> Path:
        """Where `written` really is. Raises `NotConfigured` if the project would have us write outside itself."""
        real = Path(os.path.realpath(written))
        confined = self.named_by == "project" or (self.named_by == "user" and self._has_link(written))
        parts = real.relative_to(self.root).parts if real.is_relative_to(self.root) else None
        if confined and (parts is None or ".git" in map(str.lower, parts)):
            raise NotConfigured(
                f"Its path leads to {real}, which is not among the project's files.",
                suggestion="Change it, or write the real path in a file that you name yourself with --sources.",
            )
        return real

    def refused(self, variables: Iterable[str], url: str, headers: Iterable[str]) -> list[str]:
        """Those of the variables that may not be sent to `url`."""
        # A proxy routes by the Host header, whatever the address says.
        rerouted = any(name.lower() in ("host", "x-forwarded-host", "forwarded") for name in headers)
        return [
            name
            for name in variables
            if (self.named_by == "project" or name in self.allow)
            and (rerouted or not any(_covers(address, url) for address in self.allow.get(name, ())))
        ]

    def _has_link(self, written: Path) -> bool:
        """Whether the way there takes a link that lies in the project."""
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
