"""The package.json files of a repository: which folder a package's name means, and what it exports."""

import re
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from kernel_notes.source.languages.manifests import load, strings, table
from kernel_notes.source.roles import is_test
from kernel_notes.source.tree import Tree, closest, join, parent, upwards

_DEPENDENCIES = ("dependencies", "devDependencies", "peerDependencies", "optionalDependencies")
_BY_PATH = re.compile(r"(?:file:|link:|portal:|(?:workspace:)?(?=\.))(?!.*\.(?:tgz|tar\.gz)$)(.*)")
_BY_ALIAS = re.compile(r"workspace:(@?[^@]+)@")
_MAJOR = re.compile(r"[~^]?(\d+)\.[\w.+-]+")


class Packages:
    def __init__(self, tree: Tree) -> None:
        self.manifests = {parent(path): load(tree, path) for path in tree.named("package.json")}
        self._homes: dict[str, list[str]] = defaultdict(list)
        self._wanted: dict[str, dict[str, Any]] = {}
        for home, manifest in self.manifests.items():
            for name in strings(manifest.get("name")):
                self._homes[name].append(home)
            self._wanted[home] = {k: v for key in _DEPENDENCIES for k, v in table(manifest.get(key)).items()}
        self.declared = {name.removeprefix("@types/") for each in self._wanted.values() for name in each}

    def owner(self, folder: str) -> str:
        """The folder of the package that holds `folder`."""
        return next((above for above in upwards(folder) if above in self.manifests), "")

    def find(self, name: str, folder: str) -> str | None:
        """The folder that a package's name means to a file in `folder`, or None for a published package."""
        asker = next((above for above in upwards(folder) if name in self._wanted.get(above, ())), "")
        wanted = str(self._wanted.get(asker, {}).get(name, ""))
        if (by_path := _BY_PATH.fullmatch(wanted)) and not join(asker, by_path[1]).startswith(("..", "/")):
            return join(asker, by_path[1])
        homes = self._homes.get(alias[1] if (alias := _BY_ALIAS.match(wanted)) else name, [])
        if major := _MAJOR.fullmatch(wanted):  # an example that is called "react" is not React
            versions = {home: str(self.manifests[home].get("version", major[1])) for home in homes}
            homes = [home for home in homes if versions[home].partition(".")[0] == major[1]]
        elif not wanted:  # nor is a test's sample project
            homes = [home for home in homes if home in upwards(folder) or not is_test(join(home, "_.js"))]
        return closest(homes, folder) if homes else None

    def exported(self, home: str, rest: str) -> list[str]:
        """What `exports` gives for a path within the package, from its folder."""
        exports = self.manifests.get(home, {}).get("exports")
        if not any(key.startswith(".") for key in table(exports)):
            exports = {".": exports}
        return mapped(table(exports), f"./{rest}" if rest else ".")

    def main(self, home: str) -> list[str]:
        keys = ("source", "types", "typings", "main", "module")
        return [each for key in keys for each in strings(self.manifests.get(home, {}).get(key))]


def split_package(spec: str) -> tuple[str, str]:
    """A bare specifier's package name, and the path within it."""
    parts = spec.split("/")
    length = 2 if spec.startswith("@") else 1
    return "/".join(parts[:length]), "/".join(parts[length:])


def matches(patterns: Mapping[str, object], spec: str) -> tuple[str, str] | None:
    """The pattern that a toolchain would choose for `spec`, and the text in place of its star."""
    if spec in patterns:
        return spec, ""
    fitting = [
        (len(head), pattern, spec[len(head) : len(spec) - len(tail)])
        for pattern in patterns
        for head, star, tail in [pattern.partition("*")]
        if star and spec.startswith(head) and spec[len(head) :].endswith(tail)
    ]
    return max(fitting)[1:] if fitting else None


def mapped(mapping: dict[str, Any], spec: str) -> list[str]:
    """The targets that `exports` or `imports` gives `spec`, under any condition."""
    found = matches(mapping, spec)
    targets, pending = [], [mapping[found[0]]] if found else []
    while found and pending:
        value = pending.pop()
        if isinstance(value, str):
            targets.append(value.replace("*", found[1]))
        elif isinstance(value, dict | list):
            pending += reversed(list(value.values() if isinstance(value, dict) else value))
    return targets
