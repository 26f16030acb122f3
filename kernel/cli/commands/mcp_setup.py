"""`kernel mcp-setup`: put this server into the configuration of MCP clients."""

from dataclasses import replace

import click

from kernel.cli.clients.entries import is_from_init, set_up
from kernel.cli.clients.job import Job, Report
from kernel.cli.clients.known import NAMES, chosen, clients
from kernel.cli.clients.launch import plan_launch
from kernel.cli.clients.remote import TOKEN_VARIABLE, Remote
from kernel.cli.console import json_option, print_json, wants_json
from kernel.cli.options import HostCommand, build_host, report_problems
from kernel.errors import NotFound, ValidationFailed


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
@click.option(
    "--url", metavar="URL", help=f"Point at this team server instead. The token comes from {TOKEN_VARIABLE}."
)
@click.option(
    "--no-token", is_flag=True, help="With --url: the server has an issuer's login, or asks for none."
)
@click.option("--dry-run", is_flag=True, help="Report what would change, and write nothing.")
@click.option("--remove", is_flag=True, help="Take out the entry, and the entry and hooks of `kernel init`.")
@click.option("--force", is_flag=True, help="Replace an entry named kernel that starts another program.")
@json_option
@click.pass_context
def command(
    context: click.Context,
    names: tuple[str, ...],
    project: bool,
    forward: tuple[str, ...],
    url: str | None,
    no_token: bool,
    dry_run: bool,
    remove: bool,
    force: bool,
) -> None:
    """Add an entry named `kernel` to MCP clients, with the options given here. The rest of each file is kept."""
    host = build_host(context, verify=True)
    report_problems(host)
    if not all(name.isidentifier() for name in forward):
        raise ValidationFailed("--forward takes a variable's name, never its value.", field="forward")
    remote = _remote(context, url, no_token, forward)
    launch = None if remove else plan_launch(host, project)
    if launch:
        launch.secrets = list(dict.fromkeys([*launch.secrets, *forward]))
    job = Job(host, launch, project, dry_run, force, remote=remote)
    wanted = chosen(names, job.root, project)
    reports = [report for client in wanted for report in set_up(client, job)]
    if remove:
        for client in wanted if names else clients().values():
            is_done = project and client in wanted
            if not is_done and is_from_init(client, job.root):
                reports += set_up(client, replace(job, project=True))
    if not reports:
        raise NotFound(
            "No MCP client was found for this user.",
            suggestion="Name one with --client.",
            choices=list(NAMES),
        )
    ok = all(report["status"] != "failed" for report in reports)
    if wants_json(context):
        print_json({"ok": ok, "dry_run": dry_run, "clients": reports})
    else:
        _print(reports, dry_run)
    context.exit(0 if ok else 1)


def _remote(
    context: click.Context, url: str | None, no_token: bool, forward: tuple[str, ...]
) -> Remote | None:
    if url is None:
        if no_token:
            raise click.UsageError("--no-token needs --url.")
        return None
    if context.meta.get("kernel.flags"):
        raise click.UsageError(
            "With --url, the server and the token decide the tier and the packs' settings. Leave those options out."
        )
    if len(forward) + no_token > 1:
        raise click.UsageError(
            "With --url, give one --forward, which names the token's variable, or --no-token."
        )
    return Remote.at(url, None if no_token else next(iter(forward), TOKEN_VARIABLE))


def _print(reports: list[Report], dry_run: bool) -> None:
    for report in reports:
        name = " ".join(filter(None, [report["client"], report.get("part")]))
        click.echo(f"{name}: {report['status']}  {report.get('location', '')}")
        lines = [f"{key}: {report[key]}" for key in ("was", "runs", "url", "error") if key in report]
        for line in (*lines, *report.get("notes", ())):
            click.echo(f"  {line}")
    if dry_run:
        click.echo("This was a dry run: nothing was written.")
    elif any(report["status"] in ("created", "changed", "removed") for report in reports):
        click.echo("Restart the client to apply this.")
