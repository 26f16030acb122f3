"""Let a few calls run at a time, in the order of their arrival, readers and writers each in their own line.

Python runs one thread at a time. Among fifty, the writer that holds a folder's lock would get a fiftieth of the
processor, and every other writer would wait for it.
"""

import threading
import time
from collections.abc import Generator
from contextvars import ContextVar
from typing import Any

from kernel.hookspecs import hookimpl
from kernel.pipeline.calls import Call

_AT_ONCE = 2
_TURN_SECONDS = 0.1
"""A call that takes longer is likely to be waiting for something. It carries on, and the next one starts too."""
_HAS_TURN = ContextVar("has_turn", default=False)


class _Line:
    def __init__(self) -> None:
        self._first, self._changed = threading.Lock(), threading.Condition(threading.Lock())
        self._ends: dict[str, float] = {}

    def enter(self, call_id: str) -> None:
        with self._first, self._changed:
            while len(self._ends) >= _AT_ONCE:
                oldest, end = next(iter(self._ends.items()))
                if (left := end - time.monotonic()) > 0:
                    self._changed.wait(left)
                else:
                    del self._ends[oldest]
            self._ends[call_id] = time.monotonic() + _TURN_SECONDS

    def leave(self, call_id: str) -> None:
        with self._changed:
            if self._ends.pop(call_id, None):
                self._changed.notify()


class Turns:
    def __init__(self) -> None:
        self._readers, self._writers = _Line(), _Line()

    @hookimpl(wrapper=True, trylast=True)
    def kernel_call(self, call: Call) -> Generator[None, Any, Any]:
        if _HAS_TURN.get():  # a page's own calls
            return (yield)
        line = self._readers if call.tier == "read" else self._writers
        line.enter(call.id)
        token = _HAS_TURN.set(True)
        try:
            return (yield)
        finally:
            _HAS_TURN.reset(token)
            line.leave(call.id)
