"""TypeScript and JavaScript, as ES modules or CommonJS."""

import re
from collections.abc import Iterator
from dataclasses import replace

from tree_sitter import Node

from kernel_notes.source.languages.javascript.components import markup_of, scripts_of
from kernel_notes.source.languages.javascript.node_modules import Resolver
from kernel_notes.source.languages.javascript.values import FUNCTIONS, refine
from kernel_notes.source.roles import COMPONENTS
from kernel_notes.source.syntax import base as b
from kernel_notes.source.syntax.base import Captures, Export, Facts, Import, Language

_QUERY = """
(comment) @comment
(if_statement) @if
(decorator) @attribute
(import_statement source: (string) @source)
(export_statement source: (string) @source)
(call_expression function: (import)) @call
(call_expression function: (identifier) @_f (#eq? @_f "require")) @call
(call_expression function: (member_expression property: (_) @_p)
  (#any-of? @_p "resolve" "require" "requireActual" "importActual" "glob" "context")) @loader
(new_expression constructor: (identifier) @_f (#eq? @_f "URL")) @url
(call_expression function: (identifier) @_f (#any-of? @_f "assert" "invariant")) @assert
[(function_declaration name: (_) @name) (generator_function_declaration name: (_) @name)] @definition.function
(class_declaration name: (_) @name) @definition.class
(method_definition name: (_) @name) @definition.method
(variable_declarator name: (identifier) @name) @definition.variable
(pair key: [(property_identifier) (string)] @name value: [(arrow_function) (function_expression) (generator_function)])
  @definition.method
(variable_declarator value: (object (pair key: [(property_identifier) (string)] @name) @definition.key))
(assignment_expression right: (object (pair key: [(property_identifier) (string)] @name) @definition.key))
(assignment_expression left: (member_expression object: (_) @owner property: (_) @name)) @definition.field
[(function_expression name: (_) @name) (generator_function name: (_) @name)] @definition.function
(class name: (_) @name) @definition.class
"""
_TYPED_QUERY = """
(import_require_clause source: (string) @source)
(function_signature name: (_) @name) @definition.function
(abstract_class_declaration name: (_) @name) @definition.class
(interface_declaration name: (_) @name) @definition.interface
(type_alias_declaration name: (_) @name) @definition.type
(enum_declaration name: (_) @name) @definition.enum
(enum_body [(property_identifier) @name (enum_assignment name: (_) @name)] @definition.constant)
[(internal_module name: (_) @name) (module name: (_) @name)] @definition.namespace
[(method_signature name: (_) @name) (abstract_method_signature name: (_) @name)] @definition.method
[(public_field_definition name: (_) @name) (property_signature name: (_) @name)] @definition.field
(required_parameter [(accessibility_modifier) "readonly"] pattern: (identifier) @name) @definition.field
(optional_parameter [(accessibility_modifier) "readonly"] pattern: (identifier) @name) @definition.field
"""
_LOADERS = (
    "require.resolve",
    "module.require",
    "import.meta.resolve",
    "jest.requireActual",
    "vi.importActual",
)
_GLOBS = ("import.meta.glob", "require.context")
_WORKER = re.compile(r"""\(\s*["'`](?:\./)?([\w./-]+\.[cm]?[jt]sx?)["'`],\s*import\.meta\.url""")
_TYPES = {
    "class_declaration": "class",
    "abstract_class_declaration": "class",
    "class": "class",
    "interface_declaration": "interface",
    "type_alias_declaration": "type",
    "enum_declaration": "enum",
}
_IN_COMMENT = re.compile(
    r"""^///\s*<reference\s+path\s*=\s*["']([^"'\n]+)"""
    r"""|(?:[{<,|] ?(?:typeof )?import\(|@import [^"'\n]{1,200} from )["']([^"'\n]+)"""
)
_UNKNOWN_WORDS = re.compile(
    rb"([<,]\s*+|^[ \t]++|\bexport )((?:in out|in|out)(?= _?[A-Z])|type(?= \*))", re.M
)
_SIGNATURE = re.compile(
    rb"([\w>\])}]\n(?:[ \t]*+(?:/\*(?s:.{0,9999}?)\*/|//.*+)\n){0,50}+[ \t]*) (<[A-Z\nc])"
)
_BY_PATTERN = re.compile(
    r"""(?:^[ \t]*import\s*|^[ \t]*(?:import|export|\})[^"'\n]{0,500}\bfrom\s*|\b(?:require|import)\(\s*)"""
    r"""["']([^"'\n]+)["']""",
    re.MULTILINE,
)


