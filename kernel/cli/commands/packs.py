"""`kernel packs`: what is installed, and whether it loads."""

import click

from kernel.cli.console import json_option, open_console
from kernel.cli.options import HostCommand, build_host, installed_packs, report_problems


@click.command("packs", cls=HostCommand)
@json_option
@click.pass_context
def command(context: click.Context) -> None:
    """List the installed packs, with the reason for any that is skipped."""
    host = build_host(context, verify=True)
    report_problems(host)
    rows = [
        {
            "name": pack.name,
            "version": pack.version,
            "status": "broken" if pack.failure else "ok" if pack in host.registry.packs else "not selected",
            "tools": len(pack.tools),
            "prompts": len(pack.prompts),
            "resources": len(pack.resources),
        }
        | ({"problem": pack.failure} if pack.failure else {})
        for pack in installed_packs(context).all.values()
    ]
    with open_console(context, host) as console:
        console.show(rows, columns=("name", "version", "status", "tools", "prompts", "resources", "problem"))
