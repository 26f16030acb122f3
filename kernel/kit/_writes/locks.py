"""A lock that belongs to a folder, so that it excludes every thread, process and KERNEL_HOME alike."""

from __future__ import annotations

import errno
import os
import sys
import threading
import time
from collections.abc import Hashable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from pathlib import Path

from kernel.errors import Busy
from kernel.kit.files import storage_errors

LOCK_FILE = ".kernel.lock"
LOCK_SECONDS = 30
_queues: dict[Hashable, threading.Lock] = {}
_given_up: dict[Hashable, threading.Thread] = {}
"""Of each folder, the thread that still waits for it, though its caller does not."""
_held = threading.local()


@contextmanager
def folder_lock(folder: Path, seconds: float = LOCK_SECONDS) -> Iterator[None]:
    """Exclude every other thread and process from an existing folder, or raise `Busy`. It may be nested."""
    held: set[Hashable] = vars(_held).setdefault("folders", set())
    with ExitStack() as stack:
        with storage_errors(folder):
            if (identity := _identity(folder)) not in held:
                # Threads wait in line here. Each process then has one waiter at the system's lock.
                queue = _queues.setdefault(identity, threading.Lock())
                if not queue.acquire(timeout=seconds):
                    raise _busy(folder, seconds)
                stack.callback(queue.release)
                stack.enter_context(_among_processes(folder, seconds))
                held.add(identity)
                stack.callback(held.discard, identity)
        yield


def _identity(folder: Path) -> Hashable:
    """The same by whichever path the folder is reached. Some file systems give no numbers."""
    status = folder.stat()
    return (status.st_dev, status.st_ino) if status.st_ino else os.path.realpath(folder)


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
    """Whether someone holds the `folder_lock`. On Windows and NFS, only this process is asked."""
    with ExitStack() as stack:
        try:
            if (queue := _queues.get(_identity(folder))) and queue.locked():
                return True
            if sys.platform != "win32":
                import fcntl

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

    identity, deadline = _identity(folder), time.monotonic() + seconds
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
