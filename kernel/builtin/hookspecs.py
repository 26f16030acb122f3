"""The hooks through which any pack takes part in `search_all` and `project_brief`."""

from collections.abc import Iterable
from typing import Any, Protocol

from kernel import hookspec
from kernel.kit.findings import Finding, Focus


class Hooks(Protocol):
    @hookspec
    def kernel_search(self, state: Any, query: str, limit: int) -> Iterable[Finding]:
        """At most `limit` matches for typed words, the best first. With nothing to serve, return none."""

    @hookspec
    def kernel_brief(self, state: Any, focus: Focus) -> Iterable[Finding]:
        """What someone about to work on `focus` should know. Leave out what is unrelated."""
