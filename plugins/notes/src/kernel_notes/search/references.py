"""Where a name is defined and used. It goes by syntax and imports, and knows no types."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from tantivy import Query

from kernel import Unreadable, current_call, near
from kernel.kit.fulltext import any_of, best, tokens
from kernel_notes.index.cache import DECLARED, FILES, name_key
from kernel_notes.index.view import View
from kernel_notes.source.languages.base import Symbol, one_line
from kernel_notes.source.parts import enclosing
from kernel_notes.source.roles import family_of
from kernel_notes.source.symbols import lines_using
from kernel_notes.source.tree import parent

_KINDS_FIRST = {"code": 0, "test": 1}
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
    *owners, name = _JOINT.split(given.strip().strip("`").removesuffix("()"))
    return "".join(owners[-1:]), name


def definitions_of(view: View, name: str) -> list[Definition]:
    """Those in the product first. Letter case counts only if something is spelled exactly so."""
    found = [
        Definition(path, symbol)
        for path in _files(
            view, any_of(*(FILES.term("defines", name_key(name) + end) for end in ("", DECLARED)))
        )
        for symbol in view.symbols(path)
        if symbol.name.casefold() == name.casefold()
    ]
    found.sort(key=lambda each: each.symbol.kind == "declaration")
    return [each for each in found if each.symbol.name == name] or found


def owned_by(owner: str, definitions: list[Definition]) -> list[Definition]:
    """Those in a class of that name, or else in a module or package of it."""
    wanted = owner.casefold()
    in_class = [each for each in definitions if wanted in re.split(r"[.:]+", each.symbol.owner.casefold())]
    return in_class or [each for each in definitions if wanted in re.split(r"[./]", each.path.casefold())]


def similar_names(view: View, name: str) -> list[str]:
    query = Query.fuzzy_term_query(FILES.schema, "defines", name_key(name), 2)
    return near(name, {each.name for path in _files(view, query)[:50] for each in view.symbols(path)})


def files_using(
    view: View, name: str, meant: Collection[Definition], others: Collection[Definition]
) -> list[str]:
    """The files that may use one of the `meant` definitions, the nearest first.

    One that has or imports another definition of the name, and not these, is taken to use that.
    """
    graph, homes = view.graph, {each.path for each in meant}
    elsewhere, families = {each.path for each in others} - homes, set(map(family_of, homes))
    levels = graph.reach(homes & graph.roles.keys(), 3)
    folders = set(map(parent, homes))

    def uses_another(path: str) -> bool:
        has_another = path in elsewhere or not elsewhere.isdisjoint(graph.imports.get(path, ()))
        return has_another and levels.get(path, 9) > 1

    paths = [
        path
        for path in _files(view, FILES.phrase("text", tokens(name)))
        if view.languages.of(path) and (family_of(path) in families or not homes) and not uses_another(path)
    ]
    return sorted(
        paths, key=lambda path: (_order(view, path)[0], levels.get(path, 4 - (parent(path) in folders)))
    )


def references_in(view: View, path: str, name: str) -> Iterator[Reference]:
    text = view.text(path)
    try:
        used = lines_using(view.languages[path], text, name)
    except Unreadable as error:
        current_call().warn(f"{path} was not searched. {error.message}")
        return
    symbols, lines = (view.symbols(path), text.split("\n")) if used else ([], [])
    defined = {each.line for each in symbols if each.name == name}
    for line in (line for line in used if line not in defined and line <= len(lines)):
        inside = enclosing(symbols, line)
        yield Reference(path, line, inside.full_name if inside else "", one_line(lines[line - 1], 120))


def _files(view: View, query: Query) -> list[str]:
    with view.cache.files.searching() as searcher:
        keys = best(searcher, query).scores
    paths = (path for key in keys for path in view.by_key.get(key, ()))
    return sorted(filter(view.may_see, paths), key=lambda path: _order(view, path))


def _order(view: View, path: str) -> tuple[int, str]:
    return _KINDS_FIRST.get(view.listing.kinds[path], 2), path
