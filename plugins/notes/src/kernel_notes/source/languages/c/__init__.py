"""C and C++. A `.h` file may be either, and the C++ grammar reads both."""

import re
from collections import defaultdict
from dataclasses import replace

from tree_sitter import Node

from kernel_notes.source.languages.c.includes import SYSTEM, Resolver
from kernel_notes.source.languages.c.macros import prepared, without_macros
from kernel_notes.source.roles import C_HEADERS, CPP_SOURCES
from kernel_notes.source.syntax import base as b
from kernel_notes.source.syntax.base import Captures, Definition, Facts, Import, Language, Match
from kernel_notes.source.syntax.definitions import definitions
from kernel_notes.source.syntax.descriptions import exports, summary

_QUERY = """
(comment) @comment
(if_statement) @if
(declaration (storage_class_specifier "extern") declarator: (identifier) @extern)
(preproc_include path: (_) @include)
(call_expression function: (identifier) @called)
(call_expression function: (identifier) @_f (#any-of? @_f "assert" "static_assert" "_Static_assert")) @assert
[(preproc_def name: (_) @name) (preproc_function_def name: (_) @name)] @definition.macro
(struct_specifier name: (_) @name body: (_)) @definition.struct
(union_specifier name: (_) @name body: (_)) @definition.union
(enum_specifier name: (_) @name body: (_)) @definition.enum
(enumerator name: (_) @name) @definition.constant
(type_definition declarator: (_) @name) @definition.type
(function_definition declarator: (_) @name) @definition.function
(field_declaration declarator: (_) @name) @definition.field
(declaration declarator: (_) @name) @definition.variable
"""
_CPP_QUERY = """
(class_specifier name: (_) @name body: (_)) @definition.class
(namespace_definition name: (_) @name) @definition.namespace
[(alias_declaration name: (_) @name) (concept_definition name: (_) @name)] @definition.type
"""
_WRAPPERS = ("parenthesized_declarator", "reference_declarator", "attributed_declarator")
_TEMPLATES = ("template_type", "template_function", "template_method")
_KEYWORDS = re.compile(r"if|else|for|while|switch|return|catch|sizeof|void|int|const")


def extract(root: Node, found: Captures) -> Facts:
    facts = Facts(summary=summary(root), exports=exports(root, found, _is_public))
    for node in found.get("include", ()):
        if node.type in ("string_literal", "system_lib_string"):
            system = (SYSTEM,) * (node.type == "system_lib_string")
            facts.imports.append(Import(b.text(node).strip()[1:-1], b.line_of(node), system))
        else:
            facts.imports.append(b.computed(node))
    names: dict[str, set[str]] = defaultdict(set)
    for each in definitions(found):
        names[each.symbol.kind].add(each.symbol.name)
    own = names["function"] | names["variable"]
    facts.declares = sorted(own & {each.name for each in facts.exports})
    used = {*map(b.text, found.get("called", ())), *map(b.text, found.get("extern", ()))}
    facts.mentions = sorted(used - own - names["method"] - names["macro"])
    return facts


def _is_public(each: Definition, signature: str) -> bool:
    if each.symbol.kind == "macro":
        return signature != f"#define {each.symbol.name}"  # as an include guard is
    return each.symbol.kind == "method" or not re.match(r"static\s(?!inline)", signature)


def refine(match: Match) -> Match | None:
    """Find the name inside its declarator. A prototype is a `declaration`, apart from the function's own text."""
    kind, node = match.kind, match.node
    name, owner, is_function = _declared(match.name)
    if name.is_missing or _KEYWORDS.fullmatch(b.text(name)):
        return None
    if kind in ("variable", "field") and (is_function or node.children[0].text == b"extern"):
        kind = "declaration"
    elif kind == "function" and owner:
        kind = "method"
    outer = node.parent
    if kind in ("variable", "declaration") and outer and re.search(r"statement|clause|loop", outer.type):
        return None
    whole = outer if outer and outer.type == "template_declaration" else node
    return Match(
        kind, name, whole, owner, b.text(name).partition("(")[0] if name.type == "operator_cast" else ""
    )


def _declared(node: Node) -> tuple[Node, str, bool]:
    """The name in a declarator, what qualifies it, and whether it is a function, as `(*a)(int)` is not."""
    scopes, is_function = [], False
    while node.type != "operator_cast":
        if node.type == "qualified_identifier":
            scopes.append(b.part(node, "scope"))
        if node.type in ("function_declarator", "pointer_declarator"):
            is_function = node.type == "function_declarator"
        if node.type in _WRAPPERS:
            inner = next((each for each in node.named_children if each.type != "ms_call_modifier"), None)
        else:
            named = node.type in ("qualified_identifier", *_TEMPLATES)
            inner = node.child_by_field_name("name" if named else "declarator")
        if inner is None:
            break
        node = inner
    return node, ".".join(filter(None, scopes)), is_function or node.type == "operator_cast"


C = Language(
    "C",
    (".c",),
    b.grammar("c"),
    _QUERY,
    extract=extract,
    resolver=Resolver,
    env=r'\bgetenv\((?:"(\w+))?',
    prepare=prepared,
    repair=without_macros,
    refine=refine,
)
CPP = replace(
    C,
    name="C++",
    suffixes=(*CPP_SOURCES, *C_HEADERS),
    grammar=b.grammar("cpp"),
    query=_QUERY + _CPP_QUERY,
)
