"""`kernel doctor`: find what is wrong with an installation, and say how to fix it."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import click

from kernel.cli.clients.config_file import ConfigFile
from kernel.cli.clients.entries import is_ours
from kernel.cli.clients.known import Client, clients
from kernel.cli.clients.launch import this_program
from kernel.cli.commands import mcp
from kernel.cli.console import json_option, open_console, print_json, wants_json
from kernel.cli.options import WORKSPACE_FOLDER, HostCommand, build_host, installed_packs
from kernel.cli.streams import for_terminal
from kernel.errors import KernelError, NotConfigured
from kernel.kit.files import inside
from kernel.pipeline.host import Host

_Checked = tuple[str, list[KernelError]]


@click.command("doctor", cls=HostCommand)
@json_option
@click.pass_context
def command(context: click.Context) -> None:
    """Check packs, settings, folders, indexes and client entries. Exits with 1 if there is a problem."""
    try:
        installed_packs(context).verify()
        host = build_host(context)
    except NotConfigured as error:
        checks: list[_Checked] = [("settings", [error])]
    else:
        with open_console(context, host) as console:
            checks = [("settings", host.problems)]
            checks += [("folders", list(_folders(host))), *console.run(lambda _: _packs(host), name="doctor")]
        checks += [check for client in clients().values() for check in _client(client, host, context)]
    problems = [
        {"check": name, "problem": e.message, "fix": e.suggestion} for name, errors in checks for e in errors
    ]
    if wants_json(context):
        print_json({"ok": not problems, "checked": [name for name, _ in checks], "problems": problems})
    else:
        _print(checks)
    context.exit(1 if problems else 0)


def _packs(host: Host) -> list[_Checked]:
    found: dict[str, list[KernelError]] = {}
    host.lifecycle.warm()
    for pack in host.registry.packs:
        try:
            host.state(pack.name)
        except KernelError as error:
            found[pack.name] = [error]
    for answer in host.lifecycle.ask("kernel_doctor", {}, None):
        found.setdefault(answer.pack, [answer.error] if answer.error else list(answer.value or ()))
    return [(f"pack {pack.name}", found.get(pack.name, [])) for pack in host.registry.packs]


def _folders(host: Host) -> Iterator[KernelError]:
    project = host.sources.project
    for folder in (project.data_dir, project.cache_dir):
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryFile(dir=folder, buffering=0) as probe:
                probe.write(bytes(65_536))
        except OSError as error:
            fix = "Make it writable and free some space, or set KERNEL_HOME to another folder."
            yield KernelError(f"{folder} cannot be written: {error.strerror}.", suggestion=fix)


def _client(client: Client, host: Host, context: click.Context) -> Iterator[_Checked]:
    for project in (False, True):
        path = client.file(host.sources.project.root, project)
        if path is None or not os.path.lexists(path) or (project and path == client.user_file):
            continue
        name = f"client {client.name} ({path})"
        try:
            entry = ConfigFile(inside(host.sources.project.root, path) if project else path, client.key).entry
        except KernelError as error:
            yield name, [error]
            continue
        entry = client.usual_form(entry)
        if entry and is_ours(entry):
            again = f"kernel mcp-setup --client {client.name}{' --project' * project}"
            fix = f"Run `{again}` in the project, with the options that it should have."
            faults = [*_entry_faults(entry)] or _start_faults(entry, context)
            yield name, [KernelError(fault, suggestion=fix) for fault in faults]


def _entry_faults(entry: dict[str, Any]) -> Iterator[str]:
    if not shutil.which(str(entry["command"])):
        yield f"The entry's command {entry['command']} is not a program on this machine."
    words = [str(word) for word in entry["args"]]
    for flag, value in pairwise(words):
        path = Path(value.rpartition("=")[2])
        if flag.startswith("--") and "," not in value and path.is_absolute() and not path.exists():
            yield f"The entry's {flag} names {path}, which is not there."


def _start_faults(entry: dict[str, Any], context: click.Context) -> list[str]:
    """Why the entry's options would stop its server, as a flag of a pack that was since removed does."""
    words = [str(word) for word in [shutil.which(str(entry["command"])), *entry["args"]]]
    split = words.index("mcp")
    # Another installation has other packs, and only the client can fill in ${...}.
    if words[:split] != this_program() or any("${" in word for word in set(words) - {WORKSPACE_FOLDER}):
        return []
    trial = click.Context(mcp.command, help_option_names=[])
    trial.meta["kernel.packs"] = installed_packs(context)
    try:
        mcp.command.parse_args(trial, words[split + 1 :])
        build_host(trial)
    except (click.UsageError, KernelError) as error:
        return [f"The entry's server would not start: {error.message}"]
    return []


def _print(checks: list[_Checked]) -> None:
    for name, errors in checks:
        click.echo(
            f"{click.style('problem', fg='red') if errors else click.style('ok     ', fg='green')}  {name}"
        )
        for error in errors:
            click.echo(for_terminal(f"         {error.message}"))
            if error.suggestion:
                click.echo(for_terminal(f"         Fix: {error.suggestion}"))
