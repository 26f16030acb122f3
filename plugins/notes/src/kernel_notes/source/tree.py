"""The files of a repository at one moment, less what .gitignore and the toolchains leave out."""

import copy
import hashlib
import os
import posixpath
import unicodedata
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

from kernel import KernelError, NotConfigured, Unreadable
from kernel.kit.files import decode, inside, read_bytes
from kernel.kit.ignore import IgnoreRules
from kernel.kit.watch import signature_of

MAX_FILES = 200_000
MAX_TEXT_BYTES = 2 * 1024 * 1024
_NEVER = frozenset({"node_modules", "__pycache__", "site-packages"})
_DOTTED_SOURCE = (".server", ".client")  # Remix and React Router
_OUTPUT_BESIDE = {
    "target": {"Cargo.toml", "pom.xml"},
    "vendor": {"go.mod", "composer.json", "Gemfile"},
    "Pods": {"Podfile"},
    "Carthage": {"Cartfile"},
    "bin": {".csproj"},
    "obj": {".csproj"},
    "dist": {"package.json"},
    "build": {"build.gradle", "build.gradle.kts"},
}


def exists(path: str | Path) -> bool:
    return os.path.exists(path)  # noqa: PTH110 (pathlib raises on a name that is too long)


def is_source(path: str, suffixes: tuple[str, ...]) -> bool:
    """Python's stubs are read for their definitions, but nothing imports them."""
    return path.endswith(suffixes) and not path.endswith((".min.js", ".pyi"))


def read_text(path: Path, limit: int = MAX_TEXT_BYTES, within: Path | None = None) -> str:
    """A file's text with `\\n` line ends. Raises `FileNotFoundError` or `Unreadable`."""
    return decode(read_bytes(path, limit, within=within)).text.replace("\r\n", "\n").replace("\r", "\n")


def digest(text: str) -> str:
    """A hash of decoded text, so it is the same in a checkout with other line ends."""
    return hashlib.blake2b(text.encode(), digest_size=8).hexdigest()


class Source(NamedTuple):
    hash: str
    problem: str = ""


def read_source(root: Path, path: str) -> tuple[str, Source]:
    """A source file's text. That of a file which cannot be read is empty, and `problem` says why."""
    try:
        text = read_text(root / path, within=root)
    except FileNotFoundError:
        return "", Source("", "It has gone.")
    except Unreadable as error:
        return "", Source(digest(""), str(error))
    return text, Source(digest(text))


