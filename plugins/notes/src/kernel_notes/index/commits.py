"""Keep the index's history at HEAD, asking git only for the commits that are not cached yet."""

from functools import cached_property
from pathlib import Path

from kernel.kit.git import Checkout, Commit, GitError
from kernel.kit.watch import signature_of
from kernel_notes.index.cache import Cache, Progress, commit_key, locked
from kernel_notes.source.history import SHORT_HISTORY, History, hashes_of_head, head_files, read_commits

_BATCH = 500


class Past(History):
    """A history, with warnings if it is incomplete."""

    warnings: tuple[str, ...] = ()
    head: list[int | None]
    """The signatures of git's files when it was read."""

    @cached_property
    def by_key(self) -> dict[int, int]:
        return {commit_key(commit.hash): place for place, commit in enumerate(self.commits)}


def head_of(root: Path) -> list[int | None]:
    """Changes after a commit, a checkout, or a fetch that deepens a shallow clone."""
    return [signature_of(path) for path in head_files(root)]


def read_past(root: Path, cache: Cache, last: Past | None, most: int, progress: Progress) -> Past:
    head, checkout = head_of(root), Checkout.find(root)
    try:
        commits = _commits(root, checkout, cache, last, most, progress) if checkout else []
        warnings = [SHORT_HISTORY] * bool(checkout and checkout.boundary())
    except GitError as error:
        if error.retryable:  # notes without their history must not replace those that have it
            raise
        commits, warnings = [], [f"There is no history. {error.message}"]
    warnings += [f"Only the newest {most:,} commits were read."] * (len(commits) == most)
    past = last if last and commits == last.commits else Past(commits)
    past.warnings, past.head = tuple(warnings), head
    return past


def _commits(
    root: Path, checkout: Checkout, cache: Cache, last: Past | None, most: int, progress: Progress
) -> list[Commit]:
    boundary, hashes = checkout.boundary(), hashes_of_head(root, most)
    # A commit at a shallow clone's boundary is read without its parents and files, which a fetch may bring.
    known = {each.hash: each for each in (last.commits if last else ()) if each.parents or each.changes}
    known |= {each.hash: each for each in cache.read_commits([name for name in hashes if name not in known])}
    missing, new = [name for name in hashes if name not in known], list[Commit]()
    for start in range(0, len(missing), _BATCH):
        progress(start, len(missing), "Indexing commits")
        new += read_commits(root, missing[start : start + _BATCH])
    if whole := [each for each in new if each.hash not in boundary]:
        with locked(cache.commits_folder, progress):
            stored = {each.hash for each in cache.read_commits([each.hash for each in whole])}
            cache.add_commits(
                [each for each in whole if each.hash not in stored], with_empty=checkout.top == root
            )
    known |= {each.hash: each for each in new}
    return [known[name] for name in hashes if name in known]
