"""The built-in pack: what the other packs can only do together. It uses the same hooks as they do."""

from collections.abc import Iterator
from typing import Any

import click

from kernel import Context, KernelError, Prompt, Route, Tool, hookimpl
from kernel.builtin import commands, hookspecs, tools


@hookimpl
def kernel_hookspecs() -> object:
    return hookspecs.Hooks


@hookimpl
def kernel_open(context: Context) -> Iterator[Context]:
    yield context


@hookimpl
def kernel_tools() -> list[Tool]:
    return [tools.project_brief, tools.search_all, tools.history, tools.undo]


@hookimpl
def kernel_prompts() -> list[Prompt]:
    return [tools.brief_prompt]


@hookimpl
def kernel_commands() -> list[click.Command]:
    return [commands.brief, commands.search, commands.history, commands.undo]


@hookimpl
def kernel_routes() -> list[Route]:
    return [Route("/health", _health, public=True)]


def _health(_: None, request: Any) -> Any:
    from starlette.responses import JSONResponse

    if request.app.state.is_stopping():
        return JSONResponse({"status": "stopping"}, 503)
    # Reads go on without the database. With a 503, a load balancer would take every replica out.
    storage = request.app.state.storage
    if storage and storage.problem():
        return JSONResponse({"status": "degraded", "database": "down"})
    return JSONResponse({"status": "ok", "database": "ok"} if storage else {"status": "ok"})


@hookimpl
def kernel_instructions() -> str:
    return "Call project_brief first. search_all searches everything; undo takes back your last write."


@hookimpl
def kernel_doctor(state: Context) -> Iterator[KernelError]:
    from kernel.kit import git, journal

    try:
        if git.Checkout.find(state.root):
            git.status(state.root, brief=True)
    except git.GitError as error:
        error.suggestion = "Branches, history and changed files are unknown until `git status` works there."
        yield error
    try:
        yield from journal.problems()
    except KernelError as error:
        yield error
