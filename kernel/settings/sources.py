"""Settings: a flag, then the environment, then the project's kernel.toml, the user's, and the default."""

import dataclasses
import json
import os
import tomllib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args, get_origin

from pydantic import BaseModel, SecretStr, ValidationError
from pydantic.fields import FieldInfo

from kernel.errors import NotConfigured, Unreadable, near
from kernel.kit.files import decode
from kernel.pipeline.calls import Project

Origin = Literal["flag", "env", "project", "user", "default"]
MAX_FILE_BYTES = 1024 * 1024
OWN_TABLES = ("kernel", "owners")
ROOT = "{root}"
"""At the start of a path, the project being served, whichever worktree that is."""
_Model = TypeVar("_Model", bound=BaseModel)
_Mark = TypeVar("_Mark")


@dataclass(frozen=True)
class Flag:
    """The setting's command-line option. For a list it repeats, and `split` also divides each value."""

    name: str
    metavar: str | None = None
    split: str | None = None


@dataclass(frozen=True)
class Env:
    """The setting's environment variable. Of several, the first that is set wins."""

    name: str


@dataclass(frozen=True)
class UserOnly:
    """A project's kernel.toml comes with a clone and may not set this, as it may not set a `SecretStr`."""


def marks(info: FieldInfo, kind: type[_Mark]) -> list[_Mark]:
    return [mark for mark in info.metadata if isinstance(mark, kind)]


def holds(info: FieldInfo, *kinds: type) -> bool:
    """Whether the field's type is one of `kinds`, optional or not."""
    annotation = info.annotation
    members = (annotation,) if get_origin(annotation) in (list, dict) else (annotation, *get_args(annotation))
    return any((get_origin(member) or member) in kinds for member in members)


@dataclass(frozen=True)
class Given:
    value: Any
    origin: Origin
    where: str


@dataclass(frozen=True)
class Sources:
    """Everywhere that settings come from. `flags` and the files hold a table for each pack."""

    project: Project
    env: Mapping[str, str]
    flags: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    files: Mapping[Origin, Mapping[str, Any]] = field(default_factory=dict)

    def path_of(self, origin: Origin) -> Path:
        return (self.project.root if origin == "project" else self.project.config_dir) / "kernel.toml"

    def with_files(self) -> "Sources":
        origins: tuple[Origin, ...] = ("project", "user")
        if self.path_of("project") == self.path_of("user"):
            origins = ("user",)
        if "project" in origins and not self._is_in_project(Path(os.path.realpath(self.path_of("project")))):
            raise self._not_for_projects(
                f"{self.path_of('project')} is a symlink that leads out of the project."
            )
        return dataclasses.replace(self, files={each: _read_toml(self.path_of(each)) for each in origins})

    def candidates(self, table: str, name: str, info: FieldInfo) -> Iterator[Given]:
        """The values given for one setting, the winning one first. The kernel's own table is ""."""
        if name in self.flags.get(table, {}):
            flag = next(iter(marks(info, Flag)), Flag(name))
            yield Given(self.flags[table][name], "flag", flag.name)
        for variable in marks(info, Env):
            text = self.env.get(variable.name)
            # Clients forward unset variables as empty ones, but an empty number is a mistake.
            if text is not None and (text.strip() or holds(info, int, float)):
                yield Given(_from_text(text, info), "env", variable.name)
        for origin in self.files:
            if name in (values := self._table(origin, table)):
                yield Given(values[name], origin, f"{name} in {self.path_of(origin)}")

    def resolve(self, table: str, model: type[_Model]) -> tuple[_Model, dict[str, Origin]]:
        """The settings of one table with every path made absolute, and where each came from."""
        self._refuse_unknown_keys(table, model)
        given: dict[str, Given] = {}
        for name, info in model.model_fields.items():
            if winner := next(self.candidates(table, name, info), None):
                if winner.origin == "project" and (marks(info, UserOnly) or holds(info, SecretStr)):
                    raise self._not_for_projects(f"{winner.where} may not be set by a project.")
                given[name] = winner
        try:
            settings = model.model_validate({name: each.value for name, each in given.items()}, by_name=True)
        except ValidationError as error:
            raise _explain(error, table, model, given) from None
        sources = {name: given.get(name, Given(None, "default", name)) for name in model.model_fields}
        placed = {
            name: map_paths(getattr(settings, name), self._path_resolver(by)) for name, by in sources.items()
        }
        return settings.model_copy(update=placed), {name: by.origin for name, by in sources.items()}

    def _table(self, origin: Origin, table: str) -> dict[str, Any]:
        content = self.files[origin]
        tables = [v for k, v in content.items() if isinstance(v, dict) and same_name(k, table or "kernel")]
        if not table:
            tables.append(
                {k: v for k, v in content.items() if not isinstance(v, dict) or k.lower() == "owners"}
            )
        values: dict[str, Any] = {}
        for key, value in (pair for each in tables for pair in each.items()):
            if (name := key.lower().replace("-", "_")) in values:
                raise NotConfigured(f"{self.path_of(origin)} gives {name} twice.", suggestion="Keep one.")
            values[name] = value
        return values

    def _refuse_unknown_keys(self, table: str, model: type[BaseModel]) -> None:
        for origin in self.files:
            for key in sorted(self._table(origin, table).keys() - model.model_fields.keys()):
                choices = near(key, model.model_fields) or list(model.model_fields)
                place = f" under [{table}]" if table else ""
                raise NotConfigured(
                    f"{self.path_of(origin)} has the unknown setting {key!r}{place}.",
                    suggestion=f"Use one of: {', '.join(choices)}." if choices else "Remove it.",
                )

    def _path_resolver(self, given: Given) -> Callable[[Path], Path]:
        root = self.project.root

        def place(path: Path) -> Path:
            base = {"user": self.project.config_dir, "flag": Path(), "env": Path()}.get(given.origin, root)
            if path.parts[:1] == (ROOT,):
                base, path = root, path.relative_to(ROOT)
            # Unlike pathlib's methods, these two raise on neither an unknown user nor a symlink loop.
            placed = Path(os.path.realpath(base / os.path.expanduser(path)))  # noqa: PTH111
            # A default such as `pages` can be a symlink that came with the clone.
            is_local_default = (
                given.origin == "default" and not path.anchor and not str(path).startswith(("~", ".."))
            )
            if (given.origin == "project" or is_local_default) and not self._is_in_project(placed):
                raise self._not_for_projects(f"{given.where} points to {placed}, outside the project.")
            return placed

        return place

    def _is_in_project(self, real: Path) -> bool:
        root = self.project.root
        return real.is_relative_to(root) and ".git" not in map(str.lower, real.relative_to(root).parts)

    def _not_for_projects(self, message: str) -> NotConfigured:
        return NotConfigured(
            message, suggestion=f"Set it with a flag, in the environment or in {self.path_of('user')}."
        )


