"""The documents of one mirror: which file an id has, and writing and removing them."""

import hashlib
import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Literal

from kernel import Unreadable
from kernel.kit.files import portable_name, read_bytes, replace_file, version_of
from kernel.kit.frontmatter import Document, as_text
from kernel.kit.writes import transaction
from kernel_loader.mirror.items import Item

Outcome = Literal["added", "updated", "unchanged"]
_REMOVALS_AT_A_TIME = 500


def file_names(item_id: str) -> tuple[str, str]:
    """Braid's name for an id, and the one it gets where that is taken. No name of Braid's holds a `~`."""
    stem = re.sub(r"[^A-Za-z0-9_.]+", "-", item_id).strip("-.")[:120] or "item"
    digest = hashlib.sha256(item_id.encode(errors="replace")).hexdigest()[:12]
    return f"{stem}.md", f"{stem.replace('.', '-')}~{digest}.md"


def documents(folder: Path) -> Iterator[os.DirEntry[str]]:
    """The folder's markdown files. Symlinks are skipped: they may come with a clone, and lead anywhere."""
    try:
        with os.scandir(folder) as entries:
            for entry in entries:
                name = entry.name
                if name.endswith(".md") and name.isascii() and entry.is_file(follow_symlinks=False):
                    yield entry
    except FileNotFoundError:
        return
    except OSError as error:
        raise Unreadable(f"{folder} cannot be listed: {error.strerror}.", suggestion="Check path.") from None


def load(path: Path) -> tuple[str, Document] | None:
    """A mirrored item's id and document. None if the file is gone or is no item. Raises `Unreadable`."""
    try:
        if os.path.islink(path):  # noqa: PTH114 (which, unlike pathlib's, never raises)
            return None
        document = Document.parse(read_bytes(path))
    except FileNotFoundError:
        return None
    item_id = as_text(document.fields.get("id"))
    return (item_id, document) if item_id and path.name in file_names(item_id) else None


class Folder:
    """For the length of one sync. `owned` are the files that syncs have written, the only ones to be pruned.

    Each has the version that was written, or "" if that is unknown. Only a file that is still that version is
    simply replaced. Any other goes through the journal, so that undo brings its text back.
    """

    def __init__(self, path: Path, owned: Mapping[str, str], planned: Mapping[str, str]) -> None:
        self.path = path
        self._present = {entry.name for entry in documents(path)}
        # Every entry of any kind, as a disk that ignores letter case would see it.
        self._taken = {name.lower() for name in os.listdir(path)}  # noqa: PTH208
        self.owned = {name: version for name, version in owned.items() if name in self._present}
        self.missing = len(owned) - len(self.owned)
        for name in self._present & planned.keys():  # a sync was killed before it recorded these
            with suppress(Unreadable):
                if _version(self._read(name) or b"") == planned[name] or name in self.owned:
                    self.owned[name] = planned[name]
        self.edited: list[str] = []
        """The files whose edits by hand this sync has replaced."""
        self.foreign: list[str] = []
        """The files that have an item's name and id, but that no sync wrote."""
        self.converted: list[str] = []
        """The files whose HTML this sync has replaced with markdown."""

    def adopt(self) -> None:
        """Take over the documents that Braid wrote. A note written by hand may have an id, but no updatedAt."""
        for name in self._present:
            with suppress(Unreadable):  # such a file may be anyone's
                if (found := load(self.path / name)) and "updatedAt" in found[1].fields:
                    self.owned[name] = ""

    def is_as_written(self, name: str) -> bool:
        return name in self.owned and self.owned[name] == _version(self._read(name) or b"")

    def store(
        self, items: list[Item], announce: Callable[[dict[str, str]], None]
    ) -> list[tuple[str, Outcome]]:
        """Write a page of items. `announce` gets each name and version before its file is written."""
        outcomes: list[tuple[str, Outcome]] = []
        writes: dict[str, bytes] = {}
        unproven: set[str] = set()
        for item in items:
            name, old = self._place(item, writes)
            if old is not None and item.matches(old):
                outcomes.append((name, "unchanged"))
                self.owned[name] = _version(old) if name not in writes else self.owned.get(name, "")
                continue
            if old is not None and name not in writes and self.owned.get(name) != _version(old):
                unproven.add(name)
                self.edited += [name] if self.owned.get(name) else []
            if old is not None and name not in writes and item.converts(old):
                unproven.add(name)
                self.converted.append(name)
            outcomes.append((name, "added" if old is None else "updated"))
            writes[name] = item.content
            self._present.add(name)
            self._taken.add(name.lower())
        versions = {name: _version(data) for name, data in writes.items()}
        if versions:
            announce(versions)
        with transaction(self.path) as changes:
            for name, data in writes.items():
                if name in unproven:
                    changes.write(name, data)
                else:
                    replace_file(self.path / name, data)
                    self.owned[name] = versions[name]
        self.owned |= versions
        return outcomes

    def remove(self, names: list[str]) -> None:
        """The source no longer has these, so they cannot be made again: they go through the journal."""
        for start in range(0, len(names), _REMOVALS_AT_A_TIME):
            batch = names[start : start + _REMOVALS_AT_A_TIME]
            with transaction(self.path) as changes:
                for name in batch:
                    changes.delete(name)
            for name in batch:
                del self.owned[name]

    def _place(self, item: Item, staged: Mapping[str, bytes]) -> tuple[str, bytes | None]:
        plain, distinct = file_names(item.id)
        if distinct in self._present:
            return distinct, staged.get(distinct) or self._read(distinct)
        if plain in self._present:
            old = staged.get(plain) or self._read(plain)
            if old is None or item.matches(old):
                return plain, old
            is_ours = plain in self.owned or plain in staged
            if _has_id_of(item, old, unless_unknown=is_ours):
                if is_ours:
                    return plain, old
                self.foreign.append(plain)
        elif plain.lower() not in self._taken and _is_usable(plain):
            return plain, None
        return distinct, None

    def _read(self, name: str) -> bytes | None:
        try:
            return read_bytes(self.path / name)
        except FileNotFoundError:
            return None


def _is_usable(name: str) -> bool:
    """Windows cannot have a file named CON.md, and a knowledge base skips README.md."""
    return name.lower() != "readme.md" and portable_name(name) == name


def _version(data: bytes) -> str:
    """A hash that stays the same if git changes the line ends."""
    return version_of(data.replace(b"\r\n", b"\n"))


def _has_id_of(item: Item, data: bytes, *, unless_unknown: bool) -> bool:
    try:
        if holder := as_text(Document.parse(data).fields.get("id")):
            return holder == item.id
    except Unreadable:  # as after a merge conflict
        if lines := _id_lines(data):
            return _id_lines(item.content)[0] in lines
    return unless_unknown


def _id_lines(data: bytes) -> list[bytes]:
    return re.findall(rb"^id: [^\r\n]*", data, re.MULTILINE)
