"""A lock that belongs to a folder, so that it excludes every thread, process and KERNEL_HOME alike."""

from __future__ import annotations

import errno
import os
import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from pathlib import Path

from kernel.errors import Busy

LOCK_FILE = ".kernel.lock"
_queues: dict[Path, threading.Lock] = {}
_given_up: dict[tuple[int, int], threading.Thread] = {}
"""By a folder's device and number, the thread that still waits for it, though its caller does not."""


@contextmanager
def exclusive(folder: Path, seconds: float) -> Iterator[None]:
    # Threads wait in line here. Each process then has one waiter at the system's lock, and they take turns.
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


def is_locked(folder: Path) -> bool:
    """Whether someone holds the `folder_lock` of this real path. On Windows and NFS, only this process is asked."""
    if (queue := _queues.get(folder)) and queue.locked():
        return True
    if sys.platform != "win32":
        import fcntl

        with ExitStack() as stack:
            try:
                stack.callback(os.close, descriptor := os.open(folder, os.O_RDONLY))
                fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except OSError as error:
                return isinstance(error, BlockingIOError)
    return False


def _lock_directory(descriptor: int, folder: Path, seconds: float) -> bool:
    import fcntl

    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        _wait_for(descriptor, folder, seconds)
    except OSError as error:
        if error.errno in (errno.EBADF, errno.ENOLCK, errno.ENOTSUP, errno.EINVAL):  # NFS and the like
            return False
        raise
    return True


def _wait_for(descriptor: int, folder: Path, seconds: float) -> None:
    """The system wakes a waiter at once, but takes no time limit. So a thread waits, on a copy of the descriptor.

    The lock is freed when both are closed: at once, if the caller has given up.
    """
    import fcntl

    status, deadline = os.fstat(descriptor), time.monotonic() + seconds
    identity = status.st_dev, status.st_ino
    if earlier := _given_up.get(identity):  # or each try would leave a thread and a descriptor behind
        earlier.join(seconds)
        if earlier.is_alive():
            raise _busy(folder, seconds)
        _given_up.pop(identity, None)
    copy, outcome = os.dup(descriptor), Future[None]()

    def wait() -> None:
        try:
            fcntl.flock(copy, fcntl.LOCK_EX)
        except OSError as error:
            outcome.set_exception(error)
        else:
            outcome.set_result(None)
        finally:
            os.close(copy)

    waiter = threading.Thread(target=wait, name="lock", daemon=True)
    waiter.start()
    try:
        outcome.result(deadline - time.monotonic())
    except TimeoutError:
        _given_up[identity] = waiter
        raise _busy(folder, seconds) from None


def _busy(folder: Path, seconds: float) -> Busy:
    return Busy(f"Another writer has held {folder} for over {seconds:g} s.", suggestion="Call again.")
