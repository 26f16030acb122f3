"""Whether the files that an entry names have changed or gone since the entry last did."""

import os
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from kernel import Unreadable, current_call
from kernel.kit.files import read_bytes, version_of
from kernel.kit.git import Checkout, GitError
from kernel.kit.markdown import SUFFIXES
from kernel.kit.text import listed
from kernel_pyrite.model.entry import Entry
from kernel_pyrite.qa.file_ages import MAX_COMMITS, History, Moment
from kernel_pyrite.reader import ScopedReader

VERSIONS = "file_versions"
"""A memory's field: each of its files as `PATH@VERSION`. Times would miss a change that is committed with it."""
_NAMED, _MOST_VERSIONS = 5, 50


@dataclass(frozen=True)
class Moved:
    changed: list[str] = field(default_factory=list)
    gone: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        parts = []
        for paths, what in ((self.changed, "changed"), (self.gone, "gone")):
            if paths:
                verb = "has" if len(paths) == 1 else "have"
                parts.append(f"{listed(paths, _NAMED)} {verb} {what}")
        return ", and ".join(parts)


def moved_code(reader: ScopedReader, entries: Sequence[Entry]) -> dict[int, Moved]:
    """By key, the entries whose files have changed or gone."""
    named: dict[int, dict[str, bool]] = defaultdict(dict)
    entries = [entry for entry in entries if entry.entry_type != "qa_assessment"]
    for key, path, declared in reader.catalog.mentions_in(entries):
        named[key][path] = declared
    try:
        found = {
            entry.key: _moved(reader, entry, named[entry.key])
            for entry in entries
            if entry.key in named or VERSIONS in entry.fields
        }
    except GitError as error:
        current_call().warn(f"Whether the files that entries name have changed is unknown. {error}")
        return {}
    return {key: moved for key, moved in found.items() if moved.changed or moved.gone}


def versions_of(root: Path, paths: Iterable[str]) -> list[str]:
    """The value of `VERSIONS` for those of the paths that are files."""
    found = (f"{path}@{version}" for path in dict.fromkeys(paths) if (version := _version(root, path)))
    return list(islice(found, _MOST_VERSIONS))


def _version(root: Path, path: str) -> str | None:
    try:
        data = read_bytes(root / path, within=root) if current_call().may_see(root / path) else None
    except (FileNotFoundError, Unreadable):
        return None
    return None if data is None else version_of(data.replace(b"\r\n", b"\n"))  # git may convert line ends


def _by_version(reader: ScopedReader, entry: Entry) -> tuple[Moved, set[str]]:
    """What differs from the entry's `VERSIONS`, and the paths compared. An unmerged entry goes by its own worktree."""
    root, moved = reader.root, Moved()
    if entry.unmerged and entry.worktree and (checkout := Checkout.find(root)):
        root = Path(entry.worktree) / root.relative_to(checkout.top)
    versions = dict(
        each.rpartition("@")[::2] for each in entry.texts(VERSIONS)[:_MOST_VERSIONS] if "@" in each
    )
    for path, version in versions.items():
        if current_call().may_see(reader.root / path) and (now := _version(root, path)) != version:
            (moved.changed if now else moved.gone).append(path)
    return moved, set(versions)


def _moved(reader: ScopedReader, entry: Entry, named: dict[str, bool]) -> Moved:
    history, (moved, compared) = History(reader.root), _by_version(reader, entry)
    file = reader.kbs[entry.kb_name].path / entry.path
    written = None
    for path, declared in named.items():
        target = reader.root / path
        is_entry = path.lower().endswith(SUFFIXES) and any(
            target.is_relative_to(kb.path) for kb in reader.index.kbs.values()
        )
        if path in compared or not current_call().may_see(target):
            continue
        # A folder that prose names in passing changes too often to mean anything.
        if is_entry or file.is_relative_to(target) or (not declared and os.path.isdir(target)):  # noqa: PTH112
            continue
        moment = history.moment(target)
        if not (moment or history.in_git) and declared and os.path.lexists(target.parent):
            # With no history to ask, a path that an entry of this project declares was presumably there once.
            moment = Moment(time.time()) if file.is_relative_to(reader.root) else None
        if moment:
            written = written or history.moment(file, even_ignored=True)
            if written and written.seconds == moment.seconds == 0:
                how = (
                    "short in this shallow clone" if history.is_short else f"read for {MAX_COMMITS:,} commits"
                )
                current_call().warn(f"History is {how}, so older changes to code go unnoticed.")
            if written and moment.after(written):
                (moved.changed if os.path.lexists(target) else moved.gone).append(path)
    return moved
