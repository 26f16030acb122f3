"""Fields' values in one form that compares and sorts, for `where`, `sort_by` and `count_by`.

A value is a number, or a text whose first letter says its kind. So numbers sort first, then times, then other texts.
"""

import math
import posixpath
import re
from collections.abc import Collection, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from kernel.kit.dates import format_time, parse_time
from kernel.kit.markdown import without_suffix
from kernel_pyrite.model.entry import WIKILINK, Entry, digest, leaves, name_key, normal, text_of, unlinked
from kernel_pyrite.model.links import declared_link, link_items
from kernel_pyrite.model.times import day_of
from kernel_pyrite.model.vault import inline

Value = float | str
TIME, LINK, TEXT, END = "d", "l", "t", "u"
FOLDER, OPEN_ITEMS = " folder", " open items"
"""Names that no field can have."""
_WITH_DEFAULTS = ("id", "title", "type", "status", "importance", "lifecycle", "created_at", "updated_at")
DERIVED = (*_WITH_DEFAULTS, "tags", "aliases", FOLDER, OPEN_ITEMS)
"""The names whose rows depend on more than the field of that name."""
NUMBER = re.compile(r"[-+]?(?:0|[1-9][0-9]{0,14})(?:\.[0-9]{1,17})?")
_MAY_BE_DATE = re.compile(
    r"(?=.*[0-9]{4})(?:[0-9]|jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec|mon|tue|wed|thu|fri|sat|sun)",
    re.IGNORECASE,
)
_LONGEST = 100


class Row(NamedTuple):
    """One value of one field. `shown` is None for a further spelling, which finds the entry but is not counted."""

    name: str
    value: Value
    shown: str | None


@lru_cache(maxsize=4096)
def field_key(name: str) -> str:
    """`Due-Date` is `due_date`, and a reply's `entry_type` is the file's `type`."""
    return "type" if (key := normal(name)) == "entry_type" else key


def text_value(text: str, kind: str = TEXT) -> str:
    key = name_key(text)
    return kind + (key if len(key) <= _LONGEST else key[:_LONGEST] + digest(key))


@lru_cache(maxsize=256)
def time_value(text: str) -> str | None:
    """None unless the text is certainly one date. A time counts in UTC."""
    if not 7 < len(text) < 50 or not _MAY_BE_DATE.match(text):
        return None
    if ":" in text and (moment := parse_time(text)):
        return TIME + format_time(moment)
    return day_value(day) if (day := day_of(text)) else None


def day_value(day: str) -> str:
    return f"{TIME}{day}T00:00:00.000Z"


def number_value(value: Any) -> float | None:
    """`007` and a number of over 15 digits are codes, and stay texts."""
    if isinstance(value, str):
        return float(value) if NUMBER.fullmatch(value) else None
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    return float(value) if is_number and abs(value) < 1e15 and math.isfinite(value) else None


def folder_value(folder: str) -> str:
    return f"{TEXT}{name_key(folder)}/"


def rows_of(entry: Entry, *, is_vault: bool, names: Collection[str] | None = None) -> list[Row]:
    """With `names`, only the rows of those. They must include `DERIVED`."""
    own = {
        "id": entry.id,
        "title": entry.title,
        "created_at": entry.created_at,
        "updated_at": entry.updated_at,
    }
    tags = entry.tags
    items = link_items(entry.fields.get("links")) if names is None or "links" in names else []
    links = [link.target for item in items if (link := declared_link(item))]
    fields = {**entry.fields, **own, "tags": tags, "aliases": entry.texts("aliases"), "links": links}
    fields |= {
        "type": fields.get("type") or entry.entry_type,
        "status": fields.get("status") or entry.written_status,
    }
    keyed = ((field_key(name), leaf) for name, leaf in leaves(fields))
    rows = [row for key, leaf in keyed if names is None or key in names for row in _rows(key, leaf)]
    # The defaults that replies show. A filter finds them, but they are not counted.
    if not entry.text("importance"):
        rows.append(Row("importance", 5, None))
    if not entry.text("lifecycle"):
        rows.append(Row("lifecycle", text_value("active"), None))
    if is_vault:
        rows += [Row("tags", text_value(tag), None) for tag in inline.with_parents(tags)]
    if folder := posixpath.dirname(entry.path):
        rows.append(Row(FOLDER, folder_value(folder), folder))
    if inline.open_items(entry.body):
        rows.append(Row(OPEN_ITEMS, 1, ""))
    return list({row[:2]: row for row in reversed(rows)}.values())


def _rows(name: str, leaf: Any) -> Iterator[Row]:
    text = text_of(leaf).strip()
    if "[[" in text:
        for link in WIKILINK.finditer(text):
            yield from _rows(name, unlinked(link[0]))
            yield Row(name, text_value(without_suffix(link[1].strip()), LINK), None)
            if link[2]:
                yield Row(name, text_value(link[2]), None)
        if WIKILINK.sub("", text).strip(", "):  # there is text beside the links
            plain = WIKILINK.sub(r"\1", text)
            yield Row(name, text_value(plain), _shown(text) if plain == text else None)
    elif name in ("date", "due_date") and len(text) < 8 and (day := day_of(text)):  # a year or a month
        yield Row(name, day_value(day), text)
    elif (number := number_value(text if isinstance(leaf, str) else leaf)) is not None:
        yield Row(name, number, text)
        if "." in text:  # 1.10 may be a version
            yield Row(name, text_value(text), None)
    elif text:
        value = time_value(text) or text_value(normal(text) if name == "status" else text)
        yield Row(name, value, _shown(text))


def _shown(text: str) -> str:
    return text if len(text) <= _LONGEST else text[:_LONGEST] + "…"
