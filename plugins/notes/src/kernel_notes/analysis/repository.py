"""All that the source, git and the documents say about a repository, with nothing written yet."""

from collections import defaultdict
from functools import cached_property

from kernel.kit.text import listed
from kernel_notes.analysis.compose import Subject
from kernel_notes.governance.divergences import find_divergences
from kernel_notes.governance.file_rules import Governance
from kernel_notes.governance.locations import affects_notes
from kernel_notes.index.view import View
from kernel_notes.source.coverage import read_coverage
from kernel_notes.source.selection import taken_for_builds
from kernel_notes.source.tree import Hashes
from kernel_notes.storage.store import Record


class Analysis:
    """`tree.inputs` has the files that it read besides the source."""

    def __init__(self, view: View, hashes: Hashes) -> None:
        self.view, self._hashes = view, hashes
        self.roles, self.graph, self.links = view.listing.roles, view.graph, view.linked.links
        tree = self.tree = view.linked.tree.copy()
        self._other_inputs = [path for path in tree.files if path in tree.inputs or affects_notes(path)]
        self._governance = Governance(tree)
        self._coverage = read_coverage(tree, self.roles.keys())
        self.divergences = find_divergences(tree, self._governance, self.graph)
        self._diverging = defaultdict(list)
        for each in self.divergences:
            self._diverging[each.get("filePath")].append(each)
        self.problems = tree.problems | {
            path: found
            for path in self.roles
            if (found := view.files[path].problem or view.facts[path].problem)
        }

    @cached_property
    def warnings(self) -> list[str]:
        config = self.view.listing.config
        found = [*config.unread, *config.unused]
        if built := taken_for_builds(self.tree, config, self.roles):
            found.append(
                f"Left out as the output of a build: {listed(built, 2)}. List it in .gitignore if that is "
                "right, or else set exclude in ai-notes.config.ts."
            )
        return [*found, *self.view.past.warnings]

    def subject(self, path: str) -> Subject:
        return Subject(
            path=path,
            facts=self.view.facts[path],
            links=self.links[path],
            dependents=self.graph.dependents(path),
            tests=self.graph.tests_of(path),
            cycle=sorted(self.links[path].files & self.graph.cycles.get(path, set())),
            history=self.view.history(path),
            rules=self._governance.rules_for(path),
            divergences=self._diverging.get(path, []),
            coverage=self._coverage.get(path),
            side_effect_packages=self.view.listing.config.side_effect_packages,
            problem=self.problems.get(path, ""),
        )

    def records(self) -> dict[str, Record]:
        files = self.view.files
        records = {
            path: Record(path=path) for path in sorted({*self.roles, *self._other_inputs, *self.problems})
        }
        for path in self._other_inputs:
            records[path]["hash"] = (files.get(path) or self._hashes(path)).hash
        for path, role in self.roles.items():
            records[path] |= Record(path=path, role=role, hash=files[path].hash)
            if self.view.facts[path].own_tests:
                records[path]["ownTests"] = True
            if unresolved := self.links[path].unresolved:
                records[path]["unresolved"] = list(dict.fromkeys(each.spec for each in unresolved))
        for path, problem in self.problems.items():
            records[path]["problem"] = problem
        return records
