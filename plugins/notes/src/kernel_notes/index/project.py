"""The project index as a call sees it. A call gets a complete, current index, or BUSY with the progress."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from pathlib import Path
from typing import TypeVar

from kernel import Busy, Context, current_call
from kernel.kit.caches import Damaged
from kernel_notes.index.refresh import Refresher
from kernel_notes.index.view import View
from kernel_notes.source.config import Config
from kernel_notes.source.languages import Languages
from kernel_notes.source.tree import Tree

_T = TypeVar("_T")
_COMMITS_IN_A_HURRY = 1000
"""A client's hook is a new process each time, and loading a long history would take a third of its second."""


class ProjectIndex:
    """The work is done in the background, so it carries on when a caller stops waiting."""

    def __init__(
        self,
        root: Path,
        context: Context,
        languages: Languages,
        list_files: Callable[[], tuple[Tree, Config]],
        elsewhere: Callable[[], tuple[str, ...]],
    ) -> None:
        self._root, self._context, self._list_files = root, context, list_files
        self._refresher = Refresher(root, context.cache_dir, languages, self._report, elsewhere)
        if context.is_hurried:
            self._refresher.most_commits = _COMMITS_IN_A_HURRY
        self._lock = threading.Lock()
        self._running: Future[View] | None = None
        self._progress: tuple[float, float | None, str | None] = 0, None, None
        self._damaged: View | None = None

    def current(self, *, reread: bool = False) -> View:
        """The index, with every change that was made before this call."""
        call, began = current_call(), time.monotonic()
        with self._lock:
            earlier = self._running
        while True:
            running = self._start(reread)
            while not wait([running], 0.1).done:
                done, total, message = self._progress
                call.progress(done, total, message or "Listing files")
                if call.open_timeout is not None and time.monotonic() - began > call.open_timeout:
                    status = f" ({message}: {done:,.0f} of {total:,.0f})" if total else ""
                    raise Busy(
                        f"{self._root.name} is still being indexed{status}.",
                        suggestion="Call again; it carries on meanwhile.",
                    )
            if running is not earlier:  # an earlier run may have listed the files before the caller's edit
                return running.result()

    def read(self, answer: Callable[[View], _T], *, again: bool = False) -> _T:
        """Run `answer` on the current index. If the index is damaged, rebuild it and try once more.

        With `again`, this call has just read the index, so the files are not checked a second time.
        """
        view = (again and self._running is None and self._refresher.view) or self.current()
        try:
            return answer(view)
        except Damaged:
            self._damaged = view
            return answer(self.current())

    def close(self) -> None:
        self._refresher.close()

    def _start(self, reread: bool) -> Future[View]:
        with self._lock:
            if self._running is None:
                started = Future[View]()
                self._context.spawn(lambda: self._run(started, reread), name=f"index of {self._root.name}")
                self._running = started
            return self._running

    def _run(self, running: Future[View], reread: bool) -> None:
        try:
            running.set_result(self._refresh(reread))
        except BaseException as error:  # noqa: BLE001 (the callers that wait raise it)
            running.set_exception(error)

    def _refresh(self, reread: bool) -> View:
        self._progress = 0, None, None
        try:
            if self._damaged and self._damaged is self._refresher.view:
                self._refresher.discard()
            return self._refresher.refresh(*self._list_files(), reread=reread)
        except Damaged:
            self._refresher.discard()
            return self._refresher.refresh(*self._list_files())
        finally:
            with self._lock:
                self._running = self._damaged = None

    def _report(self, done: float, total: float | None, message: str | None) -> None:
        current_call().sleep(0)
        self._progress = done, total, message
