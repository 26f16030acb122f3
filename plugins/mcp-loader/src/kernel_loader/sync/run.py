"""One sync of one source: walk its pages, write each as it comes, and move the mark only after the last."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from kernel import Busy, KernelError
from kernel.kit.dates import format_time
from kernel.kit.files import inside, storage_errors
from kernel.kit.paging import without_unset
from kernel.kit.text import listed
from kernel.kit.writes import folder_lock
from kernel_loader.client.connection import Connection, connect
from kernel_loader.client.failures import SourceFailed
from kernel_loader.mirror.folder import Folder
from kernel_loader.sources.catalog import Source
from kernel_loader.sources.endpoint import Endpoint, resolve, shown_url
from kernel_loader.sync.listing import Listing
from kernel_loader.sync.report import MAX_LISTED, SyncReport
from kernel_loader.sync.state import OWN_FOLDER, SyncState
from kernel_loader.sync.writer import Writer

MAX_WAIT_SECONDS = 30
_CONVERTED = (
    "The rich text in {} is now markdown. `kernel undo` brings it back. "
    "To keep it as the server spells it, set item.format: text."
)


def sync(source: Source, *, full: bool = False, prune: bool = False) -> dict[str, Any]:
    """The report. A failure is raised, and says what was written before it."""
    endpoint = resolve(source)
    with _sync_lock(source), connect(endpoint, source.config) as connection:
        run = _Run(source, endpoint, connection)
        try:
            run.read(full=full, prune=prune)
        except BaseException as error:
            with suppress(KernelError):  # report the first failure, not this one
                run.save()
            if isinstance(error, SourceFailed):
                error.message = f"Syncing {source.id} from {shown_url(source)} stopped. {error.message}"
            if isinstance(error, KernelError) and run.progress.outcomes:
                error.details["before_failure"] = {"pages": run.progress.pages, **run.progress.counts()}
            raise
        run.save()
        return run.report()


@contextmanager
def _sync_lock(source: Source) -> Iterator[None]:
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
        self.progress = SyncReport(source.id)
        self._state = state = SyncState(source, endpoint)
        self._folder = Folder(source.folder, state.files, state.planned())
        state.files = {}
        if state.inherited:
            self._folder.adopt()
        if self._folder.missing and not state.reset_reason:
            state.forget(f"{self._folder.missing:,} of the mirrored files had gone")
        if state.reset_reason:
            self.progress.note("reset", f"Reading from the start, as {state.reset_reason}.")
        writer = Writer(source.config, connection, self._folder, state, self.progress)
        self._listing = Listing(source.config, connection, writer, state, self.progress)
        self._pruned: list[str] | None = None

    def read(self, *, full: bool, prune: bool) -> None:
        listing = self._listing
        if full:
            self._state.listed = {}

        def prunes() -> bool:
            return prune or (self._config.prune and listing.since is None)

        listing.read(full=full or prune, would_delete=lambda: prunes() and bool(self._absent()))
        if prunes():
            self._prune()

    def _absent(self) -> list[str]:
        return sorted(self._folder.owned.keys() - self.progress.outcomes.keys())

    def _prune(self) -> None:
        listing = self._listing
        is_partial = listing.cut_short or listing.resumed
        reasons = {
            "the source was not read from first page to last in this sync": is_partial,
            "the source may have more items": self._state.doubt,
            "some items could not be written": self.progress.skipped_count,
            "the source gave no items at all": not self.progress.outcomes,
        }
        if reason := next((text for text, holds in reasons.items() if holds), None):
            self.progress.note("prune", f"Nothing was pruned, as {reason}.")
            return
        self._pruned = self._absent()
        self._folder.remove(self._pruned)

    def save(self) -> None:
        if self.progress.pages:
            self._state.save(self._folder.owned)

    def report(self) -> dict[str, Any]:
        progress, counts = self.progress, self.progress.counts()
        since = self._listing.since
        for names, message in (
            (self._folder.edited, "Edits by hand were replaced in {}. `kernel undo` brings them back."),
            (self._folder.foreign, "No sync wrote {}, so the item with that id got a file of its own."),
            (self._folder.converted, _CONVERTED),
        ):
            if names:
                progress.note(message, message.format(listed(names, 5)))
        warnings = [*self._source.warnings, *progress.warnings(self._config, whole=since is None)]
        metadata = {
            "url": shown_url(self._source),
            "tool": self._config.tool,
            "since": since,
            "truncated": self._listing.cut_short or bool(self._state.doubt),
            "itemCount": len(progress.outcomes),
            "pages": progress.pages,
        }
        optional = {
            "pruned": None if self._pruned is None else len(self._pruned),
            "prunedFiles": (self._pruned or [])[:MAX_LISTED],
            "revision": self._state.mark,
            "skipped": progress.skipped,
            "warnings": warnings,
        }
        return {
            "source": self._source.id,
            "localPath": str(self._source.folder),
            "changed": bool(counts["added"] or counts["updated"] or self._pruned),
            **counts,
            **without_unset(optional),
            "metadata": metadata,
            "fetchedAt": format_time(),
        }
