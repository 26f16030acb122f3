"""Run git so that it cannot hang, prompt, take users' text for a pattern, or obey what came with a clone."""

import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from kernel.errors import KernelError

# Inside a git hook these point at the hook's repository, whichever folder we are asked about.
_REDIRECTS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX")
_ALWAYS = {"GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0", "GIT_LITERAL_PATHSPECS": "1", "LC_ALL": "C"}
_SETTINGS = (("core.quotepath", "off"), ("core.fsmonitor", ""), ("log.showSignature", "false"))
_READS_CONTENT = ("status", "diff", "blame", "grep")
_READS = (
    *_READS_CONTENT, "cat-file", "config", "diff-tree", "for-each-ref", "log", "ls-files", "ls-tree",
    "merge-base", "rev-list", "rev-parse", "show", "show-ref", "symbolic-ref",
)  # fmt: skip
# git exits with 128 both when the answer is "none" and when it cannot read the repository. These mean the second.
_BROKEN = re.compile(
    r"dubious ownership|unsafe repository|bad config|bad (?:boolean|numeric) config|corrupt|bad signature"
    r"|index file|bad object HEAD|unable to (?:read|access|open|unpack|mmap|fork)|could not (?:read|fetch)"
    r"|permission denied|out of memory|died of signal|repository extension|repo version|invalid gitfile"
    r"|not a git repository: |cannot use bare repository|is empty$",
    re.IGNORECASE | re.MULTILINE,
)


class GitError(KernelError):
    """git failed. `status` is its exit status, or None if it did not run to its end."""

    status: int | None = None
    _means_none = False


def git(folder: Path, *args: str, stdin: bytes | None = None, timeout: float = 60) -> str:
    """git's output, less the final newline. Put `--` or `--end-of-options` before any text of a user's.

    A command that only reads runs no program that the repository's configuration names.
    """
    if any("\0" in arg for arg in args):
        raise GitError("git cannot be given text that holds a NUL character.", suggestion="Remove it.")
    command = next((arg for arg in args if not arg.startswith("-") and "=" not in arg), "")
    env, settings = _repository_of(folder), list(_SETTINGS)
    if command in _READS:
        env["GIT_ALLOW_PROTOCOL"] = "none"  # a partial clone would fetch what it lacks
    if command in _READS_CONTENT:
        settings += [
            ("core.hooksPath", os.devnull),
            ("diff.ignoreSubmodules", "dirty"),
            *_without_filters(folder),
        ]
    done = _run(folder, args, env | _as_variables(settings), stdin, timeout, command)
    if done.returncode:
        raise _failure(folder, command, done)
    return done.stdout.decode(errors="surrogateescape").removesuffix("\n")


def try_git(folder: Path, *args: str) -> str | None:
    """Like `git`, but None if git fails because what was asked for does not exist.

    `GitError` is still raised if git is killed, times out, distrusts the repository or finds it damaged.
    """
    try:
        return git(folder, *args)
    except GitError as error:
        if error._means_none:
            return None
        raise


def find_top(folder: Path) -> Path | None:
    # As texts, because a Path for each parent would take five times as long, and this runs for most calls.
    place, below = os.path.realpath(folder), ""
    while place != below:
        if os.path.lexists(f"{place}/.git"):
            return Path(place)
        place, below = os.path.dirname(place), place  # noqa: PTH120
    return None


def _repository_of(folder: Path) -> dict[str, str]:
    """A clone can hold HEAD, objects/ and refs/ as ordinary files, and git would take them for a repository."""
    real, top = Path(os.path.realpath(folder)), find_top(folder)
    between = [each for each in (real, *real.parents) if top in each.parents]
    if top is None or not any(os.path.lexists(each / "HEAD") for each in between):
        return {}
    # Naming the repository skips git's check of its owner, so git is first asked from the top.
    return {"GIT_DIR": git(top, "rev-parse", "--absolute-git-dir"), "GIT_WORK_TREE": str(top)}


def _without_filters(folder: Path) -> list[tuple[str, str]]:
    """To compare a file, git runs its filter. Those that the user's own configuration names stay."""
    found = try_git(folder, "config", "-z", "--show-scope", "--name-only", "--get-regexp", r"^filter\.") or ""
    words = found.split("\0")
    keys = [
        key for scope, key in zip(words[::2], words[1::2], strict=False) if scope in ("local", "worktree")
    ]
    drivers = dict.fromkeys(key.rpartition(".")[0] for key in keys)
    return [(f"{driver}.{key}", "") for driver in drivers for key in ("clean", "process", "required")]


def _as_variables(settings: Sequence[tuple[str, str]]) -> dict[str, str]:
    """What `-c` would set, in a form that also holds a key with `=` in it."""
    quoted = ("=".join("'" + part.replace("'", "'\\''") + "'" for part in pair) for pair in settings)
    return {"GIT_CONFIG_PARAMETERS": " ".join([os.environ.get("GIT_CONFIG_PARAMETERS", ""), *quoted]).strip()}


def _program() -> str:
    """By its full path: Windows would look in the working directory first, as would a PATH that holds `.`."""
    name = "git.exe" if os.name == "nt" else "git"
    for folder in map(Path, os.get_exec_path()):
        if folder.is_absolute() and (found := shutil.which(folder / name)):
            return str(found)
    raise GitError("git is not installed, or not on PATH.", suggestion="Install it.")


def _run(
    folder: Path, args: Sequence[str], env: dict[str, str], stdin: bytes | None, timeout: float, command: str
) -> subprocess.CompletedProcess[bytes]:
    inherited = {name: value for name, value in os.environ.items() if name not in _REDIRECTS}
    try:
        return subprocess.run(
            [_program(), "-C", str(folder), *args],
            stdin=subprocess.DEVNULL if stdin is None else None,
            input=stdin,
            capture_output=True,
            env=inherited | _ALWAYS | env,
            timeout=timeout,
            check=False,
        )
    except OSError as error:
        raise GitError(f"git could not be started: {error.strerror}.") from None
    except subprocess.TimeoutExpired:
        raise GitError(f"git {command} did not finish within {timeout:g} s.", retryable=True) from None


def _failure(folder: Path, command: str, done: subprocess.CompletedProcess[bytes]) -> GitError:
    if not 0 < done.returncode <= 129:  # a wrapper script reports a signal as 128 and its number
        signal = abs(done.returncode) % 128
        return GitError(
            f"git {command} was killed by signal {signal}.", suggestion="Call again.", retryable=True
        )
    said = (done.stderr or done.stdout).decode(errors="replace").strip()
    failure = GitError(f"git {command} failed: {said[-1000:]}")
    failure.status = done.returncode
    unusable = "not a git repository" in said and find_top(folder) is not None
    failure._means_none = done.returncode == 1 or not (unusable or _BROKEN.search(said))
    return failure
