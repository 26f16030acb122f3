"""Dates and times as files and callers spell them, in forms that sort."""

import calendar
import re
from contextlib import suppress
from datetime import datetime
from functools import lru_cache

from kernel import ValidationFailed
from kernel.kit.dates import parse_date, parse_time

_PARTIAL = re.compile(r"([0-9]{4})(?:-(0[1-9]|1[0-2]))?")
_DAILY = re.compile(r"([0-9]{4})([-_.])([0-9]{2})\2([0-9]{2})(?![0-9])(.*)")
# Obsidian writes formats as Moment.js does.
_MOMENT = {"YYYY": "%Y", "YY": "%y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "M": "%m", "DD": "%d", "Do": "%d"}
_MOMENT |= {"D": "%d", "dddd": "%A", "ddd": "%a", "%": "%%"}
_MOMENT_PART = re.compile("|".join([r"\[([^\]%]*)\]", *_MOMENT]))


@lru_cache(maxsize=4096)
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


def day_in_name(path: str, daily_format: str, *, leading: bool) -> str:
    """The date of a daily note, from its path without the ending, or "". With `leading`, words may follow the date."""
    name = path.rpartition("/")[2]
    if daily_format:
        # strptime takes each part once, and the folders may repeat what the name says.
        for form in dict.fromkeys([daily_format.rpartition("/")[2], daily_format]):
            pattern = _MOMENT_PART.sub(lambda part: _MOMENT.get(part[0], part[1]), form)
            ending = "/".join(path.split("/")[-1 - form.count("/") :])
            written = re.sub(r"(?<=\d)(?:st|nd|rd|th)\b", "", ending)
            with suppress(ValueError, re.error):
                if "%d" in pattern and "%y" in pattern.lower():
                    return datetime.strptime(written, pattern).date().isoformat()
    found = _DAILY.fullmatch(name)
    return day_of(f"{found[1]}-{found[3]}-{found[4]}") if found and (leading or not found[5]) else ""


def instant_of(text: str) -> float | None:
    """Seconds since 1970. A time with no zone is UTC."""
    if moment := parse_time(text):
        return moment.timestamp()
    return instant_of(day) if (day := day_of(text)) and day != text else None


def today() -> str:
    return datetime.now().astimezone().date().isoformat()
