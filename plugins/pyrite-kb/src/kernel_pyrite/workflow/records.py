"""Records: an item's logs and questions, and the moves that are not in its own file.

Each is a small file of its own under `.work/ITEM/`, which is never changed, so no two can conflict in a merge.
"""

import os
import re
import secrets
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from kernel import Unreadable, current_call
from kernel.kit.files import read_bytes
from kernel.kit.frontmatter import Document
from kernel.kit.markdown import without_suffix
from kernel.kit.paging import without_unset
from kernel.kit.watch import signature_of
from kernel_pyrite.model.entry import slug, text_of
from kernel_pyrite.model.times import instant_of
from kernel_pyrite.workflow.unmerged import HERE, Place

FOLDER = ".work"
_OF_A_MOVE = ("date", "from", "to", "by", "subject")


@dataclass(frozen=True)
class Record:
    id: str
    fields: Mapping[str, Any]
    """`item`, `kind` (move, log, question or answer), `date` and `by`. A move also has its holder and lease."""
    text: str = ""
    place: Place = HERE

    def get(self, name: str) -> str:
        return text_of(self.fields.get(name))

    @cached_property
    def time(self) -> float:
        return instant_of(self.get("date")) or 0

    @property
    def move(self) -> dict[str, Any]:
        """As `status_change_log` has it."""
        return without_unset({name: self.fields.get(name) for name in _OF_A_MOVE} | {"comment": self.text})

    @property
    def path(self) -> str:
        return f"{folder_of(self.get('item'))}/{self.id}.md"

    def to_bytes(self) -> bytes:
        return Document.new(self.fields, self.text).to_bytes()


def new(item_id: str, kind: str, fields: Mapping[str, Any], text: str) -> Record:
    name = f"{re.sub('[^0-9T]', '', fields['date'])[:15]}-{kind}-{secrets.token_hex(3)}"
    return Record(name, without_unset({"item": item_id, "kind": kind, **fields}), text.strip())


def folder_of(item_id: str) -> str:
    return f"{FOLDER}/{slug(item_id)}"


def folders_in(kb_folder: Path) -> set[str]:
    return {f"{FOLDER}/{name}" for name in _names(kb_folder / FOLDER)}


def saved_in(kb_folder: Path, folder: str) -> list[Record]:
    found = []
    for path in (f"{folder}/{name}" for name in _names(kb_folder / folder) if name.endswith(".md")):
        try:
            found.append(_saved(kb_folder, path, signature_of(f"{kb_folder}/{path}")))
        except FileNotFoundError:
            continue
        except Unreadable as error:
            current_call().warn(f"{kb_folder / path} is left out, so its item's status may be wrong. {error}")
    return found


def parsed(path: str, data: bytes, place: Place) -> Record:
    """Raises `Unreadable`."""
    return replace(_parsed(path, data), place=place)


def _names(folder: Path) -> list[str]:
    try:
        return os.listdir(folder)  # noqa: PTH208
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError as error:
        current_call().warn(f"{folder} cannot be read, so statuses and logs may be wrong: {error.strerror}.")
        return []


@lru_cache(maxsize=20_000)
def _saved(kb_folder: Path, path: str, _signature: int | None) -> Record:
    return _parsed(path, read_bytes(kb_folder / path, within=kb_folder))


@lru_cache(maxsize=5000)
def _parsed(path: str, data: bytes) -> Record:
    document = Document.parse(data)
    record = Record(without_suffix(path.rpartition("/")[2]), document.fields, document.body)
    if not (record.get("item") and record.time and (record.get("kind") != "move" or record.get("to"))):
        raise Unreadable("It lacks `item`, `date` or `to`.", suggestion="Restore it from git, or remove it.")
    return record
