"""Embed new passages in short batches, so that a kill loses little and no process waits long."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from kernel import Busy
from kernel.kit.writes import folder_lock
from kernel_pyrite.index.synchronizer import IndexSynchronizer
from kernel_pyrite.model.entry import Entry
from kernel_pyrite.search.semantic.cache import Cache, Sheet
from kernel_pyrite.search.semantic.download import Files
from kernel_pyrite.search.semantic.model import Model
from kernel_pyrite.search.semantic.passages import content_of, passages
from kernel_pyrite.search.semantic.vector_index import Snapshot, VectorIndex, packed

_PASSAGES_A_THREAD = 32
_ENTRIES_A_TURN = 500
_PAUSE_SECONDS = 0.01
"""Between turns, long enough for a process that waits for the lock to take it."""


class Embedder:
    def __init__(self, files: Files, index: IndexSynchronizer, cache_dir: Path) -> None:
        self.model, self._index = Model(files), index
        self._cache = Cache(cache_dir, self.model.digest)
        self.vectors = VectorIndex(index, self._cache, self.model.width)
        self.embedded = 0
        """The passages that this process has put through the model."""
        self._pruned = False

    def fill(self, threads: int, heartbeat: Callable[[Snapshot], None]) -> Snapshot:
        """Go on until nothing is lacking. `heartbeat` is called often, and stops the work by raising."""
        pool = ThreadPoolExecutor(threads, "pyrite-kb embed")
        try:
            while (snapshot := self.vectors.current()).lacking or not self._pruned:
                heartbeat(snapshot)
                try:
                    with folder_lock(self._cache.make_folder(), 0.25):
                        self._turn(self.vectors.current(), pool, threads, heartbeat)
                except Busy:
                    continue
                time.sleep(_PAUSE_SECONDS)
        finally:
            pool.shutdown(cancel_futures=True)
        return snapshot

    def _turn(
        self,
        snapshot: Snapshot,
        pool: ThreadPoolExecutor,
        threads: int,
        heartbeat: Callable[[Snapshot], None],
    ) -> None:
        if not self._pruned:
            self._cache.prune(each.content for each in snapshot.entries)
            self._pruned = True
        # Each turn ends with a look at every entry, so turns grow with the collection.
        most = max(_PASSAGES_A_THREAD * threads, len(snapshot.entries) // 200)
        sheets: list[Sheet] = []
        texts: dict[int, str] = {}
        for entry in self._waiting(snapshot):
            content = content_of(entry.version, entry.title)
            room = most - len(texts) if content in snapshot.placed else 1
            sheets.append(self._plan(entry, content, room, texts))
            if len(texts) >= most:
                break
        vectors = {}
        for digest, vector in zip(texts, pool.map(self.model.embed, texts.values()), strict=True):
            vectors[digest] = packed(vector)
            heartbeat(snapshot)
        if sheets:
            self._cache.save(sheets, vectors)
        self.embedded += len(vectors)

    def _waiting(self, snapshot: Snapshot) -> Iterator[Entry]:
        """No entry gets its second passage while another has none."""
        lacking = snapshot.lacking[:_ENTRIES_A_TURN]
        for each in [each for each in lacking if each.content not in snapshot.placed] or lacking:
            yield from self._read(each.key)

    def _read(self, key: int) -> list[Entry]:
        return self._index.use(lambda generation: list(generation.entries([key])))

    def _plan(self, entry: Entry, content: int, room: int, texts: dict[int, str]) -> Sheet:
        """Add up to `room` of the entry's new passages to `texts`. The sheet lists those, and the cached ones."""
        cut = [(each, each.digest) for each in passages(entry, self.model.count_tokens)]
        known, listed = self._cache.known(digest for _, digest in cut), []
        for passage, digest in cut:
            if digest not in known and digest not in texts:
                if not room:
                    continue
                texts[digest], room = passage.text, room - 1
            listed.append((passage.start, passage.end, digest))
        return Sheet(content, len(listed) == len(cut), listed)
