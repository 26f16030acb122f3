"""Knowledge bases and tasks, kept as markdown files. `kernel_pyrite.api` is the one public module."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from kernel import Context, InitStep, KernelError, Prompt, Resource, Tool, hookimpl
from kernel_pyrite.hookspecs import Hooks
from kernel_pyrite.integration import commands, work_command
from kernel_pyrite.settings import Settings
from kernel_pyrite.tools import (
    admin,
    entry_writes,
    listing,
    overview,
    prompts,
    quality,
    querying,
    reading,
    searching,
    task_reads,
    task_writes,
    work_items,
)

if TYPE_CHECKING:
    from kernel.kit.findings import Finding, Focus
    from kernel_pyrite import api
    from kernel_pyrite.library import Library


@hookimpl
def kernel_tools() -> list[Tool]:
    modules = (
        searching,
        reading,
        overview,
        querying,
        listing,
        quality,
        entry_writes,
        task_reads,
        task_writes,
        work_items,
        admin,
    )
    return [tool for module in modules for tool in module.TOOLS]


@hookimpl
def kernel_prompts() -> list[Prompt]:
    return prompts.PROMPTS


@hookimpl
def kernel_resources() -> list[Resource]:
    return prompts.RESOURCES


@hookimpl
def kernel_instructions() -> str:
    return (
        "work_list has all of the project's work: take an item with work_claim, and record it with work_update. "
        "task_create adds one. Save what you learn with remember. "
        "kb_get reads an entry, and kb_edit changes a part of one."
    )


@hookimpl
def kernel_settings() -> type[Settings]:
    return Settings


@hookimpl
def kernel_commands() -> list[click.Command]:
    return [commands.kb, work_command.work]


@hookimpl
def kernel_hookspecs() -> object:
    return Hooks


@hookimpl
def kernel_scopes() -> dict[str, str]:
    return {"kb": "A knowledge base that the token may see. Repeat it for several. Default: all."}


@hookimpl
def kernel_scoped_folders(state: Library) -> dict[Path, bool]:
    return state.scoped_folders()


@hookimpl
def kernel_shared_folders(state: Library) -> dict[str, Path]:
    return state.shared_folders()


@hookimpl
def kernel_copying(state: Library, folder: Path, paths: Sequence[str]) -> AbstractContextManager[None]:
    return state.copying(folder, paths)


@hookimpl
def kernel_open(context: Context) -> AbstractContextManager[api.Library]:
    from kernel_pyrite.library import Library

    return Library(context).opened()


@hookimpl
def kernel_doctor(state: Library) -> Iterable[KernelError]:
    from kernel_pyrite.integration import brief

    return [*brief.problems(state.read()), *state.semantic.problems()]


@hookimpl
def kernel_search(state: Library, query: str, limit: int) -> Iterable[Finding]:
    from kernel_pyrite.integration import brief

    reader = state.read()
    return brief.search(reader, query, limit, state.meaning.now(reader.kbs))


@hookimpl
def kernel_brief(state: Library, focus: Focus) -> Iterable[Finding]:
    from kernel_pyrite.integration import brief

    reader = state.read()
    return brief.brief(reader, focus, state.meaning.now(reader.kbs if focus.topic else ()))


@hookimpl
def kernel_init(state: Library) -> Iterable[InitStep]:
    from kernel_pyrite.integration import init

    return init.steps(state)
