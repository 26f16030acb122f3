"""Which files a brief is about."""

import os
import re
from collections import Counter
from itertools import compress
from pathlib import Path
from typing import NamedTuple

from kernel import current_call
from kernel.builtin.gather import shortened
from kernel.kit.files import inside
from kernel.kit.git import Checkout, current_branch, git, log, status
from kernel.kit.text import listed

NOT_IN_PROJECT = "Not in the project:"
"""How the warning about absent paths begins. `kernel hook` leaves that warning out."""
_TRUNKS = ("main", "master", "trunk")
_MAX_COMMITS = 500
_MAX_NAMED = 1000
_FROM_A_FOLDER = 10
_GENERATED = re.compile(r"(.*/)?\.[^/]+/")
"""An untracked file in a dot-folder is some tool's output, not the work."""


class Choice(NamedTuple):
    """`basis` says in words how the paths were chosen. `idle` is true if nothing has changed."""

    paths: list[str]
    basis: str = ""
    idle: bool = False


def named_paths(root: Path, paths: list[str]) -> list[str]:
    """The caller's paths from the root, with `/`. One that is not there stays, since notes may still name it."""
    if len(paths := list(dict.fromkeys(paths))) > _MAX_NAMED:
        current_call().warn(f"Only the first {_MAX_NAMED:,} of the {len(paths):,} paths were read.")
    places = dict.fromkeys(inside(root, path.replace("\\", "/")) for path in paths[:_MAX_NAMED])
    named = [real.relative_to(root).as_posix() for real in places]
    visible = current_call().may_see  # what a token hides is not there, whether it exists or not
    absent = [not (visible(real) and os.path.lexists(real)) for real in places]
    if missing := list(compress(named, absent)):
        names = listed([shortened(path, 80) for path in missing], 3)
        current_call().warn(f"{NOT_IN_PROJECT} {names}. Paths are relative to {root}.")
    return named


def changed_paths(root: Path) -> Choice:
    """The files being worked on, the most recent first."""
    if not (checkout := Checkout.find(root)):
        return Choice([], "none: this is not a git repository, so give paths or a topic", True)
    # git status gives paths from the top of the work tree.
    prefix = "".join(f"{name}/" for name in root.relative_to(checkout.top).parts)
    work = [
        path.removeprefix(prefix) for code, path in status(root) if code != "??" or not _GENERATED.match(path)
    ]
    paths, basis = [*work, *_committed(root)], "changed on this branch or in the work tree"
    if idle := not any(map(_outside_dot_folders, paths)):
        paths, basis = [*paths, *_logged(root, 1)], "changed in the last commit, since nothing else has"
    basis = basis if paths else "none: nothing has changed"
    if checkout.boundary():
        basis += " (the history is short: this is a shallow clone)"
    return Choice(_interleaved(list(dict.fromkeys(paths))), basis, idle)


def _interleaved(paths: list[str]) -> list[str]:
    """A few from each folder at a time, so that an import of hundreds of files does not crowd out the work."""
    seen: Counter[str] = Counter()

    def turn(path: str) -> tuple[bool, int]:
        folder = path.rpartition("/")[0]
        seen[folder] += 1
        return not _outside_dot_folders(path), seen[folder] // _FROM_A_FOLDER

    return sorted(paths, key=turn)


def _outside_dot_folders(path: str) -> bool:
    return "/." not in f"/{path}"


def _committed(root: Path) -> list[str]:
    """The files of the commits that no trunk has. On a trunk itself, those not yet pushed."""
    branch = current_branch(root)
    trunks = [branch] if branch in _TRUNKS else [*_TRUNKS, "develop", "HEAD"]
    patterns = [f"refs/remotes/*/{name}" for name in trunks] + [
        f"refs/heads/{n}" for n in trunks if n != branch
    ]
    bases = git(root, "for-each-ref", "--format=%(refname)", *patterns).split()
    return _logged(root, _MAX_COMMITS, "--not", *bases) if bases else []


def _logged(root: Path, limit: int, *bounds: str) -> list[str]:
    commits = log(root, "--no-merges", "HEAD", *bounds, limit=limit)
    if len(commits) == _MAX_COMMITS:
        current_call().warn(f"Only the files of this branch's last {_MAX_COMMITS} commits were looked at.")
    return [path for commit in commits for _, path in commit.changes]
