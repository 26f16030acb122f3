"""`kernel mcp-setup`: put this server into the configuration of MCP clients."""

import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from kernel.cli.clients.config_file import ConfigFile
from kernel.cli.clients.known import NAMES, SPELLINGS, Client, clients
from kernel.cli.clients.launch import Launch, plan_launch
from kernel.cli.console import Console, json_option, wants_json
from kernel.cli.options import HostCommand, build_host, report_problems
from kernel.errors import Conflict, KernelError, NotFound, ValidationFailed
from kernel.kit.files import inside
from kernel.kit.paging import without_unset
from kernel.pipeline.calls import TIERS, Caller, Tier, lower_tier
from kernel.pipeline.host import Host
from kernel.settings.model import Config

_FILTERS = ("--tools", "--exclude-tools")


@dataclass(frozen=True)
class _Job:
    host: Host
    launch: Launch | None
    """None to remove the entry."""
    project: bool
    dry_run: bool
    force: bool


@click.command("mcp-setup", cls=HostCommand)
@click.option(
    "--client",
    "names",
    multiple=True,
    metavar="NAME",
    help=f"{', '.join(NAMES)} or all. Default: those found.",
)
@click.option("--project", is_flag=True, help="Write the project's configuration instead of the user's.")
@click.option(
    "--forward", multiple=True, metavar="VARIABLE", help="Forward another secret variable, by name."
)
@click.option("--dry-run", is_flag=True, help="Report what would change, and write nothing.")
@click.option("--remove", is_flag=True, help="Take the entry out.")
@click.option("--force", is_flag=True, help="Replace an entry named kernel that starts another program.")
@json_option
@click.pass_context
def command(
    context: click.Context,
    names: tuple[str, ...],
    project: bool,
    forward: tuple[str, ...],
    dry_run: bool,
    remove: bool,
    force: bool,
) -> None:
    """Add an entry named `kernel` to MCP clients, with the options given here. The rest of each file is kept."""
    host = build_host(context, verify=True)
    report_problems(host)
    if not all(name.isidentifier() for name in forward):
        raise ValidationFailed("--forward takes a variable's name, never its value.", field="forward")
    launch = None if remove else plan_launch(host)
    if launch:
        launch.secrets = list(dict.fromkeys([*launch.secrets, *forward]))
    job = _Job(host, launch, project, dry_run, force)
    reports = [_set_up(client, job) for client in _chosen(names, host.sources.project.root, project)]
    ok = all(report["status"] != "failed" for report in reports)
    if wants_json(context):
        Console(host, None, True).show({"ok": ok, "dry_run": dry_run, "clients": reports})
    else:
        _print(reports, dry_run)
    context.exit(0 if ok else 1)


def _chosen(names: tuple[str, ...], root: Path, project: bool) -> list[Client]:
    known = clients()
    typed = [part.strip().lower().replace(" ", "-") for name in names for part in name.split(",")]
    if "all" in typed:
        return [client for client in known.values() if client.file(root, project)]
    wanted = list(dict.fromkeys(SPELLINGS.get(name, name) for name in typed))
    for name in wanted:
        if name not in known:
            raise ValidationFailed(
                f"There is no client {name!r}.", field="client", value=name, choices=list(known)
            )
    found = [
        c for c in known.values() if (file := c.file(root, project)) and (c.sign.exists() or file.exists())
    ]
    if not (wanted or found):
        raise NotFound(
            "No MCP client was found for this user.",
            suggestion="Name one with --client.",
            choices=list(known),
        )
    return [known[name] for name in wanted] or found


def _set_up(client: Client, job: _Job) -> dict[str, Any]:
    path = client.file(job.host.sources.project.root, job.project)
    report: dict[str, Any] = {"client": client.name, "location": str(path or "")}
    try:
        if path is None:
            raise ValidationFailed(
                f"{client.name} has no project configuration.", suggestion="Leave out --project."
            )
        root = job.host.sources.project.root
        file, notes = ConfigFile(inside(root, path) if job.project else path, client.key), list[str]()
        old = file.entry
        if old is not None and not is_ours(old) and not job.force:
            raise Conflict(
                "Its entry named kernel starts another program.", suggestion="Rename it, or use --force."
            )
        kept = old if old and is_ours(old) else {}
        new = _entry(client, job.host, job.launch, kept, notes) if job.launch else None
        if new != old and not job.dry_run:
            file.save(new)
    except KernelError as error:
        return without_unset(report | {"status": "failed", "error": f"{error} The file was left as it is."})
    status = (
        "unchanged" if new == old else "removed" if new is None else "created" if old is None else "changed"
    )
    # Only the command line is shown: a user's own env in the entry may hold secrets.
    was = _command_line(kept) if new != old else None
    return without_unset(report | {"status": status, "runs": _command_line(new), "was": was, "notes": notes})


