"""Who imports whom, and what follows from it: a change's reach, the tests to run, and cycles."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from kernel_notes.source.roles import C_HEADERS, CPP_SOURCES, family_of, is_runnable, stem_of, subject_of
from kernel_notes.source.tree import base, join, parent, upwards


@dataclass
class Graph:
    """`roles` has every node, in order of path. `self_tested` files hold tests of their own, as in Rust."""

    roles: Mapping[str, str]
    imports: Mapping[str, Collection[str]]
    self_tested: Collection[str] = ()
    _dependents: dict[str, list[str]] = field(default_factory=dict)

    @cached_property
    def importers(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for path in sorted(self.imports):
            for target in self.imports[path]:
                found[target].append(path)
        return dict(found)

    @cached_property
    def noted(self) -> list[str]:
        """The files that get a note."""
        return [path for path, role in self.roles.items() if role == "noted"]

    def dependents(self, path: str) -> list[str]:
        """The direct importers, less the tests."""
        if path not in self._dependents:
            self._dependents[path] = [
                each for each in self.importers.get(path, ()) if self.roles[each] != "test"
            ]
        return self._dependents[path]

    def reach(self, start: Iterable[str], depth: int) -> dict[str, int]:
        """Each file that leads to one of `start` within `depth` imports, with how many it takes."""
        levels = dict.fromkeys(start, 0)
        frontier = set(levels)
        for level in range(1, depth + 1):
            frontier = {each for path in frontier for each in self.importers.get(path, ())} - levels.keys()
            if not frontier:
                break
            levels |= dict.fromkeys(sorted(frontier), level)
        return levels

    def tests_of(self, path: str) -> list[str]:
        """The tests that are named after the file, then those that share its Go package or import it."""
        own = [path] if path in self.self_tested or path in self._runnable else []
        beside = self._go_tests.get(parent(path), []) if path.endswith(".go") else []
        importing = [each for each in self.importers.get(path, ()) if each in self._runnable]
        return list(dict.fromkeys([*own, *self.named_after(path), *beside, *importing]))

    def named_after(self, path: str) -> list[str]:
        return self._named.get(path, [])

    def tests_for(self, paths: Collection[str]) -> list[str]:
        """The tests of each path in turn, then those that reach one through a helper or a conftest.py."""
        tests = dict.fromkeys(test for path in paths for test in self.tests_of(path))
        pending, seen = list(paths), set(paths)
        for path in pending:
            if base(path) == "conftest.py":
                below = (
                    each for each in self._runnable if each.endswith(".py") and parent(path) in upwards(each)
                )
                tests |= dict.fromkeys(sorted(below))
            new = [
                each
                for each in self.importers.get(path, ())
                if self.roles[each] == "test" and each not in seen
            ]
            seen.update(new)
            pending += new
        return list(tests | dict.fromkeys(each for each in pending if each in self._runnable))

    def test_folder(self, path: str) -> str | None:
        """The nearest folder of tests. Tests that only run the program import nothing, so the graph misses them."""
        folders = (
            join(above, name)
            for above in upwards(parent(path))
            for name in ("tests", "test", "src/test", "spec", "Tests")
        )
        return next((folder for folder in folders if folder in self._test_folders), None)

    def same_package(self, path: str) -> list[str]:
        """The files of a Go package use one another with no import."""
        if not path.endswith(".go") or self.roles[path] == "test":
            return []
        return [each for each in self._go_files[parent(path)] if each != path and self.roles[each] != "test"]

    @cached_property
    def helpers(self) -> set[str]:
        """The test files that a test runner would not run."""
        tests = (path for path, role in self.roles.items() if role == "test")
        return {path for path in tests if not is_runnable(path, is_imported=path in self.importers)}

    @cached_property
    def _runnable(self) -> set[str]:
        return {path for path, role in self.roles.items() if role == "test"} - self.helpers

    @cached_property
    def _test_folders(self) -> set[str]:
        return {above for folder in set(map(parent, self._runnable)) for above in upwards(folder)}

    @cached_property
    def _go_files(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for path in self.roles:
            if path.endswith(".go"):
                found[parent(path)].append(path)
        return found

    @cached_property
    def _go_tests(self) -> dict[str, list[str]]:
        return {
            folder: [each for each in files if each in self._runnable]
            for folder, files in self._go_files.items()
        }

    @cached_property
    def _named(self) -> dict[str, list[str]]:
        """A test belongs to the file that it is named after. Of several, to the one whose folders it shares."""
        by_stem, found = defaultdict(list), defaultdict(list)
        for path, role in self.roles.items():
            if role == "noted" and not (path.endswith(C_HEADERS) and self._has_source(path)):
                by_stem[stem_of(path), family_of(path)].append(path)
        for test in sorted(self._runnable):
            same_name = by_stem.get((subject_of(test), family_of(test)), [])
            if test.endswith(".go"):
                same_name = [each for each in same_name if parent(each) == parent(test)]
            imported = set(same_name).intersection(self.imports.get(test, ()))
            folders = set(parent(test).split("/"))
            near = sorted(
                (len(folders ^ set(parent(each).split("/"))), each) for each in imported or same_name
            )
            if near and (len(near) == 1 or near[0][0] < near[1][0]):
                found[near[0][1]].append(test)
        return found

    def _has_source(self, header: str) -> bool:
        return any(stem_of(each) == stem_of(header) for each in self.dependents(header))

    @cached_property
    def cycles(self) -> dict[str, set[str]]:
        """For each file in an import cycle, all the files that it reaches and is reached by (Kosaraju)."""
        # Rust's modules name their parents and children as a matter of course, and C's files call one another.
        mutual = (".rs", ".c", *CPP_SOURCES)
        skipped = {path for path, role in self.roles.items() if role == "test" or path.endswith(mutual)}
        seen = set(skipped)
        finished = [each for path in self.roles for each in _post_order(path, self.imports, seen)]
        groups = (set(_post_order(path, self.importers, skipped)) for path in reversed(finished))
        return {path: group for group in groups if len(group) > 1 for path in group}


def _post_order(start: str, edges: Mapping[str, Iterable[str]], seen: set[str]) -> Iterator[str]:
    stack = [] if start in seen else [(start, iter(edges.get(start, ())))]
    seen.add(start)
    while stack:
        if (step := next((each for each in stack[-1][1] if each not in seen), None)) is None:
            yield stack.pop()[0]
        else:
            seen.add(step)
            stack.append((step, iter(edges.get(step, ()))))
