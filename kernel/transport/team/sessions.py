"""Sessions of the handshake era that any worker or replica can serve, because none of them keeps one.

A session is needed for two things. The client's name, which sets the size of replies, travels in the session's id.
A cancellation is posted in shared memory, where the worker that runs the call finds it.
"""

import hashlib
import secrets
from collections import deque
from urllib.parse import quote, unquote
from weakref import WeakValueDictionary

from kernel.pipeline.calls import Caller
from kernel.transport.server import CallBridge
from kernel.transport.team.shared_numbers import SharedNumbers

HEADER = "mcp-session-id"
_POSTED, _SLOTS = "cancellations", 256


def new_id(client: str) -> str:
    return f"{secrets.token_hex(16)}.{quote(client[:100], safe='')}"


def client_in(session_id: str) -> str:
    return unquote(session_id.partition(".")[2])


class Cancellations:
    """For the event loop's thread alone. A caller can cancel only its own calls."""

    def __init__(self, numbers: SharedNumbers) -> None:
        self._numbers = numbers
        self._running: WeakValueDictionary[float, CallBridge] = WeakValueDictionary()
        self._recent: deque[float] = deque(maxlen=_SLOTS)
        """A cancellation may overtake its call, as they come on two connections."""
        self._seen = 0

    def watch(self, bridge: CallBridge, session_id: str, request_id: object) -> None:
        self._running[_key(bridge.caller, session_id, request_id)] = bridge

    def post(self, caller: Caller | None, session_id: str, request_id: object) -> None:
        with self._numbers as numbers:
            posted = int(numbers[_POSTED])
            numbers[f"{_POSTED} {posted % _SLOTS}"] = _key(caller, session_id, request_id)
            numbers[_POSTED] = posted + 1

    def carry_out(self) -> None:
        if not self._running:
            return
        with self._numbers as numbers:
            posted = int(numbers[_POSTED])
            new = range(max(self._seen, posted - _SLOTS), posted)
            self._recent.extend(numbers[f"{_POSTED} {each % _SLOTS}"] for each in new)
        self._seen = posted
        for key in set(self._running).intersection(self._recent):
            if bridge := self._running.pop(key, None):
                bridge.cancel()


def _key(caller: Caller | None, session_id: str, request_id: object) -> float:
    """48 bits, which a shared number holds exactly."""
    named = ascii((caller and caller.name, session_id, str(request_id)))
    return int.from_bytes(hashlib.sha256(named.encode()).digest()[:6])
