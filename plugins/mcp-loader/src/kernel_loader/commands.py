"""`kernel loader`, for people and for cron."""

from __future__ import annotations

import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from kernel import Console, KernelError, ValidationFailed, pass_console

if TYPE_CHECKING:
    from kernel_loader.mirrors import Mirrors
    from kernel_loader.sources.catalog import Source

_COUNTS = ("added", "updated", "unchanged")
_FILE = click.argument("file", required=False, type=click.Path(path_type=Path))
_SOURCE = click.option(
    "--source", "ids", multiple=True, metavar="ID", help="Only this one. Repeat it for several."
)


@click.group()
def loader() -> None:
    """Mirror a paged MCP tool into a folder of markdown."""


@loader.command()
@_FILE
@pass_console
def sources(console: Console, file: Path | None) -> None:
    """List the sources of FILE, or the configured ones. Nothing is fetched."""
    reply = console.run(lambda mirrors: mirrors.describe(mirrors.catalog(file)), name="loader sources")
    console.show(reply)
    if "problems" in reply:
        click.get_current_context().exit(1)


@loader.command()
@_FILE
@_SOURCE
@click.option("--full", is_flag=True, help="Read everything again.")
@click.option(
    "--prune", is_flag=True, help="List everything, then delete items that the source no longer has."
)
@pass_console
def sync(console: Console, file: Path | None, ids: tuple[str, ...], full: bool, prune: bool) -> None:
    """Sync the sources of FILE, or the configured ones. Exits with 1 if one fails; the others still run."""
    chosen, problems = console.run(partial(_choose, file=file, ids=ids), name="loader sync")

    def run(source: Source) -> Any:
        from kernel_loader.sync.run import sync

        return console.run(lambda _: sync(source, full=full, prune=prune), tier="write", name="loader sync")

    if len(chosen) == 1 and not problems:
        _show(console, run(chosen[0]))
        return
    reports = [problem.to_dict() for problem in problems]
    for source in chosen:
        try:
            reports.append(run(source))
        except KernelError as error:
            problems.append(error)
            reports.append({"source": source.id, **error.to_dict()})
    _show(console, _combined(reports))
    _exit(problems)


@loader.command()
@click.argument("name", required=False)
@pass_console
def presets(console: Console, name: str | None) -> None:
    """List the presets, each with its limits. With NAME, also show that one's config."""
    from kernel_loader.sources import presets

    described = [presets.describe(each, whole=bool(name)) for each in ([name] if name else presets.names())]
    console.show({"presets": described} if console.as_json else "\n\n".join(map(presets.in_words, described)))


@loader.command()
@_FILE
@_SOURCE
@click.option("--yes", is_flag=True, help="Do not ask.")
@pass_console
def allow(console: Console, file: Path | None, ids: tuple[str, ...], yes: bool) -> None:
    """Review the commands that the sources of FILE, or the configured ones, would run, and allow them."""
    from kernel_loader.sources import command

    chosen, problems = console.run(partial(_choose, file=file, ids=ids), name="loader allow")
    allowed = []
    for source in (each for each in chosen if each.config.command):
        facts = command.facts(source)
        if not command.is_allowed(source):
            click.echo(command.in_words(source, facts), err=True)
            if not (yes or sys.stdin.isatty()):
                raise ValidationFailed(
                    "There is no terminal to ask on.", suggestion="To allow it, add --yes."
                )
            if not (yes or click.confirm("Allow it?", err=True)):
                continue
            command.allow(source, facts)
        allowed.append(source.id)
    console.show(
        {"allowed": allowed} if console.as_json else f"Allowed: {', '.join(allowed) or 'no command'}"
    )
    _exit(problems)


@loader.command()
@click.argument("server", nargs=-1, required=True)
@click.option("--tool", metavar="NAME", help="The tool that lists the items. Needed if several might.")
@click.option(
    "--argument", "arguments", multiple=True, metavar="NAME=VALUE", help="For the tool. Repeatable."
)
@click.option(
    "--header", "headers", multiple=True, metavar="'NAME: VALUE'", help="For an address. Repeatable."
)
@click.option("--env", multiple=True, metavar="NAME[=VALUE]", help="A variable for a command. Repeatable.")
@pass_console
def probe(console: Console, server: tuple[str, ...], tool: str | None, **pairs: tuple[str, ...]) -> None:
    """Call a server's tool once, and print a sources file for it. SERVER is an address, or -- and a command."""
    from kernel_loader import probe

    given = probe.Request.typed(server, tool, **pairs)
    proposal = console.run(
        lambda mirrors: probe.propose(given, mirrors.trust("command")), tier="write", name="loader probe"
    )
    console.show(proposal)


def _choose(
    mirrors: Mirrors, file: Path | None, ids: tuple[str, ...]
) -> tuple[list[Source], list[KernelError]]:
    catalog = mirrors.catalog(file)
    catalog.warn()
    catalog.require_any()
    if ids:
        return list({source.id: source for source in map(catalog.pick, ids)}.values()), []
    return list(catalog.sources.values()), catalog.problems


def _exit(problems: list[KernelError]) -> None:
    for problem in problems:
        click.echo(f"{problem.code}: {problem}", err=True)
    click.get_current_context().exit(1 if problems else 0)


def _combined(reports: list[dict[str, Any]]) -> dict[str, Any]:
    tallies = [report.get("before_failure", report) for report in reports]
    return {
        "changed": any(each.get(name) for each in tallies for name in ("added", "updated", "pruned")),
        **{name: sum(each.get(name, 0) for each in tallies) for name in _COUNTS},
        "failed": sum("error" in report for report in reports),
        "sources": reports,
    }


def _show(console: Console, reply: dict[str, Any]) -> None:
    if console.as_json:
        console.show(reply)
        return
    for report in reply.get("sources", [reply]):
        if "error" in report:
            continue
        counts = ", ".join(f"{report[name]:,} {name}" for name in (*_COUNTS, "pruned") if name in report)
        lines = [f"{report['source']}: {counts} in {report['localPath']}"]
        lines += [
            f"  skipped item {each['item']} of page {each['page']}: {each['reason']}"
            for each in report.get("skipped", ())
        ]
        lines += [f"  warning: {warning}" for warning in report.get("warnings", ())]
        console.show("\n".join(lines))
