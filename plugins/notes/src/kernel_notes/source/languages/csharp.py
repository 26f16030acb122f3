"""C#: a file depends on the types that it names, looked for in its own namespaces and in those that it uses."""

import re
from collections import defaultdict

from tree_sitter import Node

from kernel_notes.source.languages.c.macros import without_conditions
from kernel_notes.source.syntax import base as b
from kernel_notes.source.syntax.base import (
    Captures,
    Definition,
    Facts,
    Import,
    Language,
    Links,
    Match,
    Sources,
)
from kernel_notes.source.syntax.definitions import TYPES, definitions, type_name
from kernel_notes.source.syntax.descriptions import exports, summary
from kernel_notes.source.syntax.names import Declared, used_names
from kernel_notes.source.tree import parent, upwards

_QUERY = """
[(comment) (documentation_comment)] @comment
(if_statement) @if
(invocation_expression function: (member_access_expression name: (_) @_f)
  (#match? @_f "^(Assert|ThrowIf)")) @assert
(using_directive) @using
[(identifier) (qualified_name) (member_access_expression)] @used
[(member_access_expression name: (_) @member) (member_binding_expression name: (_) @member)]
(attribute name: (_) @annotation)
(method_declaration name: (_) @extension parameters: (parameter_list . (parameter (modifier) @_m)) (#eq? @_m "this"))
[(namespace_declaration name: (_) @name) (file_scoped_namespace_declaration name: (_) @name)] @definition.namespace
[(class_declaration name: (_) @name) (record_declaration name: (_) @name)] @definition.class
(struct_declaration name: (_) @name) @definition.struct
(interface_declaration name: (_) @name) @definition.interface
(enum_declaration name: (_) @name) @definition.enum
(delegate_declaration name: (_) @name) @definition.type
(enum_member_declaration name: (_) @name) @definition.constant
[(method_declaration name: (_) @name) (constructor_declaration name: (_) @name) (destructor_declaration name: (_) @name)
 (operator_declaration operator: _ @name) (indexer_declaration "this" @name)] @definition.method
(conversion_operator_declaration "operator" @name) @definition.method
(local_function_statement name: (_) @name) @definition.function
[(property_declaration name: (_) @name) (event_declaration name: (_) @name)] @definition.field
(field_declaration (variable_declaration (variable_declarator name: (_) @name))) @definition.field
(event_field_declaration (variable_declaration (variable_declarator name: (_) @name))) @definition.field
(record_declaration (parameter_list (parameter name: (_) @name) @definition.field))
"""
_GLOBAL = "global"


def extract(root: Node, found: Captures) -> Facts:
    facts = Facts(summary=summary(root), exports=exports(root, found, _is_public))
    for node in found.get("using", ()):
        spec = type_name(b.text(node.named_children[-1]).removeprefix("global::"))
        facts.imports.append(Import(spec, b.line_of(node), (_GLOBAL,) * (node.children[0].type == _GLOBAL)))
    extensions = {node.start_byte for node in found.get("extension", ())}
    for each in definitions(found):
        symbol, name = each.symbol, each.node.child_by_field_name("name")
        if symbol.kind == "namespace":
            facts.package = symbol.full_name
        elif symbol.kind in TYPES and each.within in ("", "namespace"):
            facts.declares.append(symbol.full_name)
        elif name and name.start_byte in extensions:
            # An extension method is called as a member of another type, wherever it is in scope.
            facts.declares.append(f"{symbol.owner.rpartition('.')[0]}.{symbol.name}()".lstrip("."))
    members = {type_name(b.text(node)) for node in found.get("member", ())}
    names = used_names(found, skipped=[*found.get("using", ()), *found.get("member", ())])
    names |= {f"{b.text(node)}Attribute" for node in found.get("annotation", ())}
    facts.mentions = sorted({name for name in names if name[0].isupper()} | {f"{name}()" for name in members})
    return facts


def _is_public(each: Definition, signature: str) -> bool:
    if each.within in ("", "namespace", "interface"):
        return True
    return bool(re.search(r"\b(?:public|internal|protected)\s", signature))


def refine(match: Match) -> Match:
    prefix = {"operator_declaration": "operator ", "destructor_declaration": "~"}.get(match.node.type)
    return match._replace(words=prefix + b.text(match.name)) if prefix else match


class Resolver:
    def __init__(self, sources: Sources) -> None:
        self._facts, self._declared = sources.facts, Declared(sources.facts)
        self._projects = {parent(path) for path in sources.tree.files if path.endswith(".csproj")}
        self._everywhere: dict[str, list[str]] = defaultdict(list)
        for path in sorted(sources.tree.files):
            if path.endswith(".csproj"):
                listed = re.findall(r'<Using\s+Include="([\w.]+)"', sources.tree.text(path) or "")
                self._everywhere[parent(path)] += listed
            elif path in self._facts:
                global_usings = [each.spec for each in self._facts[path].imports if each.names]
                self._everywhere[self._project(path)] += global_usings
        self._namespaces = {above for name in self._declared.namespaces for above in _outwards(name)}

    def __call__(self, path: str) -> Links:
        links, facts = Links(), self._facts[path]
        own = [name.rpartition(".")[0] for name in facts.declares]
        scopes = list(dict.fromkeys(above for name in (*own, facts.package) for above in _outwards(name)))
        for each in facts.imports:
            top = each.spec.partition(".")[0]
            if files := self._declared.find(each.spec, scopes, path):
                links.files |= files
            elif top not in self._namespaces or top in ("System", "Microsoft"):
                links.external.add(each.spec)
            elif each.spec not in self._namespaces:
                links.unresolved.append(each)
        scopes += [*(each.spec for each in facts.imports), *self._everywhere[self._project(path)]]
        scopes = [each for each in dict.fromkeys(scopes) if each in self._namespaces]
        for name in facts.mentions:
            links.files |= self._declared.find(name, scopes, path)
        return links

    def _project(self, path: str) -> str:
        return next((above for above in upwards(parent(path)) if above in self._projects), "")


def _outwards(namespace: str) -> list[str]:
    return [each.replace("/", ".") for each in upwards(namespace.replace(".", "/"))]


CSHARP = Language(
    "C#",
    (".cs",),
    b.grammar("c_sharp"),
    _QUERY,
    extract=extract,
    resolver=Resolver,
    refine=refine,
    env=r'\bGetEnvironmentVariable\((?:"(\w+))?',
    repair=without_conditions,
)
