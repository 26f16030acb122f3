"""git as a child process that cannot hang, prompt, or take users' text for a pattern."""

import os
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from kernel.kit._git_process import GitError, find_top, git, try_git

__all__ = [
    "Checkout",
    "Commit",
    "FileStatus",
    "GitError",
    "changed_paths",
    "common_dir",
    "current_branch",
    "git",
    "log",
    "status",
    "top_level",
    "try_git",
]

_FORMAT = "--format=%x01%H%x00%h%x00%P%x00%ct%x00%aI%x00%aN%x00%s%x00%b"


@dataclass(frozen=True)
class Checkout:
    """A work tree and its repository. They are read from git's own files, which takes no child process."""

    top: Path
    git_dir: Path
    common_dir: Path
    """The `.git` folder that all of the repository's worktrees share."""

    @classmethod
    def find(cls, folder: Path) -> "Checkout | None":
        """The checkout that holds `folder`, or None outside any."""
        if (top := find_top(folder)) is None:
            return None
        git_dir = _pointed_to(top / ".git") or Path(os.path.realpath(top / ".git"))
        return cls(top, git_dir, _pointed_to(git_dir / "commondir") or git_dir)

    def other_worktrees(self) -> list[Path]:
        """The tops of the repository's other work trees."""
        tops = [self.common_dir.parent] if self.common_dir.name == ".git" else []
        pointers = map(_pointed_to, self.common_dir.glob("worktrees/*/gitdir"))
        return sorted({*tops, *(each.parent for each in pointers if each)} - {self.top})

    def boundary(self) -> frozenset[str]:
        """The commits at which a shallow clone's history is cut off. A whole clone has none."""
        try:
            return frozenset((self.common_dir / "shallow").read_text("ascii", "replace").split())
        except OSError:
            return frozenset()

    def head_files(self) -> list[Path]:
        """Files to watch: each commit, checkout or deeper fetch changes at least one of them."""
        names = ("HEAD", "logs/HEAD", "reftable/tables.list")
        return [*(self.git_dir / name for name in names), self.common_dir / "shallow"]


class FileStatus(NamedTuple):
    """A changed file, from the top level. `code` is git's two letters, for the index and the work tree."""

    code: str
    path: str


class Commit(NamedTuple):
    """`changes` has each file's name before and after. `seconds` is when it was committed, `date` when written."""

    hash: str
    short_hash: str
    parents: list[str]
    seconds: int
    date: str
    author: str
    subject: str
    changes: list[tuple[str, str]]
    body: str = ""


def top_level(folder: Path) -> Path | None:
    """The root of the work tree that holds `folder`."""
    found = find_top(folder) and try_git(folder, "rev-parse", "--show-toplevel")
    return Path(found) if found else None


def common_dir(folder: Path) -> Path | None:
    """The `.git` folder that all of a repository's worktrees share."""
    found = try_git(folder, "rev-parse", "--git-common-dir")
    return (folder / found).resolve() if found else None


def current_branch(folder: Path) -> str | None:
    """The branch's name, even before its first commit. None on a detached HEAD or outside a repository."""
    found = try_git(folder, "symbolic-ref", "--quiet", "HEAD")
    return found.removeprefix("refs/heads/") if found else None


def changed_paths(folder: Path) -> list[str]:
    """Staged, unstaged and untracked files under `folder`, from the top level. A rename gives both names."""
    return list(dict.fromkeys(each.path for each in status(folder)))


def status(folder: Path, *, brief: bool = False) -> list[FileStatus]:
    """The changes under `folder`. With `brief`, a new folder is one item, and a rename only its new name."""
    options = (
        ("--untracked-files=normal", "--renames") if brief else ("--untracked-files=all", "--no-renames")
    )
    output = git(folder, "status", "--porcelain", "-z", "--ignore-submodules=dirty", *options, "--", ".")
    found, items = [], iter(output.split("\0"))
    for item in filter(None, items):
        found.append(FileStatus(item[:2], item[3:]))
        if "R" in item[:2] or "C" in item[:2]:
            next(items)  # the old name
    return found


def log(folder: Path, *revisions: str, limit: int, files: bool = True, renames: bool = False) -> list[Commit]:
    """The newest commits of `revisions`, with their files from `folder`. Empty if a revision does not exist.

    The commit at a shallow clone's boundary seems to add every file, so it is given with no changes.
    """
    if not (checkout := Checkout.find(folder)):
        return []
    options = ["-z", _FORMAT, "--encoding=UTF-8", "--no-color", f"--max-count={limit}"]
    if files:
        # A partial clone lacks the old contents, by which a changed file's rename is found.
        is_partial = renames and any(checkout.common_dir.glob("objects/pack/*.promisor"))
        detection = "--no-renames" if not renames else "-M100%" if is_partial else "-M"
        options += ["--name-status", "--relative", "--root", "-l500", detection]
    commits = _commits(try_git(folder, "log", *options, *revisions, "--") or "")
    boundary = checkout.boundary()
    return [each._replace(changes=[]) if each.hash in boundary else each for each in commits]


def _commits(output: str) -> list[Commit]:
    """Words are taken by their place, since a message or a file's name may look like the start of a commit."""
    commits: list[Commit] = []
    words = iter(output.split("\0"))
    for word in filter(None, map(str.strip, words)):
        if word[0] == "\x01":
            short, parents, seconds, date, author, subject, body = islice(words, 7)
            when, written = int(seconds) if seconds.isdecimal() else 0, date.replace("Z", "+00:00")
            commits.append(
                Commit(word[1:], short, parents.split(), when, written, author, subject, [], body.strip())
            )
        elif commits:
            before = next(words, "")
            commits[-1].changes.append((before, next(words, "") if word[0] == "R" else before))
    return commits


def _pointed_to(file: Path) -> Path | None:
    with suppress(OSError, ValueError):
        target = os.fsdecode(file.read_bytes()).removeprefix("gitdir:").strip()
        return Path(os.path.realpath(file.parent / target))
    return None
