"""The commits, files and diff of a piece of work, for its reviewer."""

import difflib
from collections.abc import Container, Iterable
from contextlib import suppress
from itertools import accumulate
from pathlib import Path
from typing import Any

from kernel import Unreadable, current_call
from kernel.kit.files import decode, read_bytes
from kernel.kit.git import Checkout, GitError, current_branch, git, log, status, try_git
from kernel.kit.paging import without_unset
from kernel.kit.text import printable
from kernel_pyrite.workflow.records import FOLDER
from kernel_pyrite.workflow.unmerged import Place

_TRUNKS = ("main", "master", "trunk", "develop")
_MOST_COMMITS, _MOST_FILES = 50, 200
_LONGEST_FILE, _LONGEST_NEW_FILE, _MOST_BYTES = 2**20, 200_000, 32 * 2**20
# Without the setting, `git diff` would lock and rewrite the index of a worktree in which someone is at work.
_DIFF = ("-c", "diff.autoRefreshIndex=false", "diff", "--no-ext-diff", "--no-textconv", "--no-color")
_WORDS = {"A": "added", "D": "deleted"}


def changes_in(root: Path, place: Place, since: float, *, diff: bool) -> dict[str, Any]:
    """The changes in `place` that the trunk and this checkout lack. For work on the trunk, all since `since`."""
    if not (checkout := Checkout.find(root)):
        return {}
    try:
        return _changes(checkout.top, root, place, since, diff)
    except GitError as error:
        current_call().warn(f"The item's commits and changed files are unknown. {error}")
        return without_unset(place._asdict())


def _changes(own: Path, root: Path, place: Place, since: float, with_diff: bool) -> dict[str, Any]:
    top, is_checked_out = Path(place.worktree or own), bool(place.worktree or not place.branch)
    branch = place.branch if place else current_branch(own) or ""
    ref = branch if branch.startswith("stash@") else f"refs/heads/{branch}"
    tip = "HEAD" if is_checked_out else ref
    if not (base := _base(own, top, place, tip, branch, since)):
        return without_unset({"branch": branch, "worktree": place.worktree})
    commits = log(top, f"{base}..{tip}", "--no-merges", limit=_MOST_COMMITS, files=False)
    total = len(commits)
    if total == _MOST_COMMITS:
        total = int(git(top, "rev-list", "--count", "--no-merges", f"{base}..{tip}", "--"))
    compared, scope = [base] if is_checked_out else [base, tip], root.relative_to(own).as_posix()
    words = git(top, *_DIFF, "--name-status", "-z", "--no-renames", base, tip, "--", scope).split("\0")
    files = {path: _WORDS.get(code, "modified") for code, path in zip(words[::2], words[1::2], strict=False)}
    dirty = {path: code for code, path in status(top / scope)} if is_checked_out else {}
    for path, code in dirty.items():
        change = "added" if code[0] in "A?" else "modified"
        files[path] = "deleted" if "D" in code else files.get(path, change)
    paths = sorted(p for p in files if f"/{FOLDER}/" not in f"/{p}" and current_call().may_see(own / p))
    shown = paths[:_MOST_FILES]
    reply = {
        "branch": branch,
        "worktree": place.worktree,
        "base": base[:12],
        "commits": [
            {"hash": each.short_hash, "subject": each.subject, "author": each.author, "date": each.date}
            for each in commits
        ],
        "more_commits": total - len(commits) or None,
        "files": [
            without_unset(
                {"path": printable(path), "change": files[path], "uncommitted": path in dirty or None}
            )
            for path in shown
        ],
        "more_files": len(paths) - len(shown) or None,
    }
    if with_diff and shown:
        new = [_new_file_diff(top, path) for path in shown if dirty.get(path) == "??"]
        longest = _longest_compared(top, (base, tip), shown, dirty)
        text = git(top, "-c", f"core.bigFileThreshold={longest}", *_DIFF, *compared, "--", *shown)
        reply["diff"] = printable("\n".join([text, *new]).strip("\n"))
    return without_unset(reply)


def _longest_compared(top: Path, commits: Iterable[str], paths: list[str], dirty: Container[str]) -> int:
    """Of a file with more bytes, git only says that it differs. It is lower if the diff would fill the memory."""
    rows = [row for each in commits for row in git(top, "ls-tree", "-lz", each, "--", *paths).split("\0")]
    sizes = [int(word) for row in rows if (word := row.partition("\t")[0].rpartition(" ")[2]).isdigit()]
    for path in (each for each in paths if each in dirty):
        with suppress(OSError):
            sizes.append((top / path).lstat().st_size)
    sizes = sorted(size for size in sizes if size <= _LONGEST_FILE)
    for size, total in zip(sizes, accumulate(sizes), strict=True):
        if total > _MOST_BYTES:
            current_call().warn(
                f"The changed files have over {_MOST_BYTES:,} bytes, so the diff only names those of {size:,} or more."
            )
            return size - 1
    return _LONGEST_FILE


def _base(own: Path, top: Path, place: Place, tip: str, branch: str, since: float) -> str | None:
    names = () if branch in _TRUNKS else _TRUNKS
    patterns = [pattern for name in names for pattern in (f"refs/heads/{name}", f"refs/remotes/*/{name}")]
    others = git(own, "for-each-ref", "--format=%(objectname)", *patterns).split() if patterns else []
    if place and (head := try_git(own, "rev-parse", "--verify", "--quiet", "HEAD")):
        others.append(head)
    base = try_git(top, "merge-base", tip, *others) if others else None
    if base and (place or base != try_git(top, "rev-parse", "--verify", "--quiet", tip)):
        return base
    # The work has no branch of its own. git counts in whole seconds, so the claim's own second is left out.
    before = try_git(top, "rev-list", "-1", "--first-parent", f"--before=@{int(since)} +0000", tip, "--")
    return before or try_git(top, "rev-parse", "--verify", "--quiet", tip)


def _new_file_diff(top: Path, path: str) -> str:
    """git's diff leaves out a file that has not been added. A dot-file may hold a secret, and is only named."""
    lines: Iterable[str] = ["The file is not shown: it is hidden, large or not text."]
    if "/." not in f"/{path}":
        with suppress(FileNotFoundError, Unreadable):
            text = decode(read_bytes(top / path, _LONGEST_NEW_FILE, within=top)).text
            if "\0" not in text:
                lines = difflib.unified_diff([], text.splitlines(), "/dev/null", f"b/{path}", lineterm="")
    return "\n".join([f"diff --git a/{path} b/{path}", "new file, not yet added", *lines])
