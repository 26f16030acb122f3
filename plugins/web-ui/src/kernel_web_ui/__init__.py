"""web-ui: pages for people, made from the tools of whichever packs are served."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from kernel import Console, Context, HostCommand, Route, hookimpl, pass_console
from kernel_web_ui import api

if TYPE_CHECKING:
    from starlette.requests import Request


@click.command(cls=HostCommand)
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="Default: 0, which picks a free one.")
@click.option("--no-open", is_flag=True, help="Print the address, and open no browser.")
@pass_console
def ui(console: Console, port: int, no_open: bool) -> None:
    """See, correct and steer the project's memory in a browser."""
    import webbrowser

    def open_browser(address: str) -> None:
        if not webbrowser.open(address):
            click.echo("No browser could be started. Open the address above.", err=True)

    def announce(address: str, single_use: str) -> None:
        click.echo(address)
        click.echo(f"Serving {console.root}. Keep the address to yourself. Ctrl-C stops it.", err=True)
        if not no_open:  # in a thread, because a browser in the terminal does not return until it is closed
            threading.Thread(target=open_browser, args=[single_use], daemon=True).start()

    console.serve_pages(port, announce)


@hookimpl
def kernel_commands() -> list[click.Command]:
    return [ui]


@hookimpl
def kernel_hookspecs() -> object:
    return api.Hooks


@hookimpl
def kernel_open(context: Context) -> Iterator[Context]:
    yield context


@hookimpl
def kernel_routes() -> list[Route]:
    return [
        Route("/ui", _page, browser=True),
        Route("/ui/static/{name}", _static, public=True, browser=True),
        Route("/ui/{name}", _page, browser=True),
        Route("/ui", _page, "POST", browser=True),
        Route("/ui/{name}", _page, "POST", browser=True),
    ]


def _page(context: Context, request: Request) -> Any:
    from kernel_web_ui import site

    return site.answer(context, request)


def _static(_: None, request: Request) -> Any:
    from kernel_web_ui import site

    return site.static(request.path_params["name"])
