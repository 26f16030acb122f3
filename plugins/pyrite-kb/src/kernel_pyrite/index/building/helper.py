"""A process that helps with a first index. It answers each batch on stdin with its result, until stdin closes."""

import gc
import pickle
import queue
import signal
import sys
import threading
from contextlib import suppress

from kernel.kit.fulltext import Analyzer
from kernel_pyrite.index.building.workers import Batch, read, send


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the server hears Ctrl-C too, and stops this process
    gc.freeze()  # or each collection would walk through all that is imported
    gc.set_threshold(50_000, 20, 20)  # as the server does
    results: queue.Queue[object] = queue.Queue()
    # A pipe holds less than a result, so a thread waits for the server while the next batch is read.
    threading.Thread(target=_send_all, args=[results], daemon=True).start()
    results.put("started")
    analyzer = Analyzer()
    with suppress(EOFError):
        while True:
            batch: Batch = pickle.load(sys.stdin.buffer)
            results.put(read(batch, analyzer))


def _send_all(results: queue.Queue[object]) -> None:
    with suppress(BrokenPipeError), open(sys.stdout.fileno(), "wb", closefd=False) as pipe:
        while True:
            send(results.get(), pipe)


if __name__ == "__main__":
    main()
