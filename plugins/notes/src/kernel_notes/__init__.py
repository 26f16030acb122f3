"""An index of the project's code, documents and history; notes on source files; what a change would reach."""

from __future__ import annotations

from collections.abc import Generator, Iterable, Iterator
from typing import TYPE_CHECKING, Any

import click

from kernel import Call, Context, InitStep, KernelError, Tool, hookimpl
from kernel_notes import commands
from kernel_notes.hookspecs import Hooks
from kernel_notes.settings import Settings
from kernel_notes.tools import declarations

if TYPE_CHECKING:
    from kernel.kit.findings import Finding, Focus
    from kernel_notes.repos import Repos


@hookimpl
def kernel_tools() -> list[Tool]:
    return declarations.TOOLS


@hookimpl
def kernel_hookspecs() -> object:
    return Hooks


@hookimpl
def kernel_settings() -> type[Settings]:
    return Settings


@hookimpl
def kernel_instructions() -> str:
    return "code_symbol gives a name's definition and uses, or a file's outline."


@hookimpl
def kernel_commands() -> list[click.Command]:
    return [commands.notes]


@hookimpl
def kernel_open(context: Context) -> Iterator[Repos]:
    from kernel_notes.repos import Repos

    repos = Repos(context)
    repos.start()
    yield repos
    repos.close()


@hookimpl(wrapper=True)
def kernel_call(call: Call) -> Generator[None, Any, Any]:
    result = yield
    if call.name == "undo":
        from kernel_notes.integration.undo import warn_if_annotation_stays

        warn_if_annotation_stays(call)
    return result


@hookimpl
def kernel_doctor(state: Repos) -> Iterable[KernelError]:
    from kernel_notes.tools.reports import problems

    return [problem for repo in state.all.values() for problem in problems(repo)]


@hookimpl
def kernel_search(state: Repos, query: str, limit: int) -> Iterable[Finding]:
    from kernel_notes.integration.search import search

    return search(state, query, limit)


@hookimpl
def kernel_brief(state: Repos, focus: Focus) -> Iterable[Finding]:
    from kernel_notes.integration.brief import brief

    return brief(state, focus)


@hookimpl
def kernel_init(state: Repos) -> Iterable[InitStep]:
    from kernel_notes.integration.rules import found_at_init

    return found_at_init(state)
