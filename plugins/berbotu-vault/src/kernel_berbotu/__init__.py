"""A record label's demos and releases, where every write is a commit."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from kernel import Context, KernelError, Tool, hookimpl
from kernel_berbotu import tools
from kernel_berbotu.settings import Settings

if TYPE_CHECKING:
    from kernel.kit.findings import Finding, Focus
    from kernel_berbotu.vault import Vault


@hookimpl
def kernel_tools() -> list[Tool]:
    return [tools.ping, tools.list_demos, tools.list_releases, tools.add_demo]


@hookimpl
def kernel_settings() -> type[Settings]:
    return Settings


@hookimpl
def kernel_instructions(context: Context) -> str | None:
    if not context.settings.path:
        return None
    return "list_demos and list_releases read a record label's vault; add_demo commits a new demo to it."


@hookimpl
def kernel_open(context: Context) -> Iterator[Vault]:
    from kernel_berbotu.vault import Vault

    yield Vault(context.settings, context.root, context.data_dir)


@hookimpl
def kernel_doctor(state: Vault) -> Iterable[KernelError]:
    from kernel_berbotu import health

    return health.problems(state)


@hookimpl
def kernel_search(state: Vault, query: str, limit: int) -> Iterable[Finding]:
    from kernel_berbotu import integration

    return integration.search(state, query, limit)


@hookimpl
def kernel_brief(state: Vault, focus: Focus) -> Iterable[Finding]:
    from kernel_berbotu import integration

    return integration.brief(state, focus)
