"""All that the source, git and the documents say about a repository, with nothing written yet."""

from collections import defaultdict

from kernel.kit.git import GitError
from kernel_notes.analysis.compose import Subject
from kernel_notes.governance.divergences import find_divergences
from kernel_notes.governance.locations import affects_notes
from kernel_notes.governance.rulings import Governance
from kernel_notes.index.parse_cache import ParseCache, Progress, link
from kernel_notes.source.config import Config
from kernel_notes.source.coverage import read_coverage
from kernel_notes.source.graph import Graph
from kernel_notes.source.history import MAX_COMMITS, SHORT_HISTORY, FileHistory, histories, is_shallow
from kernel_notes.source.selection import select, taken_for_builds
from kernel_notes.source.tree import Tree
from kernel_notes.storage.note import listed
from kernel_notes.storage.store import Record


class Analysis:
    def __init__(
        self,
        tree: Tree,
        config: Config,
        parser: ParseCache,
        progress: Progress,
    ) -> None:
        self.tree, self._config = tree, config
        self.warnings = [*config.unread, *config.unused]
        self.roles = select(tree, config)
        if built := taken_for_builds(tree, config, self.roles):
            self.warnings.append(
                f"Left out as the output of a build: {listed(built, 2)}. List it in .gitignore if that is "
                "right, or else set exclude in ai-notes.config.ts."
            )
        self.sources, self.facts = parser.facts(self.roles, config.call_texts, progress)
        self.links = link(tree, parser.languages, self.facts, config.tsconfig)
        self._other_inputs = {
            path: parser.hashes(path).hash
            for path in tree.files
            if path in tree.inputs or affects_notes(path)
        }
        imports = {path: links.files for path, links in self.links.items()}
        self.graph = Graph(
            self.roles, imports, {path for path, facts in self.facts.items() if facts.own_tests}
        )
        progress(70, 100, "Reading history")
        self.histories = self._history(tree, parser)
        self._governance = Governance(tree)
        self._coverage = read_coverage(tree, self.roles.keys())
        self.divergences = find_divergences(tree, self._governance, self.graph)
        self._diverging = defaultdict(list)
        for each in self.divergences:
            self._diverging[each.get("filePath")].append(each)
        self.problems = tree.problems | {
            path: found
            for path in self.roles
            if (found := self.sources[path].problem or self.facts[path].problem)
        }

    def subject(self, path: str) -> Subject:
        return Subject(
            path=path,
            facts=self.facts[path],
            links=self.links[path],
            dependents=self.graph.dependents(path),
            tests=self.graph.tests_of(path),
            cycle=sorted(self.links[path].files & self.graph.cycles.get(path, set())),
            history=self.histories.get(path) or FileHistory(),
            rulings=self._governance.rulings(path),
            divergences=self._diverging.get(path, []),
            coverage=self._coverage.get(path),
            side_effect_packages=self._config.side_effect_packages,
            problem=self.problems.get(path, ""),
        )

    def records(self) -> dict[str, Record]:
        records = {
            path: Record(path=path) for path in sorted({*self.roles, *self._other_inputs, *self.problems})
        }
        for path, found in self._other_inputs.items():
            records[path]["hash"] = found
        for path, role in self.roles.items():
            records[path] |= Record(path=path, role=role, hash=self.sources[path].hash)
            if self.facts[path].own_tests:
                records[path]["ownTests"] = True
            if unresolved := self.links[path].unresolved:
                records[path]["unresolved"] = list(dict.fromkeys(each.spec for each in unresolved))
        for path, problem in self.problems.items():
            records[path]["problem"] = problem
        return records

    def _history(self, tree: Tree, parser: ParseCache) -> dict[str, FileHistory]:
        try:
            commits = parser.commits()
        except GitError as error:
            if error.retryable:  # notes without their history must not replace those that have it
                raise
            self.warnings.append(f"The notes have no history. {error.message}")
            return {}
        if is_shallow(tree.root):
            self.warnings.append(SHORT_HISTORY)
        if len(commits) == MAX_COMMITS:
            self.warnings.append(f"Only the newest {MAX_COMMITS:,} commits were read.")
        return histories(commits, tree.files)
