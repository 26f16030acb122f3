"""`kernel tools`: what a server with these options would offer."""

import click

from kernel.cli.console import json_option, open_console
from kernel.cli.options import HostCommand, build_host, report_problems


@click.command("tools", cls=HostCommand)
@json_option
@click.pass_context
def command(context: click.Context) -> None:
    """List the tools that `kernel mcp` would serve with the same options."""
    host = build_host(context, verify=True)
    report_problems(host)
    registered = {each.item.name: each for each in host.registry.tools(host.user)}
    rows = []
    for definition in host.list_tools():
        each = registered.get(definition["name"])
        tier = each.item.tier if each else "read" if definition["annotations"]["readOnlyHint"] else "write"
        rows.append(
            {"name": definition["name"], "pack": each.pack if each else "builtin", "tier": tier} | definition
        )
    with open_console(context, host) as console:
        console.show(rows, columns=("name", "pack", "tier", "description"))
