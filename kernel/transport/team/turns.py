"""Let calls take turns, so that one runs at a time unless it is waiting for something.

Python runs one thread at a time, and hands over at each system call. Beside other calls, a writer would hold its
folder's lock several times as long, and the writers of every worker would wait for it.

Reads and writes have a line each. The call that came first goes next, but a read never waits for two writes in a row.
"""

import math
import threading
import time
from collections.abc import Generator
from contextvars import ContextVar
from typing import Any

from kernel.hookspecs import hookimpl
from kernel.pipeline.calls import Call

_LOOK_SECONDS, _IDLE_SHARE = 0.005, 0.3
"""If the process uses less of a core for this long, its calls are waiting for a lock, a disk or the network."""
_MOST_OF_A_LINE = 2
_TURN_SECONDS = 0.1
"""A call that takes longer carries on, and no longer counts."""
_HAS_TURN = ContextVar("has_turn", default=False)


class _Line:
    def __init__(self) -> None:
        self.first = threading.Lock()
        self.first_arrived = math.inf
        self.turn_ends: dict[str, float] = {}

    def running(self) -> int:
        now = time.monotonic()
        return sum(end > now for end in self.turn_ends.values())


class Turns:
    def __init__(self) -> None:
        self._reads, self._writes = _Line(), _Line()
        self._last = self._reads
        self._changed = threading.Condition(threading.Lock())

    @hookimpl(wrapper=True, trylast=True)
    def kernel_call(self, call: Call) -> Generator[None, Any, Any]:
        if _HAS_TURN.get():  # a page's own calls
            return (yield)
        line = self._reads if call.tier == "read" else self._writes
        self._enter(line, call.id)
        token = _HAS_TURN.set(True)
        try:
            return (yield)
        finally:
            _HAS_TURN.reset(token)
            with self._changed:
                del line.turn_ends[call.id]
                self._changed.notify_all()

    def _enter(self, line: _Line, call_id: str) -> None:
        arrived = time.monotonic()
        with line.first, self._changed:
            line.first_arrived, is_idle = arrived, False
            while self._next() is not line or (self._running() and not is_idle):
                is_idle = self._wait()
            line.first_arrived, self._last = math.inf, line
            line.turn_ends[call_id] = time.monotonic() + _TURN_SECONDS

    def _running(self) -> int:
        return self._reads.running() + self._writes.running()

    def _next(self) -> _Line | None:
        lines = self._reads, self._writes
        ready = [each for each in lines if each.first_arrived < math.inf and each.running() < _MOST_OF_A_LINE]
        if self._last is self._writes and self._reads in ready:
            return self._reads
        return min(ready, key=lambda each: each.first_arrived, default=None)

    def _wait(self) -> bool:
        """Until a call ends, or for a moment. True if the process was idle meanwhile."""
        spent = time.process_time()
        has_ended = self._changed.wait(_LOOK_SECONDS)
        return not has_ended and time.process_time() - spent < _IDLE_SHARE * _LOOK_SECONDS
