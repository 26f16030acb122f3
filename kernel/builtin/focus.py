"""Which files a brief is about."""

import os
import re
from collections import Counter
from pathlib import Path

from kernel import current_call
from kernel.builtin.gather import shortened
from kernel.kit.files import inside
from kernel.kit.git import try_git

_TRUNKS = ("main", "master", "trunk")
_MAX_COMMITS = 500
_FROM_A_FOLDER = 10
_GENERATED = re.compile(r"\? (.*/)?\.[^/]+/")
"""An untracked file in a dot-folder is some tool's output, not the work."""


def named_paths(root: Path, paths: list[str]) -> list[str]:
    """The caller's paths from the root, with `/`. One that is not there stays, since notes may still name it."""
    places = dict.fromkeys(inside(root, path.replace("\\", "/")) for path in paths)
    named = [real.relative_to(root).as_posix() for real in places]
    if missing := [path for path, real in zip(named, places, strict=True) if not os.path.lexists(real)]:
        more = f" and {len(missing) - 3:,} more" if len(missing) > 3 else ""
        listed = ", ".join(shortened(path, 80) for path in missing[:3])
        current_call().warn(f"Not in the project: {listed}{more}. Paths are relative to {root}.")
    return named


def changed_paths(root: Path) -> tuple[list[str], str]:
    """The files in hand, the most recent first, and in words how they were chosen."""
    head = try_git(
        root, "status", "--porcelain=v2", "--branch", "--no-ahead-behind", "-z", "-uall", "--no-renames", "."
    )
    if head is None:
        return [], "none: this is not a git repository, so give paths or a topic"
    records = head.split("\0")
    branch = next((each.split(" ", 2)[2] for each in records if each.startswith("# branch.head ")), "")
    # Each kind of record has a fixed number of fields before its path.
    work = [
        each.split(" ", {"1": 8, "u": 10}.get(each[0], 1))[-1]
        for each in records
        if each[:1] in ("1", "u", "?") and not _GENERATED.match(each)
    ]
    if not (root / ".git").exists():  # status speaks from the top level, which is above this project
        prefix = try_git(root, "rev-parse", "--show-prefix") or ""
        work = [path.removeprefix(prefix) for path in work]
    paths, basis = [*work, *_committed(root, branch)], "changed on this branch or in the work tree"
    if not any(map(_visible, paths)):
        paths, basis = (
            [*paths, *_logged(root, "-1", "HEAD")],
            "changed in the last commit, since nothing else has",
        )
    return _fairly(list(dict.fromkeys(paths))), basis


def _fairly(paths: list[str]) -> list[str]:
    """A few from each folder at a time, so that an import of hundreds of files does not crowd out the work."""
    seen: Counter[str] = Counter()

    def turn(path: str) -> tuple[bool, int]:
        folder = path.rpartition("/")[0]
        seen[folder] += 1
        return not _visible(path), seen[folder] // _FROM_A_FOLDER

    return sorted(paths, key=turn)


def _visible(path: str) -> bool:
    # Tools keep what they generate in dot-folders, and that must not crowd out the work.
    return not path.startswith(".")


def _committed(root: Path, branch: str) -> list[str]:
    """The files of the commits that no trunk has. On a trunk itself, those not yet pushed."""
    trunks = [branch] if branch in _TRUNKS else [*_TRUNKS, "develop", "HEAD"]
    patterns = [f"refs/remotes/*/{name}" for name in trunks] + [
        f"refs/heads/{n}" for n in trunks if n != branch
    ]
    bases = (try_git(root, "for-each-ref", "--format=%(refname)", *patterns) or "").split()
    return _logged(root, f"-{_MAX_COMMITS}", "HEAD", "--not", *bases) if bases else []


def _logged(root: Path, *revisions: str) -> list[str]:
    options = (
        "--format=",
        "--name-only",
        "-z",
        "--relative",
        "--no-renames",
        "--no-merges",
        "--no-show-signature",
    )
    output = try_git(root, "log", *options, *revisions, "--") or ""
    return [path for each in output.split("\0") if (path := each.strip("\n"))]
