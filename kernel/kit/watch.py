"""What changed on disk: from the system's notifications, or from a scan where there are none."""

import logging
import os
import secrets
import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from kernel.context import Context
from kernel.kit._disks import is_network_disk
from kernel.pipeline.calls import Call, current_call

__all__ = ["Watcher", "is_recent", "signature", "signature_of"]

STALE_SECONDS = 1.8
"""Without the system's help, a call that finds the last scan older than this makes one itself."""
BACKSTOP_SECONDS = 300
"""The system may drop events, so a scan is made this often even while it watches."""
_POLL_SECONDS = 1.0
_MOST_PATHS = 1000
_CHEAP_SECONDS = 0.025
_log = logging.getLogger(__name__)


def signature(status: os.stat_result) -> int:
    """Differs after any change to the file, is never 0, and is the same in every process."""
    return hash((status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino)) or 1


def is_recent(status: os.stat_result, since: float | None = None) -> bool:
    """Whether the file changed after `since`, or so shortly before that a later change could have the same times."""
    tick = 0.02 if status.st_ctime_ns % 10**9 else 2  # some file systems count in seconds
    return (time.time() if since is None else since) - tick < status.st_ctime <= time.time() + tick


def signature_of(path: str | Path) -> int | None:
    """A file's signature, or None if it is not there. That of a file which changed just now equals no other."""
    try:
        status = os.stat(path)  # noqa: PTH116 (a Path for each file would double the cost of a scan)
    except (OSError, ValueError):
        return None
    return secrets.randbits(62) + 1 if is_recent(status) else signature(status)


class Watcher:
    """Keeps what is derived from some folders within two seconds of their files.

    `scan` looks at everything, and returns each folder that it listed. `update`, if there is one, gets the paths
    that the system has reported. They run one at a time, in the thread that calls `catch_up`.
    """

    def __init__(
        self,
        context: Context,
        scan: Callable[[], Collection[str]],
        update: Callable[[set[str]], object] | None = None,
    ) -> None:
        self._context, self._scan, self._update = context, scan, update
        self._working, self._events = threading.RLock(), threading.Lock()
        self._folders: frozenset[str] = frozenset()
        self._paths: set[str] = set()
        self._scanned, self._began, self._cost = float("-inf"), float("-inf"), 0.0
        self._must_scan, self._watching, self._started = True, False, False
        self._reported, self._outdated = threading.Event(), threading.Event()

    @property
    def scanned_at(self) -> float:
        """The time up to which every change is known, in seconds since 1970."""
        return time.time() - (_POLL_SECONDS if self._watching else time.monotonic() - self._scanned)

    def catch_up(self, *, eager: bool = False) -> None:
        """Take in what has changed. With `eager`, a scan that is cheap is made without waiting for the system."""
        # While another thread catches up, a call waits only if its answer would be too old.
        known_at = self._began - _POLL_SECONDS if self._watching else self._scanned
        if not self._working.acquire(blocking=eager or time.monotonic() - known_at > STALE_SECONDS):
            return
        try:
            age = time.monotonic() - self._scanned
            is_cheap = eager and self._cost < _CHEAP_SECONDS and age > 10 * self._cost
            if self._must_scan or is_cheap or age > (BACKSTOP_SECONDS if self._watching else STALE_SECONDS):
                self.rescan()
            elif self._paths and self._update:
                with self._taking_events() as paths:
                    self._update(paths)
        finally:
            self._working.release()

    def begin(self, folders: Collection[str]) -> None:
        """Start from a scan that the caller has just made itself."""
        self._scanned, self._must_scan = time.monotonic(), False
        self.follow(folders)

    def rescan(self) -> None:
        """Look at everything now."""
        with self._working:
            began, spent = time.monotonic(), time.thread_time()
            self._must_scan = False
            with self._taking_events():
                self.follow(self._scan())
            self._scanned, self._cost = began, time.thread_time() - spent

    def wait(self) -> None:
        """For background work: return once there may be something to catch up with. Raises when it is cancelled."""
        call, deadline = current_call(), time.monotonic() + max(_POLL_SECONDS, min(4 * self._cost, 10))
        while not self._reported.is_set():
            call.sleep(0.1)  # unlike a wait for the event, this ends as soon as the pack closes
            if not self._watching and time.monotonic() > deadline:
                self._must_scan = True
                break
        self._reported.clear()
        call.sleep(0)

    @contextmanager
    def _taking_events(self) -> Iterator[set[str]]:
        with self._events:
            paths, self._paths, self._began = self._paths, set(), time.monotonic()
        try:
            yield paths
        except BaseException:
            self._must_scan = True  # so that the next call tries again, and gets the error
            raise

    def follow(self, listed: Collection[str]) -> None:
        """Watch these folders from now on, as if `scan` had returned them."""
        folders = frozenset(listed)
        if folders != self._folders:
            self._folders, self._watching = folders, False
            self._outdated.set()
        if not (self._started or self._context.is_hurried):
            self._started = True
            self._context.spawn(self._run, name="watch")

    def _run(self) -> None:
        call = current_call()
        call.sleep(_POLL_SECONDS)  # a command has ended by now, and has not paid for a watcher
        while True:
            self._outdated.clear()
            try:
                self._listen(self._folders, _Stop(call, self._outdated))
            except FileNotFoundError:  # a folder has just gone, so wait for the next scan to say what is left
                self._folders = frozenset()
                self._report(set(), must_scan=True)
            except (OSError, RuntimeError, ValueError) as error:  # such as no watches left
                _log.info("Looking for changes by scanning, since the system cannot watch: %s", error)
            self._watching = False
            retry_at = time.monotonic() + BACKSTOP_SECONDS
            call.sleep(0.1)
            while not self._outdated.is_set() and time.monotonic() < retry_at:
                call.sleep(_POLL_SECONDS)

    def _listen(self, folders: frozenset[str], stop: "_Stop") -> None:
        import watchfiles

        tops = [each for each in folders if os.path.dirname(each) not in folders]  # noqa: PTH120
        if not tops or any(is_network_disk(Path(each)) for each in tops):
            return
        # Each folder is named, because a recursive watch would follow symlinks and enter what the scan skips.
        for changes in watchfiles.watch(
            *folders,
            recursive=False,
            watch_filter=None,
            debounce=300,
            stop_event=stop,
            rust_timeout=500,
            yield_on_timeout=True,
            force_polling=False,
        ):
            # A folder's own times change with each write in it.
            paths = {path for _, path in changes} - folders
            replaced = any(path in folders and kind != watchfiles.Change.modified for kind, path in changes)
            if replaced:  # its watch went with it
                self._outdated.set()
            # What changed while the watches were being set is found by one more scan.
            is_unknown = replaced or not self._watching or len(paths) > _MOST_PATHS
            if is_unknown or paths:
                self._report(paths, is_unknown or not self._update or any(map(os.path.isdir, paths)))
            self._watching = not self._outdated.is_set()

    def _report(self, paths: set[str], must_scan: bool) -> None:
        with self._events:
            self._must_scan |= must_scan or len(self._paths) > _MOST_PATHS
            self._paths = set() if self._must_scan else self._paths | paths
        self._reported.set()


class _Stop:
    def __init__(self, call: Call, outdated: threading.Event) -> None:
        self._call, self._outdated = call, outdated

    def is_set(self) -> bool:
        return self._call.cancelled or self._outdated.is_set()
