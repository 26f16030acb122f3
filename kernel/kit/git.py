"""git as a child process that cannot hang, prompt, or take users' text for a pattern."""

import os
import subprocess
from pathlib import Path

from kernel.errors import KernelError

__all__ = ["GitError", "changed_paths", "common_dir", "current_branch", "git", "top_level", "try_git"]

# Inside a git hook these point at the hook's repository, whichever folder we are asked about.
_REDIRECTS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX")
_ALWAYS = {"GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0", "GIT_LITERAL_PATHSPECS": "1", "LC_ALL": "C"}


class GitError(KernelError):
    """git failed. `status` is its exit status, or None if it did not run to its end."""

    status: int | None = None


def git(folder: Path, *args: str, stdin: bytes | None = None, timeout: float = 60) -> str:
    """git's output, less the final newline. Put `--` or `--end-of-options` before any text of a user's."""
    if any("\0" in arg for arg in args):
        raise GitError("git cannot be given text that holds a NUL character.", suggestion="Remove it.")
    env = {name: value for name, value in os.environ.items() if name not in _REDIRECTS} | _ALWAYS
    command = ["git", "-c", "core.quotepath=off", "-C", str(folder), *args]
    source = subprocess.DEVNULL if stdin is None else None
    try:
        done = subprocess.run(
            command, stdin=source, input=stdin, capture_output=True, env=env, timeout=timeout, check=False
        )
    except FileNotFoundError:
        raise GitError("git is not installed, or not on PATH.", suggestion="Install it.") from None
    except OSError as error:
        raise GitError(f"git could not be started: {error.strerror}.") from None
    except subprocess.TimeoutExpired:
        raise GitError(f"git {args[0]} did not finish within {timeout:g} s.", retryable=True) from None
    if done.returncode:
        said = (done.stderr or done.stdout).decode(errors="replace").strip()
        failure = GitError(f"git {args[0]} failed: {said[-1000:]}")
        failure.status = done.returncode
        raise failure
    return done.stdout.decode(errors="surrogateescape").removesuffix("\n")


def try_git(folder: Path, *args: str) -> str | None:
    """For a question that git answers with a failure where the answer is "none". A time-out is still raised."""
    try:
        return git(folder, *args)
    except GitError as error:
        if error.retryable:
            raise
        return None


def top_level(folder: Path) -> Path | None:
    """The root of the work tree that holds `folder`."""
    found = try_git(folder, "rev-parse", "--show-toplevel")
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
    output = git(folder, "status", "--porcelain", "-z", "--untracked-files=all", "--no-renames", "--", ".")
    return list(dict.fromkeys(item[3:] for item in output.split("\0") if item))
