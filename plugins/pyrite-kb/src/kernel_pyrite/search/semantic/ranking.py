"""Rank by meaning, or by meaning and keywords together. docs/guides/search.md gives the reason for each step."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import median
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from kernel_pyrite.model.entry import Entry
from kernel_pyrite.search.keyword import Matches
from kernel_pyrite.search.lookup import Lookup
from kernel_pyrite.search.semantic.model import Model, Vector, unit
from kernel_pyrite.search.semantic.passages import content_of, passages
from kernel_pyrite.search.semantic.vector_index import Snapshot

POOL = 100
"""How many of the best entries by each measure are ranked by both."""
LEAST_COSINE = {"semantic": 0.1, "hybrid": 0.25}
"""Below this, an entry is no result by its meaning alone."""
_MEANING, _KEYWORDS, _LEADERS_WORDS, _LEADERS_MEANING = 0.45, 0.55, 1.0, 0.4
_LEADERS = 4
_NEIGHBOR_KEYWORDS = 0.25
_Scores = Mapping[int, float]


@dataclass(frozen=True)
class Ranker:
    model: Model
    snapshot: Snapshot
    mode: str
    coverage: dict[str, int]
    generation: object
    """The catalog's, which may be ahead of the snapshot's."""
    pool: ClassVar[int] = POOL

    @property
    def usable(self) -> bool:
        return self.coverage["begun"] > 0

    def by_meaning(self, lookup: Lookup, vector: Vector, depth: int) -> Matches:
        near, titled = self._near(lookup, *self._nearness(vector), depth), lookup.titled()
        ranked = dict.fromkeys(titled, 1.0) | {key: near.best[key] for key in near.best if key not in titled}
        return Matches(ranked, near.count + sum(not near.passed(key) for key in titled))

    def by_both(
        self, lookup: Lookup, found: Matches, vector: Vector, openings: Callable[[Sequence[int]], list[str]]
    ) -> Matches:
        """`found` holds at least the first `POOL` keyword matches. Beyond that, its depth changes no order."""
        near = self._near(lookup, *self._nearness(vector), POOL)
        found, pool = _pooled(lookup, found, near)
        by_words = {key: found.scores.get(key, 0) for key in pool}
        scores = _blend((_MEANING, _filled(near.of(pool), pool)), (_KEYWORDS, by_words))
        if leaders := _ordered(scores, found)[:_LEADERS]:
            alike = _filled(self._like_leaders(leaders, pool), pool)
            worded = dict.fromkeys(pool, 0.0) | lookup.like(openings(leaders), pool)
            more = _blend((_LEADERS_MEANING, alike), (_LEADERS_WORDS, worded))
            scores = {key: score + more[key] for key, score in scores.items()}
        return _merged(scores, found)

    def neighbors(self, lookup: Lookup, vector: Vector, depth: int) -> Matches:
        """Scores are cosines, or mostly so, which lets those of different entries be compared."""
        likeness = self.snapshot.likeness(vector)
        near = self._near(lookup, likeness, likeness, POOL if self.mode == "hybrid" else depth)
        if self.mode == "semantic":
            return Matches(near.best, near.count)
        found, pool = _pooled(lookup, lookup.best(max(POOL, depth)), near)
        meaning, most = _filled(near.of(pool), pool), max(found.scores.values(), default=0) or 1
        share = _NEIGHBOR_KEYWORDS
        scores = {key: (1 - share) * meaning[key] + share * found.scores.get(key, 0) / most for key in pool}
        return _merged(scores, Matches(found.scores, found.total))

    def nearest(self, text: str, kb_names: Collection[str], most: int) -> dict[int, float]:
        """The entries that are most about a text, with their scores. No word or sign in it is an operator."""
        snapshot = self.snapshot
        allowed = snapshot.among(
            frozenset(kb_names), lambda: [each.key for each in snapshot.entries if each.kb_name in kb_names]
        )
        scores, places = self._nearness(self.model.embed(text))[0], np.flatnonzero(allowed)
        top = places[np.argsort(-scores[places], kind="stable")[:most]]
        return dict(zip(snapshot.keys[top].tolist(), scores[top].tolist(), strict=True))

    def scores(self, text: str, entries: Iterable[Entry]) -> dict[int, float]:
        """What `nearest` would give those of the entries that have vectors."""
        snapshot, vector, scores = self.snapshot, self.model.embed(text), {}
        for key in (each.key for each in entries if each.key in snapshot.contents):
            placed = snapshot.placed[snapshot.contents[key]]
            cosines = snapshot.cosines(vector, np.append(placed.passages[:, 2], placed.centre))
            scores[key] = float(cosines[:-1].max() + cosines[-1]) / 2
        return scores

    def vector_of(self, entry: Entry) -> Vector:
        if entry.key in self.snapshot.contents:
            return self.snapshot.centre(entry.key)
        return self.model.embed(next(passages(entry, self.model.count_tokens)).text)

    def passages(self, entry: Entry, vector: Vector) -> list[tuple[int, int]]:
        """Where the entry's embedded passages start and end, the nearest to `vector` first."""
        placed = self.snapshot.placed.get(content_of(entry.version, entry.title))
        if not placed:
            return []
        order = np.argsort(-self.snapshot.cosines(vector, placed.passages[:, 2]), kind="stable")
        return [(start, end) for start, end, _ in placed.passages[order].tolist()]

    def _nearness(self, vector: Vector) -> tuple[Vector, Vector]:
        """Each entry's score, and its nearest passage's cosine. Alone, that would favour long entries."""
        best, whole = self.snapshot.nearness(vector)
        return (best + whole) / 2, best

    def _near(self, lookup: Lookup, scores: Vector, cosines: Vector, most: int) -> "_Near":
        """The filters apply here, before the cut."""
        allowed = self.snapshot.among((lookup.restriction, repr(self.generation)), lookup.allowed_keys)
        passes = allowed & (cosines >= LEAST_COSINE[self.mode])
        passes[
            [self.snapshot.places[key] for key in lookup.filters.without if key in self.snapshot.places]
        ] = False
        places = np.flatnonzero(passes)
        top = places[np.argsort(-scores[places], kind="stable")[:most]]
        best = dict(zip(self.snapshot.keys[top].tolist(), scores[top].tolist(), strict=True))
        return _Near(best, len(places), self.snapshot.places, scores, passes)

    def _like_leaders(self, leaders: Sequence[int], pool: Sequence[int]) -> _Scores:
        snapshot = self.snapshot
        centres = [
            snapshot.centre(key) / rank for rank, key in enumerate(leaders, 1) if key in snapshot.places
        ]
        if not centres:
            return {}
        keys = [key for key in pool if key in snapshot.places]
        likeness = snapshot.likeness(unit(np.sum(centres, axis=0)), [snapshot.places[key] for key in keys])
        return dict(zip(keys, likeness.tolist(), strict=True))


