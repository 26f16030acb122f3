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
from kernel_pyrite.index.recent import Part
from kernel_pyrite.model.entry import Entry, key_of
from kernel_pyrite.model.errors import QueryTooLong
from kernel_pyrite.search.keyword import Filters, Matches, may_be_misspelt, sought_terms
from kernel_pyrite.search.lookup import Lookup
from kernel_pyrite.search.query import Group, Term, is_plain, meant, parse, wanted_terms
from kernel_pyrite.search.snippets import Highlighter

if TYPE_CHECKING:
    from kernel_pyrite.search.semantic.ranking import Ranker

MAX_QUERY = 1000
_OPENING = 1500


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
    terms, sense = list(wanted_terms(node)) if node else [], meant(query, node)
    languages = _languages(catalog, filters)
    may_guess = fuzzy and is_plain(node) and any(map(may_be_misspelt, terms))
    by_meaning = (ranker, ranker.model.embed(sense)) if ranker and sense and ranker.usable else None

    def openings(keys: Sequence[int]) -> list[str]:
        leaders = catalog.entries(keys, bodies=True)
        return [
            stem_words(f"{each.title} {each.body[:_OPENING]}", _language(catalog, each)) for each in leaders
        ]

    def rank(parts: Sequence[Part]) -> Matches:
        lookup = Lookup(parts, node, filters, languages, query)
        if by_meaning and by_meaning[0].mode == "semantic":
            return by_meaning[0].by_meaning(lookup, by_meaning[1], offset + limit)
        depth = max(offset + limit, by_meaning[0].pool if by_meaning else 0)
        found = lookup.best(depth)
        if may_guess and not found.total:
            lookup, found = _spelt_nearly(lookup, depth)
        if by_meaning:
            return by_meaning[0].by_both(lookup, found, by_meaning[1], openings)
        return found

    def passages(entry: Entry) -> list[tuple[int, int]]:
        return by_meaning[0].passages(entry, by_meaning[1]) if by_meaning else []

    def rank_as_typed(parts: Sequence[Part]) -> Matches:
        return Lookup(parts, node, filters, languages, query).best(offset + limit)

    # The usual search needs only those recent changes that hold its words. A guess at a misspelling needs all.
    sought = () if by_meaning else sought_terms(node, languages)
    found = catalog.searching(rank_as_typed, sought) if sought else Matches()
    if not sought or (may_guess and not found.total):
        found = catalog.searching(rank)
    hits = _hits(catalog, list(found.scores)[offset : offset + limit], found, terms, passages)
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
    by_meaning = (ranker, ranker.vector_of(entry)) if ranker and ranker.usable else None

    def rank(parts: Sequence[Part]) -> Matches:
        wanted = Group("ANY", tuple(terms))
        lookup = Lookup(parts, wanted, replace(filters, without=without), _languages(catalog, filters))
        return by_meaning[0].neighbors(lookup, by_meaning[1], limit) if by_meaning else lookup.best(limit)

    def passages(other: Entry) -> list[tuple[int, int]]:
        return by_meaning[0].passages(other, by_meaning[1]) if by_meaning else []

    found = catalog.searching(rank)
    return Results(_hits(catalog, list(found.scores)[:limit], found, terms, passages), found.total)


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
    passages: Callable[[Entry], list[tuple[int, int]]],
) -> list[Hit]:
    highlighter_for = cache(partial(Highlighter, terms))

    def hit(entry: Entry, body: StoredBody) -> Hit:
        highlighter = highlighter_for(_language(catalog, entry))
        if len(body.text) and (nearest := passages(entry)):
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