def is_ours(entry: dict[str, Any]) -> bool:
    args = entry.get("args")
    words = [str(word) for word in [entry.get("command"), *args]] if isinstance(args, list) else []
    if "mcp" not in words or Path(words[0]).stem in ("npx", "bunx", "pnpm", "node", "docker"):
        return False  # others have named their servers kernel too
    return any(Path(word).stem == "kernel" for word in words[: words.index("mcp")])


def _entry(
    client: Client, host: Host, launch: Launch, old: dict[str, Any], notes: list[str]
) -> dict[str, Any]:
    before = _options_of(old)
    tier, options = _tier(host, before, old), [*launch.options]
    for flag in _FILTERS:
        # Running this again must never widen what someone chose before.
        if flag in before and flag not in options:
            options += [word for value in before[flag] for word in (flag, value)]
    count = len(host.registry.tools(Caller("", tier)))
    if client.tool_cap and count > client.tool_cap and not host.config.compact:
        options.append("--compact")
        notes.append(
            f"Compact mode is on, because {count} tools are past this client's cap of {client.tool_cap}."
        )
    if dropped := [flag for flag in before if flag not in ("--tier", *options)]:
        notes.append(f"The entry no longer has {', '.join(dropped)}. To keep an option, give it again.")
    entry = ({"type": "stdio"} if client.typed else {}) | old
    entry |= {"command": launch.program[0], "args": [*launch.program[1:], "mcp", "--tier", tier, *options]}
    env = (old["env"] if isinstance(old.get("env"), dict) else {}) | launch.env
    if client.reference:
        env = {name: client.reference % name for name in launch.secrets} | env
    elif client.name == "codex" and launch.secrets:
        entry["env_vars"] = list(dict.fromkeys([*old.get("env_vars", ()), *launch.secrets]))
    elif launch.secrets:
        own = host.sources.path_of("user")
        notes.append(f"This client cannot forward {', '.join(launch.secrets)}. Put that setting in {own}.")
    return entry | ({"env": env} if env else {})


def _options_of(entry: dict[str, Any]) -> dict[str, list[str]]:
    words = [str(word) for word in entry.get("args", ["mcp"])]
    options: dict[str, list[str]] = {}
    values: list[str] = []
    for word in words[words.index("mcp") + 1 :]:
        flag, _, value = word.partition("=") if word.startswith("--") else ("", "", word)
        values = options.setdefault(flag, []) if flag else values
        values += filter(None, [value])
    return options


def _tier(host: Host, before: dict[str, list[str]], old: dict[str, Any]) -> Tier:
    """The one given with --tier. Without it, the entry's own, unless the settings now allow less."""
    env = old["env"] if isinstance(old.get("env"), dict) else {}
    written = str((before.get("--tier") or [env.get("KERNEL_TIER", "")])[-1]).lower()
    if "tier" in host.sources.flags.get("", {}) or not written:
        return host.config.tier
    kept = next((each for each in TIERS if each == written), TIERS[0])
    is_set = any(host.sources.candidates("", "tier", Config.model_fields["tier"]))
    return lower_tier(kept, host.config.tier) if is_set else kept


def _command_line(entry: dict[str, Any] | None) -> str | None:
    return shlex.join(map(str, [entry["command"], *entry["args"]])) if entry else None


def _print(reports: list[dict[str, Any]], dry_run: bool) -> None:
    for report in reports:
        click.echo(f"{report['client']}: {report['status']}  {report.get('location', '')}")
        lines = [f"{key}: {report[key]}" for key in ("was", "runs", "error") if key in report]
        for line in (*lines, *report.get("notes", ())):
            click.echo(f"  {line}")
    if dry_run:
        click.echo("This was a dry run: nothing was written.")
    elif any(report["status"] in ("created", "changed", "removed") for report in reports):
        click.echo("Restart the client to take this up.")
