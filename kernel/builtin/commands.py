"""The built-in pack's commands."""

import click

from kernel import Console, pass_console
from kernel.builtin.render import brief_as_text, end_of_page, history_as_text, results_as_text


@click.command()
@click.argument("paths", nargs=-1, type=click.Path(resolve_path=True))
@click.option("--topic", default="", help="What you are about to work on.")
@click.option("--budget", default=8000, show_default=True, help="The most characters, as JSON.")
@pass_console
def brief(console: Console, paths: tuple[str, ...], topic: str, budget: int) -> None:
    """Show what is relevant to PATHS, by default the files changed on this branch."""
    reply = console.call("project_brief", paths=list(paths), topic=topic, budget=budget)
    console.show(reply if console.as_json else brief_as_text(reply))


@click.command()
@click.argument("words", nargs=-1, required=True)
@click.option("--limit", default=10, show_default=True)
@click.option("--offset", default=0)
@pass_console
def search(console: Console, words: tuple[str, ...], limit: int, offset: int) -> None:
    """Search all that the installed packs know."""
    reply = console.call("search_all", query=" ".join(words), limit=limit, offset=offset)
    console.show(reply if console.as_json else results_as_text(reply))


@click.command()
@click.argument("call_id", required=False, metavar="[ID]")
@click.option("--diff", "with_diff", is_flag=True, help="Add each call's diff. An ID always has it.")
@click.option("--limit", default=20, show_default=True)
@click.option("--offset", default=0)
@pass_console
def history(console: Console, call_id: str | None, with_diff: bool, limit: int, offset: int) -> None:
    """List this project's write calls, newest first, or show one with its diff."""
    from kernel.kit import journal

    reply = console.call("history", id=call_id, limit=limit, offset=offset)
    calls = [reply] if call_id else reply["calls"]
    if call_id or with_diff:
        # A person gets each diff whole, outside the budget that protects a model's context.
        records = {each.id: each for each in console.run(lambda _: journal.records())}
        diffs = console.run(
            lambda _: [
                "" if each.get("state") == "lost" else journal.diff_of(records[each["id"]]) for each in calls
            ]
        )
        for each, diff in zip(calls, diffs, strict=True):
            for key in [key for key in each if key.startswith("body")]:
                del each[key]
            each["diff"] = diff
    if console.as_json or not (calls and (call_id or with_diff)):
        console.show(reply if console.as_json else history_as_text(reply))
        return
    for each in calls:
        diff = each.pop("diff")
        console.show(each)
        console.show(diff)
    if not call_id and (end := end_of_page(reply)):
        console.show(end)


@click.command()
@click.argument("call_id", required=False, metavar="[ID]")
@pass_console
def undo(console: Console, call_id: str | None) -> None:
    """Restore the files of this project's latest write call, or of the call ID, whoever made it.

    An undo is itself a write, so a second one without an ID redoes. To go further back, give IDs from `kernel history`.
    """
    from kernel.builtin.undo import undo_call

    console.show(console.run(lambda _: undo_call(call_id, own_only=False), tier="write", name="undo"))
