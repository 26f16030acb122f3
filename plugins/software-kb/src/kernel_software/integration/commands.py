"""`kernel sw`, for people."""

from typing import Any

import click

from kernel import Console, pass_console


@click.group()
def sw() -> None:
    """See a software team's work."""


@sw.command()
@click.option("--in", "-k", "kb_name", metavar="NAME", help="The knowledge base, if several have a backlog.")
@click.option("--lane", help="Only this lane.")
@click.option("--limit", type=int, default=8, show_default=True, help="Items to show in each lane.")
@click.option("--offset", type=int, default=0, help="Items to skip in each lane.")
@pass_console
def board(console: Console, **arguments: Any) -> None:
    """Draw the backlog's lanes. A pipe gets the drawing too; --json gives what sw_board gives."""
    reply = console.call("sw_board", **arguments)
    if click.get_current_context().meta.get("kernel.json"):
        console.show(reply)
        return
    from kernel_software.integration.board_view import draw

    draw(reply)
