"""The walk over a source's pages: where it starts, how it is resumed and checked, and which mark it sets."""

from collections.abc import Callable
from typing import Literal

from kernel_loader.client.connection import Connection
from kernel_loader.client.failures import SourceFailed
from kernel_loader.client.pages import Page, read_page
from kernel_loader.mirror import items, timestamps
from kernel_loader.sources import json_path
from kernel_loader.sources.config import AUTO, Config
from kernel_loader.sync import since
from kernel_loader.sync.cursor import Listed, Walk, anchor_of
from kernel_loader.sync.paging import Pager
from kernel_loader.sync.report import SyncReport
from kernel_loader.sync.state import SyncState
from kernel_loader.sync.writer import Writer

MAX_REREADS = 3
Ending = Literal["complete", "truncated", "lost"]


class Listing:
    def __init__(
        self, config: Config, connection: Connection, writer: Writer, state: SyncState, report: SyncReport
    ) -> None:
        self._config, self._connection, self._writer = config, connection, writer
        self._state, self._report = state, report
        self._clean = connection.endpoint.clean_message
        self._pages_left = self._config.max_pages
        self._pager = self._pager_for(Walk())
        self._is_newest_first = self._config.since.newest_first
        self.since: timestamps.Stamp | None = None
        self.cut_short = self.resumed = False

    def read(self, *, full: bool, would_delete: Callable[[], bool]) -> None:
        state, report = self._state, self._report
        walk = None if full else state.unfinished
        if not full:
            self.since = walk.since if walk else self._floor()
        if state.inherited and self.since is not None:
            report.note("braid", "Braid's mark was used. It may have passed over items: sync once with full.")
        ending = self._resume(walk) if walk else "lost"
        self.resumed = ending != "lost"
        if not (walk and self.resumed):
            walk = Walk(since=self.since)
            ending = self._pass(walk)
        self.cut_short = ending != "complete"
        if self.since is None and report.skipped and not report.outcomes:
            state.unfinished, first = None, report.skipped[0]
            advice = "Check details and item." if "id" in first else "Check item.id."
            raise SourceFailed(f"No item could be written. The first: {first['reason']}", suggestion=advice)
        if self.cut_short:
            limit = self._config.max_pages
            report.note(
                "truncated", f"Stopped at maxPages ({limit:,}) with more to read. Sync again to carry on."
            )
            return
        self._finish(walk, must_confirm=not self.resumed and would_delete())
        if self.resumed and not state.doubt:
            self._catch_up()

    def _floor(self) -> timestamps.Stamp | None:
        return self._state.mark if self._config.arguments.since or self._config.since.newest_first else None

    def _pager_for(self, walk: Walk) -> Pager:
        return Pager(self._config, self._config, self._clean, walk)

    def _resume(self, walk: Walk) -> Ending:
        self._pages_left += 1  # for the page that is read again
        try:
            ending = self._pass(walk)
        except SourceFailed as failure:
            if failure.retryable or self._report.pages:
                raise
            ending = "lost"  # cursors expire
        if ending == "lost":
            self._state.unfinished, self._pages_left = None, self._config.max_pages
        return ending

    def _pass(self, walk: Walk) -> Ending:
        self._pager = pager = self._pager_for(walk)
        resumed, awaited = walk.pages > 0, walk.anchor
        while True:
            cursor, before = pager.cursor, pager.count
            page, listed = self._next_page(pager, walk)
            new = listed
            anchors = [anchor_of(item) for item in listed] if awaited else []
            if awaited and awaited in anchors:
                new, awaited = listed[anchors.index(awaited) + 1 :], None
            try:
                has_more = pager.advance(page, listed)
            except SourceFailed:
                self._state.unfinished = None
                raise
            if not awaited:
                walk.advance(cursor, new, resumed=resumed)
                walk.anchor, walk.before = anchor_of(listed[-1]) if listed else None, before
                self._state.unfinished = walk if walk.pages > 1 or has_more else None
            if not has_more or self._pages_left <= 0:
                if awaited:  # the last item of the paused walk never came
                    return "lost"
                return "truncated" if has_more else "complete"

    def _finish(self, walk: Walk, *, must_confirm: bool = False) -> None:
        state, doubt = self._state, self._pager.doubt
        if walk.pages > 1 and (must_confirm or self._pager.may_have_shifted):
            doubt = self._confirm(walk)
        state.unfinished, state.doubt = None, doubt
        if doubt:
            self._report.note("doubt", f"The mirror may lack items. {doubt}")
        # A mark could hide the pages that were never read, unless they hold only newer items.
        is_safe = not doubt or (self._pager.only_looks_full and walk.ascending)
        state.mark = timestamps.later(walk.since, walk.next_mark if is_safe else None)

    def _confirm(self, walk: Walk) -> str | None:
        """List again until two passes agree, since an item that shifts to a page already read is missed.

        Returns the reason for doubt, if any is left.
        """
        self._report.rereading = True
        for _ in range(MAX_REREADS):
            earlier, older = self._pager.ids, set[str]()
            self._pager = pager = self._pager_for(Walk(since=walk.since))
            for _ in range(walk.pages + self._config.max_pages):
                page, listed = self._next_page(pager, walk)
                older.update(item.id for item in listed if not timestamps.is_after(item.stamp, walk.began))
                if not pager.advance(page, listed):
                    break
            else:
                break
            if older <= earlier <= pager.ids:
                return pager.doubt
        return "The list kept changing while it was read. Sync again, at a quieter time if need be."

    def _catch_up(self) -> None:
        """Fetch what changed on the early pages while the walk was paused."""
        walk, self._report.rereading = Walk(since=self._floor()), True
        if self._pages_left > 0 and self._pass(walk) == "complete":
            self._finish(walk)
        else:
            self._state.unfinished = None
            self._report.note(
                "behind", "The last page was reached. What changed meanwhile comes with the next sync."
            )

    def _next_page(self, pager: Pager, walk: Walk) -> tuple[Page, list[Listed]]:
        """Fetch the next page and write its items."""
        self._report.tick()
        payload = self._connection.fetch(self._config, pager.arguments())
        page = read_page(payload, self._config, self._clean)
        if not self._report.pages:
            response = self._config.response
            for name, path in (("total", response.total), ("hasMore", response.has_more)):
                if page.items and path and path != AUTO and not json_path.has(payload, path):
                    self._report.note(name, f"The reply has nothing at {path!r} (response.{name}) to check.")
            self._writer.begin()
        self._report.pages += 1
        self._pages_left -= 1
        if self._is_newest_first and walk.since is not None:
            page = self._down_to(walk.since, page)
        listed = self._writer.store(page)
        walk.held |= self._writer.must_retry
        return page, listed

    def _down_to(self, mark: timestamps.Stamp, page: Page) -> Page:
        """For a tool that takes no `since`: the list ends where its items become older than the mark."""
        settings = self._config.since
        stamps = [items.stamp_of(raw, self._config.item) for raw in page.items]
        moments = [moment for stamp in stamps if (moment := since.moment_of(stamp, settings)) is not None]
        if len(moments) < len(stamps) or moments != sorted(moments, reverse=True):
            self._is_newest_first = False
            self._report.note("unsorted", "The items do not come newest first, so every page was read.")
            return page
        floor = (since.moment_of(mark, settings) or 0) - settings.overlap
        recent = sum(moment >= floor for moment in moments)
        return page if recent == len(moments) else Page(page.items[:recent], more=False, at_mark=True)
