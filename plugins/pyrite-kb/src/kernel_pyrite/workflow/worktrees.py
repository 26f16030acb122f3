"""What one call sees of the repository's other worktrees and branches: entries, their copies and their records.

Nothing is kept beside the files, so an undo, a merge or a removed worktree leaves nothing stale behind.
"""

import os
import re
import time
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta, timezone
from functools import lru_cache
from pathlib import Path
from typing import Any

from kernel import Unreadable, current_call
from kernel.kit.dates import parse_time
from kernel.kit.git import Checkout
from kernel.kit.paging import without_unset
from kernel_pyrite.index.scan import is_entry_path, storable
from kernel_pyrite.model.entry import Entry
from kernel_pyrite.model.formats import backlog, beads
from kernel_pyrite.model.knowledge_base import KnowledgeBase, usual_folder
from kernel_pyrite.model.parsing import parse
from kernel_pyrite.model.times import instant_of
from kernel_pyrite.model.vault.conventions import Conventions
from kernel_pyrite.model.vocabulary import Vocabulary
from kernel_pyrite.workflow import records
from kernel_pyrite.workflow.listings import Listings
from kernel_pyrite.workflow.records import Record
from kernel_pyrite.workflow.standing import LOG, Copy, Standing, standing_of
from kernel_pyrite.workflow.unmerged import Changed, Elsewhere, Place, is_linked

_CONFLICT = re.compile(
    rb"^<{7}.*\n((?:(?!<{7}|\|{7}|={7}\r?\n).*\n)*+)"  # ours
    rb"(?:(?!<{7}|={7}\r?\n).*\n)*+"  # the common base, if git shows it
    rb"={7}\r?\n((?:(?!<{7}|>{7}).*\n)*+)>{7}.*\n?",  # theirs
    re.MULTILINE,
)


class Worktrees:
    """For one call. A writer, who holds the locks, gives no `listings` and so sees every save at once."""

    def __init__(
        self, kbs: Mapping[str, KnowledgeBase], vocabulary: Vocabulary, root: Path, listings: Listings | None
    ) -> None:
        self._kbs, self._vocabulary, self._root = kbs, vocabulary, root
        self._elsewhere = Elsewhere(listings)
        self._views: dict[str, _View] = {}

    def standing(self, entry: Entry) -> Standing:
        view = self._view(entry.kb_name)
        copies = view.copies_of(entry)
        made = _earliest_creation(entry)
        ids = {entry.id, *(copy.entry.id for copy in copies)}
        # A record that is older than the entry belongs to an earlier entry with the same id.
        kept = [each for name in ids for each in view.records_of(name) if each.time >= made]
        kept.sort(key=lambda each: (each.time, each.id))
        return standing_of(entry, copies, kept, self._vocabulary.workflow(entry), self._is_main)

    def with_latest_status(self, entry: Entry) -> Entry:
        view = self._view(entry.kb_name)
        return self.standing(entry).entry if view.copies or view.has_records(entry.id) else entry

    def unmerged(self, kb_name: str) -> list[Entry]:
        """The entries that another worktree has added, and the work that a branch has."""
        found: dict[str, Entry] = {}
        for entry, place, _ in self._view(kb_name).added:
            if place.worktree or self._vocabulary.workflow(entry) or entry.entry_type == "work_log":
                found.setdefault(entry.id, replace(entry, unmerged=True, **place._asdict()))
        return list(found.values())

    def edited(self, entry: Entry) -> Entry | None:
        """The latest copy in another worktree whose title, status or text has been changed there."""
        copies = [
            replace(copy.entry, **copy.place._asdict())
            for copy in self._view(entry.kb_name).copies_of(entry)
            if copy.place.worktree
            and copy.base
            and _content(copy.base) != _content(copy.entry) != _content(entry)
        ]
        return max(copies, key=lambda each: instant_of(each.updated_at) or 0, default=None)

    def merge_status(self, entry: Entry) -> dict[str, Any]:
        """A reply's keys for an entry that exists only in another worktree, or that has been edited there."""
        if entry.unmerged:
            return {"unmerged": f"Not yet merged: it is {entry.elsewhere}.", "file_path": self._file(entry)}
        if not (copy := self.edited(entry)):
            return {}
        about = {"worktree": copy.worktree, "branch": copy.branch, "file_path": self._file(copy)}
        status = copy.status if copy.status != entry.status else None
        return {"unmerged_edit": without_unset(about | {"status": status})}

    def unreadable_in(self, entry: Entry) -> str | None:
        """A worktree whose copy may have been claimed, but cannot be read."""
        return self._view(entry.kb_name).unreadable.get(entry.path)

    def may_have_moved(self, entry: Entry) -> bool:
        """Whether there is more to know of the entry than its file says."""
        view = self._view(entry.kb_name)
        return view.has_records(entry.id) or bool(view.copies_of(entry))

    def stage(self, kb_name: str, record: Record) -> None:
        self._view(kb_name).unsaved[records.folder_of(record.get("item"))].append(record)

    def folder(self, kb_name: str) -> Path:
        """Where the project has no knowledge base, another worktree may have made the first."""
        kb = self._kbs[kb_name]
        is_first = kb.source == "default" and not current_call().caller.scopes
        return (is_first and usual_folder(self._root)) or kb.path

    def _is_main(self, place: Place) -> bool:
        is_checked_out = place.worktree or not place.branch
        return bool(is_checked_out) and not is_linked(Path(place.worktree or self._root))

    def _file(self, copy: Entry) -> str:
        folder = self.folder(copy.kb_name)
        checkout = Checkout.find(folder) if copy.worktree else None
        return str(Path(copy.worktree, folder.relative_to(checkout.top), copy.path)) if checkout else ""

    def _view(self, kb_name: str) -> "_View":
        if kb_name not in self._views:
            kb, folder = self._kbs[kb_name], self.folder(kb_name)
            is_export = kb.conventions.format == beads.FORMAT
            changes = [] if is_export else self._elsewhere.changes(folder)
            inner = [each.path for each in self._kbs.values() if changes and kb.path in each.path.parents]
            files = ((folder / each.path, each) for each in changes)
            own = [
                each
                for file, each in files
                if current_call().may_see(file) and not any(map(file.is_relative_to, inner))
            ]
            self._views[kb_name] = _View(kb, own)
        return self._views[kb_name]


