"""Read the files of a first index on every core.

The server reads files too, whenever no helper has any ready. So a helper that is slow, hangs or dies costs only time.
"""

import logging
import os
import pickle
import queue
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from itertools import islice
from typing import IO, NamedTuple

from kernel.kit.fulltext import Analyzer, Document
from kernel_pyrite.index import scan
from kernel_pyrite.index.building.rows import Rows, rows_of
from kernel_pyrite.index.documents import documents

FILES_A_HELPER = 500
"""With fewer, the work is done before a helper has started."""
_MOST_HELPERS = 7  # the server cannot store rows faster than these make them
_BATCH_FILES, _BATCH_BYTES = 50, 4_000_000
_TIMEOUT_SECONDS = 10
_log = logging.getLogger("kernel.pyrite-kb")


class Batch(NamedTuple):
    """Files to read, each with its signature in the listing."""

    kb: str
    folder: scan.Folder
    files: Sequence[tuple[str, int]]


class Result(NamedTuple):
    """`rest` is what was left unread, to keep a result small."""

    files: list[Rows]
    documents: list[Document]
    rest: Batch


def read_all(
    folders: Mapping[str, scan.Folder], listings: Mapping[str, Mapping[str, int]]
) -> Generator[Result]:
    """The results come in no fixed order. Close the generator to stop the helpers."""
    waiting = deque(batch for kb, listed in listings.items() for batch in _batches(kb, folders[kb], listed))
    helpers = min(_cores() - 1, sum(map(len, listings.values())) // FILES_A_HELPER, _MOST_HELPERS)
    ready: queue.Queue[Result] = queue.Queue()
    room, unfinished = threading.Semaphore(4 * helpers), len(waiting)
    analyzer, heard = Analyzer(), time.monotonic()
    with ExitStack() as stack:
        for _ in range(helpers):
            stack.callback(_Helper(waiting, ready, room).stop)
        while unfinished:
            try:
                result = ready.get(timeout=0 if waiting else 0.05)
                room.release()
            except queue.Empty:
                if not (batch := _take(waiting)):
                    if time.monotonic() - heard > _TIMEOUT_SECONDS:
                        stack.close()  # which puts the helpers' batches back
                    continue
                result = read(batch, analyzer)
            if result.rest.files:
                waiting.appendleft(result.rest)
            else:
                unfinished -= 1
            yield result
            heard = time.monotonic()


def read(batch: Batch, analyzer: Analyzer) -> Result:
    kb, (folder, conventions), files = batch
    rows, entries, size, unread = [], [], 0, iter(files)
    for path, signature in unread:
        if reading := scan.read(folder, path, signature):
            found, entry = rows_of(kb, conventions, reading)
            rows.append(found)
            entries += [entry] if entry else []
            if (size := size + len(reading.data)) > _BATCH_BYTES:
                break
    return Result(rows, [*documents(entries, {kb: conventions}, analyzer)], batch._replace(files=[*unread]))


class _Helper:
    """A process, and a thread that hands it batches. `room` counts how many more results may wait in `ready`."""

    def __init__(self, waiting: deque[Batch], ready: queue.Queue[Result], room: threading.Semaphore) -> None:
        self._waiting, self._ready, self._room = waiting, ready, room
        self._process: subprocess.Popen[bytes] | None = None
        self._stopped = False
        try:
            command = [sys.executable, "-P", "-m", f"{__package__}.helper"]
            self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        except OSError as error:
            _log.warning("Indexing goes on without a helping process, which did not start: %s", error)
        else:
            pipes = self._process.stdin, self._process.stdout
            threading.Thread(target=self._serve, args=pipes, name="index helper", daemon=True).start()

    def stop(self) -> None:
        self._stopped = True
        self._room.release(_MOST_HELPERS)
        if self._process:
            self._process.kill()
            self._process.wait()

    def _serve(self, requests: IO[bytes], results: IO[bytes]) -> None:
        sent: deque[Batch] = deque()
        try:
            with results, requests:
                pickle.load(results)  # it has started
                while self._room.acquire() and not self._stopped:
                    # With a second batch at hand, it does not idle while this thread waits for its turn.
                    while len(sent) < 2 and (batch := _take(self._waiting)):
                        sent.append(batch)
                        send(batch, requests)
                    if not sent:
                        return
                    self._ready.put(pickle.load(results))
                    sent.popleft()
        except (OSError, EOFError, pickle.UnpicklingError):
            if not self._stopped:
                _log.warning("Indexing goes on without a helping process, which stopped.")
        finally:
            self._waiting.extend(sent)


def _batches(kb: str, folder: scan.Folder, listed: Mapping[str, int]) -> Iterator[Batch]:
    files = iter(sorted(listed.items()))
    while some := list(islice(files, _BATCH_FILES)):
        yield Batch(kb, folder, some)


def _take(waiting: deque[Batch]) -> Batch | None:
    with suppress(IndexError):
        return waiting.popleft()
    return None


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def send(message: object, pipe: IO[bytes]) -> None:
    pipe.write(pickle.dumps(message))
    pipe.flush()
