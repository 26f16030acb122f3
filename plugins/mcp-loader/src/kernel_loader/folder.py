"""The documents of one mirror: which file an id has, and writing and removing them."""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal

from kernel import Unreadable
from kernel.kit.files import portable_name, read_bytes, replace_file
from kernel.kit.frontmatter import Document, as_text
from kernel.kit.writes import transaction
from kernel_loader.items import Item

Outcome = Literal["added", "updated", "unchanged"]
_REMOVALS_AT_A_TIME = 500


def file_names(item_id: str) -> tuple[str, str]:
    """Braid's name for an id, and the one it gets where that is taken. No name of Braid's holds a `~`."""
    stem = re.sub(r"[^A-Za-z0-9_.]+", "-", item_id).strip("-.")[:120] or "item"
    digest = hashlib.sha256(item_id.encode(errors="replace")).hexdigest()[:12]
    return f"{stem}.md", f"{stem.replace('.', '-')}~{digest}.md"


def documents(folder: Path) -> Iterator[os.DirEntry[str]]:
    """The folder's own markdown files. A link is none: it may have come with a clone, and lead anywhere."""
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
    """For the length of one sync. `owned` are the names that syncs have written, the only ones to be pruned."""

    def __init__(self, path: Path, owned: Iterable[str]) -> None:
        self.path = path
        self._present = {entry.name for entry in documents(path)}
        # Every entry of any kind, as a disk that ignores letter case would see it.
        self._taken = {name.lower() for name in os.listdir(path)}  # noqa: PTH208
        listed = set(owned)
        self.owned = {name for name in self._present if name in listed}
        self.missing = len(listed) - len(self.owned)

    def adopt(self) -> None:
        """Take over the documents that Braid wrote. A note written by hand may have an id, but no updatedAt."""
        for name in self._present:
            try:
                if (found := load(self.path / name)) and "updatedAt" in found[1].fields:
                    self.owned.add(name)
            except Unreadable:
                continue  # it may be anyone's; an item that comes for it makes it ours

    def store(self, item: Item) -> tuple[str, Outcome]:
        name, old = self._place(item)
        outcome: Outcome = "unchanged"
        if old is None or not item.matches(old):
            replace_file(self.path / name, item.content)
            outcome = "added" if old is None else "updated"
        self._present.add(name)
        self._taken.add(name.lower())
        self.owned.add(name)
        return name, outcome

    def remove(self, names: list[str]) -> None:
        """The source no longer has these, so they cannot be made again: they go through the journal."""
        for start in range(0, len(names), _REMOVALS_AT_A_TIME):
            batch = names[start : start + _REMOVALS_AT_A_TIME]
            with transaction(self.path) as changes:
                for name in batch:
                    changes.delete(name)
            self.owned.difference_update(batch)

    def _place(self, item: Item) -> tuple[str, bytes | None]:
        plain, distinct = file_names(item.id)
        if distinct in self._present:
            return distinct, self._read(distinct)
        if plain in self._present:
            old = self._read(plain)
            if old is None or old == item.content or self._belongs_to(item, plain, old):
                return plain, old
        # Windows has no file named CON.md, and a knowledge base passes over README.md.
        elif (
            plain.lower() not in self._taken
            and plain.lower() != "readme.md"
            and portable_name(plain) == plain
        ):
            return plain, None
        return distinct, None

    def _read(self, name: str) -> bytes | None:
        try:
            return read_bytes(self.path / name)
        except FileNotFoundError:
            return None

    def _belongs_to(self, item: Item, name: str, data: bytes) -> bool:
        try:
            fields = Document.parse(data).fields
            if name not in self.owned and isinstance(item.stamp, str) and "updatedAt" not in fields:
                return False  # no sync wrote it, so an equal id is chance
            if holder := as_text(fields.get("id")):
                return holder == item.id
        except Unreadable:  # as after a merge conflict
            if lines := _id_lines(data):
                return _id_lines(item.content)[0] in lines
        return name in self.owned


def _id_lines(data: bytes) -> list[bytes]:
    return re.findall(rb"^id: [^\r\n]*", data, re.MULTILINE)
