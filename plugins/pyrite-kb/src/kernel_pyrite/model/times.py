"""Dates and times as files and callers spell them, in forms that sort."""

import calendar
import re
from contextlib import suppress
from datetime import datetime

from kernel import ValidationFailed
from kernel.kit.dates import parse_date, parse_time

_PARTIAL = re.compile(r"([0-9]{4})(?:-(0[1-9]|1[0-2]))?")


def day_of(text: str) -> str:
    """YYYY-MM-DD, or "" if `text` is not certainly one date. A year or a month counts as its first day."""
    with suppress(ValidationFailed):
        return asked_day(text, "date") if text else ""
    return ""


def asked_day(text: str, field: str, *, last: bool = False) -> str:
    """A caller's date. With `last`, a year or a month means its last day."""
    if (found := _PARTIAL.fullmatch(text.strip())) and int(found[1]):
        month = int(found[2] or (12 if last else 1))
        return f"{found[1]}-{month:02}-{calendar.monthrange(int(found[1]), month)[1] if last else 1:02}"
    try:
        return parse_date(text).isoformat()
    except ValidationFailed as error:
        error.details["field"] = field
        raise


def instant_of(text: str) -> float | None:
    """Seconds since 1970. A time with no zone is UTC."""
    if moment := parse_time(text):
        return moment.timestamp()
    return instant_of(day) if (day := day_of(text)) and day != text else None


def today() -> str:
    return datetime.now().astimezone().date().isoformat()
