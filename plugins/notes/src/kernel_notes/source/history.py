"""What git knows of every file, from one pass over the log."""

from collections import Counter, defaultdict
from collections.abc import Sequence, Set
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from kernel.kit.git import Checkout, Commit, log, try_git
from kernel.kit.text import printable

MAX_COMMITS = 10_000
MAX_BODY = 4000
MAX_FILES_TOGETHER = 50
SHORT_HISTORY = "History is short in this shallow clone, so commits, authors and co-changes are incomplete."
_HALF_LIFE = 300
"""Counted in commits, not days, so that an inactive project has recent work too."""


@dataclass
class FileHistory:
    """One file's commits, the newest first, under whichever names it had."""

    commits: list[Commit] = field(default_factory=list)
    partners: Counter[str] = field(default_factory=Counter)
    former_names: list[str] = field(default_factory=list)


def is_shallow(root: Path) -> bool:
    return bool((checkout := Checkout.find(root)) and checkout.boundary())


def head_files(root: Path) -> list[Path]:
    return checkout.head_files() if (checkout := Checkout.find(root)) else []


def hashes_of_head(root: Path, most: int) -> list[str]:
    """The newest commits of HEAD."""
    head = Checkout.find(root) and try_git(root, "rev-parse", "--verify", "--quiet", "HEAD")
    return (try_git(root, "rev-list", f"--max-count={most}", head, "--") or "").split() if head else []


def read_commits(root: Path, hashes: Sequence[str]) -> list[Commit]:
    # --max-count makes git walk the history, unless --no-walk comes after it.
    return [
        each._replace(
            author=printable(each.author),
            subject=printable(each.subject),
            changes=[(printable(before), printable(after)) for before, after in each.changes],
            body=printable(each.body if len(each.body) <= MAX_BODY else f"{each.body[:MAX_BODY]}…"),
        )
        for each in log(root, "--no-walk=unsorted", *hashes, limit=len(hashes), renames=True)
    ]


class History:
    """`commits` are the newest first. Each file goes by the last name that it had."""

    def __init__(self, commits: list[Commit]) -> None:
        self.commits = commits
        self.files: list[list[str]] = []
        """The files of each commit."""
        self.places: dict[str, list[int]] = defaultdict(list)
        """For each file, the positions of its commits in `commits`."""
        self._former: dict[str, list[str]] = defaultdict(list)
        self.renamed: dict[str, str] = {}
        """For each former name, the last name of that file."""
        for place, commit in enumerate(commits):
            named = [(before, after, self.renamed.get(after, after)) for before, after in commit.changes]
            for before, after, path in named:
                if before != after:
                    self.renamed[before] = path
                    self._former[path].append(before)
            self.files.append(sorted({path for _, _, path in named}))
            for path in self.files[-1]:
                self.places[path].append(place)

    def of(self, path: str, present: Set[str]) -> FileHistory:
        """A file's history. Its partners are the files in `present` that changed in the same commits."""
        places = self.places.get(path, ())
        found = FileHistory([self.commits[place] for place in places], Counter(), self._former.get(path, []))
        for place in places:
            # A first import, or a sweep such as a reformatting, says nothing about what belongs together.
            if self.commits[place].parents and len(self.files[place]) <= MAX_FILES_TOGETHER:
                found.partners.update(each for each in self.files[place] if each != path and each in present)
        return found

    @cached_property
    def activity(self) -> dict[str, float]:
        """How much each file has changed lately. An older commit, and one of many files, counts for less."""
        weights = [
            (0.02 + 0.5 ** (place / _HALF_LIFE)) * min(1, 4 / max(len(files), 1))
            for place, files in enumerate(self.files)
        ]
        return {path: sum(map(weights.__getitem__, places)) for path, places in self.places.items()}
