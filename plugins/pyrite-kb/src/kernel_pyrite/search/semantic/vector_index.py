"""The vectors of the entries being served, in memory at one byte a dimension."""

import threading
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kernel_pyrite.index.generation import Generation
from kernel_pyrite.index.synchronizer import IndexSynchronizer
from kernel_pyrite.search.semantic.cache import Cache, Sheet
from kernel_pyrite.search.semantic.model import Vector, unit
from kernel_pyrite.search.semantic.passages import content_of

Places = NDArray[np.int64]
_SHEETS_AT_ONCE = 500
_MASKS_KEPT = 32


def packed(vector: Vector) -> bytes:
    return bytes(np.rint(vector * (127 / (np.abs(vector).max() or 1))).astype(np.int8).data)


class Listed(NamedTuple):
    key: int
    kb_name: str
    content: int


class Placed(NamedTuple):
    """Where an entry's vectors are among the rows."""

    complete: bool
    centre: int
    """The row of the mean of its passages."""
    passages: Places
    """The start, end and row of each."""


@dataclass(frozen=True)
class Snapshot:
    """It never changes, so a search needs no lock. Arrays of scores have one item for each of `keys`."""

    generation: object
    """Differs after any change to an entry."""
    entries: Sequence[Listed]
    """All of them, the last changed first."""
    placed: Mapping[int, Placed]
    """By content, those with at least one vector."""
    rows: NDArray[np.int8]
    scales: Vector
    _masks: dict[Hashable, NDArray[np.bool_]] = field(default_factory=dict)

    @cached_property
    def lacking(self) -> list[Listed]:
        """The entries with no vector come first."""
        begun = [each for each in self.entries if each.content in self.placed]
        without_vectors = [each for each in self.entries if each.content not in self.placed]
        return without_vectors + [each for each in begun if not self.placed[each.content].complete]

    @cached_property
    def contents(self) -> dict[int, int]:
        return {each.key: each.content for each in self.entries if each.content in self.placed}

    @cached_property
    def keys(self) -> Places:
        return np.fromiter(self.contents, np.int64)

    @cached_property
    def places(self) -> dict[int, int]:
        return {key: place for place, key in enumerate(self.contents)}

    @cached_property
    def _layout(self) -> tuple[Places, Places, Places]:
        """Each entry's centre, every passage's row, and where each entry's begin among those."""
        placed = [self.placed[content] for content in self.contents.values()]
        passages = np.concatenate([each.passages[:, 2] for each in placed])
        starts = np.cumsum([0, *(len(each.passages) for each in placed[:-1])])
        return np.array([each.centre for each in placed]), passages, starts

    @cached_property
    def _counts(self) -> Counter[str]:
        return Counter(each.kb_name for each in self.entries)

    def coverage(self, kb_names: Collection[str]) -> dict[str, int]:
        total = sum(self._counts[name] for name in kb_names)
        lacking = [each.content in self.placed for each in self.lacking if each.kb_name in kb_names]
        return {"entries": total, "begun": total - lacking.count(False), "complete": total - len(lacking)}

    def among(self, name: Hashable, keys: Callable[[], list[int]]) -> NDArray[np.bool_]:
        """Which entries are among `keys()`. The answer is kept under `name`, since searches repeat their filters."""
        if (mask := self._masks.get(name)) is None:
            if len(self._masks) > _MASKS_KEPT:
                self._masks.clear()
            mask = self._masks[name] = np.isin(self.keys, np.array(keys(), np.int64))
        return mask

    def centre(self, key: int) -> Vector:
        return unit(self.rows[self.placed[self.contents[key]].centre].astype(np.float32))

    def likeness(self, vector: Vector, places: list[int] | None = None) -> Vector:
        """The cosine of `vector` and each entry as a whole, or those at `places`."""
        centres = self._layout[0]
        return self.cosines(vector, centres if places is None else centres[places])

    def nearness(self, vector: Vector) -> tuple[Vector, Vector]:
        """The cosine of `vector` and each entry's nearest passage, and each entry as a whole."""
        centres, passages, starts = self._layout
        cosines = self.cosines(vector, slice(None))
        return np.maximum.reduceat(cosines[passages], starts), cosines[centres]

    def cosines(self, vector: Vector, rows: Places | slice) -> Vector:
        # einsum widens the bytes a few at a time, and starts no threads.
        cosines: Vector = np.einsum("ij,j->i", self.rows[rows], vector) * self.scales[rows]
        return cosines


class VectorIndex:
    def __init__(self, index: IndexSynchronizer, cache: Cache, width: int) -> None:
        self._index, self._cache, self._lock = index, cache, threading.Lock()
        self._rows, self._scales = np.empty((0, width), np.int8), np.empty(0, np.float32)
        self._used = self._newest = 0
        self._row_of: dict[int, int] = {}
        self._snapshot = Snapshot(None, [], {}, self._rows, self._scales)

    @property
    def latest(self) -> Snapshot:
        """What `current` last gave, without a wait. It may be behind the catalog."""
        return self._snapshot

    def current(self) -> Snapshot:
        """Takes in what has changed in the catalog, and what any process has embedded."""
        with self._lock:
            was, generation = self._snapshot, self._index.use(Generation.version)
            same = generation == was.generation
            if same and not was.lacking:
                return was
            if (newest := self._cache.newest()) == self._newest and same:
                return was
            entries = was.entries if same else self._index.use(_listed)
            placed = {
                each.content: was.placed[each.content] for each in entries if each.content in was.placed
            }
            wanted = [e.content for e in entries if e.content not in placed or not placed[e.content].complete]
            for start in range(0, len(wanted), _SHEETS_AT_ONCE):
                sheets = self._cache.sheets(wanted[start : start + _SHEETS_AT_ONCE], self._newest * same)
                placed |= self._place(sheets)
            rows, scales = self._rows[: self._used], self._scales[: self._used]
            self._snapshot, self._newest = Snapshot(generation, entries, placed, rows, scales), newest
            return self._snapshot

    def _place(self, sheets: Sequence[Sheet]) -> dict[int, Placed]:
        if not sheets:
            return {}
        digests = {digest for sheet in sheets for *_, digest in sheet.passages if digest not in self._row_of}
        vectors = self._cache.vectors(digests, self._rows.shape[1])
        self._row_of.update(zip(vectors, self._append(list(vectors.values())), strict=True))
        tables = [
            np.array([(start, end, self._row_of[digest]) for start, end, digest in sheet.passages])
            for sheet in sheets
        ]
        centres = self._append([packed(self._scales[each[:, 2]] @ self._rows[each[:, 2]]) for each in tables])
        return {s.content: Placed(s.complete, c, t) for s, c, t in zip(sheets, centres, tables, strict=True)}

    def _append(self, vectors: Sequence[bytes]) -> range:
        """Rows are only ever added, so that older snapshots stay true."""
        width = self._rows.shape[1]
        start, end = self._used, self._used + len(vectors)
        if end > len(self._rows):
            rows, scales = np.empty((2 * end, width), np.int8), np.empty(2 * end, np.float32)
            rows[:start], scales[:start] = self._rows[:start], self._scales[:start]
            self._rows, self._scales = rows, scales
        added = self._rows[start:end] = np.frombuffer(b"".join(vectors), np.int8).reshape(-1, width)
        self._scales[start:end] = np.maximum(np.einsum("ij,ij->i", added, added, dtype=np.float32), 1) ** -0.5
        self._used = end
        return range(start, end)


def _listed(generation: Generation) -> list[Listed]:
    rows = generation.recent_first()
    return [Listed(key, kb_name, content_of(version, title)) for key, kb_name, version, title in rows]