class Hashes:
    """The hash of each source file, which is read again only when its signature has changed."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._known: dict[str, tuple[int | None, Source]] = {}

    def __call__(self, path: str) -> Source:
        now, known = signature_of(f"{self._root}/{path}"), self._known.get(path)
        if known is None or known[0] != now:
            known = self._known[path] = now, read_source(self._root, path)[1]
        return known[1]


@lru_cache(maxsize=4096)  # resolving imports asks for the same few again and again
def join(*parts: str) -> str:
    """A normal path from the root, which itself is ""."""
    path = posixpath.normpath(posixpath.join(*parts))
    return "" if path == "." else path


def _is_printable_but_for_spaces(name: str) -> bool:
    return all(each.isprintable() or unicodedata.category(each) == "Zs" for each in name)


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
    """Of several files of one name, the one in the same project as `to`."""
    return max(paths, key=lambda path: shared(path, to))


class Tree:
    """`files` is every file's path from the root. `inputs` has the signature of each file read through `text`."""

    def __init__(self, root: Path, suffixes: tuple[str, ...], skip: str = "") -> None:
        self.root, self.suffixes = root, suffixes
        self._top = next((each for each in (root, *root.parents) if os.path.lexists(each / ".git")), None)
        self.files: set[str] = set()
        self.listed: list[str] = []
        """Each folder that was entered."""
        self.problems: dict[str, str] = {}
        self.inputs: dict[str, int | None] = {}
        rules = IgnoreRules.above(root)
        self._prefix = "".join(f"{part}/" for part in root.relative_to(rules.top).parts)
        if self._prefix and rules.ignores(self._prefix):
            # Someone who points at an ignored folder, such as an installed package, means to have it read.
            rules, self._prefix = IgnoreRules(root), ""
        pending = [("", rules)]
        while pending:
            pending += self._enter(*pending.pop(), skip)
            if len(self.files) > MAX_FILES:
                raise NotConfigured(
                    f"{root} holds over {MAX_FILES:,} files.",
                    suggestion="Point --root at one project, or list more in .gitignore.",
                )

    def copy(self) -> "Tree":
        """The same files, with `inputs` and `problems` of its own to add to."""
        other = copy.copy(self)
        other.inputs, other.problems = dict(self.inputs), dict(self.problems)
        return other

    def inputs_are_unchanged(self) -> bool:
        return all(signature_of(self.root / path) == old for path, old in self.inputs.items())

    @cached_property
    def folders(self) -> set[str]:
        return {above for folder in {parent(path) for path in self.files} for above in upwards(folder)}

    def is_source(self, path: str) -> bool:
        return is_source(path, self.suffixes)

    def named(self, name: str) -> list[str]:
        """The files of that name, the shallowest first."""
        ending = f"/{name}"
        found = (path for path in self.files if path.endswith(ending) or path == name)
        return sorted(found, key=lambda path: (path.count("/"), path))

    def within(self, place: str) -> str:
        """Shorten a path that leaves the root and comes back in, as those of a shared tsconfig do."""
        if not place.startswith("../"):
            return place
        return join(self.root.as_posix(), place).removeprefix(f"{self.root.as_posix()}/")

    def listing(self, folder: str) -> list[str]:
        """The names in a folder, even an ignored one, unless a symlink leads out of the project."""
        try:
            return sorted(each.name for each in inside(self._top or self.root, self.root / folder).iterdir())
        except (OSError, KernelError):
            return []

    def text(self, path: str, limit: int = MAX_TEXT_BYTES) -> str | None:
        """A file's text, even an ignored one's. None if it is absent, or unreadable and so among `problems`."""
        self.inputs[path] = signature_of(self.root / path)
        if self.inputs[path] is None:
            return None
        try:
            return read_text(inside(self._top or self.root, self.root / path), limit)
        except FileNotFoundError:
            return None
        except KernelError as error:
            self.problems[path] = str(error)
            return None

    def _enter(self, prefix: str, rules: IgnoreRules, skip: str) -> list[tuple[str, IgnoreRules]]:
        try:
            with os.scandir(f"{self.root}/{prefix}") as found:
                entries = {entry.name: entry for entry in found}
        except OSError as error:
            self.problems[prefix or "."] = f"The folder cannot be listed: {error.strerror}."
            return []
        if prefix and ("pyvenv.cfg" in entries or "CMakeCache.txt" in entries):
            return []
        self.listed.append(f"{self.root}/{prefix}".rstrip("/"))
        if ".gitignore" in entries:
            problems: dict[str, str] = {}
            rules = rules.entering(self._prefix + prefix, problems)
            self.problems |= {name.removeprefix(self._prefix): why for name, why in problems.items()}
        deeper = []
        for name, entry in entries.items():
            path = prefix + name
            if not (name.isprintable() or _is_printable_but_for_spaces(name)):
                self.problems[ascii(path)[1:-1]] = "The name is not printable UTF-8. Rename it."
            elif entry.is_dir(follow_symlinks=False):
                marks = tuple(_OUTPUT_BESIDE.get(name, ()))
                built = name in _NEVER or (marks and any(each.endswith(marks) for each in entries))
                hidden = name[0] == "." and name not in _DOTTED_SOURCE
                if not (built or hidden or path == skip or rules.ignores(f"{self._prefix}{path}/")):
                    deeper.append((f"{path}/", rules))
            elif entry.is_file(follow_symlinks=False) and not rules.ignores(self._prefix + path):
                self.files.add(path)
        return deeper
