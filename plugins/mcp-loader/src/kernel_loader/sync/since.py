"""The mark as the server wants it: in its format and zone, alone or inside a query."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from typing import Any
from zoneinfo import ZoneInfo

from kernel_loader.mirror import timestamps
from kernel_loader.sources import query
from kernel_loader.sources.config import NAMED_FORMATS, Since

# Where the server's zone is not known, a time is read and written so that it is early enough in every zone.
_FIRST_ZONE, _LAST_ZONE = timezone(timedelta(hours=14)), timezone(timedelta(hours=-12))
_LAST_SECOND = 250_000_000_000


def argument(mark: Any, since: Since, seen: Sequence[str] = ()) -> Any:
    """What goes where `arguments.since` says, or None."""
    value = _spelled(mark, since) if since.format and mark is not None else mark
    if not since.query:
        return value
    return query.fill(since.query, {"since": [] if value is None else [str(value)], "seen": seen})


def moment_of(stamp: Any, since: Since) -> float | None:
    return timestamps.seconds(stamp, _zone(since, _FIRST_ZONE))


def earliest_reading(mark: Any, since: Since) -> float:
    """The earliest moment that the server could understand the formatted mark to mean."""
    if since.format and since.format not in NAMED_FORMATS:
        read = datetime.strptime(str(_spelled(mark, since)), since.format)
        return read.replace(tzinfo=read.tzinfo or _zone(since, _FIRST_ZONE)).timestamp()
    return int(_floor(mark, since).timestamp())


def _zone(since: Since, unknown: tzinfo) -> tzinfo:
    return ZoneInfo(since.zone) if since.zone else unknown


def _floor(mark: Any, since: Since) -> datetime:
    seconds = (moment_of(mark, since) or 0) - since.overlap
    return datetime.fromtimestamp(min(max(seconds, 0), _LAST_SECOND), UTC)


def _spelled(mark: Any, since: Since) -> str | int:
    moment, form = _floor(mark, since), since.format or "iso"
    if form == "iso":
        return moment.astimezone(_zone(since, UTC)).isoformat(timespec="seconds").replace("+00:00", "Z")
    if form in NAMED_FORMATS:
        return int(moment.timestamp() * (1 if form == "seconds" else 1000))
    if "%z" in form:
        return moment.astimezone(_zone(since, UTC)).strftime(form)
    local = moment.astimezone(_zone(since, _LAST_ZONE))
    # When the clocks go back, an hour comes twice, and the server may take the second.
    ambiguity = local.replace(fold=1).timestamp() - moment.timestamp()
    return (local - timedelta(seconds=ambiguity)).strftime(form)
