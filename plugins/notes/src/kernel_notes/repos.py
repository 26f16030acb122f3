"""The repositories that a server answers for, and the background work that keeps their notes current."""

import time
from collections.abc import Callable, Iterator

from kernel import Context, KernelError, NotFound, ValidationFailed, current_call, near
from kernel.kit.caches import remove_unused
from kernel_notes.repo import Repo
from kernel_notes.source.languages import BUILT_IN, Languages
from kernel_notes.source.syntax.base import Language, capture, parse

RETRY_SECONDS = 5


class Repos:
    def __init__(self, context: Context) -> None:
        self.project = context.root
        follows = context.settings.auto_generate and not context.is_hurried
        if follows and context.tier == "read" and context.origins["auto_generate"] == "project":
            current_call().warn("auto_generate in the project's kernel.toml is not used at the read tier.")
            follows = False
        roots = {each.alias: each.path for each in context.settings.roots}
        roots = roots or {context.root.name: context.root}
        languages = Languages([*BUILT_IN, *_added_languages(context)])
        self.all = {alias: Repo(alias, root, context, follows, languages) for alias, root in roots.items()}
        self._context = context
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

    def start(self) -> None:
        for repo in (each for each in self.all.values() if each.follows):
            repo.regenerate_if_stale(current_call().progress)
            self.follow(repo, lambda line: None)

    def close(self) -> None:
        for repo in self.all.values():
            repo.close()

    def follow(self, repo: Repo, report: Callable[[str], None]) -> None:
        """Regenerate the notes whenever the source changes, until the pack closes."""
        self._context.spawn(lambda: _keep_current(repo, report), name=f"notes of {repo.alias}")


def _added_languages(context: Context) -> Iterator[Language]:
    for answer in context.ask("notes_languages"):
        given = answer.value or []
        try:
            if answer.error or not all(isinstance(each, Language) for each in given):
                raise answer.error or TypeError("notes_languages must give Languages.")
            for language in given:
                capture(language, parse(language, b""))  # a bad grammar or query would fail every file
        except (KernelError, TypeError, ValueError) as error:
            current_call().warn(f"The languages of {answer.pack} are not used. {error}")
        else:
            yield from given


def _keep_current(repo: Repo, report: Callable[[str], None]) -> None:
    call = current_call()
    while True:
        began, last_failure = time.thread_time(), str(repo.failure)
        outcome = repo.regenerate_if_stale(call.progress)
        if outcome and (outcome.written or outcome.removed):
            report(f"{repo.alias}: {len(outcome.written)} written, {len(outcome.removed)} removed")
        elif repo.failure and str(repo.failure) != last_failure:
            report(f"{repo.alias}: {repo.failure}")
        # However large the repository, this takes half of a core at most.
        call.sleep(max(time.thread_time() - began, RETRY_SECONDS if repo.failure else 0))
        if not repo.failure:
            repo.watcher.wait()
