"""List a knowledge base's files, and read them."""

import os
import stat
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from kernel import Unreadable
from kernel.kit.files import read_bytes, version_of
from kernel.kit.markdown import SUFFIXES, without_suffix
from kernel.kit.watch import is_recent, signature
from kernel_pyrite.model.formats import beads
from kernel_pyrite.model.parsing import COLLECTION_FILE
from kernel_pyrite.model.vault.conventions import Conventions

_PASSED_OVER = ("_templates", "node_modules")
_PLAIN = Conventions()


def is_entry_path(path: str, conventions: Conventions) -> bool:
    """Whether a file at `path` would be read as an entry."""
    return _is_entry_name(path.rpartition("/")[2]) and is_listed(path) and not conventions.excludes(path)


def is_listed(path: str) -> bool:
    """Whether a scan sees the file, as an entry or as something else."""
    return not any(each[:1] == "." or each in _PASSED_OVER for each in path.split("/"))


def _is_entry_name(name: str) -> bool:
    return (
        name.lower().endswith(SUFFIXES) and without_suffix(name).lower() != "readme"
    ) or name == COLLECTION_FILE


def storable(path: str) -> str:
    return path if path.isascii() else path.encode(errors="backslashreplace").decode()


class Folder(NamedTuple):
    path: Path
    conventions: Conventions

    @property
    def identity(self) -> str:
        """When this changes, the knowledge base is indexed anew."""
        return storable(f"{self.path} {self.conventions.reading}")

    def reads_like(self, identity: str) -> bool:
        """Whether the folder with that identity would get the same rows from the same files."""
        return identity.endswith(storable(f" {self.conventions.reading}"))


class Listing(NamedTuple):
    signatures: dict[str, int]
    """Of each file, and of whatever may hide files."""
    folders: list[str]
    attachments: list[str]
    """The other files, which links may lead to."""


def scan(folder: Path, others: Collection[str] = (), conventions: Conventions = _PLAIN) -> Listing:
    """`others` are other knowledge bases' folders, which are not entered."""
    if conventions.format == beads.FORMAT:
        lines = beads.files(folder)
        return Listing({path: _checksum(line) for path, line in lines.items()}, [str(folder)], [])
    found: dict[str, int] = {}
    folders, attachments = [], []
    waiting = [(str(folder), "")]
    while waiting:
        directory, prefix = waiting.pop()
        try:
            with os.scandir(directory) as listing:
                items = [item for item in listing if item.name[0] != "." and item.name not in _PASSED_OVER]
        except OSError as error:
            if prefix and not isinstance(error, FileNotFoundError):
                found[storable(prefix[:-1])] = 1
            continue
        folders.append(directory)
        for item in items:
            try:
                if item.is_dir(follow_symlinks=False):
                    if item.path not in others:
                        waiting.append((item.path, f"{prefix}{item.name}/"))
                elif _is_entry_name(item.name) or (item.is_symlink() and os.path.isdir(item.path)):  # noqa: PTH112
                    # On Windows, a listing's own stat has no file number.
                    status = os.lstat(item.path) if os.name == "nt" else item.stat(follow_symlinks=False)
                    found[storable(prefix + item.name)] = signature(status)
                else:
                    attachments.append(storable(prefix + item.name))
            except FileNotFoundError:
                continue
            except OSError:
                found[storable(prefix + item.name)] = 1
    excluded = _excluded(found, conventions)
    return Listing(
        {path: found[path] for path in found if path not in excluded}, folders, [*attachments, *excluded]
    )


def _checksum(line: bytes | Unreadable) -> int:
    return int(version_of(line if isinstance(line, bytes) else str(line).encode()), 16) + 2


def _excluded(paths: Collection[str], conventions: Conventions) -> set[str]:
    if not (conventions.globs or conventions.filters):
        return set()
    return {
        path
        for path in paths
        if conventions.excludes(path if _is_entry_name(path.rpartition("/")[2]) else f"{path}/")
    }


def has_changed(folder: str, since: float) -> bool:
    """Whether a file may have come, gone or been replaced in a folder."""
    try:
        return is_recent(os.stat(folder), since)  # noqa: PTH116
    except OSError:
        return True


def passed_over(folder: Path, others: Collection[str], conventions: Conventions) -> list[str]:
    """The markdown files that are no entries. Tools' own folders are not looked into."""
    found = []
    for directory, folders, files in os.walk(folder):
        here = Path(directory)
        folders[:] = [
            n for n in folders if n[0] != "." and n != "node_modules" and str(here / n) not in others
        ]
        prefix = "" if here == folder else f"{here.relative_to(folder).as_posix()}/"
        found += [
            prefix + n
            for n in files
            if n.lower().endswith(SUFFIXES) and not is_entry_path(prefix + n, conventions)
        ]
    return sorted(map(storable, found))


@dataclass(frozen=True)
class FileContent:
    """A file's content, or why there is none."""

    path: str
    signature: int = 1
    saved: float = 0
    data: bytes = b""
    problem: Unreadable | None = None


def read(folder: Path, path: str, listed: int = 1) -> FileContent | None:
    """None if the file is gone. `listed` is its signature in the listing."""
    if path.partition("#")[0] == beads.FILE:
        return _read_line(folder, path)
    file, status = folder / path, None
    try:
        status = file.lstat()
        if stat.S_ISLNK(status.st_mode):
            raise Unreadable(
                "It is a symbolic link, and those are not followed.",
                suggestion="Move the target here, or serve it with a --kb of its own.",
            )
        if stat.S_ISDIR(status.st_mode):
            return FileContent(
                path, problem=Unreadable("The folder cannot be listed.", suggestion="Check its mode.")
            )
        data = read_bytes(file)
    except (FileNotFoundError, NotADirectoryError):
        if "\\udc" not in path:
            return None
        return FileContent(
            path, listed, problem=Unreadable("Its name is not UTF-8.", suggestion="Rename it.")
        )
    except OSError as error:
        return FileContent(path, problem=Unreadable(f"It cannot be read: {error.strerror}."))
    except Unreadable as error:
        return FileContent(path, signature(status) if status else 1, problem=error)
    return FileContent(path, 0 if is_recent(status) else signature(status), status.st_mtime, data)


def _read_line(folder: Path, path: str) -> FileContent | None:
    if (line := beads.files(folder).get(path)) is None:
        return None
    if isinstance(line, Unreadable):
        return FileContent(path, _checksum(line), problem=line)
    return FileContent(path, _checksum(line), data=line)
