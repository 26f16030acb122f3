"""Kotlin: its names resolve as Java's do, and each language's files can use the other's."""

import re

from tree_sitter import Node

from kernel_notes.source.languages.java import JAVA, Resolver
from kernel_notes.source.syntax import base as b
from kernel_notes.source.syntax.base import Captures, Definition, Facts, Import, Language, Match
from kernel_notes.source.syntax.definitions import definitions
from kernel_notes.source.syntax.descriptions import exports, summary

# The grammar wants a line end or a semicolon after a class's last member.
_ONE_LINE_BODY = re.compile(
    rb"(\b(?:class|object|interface)\b[^\n{]{0,300}+\{[^\n]{1,500}) (\}[ \t]*$)", re.MULTILINE
)
# Nor does it see that a class goes on, where these start a line.
_BEFORE_CONSTRUCTOR = re.compile(rb"^(?:\w++ )++(?=constructor\b)", re.MULTILINE)
_QUERY = """
[(line_comment) (block_comment)] @comment
(if_expression) @if
(call_expression . (identifier) @_f (#any-of? @_f "require" "requireNotNull" "check" "checkNotNull" "assert")) @assert
(import) @import
(package_header (qualified_identifier) @package)
[(user_type (identifier) @used) (call_expression . (identifier) @used) (callable_reference (identifier) @used)
 (call_expression . (navigation_expression (identifier) @used .)) (navigation_expression . (identifier) @used)]
((identifier) @used (#match? @used "^[A-Z]"))
(class_declaration "interface" name: (_) @name) @definition.interface
(class_declaration name: (_) @name (enum_class_body)) @definition.enum
(class_declaration name: (_) @name) @definition.class
[(object_declaration name: (_) @name) (companion_object name: (_) @name)] @definition.object
(companion_object !name "companion" @name) @definition.object
(type_alias type: (_) @name) @definition.type
(function_declaration name: (_) @name) @definition.function
(secondary_constructor "constructor" @name) @definition.method
(enum_entry (identifier) @name) @definition.constant
(class_parameter ["val" "var"] (identifier) @name) @definition.field
(source_file (property_declaration (variable_declaration . (identifier) @name)) @definition.variable)
(class_body (property_declaration (variable_declaration . (identifier) @name)) @definition.field)
(enum_class_body (property_declaration (variable_declaration . (identifier) @name)) @definition.field)
"""


def extract(root: Node, found: Captures) -> Facts:
    facts = Facts(summary=summary(root), exports=exports(root, found, _is_public))
    facts.package = "".join(map(_dotted, found.get("package", [])[:1]))
    for node in found.get("import", ()):
        star = any(each.type == "*" for each in node.children)
        if names := [_dotted(each) for each in node.named_children if each.type.endswith("identifier")]:
            facts.imports.append(Import(names[0], b.line_of(node), ("*",) * star, scope="".join(names[1:])))
    shown = {each.name for each in facts.exports}
    own = definitions(found)
    facts.declares = sorted({each.symbol.name for each in own if not each.within} & shown)
    start = max((node.end_byte for node in found.get("import", ())), default=0)
    used = {b.text(node) for node in found.get("used", ()) if node.start_byte > start}
    facts.mentions = sorted(used - {each.symbol.name for each in own})
    return facts


def _dotted(node: Node) -> str:
    return re.sub(r"[\s`]", "", b.text(node))


def _is_public(each: Definition, signature: str) -> bool:
    return not re.search(r"\b(?:private|protected)\s(?!constructor|val|var)|^private\s", signature)


def refine(match: Match) -> Match:
    return match._replace(words="Companion") if match.name.type == "companion" else match


def _repair(source: bytes) -> bytes:
    source = _BEFORE_CONSTRUCTOR.sub(lambda found: b" " * len(found[0]), source)
    return _ONE_LINE_BODY.sub(rb"\1;\2", source)


KOTLIN = Language(
    "Kotlin",
    (".kt", ".kts"),
    b.grammar("kotlin"),
    _QUERY,
    extract=extract,
    resolver=Resolver,
    env=JAVA.env,
    refine=refine,
    repair=_repair,
)
