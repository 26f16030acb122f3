"""Mirrors any paged MCP tool into a folder of markdown."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

import click

from kernel import Context, KernelError, Tool, hookimpl
from kernel_loader import commands, tools
from kernel_loader.settings import SCOPE, Settings

if TYPE_CHECKING:
    from kernel.kit.findings import Finding, Focus
    from kernel_loader.mirrors import Mirrors


@hookimpl
def kernel_tools() -> list[Tool]:
    return [tools.loader_sources, tools.loader_read, tools.loader_sync]


@hookimpl
def kernel_instructions(context: Context) -> str | None:
    if not context.settings.sources:
        return None
    return "loader_sources lists local mirrors of trackers and wikis, search_all covers them, loader_sync updates one."


@hookimpl
def kernel_settings() -> type[Settings]:
    return Settings


@hookimpl
def kernel_commands() -> list[click.Command]:
    return [commands.loader]


@hookimpl
def kernel_scopes() -> dict[str, str]:
    return {
        SCOPE: "A mirrored source that the token may use. A limited token gets none that it does not name."
    }


@hookimpl
def kernel_scoped_folders(state: Mirrors) -> dict[Path, bool]:
    return state.scoped_folders()


@hookimpl
def kernel_open(context: Context) -> Iterator[Mirrors]:
    from kernel_loader.mirrors import Mirrors

    with closing(Mirrors(context)) as mirrors:
        yield mirrors


@hookimpl
def kernel_doctor(state: Mirrors) -> Iterable[KernelError]:
    from kernel_loader import doctor

    return doctor.problems(state)


@hookimpl
def kernel_search(state: Mirrors, query: str, limit: int) -> Iterable[Finding]:
    from kernel_loader import integration

    return integration.search(state, query, limit)


@hookimpl
def kernel_brief(state: Mirrors, focus: Focus) -> Iterable[Finding]:
    from kernel_loader import integration

    return integration.brief(state, focus)
