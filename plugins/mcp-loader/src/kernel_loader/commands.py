"""`kernel loader`, for people and for cron."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from kernel import Console, KernelError, pass_console

if TYPE_CHECKING:
    from kernel_loader.mirrors import Mirrors
    from kernel_loader.sources.catalog import Source

_COUNTS = ("added", "updated", "unchanged")
_FILE = click.argument("file", required=False, type=click.Path(path_type=Path))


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
@click.option("--source", "ids", multiple=True, metavar="ID", help="Only this one. Repeat it for several.")
@click.option("--full", is_flag=True, help="Read everything again.")
@click.option("--prune", is_flag=True, help="As --full, then delete items that the source no longer has.")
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
    for problem in problems:
        click.echo(f"{problem.code}: {problem}", err=True)
    click.get_current_context().exit(1 if problems else 0)


def _choose(
    mirrors: Mirrors, file: Path | None, ids: tuple[str, ...]
) -> tuple[list[Source], list[KernelError]]:
    catalog = mirrors.catalog(file)
    catalog.warn()
    catalog.require_any()
    if ids:
        return list({source.id: source for source in map(catalog.pick, ids)}.values()), []
    return list(catalog.sources.values()), catalog.problems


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
