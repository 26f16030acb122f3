"""Find the vault's records on disk. Each call looks afresh, and parses only the files that changed."""

import os
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from kernel import Unreadable
from kernel.kit.files import read_bytes
from kernel_berbotu.records import Record, comparable, read_record
from kernel_berbotu.settings import Kind, Settings

KINDS: tuple[Kind, ...] = ("demo", "release")
MAX_RECORD_BYTES = 1024 * 1024
_SUFFIXES = (".md", ".markdown")
_ABOUT_THE_FOLDER = ("readme", "index", "_index")
# File times move in ticks, so a file this young could change again without its time showing it.
_SETTLED_NS = 2_000_000_000

_Stamp = tuple[int, int, int]


@dataclass
class Shelf:
    """All that the vault holds of one kind. Paths are from the vault's folder."""

    folders: list[str] = field(default_factory=list)
    records: list[Record] = field(default_factory=list)
    skipped: dict[str, Unreadable] = field(default_factory=dict)
    awaited: list[Record] = field(default_factory=list)
    """Those of the records that were committed on GitHub and are not in the folder yet."""


class Scanner:
    def __init__(self, settings: Settings, folder: Path, kind: Kind) -> None:
        self._settings, self._folder, self._kind = settings, folder, kind
        self._parsed: dict[str, tuple[_Stamp, Record]] = {}

    def scan(self) -> Shelf:
        shelf, parsed = Shelf(), {}
        settled = time.time_ns() - _SETTLED_NS
        for path, entry in self._files(shelf):
            try:
                status = entry.stat()
                stamp = (status.st_mtime_ns, status.st_ctime_ns, status.st_size)
                record = self._read(path, stamp)
            except OSError as error:
                shelf.skipped[path] = Unreadable(f"It cannot be read: {error.strerror}.")
            except Unreadable as error:
                shelf.skipped[path] = error
            else:
                shelf.records += [record] if record else []
                if record and status.st_mtime_ns < settled:
                    parsed[path] = (stamp, record)
        self._parsed = parsed
        return shelf

    def _read(self, path: str, stamp: _Stamp) -> Record | None:
        if (known := self._parsed.get(path)) and known[0] == stamp:
            return known[1]
        file = self._folder / path
        data = read_bytes(file, MAX_RECORD_BYTES)
        if file.stem.lower() in _ABOUT_THE_FOLDER and b"---" not in data[:100].replace(b"\0", b""):
            return None
        return read_record(self._settings, self._kind, path, data)

    def _files(self, shelf: Shelf) -> Iterator[tuple[str, os.DirEntry[str]]]:
        """The markdown files whose nearest folder of records is of this kind."""
        queue: list[tuple[str, bool]] = [("", False)]
        seen: set[tuple[str, bool]] = set()
        for prefix, ours in queue:
            # Links can lead to one folder twice, or in a circle.
            if (place := (os.path.realpath(self._folder / prefix), ours)) in seen:
                continue
            seen.add(place)
            for entry in self._entries(prefix, shelf):
                path = prefix + entry.name
                is_folder = os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()  # noqa: PTH112
                kind = self._kind_of(path) if is_folder else None
                wanted = kind == self._kind if kind else ours
                if not is_folder and not (wanted and entry.name.lower().endswith(_SUFFIXES)):
                    continue
                if entry.is_symlink() and not Path(os.path.realpath(entry)).is_relative_to(self._folder):
                    if wanted:
                        shelf.skipped[path] = Unreadable(
                            "It is a link that leads out of the vault.", suggestion="Move the real one in."
                        )
                elif is_folder:
                    queue.append((f"{path}/", wanted))
                    shelf.folders += [path] if kind == self._kind else []
                else:
                    yield path, entry

    def _entries(self, prefix: str, shelf: Shelf) -> list[os.DirEntry[str]]:
        try:
            with os.scandir(self._folder / prefix) as entries:
                shown = [each for each in entries if each.name[0] != "." and each.name != "node_modules"]
        except OSError as error:
            shelf.skipped[prefix or "."] = Unreadable(f"The folder cannot be listed: {error.strerror}.")
            return []
        return sorted(shown, key=lambda each: each.name)

    def _kind_of(self, folder: str) -> Kind | None:
        ending = f"/{comparable(folder)}"
        for kind in KINDS:
            if any(ending.endswith(f"/{comparable(name)}") for name in self._settings.folders(kind)):
                return kind
        return None
