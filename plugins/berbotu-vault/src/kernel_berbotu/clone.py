"""The vault as a git clone: what it knows of its remote, and a commit made in it."""

import re
import time
from pathlib import Path

from kernel import Conflict, NotConfigured, current_call
from kernel.kit.git import Checkout, GitError, current_branch, git, try_git
from kernel_berbotu.settings import REPO_NAME

_LOCK_WAITS = (0.1, 0.2, 0.4, 0.8, 1.5)


def prefix_in_clone(vault: Path, repo: str | None = None) -> str | None:
    """The vault's place in its repository, such as "" or "label/". None if it is in none."""
    prefix = try_git(vault, "rev-parse", "--show-prefix") if Checkout.find(vault) else None
    if not prefix or (repo and repo.lower() == origin_of(vault)[1].lower()):
        return prefix
    # A folder that merely lies inside some other project's checkout is no part of that repository.
    return prefix if try_git(vault, "ls-files", "--", ".") else None


def origin_of(vault: Path) -> tuple[str, str]:
    """The host and owner/name, or two empty strings. The URL may hold a password, so it is not returned."""
    url = try_git(vault, "config", "--get", "remote.origin.url") or ""
    host = r"(?:(?:https?|ssh|git)://(?:[^/]*@)?([^/:]+)(?::\d+)?/|(?:[^/:]*@)?([^/:]{2,}):/?)"
    found = re.fullmatch(rf"{host}({REPO_NAME})", url.rstrip("/").removesuffix(".git"), re.ASCII)
    return ((found[1] or found[2]).lower(), found[3]) if found else ("", "")


def in_history(vault: Path, objects: list[str]) -> set[str]:
    """Those of these commits and blobs that are in the history of what is checked out."""
    if not Checkout.find(vault):
        return set()
    try:
        known = git(vault, "cat-file", "--batch-check", stdin="\n".join(objects).encode())
    except GitError as error:
        current_call().warn(f"A demo that was withdrawn on GitHub may still be listed. {error}")
        return set()
    seen = set()
    for name, kind, *_ in map(str.split, known.splitlines()):
        if kind == "commit" and try_git(vault, "merge-base", "--is-ancestor", name, "HEAD") is not None:
            seen.add(name)
        if kind == "blob" and try_git(vault, "log", "-1", "--format=%H", f"--find-object={name}"):
            seen.add(name)
    return seen


def local_branch(vault: Path, wanted: str | None) -> str:
    """The branch that a local commit would land on, or the reason that none can be made."""
    if prefix_in_clone(vault) is None:
        raise NotConfigured(
            f"The vault {vault} is not tracked in a git repository, so nothing can be committed there.",
            suggestion="Run `git init` in it, or commit its files to the repository around it.",
        )
    branch = current_branch(vault)
    if branch is None or branch != (wanted or branch):
        asked = f", and VAULT_BRANCH is {wanted}" if wanted else ""
        raise Conflict(
            f"The vault's clone is on {branch or 'a detached HEAD'}{asked}.",
            suggestion=f"Run `git switch {wanted or 'BRANCH'}` in {vault}.",
        )
    return branch


def is_committed(vault: Path, path: str) -> bool:
    return bool(try_git(vault, "ls-tree", "HEAD", "--", path))


def commit_file(vault: Path, path: str, message: str) -> str:
    """Commit one new file and nothing else that is staged. A failure leaves the index as it was."""
    _git_with_retries(vault, "add", "--", path)
    try:
        _git_with_retries(vault, "commit", "--quiet", "--only", f"--message={message}", "--", path)
    except GitError:
        # A post-commit hook can outlast the time-out, with the commit already made.
        if not is_committed(vault, path):
            try_git(vault, "rm", "--quiet", "--cached", "--force", "--", path)
            raise
    return git(vault, "rev-list", "-1", "HEAD", "--", path)


def _git_with_retries(vault: Path, *args: str) -> None:
    # An editor's sync plug-in holds the index for a moment now and then.
    for wait in _LOCK_WAITS:
        try:
            git(vault, *args)
            return
        except GitError as error:
            if "index.lock" not in error.message:
                raise
        time.sleep(wait)
    git(vault, *args)
