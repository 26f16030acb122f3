"""Dates as people type them, and times as programs write them."""

import calendar
import re
import time
from datetime import UTC, date, datetime, tzinfo
from email.utils import parsedate_to_datetime

from kernel.errors import ValidationFailed

__all__ = ["format_time", "parse_date", "parse_time"]

_MONTHS = (
    "january", "february", "march", "april", "may", "june",
    "july", "august", "september", "october", "november", "december",
)  # fmt: skip
_LAST_SECOND = 253_402_300_799
# Not CST, CDT, IST or PST: each is the name of several zones.
_ZONES = {
    name: offset
    for offset, names in {
        "+0000": "Z UTC UT GMT WET", "+0100": "CET MET WEST BST WAT", "+0200": "CEST MEST EET CAT SAST",
        "+0300": "EEST MSK EAT IDT", "+0500": "PKT", "+0700": "WIB", "+0800": "HKT SGT AWST WITA",
        "+0900": "JST KST WIT", "+0930": "ACST", "+1000": "AEST", "+1030": "ACDT", "+1100": "AEDT",
        "+1200": "NZST", "+1300": "NZDT", "-0230": "NDT", "-0300": "ADT", "-0330": "NST", "-0400": "EDT",
        "-0500": "EST", "-0600": "MDT", "-0700": "MST PDT", "-0800": "AKDT", "-0900": "AKST", "-1000": "HST",
    }.items()
    for name in names.split()
}  # fmt: skip
_WEEKDAY = r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,?\s+"
_TIME = (
    r"(?:t|,?\s+(?:at\s+)?)\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?"
    r"\s*(?:[ap]\.?m\.?)?\s*(?:z|ut|utc|[a-z]{2,3}t|msk)?\s*(?:[+-]\d\d:?(?:\d\d)?)?$"
)
_AMERICAN_ZONES = {"CST": "-0600", "CDT": "-0500", "PST": "-0800"}
"""What these ambiguous names mean in email."""
_ISO = re.compile(r"[\dW-]+(?:\D[\d:.,]+ ?(?:Z|[-+][\d:.]+)?)?")
_DAY_AND_TIME = re.compile(
    r"(?P<day>.+?\d)[T_, ]+(?P<hour>\d\d?)(?P<rest>:\d\d(?::\d\d)?(?:[.,]\d+)?) ?(?:(?P<half>[AP])\.?M\b\.?)? ?"
    r"(?:(?:(?P<zone>[A-Z]{1,5})|(?:UTC|GMT)? ?(?P<offset>[-+][\d:]+)(?: [A-Z]+)?)(?: \(.*\))?)?"
)


def parse_date(text: str) -> date:
    """Read 2025-01-31, 2025/1/31, 20250131, 31.1.2025, 31/01/2025, 31 Jan 2025 or January 31st, 2025.

    A weekday or a time beside it is ignored. What could be two dates, such as 01/02/2025 or
    anything with a two-digit year, raises `ValidationFailed`, as does what is no date.
    """
    typed = re.sub(_TIME, "", re.sub(_WEEKDAY, "", text[:100].strip().lower()))
    readings = {date(*each) for each in _readings(typed) if _exists(*each)}
    if len(readings) == 1:
        return readings.pop()
    options = " or ".join(sorted(each.isoformat() for each in readings))
    reason = f"is ambiguous: it could be {options}" if readings else "is not a full, real date"
    raise ValidationFailed(
        f"{text[:100]!r} {reason}.", suggestion="Write it as YYYY-MM-DD.", value=text[:100]
    )


def parse_time(text: str, zone: tzinfo = UTC) -> datetime | None:
    """A time in ISO 8601, nearly so, or as in email. One that names no zone is in `zone`.

    None if `text` is none of these, or if its zone's name is unknown or ambiguous.
    """
    typed = text[:100].strip().upper()
    try:
        try:
            moment = _from_iso(typed)
        except ValueError:
            moment = _from_iso(_as_iso(typed))
        return moment.replace(tzinfo=moment.tzinfo or zone).astimezone(UTC)
    except (ValueError, KeyError, OverflowError):
        return None


def _from_iso(text: str) -> datetime:
    if not _ISO.fullmatch(text):  # Python would skip a word before the offset, such as PM
        raise ValueError(text)
    return datetime.fromisoformat(text)


def _as_iso(typed: str) -> str:
    """The email parser gets only the day, because it ignores a PM or a zone that it does not know."""
    typed = re.sub(r"^(\d{4})/(\d\d)/", r"\1-\2-", " ".join(typed.split()))
    typed = re.sub(r" (\d\d?:.*?) (\d{4})\b", r" \2 \1", typed)  # `date` and git put the year after the time
    if not (found := _DAY_AND_TIME.fullmatch(typed)):
        return typed
    day, hour, zones = found["day"], int(found["hour"]), _ZONES
    if not day[:4].isdigit():
        day, zones = parsedate_to_datetime(f"{day} 00:00 GMT").date().isoformat(), _ZONES | _AMERICAN_ZONES
    if found["half"] and hour <= 12:
        hour = hour % 12 + (12 if found["half"] == "P" else 0)
    offset = zones[found["zone"]] if found["zone"] else found["offset"] or ""
    return f"{day}T{hour:02}{found['rest']}" + re.sub(r"(?<=[-+])(?=\d\b)", "0", offset)


def format_time(moment: datetime | float | None = None) -> str:
    """A time, seconds since 1970 or else now, in the form 2025-01-31T09:30:00.000Z."""
    if not isinstance(moment, datetime):
        # A file's time can be any number.
        seconds = time.time() if moment is None else min(max(moment, 0), _LAST_SECOND)
        moment = datetime.fromtimestamp(seconds, UTC)
    return moment.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _readings(typed: str) -> list[tuple[int, int, int]]:
    if found := re.fullmatch(r"(\d{4})(\d\d)(\d\d)", typed) or re.fullmatch(
        r"(\d{4})[-/.年]\s*(\d\d?)[-/.月]\s*(\d\d?)[.日]?", typed
    ):
        return [(int(found[1]), int(found[2]), int(found[3]))]
    if found := re.fullmatch(r"(\d\d?)([-/.])\s*(\d\d?)\2\s*(\d{4})", typed):
        first, second, year = int(found[1]), int(found[3]), int(found[4])
        # Those who write dots put the day first.
        day_first = [(year, second, first)]
        return day_first if found[2] == "." and second <= 12 else [*day_first, (year, first, second)]
    parts = re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=\d)(?:st|nd|rd|th)\b|\bof\b", " ", typed))
    months = [
        n for part in parts for n, name in enumerate(_MONTHS, 1) if len(part) > 2 and name.startswith(part)
    ]
    numbers = sorted((part for part in parts if part.isdecimal()), key=len)
    if len(parts) == 3 and len(months) == 1 and len(numbers) == 2 and len(numbers[1]) == 4:
        return [(int(numbers[1]), months[0], int(numbers[0]))]
    return []


def _exists(year: int, month: int, day: int) -> bool:
    return year >= 1 and 1 <= month <= 12 and 1 <= day <= calendar.monthrange(year, month)[1]
