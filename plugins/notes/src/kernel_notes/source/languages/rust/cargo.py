"""The Cargo.toml files of a repository: where each crate starts, and which library a name means."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import Any

from kernel_notes.source.languages.manifests import load, strings, table, tables
from kernel_notes.source.tree import Tree, closest, join, parent, upwards

_TARGET_FOLDERS = ("src/bin", "tests", "examples", "benches")
_DEPENDENCIES = ("dependencies", "dev-dependencies", "build-dependencies")


class Cargo:
    def __init__(self, tree: Tree, files: Collection[str]) -> None:
        self._manifests = {parent(path): load(tree, path) for path in tree.named("Cargo.toml")}
        self._libraries: dict[str, str] = {}
        self._homes: dict[str, list[str]] = defaultdict(list)
        self.from_the_top: set[str] = set()
        """Crates of the 2015 edition, where a `use` starts at the crate's root."""
        for home, manifest in self._manifests.items():
            library, package = table(manifest.get("lib")), table(manifest.get("package"))
            file = join(home, next(iter(strings(library.get("path"))), "src/lib.rs"))
            if file in files:
                self._libraries[home] = file
                for name in strings(library.get("name")) + strings(package.get("name")):
                    self._homes[_as_code(name)].append(home)
            if package.get("edition", "2015") == "2015":
                self.from_the_top |= {file, join(home, "src/main.rs")}
        self._given = {home: dict(self._dependencies(home)) for home in self._manifests}
        folders = {join(home, name) for home in self._manifests for name in _TARGET_FOLDERS}
        self.roots = [
            *self._libraries.values(),
            *(target for home in self._manifests for target in self._targets(home)),
            *sorted(path for path in files if parent(path) in folders),
        ]

    def library(self, name: str, importer: str) -> str | None:
        """The first file of the library that `importer` knows as `name`."""
        own = next((self._given[above] for above in upwards(importer) if above in self._given), {})
        place, package = own.get(name, (None, name))
        if place is None and package in self._homes:
            place = closest(self._homes[package], importer)
        return None if place is None else self._libraries.get(place)

    def _dependencies(self, home: str) -> Iterator[tuple[str, tuple[str | None, str]]]:
        """Each dependency's name in code, with its folder if that is given, and its package."""
        manifest = self._manifests[home]
        top = next((above for above in upwards(home) if "workspace" in self._manifests.get(above, ())), home)
        inherited = table(table(self._manifests[top].get("workspace")).get("dependencies"))
        sections: list[Any] = [manifest, *table(manifest.get("target")).values()]
        for listed in (table(table(section).get(key)) for section in sections for key in _DEPENDENCIES):
            for name, value in listed.items():
                start, given = (top, inherited.get(name)) if table(value).get("workspace") else (home, value)
                place = next((join(start, path) for path in strings(table(given).get("path"))), None)
                package = next(iter(strings(table(given).get("package"))), name)
                yield _as_code(name), (place, _as_code(package))

    def _targets(self, home: str) -> Iterator[str]:
        yield join(home, "src/main.rs")
        for kind in ("bin", "test", "example", "bench"):
            for each in tables(self._manifests[home].get(kind)):
                yield from (join(home, path) for path in strings(each.get("path")))


def _as_code(name: str) -> str:
    return name.replace("-", "_")
