"""A reply of sw_board, drawn in a terminal."""

import math
import re
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

_LANE_WIDTH = 24
_COLOURS = {"critical": "bold red", "high": "yellow"}


def draw(board: dict[str, Any]) -> None:
    screen, lanes = Console(highlight=False), board["lanes"]
    total = "1 item" if board["total"] == 1 else f"{board['total']} items"
    screen.print(_plain(f"{board['kb_name']}: {total}", "bold"))
    rows = math.ceil(len(lanes) / max(screen.width // _LANE_WIDTH, 1))
    across = math.ceil(len(lanes) / rows) if lanes else 1
    for start in range(0, len(lanes), across):
        table = Table(box=box.ROUNDED, expand=True)
        for lane in lanes[start : start + across]:
            table.add_column(_heading(lane), ratio=1, overflow="fold")
        table.add_row(*(_cards(lane, board["offset"]) for lane in lanes[start : start + across]))
        screen.print(table)
    for file in board.get("skipped_files", ()):
        screen.print(_plain(f"Skipped {file['path']}: {file['cause']}", "red"))
    for warning in board.get("warnings", ()):
        screen.print(_plain(f"Warning: {warning}", "yellow"))


def _heading(lane: dict[str, Any]) -> Text:
    count = f"{lane['count']}/{lane['wip_limit']}" if "wip_limit" in lane else lane["count"]
    if lane.get("over_limit"):
        return _plain(f"{lane['name']} ({count}, over the limit)", "bold red")
    return _plain(f"{lane['name']} ({count})", "bold")


def _cards(lane: dict[str, Any], offset: int) -> Text:
    counts = ", ".join(f"{count} {status}" for status, count in lane.get("by_status", {}).items())
    cards = [_plain(counts, "italic")] if counts else []
    for item in lane["items"]:
        lapsed = " (lapsed)" if "lease_expired" in item else ""
        holder = item.get("assignee") and f"@{item['assignee']}{lapsed}"
        facts = filter(None, (item["priority"], item.get("kind"), counts and item.get("status"), holder))
        lines = _plain(item["title"]), _plain(item["id"], "dim")
        cards.append(
            Text("\n").join([*lines, _plain(" ".join(facts), _COLOURS.get(item["priority"], "cyan"))])
        )
    if lane["has_more"]:
        cards.append(Text(f"and {lane['count'] - offset - len(lane['items'])} more", "dim"))
    return Text("\n\n").join(cards)


def _plain(text: str, style: str = "") -> Text:
    """Titles come with a clone, so they may hold neither markup nor escape codes."""
    return Text(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text), style)
