"""Where the next page of a list is, and whether the list was read whole.

The next page is found in one of three ways: by the server's cursor, by counting items or pages, or by time. A list
that has ended counts as whole only if nothing says otherwise: no flag, no larger total, and no single page that looks
cut off. Else `doubt` gives the reason, so that a missing item is not taken for a deleted one.
"""

import json
from typing import Any

from kernel_loader.client.failures import SourceFailed
from kernel_loader.client.pages import Clean, Page
from kernel_loader.sources.config import AUTO, Config, ToolCall
from kernel_loader.sync import since
from kernel_loader.sync.cursor import Listed, Walk, anchor_of
from kernel_loader.sync.time_paging import TimeCursor

_USUAL_CAPS = (20, 25, 30, 50, 100, 200, 250, 500)
"""Page sizes that servers keep to, whatever was asked for."""
_CHECK_PAGING = "Set paging, arguments.cursor and response.cursor to what the tool takes and gives."


class Pager:
    """One pass over a list. `cursor` fetches the next page, and is None for the first."""

    def __init__(self, call: ToolCall, config: Config, clean: Clean, walk: Walk | None = None) -> None:
        """`call` is the source's `config` itself, or one of its details. `walk` is one to resume."""
        self._call, self._config, self._clean = call, config, clean
        self._walk = walk = walk or Walk()
        self.cursor, self.count, self._first_item = walk.cursor, walk.before, walk.first
        self.ids: set[str] = set()
        self.doubt: str | None = None
        """At the end, why there may be more."""
        self.only_looks_full = False
        """Whether the one reason for doubt is the size of the only page."""
        self._totals: set[int] = set()
        self._last_ids: list[str] = []
        self._repeats = False
        self._truncated: str | None = None
        self._used_cursors = {json.dumps(self.cursor, sort_keys=True)}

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
        place = TimeCursor.of(self.cursor)
        start = mark if place.after is None else place.after
        return self._call.call_arguments(since=since.argument(start, settings, list(place.seen)))

    def advance(self, page: Page, items: list[Listed]) -> bool:
        """Record the page that `cursor` fetched, and move on. Returns False if it was the last."""
        first_item = anchor_of(items[0]) if items else None
        following = None if self._is_back_at_start(first_item) else self._take(page, items)
        self._first_item = self._first_item or first_item
        if following is not None:
            self.cursor = following
            return True
        if not (self.doubt or page.at_mark):
            self.doubt = (
                self._server_says_more(page) or self._short_of_total(page) or self._looks_cut_off(page)
            )
        return False

    def _is_back_at_start(self, first_item: Any) -> bool:
        """Some servers end with the cursor 0, and others count from it. The page that it fetches tells which."""
        return self._call.paging == "cursor" and self.cursor in (0, "0") and self._first_item == first_item

    def _take(self, page: Page, items: list[Listed]) -> Any:
        """Count the page. Returns the cursor of the next one, or None."""
        ids = [item.id for item in items]
        new = sum(each not in self.ids for each in ids)
        is_same_page, self._last_ids = ids == self._last_ids, ids
        self._repeats |= new < len(ids)
        self._truncated = self._truncated or page.truncated
        self.count += new
        self.ids.update(ids)
        # Past the furthest item that it will give, a server may say that there are none at all.
        if page.total is not None and (items or page.total or not self.count):
            self._totals.add(page.total)
        if self._call.paging == "cursor":
            return self._by_cursor(page)
        if not items:
            return None
        if self._call.paging == "time":
            return self._by_time(items)
        return self._by_counter(page, len(items), is_same_page)

    def _by_cursor(self, page: Page) -> Any:
        if page.cursor is None or (page.more is False and self._call.response.has_more != AUTO):
            return None
        key = json.dumps(page.cursor, sort_keys=True)
        if key in self._used_cursors or not self._call.arguments.cursor:
            what = "repeated the cursor" if key in self._used_cursors else "gave the cursor"
            raise SourceFailed(
                f"{self._call.tool} {what} {self._clean(key)[:100]}, so paging cannot advance.",
                suggestion="Check that arguments.cursor is the name that the tool takes.",
            )
        self._used_cursors.add(key)
        return page.cursor

    def _by_counter(self, page: Page, size: int, is_same_page: bool) -> int | None:
        call = self._call
        if self._is_last_counted(page, size):
            return None
        # Unless firstPage says, page 1 is asked for after the first: it is the second if pages count from 0.
        may_be_first = call.paging == "page" and call.first_page is None and self.cursor == 1
        if is_same_page and not may_be_first:
            if not self._has_total(page):
                self.doubt = (
                    f"{call.tool} gave the same page twice. "
                    "Check paging, and that arguments.cursor is the name of its counter."
                )
            return None
        first, step = (call.first_page or 0, 1) if call.paging == "page" else (0, size)
        return (self.cursor if type(self.cursor) is int else first) + step

    def _is_last_counted(self, page: Page, size: int) -> bool:
        """The server's own word decides. Without it, a short page does, or a total that the source's file names."""
        call = self._call
        if page.more is not None:
            return not page.more
        if call.full_pages and size < call.limit:
            return True
        is_full = size >= call.limit or size in _USUAL_CAPS
        # Some servers' total counts only the page.
        may_count_one_page = page.total == size and (is_full or self.count > size)
        return call.response.total != AUTO and self._has_total(page) and not may_count_one_page

    def _has_total(self, page: Page) -> bool:
        """Whether as many items have come as the page says there are."""
        return page.total is not None and self.count >= page.total and not page.more

    def _by_time(self, items: list[Listed]) -> dict[str, Any] | None:
        following = TimeCursor.of(self.cursor).past(items, self._config)
        if isinstance(following, str):
            self.doubt = following
            return None
        return following.model_dump()

    def _server_says_more(self, last: Page) -> str | None:
        call = self._call
        if self._truncated:
            said = f"{call.tool} says that it left something out ({self._clean(self._truncated)[:100]})."
            if call.response.truncated == AUTO:
                said += " If that means something else, set response.truncated to null."
            return said
        if last.more:
            return f"{call.tool} says that there is more, but gave no way to it. {_CHECK_PAGING}"
        return None

    def _short_of_total(self, last: Page) -> str | None:
        call, total = self._call, min(self._totals, default=0)
        is_guessed = call.response.total == AUTO
        # A guessed total may be that of all items, and not of those that changed. Then a clear end is believed.
        may_be_of_all = is_guessed and self._walk.since is not None
        if self.count >= total or (may_be_of_all and (last.declared_last or not last.items)):
            return None
        said = f"Only {self.count:,} came of the {total:,} that {call.tool} says there are. {_CHECK_PAGING}"
        if is_guessed:
            said += " If that number counts something else, set response.total to null."
        return said

    def _looks_cut_off(self, last: Page) -> str | None:
        """A server that says nothing of further pages may still have them. A preset knows its server."""
        call = self._call
        is_only_page = call.paging == "cursor" and self.cursor is None
        if not is_only_page or self._totals or self._config.preset or not (sign := _sign_of_more(last, call)):
            return None
        self.only_looks_full = not last.hint
        return (
            f"The only page {sign}, but no cursor is at {call.response.cursor!r}. If the source has more, "
            "correct paging or response.cursor, and sync with full. If not, raise limit and set fullPages."
        )


def _sign_of_more(page: Page, call: ToolCall) -> str | None:
    size = len(page.items)
    if page.hint:
        return f"has a value at {page.hint!r}"
    if page.declared_last:
        return None
    if call.arguments.limit and size == call.limit:
        return "is full"
    if size in _USUAL_CAPS and not call.full_pages and (size < call.limit or not call.arguments.limit):
        return f"has {size} items, which may be the server's limit"
    return None