class _View:
    """One knowledge base's records, and its changes elsewhere."""

    def __init__(self, kb: KnowledgeBase, changes: list[Changed]) -> None:
        self._kb, self._folders = kb, records.folders_in(kb.path)
        self.copies: dict[str, list[Copy]] = defaultdict(list)
        """By id and by title."""
        self.added: list[Copy] = []
        self.unreadable: dict[str, str] = {}
        self.unsaved: dict[str, list[Record]] = defaultdict(list)
        """By folder, the records that this checkout has no file of."""
        for change in changes:
            if change.path.startswith(f"{records.FOLDER}/"):
                self._add_record(change)
            elif is_entry_path(change.path, kb.conventions) and storable(change.path) == change.path:
                self._add_copies(change)

    def copies_of(self, entry: Entry) -> list[Copy]:
        """One at another path counts if we have no file there, as it has then been moved."""
        entry_id = entry.id.partition("~")[0]
        same = [each for each in self.copies.get(entry_id, ()) if each.entry.id == entry_id]
        renamed = [each for each in self.copies.get(entry.title, ()) if _is_renamed(each.entry, entry)]
        return [
            each
            for each in (*same, *renamed)
            if each.entry.path == entry.path or self._lacks(each.entry.path)
        ]

    def has_records(self, item_id: str) -> bool:
        if not (self._folders or self.unsaved):
            return False
        return (folder := records.folder_of(item_id)) in self._folders or folder in self.unsaved

    def records_of(self, item_id: str) -> list[Record]:
        if not self.has_records(item_id):
            return []
        folder = records.folder_of(item_id)
        every = (*self.unsaved.get(folder, ())[::-1], *records.saved_in(self._kb.path, folder))
        return [
            *{each.id: each for each in every if each.get("item").casefold() == item_id.casefold()}.values()
        ]

    def _lacks(self, path: str) -> bool:
        return not os.path.lexists(f"{self._kb.path}/{path}")

    def _add_record(self, change: Changed) -> None:
        try:
            record = records.parsed(change.path, change.data, change.place)
        except Unreadable as error:
            place = change.place.worktree or f"the branch {change.place.branch}"
            current_call().warn(f"{change.path} in {place} is left out. {error}")
        else:
            self.unsaved[change.path.rpartition("/")[0]].append(record)

    def _add_copies(self, change: Changed) -> None:
        kb, is_backlog = self._kb, self._kb.conventions.format == backlog.FORMAT
        entries = _entries(kb.name, change.path, change.data, change.saved, kb.conventions)
        bases = _entries(kb.name, change.path, change.base, 0, kb.conventions) if change.base else ()
        if not entries and change.place.worktree and (is_backlog or LOG.encode() in change.data):
            self.unreadable[change.path] = change.place.worktree
        for entry in entries:
            copy = Copy(entry, change.place, bases[0] if bases else None)
            for name in {entry.id, entry.title}:
                self.copies[name].append(copy)
            if not change.base and self._lacks(change.path):
                self.added.append(copy)


def _earliest_creation(entry: Entry) -> float:
    """0 if it is unknown. A `created_at` without a zone is someone's local time, up to 14 hours ahead of UTC."""
    moment = parse_time(entry.text("created_at"), timezone(timedelta(hours=14)))
    is_known = entry.entry_type != backlog.TYPE
    return moment.timestamp() if moment and is_known and moment.timestamp() <= time.time() else 0


def _content(entry: Entry) -> tuple[str, str, list[str]]:
    return entry.title, entry.status, entry.body.split()


def _is_renamed(copy: Entry, entry: Entry) -> bool:
    return (
        copy.id != entry.id
        and copy.title == entry.title
        and copy.text("created_at") == entry.text("created_at") != ""
    )


@lru_cache(maxsize=4000)
def _entries(
    kb_name: str, path: str, data: bytes, saved: float, conventions: Conventions
) -> tuple[Entry, ...]:
    """What a file holds: one entry, or one for each side of a merge conflict. None if it cannot be read."""
    found = []
    for side in dict.fromkeys(_CONFLICT.sub(each, data) for each in (rb"\1", rb"\2")):
        with suppress(Unreadable):
            found.append(parse(kb_name, path, side, saved, conventions).entry)
    return tuple(found)
