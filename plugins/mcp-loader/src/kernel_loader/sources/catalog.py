"""Sources files: one source, a list of them, or a manifest with a `sources` key."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from kernel import KernelError, NotConfigured, NotFound, Unreadable, ValidationFailed, current_call
from kernel.kit.files import portable_name, read_bytes
from kernel.kit.frontmatter import Document, as_text, load_yaml
from kernel_loader.sources import presets
from kernel_loader.sources.config import Config
from kernel_loader.sources.keys import by_squashed_key, squashed
from kernel_loader.sources.trust import Trust

MAX_FILE_BYTES = 1024 * 1024
MAX_SOURCES = 100
_SOURCE_KEYS = ("kind", "id", "name", "role", "description", "path", "loader", "config")
_SERVER_KEYS = {"preset", "url", "command"}
_SHAPE = "A source has a `preset` (see `kernel loader presets`), or a `path` and a `url` or `command`."


@dataclass(frozen=True)
class Source:
    id: str
    folder: Path
    config: Config
    file: Path
    trust: Trust
    warnings: tuple[str, ...] = ()


@dataclass
class Catalog:
    """What some files declare. A wrong source is a problem and does not affect the others."""

    sources: dict[str, Source] = field(default_factory=dict)
    problems: list[KernelError] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    passed_over: list[str] = field(default_factory=list)
    """A sentence for each source that was skipped because it has another loader, or none."""

    def require_any(self) -> None:
        """Raise if there is no source. Several problems are left to the caller to list."""
        if not self.sources and len(self.problems) == 1:
            raise self.problems[0]
        if not (self.sources or self.problems):
            reason = " ".join(["No source is configured.", *self.passed_over[:5]])
            fix = (
                "Give a YAML file of sources with --sources, or as sources under [mcp-loader] in kernel.toml."
            )
            raise NotConfigured(reason, suggestion=fix)

    def warn(self) -> None:
        """Add the files' warnings to the running call."""
        for warning in (*self.warnings, *self.passed_over):
            current_call().warn(warning)

    def pick(self, name: str) -> Source:
        """The source of that id, or with no name the only one."""
        self.require_any()
        wanted = name.strip().casefold()
        is_the_only_one = len(self.sources) == 1 and not self.problems
        for source in self.sources.values():
            if source.id.casefold() == wanted or (not wanted and is_the_only_one):
                return source
        for problem in self.problems:
            if wanted and problem.details.get("source", "").casefold() == wanted:
                raise problem
        hints: dict[str, Any] = {"choices": list(self.sources), "problems": list(map(str, self.problems))}
        if not wanted:
            raise ValidationFailed("There are several sources. Name one.", field="source", **hints)
        what = "An address is not accepted" if "://" in name else f"There is no source {name[:200]!r}"
        raise NotFound(f"{what}.", suggestion="Give the id of a configured source.", **hints)

    def read(self, file: Path, trust: Trust) -> None:
        """Add a file's sources."""
        try:
            entries = self._entries(file)
        except FileNotFoundError:
            self.problems.append(
                NotConfigured(f"The sources file {file} does not exist.", suggestion="Check its path.")
            )
            return
        except KernelError as error:
            error.message = f"{file}: {error.message}"
            self.problems.append(error)
            return
        for number, entry in enumerate(entries, 1):
            name = _name(entry) or f"number {number}"
            try:
                if other := _other_kind(entry):
                    self.passed_over.append(f"{file}: the source {name} was passed over, as {other}.")
                else:
                    self._add(_source(name, entry, file, trust))
            except NotConfigured as error:
                message = f"{file}, source {name}: {error.message}"
                self.problems.append(NotConfigured(message, suggestion=error.suggestion, source=name))

    def _entries(self, file: Path) -> list[Any]:
        data = read_bytes(file, MAX_FILE_BYTES)
        warnings: list[str] = []
        if file.suffix.lower() == ".md":
            document = Document.parse(data)
            content, warnings = dict(document.fields), list(document.warnings)
        else:
            content = load_yaml(data, warnings=warnings)
        self.warnings += [f"{file}: {warning}" for warning in warnings]
        content = by_squashed_key(content).get("sources", content)
        entries = content if isinstance(content, list) else [content]
        if not content:
            raise Unreadable("It declares no source.", suggestion=_SHAPE)
        if len(entries) > MAX_SOURCES:
            raise Unreadable(f"It has {len(entries):,} sources; the limit is {MAX_SOURCES}.")
        return entries

    def _add(self, source: Source) -> None:
        for other in self.sources.values():
            if other.id.casefold() == source.id.casefold():
                raise NotConfigured(f"{other.file} already has that id.", suggestion="Give each its own id.")
            if str(other.folder).casefold() == str(source.folder).casefold():
                raise NotConfigured(
                    f"The source {other.id} has the same path.", suggestion="Give each its own folder."
                )
        self.sources[source.id] = source


