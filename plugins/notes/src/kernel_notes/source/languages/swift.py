"""Swift: a file depends on the types and functions that it names, in its own module and in those that it imports."""

import re

from tree_sitter import Node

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
from kernel_notes.source.syntax.definitions import definitions
from kernel_notes.source.syntax.descriptions import exports, summary
from kernel_notes.source.syntax.names import Declared, nearest
from kernel_notes.source.tree import base

_QUERY = """
[(comment) (multiline_comment)] @comment
(if_statement) @if
(guard_statement) @unless
(call_expression . (simple_identifier) @_f (#any-of? @_f "assert" "precondition")) @assert
(import_declaration (identifier . (simple_identifier) @import))
[(user_type . (type_identifier) @used) (call_expression . (simple_identifier) @used)
 (navigation_expression target: (simple_identifier) @used)]
(navigation_suffix (simple_identifier) @member)
(class_declaration declaration_kind: "extension" name: (_) @name) @definition.scope
(class_declaration declaration_kind: "struct" name: (_) @name) @definition.struct
(class_declaration declaration_kind: "enum" name: (_) @name) @definition.enum
(class_declaration name: (_) @name) @definition.class
(protocol_declaration name: (_) @name) @definition.protocol
[(typealias_declaration name: (type_identifier) @name) (associatedtype_declaration name: (type_identifier) @name)]
  @definition.type
[(function_declaration) (protocol_function_declaration)] @name @definition.function
[(init_declaration "init" @name) (deinit_declaration "deinit" @name) (subscript_declaration "subscript" @name)]
  @definition.method
(enum_entry name: (simple_identifier) @name) @definition.constant
(protocol_property_declaration (pattern (simple_identifier) @name)) @definition.field
(source_file (property_declaration (pattern (simple_identifier) @name)) @definition.variable)
(class_body (property_declaration (pattern (simple_identifier) @name)) @definition.field)
(enum_class_body (property_declaration (pattern (simple_identifier) @name)) @definition.field)
"""
_NOTHING = re.compile(rb"(?:(?<=\()|(?<=: ))\(\)(?=[,)])")  # the grammar does not know `()` as a value
_MODULE = re.compile(r"(?:^|/)(?:Sources|Tests)/([^/]+)/")


def extract(root: Node, found: Captures) -> Facts:
    facts = Facts(summary=summary(root), exports=exports(root, found, _is_public))
    facts.imports = [Import(b.text(node), b.line_of(node)) for node in found.get("import", ())]
    own, public = definitions(found), {each.name for each in facts.exports}
    names = {each.symbol.name for each in own}
    facts.declares = sorted(public & {each.symbol.name for each in own if not each.within})
    facts.declares += sorted(
        {f".{e.symbol.name}" for e in own if e.within == "scope" and e.symbol.name in public}
    )
    facts.mentions = sorted(set(map(b.text, found.get("used", ()))) - names)
    facts.mentions += sorted(f".{name}" for name in set(map(b.text, found.get("member", ()))) - names)
    return facts


def _is_public(each: Definition, signature: str) -> bool:
    return not re.search(r"\b(?:file)?private\s", signature)


def refine(match: Match) -> Match | None:
    """A function's result is a `name` too, after its own."""
    if match.kind != "function":
        return match
    name = match.node.child_by_field_name("name")
    return match._replace(name=name) if name else None


class Resolver:
    """A folder under `Sources` or `Tests` is a module if Package.swift names it. The other files see one another."""

    def __init__(self, sources: Sources) -> None:
        self._facts, self._declared, tree = sources.facts, Declared(sources.facts), sources.tree
        manifests = "".join(tree.text(path) or "" for path in tree.named("Package.swift"))
        self._targets = set(re.findall(r'[tT]arget\(\s*name:\s*"([^"]+)"', manifests))
        self._own = self._targets | {base(folder).removesuffix(".xcodeproj") for folder in tree.folders}

    def __call__(self, path: str) -> Links:
        facts = self._facts[path]
        imported = {each.spec for each in facts.imports}
        links, visible = Links(external=imported - self._own), {"", self._module(path), *imported}
        for name in facts.mentions:
            files = self._declared.files.get(name, ())
            if name.startswith(".") and len(files) > 1:  # only types could tell which extension is meant
                continue
            links.files |= nearest((each for each in files if self._module(each) in visible), path)
        return links

    def _module(self, path: str) -> str:
        found = _MODULE.search(path)
        return found[1].replace("-", "_") if found and found[1] in self._targets else ""


SWIFT = Language(
    "Swift",
    (".swift",),
    b.grammar("swift"),
    _QUERY,
    extract=extract,
    resolver=Resolver,
    repair=lambda source: _NOTHING.sub(b"0 ", source),
    refine=refine,
    env=r'(?:\.environment\[|\bgetenv\()(?:"(\w+))?',
)