@dataclass(frozen=True)
class _Near:
    best: dict[int, float]
    count: int
    """How many pass the filters and are near enough."""
    places: Mapping[int, int]
    scores: Vector
    passes: NDArray[np.bool_]

    def of(self, keys: Sequence[int]) -> _Scores:
        return {key: float(self.scores[self.places[key]]) for key in keys if key in self.places}

    def passed(self, key: int) -> bool:
        return key in self.places and bool(self.passes[self.places[key]])


def _pooled(lookup: Lookup, found: Matches, near: _Near) -> tuple[Matches, list[int]]:
    """`found` with what meaning adds to it, and the entries to rank by both measures."""
    pool = list(dict.fromkeys([*list(found.scores)[:POOL], *near.best]))
    unseen = [key for key in near.best if key not in found.scores]
    deeper = lookup.best(POOL, among=unseen) if found.total > len(found.scores) else Matches()
    added = len(unseen) - deeper.total
    complete = found.total if added and found.complete is None else found.complete
    return Matches(
        found.scores | deeper.scores, found.total + added, complete, found.tiers | deeper.tiers
    ), pool


def _filled(scores: _Scores, pool: Sequence[int]) -> _Scores:
    """An entry that is not embedded yet counts as middling, so that the order of embedding decides nothing."""
    middle = median(scores.values()) if scores else 0.0
    return {key: scores.get(key, middle) for key in pool}


def _blend(*measures: tuple[float, _Scores]) -> dict[int, float]:
    """A weighted sum, with each measure scaled so that its best is 1 and its hundredth is 0."""
    blended: dict[int, float] = {}
    for weight, scores in measures:
        ranked = sorted(scores.values(), reverse=True)
        low = ranked[POOL - 1] if len(ranked) >= POOL else 0
        for key, score in scores.items():
            blended[key] = blended.get(key, 0) + weight * (score - low) / max(ranked[0] - low, 0.01)
    return blended


def _ordered(scores: _Scores, found: Matches) -> list[int]:
    return sorted(scores, key=lambda key: (-found.tiers.get(key, 0), -scores[key], key))


def _merged(scores: _Scores, found: Matches) -> Matches:
    """Within each tier, the pool comes first and the other keyword matches follow in their own order."""
    keys = [*_ordered(scores, found), *(key for key in found.scores if key not in scores)]
    keys.sort(key=lambda key: -found.tiers.get(key, 0))
    return Matches({key: scores.get(key, 0) for key in keys}, found.total, found.complete, found.tiers)
