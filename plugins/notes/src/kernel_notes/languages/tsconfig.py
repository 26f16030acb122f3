"""The aliases in force for a folder: from tsconfig or jsconfig, and from a bundler's configuration."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace

from kernel import near
from kernel_notes.languages.manifests import load, strings, table, tables
from kernel_notes.tree import Tree, base, join, parent, upwards

MAX_EXTENDS = 20
_OPTIONS = ("baseUrl", "paths", "rootDirs", "rootDir", "outDir")
_BUNDLER = re.compile(r"(?:vite|vitest|webpack|metro|babel|craco)\.config\.[cm]?[jt]s")
_ALIASES = re.compile(r"\b(?:alias|extraNodeModules)[\"']?\s*:\s*[{\[]")
_ALIAS = re.compile(
    r"""(?:find\s*:\s*["']([^"']+)["']\s*,\s*replacement|["']([^"'\n]+)["']|\b([\w$]+))\s*:\s*"""
    r"""((?:new )?[\w.]+\((?:[^()]|\([^()]*\))*\)|["'`][^"'`\n]*["'`])"""
)


@dataclass(frozen=True)
class Options:
    """Every path is from the root, but the targets in `paths`, which are from `paths_home`."""

    base_url: str | None = None
    paths: Mapping[str, list[str]] = field(default_factory=dict)
    paths_home: str = ""
    root_dirs: tuple[str, ...] = ()
    root_dir: str | None = None
    out_dir: str | None = None
    references: tuple[str, ...] = ()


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


class Configs:
    """`package_folder` finds a workspace package by name, for an `extends` that names one."""

    def __init__(self, tree: Tree, chosen: str | None, package_folder: Callable[[str], str | None]) -> None:
        self._tree, self._chosen, self._package_folder = tree, chosen and join(chosen), package_folder
        self._loaded: dict[str, Options] = {}
        self._bundled: dict[str, dict[str, list[str]]] = {}
        for path in sorted(
            path for path in tree.files if ".config." in path and _BUNDLER.fullmatch(base(path))
        ):
            self._bundled.setdefault(parent(path), {}).update(_bundler_aliases(tree.text(path) or ""))
        if self._chosen and tree.text(self._chosen) is None:
            tree.problems.setdefault(self._chosen, "tsconfigPath names this file, which is not there.")

    def nearest(self, folder: str) -> Options:
        for above in upwards(folder):
            if self._chosen and above in (parent(self._chosen), ""):
                return self._load(self._chosen)
            for name in ("tsconfig.json", "jsconfig.json"):
                if join(above, name) in self._tree.files:
                    return self._load(join(above, name))
        return Options()

    def for_folder(self, folder: str) -> list[Options]:
        """The options to try, in order. A config with no aliases may leave them to those that it refers to."""
        own = self.nearest(folder)
        found = [own]
        if not own.paths:
            found += [self._load(path) for path in own.references if f"{folder}/".startswith(_prefix(path))]
        homes = [above for above in upwards(folder) if above in self._bundled]
        return found + [Options(paths=self._bundled[home], paths_home=home) for home in homes[:1]]

    def _load(self, path: str, chain: tuple[str, ...] = ()) -> Options:
        if path in chain or len(chain) > MAX_EXTENDS:
            self._tree.problems[path] = f"Its `extends` forms a loop, or is over {MAX_EXTENDS} deep."
            return Options()
        if path not in self._loaded:
            data, merged = load(self._tree, path), Options()
            for name in strings(data.get("extends")):
                if extended := self._extended(path, name):
                    inherited = vars(self._load(extended, (*chain, path)))
                    merged = replace(
                        merged, **{k: v for k, v in inherited.items() if v != vars(Options())[k]}
                    )
            self._name_misspelt(path, data, ("compilerOptions", "extends"))
            given = table(data.get("compilerOptions"))
            self._name_misspelt(path, given, _OPTIONS)
            named = (
                join(parent(path), p) for r in tables(data.get("references")) for p in strings(r.get("path"))
            )
            references = tuple(p if p.endswith(".json") else join(p, "tsconfig.json") for p in named)
            self._loaded[path] = replace(_overlay(merged, given, parent(path)), references=references)
        return self._loaded[path]

    def _name_misspelt(self, path: str, given: Mapping[str, object], known: tuple[str, ...]) -> None:
        for key in given:
            if key not in known and key.strip().lower() in map(str.lower, known):
                self._tree.problems[path] = f"{key!r} is not used. tsc spells it {near(key, known)[0]!r}."

    def _extended(self, path: str, name: str) -> str | None:
        name = name.replace("\\", "/")
        if name.startswith("."):
            places = [join(parent(path), name)]
        else:
            package, rest = split_package(name)
            home = self._package_folder(package)
            installed = [join(above, "node_modules", name) for above in upwards(parent(path))]
            places = installed if home is None else [join(home, rest)]
        for place in places:
            for file in (place if place.endswith(".json") else f"{place}.json", join(place, "tsconfig.json")):
                if self._tree.text(file) is not None:
                    return file
        # A published base that is not installed holds no aliases into this project.
        if name.startswith("."):
            self._tree.problems[path] = f"It extends {name!r}, which is not there or cannot be read."
        return None


def split_package(spec: str) -> tuple[str, str]:
    """A bare specifier's package name, and the path within it."""
    parts = spec.split("/")
    length = 2 if spec.startswith("@") else 1
    return "/".join(parts[:length]), "/".join(parts[length:])


def _prefix(path: str) -> str:
    return path[: len(path) - len(base(path))]


def _overlay(options: Options, given: Mapping[str, object], home: str) -> Options:
    def places(key: str) -> list[str]:
        return [
            join(home, each.replace("\\", "/").replace("${configDir}", "."))
            for each in strings(given.get(key))
        ]

    if isinstance(paths := given.get("paths"), dict):
        targets = {key: [each.replace("\\", "/") for each in strings(value)] for key, value in paths.items()}
        options = replace(options, paths=targets, paths_home=home)
    return replace(
        options,
        base_url=next(iter(places("baseUrl")), options.base_url),
        root_dir=next(iter(places("rootDir")), options.root_dir),
        out_dir=next(iter(places("outDir")), options.out_dir),
        root_dirs=tuple(places("rootDirs")) or options.root_dirs,
    )


def _bundler_aliases(source: str) -> Iterator[tuple[str, list[str]]]:
    """Aliases whose target is written out, alone or inside a call such as `path.resolve(__dirname, "src")`."""
    for start in list(_ALIASES.finditer(source))[:10]:
        block, depth = source[start.end() : start.end() + 10_000], 1
        for bracket in re.finditer(r"[{}\[\]]", block):
            depth += 1 if bracket[0] in "{[" else -1
            if not depth:
                block = block[: bracket.start()]
                break
        for *names, value in _ALIAS.findall(block):
            pieces = re.findall(r"""["'`]([^"'`]*)["'`]""", value.replace("${__dirname}", "."))
            if pieces and ("(" in value or pieces[0].startswith((".", "/"))):
                name, target = "".join(names).rstrip("/$"), join(*(piece.lstrip("/") for piece in pieces))
                yield from ((name, [target]), (f"{name}/*", [join(target, "*")]))
