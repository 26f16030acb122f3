"""What running code can know about the call it serves: who asked, for which project, and how to report."""

import getpass
import os
import secrets
import threading
import time
from collections.abc import Callable, Coroutine, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, get_args

from kernel.errors import Cancelled

Tier = Literal["read", "write", "admin"]
TIERS: tuple[Tier, ...] = get_args(Tier)
THIS_SERVER = f"{os.getpid()}-{int(time.time())}"
"""Names this server in the history. It is set before any worker is forked, so that all have the same."""


def lower_tier(first: Tier, second: Tier) -> Tier:
    return min(first, second, key=TIERS.index)


@dataclass(frozen=True)
class Caller:
    """Who is calling. A scope that `scopes` lacks is unrestricted."""

    name: str
    tier: Tier
    scopes: Mapping[str, frozenset[str]] = field(default_factory=dict)

    def reaches(self, tier: Tier) -> bool:
        """Whether the caller's tier includes `tier`."""
        return lower_tier(self.tier, tier) == tier

    def allows(self, scope: str, value: str) -> bool:
        """Whether the caller's limits on `scope` let it see `value`."""
        return scope not in self.scopes or value in self.scopes[scope]


def local_user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # containers often run under an id that has no name
        return "local"


@dataclass(frozen=True)
class Project:
    """The project being served, and the user's own folders."""

    root: Path
    config_dir: Path
    data_dir: Path
    cache_dir: Path


def _run_in_new_loop(work: Coroutine[Any, Any, Any]) -> Any:
    import asyncio

    return asyncio.run(work)


@dataclass(frozen=True)
class Channel:
    """What a transport gives one call: its caller, and the means to report progress and to be cancelled."""

    caller: Caller | None = None
    report: Callable[[float, float | None, str | None], None] | None = None
    cancelled: threading.Event = field(default_factory=threading.Event)
    run_async: Callable[[Coroutine[Any, Any, Any]], Any] = _run_in_new_loop
    open_timeout: float | None = None
    """Seconds to wait for a pack to open. None waits for as long as it takes."""
    client: str = ""
    """The name that the MCP client gave."""


@dataclass(frozen=True)
class Call:
    """One running call. `arguments` are as the caller sent them."""

    name: str
    tier: Tier
    caller: Caller
    project: Project
    arguments: Mapping[str, Any] = field(default_factory=dict)
    _channel: Channel = field(default_factory=Channel, repr=False)
    _warnings: list[str] = field(default_factory=list, repr=False)
    id: str = field(default_factory=lambda: secrets.token_hex(5))
    _scoped_folders: Callable[[], Mapping[Path, bool]] = field(default=dict, repr=False)
    _names: list[str] = field(default_factory=list, repr=False)
    _storage: Any = field(default=None, repr=False)

    @property
    def subject(self) -> str | None:
        """The name in the caller's token, or None for the local user."""
        return self._channel.caller.name if self._channel.caller else None

    @property
    def open_timeout(self) -> float | None:
        """Seconds to wait for an index that is being built, before raising `Busy`. A command has None, and waits."""
        return self._channel.open_timeout

    def may_see(self, path: Path) -> bool:
        """Whether the caller's token lets it know of `path`. Ask before naming a file that another pack may serve."""
        folders = self._scoped_folders() if self.caller.scopes else {}
        return not folders or next((folders[each] for each in (path, *path.parents) if each in folders), True)

    @property
    def cancelled(self) -> bool:
        """Whether the caller has given up, or the server is stopping."""
        return self._channel.cancelled.is_set()

    def progress(self, done: float, total: float | None = None, message: str | None = None) -> None:
        """Report progress. Raises if the call was cancelled, so call it only where stopping is safe."""
        self.sleep(0)
        if self._channel.report:
            self._channel.report(done, total, message)

    def sleep(self, seconds: float) -> None:
        """Wait. Raises as soon as the call is cancelled."""
        if self._channel.cancelled.wait(seconds):
            raise Cancelled(f"{self.name} was cancelled.")

    def sign(self, name: str) -> None:
        """Say under which name the caller acts, such as the assignee of a claim. The history shows it."""
        if name.strip():
            self._names.append(name.strip()[:200])

    def warn(self, message: str) -> None:
        """Add a line to the reply's `warnings`."""
        if message not in self._warnings:
            self._warnings.append(message)


_CURRENT: ContextVar[Call] = ContextVar("call")


def current_call() -> Call:
    """The call being served. There is also one while a pack opens, and in work started by `Context.spawn`."""
    try:
        return _CURRENT.get()
    except LookupError:
        raise RuntimeError(
            "No call is running. Reach this code through a tool, `Console.run` or `kernel.testing`."
        ) from None


@contextmanager
def running(call: Call) -> Iterator[Call]:
    token = _CURRENT.set(call)
    try:
        yield call
    finally:
        _CURRENT.reset(token)
