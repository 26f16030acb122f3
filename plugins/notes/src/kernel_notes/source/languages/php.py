"""PHP: a file depends on what it includes, and on the classes and functions that it names."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from kernel_notes.source.syntax import base as b
from kernel_notes.source.syntax.base import Captures, Definition, Facts, Import, Language, Links, Sources
from kernel_notes.source.syntax.definitions import definitions
from kernel_notes.source.syntax.descriptions import exports, summary
from kernel_notes.source.syntax.names import Declared, used_names
from kernel_notes.source.tree import join, parent, upwards

_NAMED = "[(name) (qualified_name)] @used"
_QUERY = f"""
(comment) @comment
[(if_statement) (else_if_clause)] @if
(function_call_expression function: (name) @_f (#eq? @_f "assert")) @assert
(namespace_use_clause) @use
[(require_expression) (require_once_expression) (include_expression) (include_once_expression)] @include
[(named_type {_NAMED}) (base_clause {_NAMED}) (class_interface_clause {_NAMED}) (use_declaration {_NAMED})
 (object_creation_expression {_NAMED}) (attribute {_NAMED}) (class_constant_access_expression . {_NAMED})
 (scoped_call_expression scope: {_NAMED}) (scoped_property_access_expression scope: {_NAMED})
 (function_call_expression function: {_NAMED}) (binary_expression right: {_NAMED})]
(namespace_definition name: (_) @name) @definition.namespace
(class_declaration name: (_) @name) @definition.class
(interface_declaration name: (_) @name) @definition.interface
(trait_declaration name: (_) @name) @definition.trait
(enum_declaration name: (_) @name) @definition.enum
(function_definition name: (_) @name) @definition.function
(method_declaration name: (_) @name) @definition.method
[(enum_case name: (_) @name) (const_declaration (const_element . (name) @name))] @definition.constant
(function_call_expression function: (name) @_f arguments: (arguments . (argument [(string) (encapsed_string)] @name))
  (#eq? @_f "define")) @definition.constant
(property_declaration (property_element name: (variable_name (name) @name))) @definition.field
(property_promotion_parameter name: (variable_name (name) @name)) @definition.field
(program (expression_statement (assignment_expression left: (variable_name (name) @name)) @definition.variable))
"""
_FILE = "file"
_INCLUDED = re.compile(
    r"""\w+[\s(]*+(?:(?P<here>__DIR__|dirname\(__FILE__\)|dirname\((?P<up>__DIR__)(?:,\s*(?P<levels>\d))?\))\s*\.\s*)?"""
    r"""["'](?P<path>[^"'$]+)["'][\s)]*"""
)


def extract(root: Node, found: Captures) -> Facts:
    facts = Facts(summary=summary(root), exports=exports(root, found, _is_public))
    facts.imports = [*_uses(found), *map(_included, found.get("include", ()))]
    for each in definitions(found):
        if each.symbol.kind == "namespace":
            facts.package = _dotted(each.symbol.name)
        elif each.within in ("", "namespace") and each.symbol.kind != "variable":
            facts.declares.append(f"{facts.package}.{each.symbol.name}".lstrip("."))
    facts.mentions = sorted(used_names(found))
    return facts


def _is_public(each: Definition, signature: str) -> bool:
    modifiers = signature.partition("(")[0]
    return each.symbol.kind != "variable" and not re.search(r"\b(?:private|protected)\s", modifiers)


def _dotted(name: str) -> str:
    return name.strip("\\").replace("\\", ".")


def _uses(found: Captures) -> Iterator[Import]:
    """Each `use`, with the name that it binds."""
    for clause in b.in_time(found.get("use", ())):
        name, group = b.text(clause.named_child(0)).strip("\\"), clause.parent
        if group and group.type == "namespace_use_group":
            name = f"{b.text(group.prev_named_sibling)}\\{name}"
        yield Import(name, b.line_of(clause), (b.part(clause, "alias") or name.rpartition("\\")[2],))


def _included(node: Node) -> Import:
    if not (found := _INCLUDED.fullmatch(b.text(node))):
        return b.computed(node)
    above = "/.." * int(found["levels"] or 1) if found["up"] else ""
    path = f".{above}/{found['path'].lstrip('/')}" if found["here"] else found["path"]
    return Import(path, b.line_of(node), scope=_FILE)


class Resolver:
    def __init__(self, sources: Sources) -> None:
        self._facts, self._files, self._declared = sources.facts, sources.tree.files, Declared(sources.facts)

    def __call__(self, path: str) -> Links:
        links, facts = Links(), self._facts[path]
        for each in facts.imports:
            name = _dotted(each.spec)
            if not each.names:
                self._include(each, path, links)
            elif files := self._declared.find(name, [""], path):
                links.files |= files
            elif name.rpartition(".")[0] not in self._declared.namespaces:
                links.external.add("\\".join(name.split(".")[:2]))
            elif name not in self._declared.namespaces:
                links.unresolved.append(each)
        bound = {each.names[0]: _dotted(each.spec) for each in facts.imports if each.names}
        own = list(dict.fromkeys([*(name.rpartition(".")[0] for name in facts.declares), facts.package, ""]))
        for name in facts.mentions:
            first, dot, rest = name.partition(".")
            if first in bound or not first:
                links.files |= self._declared.find(bound.get(first, "") + dot + rest, [""], path)
            else:
                links.files |= self._declared.find(name, own, path)
        return links

    def _include(self, wanted: Import, path: str, links: Links) -> None:
        """A bare path is looked for on the include path, which is usually a folder above."""
        folders = [parent(path)] if wanted.spec.startswith(".") else upwards(parent(path))
        if targets := [file for each in folders if (file := join(each, wanted.spec)) in self._files]:
            links.files.add(targets[0])
        elif wanted.scope == _FILE and "/vendor/" in f"/{wanted.spec}":
            links.external.add("vendor")
        else:
            links.unresolved.append(wanted)


PHP = Language(
    "PHP",
    (".php",),
    b.grammar("php", "language_php"),
    _QUERY,
    extract=extract,
    resolver=Resolver,
    env=r"""(?:(?<![\w>:])(?:get)?env\(|\$_ENV\[)\s*(?:["'](\w+))?""",
)
