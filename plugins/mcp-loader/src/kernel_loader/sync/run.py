"""One sync of one source: walk its pages, write each as it comes, and move the mark only after the last."""

import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, Literal

from kernel import Busy, KernelError, ValidationFailed, current_call
from kernel.kit.dates import format_time
from kernel.kit.files import inside, storage_errors
from kernel.kit.writes import folder_lock
from kernel_loader.client.connection import Connection, connect
from kernel_loader.client.pages import Page, SourceFailed, read_page
from kernel_loader.mirror import items, timestamps
from kernel_loader.mirror.folder import Folder
from kernel_loader.mirror.items import Item
from kernel_loader.sources.catalog import Source
from kernel_loader.sources.endpoint import Endpoint, resolve, shown_url
from kernel_loader.sync.cursor import Walk, anchor_of
from kernel_loader.sync.report import MAX_LISTED, SyncReport
from kernel_loader.sync.state import OWN_FOLDER, SyncState

MAX_WAIT_SECONDS = 30
Ending = Literal["complete", "truncated", "lost"]


def sync(source: Source, *, full: bool = False, prune: bool = False) -> dict[str, Any]:
    """The report. A failure is raised, and says what was written before it."""
    endpoint = resolve(source)
    with _only_sync(source), connect(endpoint, source.config) as connection:
        run = _Run(source, endpoint, connection)
        try:
            run.read(full=full or prune)
            if prune or (source.config.prune and run.asked_for_all):
                run.prune()
        except BaseException as error:
            with suppress(KernelError):  # the first failure is the one to tell of
                run.save()
            if isinstance(error, SourceFailed):
                error.message = f"Syncing {source.id} from {shown_url(source)} stopped. {error.message}"
            if isinstance(error, KernelError) and run.progress.outcomes:
                error.details["before_failure"] = {"pages": run.progress.pages, **run.progress.counts()}
            raise
        run.save()
        return run.report()


@contextmanager
def _only_sync(source: Source) -> Iterator[None]:
    # The lock is on a folder of our own, so that other writers of the mirror need not wait for the network.
    own = inside(source.folder, OWN_FOLDER)
    with storage_errors(own):
        own.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        try:
            stack.enter_context(folder_lock(own, min(source.config.timeout, MAX_WAIT_SECONDS)))
        except Busy:
            raise Busy(
                f"Another sync of {source.folder} is running.", suggestion="Call again later."
            ) from None
        yield


