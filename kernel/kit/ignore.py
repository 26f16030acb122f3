"""Which files git ignores, by the same files that git reads: each .gitignore, info/exclude and the user's own."""

import os
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from pathspec import GitIgnoreSpec

from kernel.errors import Unreadable
from kernel.kit.files import decode, read_bytes
from kernel.kit.git import Checkout, git, try_git

__all__ = ["IgnoreRules", "is_ignored"]

MAX_STARS = 8
_MAX_BYTES = 2 * 1024 * 1024
_CONFIG_SECONDS = 60


class _Patterns:
    """One ignore file. It caches its answers, because a server asks about the same paths again and again."""

    def __init__(self, text: str) -> None:
        lines = [line for line in text.splitlines() if not line.startswith("#")]
        self.too_slow = [line for line in lines if line.count("*") > MAX_STARS]  # exponential to match
        patterns: list[Any] = []
        for line in lines:
            with suppress(ValueError):  # git skips a malformed pattern too
                patterns += [] if line in self.too_slow else GitIgnoreSpec.from_lines([line]).patterns
        spec = GitIgnoreSpec(patterns)
        self.is_ignored = lru_cache(maxsize=500_000)(lambda path: spec.check_file(path).include)


@dataclass(frozen=True)
class IgnoreRules:
    """The rules in force in one folder. Paths are from `top`, with `/`, and a folder's ends with one."""

    top: Path
    _files: tuple[tuple[_Patterns, int], ...] = ()
    """The nearest first, each with the length of its folder's path."""
    _users: _Patterns | None = None

    @classmethod
    def above(cls, folder: Path) -> "IgnoreRules":
        """The rules that reach `folder` from outside it. Its own .gitignore is added by `entering`."""
        if not (checkout := Checkout.find(folder)):
            return cls(folder)
        rules = cls(checkout.top)
        with suppress(FileNotFoundError, Unreadable):
            rules = replace(
                rules, _users=_read(_users_file(checkout.top, time.monotonic() // _CONFIG_SECONDS))
            )
        with suppress(FileNotFoundError, Unreadable):
            rules = replace(rules, _files=((_read(checkout.common_dir / "info" / "exclude"), 0),))
        for above in reversed(folder.relative_to(checkout.top).parents):
            rules = rules.entering("".join(f"{part}/" for part in above.parts), {})
        return rules

    def entering(self, prefix: str, problems: dict[str, str]) -> "IgnoreRules":
        """These rules and the .gitignore of the folder `prefix`. What is wrong with it is added to `problems`."""
        name = f"{prefix}.gitignore"
        try:
            patterns = _read(self.top / name, within=self.top)
        except FileNotFoundError:
            return self
        except Unreadable as error:
            problems[name] = str(error)
            return self
        for line in patterns.too_slow:
            problems[name] = f"{line[:80]!r} has over {MAX_STARS} stars, and is not used."
        return replace(self, _files=((patterns, len(prefix)), *self._files))

    def ignores(self, path: str) -> bool:
        for patterns, start in self._files:
            if (result := patterns.is_ignored(path[start:])) is not None:
                return bool(result)
        # The user's own file must not hide what the project has committed.
        return bool(self._users and self._users.is_ignored(path)) and path not in _tracked(self.top)


def is_ignored(file: Path) -> bool:
    """Whether git would leave out this new file. False outside a repository."""
    if not Checkout.find(file.parent):
        return False
    rules = IgnoreRules.above(file)
    return rules.ignores(file.relative_to(rules.top).as_posix())


def _read(file: Path, within: Path | None = None) -> _Patterns:
    return _parsed(read_bytes(file, _MAX_BYTES, within=within))


@lru_cache(maxsize=2048)
def _parsed(data: bytes) -> _Patterns:
    return _Patterns(decode(data).text)


@lru_cache(maxsize=32)
def _users_file(top: Path, _period: float) -> Path:
    if named := try_git(top, "config", "--path", "--get", "core.excludesFile"):
        return top / named
    return Path(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"), "git", "ignore")  # noqa: PTH111


def _tracked(top: Path) -> frozenset[str]:
    checkout = Checkout.find(top)
    try:
        return _listed(top, (checkout.git_dir / "index").stat().st_mtime_ns) if checkout else frozenset()
    except OSError:
        return frozenset()


@lru_cache(maxsize=4)
def _listed(top: Path, _changed: int) -> frozenset[str]:
    paths = git(top, "ls-files", "-z").split("\0")
    folders = {path.rpartition("/")[0] for path in paths}
    return frozenset(paths).union(
        f"{above.as_posix()}/" for each in folders for above in Path(each, "_").parents
    )
