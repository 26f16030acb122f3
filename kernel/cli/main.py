"""The `kernel` command: its own commands, and those that the installed packs add."""

import gc
import importlib
import logging
import os
import threading

import click

from kernel.cli.allocator import limit_address_space
from kernel.cli.console import json_option, print_json, wants_json
from kernel.cli.options import HostCommand, add_settings, build_host, installed_packs, root_option
from kernel.cli.streams import for_terminal
from kernel.errors import KernelError, near
from kernel.packs.discovery import Pack
from kernel.packs.registry import Registered, resolve_names
from kernel.pipeline.budget import to_json

OWN = ("init", "mcp", "mcp-setup", "hook", "doctor", "call", "tools", "packs", "token", "new-pack")
_EXIT_SECONDS = 2


class Root(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*OWN, *sorted(name for name in self._from_packs(ctx, {})[0] if name not in OWN)]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in OWN:
            module = importlib.import_module(f"kernel.cli.commands.{cmd_name.replace('-', '_')}")
            command: click.Command = module.command
            return command
        commands, withheld = self._from_packs(ctx, {})
        if cmd_name in withheld:
            commands, withheld = self._from_packs(ctx, build_host(ctx).config.owners)
        if cmd_name in withheld:
            raise withheld[cmd_name]
        packs = installed_packs(ctx)
        if cmd_name not in commands:
            hints = [f"Did you mean {name}?" for name in near(cmd_name, self.list_commands(ctx))[:1]]
            hints += [f"The pack {p.name} is skipped: {p.failure}." for p in packs.all.values() if p.failure]
            raise click.UsageError(" ".join([f"No such command {cmd_name!r}.", *hints]), ctx)
        registered = commands[cmd_name]
        ctx.meta["kernel.pack"] = registered.pack
        if isinstance(registered.item, HostCommand):
            ctx.meta["kernel.also_served"] = [registered.pack]
            return registered.item
        # The built-in pack answers from all the others, so its commands take every flag.
        built_in = packs.all[registered.pack].built_in
        _add_setting_flags(
            registered.item, packs.loaded() if built_in else packs.select([registered.pack]), built_in
        )
        return registered.item

    def invoke(self, ctx: click.Context) -> None:
        try:
            super().invoke(ctx)
        except KernelError as error:
            # On `kernel mcp`, stdout belongs to the protocol even when we stop before speaking it.
            if wants_json(ctx) and ctx.invoked_subcommand not in ("mcp", "token"):
                print_json(error.to_dict())
            click.echo(for_terminal(_error_text(error)), err=True)
            ctx.exit(1)

    def _from_packs(
        self, ctx: click.Context, owners: dict[str, str]
    ) -> tuple[dict[str, Registered[click.Command]], dict[str, KernelError]]:
        return resolve_names(
            "command",
            installed_packs(ctx).loaded(),
            lambda p: [(c.name or "", c) for c in p.commands],
            owners,
        )


def _add_setting_flags(command: click.Command, packs: list[Pack], kernel_too: bool) -> None:
    if getattr(command.callback, "takes_settings", False):
        add_settings(command, packs, kernel_too=kernel_too)
    for child in getattr(command, "commands", {}).values():
        _add_setting_flags(child, packs, kernel_too)


def _error_text(error: KernelError) -> str:
    lines = [f"{error.code}: {error.message}", *filter(None, [error.suggestion])]
    for key, value in error.details.items():
        if value and isinstance(value, list | dict):
            is_words = isinstance(value, list) and all(isinstance(each, str) for each in value)
            shown = ", ".join(value) if is_words else to_json(value)
            lines.append(f"{key.replace('_', ' ').capitalize()}: {shown}")
    return "\n".join(lines)


@click.group(
    cls=Root,
    params=[root_option()],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@json_option
@click.version_option(package_name="mcp-kernel")
def cli() -> None:
    """A project's memory for AI agents, kept as plain files in git."""


def _log_to_stderr() -> None:
    """The loggers under `kernel` write to stderr. The lines of the call log are JSON, and so get no prefix."""
    for name, form in (("kernel", "kernel: %(message)s"), ("kernel.calls", "%(message)s")):
        handler, logger = logging.StreamHandler(), logging.getLogger(name)
        handler.setFormatter(logging.Formatter(form))
        logger.addHandler(handler)
        logger.setLevel(logging.INFO)
        logger.propagate = False


def main() -> None:
    limit_address_space()
    _log_to_stderr()
    # Start-up makes many objects and almost no garbage, so frequent collections only slow it.
    gc.set_threshold(50_000, 20, 20)
    try:
        cli(prog_name="kernel")
    except SystemExit as stop:
        # Packs are closed by now. A call that ignores its cancellation must not keep the process alive.
        if any(not each.daemon for each in threading.enumerate() if each is not threading.main_thread()):
            watchdog = threading.Timer(
                _EXIT_SECONDS, os._exit, [stop.code if isinstance(stop.code, int) else 1]
            )
            watchdog.daemon = True
            watchdog.start()
        gc.freeze()  # or the last collection would walk every object of every library
        raise
