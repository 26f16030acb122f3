"""What git knows of every file, from one pass over the log."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Set
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from kernel.kit.git import git, try_git
from kernel_notes.languages.base import one_line

MAX_COMMITS = 10_000
MAX_FILES_TOGETHER = 50
_LOG = ("log", "-z", "-M", "-l500", "--name-status", "--relative", "--no-show-signature", "--encoding=UTF-8")
_FORMAT = "--format=%x01%H%x00%P%x00%aI%x00%aN%x00%s"


class Commit(NamedTuple):
    hash: str
    parents: list[str]
    date: str
    author: str
    message: str
    changes: list[tuple[str, str]]
    """Each file's name before and after."""


@dataclass
class Past:
    """One file's commits, the newest first, under whichever names it had."""

    commits: list[Commit] = field(default_factory=list)
    partners: Counter[str] = field(default_factory=Counter)
    former_names: list[str] = field(default_factory=list)


def read_log(root: Path, known: list[Commit]) -> list[Commit]:
    """The commits of HEAD. Where they only add to `known`, the new ones alone are read."""
    head = try_git(root, "rev-parse", "--verify", "--quiet", "HEAD")
    if head is None:
        return []
    if known and known[0].hash == head:
        return known
    if known:
        new = list(_commits(try_git(root, *_LOG, _FORMAT, "-100", head, f"^{known[0].hash}", "--") or ""))
        if new and all(
            each.parents == [older.hash] for each, older in zip(new, [*new[1:], known[0]], strict=True)
        ):
            return (new + known)[:MAX_COMMITS]
    # With --relative, a commit that has nothing under the root is still listed, so the chain stays whole.
    return list(_commits(git(root, "-c", "log.showRoot=true", *_LOG, _FORMAT, f"-{MAX_COMMITS}", head, "--")))


def _commits(output: str) -> Iterator[Commit]:
    text = output.encode(errors="surrogateescape").decode(errors="replace")
    for record in re.split(r"(?:^|\0)\n?\x01(?=[0-9a-f]{40,64}\0)", text)[1:]:
        fields: list[str] = record.split("\0") + [""] * 4
        name, parents, date, author, message, *rest = fields
        changes, words = [], iter(rest)
        for status in words:
            if status := status.strip():
                before = next(words, "")
                changes.append((before, next(words, "") if status[0] == "R" else before))
        yield Commit(name, parents.split(), date.replace("Z", "+00:00"), author, one_line(message), changes)


def pasts(commits: list[Commit], files: Set[str]) -> dict[str, Past]:
    """The past of each of `files` that has one."""
    found: dict[str, Past] = defaultdict(Past)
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
