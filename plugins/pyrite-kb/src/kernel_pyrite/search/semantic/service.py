"""Whether a search can go by meaning right now. All that is slow happens in a thread that no search waits for."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Collection
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from kernel import Context, KernelError, NotConfigured, current_call
from kernel.kit.caches import Damaged
from kernel_pyrite.index.synchronizer import IndexSynchronizer
from kernel_pyrite.search.semantic.download import download, on_disk

if TYPE_CHECKING:
    from kernel_pyrite.search.semantic.embedder import Embedder
    from kernel_pyrite.search.semantic.ranking import Ranker
    from kernel_pyrite.search.semantic.vector_index import Snapshot

FEW_ENTRIES, WAIT_SECONDS = 50, 2.0
"""After a change to so few, a search waits this long at most, so that what was just written is found."""
RETRY_SECONDS = 60
SETTLE_SECONDS = 1.0
"""A command that searches once has exited by then, and so starts no download or load that it cannot use."""
_NEEDED = ("onnxruntime", "tokenizers", "numpy", "huggingface_hub")
_NOW = "A running server does that in the background, and `kernel kb embed` does it now."


class SemanticSearch:
    def __init__(self, context: Context, index: IndexSynchronizer) -> None:
        self._context, self._index = context, index
        self._name: str = context.settings.embedding_model
        self._chosen = context.origins["embedding_model"] != "default"
        self.embedder: Embedder | None = None
        """None until the model is loaded."""
        self._thread: threading.Thread | None = None
        self._lock, self._thread_lock = threading.RLock(), threading.Lock()
        self._failure: tuple[KernelError, float] | None = None
        self._waited_for: object = None
        self._deadline = 0.0

    def ranker(self, mode: str, kb_names: Collection[str]) -> Ranker | None:
        """None if the search has to go by keywords alone. The caller is then told why."""
        if mode == "keyword":
            return None
        try:
            if not (embedder := self._ready()):
                raise NotConfigured(f"The model {self._name} has yet to be downloaded.", suggestion=_NOW)
            snapshot = self._caught_up(embedder, kb_names)
        except KernelError as error:
            current_call().warn(f"These are keyword results, not {mode} ones. {error}")
            return None
        from kernel_pyrite.search.semantic.ranking import Ranker

        ranker = Ranker(embedder.model, snapshot, mode, snapshot.coverage(kb_names), snapshot.generation)
        if ranker.coverage["complete"] < ranker.coverage["entries"]:
            counts = "{complete:,} of {entries:,} entries are embedded whole, and {begun:,} at least in part."
            lead = "Search by meaning is incomplete" if ranker.usable else "These are keyword results for now"
            after = self._failure[0] if self._failure else f"The rest has yet to be embedded. {_NOW}"
            current_call().warn(f"{lead}: {counts.format(**ranker.coverage)} {after}")
        return ranker

    def load(self) -> None:
        """Bring the model and the vectors into memory, if the model is on disk."""
        if embedder := self._loaded():
            embedder.vectors.current()

    def catch_up_later(self) -> KernelError | None:
        """Start embedding what is missing in the background. If that failed lately, return the failure instead."""
        if not (failure := self._recent_failure()):
            self._wake()
        return failure

    def problems(self) -> list[KernelError]:
        """What is wrong with a model that the user chose. Going without the default one is no fault."""
        try:
            if self._chosen:
                self._loaded()
        except KernelError as error:
            return [error]
        return []

    def embed_all(self) -> dict[str, Any]:
        """In the foreground, on every core."""
        call, names = current_call(), list(self._index.kbs)
        if not (embedder := self._loaded()):
            call.progress(0, None, f"Downloading {self._name}")
            download(self._name)
            embedder = self._required()

        def report(snapshot: Snapshot) -> None:
            counts = snapshot.coverage(names)
            openings = counts["begun"] < counts["entries"]
            done, doing = ("begun", "Embedding openings") if openings else ("complete", "Embedding the rest")
            call.progress(counts[done], counts["entries"], doing)

        cores = os.cpu_count() or 1
        try:
            snapshot = embedder.fill(cores, report)
        except Damaged:
            snapshot = embedder.fill(cores, report)
        return {"model": self._name, "entries": len(snapshot.entries), "embedded_passages": embedder.embedded}

    def _recent_failure(self) -> KernelError | None:
        if (failure := self._failure) and time.monotonic() - failure[1] > RETRY_SECONDS:
            self._failure = failure = None
        return failure[0] if failure else None

    def _ready(self) -> Embedder | None:
        with self._lock:
            failure = self._recent_failure()
            if self.embedder:
                return self.embedder
            embedder = self._loaded()
            if embedder:
                self._failure = None
            elif failure:
                raise failure.with_traceback(None)
            self._wake()
            return embedder

    def _loaded(self) -> Embedder | None:
        """Load the model if it is on disk. Never touches the network."""
        with self._lock:
            if not self.embedder:
                if missing := missing_packages():
                    raise _not_installed(f"{missing[0]} is not installed")
                try:
                    if files := on_disk(self._name, chosen=self._chosen):
                        from kernel_pyrite.search.semantic.embedder import Embedder

                        self.embedder = Embedder(files, self._index, self._context.cache_dir)
                except ImportError as error:
                    raise _not_installed(str(error)) from None
            return self.embedder

    def _required(self) -> Embedder:
        if embedder := self._loaded():
            return embedder
        raise NotConfigured(f"The model {self._name} is not in the cache that it was downloaded to.")

    def _caught_up(self, embedder: Embedder, kb_names: Collection[str]) -> Snapshot:
        try:
            snapshot = embedder.vectors.current()
        except Damaged:  # the damaged cache is gone now
            snapshot = embedder.vectors.current()
        if snapshot.generation != self._waited_for:
            self._waited_for, self._deadline = snapshot.generation, time.monotonic() + WAIT_SECONDS
        while snapshot.lacking and not self._failure:
            self._wake()
            counts = snapshot.coverage(kb_names)
            if (
                not 0 < counts["entries"] - counts["complete"] <= FEW_ENTRIES
                or time.monotonic() > self._deadline
            ):
                break
            time.sleep(0.01)
            snapshot = embedder.vectors.current()
        return snapshot

    def _wake(self) -> None:
        with self._thread_lock:
            if not (self._thread and self._thread.is_alive()):
                self._thread = self._context.spawn(self._work, name="embed")

    def _work(self) -> None:
        call = current_call()
        try:
            if not self.embedder:
                call.sleep(SETTLE_SECONDS)
                download(self._name)
            call.sleep(0)
            self._required().fill(max((os.cpu_count() or 1) // 4, 1), lambda _: call.sleep(0))
        except Damaged:
            pass  # the next search starts afresh
        except KernelError as error:
            self._failure = error, time.monotonic()


def missing_packages() -> list[str]:
    return [name for name in _NEEDED if not find_spec(name)]


def _not_installed(cause: str) -> NotConfigured:
    return NotConfigured(
        f"Search by meaning needs pyrite-kb's extra `semantic` ({cause[:100]}).",
        suggestion="In a clone, install '.[all,semantic]', or with pip './plugins/pyrite-kb[semantic]'.",
    )
