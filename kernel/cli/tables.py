"""Any reply, laid out for a terminal."""

import re
from collections.abc import Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from kernel.cli.streams import for_terminal
from kernel.pipeline.budget import to_json

_COLUMN_WIDTH = 14


def print_tables(data: Any, columns: Sequence[str] | None = None) -> None:
    _print(Console(highlight=False), data, columns, "")


def _print(screen: Console, data: Any, columns: Sequence[str] | None, title: str) -> None:
    if _is_rows(data):
        _print_rows(screen, data, columns, title)
        return
    if title:
        screen.print(Text(f"\n{for_terminal(title)}", "bold underline"))
    if not isinstance(data, dict):
        screen.print(_cell(data), soft_wrap=True)
        return
    facts = Table.grid(padding=(0, 2))
    facts.add_column(style="bold")
    facts.add_column(overflow="fold")
    blocks = {key: value for key, value in data.items() if _is_block(value)}
    for key, value in data.items():
        if key not in blocks:
            facts.add_row(_cell(key), _cell(value))
    if facts.row_count:
        screen.print(facts)
    for key, value in blocks.items():
        _print(screen, value, columns, f"{title}.{key}".lstrip("."))


def _print_rows(
    screen: Console, rows: list[dict[str, Any]], columns: Sequence[str] | None, title: str
) -> None:
    present = list(dict.fromkeys(key for row in rows for key in row))
    chosen = [key for key in columns or () if key in present]
    shown = chosen or present[: max(screen.width // _COLUMN_WIDTH, 2)]
    table = Table(
        box=box.SIMPLE_HEAD, title=_cell(title) if title else None, title_justify="left", pad_edge=False
    )
    for key in shown:
        table.add_column(_cell(key), overflow="fold")
    for row in rows:
        table.add_row(*(_cell(row.get(key)) for key in shown))
    screen.print(table)
    if not chosen and (hidden := present[len(shown) :]):
        screen.print(_cell(f"Not shown: {', '.join(hidden)}. --json has everything."), style="dim")


def _is_rows(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(item, dict) for item in value)


def _is_block(value: Any) -> bool:
    return (
        _is_rows(value)
        or (isinstance(value, dict) and bool(value))
        or (isinstance(value, str) and "\n" in value)
    )


def _cell(value: Any) -> Text:
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        value = ("\n" if any(len(item) > 40 for item in value) else ", ").join(value)
    text = "" if value is None else value if isinstance(value, str) else to_json(value)
    parts = re.split(r"<mark>(.*?)</mark>", for_terminal(text))
    return Text.assemble(*((part, "bold" if index % 2 else "") for index, part in enumerate(parts)))
