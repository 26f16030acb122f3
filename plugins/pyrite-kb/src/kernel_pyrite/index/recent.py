"""The entries that the full text on disk has yet to take in, in a small index in memory.

A commit on disk syncs some twenty files, and every eighth one merges the index. So a search asks both indexes instead.
BM25 depends on how rare a word is and on how long the average text is, so the small index borrows both from the large.
"""

import math
import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

from tantivy import Query, Searcher

from kernel.kit.fulltext import Document, FullText, excluding
from kernel_pyrite.index.documents import FIELDS, LENGTHS

_MOST_WAITING, _WAITING_SHARE = 200, 0.1
_MOST_BLANKS = 2000


def most_waiting(on_disk: Searcher) -> float:
    """How many changes may wait for a commit. More would slow each search, or shift a small index's counts."""
    return min(_WAITING_SHARE * (on_disk.num_docs or 1), _MOST_WAITING)


@dataclass(frozen=True)
class Part:
    """One index to search. Of each entry, only one part has the current text."""

    searcher: Searcher
    current: Callable[[Query], Query] = lambda query: query
    """Keeps a query to the current texts."""
    model: Searcher | None = None
    """The index by whose counts of words this one's matches are scored, if not by its own."""

    def weight(self, field: str, stems: Sequence[str]) -> float:
        """What to multiply the score of these adjacent words by."""
        if not (self.model and stems):
            return 1
        return _rarity(self.model, field, stems) / _rarity(self.searcher, field, stems)


class Recent:
    """It starts anew once the disk has taken in what it holds. Until then it only grows."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self._index: FullText | None = None
        self._first = self._last = 0
        self._averages: dict[str, float] = {}
        self._held_back: dict[int, Document] = {}
        """By key, those that no search has needed yet. Even in memory, a commit takes as long as a search."""

    def parts(
        self,
        on_disk: Searcher,
        pending: Sequence[tuple[int, int]],
        read: Callable[[Sequence[int]], Iterable[Document]],
        sought: Collection[str],
    ) -> list[Part]:
        """`pending` has each change's number and key, in order. Hold `lock` from before reading it.

        `sought` are terms of which every match holds one, if the caller knows any such.
        """
        if not pending or self._first != pending[0][0]:
            self.clear()
        if not pending:
            return [Part(on_disk)]
        latest = {key: number for number, key in pending}
        if new := [key for key, number in latest.items() if number > self._last]:
            fresh: dict[int, Document] = {
                key: (key, {**values, "change": [latest[key]]}) for key, values in read(new)
            }
            kept = self._held_back.keys() - new
            self._held_back = {key: self._held_back[key] for key in kept} | fresh
            self._first, self._last = pending[0][0], pending[-1][0]
        if any(not sought or _may_hold(each, sought) for each in self._held_back.values()):
            self._commit(on_disk)
        earlier = [number for number, key in pending if number != latest[key]]
        outdated, replaced = [FIELDS.among(latest)], [FIELDS.among(earlier, "change")] if earlier else []
        parts = [Part(on_disk, lambda query: excluding(query, outdated))]
        if self._index:
            with self._index.searching() as in_memory:
                parts.append(Part(in_memory, lambda query: excluding(query, replaced), on_disk))
        return parts

    def clear(self) -> None:
        self._index, self._held_back, self._first, self._last = None, {}, 0, 0

    def _commit(self, on_disk: Searcher) -> None:
        if not self._index:
            self._index, self._averages = FullText(FIELDS, keeps_writer=True), _averages(on_disk)
        self._index.replace([], [*self._padded(self._held_back.values())], len(self._held_back))
        self._held_back = {}

    def _padded(self, documents: Iterable[Document]) -> Iterator[Document]:
        """Each document, then blanks that no search finds and that bring its lengths to the averages."""
        for key, values in documents:
            lengths = {field: sum(map(int, values[name])) for field, name in LENGTHS.items()}
            needed = max(math.ceil(lengths[field] / mean) for field, mean in self._averages.items())
            count = 1 + min(needed, _MOST_BLANKS)
            yield key, values
            missing = {field: round(count * mean) - lengths[field] for field, mean in self._averages.items()}
            yield 0, {field: ["_ " * words] for field, words in missing.items()}
            yield from [(0, {})] * (count - 2)


def _may_hold(document: Document, terms: Collection[str]) -> bool:
    _, values = document
    text = " ".join(map(str, (*values["text"], *values["words"])))
    return any(term in text for term in terms)


def _averages(searcher: Searcher) -> dict[str, float]:
    asked = {field: {"avg": {"field": name}} for field, name in LENGTHS.items()}
    found = searcher.aggregate(Query.all_query(), asked)
    return {field: max(found[field]["value"] or 0, 1) for field in LENGTHS}


def _rarity(searcher: Searcher, field: str, stems: Sequence[str]) -> float:
    """BM25's inverse document frequency. That of a phrase is the sum of its words'."""
    holders = [searcher.doc_freq(field, stem) for stem in stems]
    return sum(math.log(1 + (max(searcher.num_docs - each, 0) + 0.5) / (each + 0.5)) for each in holders)
