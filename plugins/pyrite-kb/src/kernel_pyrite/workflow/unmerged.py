"""What other worktrees, branches and stashes have changed in a folder, that this checkout has not merged.

git says which files those are, and is asked again only when a branch moves or a file changes.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache, lru_cache, wraps
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from kernel import Unreadable, current_call
from kernel.kit.files import MAX_FILE_BYTES, read_bytes
from kernel.kit.git import Checkout, GitError, current_branch, git, try_git
from kernel.kit.markdown import SUFFIXES
from kernel.kit.watch import signature_of
from kernel_pyrite.workflow.listings import Files, Listings, list_files

_Result = TypeVar("_Result")
_MOST_COMMITS, _MOST_STASHES = 5000, 20


class Place(NamedTuple):
    """Another worktree with its branch, or a branch or a stash alone. With neither, it is this checkout."""

    worktree: str = ""
    branch: str = ""

    def __bool__(self) -> bool:
        return bool(self.worktree or self.branch)


HERE = Place()


class Changed(NamedTuple):
    """A markdown file as it is elsewhere, and as it was at the merge base. `base` is empty if it is new."""

    place: Place
    path: str
    data: bytes
    base: bytes
    saved: float


def _cached_by_state(function: Callable[..., _Result]) -> Callable[..., _Result]:
    """Cache a function whose last argument is a state. Only the result for the latest state is kept."""
    slots: Callable[..., list[tuple[object, _Result]]] = lru_cache(maxsize=512)(lambda *_: [])

    @wraps(function)
    def cached(*arguments: Any) -> _Result:
        slot = slots(*arguments[:-1])
        for state, result in slot[:]:
            if state == arguments[-1]:
                # An equal state takes its place, since the very same object is far quicker to compare.
                slot[:] = [(arguments[-1], result)]
                return result
        slot[:] = [(arguments[-1], result := function(*arguments))]
        return result

    return cached


def registry_of(checkout: Checkout) -> Path:
    """Where git lists the linked worktrees. Writers in all of them lock this folder."""
    return checkout.common_dir / "worktrees"


def is_linked(folder: Path) -> bool:
    """Whether the folder is in a worktree other than the main one."""
    checkout = Checkout.find(folder)
    return checkout is not None and checkout.git_dir != checkout.common_dir


class _Repository(NamedTuple):
    others: tuple[Path, ...]
    """The other worktrees."""
    heads: int
    """It changes when any branch, stash or worktree moves."""


class Elsewhere:
    """For one call, which looks at each repository once. Without `listings`, other worktrees are listed afresh."""

    def __init__(self, listings: Listings | None) -> None:
        self._listings = listings
        self._checkout_of, self._repository_of = cache(Checkout.find), cache(_repository_of)

    def changes(self, folder: Path) -> list[Changed]:
        """The worktrees' changes come first."""
        is_top = os.path.lexists(f"{folder}/.git")  # or else it shares the answer with the folders beside it
        if not (checkout := self._checkout_of(folder if is_top else folder.parent)):
            return []
        others, heads = self._repository_of(checkout)
        prefix = "".join(f"{part}/" for part in folder.relative_to(checkout.top).parts)
        found: list[Changed] = []
        for top in others:
            files = self._listings.files(top, prefix, heads) if self._listings else list_files(top, prefix)[0]
            try:
                found += _in_worktree(checkout.top, top, prefix, (heads, files)) if files else ()
            except GitError as error:  # a claim there must still hold
                current_call().warn(f"Which files of {top} are merged is unknown. {error}")
                found += _read(Place(str(top)), prefix, {path: b"" for path, _ in files})
        try:
            on_branches, cuts = _on_branches(checkout.top, others, prefix, heads)
        except GitError as error:
            current_call().warn(f"Claims on branches that are not checked out are unknown. {error}")
            return found
        for cut in cuts:
            current_call().warn(f"Only the latest {cut} that change {prefix or './'} were read for claims.")
        return [*found, *on_branches]


def _repository_of(checkout: Checkout) -> _Repository:
    others = [
        other for top in checkout.other_worktrees() if (other := Checkout.find(top)) and other.top == top
    ]
    common = checkout.common_dir
    files = [f"{folder}/{name}" for folder, _, names in os.walk(f"{common}/refs/heads") for name in names]
    files += [f"{common}/{name}" for name in ("packed-refs", "reftable/tables.list", "logs/refs/stash")]
    files += [str(file) for each in (checkout, *others) for file in each.head_files()]
    return _Repository(tuple(each.top for each in others), hash(tuple(map(signature_of, files))))


@_cached_by_state
def _in_worktree(own: Path, top: Path, prefix: str, state: tuple[int, Files]) -> list[Changed]:
    heads, listing = state
    branch, base = _branch(top, heads), _base(own, top, heads)
    paths = {path for path, _ in listing}
    if base:
        options = ("--porcelain", "-z", "--untracked-files=all", "--ignored", "--no-renames")
        dirty = [item[3:] for item in git(top, "status", *options, "--", prefix or ".").split("\0")]
        paths &= {path.removeprefix(prefix) for path in (*_committed(top, prefix, (base, heads)), *dirty)}
    names = {path: f"{base}:{prefix}{path}" for path in sorted(paths)}
    before = _blobs(top, names.values()) if base else {}
    return list(
        _read(Place(str(top), branch), prefix, {p: before.get(name, b"") for p, name in names.items()})
    )


