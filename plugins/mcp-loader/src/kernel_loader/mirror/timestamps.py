"""Putting `updatedAt` values in order: as instants, whatever their offset, or as numbers."""

import math
import re
from datetime import UTC, tzinfo
from typing import Any

from kernel.kit.dates import parse_time

Stamp = str | int | float


def position(stamp: Any) -> float | None:
    """Seconds since 1970 for a time, the number itself for a counter, and None for what has no sure order."""
    if isinstance(stamp, str):
        text = stamp.strip()
        if not re.fullmatch(r"[0-9]{1,30}(?:\.[0-9]{1,30})?", text):
            return moment.timestamp() if (moment := parse_time(text)) else None
        stamp = float(text) if "." in text else int(text)
    if isinstance(stamp, bool) or not isinstance(stamp, int | float) or not abs(stamp) < 1e30:
        return None
    return stamp


def seconds(stamp: Any, zone: tzinfo = UTC) -> float | None:
    """Seconds since 1970, of a time in `zone` or of a number of seconds, milliseconds or anything finer."""
    if _is_date_text(stamp):
        return moment.timestamp() if (moment := parse_time(stamp, zone)) else None
    place = position(stamp)
    while place is not None and abs(place) > 1e11:
        place /= 1000
    return place


def is_after(stamp: Any, moment: float) -> bool:
    """Whether `stamp` is a time, and later than `moment`. Numbers count in seconds down to nanoseconds."""
    place = position(stamp)
    if place is None:
        return False
    if _is_date_text(stamp):
        return place > moment
    # A number that would be over a year ahead is more likely a counter, or 20260131120000, than a time.
    times = (place / unit for unit in (1, 10**3, 10**6, 10**9))
    return any(moment < each < moment + 366 * 86_400 for each in times)


def later(first: Stamp | None, second: Stamp | None) -> Stamp | None:
    """The later of two, or the first if they are equal."""
    places = [-math.inf if (place := position(each)) is None else place for each in (first, second)]
    return second if places[1] > places[0] else first


def _is_date_text(stamp: Any) -> bool:
    return isinstance(stamp, str) and not stamp.strip().replace(".", "").isdigit()
