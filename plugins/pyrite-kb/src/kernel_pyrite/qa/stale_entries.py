"""Whether the files that an entry names have changed or gone since the entry last did."""

import os
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from kernel import current_call
from kernel.kit.git import GitError
from kernel.kit.markdown import SUFFIXES
from kernel_pyrite.model.entry import Entry
from kernel_pyrite.qa.file_ages import History, Moment
from kernel_pyrite.reader import ScopedReader

_NAMED = 5


@dataclass(frozen=True)
class Moved:
    changed: list[str] = field(default_factory=list)
    gone: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        told = []
        for paths, what in ((self.changed, "changed"), (self.gone, "gone")):
            more = f" and {len(paths) - _NAMED} more" if len(paths) > _NAMED else ""
            if paths:
                told.append(
                    f"{', '.join(paths[:_NAMED])}{more} {'has' if len(paths) == 1 else 'have'} {what}"
                )
        return ", and ".join(told)


def moved_code(reader: ScopedReader, entries: Sequence[Entry]) -> dict[int, Moved]:
    """By key, the entries whose files have moved on."""
    named: dict[int, dict[str, bool]] = defaultdict(dict)
    for key, path, declared in reader.catalog.mentions_in(
        e for e in entries if e.entry_type != "qa_assessment"
    ):
        named[key][path] = declared
    try:
        found = {
            entry.key: _moved(reader, entry, named[entry.key]) for entry in entries if entry.key in named
        }
    except GitError as error:
        current_call().warn(f"Whether the files that entries name have changed is unknown. {error}")
        return {}
    return {key: moved for key, moved in found.items() if moved.changed or moved.gone}


def _moved(reader: ScopedReader, entry: Entry, named: dict[str, bool]) -> Moved:
    history, moved = History(reader.root), Moved()
    file = reader.kbs[entry.kb_name].path / entry.path
    written = None
    for path, declared in named.items():
        target = reader.root / path
        is_entry = path.endswith(SUFFIXES) and any(
            target.is_relative_to(kb.path) for kb in reader.index.kbs.values()
        )
        if not current_call().may_see(target):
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
            if history.is_short and written and written.seconds == moment.seconds == 0:
                current_call().warn(
                    "History is short in this shallow clone, so older changes to code go unnoticed."
                )
            if written and moment.after(written):
                (moved.changed if os.path.lexists(target) else moved.gone).append(path)
    return moved
