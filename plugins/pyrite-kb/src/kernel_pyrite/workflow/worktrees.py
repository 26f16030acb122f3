"""An entry's copies in a repository's other worktrees. The most recently changed copy decides the status.

Nothing is recorded beside the files, so an undo, a merge or a removed worktree leaves nothing stale behind.
"""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from kernel import Unreadable
from kernel.kit.files import decode, read_bytes
from kernel.kit.git import Checkout
from kernel.kit.watch import signature_of
from kernel_pyrite.index.scan import scan
from kernel_pyrite.model.entry import Entry, items_of, mapping_of, text_of
from kernel_pyrite.model.knowledge_base import KnowledgeBase
from kernel_pyrite.model.parsing import parse
from kernel_pyrite.model.times import instant_of
from kernel_pyrite.model.vocabulary import Vocabulary

CLAIM_FIELDS = ("status", "assignee", "assigned_at", "lease_minutes", "lease_expires_at", "status_change_log")
_CONFLICT = re.compile(
    r"^<{7}.*?\n(.*?)(?:^\|{7}.*?)?^={7}\s*?\n(.*?)^>{7}.*?(?:\n|\Z)", re.DOTALL | re.MULTILINE
)
_Copies = tuple[Entry, ...] | None
"""What a file with a log of moves holds: one entry, or one for each side of a merge conflict. None if unreadable."""


def registry_of(checkout: Checkout) -> Path:
    """Where git lists the linked worktrees. Writers in all of them lock this folder."""
    return checkout.common_dir / "worktrees"


def last_move(fields: Mapping[str, Any]) -> float:
    log = items_of(fields.get("status_change_log"))
    return max((instant_of(text_of(mapping_of(move).get("date"))) or 0 for move in log), default=0)


class Worktrees:
    """For one call. With `thorough`, an entry of any type is looked for where its file has moved."""

    def __init__(
        self, kbs: Mapping[str, KnowledgeBase], vocabulary: Vocabulary, *, thorough: bool = False
    ) -> None:
        self._kbs, self._vocabulary, self._thorough = kbs, vocabulary, thorough
        self._others: dict[str, list[_OtherFolder]] = {}

    def with_latest_status(self, entry: Entry) -> Entry:
        """The entry with the status and holder of its newest copy."""
        best = entry
        for other in self._others_of(entry.kb_name):
            may_have_moved = self._thorough or self._vocabulary.workflow(entry) is not None
            for copy in other.copies(entry, may_have_moved):
                if _clock(copy.fields) > _clock(best.fields):
                    own = {key: value for key, value in entry.fields.items() if key not in CLAIM_FIELDS}
                    best = replace(entry, fields=own | _claim(copy), worktree=str(other.top))
        return best

    def unreadable_in(self, entry: Entry) -> Path | None:
        """A worktree whose copy has been moved on, but cannot be read to see by whom."""
        return next(
            (each.top for each in self._others_of(entry.kb_name) if each.read(entry.path) is None), None
        )

    def _others_of(self, kb_name: str) -> list["_OtherFolder"]:
        if kb_name not in self._others:
            own, checkout = self._kbs[kb_name].path, Checkout.find(self._kbs[kb_name].path)
            tops = checkout.other_worktrees() if checkout else []
            self._others[kb_name] = [
                _OtherFolder(top, top / own.relative_to(checkout.top), own) for top in tops if checkout
            ]
        return self._others[kb_name]


class _OtherFolder:
    """A knowledge base's folder in another worktree."""

    def __init__(self, top: Path, folder: Path, own: Path) -> None:
        self.top, self._folder, self._own = top, str(folder), str(own)

    def copies(self, entry: Entry, may_have_moved: bool) -> list[Entry]:
        found = list(self.read(entry.path) or ())
        if may_have_moved and not os.path.lexists(f"{self._folder}/{entry.path}"):
            found = self._only_there.get(entry.id) or self._only_there.get(entry.title, [])
        return [copy for copy in found if copy.id == entry.id.partition("~")[0] or _is_renamed(copy, entry)]

    def read(self, path: str) -> _Copies:
        file = f"{self._folder}/{path}"  # a Path for each task in each worktree would double the cost
        signature = signature_of(file)
        return () if signature is None else _read(self.top, file, path, signature)

    @cached_property
    def _only_there(self) -> dict[str, list[Entry]]:
        """By id and by title, the entries at paths that our own folder lacks."""
        found: dict[str, list[Entry]] = {}
        is_inside = Path(os.path.realpath(self._folder)).is_relative_to(self.top)
        for path in scan(Path(self._folder)).signatures if is_inside else ():
            for copy in () if os.path.lexists(f"{self._own}/{path}") else self.read(path) or ():
                for name in {copy.id, copy.title}:
                    found.setdefault(name, []).append(copy)
        return found


def _is_renamed(copy: Entry, entry: Entry) -> bool:
    return copy.title == entry.title and copy.text("created_at") == entry.text("created_at") != ""


def _claim(entry: Entry) -> dict[str, Any]:
    return {key: entry.fields[key] for key in CLAIM_FIELDS if key in entry.fields}


def _clock(fields: Mapping[str, Any]) -> tuple[float, float]:
    """A renewed lease is newer than the same claim without it."""
    return last_move(fields), instant_of(text_of(fields.get("lease_expires_at"))) or 0


@lru_cache(maxsize=20_000)
def _read(top: Path, file: str, path: str, _signature: int) -> _Copies:
    try:
        text = decode(read_bytes(Path(file), within=top)).text
    except (OSError, Unreadable):
        return ()
    if "status_change_log" not in text:
        return ()
    copies = []
    for side in dict.fromkeys(_CONFLICT.sub(each, text) for each in (r"\1", r"\2")):
        with suppress(Unreadable):
            copies.append(replace(parse("", path, side.encode(), 0).entry, _body=""))
    return tuple(copies) or None
