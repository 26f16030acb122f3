"""Paging by time, for a search that has no pages and gives the oldest item first.

Each call asks from the time of the last item read. A server's times are coarse, so that would bring some items again,
and the query leaves those out by their ids. The list ends with an empty page.
"""

from typing import Any

from pydantic import BaseModel, ValidationError

from kernel_loader.client.failures import SourceFailed
from kernel_loader.sources.config import Config
from kernel_loader.sync import since
from kernel_loader.sync.cursor import Listed

MAX_SEEN = 500
"""More ids would make a query too long for the address that it travels in."""
_SECONDS_OUT_OF_ORDER = 60


class TimeCursor(BaseModel):
    after: float | None = None
    seen: dict[str, float] = {}
    """The items that a query from `after` would bring again, each with its time."""

    @staticmethod
    def of(stored: Any) -> "TimeCursor":
        try:
            return TimeCursor.model_validate(stored or {})
        except ValidationError:
            raise SourceFailed("The place of the unfinished walk cannot be read.") from None

    def past(self, items: list[Listed], config: Config) -> "TimeCursor | str":
        """The cursor that follows a page of `items`, or the reason why paging cannot go on."""
        settings = config.since
        moments = [moment for item in items if (moment := since.moment_of(item.stamp, settings)) is not None]
        if moments and moments[0] > moments[-1] + _SECONDS_OUT_OF_ORDER:
            return f"{config.tool} does not give the oldest first. Check the order in since.query."
        if all(item.id in self.seen for item in items):
            return f"{config.tool} gave items that the query leaves out. Check {{seen}} in since.query."
        after = max(filter(None, [self.after, *moments[-1:]]), default=None)
        # If an item comes although its time is before our `after`, the server sorts it later than that time.
        times = {item.id: max(since.moment_of(item.stamp, settings) or 0, self.after or 0) for item in items}
        start = 0 if after is None else since.earliest_reading(after, settings)
        seen = {key: moment for key, moment in (self.seen | times).items() if moment >= start}
        if len(seen) > MAX_SEEN:
            advice = "Narrow since.query." if settings.zone else "Set since.zone to the server's time zone."
            return f"Over {MAX_SEEN} items changed too close together to page through. {advice}"
        return TimeCursor(after=after, seen=seen)
