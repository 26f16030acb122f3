"""Rust: `mod` builds each crate's tree of modules, and a path leads to the last module that it names."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from kernel_notes.source.languages.rust.crates import INCLUDE, MOD, PATH, Resolver
from kernel_notes.source.syntax import base as b
from kernel_notes.source.syntax.base import Captures, Export, Facts, Import, Language

_QUERY = """
[(line_comment) (block_comment)] @comment
(if_expression) @if
(macro_invocation macro: (identifier) @_m (#match? @_m "^(debug_)?assert|^ensure$")) @assert
[(use_declaration) (mod_item) (extern_crate_declaration)] @item
[(scoped_identifier) (scoped_type_identifier)] @path
(macro_invocation (token_tree) @tokens)
(macro_invocation macro: (identifier) @_m (#eq? @_m "include")) @include
(macro_rule right: (token_tree) @tokens)
(attribute_item) @attribute
[(function_item name: (_) @name) (function_signature_item name: (_) @name)] @definition.function
(struct_item name: (_) @name) @definition.struct
(union_item name: (_) @name) @definition.union
(enum_item name: (_) @name) @definition.enum
(trait_item name: (_) @name) @definition.trait
[(type_item name: (_) @name) (associated_type name: (_) @name)] @definition.type
(mod_item name: (_) @name) @definition.module
(macro_definition name: (_) @name) @definition.macro
[(const_item name: (_) @name) (static_item name: (_) @name) (enum_variant name: (_) @name)] @definition.constant
(field_declaration name: (_) @name) @definition.field
(impl_item type: (_) @name) @definition.scope
"""
_MAX_MACRO_DEPTH = 4
_KINDS = {"struct_item": "struct", "enum_item": "enum", "trait_item": "trait", "type_item": "type"}
_PATH = re.compile(r"(?<![\w:])\w++(?:::\w++)+")
_NOT_CODE = re.compile(r'(?<!\\)"(?:[^"\\]|\\.)*+"|//[^\n]*', re.DOTALL)
_QUOTED_PATH = re.compile(r'=\s*"((?:crate|self|super)(?:::\w+)+)"')
_CFG_IF = re.compile(r"\bif\s+#\[[^\]]{0,1000}\]\s*\{")
_ITEM = re.compile(r"\b(?:mod \w+\s*[;{]|use [\w{:])")


def extract(root: Node, found: Captures) -> Facts:
    facts = Facts()
    _gather(root, found, facts, "", 0, 0)
    for node in found.get("include", ()):
        if named := re.search(r'^include!\(\s*"([^"]+\.rs)"', b.text(node)):
            facts.imports.append(Import(named[1], b.line_of(node), (INCLUDE,)))
    facts.imports = list(dict.fromkeys(facts.imports))
    facts.own_tests = any(
        re.match(r"#\[(?:\w+::)?test\b", b.text(node)) for node in found.get("attribute", ())
    )
    inner = [
        b.text(node) for node in found.get("comment", ())[:50] if b.text(node).startswith(("//!", "/*!"))
    ]
    lines = (line for comment in inner for line in b.comment_lines(comment))
    # A crate's comment often begins with its name as a heading.
    facts.summary = b.first_sentence("" if line.startswith("#") else line for line in lines)
    facts.exports = list(_exports(root, ""))
    return facts


def _gather(root: Node, found: Captures, facts: Facts, outer: str, row: int, depth: int) -> None:
    """Read items and paths in order, keeping track of the inline modules around each."""
    nodes = [node for name in ("item", "path", "tokens", "attribute") for node in found.get(name, ())]
    scopes, covered, moved = [(root.end_byte + 1, outer)], 0, list[str]()
    for node in sorted(nodes, key=lambda each: (each.start_byte, -each.end_byte)):
        while node.start_byte >= scopes[-1][0]:
            scopes.pop()
        if node.start_byte < covered:
            continue
        scope, line, body = scopes[-1][1], row + b.line_of(node), node.child_by_field_name("body")
        if node.type == "attribute_item":
            moved += re.findall(r'\bpath\s*=\s*"([^"]+\.rs)"', b.text(node))
            # serde's `with = "crate::dates"` may end in a module, where a path in code never does.
            paths = [*_paths(node), *(f"{path}::_" for path in _QUOTED_PATH.findall(b.text(node)))]
            facts.imports += [Import(path, 0, (PATH,), scope) for path in paths]
            continue
        if node.type == "mod_item" and body:
            scopes.append((node.end_byte, f"{scope}/{_name(node)}".lstrip("/")))
            facts.declares.append(scopes[-1][1])
            continue
        covered = node.end_byte
        if node.type == "mod_item":
            facts.imports.append(Import(_name(node), line, (MOD, *moved), scope))
        elif node.type in ("use_declaration", "extern_crate_declaration"):
            facts.imports += [Import(path, line, (name,), scope) for path, name in _uses(node)]
        elif node.type == "token_tree" and depth < _MAX_MACRO_DEPTH and _ITEM.search(b.text(node)):
            # Macros such as cfg_if! wrap whole items, which the grammar leaves as bare tokens.
            inner = b.parse(RUST, _unwrapped(b.text(node)[1:-1]).encode())
            _gather(inner, b.capture(RUST, inner), facts, scope, line - 1, depth + 1)
        else:
            facts.imports += [Import(path, 0, (PATH,), scope) for path in _paths(node)]
        moved = []


def _paths(node: Node) -> list[str]:
    return _PATH.findall(_NOT_CODE.sub("", b.text(node)))


def _unwrapped(tokens: str) -> str:
    plain = _CFG_IF.sub(lambda found: "if x {" + "\n" * found[0].count("\n"), tokens)
    return plain.replace("$crate", "crate")


def _name(node: Node) -> str:
    return b.part(node, "name").removeprefix("r#")


def _uses(declaration: Node) -> Iterator[tuple[str, str]]:
    """Each path of a `use` tree, with the name that it binds."""
    if declaration.type == "extern_crate_declaration":
        yield f"::{_name(declaration)}", b.part(declaration, "alias") or _name(declaration)
    pending = [("", declaration.child_by_field_name("argument"))]
    while pending:
        prefix, node = pending.pop()
        if node is None or node.type.endswith("comment") or len(prefix) > 1000:
            continue
        if node.type == "use_list":
            pending += [(prefix, child) for child in node.named_children]
        elif node.type == "scoped_use_list":
            pending.append((f"{prefix}{b.part(node, 'path')}::", node.child_by_field_name("list")))
        else:
            written = b.part(node, "path") if node.type == "use_as_clause" else b.text(node)
            path = "".join((prefix + written).replace("r#", "").split()).removesuffix("::self")
            yield path.removesuffix("::*"), b.part(node, "alias") or path.rpartition("::")[2]


def _exports(parent: Node, owner: str) -> Iterator[Export]:
    for node, above in b.with_docs(parent):
        body, name = node.child_by_field_name("body"), _name(node)
        if node.type == "impl_item" and body and not owner:
            yield from _exports(body, f"{b.part(node, 'type').partition('<')[0]}::")
        elif node.children and node.children[0].type == "visibility_modifier":
            doc = b.doc_of(each for each in above if not b.text(each).startswith("//!"))
            if node.type == "function_item":
                yield Export("Export", name, owner + b.signature(node), doc)
            elif node.type in _KINDS:
                yield Export("Type", name, f"{_KINDS[node.type]} {name}", doc)
            elif node.type in ("const_item", "static_item"):
                yield Export("Value", name, name, doc)


RUST = Language(
    "Rust",
    (".rs",),
    b.grammar("rust"),
    _QUERY,
    extract=extract,
    resolver=Resolver,
    env=r'env(?:::var(?:_os)?|!)\(\s*(?:"(\w+))?',
)
