"""One query put to the full text, and the further questions that ranking by meaning asks about it."""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

from tantivy import Occur, Order, Query, Searcher

from kernel.kit.fulltext import Hits, all_of, any_of, best, stem, tokens
from kernel.kit.text import STOP_WORDS
from kernel_pyrite.index.documents import FIELDS
from kernel_pyrite.index.fields import ALL
from kernel_pyrite.index.recent import Part
from kernel_pyrite.search.keyword import Builder, Filters, Matches, facet_query, filter_query
from kernel_pyrite.search.query import Group, Node, is_plain, required

_TIER = 4096.0
"""Above any BM25 score. An entry gains it for holding every word, for having the query as a name, and as its title."""
_MOST_WORDS = 30


@dataclass(frozen=True)
class Lookup:
    """With no `node`, everything that passes the filters matches."""

    parts: Sequence[Part]
    node: Node | None
    filters: Filters
    languages: Mapping[str, Sequence[str]]
    title: str = ""
    fuzzy: bool = False

    def best(self, limit: int, among: Sequence[int] | None = None) -> Matches:
        if among is not None and not among:
            return Matches()
        within = [self._allowed, *([] if among is None else [FIELDS.among(among)])]
        several, complete = self.node.parts if is_plain(self.node) and self.node.parts[1:] else (), None
        every = Group("AND", several)

        def ranked(builder: Builder) -> Query:
            clauses = [(Occur.Must, query) for query in (_built(builder, self.node), *within)]
            if several:
                clauses.append((Occur.Should, Query.const_score_query(builder.build(every), _TIER)))
                clauses.append((Occur.Should, builder.together(several)))
            return Query.boolean_query([*clauses, *((Occur.Should, query) for query in self._naming)])

        scores, total = self._best(ranked, limit)
        if several:  # those with every word come first, so a page that goes past them has counted them
            complete = sum(score >= _TIER for score in scores.values())
        if complete == limit < total:
            complete = self._best(lambda builder: all_of(builder.build(every), *within), 1).total
        # A word that is only spelt nearly so is too weak a sign to outrank an entry's meaning.
        tiers = (
            {} if self.fuzzy else {key: int(score // _TIER) + (not several) for key, score in scores.items()}
        )
        bare = {key: score % _TIER for key, score in scores.items()}
        return Matches(bare, total, None if complete == total else complete, tiers)

    def titled(self) -> list[int]:
        """The entries whose title, alias or id is the query, in that order."""
        named = [any_of(*self._naming), self._allowed]
        return list(self._best(lambda builder: all_of(*named, self._required(builder))).scores)

    @property
    def restriction(self) -> Hashable:
        """Equal for two lookups whose `allowed_keys` are."""
        only = frozenset(self.filters.only.listed), self.filters.only.all_but
        return repr((replace(self.filters, without=(), only=ALL), required(self.node), self.languages)), only

    def allowed_keys(self) -> list[int]:
        """Every entry that the filters, quotes and operators let through. `filters.without` is not applied."""
        allowed = filter_query(replace(self.filters, without=()))
        return list(self._best(lambda builder: all_of(allowed, self._required(builder))).scores)

    def like(self, texts: Sequence[str], among: Sequence[int]) -> dict[int, float]:
        """BM25 for the most distinctive words of `texts`. The first text counts most."""
        weights: dict[str, float] = {}
        stopped = set(map(stem, STOP_WORDS))
        for rank, text in enumerate(texts, 1):
            counts = Counter(term for term in map(stem, tokens(text)) if term not in stopped)
            worth = {term: count * self._rarity(term) for term, count in counts.items()}
            meaningful = sorted(filter(worth.__getitem__, worth), key=lambda t: -worth[t])[:_MOST_WORDS]
            share = 1 / (rank * sum(counts[term] for term in meaningful) or 1)
            for term in meaningful:
                weights[term] = weights.get(term, 0) + counts[term] * share

        def alike(builder: Builder) -> Query:
            weight = builder.part.weight
            terms = [FIELDS.term("text", term, own * weight("text", [term])) for term, own in weights.items()]
            return all_of(any_of(*terms), FIELDS.among(among))

        return self._in_all_parts(alike, len(among)).scores

    def _best(self, build: Callable[[Builder], Query], limit: int | None = None) -> Hits:
        if not self.filters.is_applied_afterwards:
            return self._in_all_parts(build, limit)
        scores = self._in_all_parts(build, None).scores
        kept = self.filters.only.among(scores)
        return Hits({key: scores[key] for key in islice(filter(kept.__contains__, scores), limit)}, len(kept))

    def _in_all_parts(self, build: Callable[[Builder], Query], limit: int | None) -> Hits:
        choose = best if self.node else _first_by_key
        found = [
            choose(part.searcher, part.current(build(self._builder(part))), limit) for part in self.parts
        ]
        if len(found) == 1:
            return found[0]
        merged = sorted((-score, key) for each in found for key, score in each.scores.items())
        return Hits({key: -score for score, key in merged[:limit]}, sum(each.total for each in found))

    def _rarity(self, term: str) -> float:
        """0 for a word of one entry alone, which leads to no other."""
        holders = sum(part.searcher.doc_freq("text", term) for part in self.parts)
        return math.log(1 + self.parts[0].searcher.num_docs / holders) if holders > 1 else 0

    @cached_property
    def _naming(self) -> list[Query]:
        kinds = ("name", "title") if self.title else ()
        return [Query.const_score_query(facet_query(kind, self.title), _TIER) for kind in kinds]

    @cached_property
    def _allowed(self) -> Query:
        return filter_query(self.filters)

    def _builder(self, part: Part) -> Builder:
        return Builder(part, self._allowed, self.fuzzy, self.languages)

    def _required(self, builder: Builder) -> Query:
        return Query.const_score_query(_built(builder, required(self.node)), 0)


def _first_by_key(searcher: Searcher, query: Query, limit: int | None) -> Hits:
    """With no words to rank by, all matches tie, and `best` would fetch them all."""
    most = min(limit or searcher.num_docs, searcher.num_docs) or 1
    result = searcher.search(query, most, order_by_field="key", order=Order.Asc)
    return Hits({key: 0.0 for key, _ in result.hits}, result.count)  # type: ignore[attr-defined]


def _built(builder: Builder, node: Node | None) -> Query:
    return builder.build(node) if node else Query.all_query()
