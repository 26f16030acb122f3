"""Several processes on one port. The first only starts them, replaces one that dies, and stops them."""

import gc
import logging
import multiprocessing
import os
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess

from kernel.errors import KernelError, NotConfigured, as_refusal

Serve = Callable[[int, Callable[[], None]], None]
"""Serves as the worker of that number, until a signal. It calls the function once it is ready."""
_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_RETRY_SECONDS = 1
_log = logging.getLogger(__name__)


def check_possible(count: int) -> None:
    if count > 1 and "fork" not in multiprocessing.get_all_start_methods():
        raise NotConfigured(
            "This system cannot fork, which --workers needs.",
            suggestion="Leave it out, or start several servers on other ports behind a load balancer.",
        )


def keep_to_one_core(number: int, count: int) -> None:
    """With a worker for each core, give this thread, and those that it starts from now on, one of them.

    Python's threads hand over to each other many times in a call, and waking another core for that is slow.
    """
    if sys.platform == "linux" and len(cores := sorted(os.sched_getaffinity(0))) == count:
        with suppress(OSError):  # a sandbox may forbid it
            os.sched_setaffinity(0, {cores[number]})


class Workers:
    """Use it before any thread is started or any pack is open, since neither survives a fork."""

    def __init__(self, count: int, serve: Serve, on_death: Callable[[int], None]) -> None:
        self._count, self._serve, self._on_death = count, serve, on_death
        self._running: dict[int, BaseProcess] = {}
        self._is_stopping = False

    def run(self, on_ready: Callable[[], None]) -> None:
        """Raises what kept a worker from starting. They start in turn, so that it is said once."""
        gc.freeze()  # or each worker's collections would copy the memory that they share
        for each in _SIGNALS:
            signal.signal(each, self._on_signal)
        try:
            for number in range(self._count):
                self._start(number)
            if not self._is_stopping:
                on_ready()
            while not self._is_stopping:
                self._replace_the_dead()
        finally:
            for process in self._running.values():
                process.terminate()
            for process in self._running.values():
                process.join()

    def _on_signal(self, *_: object) -> None:
        for process in list(self._running.values()):
            process.kill() if self._is_stopping else process.terminate()
        self._is_stopping = True

    def _replace_the_dead(self) -> None:
        # With a time-out, because a worker's child process may keep its sentinel open.
        wait([process.sentinel for process in self._running.values()], _RETRY_SECONDS)
        for number in range(self._count):
            process = self._running.get(number)
            if self._is_stopping or (process and process.is_alive()):
                continue
            if process:
                _log.warning(
                    "A worker (pid %s) ended with status %s. Another starts.", process.pid, process.exitcode
                )
                self._on_death(number)
            try:
                self._start(number)
            except KernelError as error:
                _log.warning("A worker cannot start, and is tried again. %s", error)
                time.sleep(_RETRY_SECONDS)

    def _start(self, number: int) -> None:
        if self._is_stopping:
            return
        forking = multiprocessing.get_context("fork")
        ours, theirs = forking.Pipe(duplex=False)
        with ours:
            with theirs:
                process = forking.Process(target=self._work, args=(number, theirs), name=f"worker {number}")
                process.start()
            self._running[number] = process
            try:
                failure = ours.recv()
            except EOFError:
                failure = None if self._is_stopping else ("INTERNAL", "A worker ended as it started.", None)
        if failure:
            self._running.pop(number).join()
            error = KernelError(failure[1], suggestion=failure[2])
            error.code = failure[0]
            raise error

    def _work(self, number: int, parent: Connection) -> None:
        for each in _SIGNALS:
            signal.signal(each, signal.SIG_DFL)
        status = 0
        try:
            self._serve(number, lambda: parent.send(None))
        except BaseException as error:  # noqa: BLE001 (the first process reports it)
            cause, status = as_refusal(error, "A worker"), 1
            with suppress(OSError):
                parent.send((cause.code, cause.message, cause.suggestion))
        sys.stderr.flush()
        os._exit(status)  # its packs are closed, and a call that ignores its cancellation must not keep it
