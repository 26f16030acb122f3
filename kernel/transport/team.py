"""What a team server adds to each call, through `kernel_call`: a line in the log, and a limit on the rate."""

import json
import logging
import math
import threading
import time
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any

from kernel.errors import KernelError
from kernel.hookspecs import hookimpl
from kernel.pipeline.calls import Call

_log = logging.getLogger("kernel.calls")
_COUNTED = ContextVar("counted", default=False)


class RateLimited(KernelError):
    code = "RATE_LIMITED"
    retryable = True


def log(**fields: Any) -> None:
    at = datetime.now(UTC).isoformat(timespec="milliseconds")
    _log.info(json.dumps({"at": at, **fields}, separators=(",", ":")))


@contextmanager
def counted_once() -> Iterator[None]:
    """The calls that a route makes are part of its request, so that no page is refused halfway."""
    token = _COUNTED.set(True)
    try:
        yield
    finally:
        _COUNTED.reset(token)


class CallLog:
    @hookimpl(wrapper=True, tryfirst=True)
    def kernel_call(self, call: Call) -> Generator[None, Any, Any]:
        began, outcome = time.monotonic(), "INTERNAL"
        try:
            answers = yield
        except KernelError as error:
            outcome = error.code
            raise
        else:
            outcome = "CANCELLED" if call.cancelled else "ok"
            return answers
        finally:
            ms = round((time.monotonic() - began) * 1000, 1)
            log(who=call.caller.name, tool=call.name[:64], outcome=outcome, ms=ms)


class RateLimit:
    def __init__(self, calls_a_minute: int) -> None:
        self._limit, self._lock = calls_a_minute, threading.Lock()
        self._allowances: dict[str, tuple[float, float]] = {}

    @hookimpl(tryfirst=True)
    def kernel_call(self, call: Call) -> None:
        if _COUNTED.get():
            return
        who, limit = call.caller.name, self._limit
        with self._lock:
            now = time.monotonic()
            left, at = self._allowances.get(who, (limit, now))
            left = min(limit, left + (now - at) * limit / 60)
            self._allowances[who] = (left - 1 if left >= 1 else left, now)
        if left < 1:
            wait = math.ceil((1 - left) * 60 / limit)
            raise RateLimited(
                f"{who} is past {limit:,} calls a minute.", suggestion=f"Wait {wait} s.", retry_after=wait
            )