def extract(root: Node, found: Captures) -> Facts:
    facts = Facts(imports=[Import(b.text(node)[1:-1], b.line_of(node)) for node in found.get("source", ())])
    loaders = [(b.part(call, "function"), call) for call in found.get("loader", ())]
    facts.imports += [b.computed(call) for name, call in loaders if name in _GLOBS]
    for url in found.get("url", ()):
        if worker := _WORKER.match(b.part(url, "arguments")):
            facts.imports.append(Import(f"./{worker[1]}", b.line_of(url)))
    for call in (*found.get("call", ()), *(call for name, call in loaders if name in _LOADERS)):
        arguments = call.child_by_field_name("arguments")
        given = [node for node in arguments.named_children if node.type != "comment"] if arguments else []
        if given and given[0].type in ("string", "template_string") and "${" not in b.text(given[0]):
            facts.imports.append(Import(b.text(given[0])[1:-1], b.line_of(call)))
        elif given:
            facts.imports.append(b.computed(call))
    for comment in found.get("comment", ()):
        for path, typed in _IN_COMMENT.findall(b.text(comment)):
            facts.imports.append(Import(typed or f"./{path}", b.line_of(comment)))
    if root.has_error:  # broken code, or syntax that is newer than the grammar
        facts.imports += _by_pattern(root, found, {each.spec for each in facts.imports})
    exports: dict[tuple[str, str], Export] = {}
    for each in _exports(root):
        exports.setdefault((each.kind, each.name), each)  # the first overload carries the comment
    facts.exports = list(exports.values())
    return facts


def _by_pattern(root: Node, found: Captures, seen: set[str]) -> Iterator[Import]:
    comments = {row for n in found.get("comment", ()) for row in range(n.start_point[0], n.end_point[0] + 1)}
    for row, line in enumerate(b.text(root).split("\n"), root.start_point[0]):
        if row not in comments or line.startswith(("import", "export")):
            yield from (Import(spec, row + 1) for spec in _BY_PATTERN.findall(line) if spec not in seen)


def _exports(root: Node) -> Iterator[Export]:
    local: dict[str, Export] = {}
    listed: list[str] = []
    for node, above in b.with_docs(root):
        if node.type == "export_statement":
            inner = node.child_by_field_name("declaration") or node.child_by_field_name("value")
            if inner and inner.type != "identifier":
                yield from _declared(inner, b.doc_of(above))
            else:
                listed += _listed(node)
        elif node.type == "expression_statement" and b.text(node).startswith(("module.exports", "exports.")):
            listed += _assigned(node.named_children[0])
        else:
            local |= {each.name: each for each in _declared(node, b.doc_of(above))}
    yield from (local.get(name, Export("Value", name, name, "")) for name in listed)


def _listed(node: Node) -> list[str]:
    clauses = [child for child in node.named_children if child.type == "export_clause"]
    names = [
        b.part(each, "alias") or b.part(each, "name") for clause in clauses for each in clause.named_children
    ]
    return [name for name in (*names, b.part(node, "value")) if name]


def _assigned(node: Node) -> list[str]:
    left, right = b.part(node, "left"), node.child_by_field_name("right")
    if left != "module.exports" or right is None:
        return [left.rpartition(".")[2]] if left else []
    members = right.named_children if right.type == "object" else [right]
    names = (b.part(each, "key") or b.part(each, "name") or b.text(each) for each in members)
    return [name for name in names if name.isidentifier()]


def _declared(node: Node, doc: str) -> Iterator[Export]:
    if node.type == "ambient_declaration" and node.named_children:
        node = node.named_children[0]
    name = b.part(node, "name") or "default"
    if node.type in _TYPES:
        yield Export("Type", name, f"{_TYPES[node.type]} {name}", doc)
    elif "function" in node.type:
        yield _function(name, node, doc)
    elif node.type in ("lexical_declaration", "variable_declaration"):
        for each in node.named_children:
            name, value = b.part(each, "name"), each.child_by_field_name("value")
            if value and value.type in FUNCTIONS:
                yield _function(name, value, doc)
            elif name.isidentifier():
                yield Export("Hook" if re.match("use[A-Z]", name) else "Value", name, name, doc)


def _function(name: str, node: Node, doc: str) -> Export:
    parameters = b.part(node, "parameters") or f"({b.part(node, 'parameter')})"
    signature = b.tidy(name + parameters + b.part(node, "return_type"))
    return Export("Hook" if re.match("use[A-Z]", name) else "Export", name, signature, doc)


def _repair(source: bytes) -> bytes:
    """Blank `in` and `out` on type parameters and `type` before a star, and part call signatures with `;`."""
    source = _UNKNOWN_WORDS.sub(lambda found: found[1] + b" " * len(found[2]), source)
    return _SIGNATURE.sub(rb"\1;\2", source)


JAVASCRIPT = Language(
    "JavaScript",
    (".js", ".jsx", ".mjs", ".cjs"),
    b.grammar("javascript"),
    f"{_QUERY} (field_definition property: (_) @name) @definition.field",
    extract=extract,
    resolver=Resolver,
    refine=refine,
    env=r"""(?:process|import\.meta|Bun|Deno)\.env\b(?:(?:\.get\(["']|\??\.|\[["'])(\w+))?""",
)
TYPESCRIPT = replace(
    JAVASCRIPT,
    name="TypeScript",
    suffixes=(".ts", ".mts", ".cts"),
    grammar=b.grammar("typescript", "language_typescript"),
    repair=_repair,
    query=_QUERY + _TYPED_QUERY,
)
TSX = replace(TYPESCRIPT, suffixes=(".tsx",), grammar=b.grammar("typescript", "language_tsx"))
COMPONENT = replace(
    TYPESCRIPT, name="Vue, Svelte and Astro", suffixes=COMPONENTS, code=scripts_of, markup=markup_of
)