def same_name(first: str, second: str) -> bool:
    return first.lower().replace("_", "-") == second.lower().replace("_", "-")


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise NotConfigured(f"{path} is larger than {MAX_FILE_BYTES:,} bytes.", suggestion="Shorten it.")
        return tomllib.loads(decode(path.read_bytes()).text.replace("\r\n", "\n").replace("\r", "\n"))
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (OSError, Unreadable, ValueError, RecursionError) as error:
        reason = str(error).rstrip(".")
        raise NotConfigured(f"{path} cannot be read: {reason}.", suggestion="Fix or remove it.") from None


def _from_text(text: str, info: FieldInfo) -> Any:
    if not holds(info, list, dict):
        return text
    try:
        if isinstance(value := json.loads(text), list | dict):
            return value
    except ValueError:
        pass
    return [part.strip() for part in text.split(",") if part.strip()]


def map_paths(value: Any, place: Callable[[Path], Path]) -> Any:
    if isinstance(value, Path):
        return place(value)
    if isinstance(value, dict):
        return {key: map_paths(item, place) for key, item in value.items()}
    if type(value) in (list, tuple, set, frozenset):
        return type(value)(map_paths(item, place) for item in value)
    if isinstance(value, BaseModel):
        placed = {name: map_paths(item, place) for name, item in value}
        return value.model_copy(
            update={name: item for name, item in placed.items() if item != getattr(value, name)}
        )
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        names = [each.name for each in dataclasses.fields(value)]
        return dataclasses.replace(value, **{name: map_paths(getattr(value, name), place) for name in names})
    return value


def _explain(
    error: ValidationError, table: str, model: type[BaseModel], given: Mapping[str, Given]
) -> NotConfigured:
    first = error.errors()[0]
    reason = first["msg"].removeprefix("Value error, ").rstrip(".")
    name = str(first["loc"][0]) if first["loc"] else ""
    if name not in model.model_fields:
        return NotConfigured(f"The settings of {table or 'the kernel'} are wrong: {reason}.")
    info = model.model_fields[name]
    if name not in given:
        ways = [flag.name for flag in marks(info, Flag)] + [env.name for env in marks(info, Env)]
        ways.append(f"{name} under [{table}] in kernel.toml")
        return NotConfigured(f"The setting {name} is missing.", suggestion=f"Give {' or '.join(ways)}.")
    inner = ".".join(str(step) for step in first["loc"][1:])
    # An address may hold a password, before its host or in its query.
    secret = holds(info, SecretStr) or isinstance(first["input"], dict | list) or "://" in str(first["input"])
    shown = "" if secret else f" as {first['input']!r:.200}"
    where = f"{given[name].where} (at {inner})" if inner else given[name].where
    return NotConfigured(f"{where} is wrong{shown}: {reason}.", suggestion="Correct it, or take it out.")
