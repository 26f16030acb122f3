"""The working context of each git branch, saved and resumed."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import click

from kernel import ClientEvent, Context, InitStep, KernelError, Resource, Tool, current_call, hookimpl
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
def kernel_instructions(context: Context) -> str | None:
    if not any((folder / ".git").exists() for folder in (context.root, *context.root.parents)):
        return None
    return "Before you stop, leave the branch's decisions and nextSteps for the next agent with branxa_save."


@hookimpl
def kernel_commands() -> list[click.Command]:
    return [commands.branxa]


@hookimpl
def kernel_open(context: Context) -> Iterator[Workspace]:
    from kernel_branxa.workspace import Workspace

    yield Workspace(context.root, context.data_dir)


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


@hookimpl
def kernel_init(state: Workspace) -> Iterator[InitStep]:
    if state.has_history():
        yield InitStep("found", f"Saved branch contexts in .branxa: {len(state.all_entries()):,}")


@hookimpl
def kernel_client_event(state: Workspace, event: ClientEvent) -> None:
    if event.summary and current_call().caller.reaches("write"):
        state.keep_automatic(event.summary, event.kind)
