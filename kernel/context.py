"""What a pack is handed when it opens."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kernel.errors import KernelError
from kernel.pipeline.calls import Tier
from kernel.settings.sources import Origin

if TYPE_CHECKING:
    from kernel.packs.lifecycle import Lifecycle


@dataclass(frozen=True)
class Answer:
    """One pack's answer to a hook: its value, or the reason that it has none."""

    pack: str
    value: Any = None
    error: KernelError | None = None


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
    _lifecycle: Lifecycle = field(repr=False)

    def require(self, pack: str) -> Any:
        """The state of a pack that `kernel_requires` names."""
        if pack not in self._required:
            raise ValueError(f"Name {pack!r} in kernel_requires before asking for its state.")
        return self._required[pack]

    def ask(self, hook: str, /, *, timeout: float | None = None, **arguments: Any) -> list[Answer]:
        """Call a hook on each served pack that implements it. One that fails does not spoil the rest.

        A hook with a `state` parameter gets its own pack's state, so do not ask such a hook while
        opening. With a timeout, the packs run side by side, and a late one answers with `Busy`.
        """
        return self._lifecycle.ask(hook, arguments, timeout)
