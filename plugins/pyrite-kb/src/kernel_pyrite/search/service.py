"""Searches as the tools ask for them: by typed words, and by likeness to an entry."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from tantivy import Searcher

from kernel import ValidationFailed, current_call
from kernel.kit.fulltext import tokens
from kernel.kit.text import STOP_WORDS
from kernel_pyrite.index.catalog import Catalog
from kernel_pyrite.index.link_graph import backlinks, outlinks
from kernel_pyrite.model.entry import Entry, key_of
from kernel_pyrite.model.errors import QueryTooLong
from kernel_pyrite.search.keyword import Filters, Matches, may_be_misspelt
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
    by_meaning = (ranker, ranker.model.embed(sense)) if ranker and sense and ranker.usable else None

    def openings(keys: Sequence[int]) -> list[str]:
        return [f"{entry.title} {entry.body[:_OPENING]}" for entry in catalog.entries(keys, bodies=True)]

    def rank(searcher: Searcher) -> Matches:
        lookup = Lookup(searcher, node, filters, query)
        if by_meaning and by_meaning[0].mode == "semantic":
            return by_meaning[0].by_meaning(lookup, by_meaning[1], offset + limit)
        depth = max(offset + limit, by_meaning[0].pool if by_meaning else 0)
        found = lookup.best(depth)
        if fuzzy and not found.total and is_plain(node) and any(map(may_be_misspelt, terms)):
            lookup, found = _spelt_nearly(lookup, depth)
        if by_meaning:
            return by_meaning[0].by_both(lookup, found, by_meaning[1], openings)
        return found

    found, highlighter, hits = catalog.searching(rank), Highlighter(terms), []
    for entry in catalog.entries(list(found.scores)[offset : offset + limit], bodies=True):
        passages = by_meaning[0].passages(entry, by_meaning[1]) if by_meaning else []
        hits.append(_hit(entry, found, highlighter, passages))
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

    def rank(searcher: Searcher) -> Matches:
        lookup = Lookup(searcher, Group("ANY", tuple(terms)), replace(filters, without=without))
        return by_meaning[0].neighbors(lookup, by_meaning[1], limit) if by_meaning else lookup.best(limit)

    found, highlighter, hits = catalog.searching(rank), Highlighter(terms), []
    for other in catalog.entries(list(found.scores)[:limit], bodies=True):
        passages = by_meaning[0].passages(other, by_meaning[1]) if by_meaning else []
        hits.append(_hit(other, found, highlighter, passages))
    return Results(hits, found.total)


def _spelt_nearly(lookup: Lookup, depth: int) -> tuple[Lookup, Matches]:
    # Words that are spelt right, and only filtered out, must not turn into other words.
    if replace(lookup, filters=Filters(lookup.filters.kbs)).best(1).total:
        return lookup, Matches()
    lookup = replace(lookup, fuzzy=True)
    if (found := lookup.best(depth)).total:
        current_call().warn("Nothing holds these words, so words that are spelt nearly so were looked for.")
    return lookup, found


def _hit(entry: Entry, found: Matches, highlighter: Highlighter, passages: list[tuple[int, int]]) -> Hit:
    """`passages` are in order of nearness. The nearest is shown, unless the words asked for are elsewhere."""
    body, score = entry.body, found.scores[entry.key]
    if not passages or not body:
        return Hit(entry, score, highlighter.snippet(body or entry.text("summary")))
    start, end = passages[0]
    place, held = highlighter.best_place(body, start, end)
    if found.tiers.get(entry.key) and (anywhere := highlighter.best_place(body))[1] > held:
        place = anywhere[0]
        holding = next((each for each in passages if each[0] <= place < each[1]), None)
        return Hit(entry, score, highlighter.snippet(body, place), holding)
    return Hit(entry, score, highlighter.snippet(body, place, start), (start, end))
