"""The working context of each git branch, saved and resumed."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import click

from kernel import Context, KernelError, Resource, Tool, hookimpl
from kernel_branxa import commands, tools

if TYPE_CHECKING:
    from kernel.kit.findings import Finding, Focus
    from kernel_branxa.workspace import Workspace


@hookimpl
def kernel_tools() -> list[Tool]:
    return [tools.branxa_resume, tools.branxa_save, tools.branxa_log]


@hookimpl
def kernel_resources() -> list[Resource]:
    return [tools.branxa_context]


@hookimpl
def kernel_instructions() -> str:
    return (
        "Call branxa_resume first, to pick up where this branch's last agent stopped. "
        "Call branxa_save at each milestone and before you stop, with decisions and nextSteps."
    )


@hookimpl
def kernel_commands() -> list[click.Command]:
    return [commands.branxa]


@hookimpl
def kernel_open(context: Context) -> Iterator[Workspace]:
    from kernel_branxa.workspace import Workspace

    yield Workspace(context.root)


@hookimpl
def kernel_doctor(state: Workspace) -> Iterable[KernelError]:
    return state.problems()


@hookimpl
def kernel_search(state: Workspace, query: str, limit: int) -> Iterable[Finding]:
    from kernel_branxa import integration

    return integration.search(state, query, limit)


@hookimpl
def kernel_brief(state: Workspace, focus: Focus) -> Iterable[Finding]:
    from kernel_branxa import integration

    return integration.brief(state, focus)
