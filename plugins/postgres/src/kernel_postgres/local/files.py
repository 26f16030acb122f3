"""Which of a folder's files are shared, and how they are listed and read."""

import os
import re
import secrets
import stat
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from kernel import StorageError
from kernel.kit.files import MAX_FILE_BYTES, read_bytes, storage_errors

CONFLICT = re.compile(rb"(.*)\.conflict-[0-9a-f]{8}", re.DOTALL)
_SETTINGS = (b".yaml", b".yml", b".toml", b".json")
_NEVER_SHARED = b"node_modules"


def is_shared(path: bytes) -> bool:
    """Hidden files are not, so no replica can write into another's `.git` or out of its folder."""
    parts = re.split(rb"[/\\:]" if os.name == "nt" else rb"/", path)
    return all(part and part[:1] != b"." and part != _NEVER_SHARED for part in parts)


def is_settings(path: bytes) -> bool:
    """Whether it is a file such as kb.yaml, which says what the folder is."""
    return b"/" not in path and path.endswith(_SETTINGS)


def conflict_name(file: Path, tag: str) -> Path:
    """Its ending keeps it from being read as an entry, which would then exist twice."""
    return file.with_name(f"{os.fsdecode(os.fsencode(file.name)[:230])}.conflict-{tag[:8]}")


@dataclass
class Listing:
    files: dict[bytes, os.stat_result] = field(default_factory=dict)
    directories: list[str] = field(default_factory=list)
    left_out: dict[bytes, str] = field(default_factory=dict)
    """What cannot be shared, with the reason."""


class Files:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.others: Collection[bytes] = ()
        """The other shared folders and the kernel's own, which are not entered."""

    def place(self, path: bytes) -> Path:
        if not is_shared(path):
            raise StorageError(f"The database names the file {path[:200]!r}, which no replica may write.")
        return self.root / os.fsdecode(path)

    def path_of(self, file: Path) -> bytes | None:
        """None for a file that is not shared."""
        path = os.fsencode(file.relative_to(self.root).as_posix())
        return path if is_shared(path) else None

    def read(self, path: bytes) -> bytes | None:
        """None if there is no file. What cannot be shared, such as a symlink, counts as none."""
        file = self.place(path)
        try:
            return None if self._obstacle(file) else read_bytes(file)
        except FileNotFoundError:
            return None

    def is_gone(self, path: bytes) -> bool:
        """A file that cannot be looked at is not gone."""
        try:
            return stat.S_ISDIR(self.place(path).lstat().st_mode)
        except OSError as error:
            return isinstance(error, FileNotFoundError | NotADirectoryError)

    def make_way(self, path: bytes) -> Path | None:
        """Move aside what stands where a shared file belongs, and return its new name."""
        if not (obstacle := self._obstacle(self.place(path))):
            return None
        with storage_errors(obstacle):
            if not obstacle.is_symlink() and obstacle.is_dir():
                for directory in [*sorted(obstacle.rglob("*"), reverse=True), obstacle]:
                    if not directory.is_symlink() and directory.is_dir() and not any(directory.iterdir()):
                        directory.rmdir()
            if not os.path.lexists(obstacle):
                return None
            return obstacle.rename(conflict_name(obstacle, secrets.token_hex(4)))

    def list(self) -> Listing:
        listing = Listing()
        listing.files = dict(self._walk(listing))
        return listing

    def count_if_bare(self) -> int | None:
        """How many files there are, if that is none or one of settings such as kb.yaml. Otherwise None."""
        first = [path for path, _ in islice(self._walk(Listing()), 2)]
        return len(first) if len(first) < 2 and all(map(is_settings, first)) else None

    def _walk(self, listing: Listing) -> Iterator[tuple[bytes, os.stat_result]]:
        waiting = [(os.fsencode(self.root), b"")]
        while waiting:
            directory, prefix = waiting.pop()
            try:
                with os.scandir(directory) as items:
                    listing.directories.append(os.fsdecode(directory))
                    for item in items:
                        if item.name[:1] == b"." or item.name == _NEVER_SHARED:
                            continue
                        if not item.is_dir(follow_symlinks=False):
                            yield from _shareable(item, prefix + item.name, listing)
                        elif item.path not in self.others:
                            waiting.append((item.path, prefix + item.name + b"/"))
            except (FileNotFoundError, NotADirectoryError):
                continue
            except OSError as error:
                listing.left_out[prefix or b"."] = f"it cannot be listed ({error.strerror})"

    def _obstacle(self, file: Path) -> Path | None:
        place = self.root
        with storage_errors(file):
            for part in file.relative_to(self.root).parts:
                try:
                    status = (place := place / part).lstat()
                except FileNotFoundError:
                    return None
                if _fault(status) if place == file else not stat.S_ISDIR(status.st_mode):
                    return place
        return None


def _shareable(
    item: os.DirEntry[bytes], path: bytes, listing: Listing
) -> Iterator[tuple[bytes, os.stat_result]]:
    try:
        status = os.lstat(item.path)
    except FileNotFoundError:
        return
    if fault := _fault(status):
        listing.left_out[path] = fault
    else:
        yield path, status


def _fault(status: os.stat_result) -> str | None:
    if not stat.S_ISREG(status.st_mode):
        return "it is a symlink" if stat.S_ISLNK(status.st_mode) else "it is not a regular file"
    return f"it has over {MAX_FILE_BYTES:,} bytes" if status.st_size > MAX_FILE_BYTES else None
