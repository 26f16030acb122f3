"""What a command works with: calls through the pipeline, a progress bar, and output for a person or a pipe."""

import functools
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from kernel.cli.options import build_host, report_problems
from kernel.cli.streams import for_terminal, stdout_to_stderr
from kernel.pipeline.budget import to_json
from kernel.pipeline.calls import Channel
from kernel.pipeline.host import Host
from kernel.pipeline.replies import Reply
from kernel.pipeline.session import Session


class Console(Session):
    """A pack's command gets one from `@pass_console`. What a call prints goes to stderr."""

    def __init__(self, host: Host, pack: str | None, as_json: bool) -> None:
        super().__init__(host, Channel(), pack)
        self.as_json = as_json
        """Whether the output should be JSON: --json was given, or stdout is not a terminal."""
        self.root: Path = host.sources.project.root
        """The project."""

    def show(self, data: Any, columns: Sequence[str] | None = None) -> None:
        """Print a reply: JSON for a program, tables for a person. `columns` picks the tables' columns."""
        if isinstance(data, str) and not click.get_current_context().meta.get("kernel.json"):
            click.echo(data if self.as_json else for_terminal(data), color=True)  # a pipe gets every byte
        elif self.as_json:
            print_json(data)
        else:
            from kernel.cli.tables import print_tables

            print_tables(data, columns)

    def serve_pages(self, port: int, announce: Callable[[str, str], None]) -> None:
        """Serve the routes for browsers on loopback, until interrupted. Port 0 picks a free one.

        `announce` gets the address with its key, and one that works only once, to hand to a browser.
        """
        from kernel.transport import http

        http.serve_pages(self._host, port, announce)

    def _send(self, request: Callable[[Channel], Reply]) -> Reply:
        with stdout_to_stderr(), _progress_bar() as report:
            return super()._send(lambda channel: request(replace(channel, report=report)))


@contextmanager
def _progress_bar() -> Iterator[Callable[[float, float | None, str | None], None] | None]:
    if not sys.stderr.isatty():
        yield None
        return
    began = time.monotonic()
    bar: Any = None
    drawing = threading.Lock()

    def report(done: float, total: float | None, message: str | None) -> None:
        nonlocal bar
        if time.monotonic() - began > 0.5:
            with drawing:  # packs that open side by side report from several threads
                bar = bar or _start_bar()
                bar.update(bar.task_ids[0], completed=done, total=total, description=message or "Working")

    try:
        yield report
    finally:
        if bar:
            bar.stop()


def _start_bar() -> Any:
    from rich.console import Console as Screen
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn()
    bar = Progress(*columns, TimeRemainingColumn(), console=Screen(stderr=True), transient=True)
    bar.add_task("", total=None)
    bar.start()
    return bar


def json_option(function: Callable[..., Any]) -> Callable[..., Any]:
    def keep(context: click.Context, _: click.Parameter, value: bool) -> None:
        if value:
            context.meta["kernel.json"] = True

    help_text = "Print JSON, as in a pipe."
    return click.option("--json", is_flag=True, expose_value=False, callback=keep, help=help_text)(function)


def print_json(data: Any) -> None:
    """Always in UTF-8, whatever the system's code page is."""
    click.echo(to_json(data).encode())


def wants_json(context: click.Context) -> bool:
    return bool(context.meta.get("kernel.json")) or not sys.stdout.isatty()


@contextmanager
def open_console(context: click.Context, host: Host) -> Iterator[Console]:
    try:
        yield Console(host, context.meta.get("kernel.pack"), wants_json(context))
    finally:
        with stdout_to_stderr():
            host.lifecycle.close()


def pass_console(function: Callable[..., Any]) -> Callable[..., Any]:
    """Give a click command a `Console` as its first argument, with --json, --root and the pack's flags."""

    @functools.wraps(function)
    def command(*args: Any, **kwargs: Any) -> Any:
        context = click.get_current_context()
        host = build_host(context)
        report_problems(host)
        with open_console(context, host) as console:
            return function(console, *args, **kwargs)

    command.takes_settings = True  # type: ignore[attr-defined]
    return json_option(command)
