"""`kernel token`: a bearer token for the HTTP server."""

import re
import sys
import time
from contextlib import closing
from typing import Any

import click
import jwt

from kernel.cli.options import add_settings, build_host, installed_packs, report_problems, settings_of
from kernel.cli.streams import for_terminal
from kernel.errors import ValidationFailed
from kernel.pipeline.calls import TIERS, Caller, Tier
from kernel.pipeline.host import Host
from kernel.settings.model import Config
from kernel.transport.team.shared_numbers import SharedNumbers
from kernel.transport.team.stores import COPY_SECONDS, TOKEN_ID, MachineStore, shared_store
from kernel.transport.tokens import issue, subject_of, token_id

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800, "y": 31_536_000}


class _Command(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        taken = {name for each in self.params for name in each.opts}
        packs = installed_packs(ctx)
        scopes = {name: text for pack in packs.loaded() for name, text in pack.scopes.items()}
        for name, text in scopes.items():
            if f"--{name}" not in taken:
                self.params.append(_Scope(name, text))
        with_stores = [pack for pack in packs.loaded() if packs.implementation(pack, "kernel_team_store")]
        if "--database" not in taken:
            self.params += [each for each in settings_of("", Config) if each.field == "database"]
        add_settings(self, with_stores, kernel_too=False)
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
@click.option("--sub", metavar="NAME", help="Who holds the token, as logs and history name them.")
@click.option("--tier", type=click.Choice(TIERS, case_sensitive=False), help="The most that it allows.")
@click.option(
    "--expires", default="30d", show_default=True, callback=_seconds, metavar="TIME", help="Its life."
)
@click.option(
    "--revoke",
    metavar="TOKEN",
    help="Withdraw one token instead. Give the token, its token_id from the log, or - to read it from stdin.",
)
@click.pass_context
def command(
    context: click.Context,
    /,
    sub: str | None,
    tier: Tier | None,
    expires: int,
    revoke: str | None,
    **limits: Any,
) -> None:
    """Print a token signed with KERNEL_JWT_SECRET, for --sub and --tier. Packs add options that limit what it sees."""
    options = [each for each in context.command.params if isinstance(each, _Scope)]
    scopes = {each.scope: frozenset(limits[each.name]) for each in options if each.name and limits[each.name]}
    if revoke is not None:
        if sub or tier or scopes:
            raise click.UsageError("--revoke names one token, and takes no option that describes a new one.")
        _revoke(build_host(context), (sys.stdin.read() if revoke == "-" else revoke).strip("\ufeff \t\r\n"))
        return
    if sub is None or tier is None:
        raise click.UsageError(f"Missing option '{'--sub' if sub is None else '--tier'}'.")
    if not sub.strip():
        raise click.BadParameter("give a name", param_hint="--sub")
    click.echo(issue(build_host(context).config, Caller(sub, tier, scopes), expires))


def _revoke(host: Host, given: str) -> None:
    if TOKEN_ID.fullmatch(given.lower()):
        name, whose = given.lower(), ""
    else:
        try:
            name, whose = token_id(given), f" of {for_terminal(subject_of(host.config, given))}"
        except (jwt.PyJWTError, ValueError) as error:
            raise ValidationFailed(
                f"Nothing was revoked: that is not a token of this server ({error}).",
                suggestion="Give the whole token, or its token_id from the server's log.",
                field="revoke",
            ) from None
    report_problems(host)  # the pack that would tell the other replicas may be the broken one
    machine = MachineStore(host.sources.project, SharedNumbers())
    machine.revoke(name)
    click.echo(f"Revoked the token {name}{whose}, for every server that reads {machine.folder}.")
    if shared := shared_store(host):
        with closing(shared):
            shared.revoke(name)
        time.sleep(2 * COPY_SECONDS)  # by then, each replica has looked
        click.echo("Revoked it on the other replicas too.")
