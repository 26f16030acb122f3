"""What git knows about a work tree: its head, its changes, and how its branches relate."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from kernel import NotConfigured
from kernel.kit.git import Checkout, current_branch, git, log, status, top_level, try_git
from kernel_branxa.entries import Snapshot

DETACHED = "HEAD@"
MAX_COMMITS_SHOWN = 10
_MAX_DETACHED_LINE = 1000
_TRUNKS = ("main", "master", "develop", "trunk")


@dataclass(frozen=True)
class Since:
    """The commits that came after a save, newest first."""

    count: int = 0
    commits: tuple[str, ...] = ()
    rewritten: bool = False
    """Whether the commit of the save has left the branch, by a rebase, an amend or a reset."""


@dataclass(frozen=True)
class WorkTree(Checkout):
    main: Path
    """The main checkout. A bare repository has none, so there it is the repository's own folder."""

    @classmethod
    def at(cls, folder: Path) -> "WorkTree":
        """Raises `NotConfigured` outside a work tree, and `GitError` if git cannot use it."""
        if not (found := Checkout.find(folder)) or not top_level(folder):
            raise NotConfigured(f"{folder} is not in a git work tree.")
        top, git_dir, common_dir = found.top, found.git_dir, found.common_dir
        if git_dir == common_dir:
            main = top
        elif common_dir.name == ".git":
            main = common_dir.parent
        else:  # a submodule's repository names its work tree
            named = try_git(folder, "config", "--file", str(common_dir / "config"), "core.worktree")
            main = (common_dir / (named or "")).resolve()
        return cls(top, git_dir, common_dir, main)

    def head(self) -> str:
        """The name that saves go under: the branch, also while it is being rebased, else `HEAD@<commit>`."""
        return (
            current_branch(self.top)
            or self.rebasing()
            or DETACHED + git(self.top, "rev-parse", "--verify", "HEAD")[:12]
        )

    def rebasing(self) -> str | None:
        """The branch that is being rebased."""
        for folder in ("rebase-merge", "rebase-apply"):
            if (path := self.git_dir / folder / "head-name").is_file():
                name = path.read_text("utf-8", "surrogateescape").strip()
                return name.removeprefix("refs/heads/") if name.startswith("refs/heads/") else None
        return None

    def hooks_folder(self) -> Path:
        return (self.top / git(self.top, "rev-parse", "--git-path", "hooks")).resolve()

    def user_name(self) -> str | None:
        return try_git(self.top, "config", "user.name")

    def snapshot(self, commit_count: int) -> Snapshot:
        files = [each for each in status(self.top, brief=True) if ".branxa" not in each.path.split("/")]
        changed, staged = [path for _, path in files], [path for code, path in files if code[0] not in " ?"]
        return Snapshot(tuple(dict.fromkeys(changed)), tuple(staged), self._log(commit_count, "HEAD"))

    def detached_line(self, name: str) -> list[str]:
        """A detached commit, the commits below it that are on no branch, and the one that they start from."""
        tip = _revision(name)
        limit, others = f"--max-count={_MAX_DETACHED_LINE}", ("--not", "--branches", "--remotes", "--tags")
        found = try_git(self.top, "rev-list", "--first-parent", "--parents", limit, tip, *others, "--") or ""
        return [tip, *(commit for line in found.split("\n") for commit in line.split()[:2])]

    def since(self, name: str, commit: str, at: datetime) -> Since:
        """The commits after a save: after its commit if this repository has that, or else after its time."""
        tip = _revision(name)
        is_hash = re.fullmatch(r"[0-9a-f]{4,64}", commit)
        counts = is_hash and try_git(
            self.top, "rev-list", "--left-right", "--count", f"{commit}...{tip}", "--"
        )
        if counts:
            gone, new = map(int, counts.split())
            return Since(new, self._log(min(new, MAX_COMMITS_SHOWN), f"{commit}..{tip}"), gone > 0)
        after = f"--max-age={int(at.timestamp())}"
        new = int(try_git(self.top, "rev-list", "--count", after, tip, "--") or 0)
        return Since(new, self._log(min(new, MAX_COMMITS_SHOWN), after, tip))

    def ancestors(self, name: str) -> Iterator[str]:
        """The branch that `name` was made from, then that branch's parent, and so on."""
        if not (name.startswith(DETACHED) or self._is_branch(name)):
            return
        seen = [name]
        while len(seen) <= 5:
            parent = self._recorded_parent(name)
            if not parent and name not in _TRUNKS:  # a trunk contains the branches merged into it
                parent = self._nearest_branch(name, seen)
            if not parent or parent in seen:
                return
            yield parent
            seen.append(parent)
            name = parent

    def former_names(self, name: str) -> list[str]:
        """What the branch was called before `git branch -m`, without the names that are in use again."""
        renames = re.findall(r"(?im)^branch: renamed refs/heads/(\S+) to ", self._reflog(_revision(name)))
        return [each for each in dict.fromkeys(renames) if not self._is_branch(each)]

    def _recorded_parent(self, name: str) -> str | None:
        if name.startswith(DETACHED):
            return None
        own, short = self._reflog(_revision(name)), re.escape(name)
        created = re.search(r"(?m)^branch: Created from (?:refs/heads/)?(\S+)$", own)
        source = created[1] if created else None
        if source == "HEAD":  # `git switch -c` leaves the name in HEAD's log alone
            began = try_git(self.top, "rev-list", "--walk-reflogs", _revision(name), "--") or ""
            moves = self._reflog("HEAD", "%H %gs")
            found = re.findall(rf"(?m)^{began.split()[-1]} checkout: moving from (\S+) to {short}$", moves)
            source = found[-1] if found else None
            if source and re.fullmatch(r"[0-9a-f]{40,64}", source):
                return f"{DETACHED}{source[:12]}"
        if source and not self._is_branch(source):
            source = source.removeprefix("refs/remotes/").partition("/")[2]  # origin/main means main
        return source if source and source != name and self._is_branch(source) else None

    def _nearest_branch(self, name: str, seen: list[str]) -> str | None:
        """Of the trunks and the latest branches that `name` contains, the one that it is least ahead of."""
        tip, listing = _revision(name), ("for-each-ref", "--format=%(refname:lstrip=2)")
        merged = try_git(
            self.top, *listing, "--sort=-committerdate", "--count=6", f"--merged={tip}", "refs/heads"
        )
        if merged is None:
            return None
        trunks = git(self.top, *listing, *(f"refs/heads/{each}" for each in _TRUNKS))
        # `git worktree add -b` starts from the main checkout's branch, and does not say so.
        beside = [current_branch(self.main)] if self.main != self.top else []
        named = dict.fromkeys([*beside, *trunks.split(), *merged.split()])
        ahead = {
            other: int(count)
            for other in named
            if other and other not in seen
            if (count := try_git(self.top, "rev-list", "--count", f"refs/heads/{other}..{tip}", "--"))
        }
        return min(ahead, key=ahead.__getitem__, default=None)

    def _is_branch(self, name: str) -> bool:
        return try_git(self.top, "show-ref", "--verify", "--quiet", f"refs/heads/{name}") is not None

    def _reflog(self, ref: str, form: str = "%gs") -> str:
        options = ("--no-color", "--encoding=UTF-8", "--walk-reflogs", "--max-count=2000", f"--format={form}")
        return try_git(self.top, "log", *options, ref, "--") or ""

    def _log(self, count: int, *revisions: str) -> tuple[str, ...]:
        commits = log(self.top, *revisions, limit=count, files=False) if count else []
        return tuple(f"{commit.short_hash} {commit.subject}" for commit in commits)


def _revision(name: str) -> str:
    """The revision of a history's tip. It is written in full, so that git cannot take it for a tag or an option."""
    detached = re.fullmatch(rf"{DETACHED}([0-9a-f]{{12}})", name)
    return detached[1] if detached else f"refs/heads/{name}"
