"""Where the next page of a list is, and whether the list was read whole."""

import json
from typing import Any

from pydantic import BaseModel, ValidationError

from kernel_loader.client.failures import SourceFailed
from kernel_loader.client.pages import Clean, Page
from kernel_loader.sources.config import AUTO, Config, ToolCall
from kernel_loader.sync import since
from kernel_loader.sync.cursor import Listed, Walk, anchor_of

MAX_SEEN = 500
"""More ids would make a query too long for the address that it travels in."""
_USUAL_CAPS = (20, 25, 30, 50, 100, 200, 250, 500)


class _TimeCursor(BaseModel):
    after: float | None = None
    seen: dict[str, float] = {}
    """The items that a query from `after` would bring again, each with its time."""


class Pager:
    """One pass over a list. `cursor` fetches the next page, and is None for the first."""

    def __init__(self, call: ToolCall, config: Config, clean: Clean, walk: Walk | None = None) -> None:
        """`call` is the source's `config` itself, or one of its details. `walk` is one to resume."""
        self._call, self._config, self._clean = call, config, clean
        self._walk = walk = walk or Walk()
        self.cursor, self.count, self._first = walk.cursor, walk.before, walk.first
        self.ids: set[str] = set()
        self.doubt: str | None = None
        """At the end, why there may be more."""
        self.only_looks_full = False
        """Whether the one reason for doubt is the size of the only page."""
        self._totals: set[int] = set()
        self._last: list[Listed] = []
        self._repeats = False
        self._truncated: str | None = None
        self._used = {json.dumps(self.cursor, sort_keys=True)}

    @property
    def may_have_shifted(self) -> bool:
        """A counter skips an item whenever an earlier one goes. A cursor is trusted until the list shows otherwise."""
        counts = self._call.paging in ("offset", "page")
        return counts or self._repeats or len(self._totals) > 1 or self.doubt is not None

    def arguments(self) -> dict[str, Any]:
        """The arguments of the next call of the source's own tool."""
        mark, settings = self._walk.since, self._config.since
        if self._call.paging != "time":
            return self._call.call_arguments(since=since.argument(mark, settings), cursor=self.cursor)
        place = self._time_cursor()
        start = mark if place.after is None else place.after
        return self._call.call_arguments(since=since.argument(start, settings, list(place.seen)))

    def advance(self, page: Page, items: list[Listed]) -> bool:
        """Record the page that `cursor` fetched, and move on. Returns False if it was the last."""
        paging, first = self._call.paging, anchor_of(items[0]) if items else None
        # Some servers end with the cursor 0, and others count from it.
        is_back_at_start = paging == "cursor" and self.cursor in (0, "0") and self._first == first
        self._first = self._first or first
        following = None
        if not is_back_at_start:
            new = sum(item.id not in self.ids for item in items)
            self._repeats |= new < len(items)
            self._truncated = self._truncated or page.truncated
            self.count += new
            self.ids.update(item.id for item in items)
            # Past the furthest item that it will give, a server may say that there are none at all.
            if page.total is not None and (items or page.total or not self.count):
                self._totals.add(page.total)
            following, self._last = self._following(page, items), items
        if following is None:
            if not (self.doubt or page.at_mark):
                self.doubt = self._shortfall(page) or self._only_page(page)
            return False
        self.cursor = following
        return True

    def _following(self, page: Page, items: list[Listed]) -> Any:
        if self._call.paging == "cursor":
            return self._by_cursor(page)
        return self._by_time(items) if self._call.paging == "time" else self._by_counter(page, items)

    def _by_cursor(self, page: Page) -> Any:
        if page.cursor is None or (page.more is False and self._call.response.has_more != AUTO):
            return None
        key = json.dumps(page.cursor, sort_keys=True)
        if key in self._used or not self._call.arguments.cursor:
            what = "repeated the cursor" if key in self._used else "gave the cursor"
            raise SourceFailed(
                f"{self._call.tool} {what} {self._clean(key)[:100]}, so paging cannot advance.",
                suggestion="Check that arguments.cursor is the name that the tool takes.",
            )
        self._used.add(key)
        return page.cursor

    def _by_counter(self, page: Page, items: list[Listed]) -> int | None:
        call = self._call
        has_all = page.total is not None and self.count >= page.total and not page.more
        is_short = call.full_pages and len(items) < call.limit and not page.more
        # Some servers' total counts only the page.
        is_full = len(items) >= call.limit or len(items) in _USUAL_CAPS
        may_count_page = page.total == len(items) and (is_full or self.count > len(items))
        ends_by_total = has_all and call.response.total != AUTO and not may_count_page
        if not items or page.more is False or is_short or ends_by_total:
            return None
        # Unless firstPage says, page 1 is asked for after the first: it is the second if pages count from 0.
        may_be_first = call.paging == "page" and call.first_page is None and self.cursor == 1
        if [item.id for item in items] == [item.id for item in self._last] and not may_be_first:
            if not has_all:
                self.doubt = (
                    f"{call.tool} gave the same page twice. "
                    "Check paging, and that arguments.cursor is the name of its counter."
                )
            return None
        first, step = (call.first_page or 0, 1) if call.paging == "page" else (0, len(items))
        return (self.cursor if type(self.cursor) is int else first) + step

    def _by_time(self, items: list[Listed]) -> dict[str, Any] | None:
        """For a search without pages: ask again from the last item's time, less the items already read."""
        if not items:
            return None
        settings, old = self._config.since, self._time_cursor()
        moments = [moment for item in items if (moment := since.moment_of(item.stamp, settings)) is not None]
        if moments and moments[0] > moments[-1] + 60:
            self.doubt = f"{self._call.tool} does not give the oldest first. Check the order in since.query."
            return None
        after = max(filter(None, [old.after, *moments[-1:]]), default=None)
        start = 0 if after is None else since.earliest_reading(after, settings)
        # If an item comes although its time is before `after`, the server sorts it later than that time.
        floor = old.after or 0
        seen = old.seen | {item.id: max(since.moment_of(item.stamp, settings) or 0, floor) for item in items}
        new = _TimeCursor(after=after, seen={key: moment for key, moment in seen.items() if moment >= start})
        if all(item.id in old.seen for item in items):
            self.doubt = (
                f"{self._call.tool} gave items that the query leaves out. Check {{seen}} in since.query."
            )
        elif len(new.seen) > MAX_SEEN:
            advice = "Narrow since.query." if settings.zone else "Set since.zone to the server's time zone."
            self.doubt = f"Over {MAX_SEEN} items changed too close together to page through. {advice}"
        return None if self.doubt else new.model_dump()

    def _time_cursor(self) -> _TimeCursor:
        try:
            return _TimeCursor.model_validate(self.cursor or {})
        except ValidationError:
            raise SourceFailed("The place of the unfinished walk cannot be read.") from None

    def _shortfall(self, page: Page) -> str | None:
        call = self._call
        advice = "Set paging, arguments.cursor and response.cursor to what the tool takes and gives."
        if self._truncated:
            said = f"{call.tool} says that it left something out ({self._clean(self._truncated)[:100]})."
            is_guessed = call.response.truncated == AUTO
            return said + " If that means something else, set response.truncated to null." * is_guessed
        if page.more:
            return f"{call.tool} says that there is more, but gave no way to it. {advice}"
        # A total that was not asked for may be that of all items, and not of those that changed.
        is_unrelated = call.response.total == AUTO and self._walk.since is not None
        if is_unrelated and (page.declared_last or not page.items):
            return None
        if self.count < (total := min(self._totals, default=0)):
            if call.response.total == AUTO:
                advice += " If that number counts something else, set response.total to null."
            return f"Only {self.count:,} came of the {total:,} that {call.tool} says there are. {advice}"
        return None

    def _only_page(self, page: Page) -> str | None:
        """A server that says nothing of further pages may still have them. A preset knows its server."""
        call = self._call
        if self.cursor is not None or call.paging != "cursor" or self._totals or self._config.preset:
            return None
        size = len(page.items)
        if page.hint:
            sign = f"has a value at {page.hint!r}"
        elif page.declared_last:
            return None
        elif call.arguments.limit and size == call.limit:
            sign = "is full"
        elif size in _USUAL_CAPS and not call.full_pages and (size < call.limit or not call.arguments.limit):
            sign = f"has {size} items, which may be the server's limit"
        else:
            return None
        self.only_looks_full = not page.hint
        return (
            f"The only page {sign}, but no cursor is at {call.response.cursor!r}. If the source has more, "
            "correct paging or response.cursor, and sync with full. If not, raise limit and set fullPages."
        )
