"""`kernel token`: a bearer token for the HTTP server."""

import re
from typing import Any

import click

from kernel.cli.options import add_settings, build_host, installed_packs
from kernel.pipeline.calls import TIERS, Caller, Tier
from kernel.transport.tokens import issue

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800, "y": 31_536_000}


class _Command(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        taken = {name for each in self.params for name in each.opts}
        scopes = {name: text for pack in installed_packs(ctx).loaded() for name, text in pack.scopes.items()}
        for name, text in scopes.items():
            if f"--{name}" not in taken:
                self.params.append(_Scope(name, text))
        add_settings(self, [], kernel_too=False)
        return super().parse_args(ctx, args)


class _Scope(click.Option):
    def __init__(self, scope: str, help_text: str) -> None:
        super().__init__([f"--{scope}"], multiple=True, metavar="NAME", help=help_text)
        self.scope = scope


def _seconds(_: click.Context, __: click.Parameter, text: str) -> int:
    found = re.fullmatch(r"([0-9]{1,9})\s*([smhdwy]?)", text.strip().lower())
    if not found or not int(found[1]):
        raise click.BadParameter("give a length of time such as 90s, 15m, 12h, 30d or 1y")
    return int(found[1]) * _UNITS[found[2] or "s"]


@click.command("token", cls=_Command)
@click.option(
    "--sub", required=True, metavar="NAME", help="Who holds the token, as logs and history name them."
)
@click.option(
    "--tier", required=True, type=click.Choice(TIERS, case_sensitive=False), help="The most that it allows."
)
@click.option(
    "--expires", default="30d", show_default=True, callback=_seconds, metavar="TIME", help="Its life."
)
@click.pass_context
def command(context: click.Context, /, sub: str, tier: Tier, expires: int, **limits: Any) -> None:
    """Print a token signed with KERNEL_JWT_SECRET. Options that packs add limit what it can see."""
    if not sub.strip():
        raise click.BadParameter("give a name", param_hint="--sub")
    options = [each for each in context.command.params if isinstance(each, _Scope)]
    scopes = {each.scope: frozenset(limits[each.name]) for each in options if each.name and limits[each.name]}
    click.echo(issue(build_host(context).config, Caller(sub, tier, scopes), expires))
