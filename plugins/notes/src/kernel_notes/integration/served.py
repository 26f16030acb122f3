"""One repository as a brief or a search sees it, and how its files and commits become findings."""

import os
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import Any

from kernel import Busy, KernelError, current_call
from kernel.kit.findings import Finding
from kernel.kit.git import Commit
from kernel.kit.text import coverage, excerpt, listed, rank
from kernel_notes.index.view import View
from kernel_notes.repo import Repo
from kernel_notes.repos import Repos
from kernel_notes.search.hits import Hit
from kernel_notes.source.kinds import is_page
from kernel_notes.source.rule_files import is_memory_file, is_rule_file
from kernel_notes.storage.note import CONFIDENCE, Note, lines_of
from kernel_notes.storage.scope import scrubbed_note

_BEST_NOTES = 20
"""How many stored notes are searched for a model's line. It is fixed, so that a later page moves no earlier hit."""


class Served:
    def __init__(self, repos: Repos, repo: Repo, view: View) -> None:
        self.repos, self.repo, self.view = repos, repo, view

    def finding(self, name: str, kind: str, tool: str, arguments: dict[str, Any], **rest: Any) -> Finding:
        finding = Finding(name, rest.pop("title", name), kind, tool, arguments, **rest)
        return with_alias(self.repos, self.repo, finding)

    def file(self, path: str, hits: Iterable[Hit] = (), **rest: Any) -> Finding:
        """A file, with the lines that matched."""
        kind = self.view.listing.kinds[path]
        lines = (f"{each.symbol} (line {each.line}): {each.text}".lstrip() for each in hits)
        rest = {"text": "\n".join(lines), "source": str(self.repo.root / path)} | rest
        is_read_whole = is_rule_file(path) or is_memory_file(path)
        arguments = {"path": path, "body_offset": 0} if is_read_whole else {"path": path}
        return self.finding(
            path, "file" if kind in ("code", "other") else kind, "code_symbol", arguments, **rest
        )

    def commit(self, commit: Commit, files: list[str], **rest: Any) -> Finding:
        arguments = {"query": commit.short_hash, "kind": "commit"}
        text = f"{commit.date[:10]}: {listed(files, 3) or 'a merge, or no files'}"
        return self.finding(
            commit.short_hash, "commit", "code_search", arguments, title=commit.subject, text=text, **rest
        )

    def defined_in(self, path: str) -> tuple[str, ...]:
        return tuple(each.full_name for each in self.view.symbols(path))

    def is_ours(self, path: str) -> bool:
        """False for a page of a knowledge base or a mirror, which its own pack gives."""
        return not (is_page(path) and (self.repo.root / path).as_posix().startswith(self._elsewhere))

    @cached_property
    def _elsewhere(self) -> tuple[str, ...]:
        return self.repo.served_elsewhere(timeout=2)

    def written_about(self, path: str) -> Note:
        """The file's stored note, if it has one, with agents' annotations added."""
        earlier = self.view.former_names(path)
        try:
            note = self.repo.annotations.added_to(self.repo.store.note(path) or {}, path, *earlier)
        except KernelError as error:
            current_call().warn(str(error))
            return {}
        return scrubbed_note(note, self.repo.may_see) if current_call().caller.scopes else note

    def matching_notes(self, query: str, most: int) -> tuple[list[Finding], list[Finding]]:
        """The files with a matching line by an agent or a model, and those whose note in `.ai-notes/` matches."""
        repo, paths, words, snapshot = self.repo, list[str](), dict[str, str](), None
        try:
            paths = self._annotated(query)[:most]
            if snapshot := repo.store.snapshot():
                hits = repo.search_index.search(repo.store, snapshot, query)
                shown = islice((hit for hit in hits if self._is_shown(hit.path)), max(most, _BEST_NOTES))
                words = {hit.path: " ".join(hit.terms) for hit in shown}
        except KernelError as error:
            current_call().warn(f"Not all the notes were searched. {error}")
        notes = {path: self.written_about(path) for path in dict.fromkeys([*paths, *words])}
        annotated, stored = [], []
        for path in dict.fromkeys([*paths, *islice(words, _BEST_NOTES)]):
            line = _best_line(query, (notes[path].get(name, {}).get("inferred", ()) for name in CONFIDENCE))
            if coverage(query, line) >= 0.5:
                annotated.append(self._note(path, line))
        for path in words:
            line = _best_line(words[path], (lines_of(notes[path], name) for name in CONFIDENCE))
            if coverage(words[path], f"{path} {line}"):  # a token may hide the line that matched
                is_stale = bool(snapshot and repo.is_stale(snapshot, path))
                stored.append(self._note(path, excerpt(line, words[path], 200) + " (stale)" * is_stale))
        return annotated, stored

    def _annotated(self, query: str) -> list[str]:
        """The files with an annotation that has at least half of the query, the best first."""
        written = list(self.repo.annotations.lines())
        ranked = (written[place] for place in rank(query, [line for _, line in written]))
        paths = (self.view.current_name(path) for path, line in ranked if coverage(query, line) >= 0.5)
        return list(filter(self._is_shown, dict.fromkeys(paths)))

    def _is_shown(self, path: str) -> bool:
        return path in self.view.files and self.repo.may_see(path)

    def _note(self, path: str, text: str) -> Finding:
        return self.finding(path, "file", "get_file_note", {"file_path": path}, text=text)


def _best_line(query: str, sections: Iterable[Iterable[str]]) -> str:
    return max(chain.from_iterable(sections), key=lambda line: coverage(query, line), default="")


def commit_coverage(topic: str, commit: Commit) -> float:
    return coverage(topic, f"{commit.subject} {commit.body}")


def with_alias(repos: Repos, repo: Repo, finding: Finding) -> Finding:
    """If several repositories are served, name this one in the finding's id and arguments."""
    if len(repos.all) == 1:
        return finding
    name = f"{repo.alias}:{finding.id}"
    title = name if finding.title == finding.id else finding.title
    return replace(finding, id=name, title=title, arguments={**finding.arguments, "repo": repo.alias})


def from_each(
    repos: Repos, answer: Callable[[Served], Iterable[Finding]], *, again: bool = False
) -> list[list[Finding]]:
    """Each repository's findings. One that is broken is named, and the others still answer."""

    def ask(repo: Repo) -> list[Finding]:
        try:
            return repo.index.read(lambda view: list(answer(Served(repos, repo, view))), again=again)
        except KernelError as error:
            if len(repos.all) == 1 or isinstance(error, Busy) or error.code == "CANCELLED":
                raise
            current_call().warn(f"{repo.alias} was skipped. {error}")
            return []

    # Some clients start a server in the home folder or at the top of the disk, and that is no project.
    places = (Path(os.path.expanduser("~")).resolve(), Path(repos.project.anchor))  # noqa: PTH111 (it never raises)
    return [ask(repo) for repo in repos.all.values() if repo.root not in places]
