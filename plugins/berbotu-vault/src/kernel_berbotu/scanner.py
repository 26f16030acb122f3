"""Find the vault's records on disk. Each call looks afresh, and parses only the files that changed."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from kernel import Unreadable
from kernel.kit.files import read_bytes
from kernel.kit.frontmatter import Document
from kernel.kit.markdown import SUFFIXES
from kernel.kit.watch import signature_of
from kernel_berbotu.records import Record, comparable, read_record
from kernel_berbotu.settings import Kind, Settings

KINDS: tuple[Kind, ...] = ("demo", "release")
MAX_RECORD_BYTES = 1024 * 1024
_ABOUT_THE_FOLDER = ("readme", "index", "_index")


@dataclass
class Scan:
    """All that the vault holds of one kind. Paths are from the vault's folder."""

    folders: list[str] = field(default_factory=list)
    records: list[Record] = field(default_factory=list)
    skipped: dict[str, Unreadable] = field(default_factory=dict)
    unsynced: list[Record] = field(default_factory=list)
    """Those of the records that were committed on GitHub and are not in the folder yet."""


class Scanner:
    def __init__(self, settings: Settings, folder: Path, kind: Kind) -> None:
        self._settings, self._folder, self._kind = settings, folder, kind
        self._parsed: dict[str, tuple[int | None, Record]] = {}

    def scan(self) -> Scan:
        scan, parsed = Scan(), {}
        for path in self._files(scan):
            version, known = signature_of(f"{self._folder}/{path}"), self._parsed.get(path)
            try:
                record = known[1] if known and known[0] == version else self._read(path)
            except FileNotFoundError as error:
                scan.skipped[path] = Unreadable(f"It cannot be read: {error.strerror}.")
            except Unreadable as error:
                scan.skipped[path] = error
            else:
                if record:
                    scan.records.append(record)
                    parsed[path] = version, record
        self._parsed = parsed
        return scan

    def _read(self, path: str) -> Record | None:
        file = self._folder / path
        data = read_bytes(file, MAX_RECORD_BYTES)
        if file.stem.lower() in _ABOUT_THE_FOLDER and not Document.parse(data).fields:
            return None
        return read_record(self._settings, self._kind, path, data)

    def _files(self, scan: Scan) -> Iterator[str]:
        """The markdown files whose nearest folder of records is of this kind."""
        queue: list[tuple[str, bool]] = [("", False)]
        seen: set[tuple[str, bool]] = set()
        for prefix, ours in queue:
            # Links can lead to one folder twice, or in a circle.
            if (place := (os.path.realpath(self._folder / prefix), ours)) in seen:
                continue
            seen.add(place)
            for entry in self._entries(prefix, scan):
                path = prefix + entry.name
                is_folder = os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()  # noqa: PTH112
                kind = self._kind_of(path) if is_folder else None
                wanted = kind == self._kind if kind else ours
                if not is_folder and not (wanted and entry.name.lower().endswith(SUFFIXES)):
                    continue
                if entry.is_symlink() and not Path(os.path.realpath(entry)).is_relative_to(self._folder):
                    if wanted:
                        scan.skipped[path] = Unreadable(
                            "It is a link that leads out of the vault.", suggestion="Move the real one in."
                        )
                elif is_folder:
                    queue.append((f"{path}/", wanted))
                    scan.folders += [path] if kind == self._kind else []
                else:
                    yield path

    def _entries(self, prefix: str, scan: Scan) -> list[os.DirEntry[str]]:
        try:
            with os.scandir(self._folder / prefix) as entries:
                shown = [each for each in entries if each.name[0] != "." and each.name != "node_modules"]
        except OSError as error:
            scan.skipped[prefix or "."] = Unreadable(f"The folder cannot be listed: {error.strerror}.")
            return []
        return sorted(shown, key=lambda each: each.name)

    def _kind_of(self, folder: str) -> Kind | None:
        ending = f"/{comparable(folder)}"
        for kind in KINDS:
            if any(ending.endswith(f"/{comparable(name)}") for name in self._settings.folders(kind)):
                return kind
        return None
