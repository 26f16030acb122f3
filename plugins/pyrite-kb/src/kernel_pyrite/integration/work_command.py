"""`kernel work`, for people."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

import click

from kernel import Console, pass_console

_Row = dict[str, Any]
_NO_WORK = "Nothing to list. To add a task: kernel call task_create --title TEXT"


@click.command()
@click.argument("item_id", metavar="[ID]", required=False)
@click.option("--status", help="open, in_progress, review, blocked, done, ready or all. Default: not done.")
@click.option("--assignee", help="Only this holder's.")
@click.option("--kind", help="Only this kind, such as bug.")
@click.option("--label", help="Only those with this label.")
@click.option("--epic", metavar="ID", help="Only the parts of this item.")
@click.option("--diff", is_flag=True, help="With ID, add the diff of its work.")
@click.option("--answer", metavar="TEXT", help="With ID, answer its open question.")
@click.option("--question", metavar="ID", help="Which one to answer, if several are open.")
@click.option(
    "--sync", is_flag=True, help="After a merge, write the recorded moves into the items' own files."
)
@click.option("--limit", type=int, default=50, show_default=True, help="How many to show.")
@click.option("--offset", type=int, default=0, help="How many to skip.")
@pass_console
def work(
    console: Console,
    item_id: str | None,
    answer: str | None,
    question: str | None,
    sync: bool,
    **options: Any,
) -> None:
    """Show the project's work, with the open questions first, or the item ID."""
    if sync and (item_id or answer is not None):
        raise click.UsageError("--sync is for all items. Give it no ID and no --answer.")
    if question and answer is None:
        raise click.UsageError("--question needs --answer.")
    if sync:
        from kernel_pyrite.work import actions

        synced = console.run(actions.sync, tier="write", name="work --sync")
        told = f"Updated the files of {', '.join(synced)}." if synced else "Every item's file is up to date."
        console.show({"synced": synced} if console.as_json else told)
        return
    if answer is not None and not item_id:
        raise click.UsageError("--answer needs the ID of the item.")
    answered = {}
    if answer is not None:
        answered = console.call("work_update", id=item_id, action="answer", text=answer, question=question)
    reply = console.call("work_list", id=item_id, **options)
    if warnings := answered.get("warnings"):
        reply["warnings"] = [*warnings, *reply.get("warnings", ())]
    lines = [*(_item(reply["item"]) if item_id else _listing(reply))]
    lines += [f"Skipped {each['path']}: {each['cause']}" for each in reply.get("skipped_files", ())]
    lines += [f"Warning: {warning}" for warning in reply.get("warnings", ())]
    console.show(reply if console.as_json else "\n".join(lines).strip("\n"))


def _listing(reply: _Row) -> Iterator[str]:
    if questions := reply.get("questions"):
        yield "Open questions (answer with: kernel work ID --answer TEXT)"
        yield from (f"  {each['item']}  {each['by']} asks: {each['text']}" for each in questions)
        if "more_questions" in reply:
            yield f"  and {reply['more_questions']} more"
    if to_merge := reply.get("to_merge"):
        yield f"\nTo merge ({len(to_merge) + reply.get('more_to_merge', 0)})"
        yield from (f"  {_line(row)}" for row in to_merge)
    for status, rows in groupby(reply["items"], key=lambda each: each["status"]):
        yield f"\n{status.replace('_', ' ').capitalize()} ({reply['counts'][status]})"
        yield from (f"  {_line(row)}" for row in rows)
    if reply["has_more"]:
        yield f"\nThere are more: --offset {reply['offset'] + reply['count']}"
    elif not (reply["items"] or to_merge):
        counts = ", ".join(f"{count} {status}" for status, count in reply["counts"].items() if count)
        yield f"Nothing to list. `--status all` shows {counts}." if counts else _NO_WORK


def _line(row: _Row) -> str:
    place = row.get("branch") or row.get("worktree")
    facts = [
        row.get("own_status"),
        row.get("priority") and f"priority {row['priority']}",
        row.get("assignee"),
        row.get("lease_expired") and "its lease has run out",
        place and f"{'not yet merged, ' if row.get('unmerged') else ''}on {place}",
        row.get("blocked_by") and f"waits for {', '.join(row['blocked_by'])}",
        row.get("needs_merge_of") and f"needs the merge of {', '.join(row['needs_merge_of'])}",
        row.get("missing") and "missing",
    ]
    about = "; ".join(filter(None, facts))
    return f"{row['id']}  {row.get('title', '')}{about and f'  ({about})'}"


def _item(item: _Row) -> Iterator[str]:
    changes = item.get("changes", {})
    yield f"[{item['status']}] {_line(item)}"
    sections = {
        "Open questions": [
            f"{each['id']}  {each['by']} asks: {each['text']}"
            for each in item.get("questions", ())
            if "answer" not in each
        ],
        "Text": _text(item, "body").splitlines(),
        **{
            name.capitalize(): [f"[{each.get('status', '?')}] {_line(each)}" for each in item.get(name, ())]
            for name in ("blockers", "dependents", "children")
        },
        "Log": [line for each in item.get("log", ()) for line in _logged(each)],
        "Commits": [f"{each['hash']}  {each['subject']}" for each in changes.get("commits", ())],
        "Files": [
            f"{each['change']:8}  {each['path']}{'  (not committed)' if each.get('uncommitted') else ''}"
            for each in changes.get("files", ())
        ],
    }
    for heading, lines in sections.items():
        if lines:
            yield from (f"\n{heading}", *(f"  {line}" for line in lines))
        if more := (item | changes).get(f"more_{heading.lower()}"):
            yield f"  and {more} more"
    yield f"\n{_text(changes, 'diff')}"


def _text(row: _Row, key: str) -> str:
    end = int(row.get(f"{key}_offset", 0) + row.get(f"{key}_chunk_size", 0))
    text = str(row.get(key, ""))
    return f"{text}\n[There is more: --offset {end}]" if end < int(row.get(f"{key}_length", 0)) else text


def _logged(row: _Row) -> Iterator[str]:
    is_move = row["kind"] == "move" and "from" in row and "to" in row
    what = f"{row['from']} > {row['to']}" if is_move else row["kind"]
    when = row.get("at", "")[:16].replace("T", " ")
    yield "  ".join(filter(None, (when, row.get("by"), what, row.get("unmerged") and "(not yet merged)")))
    yield from (f"    {line}" for line in row.get("text", "").splitlines())
    if row.get("text_truncated"):
        yield "    [Cut short.]"
