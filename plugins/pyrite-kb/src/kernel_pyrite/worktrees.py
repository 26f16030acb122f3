"""A task's copies in a repository's other worktrees. The copy whose status changed last speaks for all.

Nothing is recorded beside the files, so an undo, a merge or a removed worktree leaves nothing stale behind.
"""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from kernel import Unreadable
from kernel.kit.files import read_bytes
from kernel_pyrite.bases import KnowledgeBase
from kernel_pyrite.entry import Entry, items_of, mapping_of, text_of
from kernel_pyrite.index.scan import signature
from kernel_pyrite.parsing import parse
from kernel_pyrite.times import instant_of

CLAIM_FIELDS = ("status", "assignee", "assigned_at", "lease_minutes", "lease_expires_at", "status_change_log")


@dataclass(frozen=True)
class Checkout:
    top: Path
    git_dir: Path
    common_dir: Path

    @property
    def registry(self) -> Path:
        """Where git lists the linked worktrees. Writers in all of them lock this folder."""
        return self.common_dir / "worktrees"

    def others(self) -> list[Path]:
        tops = [self.common_dir.parent] if self.common_dir.name == ".git" else []
        for pointer in self.registry.glob("*/gitdir"):
            with suppress(OSError):
                tops.append(_pointed(pointer).parent)
        return sorted(top for top in tops if top != self.top)


def checkout_of(folder: Path) -> Checkout | None:
    """Read from git's own files, since a child process would cost more than the write that asks."""
    for top in (folder, *folder.parents):
        with suppress(OSError, ValueError):
            if (top / ".git").is_dir():
                return Checkout(top, top / ".git", top / ".git")
            git_dir = _pointed(top / ".git")
            shared = (git_dir / "commondir").exists()
            return Checkout(top, git_dir, _pointed(git_dir / "commondir") if shared else git_dir)
    return None


def _pointed(file: Path) -> Path:
    return Path(
        os.path.realpath(file.parent / os.fsdecode(file.read_bytes()).removeprefix("gitdir:").strip())
    )


def last_move(fields: Mapping[str, Any]) -> float:
    log = items_of(fields.get("status_change_log"))
    return max((instant_of(text_of(mapping_of(move).get("date"))) or 0 for move in log), default=0)


def standing(
    kbs: Mapping[str, KnowledgeBase], entries: Sequence[Entry], *, fresh: bool = False
) -> list[Entry]:
    """The entries, each with the status and holder of its newest copy."""
    twins: dict[str, list[tuple[Path, Path]]] = {}
    for name in {entry.kb_name for entry in entries}:
        if checkout := checkout_of(kbs[name].path):
            inner = kbs[name].path.relative_to(checkout.top)
            twins[name] = [(top, top / inner) for top in checkout.others()]
    return [_newest(entry, twins.get(entry.kb_name, []), fresh) for entry in entries]


def _newest(entry: Entry, twins: list[tuple[Path, Path]], fresh: bool) -> Entry:
    best = entry
    for top, folder in twins:
        file = os.path.join(folder, entry.path)  # noqa: PTH118 (this runs for every task in every worktree)
        try:
            read = _claim_in.__wrapped__ if fresh else _claim_in
            entry_id, claim = read(file, entry.path, signature(os.lstat(file)))
        except (OSError, Unreadable):
            continue
        if claim and entry_id == entry.id and _clock(claim) > _clock(best.fields):
            own = {key: value for key, value in entry.fields.items() if key not in CLAIM_FIELDS}
            best = replace(entry, fields=own | claim, worktree=str(top))
    return best


def _clock(fields: Mapping[str, Any]) -> tuple[float, float]:
    """A renewed lease is newer than the same claim without it."""
    return last_move(fields), instant_of(text_of(fields.get("lease_expires_at"))) or 0


@lru_cache(maxsize=20_000)
def _claim_in(file: str, path: str, _signature: int) -> tuple[str, dict[str, Any]]:
    data = read_bytes(Path(file))
    if b"status_change_log" not in data.replace(b"\0", b""):
        return "", {}
    entry = parse("", path, data, 0).entry
    return entry.id, {key: entry.fields[key] for key in CLAIM_FIELDS if key in entry.fields}
