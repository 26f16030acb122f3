"""Settings as command-line options, and the host that a command line asks for."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click
from pydantic import BaseModel
from pydantic.fields import FieldInfo

from kernel.cli.streams import for_terminal, stdout_to_stderr
from kernel.errors import NotConfigured
from kernel.packs.discovery import Pack, Packs
from kernel.pipeline.host import Host
from kernel.settings.model import Config, find_project
from kernel.settings.sources import Flag, Sources, holds, marks

WORKSPACE_FOLDER = "${workspaceFolder}"


class Setting(click.Option):
    """An option whose value goes to the settings, not to the command's function."""

    def __init__(self, table: str, field: str, info: FieldInfo, flag: Flag) -> None:
        self.table, self.field, self.split = table, field, flag.split
        self.other_owners: list[str] = []
        help_text = f"[{table}] {info.description or ''}" if table else info.description
        choices = getattr(info.annotation, "__args__", ())
        literal = choices and all(isinstance(choice, str) for choice in choices)
        super().__init__(
            [flag.name],
            is_flag=holds(info, bool) or None,
            multiple=holds(info, list),
            default=None,
            metavar=flag.metavar or ("|".join(choices) if literal else None),
            help=help_text,
            expose_value=False,
            callback=self._keep,
        )

    def _keep(self, context: click.Context, _: click.Parameter, value: Any) -> None:
        if context.get_parameter_source(self.name or "") is not click.core.ParameterSource.COMMANDLINE:
            return
        if self.other_owners:
            owners = " and ".join([self.table, *self.other_owners])
            raise click.UsageError(
                f"{owners} both declare {self.opts[0]}. Use their kernel.toml tables instead."
            )
        if self.split:
            value = [part.strip() for each in value for part in each.split(self.split) if part.strip()]
        if self.multiple and not value:
            raise click.UsageError(f"{self.opts[0]} was given no value.")
        flags = context.meta.setdefault("kernel.flags", {}).setdefault(self.table, {})
        flags[self.field] = [*flags.get(self.field, ()), *value] if self.multiple else value


def installed_packs(context: click.Context) -> Packs:
    if "kernel.packs" not in context.meta:
        with stdout_to_stderr():
            context.meta["kernel.packs"] = Packs()
    packs: Packs = context.meta["kernel.packs"]
    return packs


def settings_of(table: str, model: type[BaseModel]) -> list[Setting]:
    return [
        Setting(table, name, info, flag)
        for name, info in model.model_fields.items()
        for flag in marks(info, Flag)
    ]


def root_option() -> click.Option:
    def keep_root(context: click.Context, _: click.Parameter, value: Path | None) -> None:
        # Some builds of a client leave its variable as it is. They start the server in the project.
        if value and str(value) != WORKSPACE_FOLDER:
            context.meta["kernel.root"] = value

    return click.Option(
        ["--root"],
        type=click.Path(path_type=Path),
        metavar="DIR",
        help="The project. Default: CLAUDE_PROJECT_DIR, else the git work tree, else the working directory.",
        expose_value=False,
        callback=keep_root,
    )


def add_settings(command: click.Command, packs: Iterable[Pack], *, kernel_too: bool) -> None:
    """Give a command --root and the packs' flags. The command's own options keep their names."""
    taken = {name: each for each in command.params for name in each.opts}
    own = settings_of("", Config) if kernel_too else []
    of_packs = [each for pack in packs for each in settings_of(pack.name, pack.settings)]
    for option in (root_option(), *own, *of_packs):
        first = taken.setdefault(option.opts[0], option)
        if first is option:
            command.params.append(option)
        elif (
            isinstance(first, Setting)
            and isinstance(option, Setting)
            and first.table not in ("", option.table)
        ):
            first.other_owners.append(option.table)


class HostCommand(click.Command):
    """A click command that takes the flags of the kernel and of every installed pack, as `kernel mcp` does."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        packs = installed_packs(ctx)
        if not any("--root" in each.opts for each in self.params):
            add_settings(self, packs.loaded(), kernel_too=True)
        if len(packs.loaded()) < len(packs.all):
            # A broken pack's flags are unknown now, and must not stop the others.
            ctx.ignore_unknown_options = ctx.allow_extra_args = True
        return super().parse_args(ctx, args)


def build_host(context: click.Context, *, verify: bool = False) -> Host:
    """The host for this command line. With `verify`, every schema and setting is checked first."""
    packs = installed_packs(context)
    project = find_project(context.meta.get("kernel.root"), os.environ)
    with stdout_to_stderr():
        if verify:
            packs.verify()
        sources = Sources(project, os.environ, context.meta.get("kernel.flags", {}))
        host = Host(packs, sources, context.meta.get("kernel.also_served", ()))
        if verify:
            host.check_settings()
    if context.args:
        unknown = f"No working pack has these arguments, so they are ignored: {' '.join(context.args)}."
        host.problems.append(NotConfigured(unknown, suggestion="Fix the broken pack, or leave them out."))
    return host


def report_problems(host: Host) -> None:
    for problem in host.problems:
        click.echo(for_terminal(f"kernel: {problem}"), err=True)
