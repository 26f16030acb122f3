"""Agents' instruction files in a brief. They are read from the disk, so they never wait for the index."""

import os
import re
from collections.abc import Iterator
from itertools import pairwise

from kernel import InitStep, KernelError, Unreadable, current_call
from kernel.kit.files import inside
from kernel.kit.findings import Finding, Focus
from kernel.kit.mentions import match, mentioned_paths
from kernel.kit.text import coverage, listed
from kernel_notes.governance.agent_rules import Rule, read_rule
from kernel_notes.integration.served import with_alias
from kernel_notes.repo import Repo
from kernel_notes.repos import Repos
from kernel_notes.source.kinds import is_document
from kernel_notes.source.rule_files import PERSONAL, is_memory_file, is_rule_file, rule_files
from kernel_notes.source.tree import base, exists, join, parent, read_text, upwards
from kernel_notes.tools.from_index import is_readable

_HOPS = 4
_SHOWN = 500
"""What a brief shows of a file when it has no room to spare."""
_LONGEST = 15_000
"""More than the largest brief shows of one file, so that it is the brief that cuts and marks the cut."""
_ONLY_AN_IMPORT = re.compile(r"(?:[-*] )?@\S+")


def rules(repos: Repos, focus: Focus) -> list[Finding]:
    found: dict[str, Finding] = {}
    for repo in repos.all.values():
        places = (repos.project / path for path in focus.paths)
        paths = [
            place.relative_to(repo.root).as_posix() for place in places if place.is_relative_to(repo.root)
        ]
        if paths or not focus.paths:
            for each in sorted(_Reader(repo, paths, focus).findings(), key=lambda each: -each.weight):
                each = with_alias(repos, repo, each)
                found.setdefault(each.id, each)
    return list(found.values())


def found_at_init(repos: Repos) -> Iterator[InitStep]:
    for repo in repos.all.values():
        paths = sorted(
            {*rule_files(repo.root, ""), *repo.index.current().files}, key=lambda p: (p.count("/"), p)
        )
        for what, test in (("Rules for agents", is_rule_file), ("Agents' memories", is_memory_file)):
            if files := list(filter(test, paths)):
                yield InitStep("found", f"{what}: {listed(files, 3)}")


class _Reader:
    def __init__(self, repo: Repo, paths: list[str], focus: Focus) -> None:
        self._repo, self._topic = repo, focus.topic
        self._followed: set[tuple[str, str]] = set()
        self._share = 0.7 if focus.overview else 1
        self._named = [path for path in paths if repo.may_see(path)]
        named = (path for path in self._named if os.path.isdir(repo.root / path))  # noqa: PTH112
        folders = tuple(f"{path}/".removeprefix("./") for path in named)
        below = sorted(path for path in repo.tree().files if path.startswith(folders)) if folders else []
        self._files = [*self._named, *filter(repo.may_see, below)]

    def findings(self) -> Iterator[Finding]:
        by_folder: dict[str, list[str]] = {"": []}
        for path in self._files:
            for folder in upwards(parent(path)):
                by_folder.setdefault(folder, []).append(path)
        for folder, paths in by_folder.items():
            said = set[str]()  # CLAUDE.md is often a copy of AGENTS.md
            for name in rule_files(self._repo.root, folder, current_call().warn):
                try:
                    path, rule = self._read(name) or ("", None)
                    if rule and rule.body not in said and (reason := self._reason(rule, folder, paths)):
                        said.add(rule.body)
                        yield from self._with_imports(path, rule, *reason, _HOPS)
                except KernelError as error:
                    current_call().warn(f"The rules in {name} are left out. {error}")

    def _read(self, name: str) -> tuple[str, Rule] | None:
        """A rule file's real path and content. None if it is gone, or if the caller may not read it."""
        repo = self._repo
        if not repo.may_see(name) or (base(name).lower() == PERSONAL and current_call().subject):
            return None
        real = inside(repo.root, name)
        path = real.relative_to(repo.root).as_posix()
        try:
            if exists(real) and repo.may_see(path) and not is_readable(repo, path):
                raise Unreadable(f"They lead to {path}, which git does not have.")
            return (path, read_rule(name, read_text(real))) if repo.may_see(path) else None
        except FileNotFoundError:
            return None

    def _reason(self, rule: Rule, folder: str, paths: list[str]) -> tuple[str, float] | None:
        """Why the rule applies, and its weight. A more specific rule weighs more."""
        if fitting := rule.governed(paths, folder):
            return f"its paths include {fitting[0]}", 0.88
        if rule.always and folder:
            return f"governs {folder}/", min(0.8 + folder.count("/") / 100, 0.87)
        if rule.always:
            return "governs the whole project", 0.7
        if self._topic and not rule.globs and coverage(self._topic, rule.description) >= 0.5:
            return "its description matches the topic", 0.5
        return None

    def _with_imports(self, path: str, rule: Rule, why: str, weight: float, hops: int) -> Iterator[Finding]:
        if text := self._passage(rule):
            arguments, source = {"path": path, "body_offset": 0}, str(self._repo.root / path)
            yield Finding(
                path, path, "rule", "code_symbol", arguments, text, why, "rules", weight * self._share, source
            )
        for name in dict.fromkeys(join(parent(path), each) for each in rule.imports):
            is_there = is_document(name) and not name.startswith("../") and exists(self._repo.root / name)
            if is_there and (path, name) not in self._followed and (found := self._read(name)):
                if not hops:
                    current_call().warn(f"{name} is left out: it is over {_HOPS} imports deep.")
                    continue
                self._followed.add((path, name))
                yield from self._with_imports(*found, f"imported by {path}", weight - 0.02, hops - 1)

    def _passage(self, rule: Rule) -> str:
        """All of a short file. Of a long one, the lines about the files or the topic first, and listings last."""
        numbered = [
            (number, line)
            for number, line in enumerate(rule.body.split("\n"))
            if line.strip() and not _ONLY_AN_IMPORT.fullmatch(line.strip())
        ]
        lines = [line for _, line in numbered]
        if sum(map(len, lines)) + len(lines) > _SHOWN:
            prose = [place for place, (number, _) in enumerate(numbered) if number not in rule.listings]
            relevant = [place for place in prose if self._is_relevant(lines[place])]
            order = list(dict.fromkeys([*relevant, *prose, *range(len(lines))]))
            # A line that does not follow the one before it is marked, or the two would read as one passage.
            lines = [
                "… " * (place != before + 1) + lines[place]
                for before, place in pairwise([order[0] - 1, *order])
            ]
        return "\n".join(lines)[:_LONGEST]

    def _is_relevant(self, line: str) -> bool:
        if self._topic and coverage(self._topic, line) >= 0.5:
            return True
        paths = [path for path in self._named if base(path) in line]
        return any(match(each, path, self._repo.root) for path in paths for each in mentioned_paths(line))
