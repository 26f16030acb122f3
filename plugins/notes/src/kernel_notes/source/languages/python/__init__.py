"""Python: an import leads to the module that it names, looked for where `sys.path` would have it."""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from tree_sitter import Node

from kernel_notes.source.languages.python.notebooks import code_of, origins
from kernel_notes.source.languages.python.paths import read_declared
from kernel_notes.source.roles import is_test
from kernel_notes.source.syntax import base as b
from kernel_notes.source.syntax.base import Captures, Export, Facts, Import, Language, Links, Sources
from kernel_notes.source.tree import base, closest, join, parent, shared, upwards

_QUERY = """
(comment) @comment
[(if_statement) (elif_clause)] @if
(assert_statement) @assert
(expression_statement . (string) @comment .)
[(import_statement) (import_from_statement)] @import
(call function: [(identifier) @_f (attribute attribute: (identifier) @_f)]
  (#any-of? @_f "import_module" "__import__")) @dynamic
(decorated_definition (function_definition name: (_) @name)) @definition.function
(decorated_definition (class_definition name: (_) @name)) @definition.class
(function_definition name: (_) @name) @definition.function
(class_definition name: (_) @name) @definition.class
(type_alias_statement left: (type [(identifier) @name (generic_type (identifier) @name)])) @definition.type
(assignment left: [(identifier) @name (pattern_list (identifier) @name) (tuple_pattern (identifier) @name)])
  @definition.variable
(assignment left: (attribute object: (_) @_s attribute: (_) @name) (#eq? @_s "self")) @definition.field
"""
_PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg")
# Signs that a file is a script or changes `sys.path`, kept in `Facts.mentions`. Separate patterns scan faster.
_HINTS = tuple(
    map(re.compile, (r"""__main__(?<=["'].{8})""", r"sys\.path\.(?=insert|append)", "extend_path"))
)
_COMPILED = (".pyi", ".pyx", ".so", ".pyd")


def extract(root: Node, found: Captures) -> Facts:
    source = b.text(root)
    hints = sorted(seen[0] for hint in _HINTS if (seen := hint.search(source)))
    facts = Facts(summary=_docstring(root), mentions=hints)
    for node in found.get("import", ()):
        names = tuple(
            "".join(b.text(each.child_by_field_name("name") or each).replace("\\", "").split())
            for each in node.children_by_field_name("name")
        )
        if node.type == "import_statement":
            facts.imports += [Import(name, b.line_of(node)) for name in names]
        else:
            facts.imports.append(Import("".join(b.part(node, "module_name").split()), b.line_of(node), names))
    for node in found.get("dynamic", ()):
        literal = re.match(r"""\(\s*["'](\w[\w.]*)["']\s*[,)]""", b.part(node, "arguments"))
        own = re.match(r"""\(\s*["'](\.[\w.]+)["'],\s*(?:package=)?__package__""", b.part(node, "arguments"))
        named = literal or own
        facts.imports.append(Import(named[1], b.line_of(node)) if named else b.computed(node))
    if root.has_error:  # an open bracket hides all that follows it from the parser
        facts.imports += _by_pattern(source, root.start_point[0], {each.line for each in facts.imports})
    facts.exports = list(_exports(root))
    return facts


def _by_pattern(source: str, start: int, seen: set[int]) -> Iterator[Import]:
    for number, line in enumerate(source.split("\n"), start + 1):
        found = re.match(r"(?:from ([\w.]+) )?import \(?([\w.*, ]*)\)?(?:#|$)", line.strip())
        if found and number not in seen:
            names = tuple(each.split()[0] for each in found[2].split(",") if each.strip())
            yield from [Import(found[1], number, names)] if found[1] else (Import(n, number) for n in names)


