"""Where a name is defined and used. It goes by syntax and imports, and knows no types."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from tantivy import Query

from kernel import Unreadable, current_call, near
from kernel.kit.fulltext import any_of, tokens
from kernel_notes.index.cache import DECLARED, FILES, name_key
from kernel_notes.index.view import View
from kernel_notes.source.parts import enclosing
from kernel_notes.source.roles import family_of, stem_of
from kernel_notes.source.syntax.base import Symbol, one_line
from kernel_notes.source.syntax.symbols import lines_using
from kernel_notes.source.tree import base, parent

_MOST_STUBS = 40
_KINDS_FIRST = {"code": 0, "test": 1}
_DEFAULT_IMPORT = re.compile(r"""import (\w+)(?:, ?\{[^{}]*\})? from ["']([^"'\n]+)""")
_JOINT = re.compile(r"(?<=\w)(?:\.|::|#|->|\\)(?=[\w$~])")


class Definition(NamedTuple):
    path: str
    symbol: Symbol


class Reference(NamedTuple):
    path: str
    line: int
    inside: str
    text: str


def split_name(given: str) -> tuple[str, str]:
    """The owner and the name in `Card.charge`, `Card::charge`, `Card#charge` or `charge()`."""
    *owners, name = _JOINT.split(
        re.sub(r"(?<=\w)(?:<[^()]*>)?(?:\(.*\))?$|(?<=::)\$", "", given.strip().strip("`"))
    )
    return "".join(owners[-1:]), name


def definitions_of(view: View, name: str) -> list[Definition]:
    """Definitions in code come before those in tests. Letter case is ignored unless there is an exact match."""
    defining = any_of(*(FILES.term("defines", name_key(name) + end) for end in ("", DECLARED)))
    found = [
        Definition(path, symbol)
        for path in _files(view, defining)
        for symbol in view.symbols(path)
        if symbol.name.casefold() == name.casefold()
    ]
    if not found:  # it may be in a stub, which the index does not parse
        stubs = [path for path in _holding(view, name) if not view.tree.is_source(path)][:_MOST_STUBS]
        found = [Definition(path, each) for path in stubs for each in view.symbols(path) if each.name == name]
    found.sort(key=lambda each: (each.symbol.kind == "declaration", each.symbol.is_constructor))
    return [each for each in found if each.symbol.name == name] or found


def owned_by(owner: str, definitions: list[Definition]) -> list[Definition]:
    """Those in a class of that name, or else in a module or package of it."""
    wanted = owner.casefold()
    in_class = [
        each for each in definitions if re.split(r"[.:]+", each.symbol.owner.casefold())[-1] == wanted
    ]
    return in_class or [each for each in definitions if wanted in re.split(r"[./]", each.path.casefold())]


def similar_names(view: View, name: str) -> list[str]:
    query = Query.fuzzy_term_query(FILES.schema, "defines", name_key(name), 2)
    return near(name, {each.name for path in _files(view, query)[:50] for each in view.symbols(path)})


def files_using(
    view: View, name: str, meant: Collection[Definition], others: Collection[Definition]
) -> tuple[list[str], list[str]]:
    """The files that may use one of the `meant` definitions, the nearest first, and those likelier to use another.

    Such a file has or imports another definition of the name, and does not itself import these.
    """
    graph, homes = view.graph, {each.path for each in meant}
    elsewhere, families = {each.path for each in others} - homes, set(map(family_of, homes))
    levels = graph.reach(homes & graph.roles.keys(), 3)
    folders = set(map(parent, homes))

    def uses_another(path: str) -> bool:
        has_another = path in elsewhere or not elsewhere.isdisjoint(graph.imports.get(path, ()))
        return has_another and levels.get(path, 9) > 1

    paths = [
        path for path in _holding(view, name) if family_of(path) in families or not homes or path in homes
    ]
    paths.sort(key=lambda path: (_order(view, path)[0], levels.get(path, 4 - (parent(path) in folders))))
    doubtful = [path for path in paths if uses_another(path)]
    return [path for path in paths if not uses_another(path)], doubtful


def references_in(view: View, path: str, name: str, homes: Collection[str] = ()) -> Iterator[Reference]:
    """The lines that use `name` or an imported alias. `homes` are the files that export it as their default."""
    text, language = view.text(path), view.languages[path]
    aliases = re.findall(rf"(?<![\w.]){re.escape(name)} as ([A-Za-z_]\w*)(?=[ \t]*(?:[,;)}}#\n]|\Z))", text)
    stems = set(map(stem_of, homes))
    stems.update(base(parent(home)) for home in homes if stem_of(home) == "index")
    aliases += [
        alias for alias, spec in _DEFAULT_IMPORT.findall(text) if base(spec).partition(".")[0] in stems
    ]
    has_imports = path in view.facts and view.facts[path].imports
    spellings = {name, *aliases} if has_imports else {name}
    try:
        used = {line for each in spellings for line in lines_using(language, text, each)}
    except Unreadable as error:
        current_call().warn(f"{path} was not searched. {error.message}")
        return
    symbols, lines = (view.symbols(path), text.split("\n")) if used else ([], [])
    for line in sorted(used - {each.line for each in symbols if each.name == name}):
        inside = enclosing(symbols, line)
        shown = one_line("".join(lines[line - 1 : line]), 120)
        yield Reference(path, line, inside.full_name if inside else "", shown)


def default_exports(view: View, definitions: Collection[Definition]) -> list[str]:
    """The scripts that export the name as their default, which each importer names as it likes."""
    pattern = r"export default (?:async |abstract )?(?:function\*? |class )?%s\b"
    scripts = (each for each in definitions if family_of(each.path) == "script" and not each.symbol.owner)
    return [path for path, each in scripts if re.search(pattern % re.escape(each.name), view.text(path))]


def _holding(view: View, name: str) -> list[str]:
    """The source files that may have the name. One such as `$` is no word, and so is not in the index."""
    if words := tokens(name):
        return [path for path in _files(view, FILES.phrase("text", words)) if view.languages.of(path)]
    return [path for path in view.facts if view.may_see(path) and name in view.text(path)]


def _files(view: View, query: Query) -> list[str]:
    return sorted(filter(view.may_see, view.search(query)), key=lambda path: _order(view, path))


def _order(view: View, path: str) -> tuple[int, str]:
    return _KINDS_FIRST.get(view.listing.kinds[path], 2), path
