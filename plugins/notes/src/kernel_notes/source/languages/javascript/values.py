"""In JavaScript a name's value says what it defines: a function, a class, a constant or nothing of note."""

import re

from tree_sitter import Node

from kernel_notes.source.syntax import base as b
from kernel_notes.source.syntax.base import Match

FUNCTIONS = ("arrow_function", "function_expression", "generator_function")
WRAPPERS = ("parenthesized_expression", "as_expression", "satisfies_expression")
_TOP = ("program", "export_statement", "ambient_declaration")
_EXPORTS = re.compile(r"^(?:module\.)?exports\b\.?|\.prototype$")
_IMPORTED = re.compile(r"(?:await )?(?:require|import)\(['\"][^()]*\)[\w.]*$")
# React's wrappers, and the like, take a function and give one back.
_GIVES_FUNCTION = re.compile(r"(?:\w+\.)?(?:useCallback|memo|forwardRef|debounce|throttle)")


def refine(match: Match) -> Match | None:
    node = match.node
    if node.type in (*FUNCTIONS, "class"):
        return None if _named_alike(match) else match
    if match.kind == "key":
        holder = node.parent and node.parent.parent
        return match._replace(kind="field") if holder and _at_top(holder.parent) else None
    if match.kind not in ("variable", "field"):
        return match
    value = node.child_by_field_name("value") or node.child_by_field_name("right")
    kind = _kind_of(value)
    if node.type == "assignment_expression":
        return _assigned(match, kind)
    if match.kind == "field":
        return match._replace(kind="method") if kind == "function" else match
    if not (statement := node.parent):
        return None
    whole = statement if statement.named_child_count == 1 else node
    if kind:
        return match._replace(kind=kind, node=whole)
    if not _at_top(statement):
        # A local object is no definition, but its methods are, and it owns them.
        return match._replace(kind="scope") if value and value.type == "object" else None
    if value and value.end_byte - value.start_byte < 300 and _IMPORTED.match(b.text(value)):
        return None
    return match._replace(kind="constant" if b.part(statement, "kind") == "const" else "variable", node=whole)


def _kind_of(value: Node | None) -> str:
    while value and value.type in WRAPPERS:
        value = value.named_child(0)
    if value is None:
        return ""
    if value.type == "call_expression" and (called := value.child_by_field_name("function")):
        short = called.end_byte - called.start_byte < 40
        return "function" if short and _GIVES_FUNCTION.fullmatch(b.text(called)) else ""
    return "function" if value.type in FUNCTIONS else "class" if value.type == "class" else ""


def _assigned(match: Match, kind: str) -> Match | None:
    """`A.prototype.b = ...`, `exports.b = ...`, `this.b = ...`, or a function that is put on any object."""
    if match.owner == "module" or not re.fullmatch(r"[\w$.]{1,200}", match.owner):
        return None
    if match.owner == "this":
        return match._replace(kind="method" if kind == "function" else "field", owner="")
    owner = _EXPORTS.sub("", match.owner)
    if not kind and owner == match.owner and not _at_top(match.node.parent):
        return None
    if kind == "function" and owner:
        kind = "method"
    return match._replace(kind=kind or ("field" if owner else "constant"), owner=owner)


def _at_top(statement: Node | None) -> bool:
    outer = statement and statement.parent
    if outer and outer.type == "statement_block":
        return bool(
            outer.parent and outer.parent.type in ("internal_module", "module", "ambient_declaration")
        )
    return bool(outer and outer.type in _TOP)


def _named_alike(match: Match) -> bool:
    """`a.run = function run() {}` is one definition."""
    outer = match.node.parent
    given = outer and (b.part(outer, "name") or b.part(outer, "key") or b.part(outer, "left"))
    return bool(given and given.rpartition(".")[2] == b.text(match.name))
