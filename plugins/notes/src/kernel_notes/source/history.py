"""What git knows of every file, from one pass over the log."""

from collections import Counter, defaultdict
from collections.abc import Set
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

from kernel.kit.git import Checkout, Commit, log, try_git
from kernel.kit.text import printable

MAX_COMMITS = 10_000
MAX_FILES_TOGETHER = 50
SHORT_HISTORY = "History is short in this shallow clone, so commits, authors and co-changes are incomplete."


@dataclass
class FileHistory:
    """One file's commits, the newest first, under whichever names it had."""

    commits: list[Commit] = field(default_factory=list)
    partners: Counter[str] = field(default_factory=Counter)
    former_names: list[str] = field(default_factory=list)


def is_shallow(root: Path) -> bool:
    return bool((checkout := Checkout.find(root)) and checkout.boundary())


def read_log(root: Path, known: list[Commit]) -> list[Commit]:
    """The commits of HEAD. Where they only add to `known`, the new ones alone are read."""
    head = Checkout.find(root) and try_git(root, "rev-parse", "--verify", "--quiet", "HEAD")
    if not head:
        return []
    # A first commit without files is a shallow clone's boundary, which a fetch may have moved.
    if known and (known[-1].parents or known[-1].changes) and not is_shallow(root):
        if known[0].hash == head:
            return known
        # A commit that has nothing under the root is still listed, so the chain stays whole.
        new = _log(root, 100, head, f"^{known[0].hash}")
        if new and all(each.parents == [older.hash] for each, older in pairwise([*new, known[0]])):
            return (new + known)[:MAX_COMMITS]
    return _log(root, MAX_COMMITS, head)


def _log(root: Path, limit: int, *revisions: str) -> list[Commit]:
    return [
        each._replace(
            author=printable(each.author),
            subject=printable(each.subject),
            changes=[(printable(before), printable(after)) for before, after in each.changes],
        )
        for each in log(root, *revisions, limit=limit, renames=True)
    ]


def histories(commits: list[Commit], files: Set[str]) -> dict[str, FileHistory]:
    """The past of each of `files` that has one."""
    found: dict[str, FileHistory] = defaultdict(FileHistory)
    today: dict[str, str] = {}
    for commit in commits:
        named = [(before, after, today.get(after, after)) for before, after in commit.changes]
        touched = sorted({path for _, _, path in named if path in files})
        for before, after, path in named:
            if before != after:
                today[before] = path
                found[path].former_names.append(before)
        # A first import, or a sweep such as a reformatting, says nothing about what belongs together.
        together = touched if commit.parents and len(touched) <= MAX_FILES_TOGETHER else ()
        for path in touched:
            found[path].commits.append(commit)
            found[path].partners.update(other for other in together if other != path)
    return dict(found)
