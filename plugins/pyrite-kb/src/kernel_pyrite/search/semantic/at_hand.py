"""Meaning for `search_all` and the brief, which use what is in memory and wait for nothing."""

from __future__ import annotations

import threading
import time
from collections.abc import Collection
from dataclasses import dataclass
from typing import TYPE_CHECKING

from kernel import Context, KernelError, current_call
from kernel.kit.caches import Damaged
from kernel_pyrite.index.generation import Generation
from kernel_pyrite.index.synchronizer import IndexSynchronizer
from kernel_pyrite.search.semantic.cache import Cache, embedded_models
from kernel_pyrite.search.semantic.passages import content_of
from kernel_pyrite.search.semantic.service import SETTLE_SECONDS, SemanticSearch, missing_packages

if TYPE_CHECKING:
    from kernel_pyrite.search.semantic.ranking import Ranker

_LOOK_AGAIN_SECONDS = 5
_LOADING = "The model is still loading. Call again, or use kb_search."


@dataclass(frozen=True)
class Meaning:
    ranker: Ranker | None = None
    shortfall: str = ""
    """Why another call may find more. It is empty for a project that does without vectors."""

    def warn(self) -> None:
        """For a caller whose words were not found. Anyone else has an answer, and is spared the tokens."""
        if self.shortfall:
            lead = "Not every entry was" if self.ranker else "No entry was"
            current_call().warn(f"{lead} matched by meaning. {self.shortfall}")


class MeaningAtHand:
    """The model is loaded in the background, and only for a project that has vectors. Nothing is downloaded."""

    def __init__(self, context: Context, index: IndexSynchronizer, semantic: SemanticSearch) -> None:
        self._context, self._index, self._semantic = context, index, semantic
        self._is_wanted = context.settings.search_mode != "keyword" and not context.is_hurried
        self._lock = threading.Lock()
        self._thread: threading.Thread | None = None
        self._next_look = 0.0
        self._shortfall = ""

    def prepare(self) -> None:
        """Also when the pack opens, since a brief is often the first call."""
        with self._lock:
            is_running = self._thread and self._thread.is_alive()
            if not self._is_wanted or is_running or time.monotonic() < self._next_look:
                return
            if embedded_models(self._context.cache_dir) and not missing_packages():
                self._shortfall = self._shortfall if self._thread else _LOADING
                self._thread = self._context.spawn(self._load, name="load the model")

    def now(self, kb_names: Collection[str]) -> Meaning:
        if not (self._is_wanted and kb_names):
            return Meaning()
        embedder = self._semantic.embedder
        if not embedder or (snapshot := embedder.vectors.latest).generation is None:
            self.prepare()
            return Meaning(None, self._shortfall)
        from kernel_pyrite.search.semantic.ranking import Ranker

        generation = self._index.use(Generation.version)
        is_behind = generation != snapshot.generation
        failure = self._semantic.catch_up_later() if is_behind or snapshot.lacking else None
        ranker = Ranker(embedder.model, snapshot, "hybrid", snapshot.coverage(kb_names), generation)
        shortfall = "The latest changes are being embedded." if is_behind else ""
        if ranker.coverage["complete"] < ranker.coverage["entries"]:
            shortfall = "{complete:,} of {entries:,} are embedded whole so far.".format(**ranker.coverage)
        return Meaning(ranker if ranker.usable else None, str(failure or shortfall))

    def _load(self) -> None:
        shortfall = ""
        try:
            if self._has_vectors():
                self._shortfall = self._shortfall or _LOADING
                current_call().sleep(SETTLE_SECONDS)
                self._semantic.load()
        except Damaged:
            pass  # the damaged vectors are gone, and the next kb_search makes them again
        except KernelError as error:
            shortfall = str(error)
        self._shortfall, self._next_look = shortfall, time.monotonic() + _LOOK_AGAIN_SECONDS

    def _has_vectors(self) -> bool:
        """Projects share the vectors' files, so it takes a look inside."""
        rows, folder = self._index.use(Generation.recent_first), self._context.cache_dir
        contents = [content_of(version, title) for *_, version, title in rows]
        return any(Cache(folder, digest).holds_any(contents) for digest in embedded_models(folder))
