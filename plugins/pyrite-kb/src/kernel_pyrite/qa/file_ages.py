"""When a file of the project last changed. A checkout gives files new times, so git decides wherever it can."""

import os
import posixpath
import stat
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from kernel.kit.git import Checkout, changed_paths, log

MAX_COMMITS = 5000
_STATUS_SECONDS = 1.5
_TICK = 0.02


@dataclass(frozen=True)
class Moment:
    """`age` counts the commits since, for a file that is as it was committed."""

    seconds: float
    age: int | None = None

    def after(self, other: "Moment") -> bool:
        if self.age is not None and other.age is not None:
            return self.age < other.age
        return self.seconds > other.seconds


class History:
    def __init__(self, root: Path) -> None:
        self._checkout = checkout = Checkout.find(root)
        self.in_git = bool(checkout)
        self.is_short = bool(checkout and checkout.boundary())
        files = [*checkout.head_files(), checkout.git_dir / "index"] if checkout else []
        states = [*map(_status, files)]
        self._state = tuple((each.st_mtime_ns, each.st_size) if each else None for each in states)

    def moment(self, file: Path, *, even_ignored: bool = False) -> Moment | None:
        """None for a file that never existed, or that git ignores."""
        status = _status(file)
        saved = Moment(status.st_mtime) if status else None
        if not self._checkout or not file.is_relative_to(self._checkout.top):
            return saved
        top = self._checkout.top
        path = file.relative_to(top).as_posix()
        # Without a reflog, only the index tells of a new commit.
        commits, complete = _commits(top, self._state[:-1] if self._state[1] else self._state)
        commit = commits.get(path)
        if not status and not commit:
            return None
        if dirty := self._uncommitted(top, status or _status(file.parent)).get(path):
            return Moment(
                max(found.st_mtime if (found := _status(top / each)) else time.time() for each in dirty)
            )
        if not commit and not complete:
            return Moment(0, MAX_COMMITS)  # older than the history that was read
        if not commit:
            return saved if even_ignored else None
        # git counts in whole seconds. The file's own time is finer, unless a checkout made it later.
        finer = status.st_mtime if status and stat.S_ISREG(status.st_mode) else commit.seconds
        return Moment(min(commit.seconds + 1, finer), commit.age)

    def _uncommitted(self, top: Path, status: os.stat_result | None) -> dict[str, list[str]]:
        epoch = int(time.monotonic() / _STATUS_SECONDS), self._state
        taken, dirty = _work_tree(top, epoch)
        if status and taken - _TICK < status.st_ctime <= time.time():  # changed since git was asked
            _work_tree.cache_clear()
            time.sleep(max(status.st_ctime + _TICK - time.time(), 0))
            _, dirty = _work_tree(top, epoch)
        return dirty


def _status(file: Path) -> os.stat_result | None:
    try:
        return file.lstat()
    except (OSError, ValueError):
        return None


def _with_folders(path: str) -> Iterator[str]:
    while path:
        yield path
        path = posixpath.dirname(path)


@lru_cache(maxsize=2)
def _work_tree(top: Path, _epoch: object) -> tuple[float, dict[str, list[str]]]:
    taken, dirty = time.time(), defaultdict(list)
    for path in changed_paths(top):
        for each in _with_folders(path):
            dirty[each].append(path)
    return taken, dict(dirty)


@lru_cache(maxsize=2)
def _commits(top: Path, _state: object) -> tuple[dict[str, Moment], bool]:
    """The last commit of each file and folder, and whether the whole history was read."""
    commits = log(top, "--date-order", "HEAD", limit=MAX_COMMITS)
    last: dict[str, Moment] = {}
    for age, commit in enumerate(commits):
        moment = Moment(commit.seconds, age)
        for _, path in commit.changes:
            for each in _with_folders(path):
                if each in last:
                    break
                last[each] = moment
    checkout = Checkout.find(top)
    return last, len(commits) < MAX_COMMITS and not (checkout and checkout.boundary())
