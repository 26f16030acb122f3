"""The hooks that a pack may implement. Each is optional, and each pack is asked on its own."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, Protocol

import pluggy

if TYPE_CHECKING:
    from pathlib import Path

    import click
    from pydantic import BaseModel

    from kernel.context import Context
    from kernel.declare import ClientEvent, InitStep, Prompt, Resource, Route, TeamStore, Tool
    from kernel.errors import KernelError
    from kernel.pipeline.calls import Call

hookspec = pluggy.HookspecMarker("kernel")
hookimpl = pluggy.HookimplMarker("kernel")


class Hooks(Protocol):
    @hookspec
    def kernel_tools(self) -> Iterable[Tool]:
        """The functions declared with `@tool`."""

    @hookspec
    def kernel_prompts(self) -> Iterable[Prompt]:
        """The functions declared with `@prompt`."""

    @hookspec
    def kernel_resources(self) -> Iterable[Resource]:
        """The functions declared with `@resource`."""

    @hookspec
    def kernel_instructions(self, context: Context) -> str | None:
        """A line or two that tell an agent when to use this pack, or None if it has nothing to serve here."""

    @hookspec
    def kernel_settings(self) -> type[BaseModel]:
        """The model of the pack's settings, whose fields may carry `Flag`, `Env` and `UserOnly`."""

    @hookspec
    def kernel_commands(self) -> Iterable[click.Command]:
        """Commands to put under `kernel`."""

    @hookspec
    def kernel_open(self, context: Context) -> Iterator[Any] | AbstractContextManager[Any]:
        """Yield the state that tools receive, and clean up after. By default the state is the settings."""

    @hookspec
    def kernel_requires(self) -> Iterable[str]:
        """The names of the packs that this one builds on."""

    @hookspec
    def kernel_hookspecs(self) -> object:
        """A class or module of `@hookspec` functions, through which other packs extend this one."""

    @hookspec
    def kernel_scopes(self) -> Mapping[str, str]:
        """What a token can be limited to: each name becomes an option of `kernel token`, with its help."""

    @hookspec
    def kernel_scoped_folders(self, state: Any) -> Mapping[Path, bool]:
        """The folders that this pack's scopes cover, each with whether the caller may see it."""

    @hookspec
    def kernel_call(self, call: Call) -> None:
        """Runs before each call, or as a pluggy wrapper around it. Raise a `KernelError` to refuse the call."""

    @hookspec
    def kernel_routes(self) -> Iterable[Route]:
        """The HTTP routes to serve beside MCP, behind the same authentication."""

    @hookspec
    def kernel_team_store(self, context: Context) -> TeamStore | None:
        """Where the replicas of a team server keep rate limits and revoked tokens, or None if there are none."""

    @hookspec
    def kernel_shared_folders(self, state: Any) -> Mapping[str, Path]:
        """The folders that replicas keep the same, each by a name that it has on every machine."""

    @hookspec
    def kernel_copying(
        self, state: Any, folder: Path, paths: Sequence[str]
    ) -> AbstractContextManager[None] | None:
        """Entered while other replicas' changes to `paths` are put into a shared folder, under its lock."""

    @hookspec
    def kernel_storage(self, state: Any) -> Any:
        """The `kit.storage.Storage` for `context.database`. It is asked only when that is set."""

    @hookspec
    def kernel_doctor(self, state: Any) -> Iterable[KernelError]:
        """The problems that `kernel doctor` should report, each with its fix as the suggestion."""

    @hookspec
    def kernel_init(self, state: Any) -> Iterable[InitStep]:
        """This pack's share of `kernel init`. It only looks: a change is made by its step's `apply`."""

    @hookspec
    def kernel_client_event(self, state: Any, event: ClientEvent) -> str | None:
        """Runs in `kernel hook`. Text that it returns at a start or an edit goes to the agent."""
