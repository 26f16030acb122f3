"""The aliases in force for a folder: from tsconfig or jsconfig, and from a bundler's configuration."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache

from kernel import near
from kernel_notes.source.languages.javascript.packages import Packages, split_package
from kernel_notes.source.languages.manifests import load, strings, table, tables
from kernel_notes.source.tree import Tree, base, join, parent, upwards

MAX_EXTENDS = 20
_OPTIONS = ("baseUrl", "paths", "rootDirs", "rootDir", "outDir")
_BUNDLER = re.compile(r"(?:vite|vitest|webpack|metro|babel|craco)\.config\.[cm]?[jt]s")
_VARIANT = re.compile(r"[tj]sconfig\.(?:.+\.)?json")
# These frameworks declare their aliases in a tsconfig that they generate, and that is not committed.
_IMPLIED = {
    "@sveltejs/kit": {"$lib": ["src/lib"], "$lib/*": ["src/lib/*"]},
    "nuxt": {"~/*": ["app/*", "*"], "@/*": ["app/*", "*"], "~~/*": ["*"]},
    "@vue/cli-service": {"@/*": ["src/*"]},
}
_GENERATED = (".svelte-kit/", ".nuxt/")
_ALIASES = re.compile(r"\b(?:alias|extraNodeModules)[\"']?\s*:\s*[{\[]")
_ALIAS = re.compile(
    r"""(?:find\s*:\s*["']([^"']+)["']\s*,\s*replacement|["']([^"'\n]+)["']|\b([\w$]+))\s*:\s*"""
    r"""((?:new )?[\w.]+\((?:[^()]|\([^()]*\))*\)|["'`][^"'`\n]*["'`])"""
)


@dataclass(frozen=True)
class Options:
    """The targets in `paths` are relative to `paths_home`. Every other path is relative to the root."""

    base_url: str | None = None
    paths: Mapping[str, list[str]] = field(default_factory=dict)
    paths_home: str = ""
    root_dirs: tuple[str, ...] = ()
    root_dir: str | None = None
    out_dir: str | None = None
    references: tuple[str, ...] = ()


class Configs:
    def __init__(self, tree: Tree, chosen: str | None, packages: Packages) -> None:
        self._tree, self._chosen, self._packages = tree, chosen and join(chosen), packages
        self._loaded: dict[str, Options] = {}
        self.for_folder = cache(self._for_folder)
        self._bundled: dict[str, dict[str, list[str]]] = {}
        self._variants: dict[str, list[str]] = {}
        for home, manifest in packages.manifests.items():
            used = {*table(manifest.get("dependencies")), *table(manifest.get("devDependencies"))}
            for framework in sorted(used & _IMPLIED.keys()):
                self._bundled.setdefault(home, {}).update(_IMPLIED[framework])
        for path in sorted(path for path in tree.files if "config." in path):
            if _BUNDLER.fullmatch(base(path)):
                self._bundled.setdefault(parent(path), {}).update(_bundler_aliases(tree.text(path) or ""))
            elif _VARIANT.fullmatch(base(path)):
                self._variants.setdefault(parent(path), []).append(path)
        for home, manifest in packages.manifests.items():
            for name, target in table(manifest.get("_moduleAliases")).items():
                self._bundled.setdefault(home, {}).update(_alias(name, str(target)))
        if self._chosen and tree.text(self._chosen) is None:
            tree.problems.setdefault(self._chosen, "tsconfigPath names this file, which is not there.")

    def _nearest(self, folder: str) -> Options:
        for above in upwards(folder):
            if self._chosen and above in (parent(self._chosen), ""):
                return self._load(self._chosen)
            for name in ("tsconfig.json", "jsconfig.json"):
                if join(above, name) in self._tree.files:
                    return self._load(join(above, name))
        return Options()

    def referred(self, folder: str) -> list[Options]:
        """The options of the folder's project, and of those that it refers to."""
        own = self.for_folder(folder)[0]
        return [own, *map(self._load, own.references)]

    def _for_folder(self, folder: str) -> list[Options]:
        """The options to try, in order. A config with no aliases may leave them to a tsconfig.*.json."""
        own = self._nearest(folder)
        found = [own]
        if not own.paths:
            above = list(upwards(folder))
            # A referenced tsconfig.json elsewhere is another project, with aliases of its own.
            parts = [p for p in own.references if parent(p) in above or base(p) != "tsconfig.json"]
            parts.sort(key=lambda path: parent(path) not in above)
            beside = next((self._variants[each] for each in above if each in self._variants), [])
            found += map(self._load, dict.fromkeys([*parts, *beside]))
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
            if (home := self._packages.find(package, parent(path))) is None:
                places = [join(above, "node_modules", name) for above in upwards(parent(path))]
            else:
                exported = [each for each in self._packages.exported(home, rest) if each.endswith(".json")]
                places = [join(home, each) for each in (*exported, rest)]
        for place in places:
            for file in (place if place.endswith(".json") else f"{place}.json", join(place, "tsconfig.json")):
                if self._tree.text(file) is not None:
                    return file
        # A published base that is not installed holds no aliases into this project.
        if name.startswith(".") and not any(each in name for each in _GENERATED):
            self._tree.problems[path] = f"It extends {name!r}, which is not there or cannot be read."
        return None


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
                yield from _alias("".join(names).rstrip("/$"), join(*(piece.lstrip("/") for piece in pieces)))


def _alias(name: str, target: str) -> list[tuple[str, list[str]]]:
    return [(name, [target]), (f"{name}/*", [join(target, "*")])]
