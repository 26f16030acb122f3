"""What a pack is handed when it opens."""

import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from kernel.errors import KernelError
from kernel.pipeline.calls import Tier
from kernel.settings.sources import Origin


@dataclass(frozen=True)
class Answer:
    """One pack's answer to a hook: its value, or the reason that it has none."""

    pack: str
    value: Any = None
    error: KernelError | None = None


class _Packs(Protocol):
    def ask(self, hook: str, arguments: Mapping[str, Any], timeout: float | None) -> list[Answer]: ...

    def call_hook(self, hook: str, arguments: Mapping[str, Any]) -> Any: ...


@dataclass(frozen=True)
class Context:
    """A pack's view of the server. The two folders are the pack's own, and may not exist yet."""

    root: Path
    """The project."""
    settings: Any
    """The pack's settings, with every `Path` in them absolute."""
    origins: Mapping[str, Origin]
    """Where each setting came from: flag, env, project, user or default."""
    tier: Tier
    """The server's tier. A caller's own, which may be lower, is on `current_call()`."""
    cache_dir: Path
    """For what can be rebuilt, such as indexes."""
    data_dir: Path
    """For what belongs to the user and must be kept."""
    body_chunk: int
    """The characters of one body that a read returns by default."""
    _required: Mapping[str, Any] = field(repr=False)
    _lifecycle: _Packs = field(repr=False)
    _spawn: Callable[[Callable[[], object], str], threading.Thread] = field(repr=False)
    is_hurried: bool = False
    """True in `kernel hook`, which ends within a second: load only what a brief needs, and start no long work."""
    database: str | None = field(default=None, repr=False)
    """The URL that `--database` gave. It may hold a password, so keep it out of logs and replies."""

    def require(self, pack: str) -> Any:
        """The state of a pack that `kernel_requires` names."""
        if pack not in self._required:
            raise ValueError(f"Name {pack!r} in kernel_requires before asking for its state.")
        return self._required[pack]

    def ask(self, hook: str, /, *, timeout: float | None = None, **arguments: Any) -> list[Answer]:
        """Call a hook on each served pack that implements it. One that fails does not affect the rest.

        A hook with a `state` parameter gets its own pack's state, so do not ask such a hook while
        opening. With a timeout, the packs run side by side, and a late one answers with `Busy`,
        and with what it has yielded so far as its value.
        """
        return self._lifecycle.ask(hook, arguments, timeout)

    def call_hook(self, hook: str, /, **arguments: Any) -> Any:
        """Call a hook as one pluggy chain over the served packs, with wrappers. The first error ends it."""
        return self._lifecycle.call_hook(hook, arguments)

    def spawn(self, work: Callable[[], object], *, name: str) -> threading.Thread:
        """Run `work` in the background, as a call of the read tier. An error is logged.

        When the pack closes, that call is cancelled: its `progress` and `sleep` raise.
        """
        return self._spawn(work, name)
