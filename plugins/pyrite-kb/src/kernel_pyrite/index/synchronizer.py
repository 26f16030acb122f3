"""Keep the index in step with the files, and replace it when it breaks."""

import sys
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from functools import partial
from typing import TypeVar

from kernel import Context, KernelError, current_call
from kernel.kit.writes import folder_stamp
from kernel_pyrite.index import scan
from kernel_pyrite.index.generation import Generation
from kernel_pyrite.model.errors import IndexBroken
from kernel_pyrite.model.knowledge_base import KnowledgeBase
from kernel_pyrite.registry.discovery import discover

STALE_SECONDS = 1.8
"""A call that finds the last scan older than this makes one itself."""
SCAN_SECONDS = 1.0
IDLE_SECONDS = 60
"""For this long after a call, a thread does the scanning, so that calls do not."""
_RECORDING_SECONDS = 0.025
_Result = TypeVar("_Result")


class IndexSynchronizer:
    def __init__(self, context: Context) -> None:
        self._context = context
        self.kbs: dict[str, KnowledgeBase] = {}
        self.notes: list[str] = []
        self.outside_changes: dict[str, Counter[str]] = defaultdict(Counter)
        """What scans have found since kb_index_sync last reported."""
        self._store: Generation | None = None
        self._replacing, self._scanning = threading.RLock(), threading.RLock()
        self._scanned = self._called = float("-inf")
        self._stopping, self._wanted = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._watch, name="pyrite-kb scan", daemon=True)

    def start(self) -> None:
        self.refresh()
        self.use(Generation.flush)
        self.outside_changes.clear()
        self._thread.start()

    def close(self) -> None:
        self._stopping.set()
        self._wanted.set()
        if self._thread.is_alive():
            self._thread.join(3)
        if self._store:
            self._store.close()

    def use(self, work: Callable[[Generation], _Result]) -> _Result:
        """`work(store)`. If the index turns out to be damaged, a new one is made and the work is done again."""
        store = self._store
        try:
            if store and store.intact():
                return work(store)
        except IndexBroken:
            pass
        return work(self._replace(store))

    def catch_up(self) -> None:
        """Before a call: take in what other servers have written, and what else is two seconds old."""
        self._called = time.monotonic()
        self._wanted.set()
        if self._called - self._scanned > STALE_SECONDS:
            self.refresh(unless_since=self._called - STALE_SECONDS)
        stamps = self.use(Generation.stamps)
        for kb in [kb for kb in self.kbs.values() if stamps.get(kb.name) != folder_stamp(kb.path)]:
            # A writer that shares this index is about to record its change, which is cheaper than a scan.
            age = abs(time.time() - folder_stamp(kb.path) / 1e9)
            deadline = time.monotonic() + _RECORDING_SECONDS - age
            while not (agreed := self.agrees(kb)) and time.monotonic() < deadline:
                time.sleep(0.002)
            if not agreed:
                self.sync(kb.name)

    def agrees(self, kb: KnowledgeBase) -> bool:
        return self.use(Generation.stamps).get(kb.name) == folder_stamp(kb.path)

    def may_lack_files(self, kb: KnowledgeBase) -> bool:
        return scan.listing_changed(kb.path, time.time() - (time.monotonic() - self._scanned))

    def refresh(self, unless_since: float = float("inf")) -> None:
        """Look for knowledge bases again, and scan them all."""
        with self._scanning:
            if self._scanned >= unless_since:
                return
            began = time.monotonic()
            kbs, self.notes = discover(self._context, self.kbs)
            if self._store and self._store.folders == {name: kb.path for name, kb in kbs.items()}:
                self.kbs = kbs
                for name in kbs:
                    self.sync(name)
            else:
                with self._replacing:
                    self._store, self.kbs = self._build(kbs), kbs
            self._scanned = began

    def sync(self, kb_name: str, paths: Sequence[str] | None = None) -> bool:
        """Scan one knowledge base, or read some of its files. True if anything had changed."""

        def work(store: Generation) -> Counter[str]:
            if kb_name not in store.folders:
                return Counter()
            return store.sync(kb_name) if paths is None else store.sync_files(kb_name, paths)

        changes = self.use(work)
        self.outside_changes[kb_name].update(changes)
        return bool(changes)

    def record(self, kb: KnowledgeBase, paths: Collection[str], stamp_before: int) -> None:
        """Take in a write of our own. The caller still holds the folder's lock."""

        def work(store: Generation) -> None:
            if kb.name in store.folders:
                store.sync_files(kb.name, list(paths))
                store.restamp(kb.name, stamp_before, folder_stamp(kb.path))

        self.use(work)

    def _replace(self, broken: Generation | None) -> Generation:
        with self._replacing:
            if self._store is broken or not self._store:
                if broken:
                    broken.discard()
                self._store = self._build(self.kbs)
            return self._store

    def _build(self, kbs: dict[str, KnowledgeBase]) -> Generation:
        """An index that agrees with the files. No call sees it before it does."""
        opening = partial(
            Generation, self._context.cache_dir, {n: kb.path for n, kb in kbs.items()}, self._progress
        )

        def filled(store: Generation) -> Generation:
            store.fill()
            for name in kbs:
                store.sync(name)
            return store

        store = opening()
        try:
            return filled(store)
        except IndexBroken:
            store.discard()
            return filled(opening())

    def _progress(self, done: float, total: float | None, message: str) -> None:
        if self._stopping.is_set():
            raise KernelError("The server is stopping.", retryable=True)
        with suppress(RuntimeError):  # our own threads serve no call
            current_call().progress(done, total, message)

    def _watch(self) -> None:
        tidied = None
        while self._wanted.wait() and not self._stopping.wait(
            max(self._scanned + SCAN_SECONDS - time.monotonic(), 0.25)
        ):
            if time.monotonic() - self._called > IDLE_SECONDS:
                self._wanted.clear()
                continue
            # A failure leaves the scan overdue, so the next call makes it and hears of the cause.
            with suppress(KernelError):
                self.refresh()
                self.use(Generation.flush)
            if tidied != self._called and time.monotonic() - self._called > SCAN_SECONDS:
                tidied = self._called
                _return_memory()


def _return_memory() -> None:
    """glibc keeps what threads have freed, up to 100 MB after indexing, until it is asked for it."""
    if sys.platform == "linux":
        import ctypes

        with suppress(AttributeError):  # another C library
            ctypes.CDLL(None).malloc_trim(0)
