"""`kernel branxa`, for people."""

import sys
from collections.abc import Callable
from typing import Any

import click

from kernel import Console, pass_console

_ITEMS = "Repeat the option, or separate items with ;;."


@click.group()
def branxa() -> None:
    """Save and resume the working context of a git branch."""


@branxa.command()
@click.argument("message", default="")
@click.option("--goal", default="", help="What the work is for.")
@click.option("--state", default="", help="The current state.")
@click.option("--approaches", multiple=True, help=f"What was tried. {_ITEMS}")
@click.option("--decisions", multiple=True, help=f"What was settled. {_ITEMS}")
@click.option("--next-steps", multiple=True, help=f"What to do next. {_ITEMS}")
@click.option("--blockers", multiple=True, help=f"What is in the way. {_ITEMS}")
@click.option("--auto", is_flag=True, help="Fill gaps from Claude's or Antigravity's files.")
@pass_console
def save(console: Console, message: str, goal: str, state: str, auto: bool, **lists: tuple[str, ...]) -> None:
    """Save this branch's state. With no MESSAGE, a terminal asks for what is missing."""
    fields = {"message": message, "goal": goal, "state": state}
    fields |= {name: ";;".join(items) for name, items in lists.items()}
    if not (message or auto) and sys.stdin.isatty():
        for name in [name for name, value in fields.items() if not value]:
            label = name.replace("_", " ").capitalize() + (" (separate with ;;)" if name in lists else "")
            fields[name] = click.prompt(label, default="", show_default=False, err=True)
    console.show(console.call("branxa_save", auto=auto, **fields))


@branxa.command()
@click.option("--branch", default="", help="Default: the current one.")
@click.option("--stdout", is_flag=True, hidden=True, expose_value=False)  # Branxa's scripts pass it
@pass_console
def resume(console: Console, branch: str) -> None:
    """Print where a branch left off."""
    console.show(console.call("branxa_resume", branch=branch))


@branxa.command()
@click.option("--all", "every_branch", is_flag=True, help="Every branch.")
@click.option("--count", type=int, help="How many to list, at most 100.")
@click.option("--offset", type=int, default=0, help="How many to skip.")
@pass_console
def log(console: Console, every_branch: bool, count: int | None, offset: int) -> None:
    """List saves, newest first."""
    console.show(console.call("branxa_log", all=every_branch, count=count, offset=offset))


@branxa.command()
@pass_console
def diff(console: Console) -> None:
    """Compare the work tree with the last save, and that save with the one before."""
    console.show(console.run(lambda workspace: workspace.diff(), name="branxa diff"))


@branxa.command()
@click.argument("assignee")
@click.argument("note")
@pass_console
def handoff(console: Console, assignee: str, note: str) -> None:
    """Pass this branch to ASSIGNEE, with a NOTE that resume shows."""
    reply = console.run(
        lambda workspace: workspace.hand_off(assignee, note), tier="write", name="branxa handoff"
    )
    console.show(reply)


@branxa.group(name="hook")
def hook_group() -> None:
    """Save after each commit."""


@hook_group.command()
@pass_console
def install(console: Console) -> None:
    """Add a block to git's post-commit hook. The rest of the hook stays."""
    from kernel_branxa import hook

    _change_hook(console, hook.install)


@hook_group.command()
@pass_console
def remove(console: Console) -> None:
    """Take that block out again."""
    from kernel_branxa import hook

    _change_hook(console, hook.remove)


def _change_hook(console: Console, change: Callable[[Any], str]) -> None:
    name = f"branxa hook {change.__name__}"
    console.show(console.run(lambda workspace: change(workspace.checkout("hook")), tier="write", name=name))


@hook_group.command()
@pass_console
def run(console: Console) -> None:
    """Make the save that follows a commit. The commits that a rebase replays get none."""
    from kernel_branxa.entries import HOOK_TASK

    if not console.run(lambda workspace: workspace.checkout("hook").rebasing(), name="branxa hook run"):
        console.show(console.call("branxa_save", message=HOOK_TASK))
