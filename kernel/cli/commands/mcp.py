"""`kernel mcp`: the server."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import click
from pydantic import BaseModel

from kernel.cli.allocator import reuse_freed_memory
from kernel.cli.options import HostCommand, build_host, installed_packs, report_problems
from kernel.cli.streams import take_stdio
from kernel.packs.registry import Registry
from kernel.pipeline.calls import TIERS, Caller
from kernel.pipeline.host import Host
from kernel.settings.model import Config


class _Command(HostCommand):
    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        packs = installed_packs(ctx)
        packs.verify()
        registry = Registry(packs.select([]), Config())
        with formatter.section("Tools at each tier, with the packs installed now"):
            formatter.write_dl([(tier, f"{len(registry.tools(Caller('', tier)))} tools") for tier in TIERS])


@click.command("mcp", cls=_Command)
@click.option(
    "--http", "address", metavar="HOST:PORT", help="Serve Streamable HTTP at /mcp instead of stdio."
)
@click.option(
    "--workers",
    type=click.IntRange(1, 64),
    default=1,
    metavar="N",
    help="With --http, serve from this many processes. Give one for each core.",
)
@click.pass_context
def command(context: click.Context, address: str | None, workers: int) -> None:
    """Serve the installed packs to an MCP client."""
    if workers > 1 and address is None:
        raise click.UsageError("--workers needs --http. On stdio there is one client and one process.")
    if address is None and "ui" in context.meta.get("kernel.flags", {}).get("", {}):
        raise click.UsageError("--ui needs --http. For pages on this machine alone, run `kernel ui`.")
    on_terminal = sys.stdin.isatty() or sys.stderr.isatty()
    source, sink = take_stdio()
    host = build_host(context, verify=True)
    report_problems(host)
    try:
        if address is not None:
            from kernel.transport import http

            reuse_freed_memory()
            http.serve(host, address, lambda url: click.echo(f"{_summary(host)} at {url}", err=True), workers)
        else:
            host.check_storage()
            if on_terminal:
                click.echo(
                    f"{_summary(host)} on stdio. It waits for an MCP client; Ctrl-D stops it.", err=True
                )
            with _models_built_on_first_use(), _without_garbage_collection():
                from kernel.transport import stdio

            stdio.serve(host, source, sink)
    finally:
        host.lifecycle.close()


@contextmanager
def _models_built_on_first_use() -> Iterator[None]:
    """The SDK declares hundreds of models and a server uses a few dozen. Building them all slows start-up.

    A model copies this default when it is declared, so none that is declared before or after is affected.
    """
    BaseModel.model_config["defer_build"] = True
    try:
        yield
    finally:
        del BaseModel.model_config["defer_build"]


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """What is imported stays until the end, so the garbage collector can skip it, now and later."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def _summary(host: Host) -> str:
    packs = ", ".join(pack.name for pack in host.registry.packs)
    return (
        f"kernel serves {len(host.registry.tools(host.user))} tools at the {host.user.tier} tier "
        f"({packs}) for {host.sources.project.root}"
    )