def _path_text(entry: Any) -> str:
    path = by_squashed_key(entry).get("path")
    return "" if isinstance(path, dict | list) else as_text(path).strip().replace("\\", "/")


def _name(entry: Any) -> str:
    keys = by_squashed_key(entry)
    preset = as_text(keys.get("preset")).strip().lower()
    return (as_text(keys.get("id")).strip() or Path(_path_text(entry)).name or preset)[:200]


def _other_kind(entry: Any) -> str | None:
    keys = by_squashed_key(entry)
    kind = as_text(keys.get("kind")).lower()
    loader = as_text(by_squashed_key(keys.get("loader")).get("kind")).lower()
    if loader not in ("", "mcp"):
        return f"its loader is {loader[:50]}, not mcp"
    if kind and not keys.keys() & {"loader", "config", "preset"}:
        return "it has no loader"
    return None


def _source(name: str, entry: Any, file: Path, trust: Trust) -> Source:
    keys = by_squashed_key(entry)
    loader = by_squashed_key(keys.get("loader"))
    given = loader.get("config", keys.get("config"))
    outside = (
        {key: value for key, value in entry.items() if squashed(key) not in _SOURCE_KEYS} if keys else {}
    )
    if given is None and keys.keys() & _SERVER_KEYS:
        given, outside = outside, {}
    if given is None:
        raise NotConfigured("It has no config.", suggestion=_SHAPE)
    config = parse_config(given)
    misplaced = [*outside, *(f"loader.{key}" for key in loader if key not in ("kind", "config"))]
    warnings = [f"The key {key[:100]} is outside config and was ignored." for key in misplaced]
    warnings += config.unknown_keys()
    calls = (config, *config.details.values())
    if "${" in str([config.command_line, *(call.extra_arguments for call in calls)]):
        warnings.append(
            "${...} is filled in only in url, headers and env. command and extraArguments are sent as written."
        )
    path = _path_text(entry) or (portable_name(name) if "preset" in keys and "path" not in keys else "")
    if not path or not path.isprintable():
        raise NotConfigured("It needs `path`, the folder to fill.", suggestion="Add `path: ./FOLDER`.")
    folder = trust.folder(file.parent / os.path.expanduser(path))  # noqa: PTH111
    return Source(name, folder, config, file, trust, tuple(warnings))


def parse_config(given: Any) -> Config:
    """Raises `NotConfigured` with the first thing that is wrong."""
    keys = by_squashed_key(given)
    if keys and not any(keys.get(key) for key in _SERVER_KEYS):
        raise NotConfigured("config.url is missing.", suggestion="Give url, command or preset.")
    try:
        return Config.model_validate(presets.expand(given) if keys.get("preset") else given)
    except ValidationError as error:
        # The value is not shown: it may be a header's.
        first = error.errors()[0]
        place = ".".join(["config", *(str(step) for step in first["loc"] if str(step)[:1] != "[")])
        reason = first["msg"].removeprefix("Value error, ")
        state = "is missing" if first["type"] == "missing" else f"is wrong: {reason[0].lower()}{reason[1:]}"
        raise NotConfigured(f"{place} {state}.", suggestion="Correct it in that file.") from None
