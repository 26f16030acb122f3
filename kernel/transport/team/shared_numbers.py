"""Named numbers in memory that a server's workers share, and that outlasts any one of them."""

import logging
import mmap
import multiprocessing
import struct
import threading
from contextlib import suppress

_CAPACITY = 50_000
_NAME_BYTES = 160
_COUNT, _VALUE, _NAME = struct.Struct("Q"), struct.Struct("d"), struct.Struct(f"{_NAME_BYTES}s")
_ROW_BYTES = _VALUE.size + _NAME.size
_LOCK_SECONDS = 5
_log = logging.getLogger(__name__)


class SharedNumbers:
    """Make it before the workers are forked, and use it inside `with`. A number that was never set is 0.

    Each call passes here, so it takes no system call. Rows are only added, so a process can remember their places.
    """

    def __init__(self, workers: int = 1) -> None:
        self._memory = mmap.mmap(-1, _COUNT.size + _CAPACITY * _ROW_BYTES)
        self._lock = multiprocessing.get_context("fork").Lock() if workers > 1 else threading.Lock()
        self._places: dict[bytes, int] = {}
        self._overflow: dict[str, float] = {}

    def __enter__(self) -> "SharedNumbers":
        # It is held for microseconds. After this long its holder was killed, and we release it in its place.
        self._lock.acquire(timeout=_LOCK_SECONDS)
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(ValueError, RuntimeError):  # another has done the same
            self._lock.release()

    def __getitem__(self, name: str) -> float:
        place = self._place(name)
        return _VALUE.unpack_from(self._memory, place)[0] if place else self._overflow.get(name, 0.0)

    def __setitem__(self, name: str, value: float) -> None:
        if place := self._place(name):
            _VALUE.pack_into(self._memory, place, value)
            return
        if not self._overflow:
            _log.warning("Past %d callers and counters, each worker counts the new ones alone.", _CAPACITY)
        self._overflow[name] = value

    def items(self) -> list[tuple[str, float]]:
        self._catch_up()
        return [
            (name.decode(errors="ignore"), _VALUE.unpack_from(self._memory, place)[0])
            for name, place in self._places.items()
        ]

    def _place(self, name: str) -> int | None:
        key = name.encode()[:_NAME_BYTES]
        if key not in self._places and (count := self._catch_up()) < _CAPACITY and key not in self._places:
            self._places[key] = place = _COUNT.size + count * _ROW_BYTES
            _NAME.pack_into(self._memory, place + _VALUE.size, key)
            _COUNT.pack_into(self._memory, 0, count + 1)
        return self._places.get(key)

    def _catch_up(self) -> int:
        """Learn the places of the rows that other workers have added."""
        count: int = _COUNT.unpack_from(self._memory)[0]
        for row in range(len(self._places), count):
            place = _COUNT.size + row * _ROW_BYTES
            self._places[_NAME.unpack_from(self._memory, place + _VALUE.size)[0].rstrip(b"\0")] = place
        return count
