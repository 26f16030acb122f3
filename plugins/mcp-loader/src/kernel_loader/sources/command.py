"""A source's command: which program it means, and whether the user has allowed it."""

import hashlib
import json
import os
import shlex
import shutil
from pathlib import Path
from typing import Any

from kernel import NotConfigured
from kernel.kit.files import replace_file
from kernel_loader.sources.catalog import Source


def facts(source: Source) -> dict[str, Any]:
    """What the user is asked to allow. If any of it changes, they are asked again."""
    config, words = source.config, _anchored(source)
    named = (Path(text) for word in (*words, *config.env.values()) for text in {word, word.partition("=")[2]})
    homes = [source.trust.root, *_checkouts(source)]
    cloned = [path for path in named if any(map(path.is_relative_to, homes)) and os.path.isfile(path)]  # noqa: PTH113
    return {
        "file": os.path.realpath(source.file),
        "command": words,
        "env": config.env,
        "tools": sorted({config.tool, *(detail.tool for detail in config.details.values())}),
        "scripts": {str(path): _content_hash(path) for path in sorted(cloned)},
    }


def in_words(source: Source, covered: dict[str, Any]) -> str:
    lines = [
        f"The source {source.id!r} of {covered['file']!r} would run",
        f"  {shlex.join(covered['command'])}",
    ]
    lines += ["with the variables"] if covered["env"] else []
    lines += [f"  {name}={value}" for name, value in covered["env"].items()]
    return "\n".join([*lines, f"and call {', '.join(covered['tools'])}."])


def is_allowed(source: Source) -> bool:
    """A file in the project or in any git checkout may have come with a clone. Any other is the user's own."""
    trust = source.trust
    in_project = any(place.is_relative_to(trust.root) for place in _places(source))
    if trust.allowed_commands is None or not (in_project or _checkouts(source)):
        return True
    return os.path.isfile(_record(trust.allowed_commands, facts(source)))  # noqa: PTH113


def allow(source: Source, reviewed: dict[str, Any]) -> None:
    """Record the `facts` that the user was shown."""
    assert source.trust.allowed_commands
    path = _record(source.trust.allowed_commands, reviewed)
    replace_file(path, (json.dumps(reviewed, indent=2) + "\n").encode())


def to_run(source: Source, env: dict[str, str]) -> list[str]:
    """The command with its program's full path. A PATH that holds `.` must not find one in the project."""
    program, *arguments = _anchored(source)
    folders = [Path(each) for each in os.get_exec_path(env if "PATH" in env else None)]
    places = [Path(program)] if Path(program).name != program else [each / program for each in folders]
    endings = ["", *(os.environ.get("PATHEXT", "").split(os.pathsep) if os.name == "nt" else ())]
    candidates = (f"{place}{ending}" for place in places if place.is_absolute() for ending in endings[::-1])
    if not (found := next(filter(None, map(shutil.which, candidates)), None)):
        raise NotConfigured(
            f"The source {source.id} runs {program[:200]}, which is not on PATH or is not a program.",
            suggestion="Install it, or give its path as command: in full, or from the sources file with ./",
        )
    return [found, *arguments]


def _anchored(source: Source) -> list[str]:
    """The command does not run in the project, so a word that starts with ./, ../ or ~/ is made absolute."""
    folder = Path(os.path.realpath(source.file)).parent

    def absolute(word: str) -> str:
        if word.replace("\\", "/").startswith(("./", "../", "~/")):
            return os.path.normpath(folder / os.path.expanduser(word))  # noqa: PTH111
        return word

    return list(map(absolute, source.config.command_line))


def _places(source: Source) -> set[Path]:
    return {source.file, Path(os.path.realpath(source.file))}


def _checkouts(source: Source) -> list[Path]:
    return [each for place in _places(source) for each in place.parents if os.path.lexists(each / ".git")]


def _content_hash(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise NotConfigured(
            f"{path} cannot be read: {error.strerror}.", suggestion="Check command."
        ) from None


def _record(folder: Path, covered: dict[str, Any]) -> Path:
    return folder / f"{hashlib.sha256(json.dumps(covered, sort_keys=True).encode()).hexdigest()}.json"
