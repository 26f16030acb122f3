"""The module trees of Rust crates, and where a path leads in them."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from kernel_notes.source.languages.rust.cargo import Cargo
from kernel_notes.source.syntax.base import Import, Links, Sources
from kernel_notes.source.tree import base, join, parent

MOD, PATH, INCLUDE = "<mod>", "<path>", "<include>"
"""The first of an import's names, for a `mod`, a path in code and `include!`. A `use` has the name it binds."""
_MAX_HOPS = 12


@dataclass(eq=False)
class Module:
    file: str
    folder: str
    """Where its child modules' files are."""
    above: "Module | None" = None
    children: dict[str, list["Module"]] = field(default_factory=dict)
    """Several for one name where `cfg` chooses among them."""
    uses: dict[str, list[str]] = field(default_factory=dict)

    @property
    def crate(self) -> "Module":
        module = self
        while module.above:
            module = module.above
        return module


class Resolver:
    def __init__(self, sources: Sources) -> None:
        self._facts, self._tree = sources.facts, sources.tree
        self._scopes: dict[str, dict[str, Module]] = {}
        self._declared: dict[tuple[str, Import], list[str]] = {}
        self._meanings: dict[tuple[Module, str], list[Module]] = {}
        self._cargo = Cargo(self._tree, self._facts)
        # A file that no manifest leads to is the root of its own modules. Parents come before their children.
        rest = sorted(
            self._facts, key=lambda p: (base(p) not in ("lib.rs", "main.rs"), p.removesuffix("mod.rs"))
        )
        for file in (*self._cargo.roots, *rest):
            if file in self._facts:
                self._add_crate(file)

    def __call__(self, path: str) -> Links:
        links = Links()
        for each in self._facts[path].imports:
            module, kind = self._scopes[path].get(each.scope, self._scopes[path][""]), each.names[0]
            first = each.spec.removeprefix("::").partition("::")[0]
            if kind == MOD:
                files = self._declared.get((path, each), [])
            elif kind == INCLUDE:
                files = [file] if (file := join(parent(path), each.spec)) in self._facts else []
            else:
                # A path in code ends in an item, even where a module has the same name.
                spec = each.spec.rpartition("::")[0] if kind == PATH else each.spec
                reached, rest = self._follow(module, spec, 0)
                # Only a type has members, so a lower-case name with more after it is a module that is missing.
                missing = len(rest) > 1 and rest[0].islower() and not any(m.uses for m in reached)
                files = [] if missing else [found.file for found in reached]
            links.files.update(files)
            if not files and kind != PATH:
                own = kind in (MOD, INCLUDE) or first in ("crate", "self", "super")
                if own or self._cargo.library(first, path):
                    links.unresolved.append(each)
                elif first[:1].islower():
                    links.external.add(first)
        return links

    def _add_crate(self, file: str) -> Module:
        pending = [] if file in self._scopes else [self._add_file(Module(file, parent(file)))]
        while pending:
            current = pending.pop()
            scopes = self._scopes[current.file]
            for each in self._facts[current.file].imports:
                module = scopes.get(each.scope, current)
                if each.names[0] == MOD:
                    pending += self._declare(module, each)
                elif each.names[0] not in (PATH, INCLUDE):
                    module.uses.setdefault(each.names[0], []).append(each.spec)
        return self._scopes[file][""]

    def _add_file(self, module: Module) -> Module:
        scopes = self._scopes[module.file] = {"": module}
        for scope in self._facts[module.file].declares:
            if scope not in scopes:
                above = scopes.get(parent(scope), module)
                scopes[scope] = Module(module.file, join(above.folder, base(scope)), above)
                above.children.setdefault(base(scope), []).append(scopes[scope])
        return module

    def _declare(self, module: Module, item: Import) -> Iterator[Module]:
        """Attach the files that a `mod` names, and yield those that are new."""
        moved = [join(module.folder if item.scope else parent(module.file), each) for each in item.names[1:]]
        usual = [join(module.folder, f"{item.spec}.rs"), join(module.folder, item.spec, "mod.rs")]
        files = [each for each in moved if each in self._facts]
        files = files or [each for each in usual if each in self._facts]
        self._declared[module.file, item] = files
        for file in files:
            if file not in self._scopes:
                folder = parent(file) if file in moved else join(module.folder, item.spec)
                yield self._add_file(Module(file, folder, module))
            module.children.setdefault(item.spec, []).append(self._scopes[file][""])

    def _follow(self, start: Module, path: str, hops: int) -> tuple[list[Module], list[str]]:
        """The last modules that `path` names, and its segments after them."""
        first, *rest = path.removeprefix("::").split("::")
        modules = [] if path.startswith("::") else self._step(start, first, hops)
        if not modules and (library := self._cargo.library(first, start.file)):
            modules = [self._scopes[library][""]]
        elif not modules and start.crate.file in self._cargo.from_the_top:
            modules = start.crate.children.get(first, [])
        while rest and (deeper := [m for each in modules for m in self._step(each, rest[0], hops)]):
            modules, rest = list(dict.fromkeys(deeper)), rest[1:]
        return modules, rest

    def _step(self, module: Module, name: str, hops: int) -> list[Module]:
        """The modules that `name` means inside `module`: a child, or one that a `use` brought in."""
        if name in ("crate", "self", "super"):
            found = {"crate": module.crate, "self": module, "super": module.above}[name]
            return [found] if found else []
        if name in module.children or hops > _MAX_HOPS or not name.islower():
            return module.children.get(name, [])
        if (module, name) not in self._meanings:
            self._meanings[module, name] = []  # ends a loop of imports
            paths = module.uses.get(name) or [f"{path}::{name}" for path in module.uses.get("*", ())]
            followed = (self._follow(module, path, hops + 1) for path in paths)
            self._meanings[module, name] = [each for found, rest in followed if not rest for each in found]
        return self._meanings[module, name]
