"""A task's copies in a repository's other worktrees. The copy whose status changed last speaks for all.

Nothing is recorded beside the files, so an undo, a merge or a removed worktree leaves nothing stale behind.
"""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from kernel import Unreadable
from kernel.kit.files import read_bytes
from kernel.kit.git import Checkout
from kernel_pyrite.index.scan import signature
from kernel_pyrite.model.entry import Entry, items_of, mapping_of, text_of
from kernel_pyrite.model.knowledge_base import KnowledgeBase
from kernel_pyrite.model.parsing import parse
from kernel_pyrite.model.times import instant_of

CLAIM_FIELDS = ("status", "assignee", "assigned_at", "lease_minutes", "lease_expires_at", "status_change_log")


def registry_of(checkout: Checkout) -> Path:
    """Where git lists the linked worktrees. Writers in all of them lock this folder."""
    return checkout.common_dir / "worktrees"


def last_move(fields: Mapping[str, Any]) -> float:
    log = items_of(fields.get("status_change_log"))
    return max((instant_of(text_of(mapping_of(move).get("date"))) or 0 for move in log), default=0)


def with_latest_status(
    kbs: Mapping[str, KnowledgeBase], entries: Sequence[Entry], *, fresh: bool = False
) -> list[Entry]:
    """The entries, each with the status and holder of its newest copy."""
    twins: dict[str, list[tuple[Path, Path]]] = {}
    for name in {entry.kb_name for entry in entries}:
        if checkout := Checkout.find(kbs[name].path):
            inner = kbs[name].path.relative_to(checkout.top)
            twins[name] = [(top, top / inner) for top in checkout.other_worktrees()]
    return [_newest(entry, twins.get(entry.kb_name, []), fresh) for entry in entries]


def _newest(entry: Entry, twins: list[tuple[Path, Path]], fresh: bool) -> Entry:
    best = entry
    for top, folder in twins:
        file = os.path.join(folder, entry.path)  # noqa: PTH118 (this runs for every task in every worktree)
        try:
            read = _claim_in.__wrapped__ if fresh else _claim_in
            entry_id, claim = read(top, file, entry.path, signature(os.lstat(file)))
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
def _claim_in(top: Path, file: str, path: str, _signature: int) -> tuple[str, dict[str, Any]]:
    data = read_bytes(Path(file), within=top)
    if b"status_change_log" not in data.replace(b"\0", b""):
        return "", {}
    entry = parse("", path, data, 0).entry
    return entry.id, {key: entry.fields[key] for key in CLAIM_FIELDS if key in entry.fields}
