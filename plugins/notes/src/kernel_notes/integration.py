"""The pack's part in `search_all` and `project_brief`. Neither waits for a generation."""

import os
from collections.abc import Iterator
from itertools import islice, zip_longest
from typing import Any

from kernel import KernelError, current_call
from kernel.kit.findings import Finding, Focus
from kernel.kit.text import coverage, excerpt, split_identifiers
from kernel_notes.analysis.impact import impact_of, suspects
from kernel_notes.repo import Repo
from kernel_notes.repos import Repos
from kernel_notes.source.selection import role_of
from kernel_notes.source.tree import exists
from kernel_notes.storage.inferred import outdated
from kernel_notes.storage.note import CONFIDENCE, Note, lines_of, listed
from kernel_notes.storage.store import Snapshot

MAX_FILES = 20
MAX_FROM_FOLDERS = 5
_DEPTH = 2


class _Served:
    def __init__(self, repos: Repos, repo: Repo, snapshot: Snapshot) -> None:
        self.repo, self.snapshot, self._several = repo, snapshot, len(repos.all) > 1

    def finding(self, path: str, kind: str, tool: str, **rest: Any) -> Finding:
        name = f"{self.repo.alias}:{path}" if self._several else path
        name += "#invariants" * (kind == "invariants")  # a file can be in a brief twice
        arguments = {"file_path": path} | ({"repo": self.repo.alias} if self._several else {})
        return Finding(id=name, title=name, kind=kind, tool=tool, arguments=arguments, **rest)

    def note(self, path: str) -> Note:
        try:
            return self.repo.note(path) or {}
        except KernelError as error:
            current_call().warn(str(error))
            return {}

    def matches(self, query: str, **rest: Any) -> Iterator[Finding]:
        for hit in self.repo.search(self.snapshot, query):
            note, wanted = self.note(hit.path), " ".join(hit.terms)
            lines = [line for name in CONFIDENCE for line in lines_of(note, name)]
            best = max(
                lines, key=lambda line: coverage(wanted, f"{line} {split_identifiers(line)}"), default=""
            )
            stale = " (stale)" * self.repo.is_stale(self.snapshot, hit.path)
            yield self.finding(
                hit.path, "file", "get_file_note", text=excerpt(best, wanted, 200) + stale, **rest
            )


def _served(repos: Repos) -> Iterator[tuple[Repo, _Served | None]]:
    for repo in repos.all.values():
        try:
            snapshot = repo.store.snapshot()
        except KernelError as error:
            if len(repos.all) == 1:
                raise
            current_call().warn(f"The notes of {repo.alias} were skipped. {error}")
        else:
            yield repo, _Served(repos, repo, repo.visible(snapshot)) if snapshot else None


def search(repos: Repos, query: str, limit: int) -> list[Finding]:
    lists = [islice(served.matches(query), limit) for _, served in _served(repos) if served]
    return [each for row in zip_longest(*lists) for each in row if each][:limit]


def brief(repos: Repos, focus: Focus) -> Iterator[Finding]:
    for repo, served in _served(repos):
        places = (os.path.relpath(repos.project / path, repo.root).replace("\\", "/") for path in focus.paths)
        paths = [path for path in places if not path.startswith("..") and repo.may_see(path)]
        if served is None:
            if sources := [path for path in paths if repo.languages.of(path) or _holds_source(repo, path)]:
                text = f"What depends on {listed(sources, 2)}, and which tests to run, is not known."
                yield _invitation(repos, repo, "There are no code notes yet", text)
            continue
        yield from _about_files(repos, served, paths)
        topical = islice(served.matches(focus.topic, why="its note matches the topic", weight=0.3), 5)
        for each in topical if focus.topic else ():
            text = f"{each.id} {each.text}"
            if coverage(focus.topic, f"{text} {split_identifiers(text)}") >= 0.5:
                yield each


def _holds_source(repo: Repo, path: str) -> bool:
    prefix = "" if path == "." else f"{path}/"
    is_folder = os.path.isdir(repo.root / path)  # noqa: PTH112 (pathlib raises on a name that is too long)
    return is_folder and any(
        each.startswith(prefix) and repo.languages.of(each) for each in repo.tree().files
    )


def _invitation(repos: Repos, repo: Repo, title: str, text: str) -> Finding:
    return Finding(
        id=f"notes:{repo.alias}",
        title=title,
        kind="notice",
        text=f"{text} `kernel notes generate` takes seconds, and needs no model.",
        why="source files are in focus",
        tool="notes_generate",
        arguments={"repo": repo.alias} if len(repos.all) > 1 else {},
        section="impact",
        weight=0.5,
    )


