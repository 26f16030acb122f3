"""Keep the index in step with the files, and replace it when it breaks."""

import os
import sys
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from kernel import Context, KernelError, current_call
from kernel.kit.caches import Damaged, cache_folder, remove_unused
from kernel.kit.watch import Watcher
from kernel.kit.writes import folder_stamp
from kernel_pyrite.index import scan
from kernel_pyrite.index.building.edits import Edited
from kernel_pyrite.index.generation import LAYOUT, Generation
from kernel_pyrite.index.scan import Folder
from kernel_pyrite.model.knowledge_base import KnowledgeBase

DISCOVERY_SECONDS = 1.5
"""A call looks for knowledge bases again, and at their kb.yaml, if the last look is older than this."""
IDLE_SECONDS = 60
"""For this long after a call, changes are taken in by a thread, so that calls need not."""
_FLUSH_LOOK_SECONDS = 0.5
_LOOKS = 3
_MANY_CHANGES = 200
_Result = TypeVar("_Result")
Discover = Callable[[Mapping[str, KnowledgeBase]], tuple[dict[str, KnowledgeBase], list[str]]]


class IndexSynchronizer:
    def __init__(self, context: Context, discover: Discover) -> None:
        self._context, self._discover = context, discover
        self.kbs: dict[str, KnowledgeBase] = {}
        self.notes: list[str] = []
        self.outside_changes: dict[str, Counter[str]] = defaultdict(Counter)
        """What scans have found since kb_index_sync last reported."""
        self._generation: Generation | None = None
        self._replacing = threading.RLock()
        self._discovered = self._called = float("-inf")
        self._watcher = Watcher(context, self._scan, self._update)

    def start(self) -> None:
        remove_unused(self._context.cache_dir / "indexes")
        self._rediscover()
        self._watcher.begin(self._folders())
        if self.use(Generation.backlog) > 0.1:  # or each command would index the same changes in memory
            self.use(Generation.flush)
        self.outside_changes.clear()
        self._context.spawn(self._keep_up, name="index")
        self._context.spawn(self._keep_flushing, name="full text")

    def close(self) -> None:
        if self._generation:
            self._generation.close()

    def use(self, work: Callable[[Generation], _Result]) -> _Result:
        """`work(generation)`. If the index turns out to be damaged, a new one is made and the work is done again."""
        generation = self._generation
        with suppress(Damaged):
            if generation:
                return work(generation)
        return work(self._replace(generation))

    def catch_up(self) -> None:
        """Before a call: take in what other servers have written, and what else is two seconds old."""
        self._called = time.monotonic()
        stamps = self.use(Generation.stamps)
        is_due = self._called - self._discovered > DISCOVERY_SECONDS
        if (is_due or stamps.keys() != self.kbs.keys()) and self._rediscover():
            self._watcher.rescan()
        self._watcher.catch_up()
        for kb in [kb for kb in self.kbs.values() if stamps.get(kb.name) != folder_stamp(kb.path)]:
            if self._lacks_a_write(kb):
                self.sync(kb.name)
                self._watcher.follow(self._folders())

    def _lacks_a_write(self, kb: KnowledgeBase) -> bool:
        """One that is not yet answered does not count. One may end and the next begin between two looks."""
        return not any(
            self.use(lambda each: each.is_being_written(kb.name)) or self.agrees(kb) for _ in range(_LOOKS)
        )

    @contextmanager
    def writing(self, kb: KnowledgeBase) -> Iterator[None]:
        """For a writer who holds the folder's lock, and will `record` its change before the block ends."""
        if not self.agrees(kb):
            self.sync(kb.name)
        with ExitStack() as stack:
            self.use(lambda each: stack.enter_context(each.writing(kb.name)))
            yield

    def agrees(self, kb: KnowledgeBase) -> bool:
        return self.use(Generation.stamps).get(kb.name) == folder_stamp(kb.path)

    def may_lack_files(self, kb: KnowledgeBase) -> bool:
        """Much quicker than a scan, as only folders are looked at."""
        folders, since = self.use(lambda each: each.listed.get(kb.name)), self._watcher.scanned_at
        return any(scan.has_changed(folder, since) for folder in folders or [str(kb.path)])

    def refresh(self) -> None:
        """Look for knowledge bases again, and scan them all."""
        self._rediscover()
        self._watcher.rescan()

    def sync(self, kb_name: str, paths: Sequence[str] | None = None) -> bool:
        """Scan one knowledge base, or read some of its files. True if anything had changed."""

        def work(generation: Generation) -> Counter[str]:
            if kb_name not in generation.folders:
                return Counter()
            return generation.sync(kb_name) if paths is None else generation.sync_files(kb_name, paths)

        changes = self.use(work)
        self.outside_changes[kb_name].update(changes)
        if changes.total() > _MANY_CHANGES:
            _return_memory()
        return bool(changes)

    def record(
        self, kb: KnowledgeBase, paths: Sequence[str], edited: Mapping[str, Edited], stamp_before: int
    ) -> None:
        """Take in a write of our own. The caller still holds the folder's lock."""

        def work(generation: Generation) -> None:
            if kb.name in generation.folders:
                generation.sync_files(kb.name, paths, edited, stamp_before)

        self.use(work)

    def _rediscover(self) -> bool:
        """True if the knowledge bases or their folders differ from those that the index has."""
        with self._replacing:
            self._discovered = time.monotonic()
            try:
                kbs, self.notes = self._discover(self.kbs)
            except KernelError:
                self._discovered = float("-inf")  # so that every call hears of it
                raise
            folders = _folders_of(kbs)
            if not self._generation:
                self.kbs = kbs
            differs = self.use(lambda each: each.folders != folders or each.stamps().keys() != folders.keys())
            if differs:
                self.use(lambda each: self._fill(each, folders))
            self.kbs = kbs
            return differs

    def _scan(self) -> list[str]:
        for name in self.kbs:
            self.sync(name)
        return self._folders()

    def _folders(self) -> list[str]:
        return self.use(lambda each: [folder for listed in list(each.listed.values()) for folder in listed])

    def _update(self, paths: set[str]) -> None:
        owners = {kb.path: kb for kb in self.kbs.values()}
        changed: dict[str, list[str]] = defaultdict(list)
        for file in map(Path, paths):
            if file.name[0] != "." and (
                kb := next((owners[each] for each in file.parents if each in owners), None)
            ):
                changed[kb.name].append(scan.storable(file.relative_to(kb.path).as_posix()))
        for name, files in changed.items():
            self.sync(name, sorted(files))

    def _replace(self, broken: Generation | None) -> Generation:
        with self._replacing:
            if self._generation is broken or not self._generation:
                if broken:
                    broken.discard()
                self._generation = self._build(may_copy=not broken)
            return self._generation

    def _build(self, *, may_copy: bool) -> Generation:
        """An index that agrees with the files. No call sees it before it does."""
        context, folders = self._context, _folders_of(self.kbs)
        # Servers that agree in these find the same knowledge bases, and so can share an index.
        identity = context.settings.kbs, context.settings.config_dir, os.path.expanduser("~")  # noqa: PTH111
        home = cache_folder(context.cache_dir / "indexes", context.root, LAYOUT, identity)
        generation = Generation(home, _progress, folders if may_copy else None)
        try:
            return self._fill(generation, folders)
        except Damaged:
            generation.discard()
            return self._fill(Generation(home, _progress), folders)

    def _fill(self, generation: Generation, folders: Mapping[str, Folder]) -> Generation:
        generation.serve(folders)
        if generation.fill():
            _return_memory()
        for name in folders:
            generation.sync(name)
        return generation

    def _keep_up(self) -> None:
        while True:
            self._watcher.wait()
            if time.monotonic() - self._called < IDLE_SECONDS:
                with suppress(KernelError):  # the next call tries again, and hears of the cause
                    self._watcher.catch_up()
                current_call().sleep(1)
                _return_memory()

    def _keep_flushing(self) -> None:
        """Commit the full text before a search would have to, and once changes have waited for a minute."""
        due = time.monotonic() + IDLE_SECONDS
        while True:
            current_call().sleep(_FLUSH_LOOK_SECONDS)
            with suppress(KernelError):  # a search tries again, and hears of the cause
                is_used = time.monotonic() - self._called < 2 * IDLE_SECONDS
                backlog = self.use(Generation.backlog) if is_used else 0
                if backlog > 0.5 or (backlog and time.monotonic() > due):
                    self.use(Generation.flush)
                    _return_memory()
                elif backlog:
                    continue
            due = time.monotonic() + IDLE_SECONDS


def _folders_of(kbs: Mapping[str, KnowledgeBase]) -> dict[str, Folder]:
    return {name: Folder(kb.path, kb.conventions) for name, kb in kbs.items()}


def _progress(done: float, total: float | None, message: str) -> None:
    current_call().progress(done, total, message)


def _return_memory() -> None:
    """glibc keeps what threads have freed until it is asked: 230 MB against 146 MB after indexing 4,400 entries."""
    if sys.platform == "linux":
        import ctypes

        with suppress(AttributeError):  # another C library
            ctypes.CDLL(None).malloc_trim(0)