def _exports(root: Node) -> Iterator[Export]:
    for child in root.named_children:
        node = child.child_by_field_name("definition") or child
        name = b.part(node, "name")
        if node.type in ("function_definition", "class_definition") and not name.startswith("_"):
            doc = _docstring(node.child_by_field_name("body"))
            if node.type == "class_definition":
                yield Export("Type", name, f"class {b.signature(node)}", doc)
            else:
                yield Export("Export", name, b.signature(node), doc)
        elif node.type == "expression_statement" and (named := re.match(r"([A-Z]\w*) *[:=]", b.text(node))):
            yield Export("Value", named[1], named[1], "")


def _docstring(body: Node | None) -> str:
    first = next((node for node in body.named_children if node.type != "comment"), None) if body else None
    if first and first.type == "expression_statement" and first.children[0].type == "string":
        return b.first_sentence(b.comment_lines("".join(map(b.text, first.children[0].children[1:-1]))))
    return ""


class Resolver:
    def __init__(self, sources: Sources) -> None:
        self._facts, self._tree, self._exported = sources.facts, sources.tree, partial(b.exported, sources)
        files = self._tree.files
        self._compiled = {join(parent(f), base(f).partition(".")[0]) for f in files if f.endswith(_COMPILED)}
        self._packages = {parent(path) for path in self._tree.named("__init__.py")}
        modules = [path for path in self._facts if not path.endswith(".ipynb")]
        self._folders = {above for folder in set(map(parent, modules)) for above in upwards(folder)}
        projects = {"", *(parent(path) for name in _PROJECT_FILES for path in self._tree.named(name))}
        self._declared = {join(each, sub) for each in projects for sub in ("", "src", "lib")} - self._packages
        # A stray __init__.py beside the project's own files does not make the project a package.
        self._declared |= {each for each in projects if each or self._is_project()}
        declared = read_declared(self._tree)
        self._declared |= declared.folders
        self._libraries = declared.libraries | sys.stdlib_module_names | {"__main__"}
        # A test's sample project must not be taken for a library of the same name.
        roots = {
            each for each in (*self._declared, *map(parent, self._packages)) if not is_test(f"{each}/_.py")
        } | declared.folders
        roots = {each for each in roots if each in self._declared or self._outside_packages(each)}
        self._homes: dict[str, list[str]] = defaultdict(list)
        self._namesakes: dict[str, list[str]] = defaultdict(list)
        for path in sorted({*self._folders, *(each.removesuffix(".py") for each in modules)}):
            if path and parent(path) in roots:
                self._homes[base(path)].append(parent(path))
            self._namesakes[base(path)].append(parent(path))
        self._known: dict[tuple[str, str], list[str]] = {}
        self._targets: dict[tuple[str, ...], str | None] = {}

    def __call__(self, path: str) -> Links:
        links = Links()
        for each in self._facts[path].imports:
            places = self._places(parent(path), each.spec)
            targets = {self._target(places, name) for name in each.names or ("",)}
            links.files |= {target for target in targets if target}
            if None not in targets:
                continue
            if each.spec.startswith((".", "<")) or self._is_local(parent(path), each.spec.partition(".")[0]):
                links.unresolved.append(each)
            elif not (homes := self._off_path_folders(path, each)):
                links.external.add(each.spec.partition(".")[0])
            elif sure := [home for home in homes if self._is_meant(path, each, home)]:
                place = join(closest(sure, path), *each.spec.split("."))
                links.files.update(
                    filter(None, (self._target([place], name) for name in each.names or ("",)))
                )
            else:
                links.unresolved.append(each)
        return links

    def _off_path_folders(self, path: str, wanted: Import) -> list[str]:
        """The folders that have a module of that name, but that nothing declares to be on `sys.path`."""
        parts = wanted.spec.split(".")
        if parts[0].lower() in self._libraries:
            return []
        homes, anywhere = [], "sys.path." in self._facts[path].mentions
        for home in self._namesakes.get(parts[0], ()):
            apart = home not in self._packages and not is_test(join(home, "_.py"))
            target = self._target([join(home, *parts)], next(iter(wanted.names), "")) or ""
            if target in self._facts and (anywhere or apart or home in upwards(path)):
                imported = {each.spec.partition(".")[0] for each in self._facts[target].imports}
                # A module that imports its own name, as app/celery.py does, wraps a library.
                if target.endswith(f"/{parts[0]}.py") and parts[0] in imported:
                    return []
                homes.append(home)
        return homes

    def _is_meant(self, path: str, wanted: Import, home: str) -> bool:
        """Whether anything besides its name shows that the module in `home` is meant, and not a library."""
        hints, place = self._facts[path].mentions, join(home, *wanted.spec.split("."))
        is_script = "__main__" in hints or path.endswith(".ipynb")
        if "." in wanted.spec or "sys.path." in hints or (is_script and home == parent(path)):
            return True
        offered = self._exported(self._target([place], "") or "")
        return bool(wanted.names) and all(
            name in offered or self._target([join(place, name)], "") for name in wanted.names
        )

    def _target(self, places: list[str], name: str) -> str | None:
        if (key := (name, *places)) not in self._targets:
            self._targets[key] = self._find_target(places, name)
        return self._targets[key]

    def _find_target(self, places: list[str], name: str) -> str | None:
        """`name` is a submodule if there is one, and otherwise comes from the module itself."""
        for module in [*(join(place, name) for place in places if name), *places]:
            for file in (join(module, "__init__.py"), f"{module}.py"):
                if file in self._tree.files:
                    return file
            if module in self._compiled:
                return ""
        # A namespace package is a folder, with no file to depend on.
        return "" if any(join(place, name) in self._folders for place in places) else None

    def _places(self, folder: str, spec: str) -> list[str]:
        if not (bare := spec.lstrip(".")) or bare != spec:
            return [join(folder, *[".."] * (len(spec) - len(bare) - 1), *bare.split("."))]
        top, *rest = spec.split(".")
        return [join(home, *rest) for home in self._tops(folder, top)]

    def _is_local(self, folder: str, top: str) -> bool:
        return any(home in self._packages or f"{home}.py" in self._facts for home in self._tops(folder, top))

    def _tops(self, folder: str, top: str) -> list[str]:
        """What a top-level name can mean to a file in `folder`, the likeliest first."""
        if (folder, top) not in self._known:
            near = [each for each in upwards(folder) if self._outside_packages(each)]
            far = sorted(self._homes.get(top, ()), key=lambda home: -shared(home, folder))
            script = [] if folder in self._packages else [folder]
            roots = list(dict.fromkeys([*near, *far, *script]))
            if top in sys.stdlib_module_names:
                roots = [each for each in roots if each in self._declared and each in near]
            tops = [join(root, top) for root in roots]
            tops = [t for t in tops if t in self._folders or f"{t}.py" in self._facts or t in self._compiled]
            if "" in self._packages and top == self._tree.root.name:
                tops.insert(0, "")
            # The first module or regular package hides the rest. Only a namespace package has several homes.
            whole = [each for each in tops if each in self._packages or f"{each}.py" in self._facts]
            first = self._facts.get(join(whole[0], "__init__.py")) if whole else None
            spread = not whole or (first and "extend_path" in first.mentions)
            self._known[folder, top] = tops if spread else whole[:1]
        return self._known[folder, top]

    def _outside_packages(self, folder: str) -> bool:
        for each in upwards(folder):
            if each in self._packages or each in self._declared:
                return each in self._declared
        return True

    def _is_project(self) -> bool:
        marks = (*_PROJECT_FILES, ".git", "requirements.txt", "manage.py")
        return any((self._tree.root / name).exists() for name in marks)


PYTHON = Language(
    "Python",
    (".py", ".pyi"),
    b.grammar("python"),
    _QUERY,
    extract=extract,
    resolver=Resolver,
    env=r"""(?:environ(?:\.get\(|\[)|getenv\()\s*(?:["'](\w+))?""",
)
NOTEBOOK = replace(PYTHON, name="Jupyter", suffixes=(".ipynb",), code=code_of, origins=origins)
