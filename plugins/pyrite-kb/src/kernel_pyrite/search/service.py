"""Searches as the tools ask for them: by typed words, and by likeness to an entry."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import TYPE_CHECKING

from kernel import ValidationFailed, current_call
from kernel.kit.fulltext import tokens
from kernel.kit.text import STOP_WORDS, stem_words
from kernel_pyrite.index.catalog import Catalog, StoredBody
from kernel_pyrite.index.documents import field_texts
from kernel_pyrite.index.link_graph import backlinks, outlinks
from kernel_pyrite.model.entry import Entry, key_of
from kernel_pyrite.model.errors import QueryTooLong
from kernel_pyrite.search.keyword import Filters, Matches, may_be_misspelt, sought_terms
from kernel_pyrite.search.lookup import Lookup
from kernel_pyrite.search.query import Group, Term, is_plain, meant, parse, wanted_terms
from kernel_pyrite.search.snippets import Highlighter

if TYPE_CHECKING:
    from kernel_pyrite.search.semantic.model import Vector
    from kernel_pyrite.search.semantic.ranking import Ranker

MAX_QUERY = 1000
_OPENING = 1500
_Passages = Callable[[Entry], list[tuple[int, int]]]


@dataclass(frozen=True)
class Hit:
    entry: Entry
    score: float
    snippet: str
    passage: tuple[int, int] | None = None
    """Where the passage that matched starts and ends in the body, in a search by meaning."""
    section: str = ""
    """The heading above the snippet's match, if that is in the body."""


@dataclass(frozen=True)
class Results:
    hits: list[Hit]
    total: int
    complete: int | None = None


def check(query: str) -> None:
    if len(query) > MAX_QUERY:
        raise QueryTooLong(
            f"The query has {len(query):,} characters; the limit is {MAX_QUERY:,}.",
            suggestion="Use fewer words.",
        )
    if not query.strip():
        raise ValidationFailed(
            "query is blank.", suggestion="Give words, or * for everything.", field="query"
        )


def search(
    catalog: Catalog,
    query: str,
    filters: Filters,
    limit: int,
    offset: int = 0,
    *,
    fuzzy: bool = True,
    ranker: Ranker | None = None,
) -> Results:
    """By keywords alone, unless there is a `ranker`."""
    check(query)
    node = parse(query)
    if node is None and query.strip() != "*":
        current_call().warn("The query holds no letters or digits, so nothing can match it.")
        return Results([], 0)
    terms, depth = list(wanted_terms(node)) if node else [], offset + limit
    languages = _languages(catalog, filters)
    may_guess = fuzzy and is_plain(node) and any(map(may_be_misspelt, terms))
    lookup_in = partial(Lookup, node=node, filters=filters, languages=languages, title=query)
    passages: _Passages | None = None
    if ranker and ranker.usable and (sense := meant(query, node)):
        vector = ranker.model.embed(sense)
        passages = partial(ranker.passages, vector=vector)
        found = catalog.searching(
            lambda parts: _by_meaning(catalog, lookup_in(parts), ranker, vector, depth, may_guess)
        )
    else:
        # The usual search needs only those recent changes that hold its words. A guess at a spelling needs all.
        found = catalog.searching(lambda parts: lookup_in(parts).best(depth), sought_terms(node, languages))
        if may_guess and not found.total:
            found = catalog.searching(lambda parts: _spelt_nearly(lookup_in(parts), depth)[1])
    hits = _hits(catalog, list(found.scores)[offset:depth], found, terms, passages)
    return Results(hits, found.total, found.complete)


def neighbors(
    catalog: Catalog,
    entry: Entry,
    filters: Filters,
    limit: int,
    *,
    exclude_linked: bool,
    ranker: Ranker | None = None,
) -> Results:
    """Entries that share words with this one's title and tags, or with a `ranker`, its meaning."""
    linked = [link.target for link in outlinks(catalog, [entry])] + [
        link.source for link in backlinks(catalog, entry)
    ]
    without = [entry.key, *(key_of(ref.kb_name, ref.path) for ref in linked if exclude_linked)]
    meaningful = dict.fromkeys(tokens(" ".join([entry.title, *entry.tags])))
    terms = [Term((word,)) for word in meaningful if word not in STOP_WORDS and word != "s"][:40]
    lookup_in = partial(
        Lookup,
        node=Group("ANY", tuple(terms)),
        filters=replace(filters, without=without),
        languages=_languages(catalog, filters),
    )
    passages: _Passages | None = None
    if ranker and ranker.usable:
        vector = ranker.vector_of(entry)
        passages = partial(ranker.passages, vector=vector)
        found = catalog.searching(lambda parts: ranker.neighbors(lookup_in(parts), vector, limit))
    else:
        found = catalog.searching(lambda parts: lookup_in(parts).best(limit))
    return Results(_hits(catalog, list(found.scores)[:limit], found, terms, passages), found.total)