class _Run:
    def __init__(self, source: Source, endpoint: Endpoint, connection: Connection) -> None:
        self._source, self._config = source, source.config
        self._endpoint, self._connection = endpoint, connection
        self.progress = SyncReport()
        self._state = state = SyncState(source, endpoint)
        self._folder = Folder(source.folder, state.files, state.planned())
        state.files = {}
        if state.inherited:
            self._folder.adopt()
        if self._folder.missing and not state.void:
            state.forget(f"{self._folder.missing:,} of the mirrored files had gone")
        if state.void:
            self.progress.note("void", f"Reading from the start, as {state.void}.")
        self._pages_left = self._config.max_pages
        self._since: timestamps.Stamp | None = None
        self._truncated = self._resumed = self._doubtful = False
        self._pruned: list[str] | None = None

    @property
    def asked_for_all(self) -> bool:
        return self._since is None

    def read(self, *, full: bool) -> None:
        state = self._state
        walk = None if full else state.unfinished
        self._since = walk.since if walk else None if full else self._floor()
        if state.inherited and self._since is not None:
            self.progress.note(
                "braid", "Braid's mark was used. It may have passed over items: sync once with full."
            )
        ending = self._resume(walk) if walk else "lost"
        self._resumed = ending != "lost"
        if not self._resumed:
            walk = Walk(since=self._since)
            ending = self._pass(walk)
        assert walk
        self._truncated = ending != "complete"
        if self.asked_for_all and self.progress.skipped and not self.progress.outcomes:
            state.unfinished = None
            reason = self.progress.skipped[0]["reason"]
            raise SourceFailed(f"No item could be written. The first: {reason}", suggestion="Check item.id.")
        if not self._truncated:
            self._finish(walk)
        if self._resumed and not self._truncated:
            self._catch_up()

    def prune(self) -> None:
        reasons = {
            "the source was not read from first page to last in this sync": self._truncated or self._resumed,
            "the source may have more pages": self._doubtful,
            "some items could not be written": self.progress.skipped_count,
            "the source gave no items at all": not self.progress.outcomes,
        }
        if reason := next((text for text, holds in reasons.items() if holds), None):
            self.progress.note("prune", f"Nothing was pruned, as {reason}.")
            return
        self._pruned = sorted(self._folder.owned.keys() - self.progress.outcomes.keys())
        self._folder.remove(self._pruned)

    def save(self) -> None:
        if self.progress.pages:
            self._state.save(self._folder.owned)

    def report(self) -> dict[str, Any]:
        progress, counts = self.progress, self.progress.counts()
        if self._truncated:
            message = (
                f"Stopped at maxPages ({self._config.max_pages:,}) with more to read. Sync again to carry on."
            )
            progress.note("truncated", message)
        for names, message in (
            (self._folder.edited, "Edits by hand were replaced in {}. `kernel undo` brings them back."),
            (self._folder.foreign, "No sync wrote {}, so the item with that id got a file of its own."),
        ):
            if names:
                more = f" and {len(names) - 5:,} more" if len(names) > 5 else ""
                progress.note(message, message.format(", ".join(names[:5]) + more))
        metadata = {"url": shown_url(self._source), "tool": self._config.tool, "since": self._since}
        metadata |= {
            "truncated": self._truncated,
            "itemCount": len(progress.outcomes),
            "pages": progress.pages,
        }
        optional = {
            "pruned": None if self._pruned is None else len(self._pruned),
            "prunedFiles": (self._pruned or [])[:MAX_LISTED] or None,
            "revision": self._state.mark,
            "skipped": progress.skipped or None,
            "warnings": [*self._source.warnings, *progress.warnings(self._config, whole=self.asked_for_all)]
            or None,
        }
        return {
            "source": self._source.id,
            "localPath": str(self._source.folder),
            "changed": bool(counts["added"] or counts["updated"] or self._pruned),
            **counts,
            **{key: value for key, value in optional.items() if value is not None},
            "metadata": metadata,
            "fetchedAt": format_time(),
        }

    def _floor(self) -> timestamps.Stamp | None:
        return self._state.mark if self._config.arguments.since else None

    def _resume(self, walk: Walk) -> Ending:
        self._pages_left += 1  # for the page that is read again
        try:
            ending = self._pass(walk)
        except SourceFailed as failure:
            if failure.retryable or self.progress.pages:
                raise
            ending = "lost"  # cursors expire
        if ending == "lost":
            self._state.unfinished, self._pages_left = None, self._config.max_pages
        return ending

    def _finish(self, walk: Walk) -> None:
        self._state.mark, self._state.unfinished = timestamps.later(walk.since, walk.next_mark), None

    def _catch_up(self) -> None:
        """Fetch what changed on the early pages while the walk was paused."""
        walk = Walk(since=self._floor())
        if self._pages_left > 0 and self._pass(walk) == "complete":
            self._finish(walk)
        else:
            self._state.unfinished = None
            self.progress.note(
                "behind", "The last page was reached. What changed meanwhile comes with the next sync."
            )

    def _pass(self, walk: Walk) -> Ending:
        cursor, resumed, awaited = walk.cursor, walk.pages > 0, walk.anchor
        used = {json.dumps(cursor, sort_keys=True)}
        while True:
            page = self._fetch(walk.since, cursor)
            new = stored = self._store(page)
            if walk.has_come_round(cursor, stored):
                break
            if awaited and awaited in (anchors := [anchor_of(item) for item in stored]):
                new, awaited = stored[anchors.index(awaited) + 1 :], None
            if not awaited:
                walk.advance(cursor, new, resumed=resumed)
                walk.anchor = anchor_of(stored[-1]) if stored else None
                self._state.unfinished = walk if walk.pages > 1 or page.cursor is not None else None
            if page.cursor is None:
                if cursor is None:
                    self._doubt_the_only_page(page, walk)
                break
            cursor = page.cursor
            self._check_advance(cursor, used)
            if self._pages_left <= 0:
                return "lost" if awaited else "truncated"
        return "lost" if awaited else "complete"

    def _check_advance(self, cursor: Any, used: set[str]) -> None:
        key = json.dumps(cursor, sort_keys=True)
        if key in used or not self._config.arguments.cursor:
            self._state.unfinished = None
            what = "repeated the cursor" if key in used else "gave the cursor"
            raise SourceFailed(
                f"{self._config.tool} {what} {self._endpoint.clean_message(key)[:100]}, so paging cannot advance.",
                suggestion="Check that arguments.cursor is the name that the tool takes.",
            )
        used.add(key)

    def _doubt_the_only_page(self, page: Page, walk: Walk) -> None:
        full = self._config.arguments.limit and len(page.items) == self._config.limit
        if page.hint or (full and not page.declared_last):
            self._doubtful = True
            if page.hint or not walk.ascending:  # a mark could hide the pages that were never read
                walk.newest = walk.newest_at_first = None
            sign = f"has a value at {page.hint!r}" if page.hint else "is full"
            self.progress.note(
                "end",
                f"The only page {sign}, but no cursor is at {self._config.response.cursor!r}. "
                "If the source has more, correct response.cursor, or raise limit and sync with full.",
            )

    def _fetch(self, since: timestamps.Stamp | None, cursor: Any) -> Page:
        call = current_call()
        call.progress(self.progress.pages, None, f"{self._source.id}: {len(self.progress.outcomes):,} items")
        result = self._connection.call(self._config.call_arguments(since, cursor))
        page = read_page(result, self._config, self._endpoint.clean_message)
        if not self.progress.pages:
            # A mark that no longer holds must be gone before the first document changes.
            self._state.save(self._folder.owned)
        self.progress.pages += 1
        self._pages_left -= 1
        return page

    def _store(self, page: Page) -> list[Item]:
        rendered = [item for at, raw in enumerate(page.items, 1) if (item := self._render(at, raw))]
        with folder_lock(self._source.folder):
            outcomes = self._folder.store(rendered, self._state.announce)
        for item, outcome in zip(rendered, outcomes, strict=True):
            self.progress.add(item, *outcome)
        return rendered

    def _render(self, position: int, raw: Any) -> Item | None:
        item_id = None
        try:
            items.check_depth(raw)
            clean = self._endpoint.clean_data(raw)
            if clean is not raw and clean != raw:
                self.progress.note(
                    "secret", "Items held a credential of this source. It is masked in the files."
                )
            item_id = items.id_of(clean, self._config.item)
            return items.render(clean, self._config.item)
        except ValidationFailed as error:
            self.progress.skip(position, item_id, error.message)
            return None
