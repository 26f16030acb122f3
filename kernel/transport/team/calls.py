"""What a team server adds to each call, through `kernel_call`: a line in the log, and a limit on the rate."""

import json
import logging
import math
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any

from kernel.declare import TeamStore
from kernel.errors import KernelError
from kernel.hookspecs import hookimpl
from kernel.pipeline.calls import Call
from kernel.transport.tokens import TokenHolder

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


def timed(call: Call, record: Callable[[Call, str, float], None]) -> Generator[None, Any, Any]:
    """For a `kernel_call` wrapper. `record` gets the call, `ok` or its error code, and its seconds."""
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
        record(call, outcome, time.monotonic() - began)


class CallLog:
    @hookimpl(wrapper=True, tryfirst=True)
    def kernel_call(self, call: Call) -> Generator[None, Any, Any]:
        return (yield from timed(call, self._write))

    def _write(self, call: Call, outcome: str, seconds: float) -> None:
        token = {"token_id": call.caller.token_id} if isinstance(call.caller, TokenHolder) else {}
        log(who=call.caller.name, tool=call.name[:64], outcome=outcome, ms=round(seconds * 1000, 1), **token)


class RateLimit:
    def __init__(self, store: TeamStore, calls_a_minute: int) -> None:
        self._store, self._limit = store, calls_a_minute

    @hookimpl(wrapper=True, trylast=True)
    def kernel_call(self, call: Call) -> Generator[None, Any, Any]:
        who, limit = call.caller.name, self._limit
        if not _COUNTED.get() and (wait := math.ceil(self._store.count_call(who, limit))):
            raise RateLimited(
                f"{who} is past {limit:,} calls a minute.", suggestion=f"Wait {wait} s.", retry_after=wait
            )
        return (yield)
