"""Ruby: a file depends on what it requires, and on the files that define the constants that it uses."""

import re
from collections import defaultdict

from tree_sitter import Node

from kernel_notes.source.roles import is_test, stem_of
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
from kernel_notes.source.syntax.names import used_names
from kernel_notes.source.tree import base, closest, join, parent, upwards

_QUERY = """
(comment) @comment
[(if) (elsif) (if_modifier)] @if
[(unless) (unless_modifier)] @unless
(call !receiver method: (identifier) @_f (#any-of? @_f "require" "require_relative" "load" "autoload")) @require
[(constant) (scope_resolution)] @used
[(class name: (scope_resolution) @opened) (module name: (scope_resolution) @opened)]
(body_statement (identifier) @access (#any-of? @access "private" "protected" "public"))
(class name: [(constant) @name (scope_resolution scope: (_)? @owner name: (_) @name)]) @definition.class
(module name: [(constant) @name (scope_resolution scope: (_)? @owner name: (_) @name)]) @definition.module
(method name: (_) @name) @definition.function
[(singleton_method name: (_) @name) (alias name: (_) @name)] @definition.method
(call method: (identifier) @_f arguments: (argument_list . [(simple_symbol) (string)] @name)
  (#any-of? @_f "alias_method" "define_method" "scope")) @definition.method
(call method: (identifier) @_f arguments: (argument_list (simple_symbol) @name)
  (#any-of? @_f "attr_reader" "attr_writer" "attr_accessor")) @definition.field
(assignment left: [(constant) @name (left_assignment_list (constant) @name)]) @definition.constant
(operator_assignment left: (constant) @name) @definition.constant
"""
_RELATIVE = re.compile(
    r"""File\.expand_path\(?\s*["']([^"'#]+)["'],\s*(__dir__|__FILE__)|["']#\{__dir__\}/([^"'#]+)["']$"""
)
_LOAD_PATHS = ("", "lib", "test", "spec", "app", "src")


def extract(root: Node, found: Captures) -> Facts:
    facts = Facts(summary=summary(root), imports=list(filter(None, map(_required, found.get("require", ())))))
    hidden = [
        (node.start_byte, _section_end(node)) for node in found.get("access", ()) if node.text != b"public"
    ]

    def is_public(each: Definition, signature: str) -> bool:
        if each.node.type != "method":
            return True
        marked = each.node.parent and each.node.parent.type == "argument_list"  # `private def`
        return not (marked or any(start < each.node.start_byte < end for start, end in hidden))

    facts.exports = exports(root, found, is_public)
    named = (
        each.symbol for each in definitions(found) if each.symbol.kind in ("class", "module", "constant")
    )
    facts.declares = sorted({symbol.full_name for symbol in named})
    facts.mentions = sorted(used_names(found, skipped=found.get("opened", ())))
    return facts


def _section_end(access: Node) -> int:
    """Where `private` stops: at `public`, or at the end of its class."""
    last = access
    while (following := last.next_named_sibling) and following.type != "identifier":
        last = following
    return last.end_byte


def _required(call: Node) -> Import | None:
    function, arguments = b.part(call, "method"), call.child_by_field_name("arguments")
    if not (arguments and arguments.named_children):
        return None
    given = arguments.named_children[-1]
    if given.type == "string" and "#{" not in b.text(given):
        spec = "".join(map(b.text, given.named_children))
        return Import(f"./{spec}" if function == "require_relative" else spec, b.line_of(call))
    if relative := _RELATIVE.match(b.text(given)):
        above = "_" if relative[2] == "__FILE__" else ""  # a path from the file itself starts with ..
        return Import(f"./{join(above, relative[1] or relative[3])}", b.line_of(call))
    # `load` is also a common name for a method of one's own, and Rails has an `autoload` that takes no path.
    return b.computed(call) if function.startswith("require") or given.type == "string" else None


def refine(match: Match) -> Match | None:
    return None if match.name.type == "string" and "#{" in b.text(match.name) else match


class Resolver:
    def __init__(self, sources: Sources) -> None:
        self._facts, self._files = sources.facts, sources.tree.files
        self._named: dict[str, list[str]] = defaultdict(list)
        self._constants: dict[str, list[str]] = defaultdict(list)
        for path, facts in sorted(self._facts.items()):
            self._named[base(path)].append(path)
            for name in facts.declares:
                self._constants[name].append(path)

    def __call__(self, path: str) -> Links:
        links, facts = Links(), self._facts[path]
        for each in facts.imports:
            file = each.spec if each.spec.endswith((".rb", ".rake")) else f"{each.spec}.rb"
            folder = parent(file)
            if target := self._file(file, path):
                links.files.add(target)
            elif each.spec.startswith((".", "<")) or (folder and self._file(f"{folder}.rb", path)):
                links.unresolved.append(each)
            else:
                links.external.add(each.spec.partition("/")[0])
        scopes = [*sorted(facts.declares, key=lambda name: -name.count("."))[:50], ""]
        links.files.update(filter(None, (self._constant(name, scopes, path) for name in facts.mentions)))
        return links

    def _file(self, file: str, importer: str) -> str | None:
        if file.startswith("."):
            return next(
                (each for each in (join(parent(importer), file), join(file)) if each in self._files), None
            )
        fitting = [
            each
            for each in self._named.get(base(file), ())
            if f"/{each}".endswith(f"/{file}") and base(each[: -len(file)].rstrip("/")) in _LOAD_PATHS
        ]
        return closest(fitting, importer) if fitting else None

    def _constant(self, name: str, scopes: list[str], user: str) -> str | None:
        """A module is opened in many files. Its own is the one that is named after it."""
        first = name.lstrip(".").partition(".")[0]
        tried = [""] if name.startswith(".") else scopes
        scope = next((each for each in tried if f"{each}.{first}".lstrip(".") in self._constants), None)
        if scope is None:
            return None
        whole = f"{scope}.{name}".strip(".").replace(".", "/")
        known = next(each for above in upwards(whole) if (each := above.replace("/", ".")) in self._constants)
        files = [each for each in self._constants[known] if is_test(user) or not is_test(each)]
        own = [each for each in files if stem_of(each).replace("_", "") == known.rpartition(".")[2].lower()]
        return closest(own, user) if own else files[0] if len(files) == 1 else None


RUBY = Language(
    "Ruby",
    (".rb", ".rake", ".gemspec", ".ru"),
    b.grammar("ruby"),
    _QUERY,
    extract=extract,
    resolver=Resolver,
    env=r"""\bENV(?:\[|\.fetch\(?)\s*(?:["'](\w+))?""",
    refine=refine,
)