def _by_meaning(
    catalog: Catalog, lookup: Lookup, ranker: Ranker, vector: Vector, depth: int, may_guess: bool
) -> Matches:
    if ranker.mode == "semantic":
        return ranker.by_meaning(lookup, vector, depth)
    depth = max(depth, ranker.pool)
    found = lookup.best(depth)
    if may_guess and not found.total:
        lookup, found = _spelt_nearly(lookup, depth)
    return ranker.by_both(lookup, found, vector, partial(_openings, catalog))


def _openings(catalog: Catalog, keys: Sequence[int]) -> list[str]:
    return [
        stem_words(f"{entry.title} {entry.body[:_OPENING]}", _language(catalog, entry))
        for entry in catalog.entries(keys, bodies=True)
    ]


def _language(catalog: Catalog, entry: Entry) -> str:
    return catalog.kbs[entry.kb_name].conventions.language


def _languages(catalog: Catalog, filters: Filters) -> dict[str, list[str]]:
    grouped: dict[str, list[str]] = {}
    for name in filters.kbs:
        grouped.setdefault(catalog.kbs[name].conventions.language, []).append(name)
    return grouped


def _spelt_nearly(lookup: Lookup, depth: int) -> tuple[Lookup, Matches]:
    # Words that are spelt right, and only filtered out, must not turn into other words.
    if replace(lookup, filters=Filters(lookup.filters.kbs)).best(1).total:
        return lookup, Matches()
    lookup = replace(lookup, fuzzy=True)
    if (found := lookup.best(depth)).total:
        current_call().warn("Nothing holds these words, so words that are spelt nearly so were looked for.")
    return lookup, found


def _hits(
    catalog: Catalog,
    keys: Sequence[int],
    found: Matches,
    terms: Sequence[Term],
    passages: _Passages | None,
) -> list[Hit]:
    highlighter_for = cache(partial(Highlighter, terms))

    def hit(entry: Entry, body: StoredBody) -> Hit:
        highlighter = highlighter_for(_language(catalog, entry))
        if passages and len(body.text) and (nearest := passages(entry)):
            return _hit_by_meaning(entry, body, found, highlighter, nearest)
        return _hit(entry, body, found.scores[entry.key], highlighter)

    return catalog.with_bodies(keys, hit)


def _hit(entry: Entry, body: StoredBody, score: float, highlighter: Highlighter) -> Hit:
    place, held = highlighter.best_place(body.text)
    if held:
        return Hit(entry, score, highlighter.snippet(body.text, place), section=body.section_at(place))
    if in_field := _in_a_field(entry, highlighter):
        return Hit(entry, score, in_field)
    if len(body.text):
        return Hit(entry, score, highlighter.snippet(body.text, 0))
    return Hit(entry, score, highlighter.snippet(entry.text("summary").encode()))


def _hit_by_meaning(
    entry: Entry, body: StoredBody, found: Matches, highlighter: Highlighter, passages: list[tuple[int, int]]
) -> Hit:
    """`passages` are in order of nearness. The nearest is shown, unless the words asked for are elsewhere."""
    score, text = found.scores[entry.key], body.text[:]
    whole = text.decode()
    start, end = (len(whole[:each].encode()) for each in passages[0])
    place, held = highlighter.best_place(text, start, end)
    elsewhere, held_elsewhere = highlighter.best_place(text) if found.tiers.get(entry.key) else (0, 0)
    if held_elsewhere > held:
        character = len(text[:elsewhere].decode())
        holding = next((each for each in passages if each[0] <= character < each[1]), None)
        return Hit(entry, score, highlighter.snippet(text, elsewhere), holding, body.section_at(elsewhere))
    if not held and (in_field := _in_a_field(entry, highlighter)):
        return Hit(entry, score, in_field, passages[0])
    return Hit(entry, score, highlighter.snippet(text, place, start), passages[0], body.section_at(place))


def _in_a_field(entry: Entry, highlighter: Highlighter) -> str:
    """A snippet of the field that holds most of the words. A title that holds as many explains the hit itself."""
    texts = [(name, text.encode()) for name, text in field_texts(entry)]
    place, held = highlighter.best_place(b"\n".join(text for _, text in texts))
    for name, text in texts if held > highlighter.best_place(entry.title.encode())[1] else ():
        if place < len(text):
            return f"{name}: {highlighter.snippet(text, place)}"
        place -= len(text) + 1
    return ""
