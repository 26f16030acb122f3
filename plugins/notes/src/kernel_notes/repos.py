"""The repositories that a server answers for, and the thread that keeps their notes up."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from kernel import Context, KernelError, NotFound, ValidationFailed, current_call, near
from kernel.kit.caches import remove_unused
from kernel_notes.repo import Repo

POLL_SECONDS = 0.4
RETRY_SECONDS = 5


class _Stopping(KernelError):
    code = "CANCELLED"


class Repos:
    def __init__(self, context: Context) -> None:
        self.project = context.root
        follows = context.settings.auto_generate
        if follows and context.tier == "read" and context.origins["auto_generate"] == "project":
            current_call().warn("auto_generate in the project's kernel.toml is not used at the read tier.")
            follows = False
        roots = {each.alias: each.path for each in context.settings.roots} or {
            context.root.name: context.root
        }
        self.all = {alias: Repo(alias, root, context, follows) for alias, root in roots.items()}
        self._stop = threading.Event()
        remove_unused(context.cache_dir)

    def pick(self, alias: str) -> Repo:
        if alias in self.all or (not alias and len(self.all) == 1):
            return self.all[alias] if alias else next(iter(self.all.values()))
        choices = list(self.all)
        listed = f"Give one of: {', '.join(choices)}."
        if not alias:
            raise ValidationFailed(f"repo is required here. {listed}", field="repo", choices=choices)
        raise NotFound(
            f"There is no repo {alias[:200]!r}. {listed}", choices=choices, did_you_mean=near(alias, choices)
        )

    @contextmanager
    def following(self) -> Iterator["Repos"]:
        followed = [repo for repo in self.all.values() if repo.follows]
        for repo in followed:
            repo.regenerate_if_stale(current_call().progress)
        threads = [threading.Thread(target=self._watch, args=(repo,), daemon=True) for repo in followed]
        for thread in threads:
            thread.start()
        try:
            yield self
        finally:
            self._stop.set()
            for thread in threads:
                thread.join(5)

    def _watch(self, repo: Repo) -> None:
        def check(*_: object) -> None:
            if self._stop.is_set():
                raise _Stopping("The server is stopping.")

        pause = POLL_SECONDS
        with suppress(_Stopping):
            while not self._stop.wait(pause):
                began = time.thread_time()
                # However large the repository, looking takes a tenth of a core at most, and writing a half.
                rest = 10 if repo.regenerate_if_stale(check) is None else 1
                pause = max(
                    RETRY_SECONDS if repo.failure else POLL_SECONDS, (time.thread_time() - began) * rest
                )
