"""How a client should start this server so that it behaves as it does here, from any directory."""

import os
import re
import shutil
import sys
import sysconfig
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import BaseModel, SecretStr
from pydantic.fields import FieldInfo

from kernel.errors import NotConfigured
from kernel.pipeline.host import Host
from kernel.settings.model import Config
from kernel.settings.sources import ROOT, Env, Flag, Given, UserOnly, holds, map_paths, marks

_FOLDERS = {"XDG_CONFIG_HOME": ".config", "XDG_DATA_HOME": ".local/share", "XDG_CACHE_HOME": ".cache"}
USER_FOLDERS = ("KERNEL_HOME", *_FOLDERS)
_SECRET_WORDS = ("TOKEN", "SECRET", "PASSWORD", "KEY", "PAT")


@dataclass
class Launch:
    program: list[str]
    options: list[str] = field(default_factory=list)
    env: dict[str, str] = field(default_factory=dict)
    secrets: list[str] = field(default_factory=list)
    """Variables to forward by name."""
    settings: set[str] = field(default_factory=lambda: set(USER_FOLDERS))
    """Every variable that holds a setting and no secret, set or not."""


def this_program() -> list[str]:
    script = shutil.which("kernel", path=sysconfig.get_path("scripts"))
    return [script] if script else [sys.executable, "-P", "-m", "kernel"]


def shared_program() -> list[str]:
    """For a file that is committed: the bare name, if an installer such as pipx has linked it onto PATH."""
    program, found = this_program(), shutil.which("kernel")
    is_linked = found and Path(found).is_symlink() and Path(found).resolve() == Path(program[0]).resolve()
    return ["kernel"] if is_linked and found != program[0] else program


def plan_launch(host: Host, project: bool) -> Launch:
    """Carry over each setting that came from a flag or a variable. The files are found again from the root."""
    launch = Launch(shared_program() if project else this_program())
    if os.environ.get("KERNEL_HOME"):
        launch.env["KERNEL_HOME"] = str(host.sources.project.config_dir)
    else:  # a client that withholds these would give the server another kernel.toml and another history
        usual = {name: str(Path.home() / at) * (sys.platform == "linux") for name, at in _FOLDERS.items()}
        launch.env |= {
            name: os.environ[name] for name in usual if os.environ.get(name) not in (None, "", usual[name])
        }
    tables: list[tuple[str, type[BaseModel]]] = [
        ("", Config),
        *((p.name, p.settings) for p in host.registry.packs),
    ]
    for table, model in tables:
        for name, info in model.model_fields.items():
            if not holds(info, SecretStr):
                launch.settings |= {e.name for e in marks(info, Env) if not e.name.endswith(_SECRET_WORDS)}
            given = next(host.sources.candidates(table, name, info), None)
            # The entry gets its tier elsewhere, and needs nothing that only a team server reads.
            is_left_out = not table and (name in ("tier", "jwt_secret") or marks(info, UserOnly))
            if given and given.origin in ("flag", "env") and not is_left_out:
                _carry(launch, given, info, getattr(host.sources.resolve(table, model)[0], name))
    return launch


def from_root(text: str, root: Path) -> str:
    """`text` with each path in the project written from its root, so that it means the same in every worktree."""
    return re.sub(rf"(?<![^=,]){re.escape(str(root))}(?![^/\\,])", ROOT, text)


def _carry(launch: Launch, given: Given, info: FieldInfo, resolved: Any) -> None:
    paths: set[str] = set()

    def note(path: Path) -> Path:
        paths.add(str(path))
        return path

    map_paths(resolved, note)
    if holds(info, SecretStr) or (given.origin == "env" and given.where.endswith(_SECRET_WORDS)):
        if not marks(info, Env):
            raise NotConfigured(
                f"{given.where} is a secret, which is never written.", suggestion="Put it in kernel.toml."
            )
        launch.secrets.append(given.where if given.origin == "env" else marks(info, Env)[0].name)
    elif given.origin == "env":
        launch.env[given.where] = _absolute(os.environ[given.where], paths)
    elif given.value is True:
        launch.options.append(marks(info, Flag)[0].name)
    else:
        for value in given.value if isinstance(given.value, list) else [given.value]:
            launch.options += [given.where, _absolute(value, paths)]


def _absolute(text: str, paths: set[str]) -> str:
    """`text` with the paths in it made absolute, be it PATH, NAME=PATH or a comma-separated list of those."""

    def real(path: str) -> str:
        return os.path.realpath(os.path.expanduser(path.strip()))  # noqa: PTH111

    name, equals, rest = text.partition("=")
    if real(text) in paths:
        return real(text)
    if equals and real(rest) in paths:
        return f"{name}={real(rest)}"
    return ",".join(_absolute(part, paths) for part in text.split(",")) if "," in text else text