@_cached_by_state
def _branch(top: Path, _heads: int) -> str:
    return current_branch(top) or ""


@_cached_by_state
def _base(own: Path, top: Path, heads: int) -> str:
    """The last commit that we share with a worktree."""
    head = _head(own, heads)
    return (head and try_git(top, "merge-base", head, "HEAD")) or ""


@_cached_by_state
def _head(top: Path, _heads: int) -> str | None:
    return try_git(top, "rev-parse", "--verify", "--quiet", "HEAD")


@_cached_by_state
def _committed(top: Path, prefix: str, state: tuple[str, int]) -> list[str]:
    return git(
        top, "diff-tree", "-r", "--name-only", "-z", "--no-renames", state[0], "HEAD", "--", prefix or "."
    ).split("\0")


def _read(place: Place, prefix: str, bases: dict[str, bytes]) -> Iterator[Changed]:
    top = Path(place.worktree)
    for path, base in bases.items():
        with suppress(FileNotFoundError, Unreadable):
            if (data := read_bytes(file := top / prefix / path, within=top)) != base:
                yield Changed(place, path, data, base, file.stat().st_mtime)


@_cached_by_state
def _on_branches(
    top: Path, others: tuple[Path, ...], prefix: str, heads: int
) -> tuple[list[Changed], list[str]]:
    """With the limits that were reached. A branch that is checked out is skipped: its worktree is newer."""
    raw = ("log", "--raw", "-z", "--no-abbrev", "--no-renames", "--no-color")
    passed = [f"--exclude={branch}" for other in others if (branch := _branch(other, heads))]
    unmerged = (f"--max-count={_MOST_COMMITS}", "--topo-order", *passed, "--branches", "--not", "HEAD")
    stashes = (f"--max-count={_MOST_STASHES}", "--walk-reflogs", "-m", "--first-parent", "refs/stash")
    ends: dict[tuple[str, str], tuple[str, str, int]] = {}
    cuts = []
    for name, revisions, most, what in (
        ("%S", unmerged, _MOST_COMMITS, "unmerged commits"),
        ("%gd", stashes, _MOST_STASHES, "stashes"),
    ):
        if not _has_commits(top, revisions, heads):  # one answer serves all folders
            continue
        output = try_git(top, *raw, f"--format=%x01%ct {name}", *revisions, "--", prefix or ".") or ""
        if output.count("\x01") >= most:
            cuts.append(f"{most:,} {what}")
        for branch, path, change in _raw_changes(output):
            if path.lower().endswith(SUFFIXES):
                # The oldest change has the base, and the newest has the content and the time.
                ends[branch, path] = change[0], *ends.get((branch, path), change)[1:]
    blobs = _blobs(top, {name for old, new, _ in ends.values() for name in (old, new) if name.strip("0")})
    return [
        Changed(Place(branch=branch), path.removeprefix(prefix), blobs[new], blobs.get(old, b""), saved)
        for (branch, path), (old, new, saved) in ends.items()
        if new in blobs and new != old
    ], cuts


@_cached_by_state
def _has_commits(top: Path, revisions: tuple[str, ...], _heads: int) -> bool:
    return bool(try_git(top, "log", "--format=%h", "--no-patch", *revisions, "--max-count=1", "--"))


def _raw_changes(output: str) -> Iterator[tuple[str, str, tuple[str, str, int]]]:
    """Each change's branch and path, with its blob before and after and its time. The newest is first."""
    saved, branch, words = "0", "", iter(output.split("\0"))
    for word in (each.lstrip("\n") for each in words):
        if word.startswith("\x01"):
            saved, _, branch = word[1:].partition(" ")
        elif word.startswith(":"):
            _, mode, old, new, _ = word.split()
            change = old, new if mode != "120000" else "0", int(saved or 0)
            yield branch.removeprefix("refs/heads/"), next(words), change


def _blobs(top: Path, names: Iterable[str]) -> dict[str, bytes]:
    """The contents of those of the objects that exist, and are not too large to be entries."""

    def about(option: str, asked: list[str]) -> str:
        lines = os.fsencode("".join(f"{name}\n" for name in asked))
        return git(top, "cat-file", option, stdin=lines) if asked else ""

    named = [name for name in names if "\n" not in name]
    sizes = zip(named, about("--batch-check=%(objectsize)", named).split("\n"), strict=False)
    asked = [name for name, size in sizes if size.isdigit() and int(size) <= MAX_FILE_BYTES]
    output = about("--batch", asked)
    data, found, start = f"{output}\n".encode(errors="surrogateescape"), {}, 0
    for name in asked:
        end = data.index(b"\n", start)
        size, start = data[start:end].rpartition(b" ")[2], end + 1
        if size.isdigit():
            found[name], start = data[start : start + int(size)], start + int(size) + 1
    return found
