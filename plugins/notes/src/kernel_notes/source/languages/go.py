"""Go: an import leads to every file of the package but its tests, whatever system each is built for."""

import re
from collections import defaultdict
from collections.abc import Iterator

from tree_sitter import Node

from kernel_notes.source.syntax import base as b
from kernel_notes.source.syntax.base import Captures, Export, Facts, Import, Language, Links, Sources
from kernel_notes.source.tree import base, join, parent, upwards

_QUERY = """
(comment) @comment
(if_statement) @if
(import_spec path: (_) @path)
(function_declaration name: (_) @name) @definition.function
(method_declaration receiver: (parameter_list (parameter_declaration type: (_) @owner)) name: (_) @name)
  @definition.method
(method_elem name: (_) @name) @definition.method
(type_spec name: (_) @name type: (struct_type)) @definition.struct
(type_spec name: (_) @name type: (interface_type)) @definition.interface
[(type_spec name: (_) @name) (type_alias name: (_) @name)] @definition.type
(type_spec type: (struct_type (field_declaration_list (field_declaration (field_identifier) @name) @definition.field)))
(field_declaration type: (struct_type (field_declaration_list
  (field_declaration (field_identifier) @name) @definition.field)))
(const_spec (identifier) @name) @definition.constant
(var_spec (identifier) @name) @definition.variable
"""
_MODULE = re.compile(r'^[ \t]*module[\s(]+"?([^\s"]+)', re.MULTILINE)
_REPLACE = re.compile(
    r'^(?:replace)?[ \t]*"?([^\s"]+)"?(?:[ \t]+v\S+)?[ \t]+=>[ \t]+"?(\.[^\s"]*)', re.MULTILINE
)


def extract(root: Node, found: Captures) -> Facts:
    facts = Facts(imports=[Import(b.text(node)[1:-1], b.line_of(node)) for node in found.get("path", ())])
    for node, above in b.with_docs(root):
        if node.type == "package_clause":
            facts.package = b.text(node).split()[-1]
            facts.summary = doc if (doc := b.doc_of(above)).startswith(("Package", "Command")) else ""
        facts.exports += [each for each in _declared(node, b.doc_of(above)) if each.name[:1].isupper()]
    if any(re.fullmatch(r"//(?:go:| \+)build ignore\s*", b.text(node)) for node in found.get("comment", ())):
        facts.package = ""  # never built, like the generators that sit among a package's files
    return facts


def _declared(node: Node, doc: str) -> Iterator[Export]:
    if node.type in ("function_declaration", "method_declaration"):
        receiver = re.search(r"(\w+)(?:\[.*\])?\)$", b.part(node, "receiver")[-200:])
        owner = f"{receiver[1]}." if receiver else ""
        if not owner[:1].islower():
            yield Export("Export", b.part(node, "name"), owner + b.signature(node), doc)
    elif node.type in ("type_declaration", "const_declaration", "var_declaration"):
        lists = [child for child in node.named_children if child.type == "var_spec_list"]
        for spec, above in b.with_docs(lists[0] if lists else node):
            for name in map(b.text, spec.children_by_field_name("name")):
                if node.type == "type_declaration":
                    yield Export("Type", name, f"type {name}", b.doc_of(above) or doc)
                else:
                    yield Export("Value", name, name, "")


class Resolver:
    def __init__(self, sources: Sources) -> None:
        self._facts, tree = sources.facts, sources.tree
        self._packages: dict[str, set[str]] = defaultdict(set)
        for path, facts in self._facts.items():
            is_built = not path.endswith("_test.go") and base(path)[0] not in "_."
            if is_built and (facts.package or facts.problem):
                self._packages[parent(path)].add(path)
        self._modules: dict[str, str] = {}
        self._own: dict[str, dict[str, str]] = {}
        for path in tree.named("go.mod"):
            text, home = tree.text(path) or "", parent(path)
            self._own[home] = {name: join(home, place) for name, place in _REPLACE.findall(text)}
            if found := _MODULE.search(text):
                name = "" if found[1] == "std" else found[1]
                self._own[home][name] = home
                self._modules.setdefault(name, home)
            else:
                tree.problems.setdefault(path, "It has no `module` line, so its packages cannot be found.")

    def __call__(self, path: str) -> Links:
        links = Links()
        own = next((self._own[above] for above in upwards(parent(path)) if above in self._own), {})
        for each in self._facts[path].imports:
            places = list(self._places(each.spec, own, parent(path)))
            if files := next((self._packages[place] for _, place in places if place in self._packages), None):
                links.files |= files
            elif any(module for module, _ in places) or (not own and self._looks_local(each.spec)):
                links.unresolved.append(each)
            else:
                links.external.add(each.spec)
        return links

    def _places(self, spec: str, own: dict[str, str], folder: str) -> Iterator[tuple[str, str]]:
        if spec.startswith("."):
            yield spec, join(folder, spec)
        for module in upwards(spec.strip("/")):
            if (home := own.get(module, self._modules.get(module))) is not None:
                yield module, join(home, spec[len(module) :].lstrip("/"))

    def _looks_local(self, spec: str) -> bool:
        parts = spec.split("/")
        return any("/".join(parts[start:]) in self._packages for start in range(1, len(parts)))


GO = Language(
    "Go",
    (".go",),
    b.grammar("go"),
    _QUERY,
    extract=extract,
    resolver=Resolver,
    env=r'os\.(?:Getenv|LookupEnv)\((?:"(\w+))?',
)