def _about_files(repos: Repos, served: _Served, paths: list[str]) -> Iterator[Finding]:
    repo, snapshot = served.repo, served.snapshot
    roles, rank = snapshot.graph.roles, {path: place for place, path in enumerate(snapshot.entries)}
    folders = tuple("" if path == "." else f"{path}/" for path in paths if path not in roles)
    named = sorted(
        (path for path in paths if roles.get(path, "test") != "test"), key=lambda p: rank.get(p, len(rank))
    )
    below = [path for path in snapshot.entries if path.startswith(folders) and path not in named]
    for path in named[:MAX_FILES]:
        yield from _about_file(served, path, 0.9)
    for path in below[:MAX_FROM_FOLDERS]:
        yield from _about_file(served, path, 0.6)
    if rest := named[MAX_FILES:] + below[MAX_FROM_FOLDERS:]:
        text = f"{len(rest)} less critical files are also in focus: {listed(rest, 3)}."
        yield served.finding(
            rest[0], "notice", "get_impact", text=text, why="in focus", section="impact", weight=0.6
        )
    if (below or any(map(repo.languages.of, paths))) and not repo.follows:
        # The changed files in focus say so themselves. Any other could be a dependent that is missing above.
        # Listing the whole tree for new files would take most of the time that a brief has.
        role = role_of(repo.tree(), repo.config)
        new = [
            path for path in paths if path not in roles and role(path) == "noted" and exists(repo.root / path)
        ]
        changed = [path for path in snapshot.entries if path not in named and repo.is_stale(snapshot, path)]
        if unseen := new + changed:
            text = f"Dependents may be missing: {listed(unseen, 2)} changed since the notes were generated."
            yield _invitation(repos, repo, "The code notes are stale", text)


def _about_file(served: _Served, path: str, weight: float) -> Iterator[Finding]:
    repo, snapshot = served.repo, served.snapshot
    found = impact_of(snapshot, [path], _DEPTH, count_beyond=False)
    direct = [each["relativePath"] for each in found.dependents if each["level"] == 1]
    further = len(found.dependents) - len(direct)
    said = [f"Imported by {listed(direct, 3)}" if direct else "Nothing imports it"]
    said += [f"{further} more one step further"] * bool(further)
    said += [
        f"Tests to run: {listed(found.tests, 3)}"
        if found.tests
        else "No test imports it or is named after it"
    ]
    folder = snapshot.graph.test_folder(path)
    if folder and (not found.tests or ("/" in folder and not folder.startswith("src/"))):
        said.append(f"Its project's tests are in {folder}")
    if doubtful := [importer for importer, _ in suspects(snapshot, path)]:
        said.append(f"An unresolved import in {listed(doubtful, 2)} may mean it too")
    why = "in focus"
    if not exists(repo.root / path):
        why = "deleted, so its importers must change"
    elif repo.is_stale(snapshot, path):
        why = "in focus; changed since its note was made"
    if not snapshot.records:
        said.append("This graph is braito's, and misses many imports")
    if direct or found.tests or weight > 0.6:
        text, level = ". ".join(said) + ".", weight if direct or found.tests or doubtful else 0.4
        yield served.finding(path, "file", "get_impact", text=text, why=why, section="impact", weight=level)
    note = served.note(path)
    old = {each["text"] for each in outdated(note, repo.hashes(path).hash)}
    lines = [*_musts(note), *note.get("knownPitfalls", {}).get("inferred", ())]
    if lines := [line + " (written before the code last changed)" * (line in old) for line in lines]:
        text = " | ".join(lines)
        yield served.finding(
            path, "invariants", "get_file_note", text=text, why=why, section="impact", weight=weight
        )


def _musts(note: Note) -> list[str]:
    """What people and agents stated, the most specific first. Which libraries a file uses is no rule."""
    section = note.get("invariants", {})
    stated = {each["detail"] for each in section.get("evidence", ()) if each["type"] == "comment"}
    observed = section.get("observed", ())
    checks = [line.removeprefix("Check: ") for line in observed if line.startswith("Check: ")]
    return [
        *(line for line in observed if line in stated),
        *section.get("inferred", ()),
        *(line for line in observed if line.startswith("Doc constraint")),
        *checks[:2],
        *["more checks are in the note"] * (len(checks) > 2),
    ]
