"""A lock that belongs to a folder, so that it excludes every thread, process and KERNEL_HOME alike."""

from __future__ import annotations

import errno
import os
import random
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from kernel.errors import Busy

LOCK_FILE = ".kernel.lock"
_queues: dict[Path, threading.Lock] = {}


@contextmanager
def exclusive(folder: Path, seconds: float) -> Iterator[None]:
    # Threads wait in line here. Left to poll the system's lock, fifty of them would starve one another.
    queue = _queues.setdefault(folder, threading.Lock())
    if not queue.acquire(timeout=seconds):
        raise _busy(folder, seconds)
    try:
        with _among_processes(folder, seconds):
            yield
    finally:
        queue.release()


@contextmanager
def _among_processes(folder: Path, seconds: float) -> Iterator[None]:
    """The system frees the lock when its holder dies. Where it can lock the folder itself, no file is added."""
    if sys.platform != "win32":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            if _lock_directory(descriptor, folder, seconds):
                yield
                return
        finally:
            os.close(descriptor)
    import filelock

    lock = filelock.FileLock(folder / LOCK_FILE)
    try:
        lock.acquire(seconds, poll_interval=0.005)
    except filelock.Timeout:
        raise _busy(folder, seconds) from None
    try:
        yield
    finally:
        lock.release()


def _lock_directory(descriptor: int, folder: Path, seconds: float) -> bool:
    import fcntl

    deadline = time.monotonic() + seconds
    while True:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            if time.monotonic() >= deadline:
                raise _busy(folder, seconds) from None
            time.sleep(random.uniform(0.0005, 0.004))
        except OSError as error:
            if error.errno in (errno.EBADF, errno.ENOLCK, errno.ENOTSUP, errno.EINVAL):  # NFS and the like
                return False
            raise
        else:
            return True


def _busy(folder: Path, seconds: float) -> Busy:
    return Busy(f"Another writer has held {folder} for over {seconds:g} s.", suggestion="Call again.")
