"""The files of a repository at one moment, less what .gitignore and the toolchains leave out."""

import hashlib
import os
import posixpath
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from pathspec import GitIgnoreSpec

from kernel import KernelError, NotConfigured, Unreadable
from kernel.kit.files import decode, inside, read_bytes

MAX_FILES = 200_000
MAX_STARS = 8
MAX_TEXT_BYTES = 2 * 1024 * 1024
Stamp = tuple[int, int, int] | None
_NEVER = frozenset({"node_modules", "__pycache__", "site-packages"})
_DOTTED_SOURCE = (".server", ".client")  # Remix and React Router
_OUTPUT_BESIDE = {
    "target": {"Cargo.toml", "pom.xml"},
    "vendor": {"go.mod"},
    "dist": {"package.json"},
    "build": {"build.gradle", "build.gradle.kts"},
}


def stamp(path: str | Path) -> Stamp:
    """What changes whenever the file does. None if it is not there."""
    try:
        status = os.stat(path)  # noqa: PTH116 (a Path for each file would double the cost of a scan)
    except (OSError, ValueError):
        return None
    return status.st_mtime_ns, status.st_ctime_ns, status.st_size


def read_text(path: Path, limit: int = MAX_TEXT_BYTES) -> str:
    """A file's text with `\\n` line ends. Raises `FileNotFoundError` or `Unreadable`."""
    return decode(read_bytes(path, limit)).text.replace("\r\n", "\n").replace("\r", "\n")


def digest(text: str) -> str:
    """Names a source's text, so a checkout with other line ends has the same hash."""
    return hashlib.blake2b(text.encode(), digest_size=8).hexdigest()


class Source(NamedTuple):
    hash: str
    problem: str = ""


def read_source(path: Path) -> tuple[str, Source]:
    """As much of a source file as can be read. Its imports are ASCII, whichever encoding its comments have."""
    data, problem = b"", ""
    try:
        data = read_bytes(path, MAX_TEXT_BYTES)
        text = decode(data).text
    except FileNotFoundError:
        return "", Source("", "It has gone.")
    except Unreadable as error:
        text, problem = "" if b"\0" in data else data.decode(errors="replace"), str(error)
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    return text, Source(digest(text), problem)


