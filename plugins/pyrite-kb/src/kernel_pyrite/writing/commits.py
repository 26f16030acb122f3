"""Commit and push a knowledge base with real git."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from kernel import KernelError, ValidationFailed, current_call
from kernel.kit.files import inside
from kernel.kit.git import Checkout, GitError, changed_paths, current_branch, git, top_level, try_git
from kernel.kit.ignore import is_ignored
from kernel.kit.writes import record_remote
from kernel_pyrite.index.scan import is_entry_path
from kernel_pyrite.model.knowledge_base import KnowledgeBase
from kernel_pyrite.reader import ScopedReader
from kernel_pyrite.workflow import records

_LISTED = 100
_FIND_THE_RULE = "`git check-ignore -v FILE` shows the rule to change."
_FROM_STDIN = ("--pathspec-from-file=-", "--pathspec-file-nul")


def warn_if_ignored(new_files: Sequence[Path]) -> None:
    """A file that git ignores reaches no other clone, and goes when its worktree does."""
    try:
        if ignored := next(filter(is_ignored, new_files), None):
            current_call().warn(f"git ignores {ignored}, so it will not be committed. {_FIND_THE_RULE}")
    except GitError as error:
        current_call().warn(f"It is saved, but git cannot say whether it will keep it. {error}")


def ignored_entries(kb: KnowledgeBase) -> Iterator[KernelError]:
    if kb.source == "default" or not (kb.path.is_dir() and Checkout.find(kb.path)):
        return
    listed = git(kb.path, "ls-files", "-z", "--others", "--ignored", "--exclude-standard").split("\0")
    if ignored := [path for path in listed if is_entry_path(path, kb.conventions)]:
        message = f"{kb.name}: git ignores {len(ignored):,} of its entries, such as {ignored[0]}."
        yield KernelError(message, suggestion=_FIND_THE_RULE)


def _repository(kb: KnowledgeBase) -> Path:
    if top := top_level(kb.path):
        return top.resolve()
    raise KernelError(
        f"{kb.path} is not in a git repository.", suggestion="Run `git init` there.", success=False
    )


def _joined(paths: Sequence[str]) -> bytes:
    return "\0".join(paths).encode(errors="surrogateescape")


def _changed(reader: ScopedReader, kb: KnowledgeBase, top: Path, paths: Sequence[str]) -> list[str]:
    """The knowledge base's changed files, from the top of the repository. A dot-file counts only if it is named."""
    named = [inside(kb.path, path) for path in paths]
    nested = [other.path for other in reader.index.kbs.values() if kb.path in other.path.parents]

    def wanted(file: Path) -> bool:
        hidden = any(part[0] == "." and part != records.FOLDER for part in file.relative_to(kb.path).parts)
        chosen = file in named or (not hidden and any(map(file.is_relative_to, named or [kb.path])))
        return chosen and not any(map(file.is_relative_to, nested))

    files = [path for path in changed_paths(kb.path) if wanted(top / path)]
    for given, place in zip(paths, named, strict=True):
        if not place.exists() and not any((top / path).is_relative_to(place) for path in files):
            raise ValidationFailed(f"There is no {given[:200]!r} in {kb.path}.", field="paths")
    return files


def commit(
    reader: ScopedReader, kb: KnowledgeBase, message: str, paths: Sequence[str], sign_off: bool
) -> dict[str, Any]:
    if not message.strip():
        raise ValidationFailed("message is blank.", suggestion="Say what changed.", field="message")
    top = _repository(kb)
    files = _changed(reader, kb, top, paths)
    if not files:
        return {"success": False, "error": "There are no changes to commit.", "files_changed": 0}
    tracked = set(git(kb.path, "ls-files", "-z", "--full-name").split("\0"))
    new = [path for path in files if path not in tracked and (top / path).exists()]
    if new:
        git(top, "add", "--intent-to-add", *_FROM_STDIN, stdin=_joined(new))
    try:
        # --only commits these paths alone, and leaves whatever else is staged as it is.
        options = ["--only", *(["--signoff"] if sign_off else []), f"--message={message}"]
        git(top, "commit", *options, *_FROM_STDIN, stdin=_joined(files), timeout=300)
    except GitError:
        if new:
            git(
                top,
                "rm",
                "--cached",
                "--quiet",
                "--force",
                "--ignore-unmatch",
                *_FROM_STDIN,
                stdin=_joined(new),
            )
        raise
    commit_hash = git(top, "rev-parse", "HEAD")
    record_remote(
        f"Committed {len(files)} files of {kb.name} as {commit_hash[:12]}.", f"git revert {commit_hash}"
    )
    shown = [(top / path).relative_to(kb.path).as_posix() for path in files[:_LISTED]]
    return {
        "success": True,
        "commit_hash": commit_hash,
        "files_changed": len(files),
        "files": shown,
        "message": message,
    }


def push(kb: KnowledgeBase, remote: str, branch: str | None) -> dict[str, Any]:
    top = _repository(kb)
    if remote not in (remotes := git(top, "remote").split("\n")) or not remote:
        raise ValidationFailed(
            "remote is not the name of one of the repository's remotes.",
            suggestion="Add it with `git remote add`. A URL is not accepted here.",
            field="remote",
            choices=[each for each in remotes if each],
        )
    ref = f"refs/heads/{branch or current_branch(top) or ''}"
    if try_git(top, "show-ref", "--verify", ref) is None:
        message = (
            f"There is no branch {branch[:200]!r}." if branch else "No branch with a commit is checked out."
        )
        raise ValidationFailed(message, suggestion="Name a local branch.", field="branch")
    git(top, "push", "--", remote, f"{ref}:{ref}", timeout=300)
    message = f"Pushed {ref.removeprefix('refs/heads/')} to {remote}."
    record_remote(message, "Revert the commits with `git revert`, and push again.")
    return {"success": True, "message": message}
