"""Java: a file depends on the types that it imports, and on those that it names from its own package."""

import re
from collections import defaultdict
from collections.abc import Iterator

from tree_sitter import Node

from kernel_notes.source.roles import stem_of
from kernel_notes.source.syntax import base as b
from kernel_notes.source.syntax.base import Captures, Export, Facts, Import, Language, Links, Sources
from kernel_notes.source.syntax.names import nearest
from kernel_notes.source.tree import closest

_QUERY = """
[(line_comment) (block_comment)] @comment
(if_statement) @if
(assert_statement) @assert
(type_identifier) @used
(scoped_type_identifier) @qualified
(method_invocation object: (identifier) @used)
(method_invocation object: (field_access) @qualified)
(field_access object: (identifier) @used)
(field_access object: (field_access) @qualified)
(method_reference . (identifier) @used)
(method_reference . (field_access) @qualified)
(record_pattern . (identifier) @used)
(annotation name: (_) @qualified)
(marker_annotation name: (_) @qualified)
[(class_declaration name: (_) @declared) (interface_declaration name: (_) @declared)
 (enum_declaration name: (_) @declared) (record_declaration name: (_) @declared)]
[(class_declaration name: (_) @name) (record_declaration name: (_) @name)] @definition.class
[(interface_declaration name: (_) @name) (annotation_type_declaration name: (_) @name)] @definition.interface
(enum_declaration name: (_) @name) @definition.enum
[(method_declaration name: (_) @name) (constructor_declaration name: (_) @name)
 (compact_constructor_declaration name: (_) @name) (annotation_type_element_declaration name: (_) @name)]
  @definition.method
[(enum_constant name: (_) @name) (constant_declaration (variable_declarator name: (_) @name))] @definition.constant
(field_declaration (variable_declarator name: (_) @name)) @definition.field
(record_declaration (formal_parameters (formal_parameter name: (_) @name) @definition.field))
"""
_KINDS = ("class", "interface", "enum", "record", "annotation_type")


def extract(root: Node, found: Captures) -> Facts:
    facts = Facts()
    for node, above in b.with_docs(root):
        dotted = "".join(b.text(each) for each in node.named_children if each.type.endswith("identifier"))
        kind = node.type.removesuffix("_declaration")
        if kind == "package":
            facts.package = "".join(dotted.split())
        elif kind == "import":
            star = any(each.type == "asterisk" for each in node.children)
            facts.imports.append(Import("".join(dotted.split()), b.line_of(node), ("*",) * star))
        elif kind in _KINDS:
            name = b.part(node, "name")
            facts.declares.append(name)
            facts.exports.append(Export("Type", name, f"{kind.partition('_')[0]} {name}", b.doc_of(above)))
            facts.exports += _methods(node)
    inner = {node.id for scoped in found.get("qualified", ()) for node in scoped.named_children[1:]}
    names = {b.text(node) for node in found.get("used", ()) if node.id not in inner}
    short = (b.text(node) for node in found.get("qualified", ()) if node.end_byte - node.start_byte < 300)
    names |= {name for name in short if re.fullmatch(r"[\w.$]+", name)}
    facts.mentions = sorted(names - {b.text(node) for node in found.get("declared", ())})
    return facts


def _methods(declaration: Node) -> Iterator[Export]:
    body = declaration.child_by_field_name("body")
    for node, above in b.with_docs(body) if body else ():
        if node.type == "method_declaration":
            modifiers = {each.type for each in node.children[0].children}
            in_interface = declaration.type == "interface_declaration"
            if "public" in modifiers or (in_interface and "private" not in modifiers):
                signature = f"{b.part(node, 'type')} {b.signature(node)}"
                yield Export("Export", b.part(node, "name"), b.tidy(signature), b.doc_of(above))


class Resolver:
    def __init__(self, sources: Sources) -> None:
        self._facts = sources.facts
        self._types: dict[str, list[str]] = defaultdict(list)
        for path, facts in sorted(self._facts.items()):
            # Java knows a Kotlin file's functions by a class that is named after the file.
            for name in (*facts.declares, *[f"{stem_of(path)}Kt"] * path.endswith(".kt")):
                self._types[f"{facts.package}.{name}".lstrip(".")].append(path)
        self._packages = {facts.package for facts in self._facts.values()} - {""}

    def __call__(self, path: str) -> Links:
        links, facts = Links(), self._facts[path]
        for each in facts.imports:
            package = re.split(r"\.(?=[A-Z])", each.spec)[0]
            if package == each.spec and not each.names:  # a Kotlin function
                package = package.rpartition(".")[0] or package
            if targets := self._find(each.spec, path):
                links.files |= targets
            elif package not in self._packages:
                links.external.add(package)
            elif each.spec != package:
                links.unresolved.append(each)
        # `scope` holds the name that Kotlin's `as` gives.
        imported = {each.scope or each.spec.rpartition(".")[2] for each in facts.imports if not each.names}
        visible = [facts.package, *(each.spec for each in facts.imports if each.names)]
        for name in facts.mentions:
            first = name.partition(".")[0]
            if first not in imported:
                tried = (f"{package}.{first}".lstrip(".") for package in visible)
                links.files |= self._find(next((each for each in tried if each in self._types), name), path)
        return links

    def _find(self, name: str, importer: str) -> set[str]:
        """The file of a type, or of a member of one. Of several modules that declare it, the nearest."""
        while name not in self._types:
            name = name.rpartition(".")[0]
            if "." not in name:
                return set()
        files = self._types[name]
        # Kotlin's overloads, and each platform's `actual`, may be in files of their own.
        return nearest(files, importer) if files[0].endswith(".kt") else {closest(files, importer)}


JAVA = Language(
    "Java",
    (".java",),
    b.grammar("java"),
    _QUERY,
    extract=extract,
    resolver=Resolver,
    env=r'System\.getenv\((?:"(\w+))?',
)