class Hashes:
    """The hash of each source file, which is read again only when its stamp has changed."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._known: dict[str, tuple[Stamp, Source]] = {}

    def __call__(self, path: str) -> Source:
        now, known = stamp(f"{self._root}/{path}"), self._known.get(path)
        if known is None or known[0] != now:
            known = self._known[path] = now, read_source(self._root / path)[1]
        return known[1]


def join(*parts: str) -> str:
    """A normal path from the root, which itself is ""."""
    path = posixpath.normpath(posixpath.join(*parts))
    return "" if path == "." else path


def parent(path: str) -> str:
    return path.rpartition("/")[0]


def base(path: str) -> str:
    return path.rpartition("/")[2]


def upwards(folder: str) -> Iterator[str]:
    """`folder` and each one above it, ending with the root."""
    while folder:
        yield folder
        folder = parent(folder)
    yield ""


def shared(first: str, second: str) -> int:
    """How many folders the two paths have in common."""
    return len(set(upwards(first)).intersection(upwards(second)))


def closest(paths: Iterable[str], to: str) -> str:
    """Of several namesakes, the one in the same project as `to`."""
    return max(paths, key=lambda path: shared(path, to))


class _Ignore:
    """One ignore file. It remembers its verdicts, because a server asks again every second."""

    def __init__(self, text: str) -> None:
        patterns: list[Any] = []
        lines = [line for line in text.split("\n") if not line.startswith("#")]
        # Many stars would make the match exponential.
        self.crowded = [line for line in lines if line.count("*") > MAX_STARS]
        for line in lines:
            with suppress(ValueError):  # git passes over a malformed pattern too
                if line not in self.crowded:
                    patterns += GitIgnoreSpec.from_lines([line]).patterns
        self._spec = GitIgnoreSpec(patterns)
        self._verdicts: dict[str, bool | None] = {}

    def verdict(self, path: str) -> bool | None:
        if path not in self._verdicts:
            self._verdicts[path] = self._spec.check_file(path).include
        return self._verdicts[path]


@lru_cache(maxsize=2048)
def _ignore_file(path: Path, _: Stamp) -> _Ignore:
    return _Ignore(read_text(path))


_Rule = tuple[_Ignore, str, int]
"""An ignore file, with the prefix to add to a path and the length to cut from it."""


class Tree:
    """`files` is every file's path from the root. What is read through `text` is watched by `inputs`."""

    def __init__(self, root: Path, skip: str = "") -> None:
        self.root = root
        self._top = next((each for each in (root, *root.parents) if os.path.lexists(each / ".git")), None)
        self.files: set[str] = set()
        self.problems: dict[str, str] = {}
        self.inputs: dict[str, Stamp] = {}
        pending = [("", self._outer_rules())]
        while pending:
            pending += self._enter(*pending.pop(), skip)
            if len(self.files) > MAX_FILES:
                raise NotConfigured(
                    f"{root} holds over {MAX_FILES:,} files.",
                    suggestion="Point --root at one project, or list more in .gitignore.",
                )

    @cached_property
    def folders(self) -> set[str]:
        return {above for folder in {parent(path) for path in self.files} for above in upwards(folder)}

    def named(self, name: str) -> list[str]:
        """The files of that name, the shallowest first."""
        ending = f"/{name}"
        found = (path for path in self.files if path.endswith(ending) or path == name)
        return sorted(found, key=lambda path: (path.count("/"), path))

    def within(self, place: str) -> str:
        """`place` from the root, where it goes up and comes back in, as a shared tsconfig's paths do."""
        if not place.startswith("../"):
            return place
        return join(self.root.as_posix(), place).removeprefix(f"{self.root.as_posix()}/")

    def text(self, path: str, limit: int = MAX_TEXT_BYTES) -> str | None:
        """A file's text, even an ignored one's. None if it is absent, or unreadable and so among `problems`."""
        self.inputs[path] = stamp(self.root / path)
        if self.inputs[path] is None:
            return None
        try:
            return read_text(inside(self._top or self.root, self.root / path), limit)
        except FileNotFoundError:
            return None
        except KernelError as error:
            self.problems[path] = str(error)
            return None

    def _outer_rules(self) -> list[_Rule]:
        """The ignore files between the top of the work tree and the root."""
        if self._top is None:
            return []
        places = [(each, ".gitignore") for each in self.root.parents if each.is_relative_to(self._top)]
        places.append((self._top, ".git/info/exclude"))
        rules = []
        for folder, name in places:
            with suppress(FileNotFoundError, Unreadable):
                prefix = "".join(f"{part}/" for part in self.root.relative_to(folder).parts)
                rules.append((_ignore_file(folder / name, stamp(folder / name)), prefix, 0))
        # Someone who points at an ignored folder, such as an installed package, means to have it read.
        return [] if any(prefix and ignore.verdict(prefix) for ignore, prefix, _ in rules) else rules

    def _enter(self, prefix: str, rules: list[_Rule], skip: str) -> list[tuple[str, list[_Rule]]]:
        try:
            with os.scandir(f"{self.root}/{prefix}") as found:
                entries = {entry.name: entry for entry in found}
        except OSError as error:
            self.problems[prefix or "."] = f"The folder cannot be listed: {error.strerror}."
            return []
        if prefix and "pyvenv.cfg" in entries:
            return []
        if ".gitignore" in entries:
            file = self.root / prefix / ".gitignore"
            try:
                rules = [(_ignore_file(file, stamp(file)), "", len(prefix)), *rules]
                for line in rules[0][0].crowded:
                    self.problems[f"{prefix}.gitignore"] = (
                        f"{line[:80]!r} has over {MAX_STARS} stars, and is not used."
                    )
            except (FileNotFoundError, Unreadable) as error:
                self.problems[f"{prefix}.gitignore"] = str(error)
        deeper = []
        for name, entry in entries.items():
            path = prefix + name
            if not name.isprintable():
                self.problems[ascii(path)[1:-1]] = "The name is not printable UTF-8. Rename it."
            elif entry.is_dir(follow_symlinks=False):
                built = name in _NEVER or any(mark in entries for mark in _OUTPUT_BESIDE.get(name, ()))
                hidden = name[0] == "." and name not in _DOTTED_SOURCE
                if not (built or hidden or path == skip or _ignored(rules, f"{path}/")):
                    deeper.append((f"{path}/", rules))
            elif entry.is_file(follow_symlinks=False) and not _ignored(rules, path):
                self.files.add(path)
        return deeper


def _ignored(rules: list[_Rule], path: str) -> bool:
    for ignore, prefix, cut in rules:
        if (verdict := ignore.verdict(prefix + path[cut:])) is not None:
            return verdict
    return False
