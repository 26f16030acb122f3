"""From the items of a page to their files, with the details of those that are new or changed."""

import time
from dataclasses import dataclass, field
from typing import Any

from kernel import ValidationFailed
from kernel.kit.writes import folder_lock
from kernel_loader.client.connection import Connection
from kernel_loader.client.pages import Page
from kernel_loader.mirror import items, timestamps
from kernel_loader.mirror.folder import Folder, file_names
from kernel_loader.mirror.items import Item
from kernel_loader.sources.config import Config
from kernel_loader.sync.cursor import Listed
from kernel_loader.sync.details import Details, digest_of, fetch_details
from kernel_loader.sync.report import SyncReport
from kernel_loader.sync.state import SyncState

_RECENT_SECONDS = 120
"""Some servers round times to the minute, so an item this fresh may change again and be listed just the same."""
_FAILURES_IN_A_ROW = 10


@dataclass
class _Received:
    position: int
    raw: Any = None
    id: str | None = None
    stamp: Any = None
    digest: str = ""
    fault: str | None = None
    details: Details = field(default_factory=Details)

    @property
    def key(self) -> str:
        return self.id or self.digest


class Writer:
    def __init__(
        self, config: Config, connection: Connection, folder: Folder, state: SyncState, report: SyncReport
    ) -> None:
        self._config, self._connection = config, connection
        self._folder, self._state, self._report = folder, state, report
        self._taken: dict[str, str] = {}
        """The hash of each item that this sync has dealt with."""
        self.must_retry = False
        """Whether the next sync should ask for some item's details again."""

    def begin(self) -> None:
        """Save the state first, so that an invalid mark is gone before any document changes."""
        self._state.save(self._folder.owned)

    def store(self, page: Page) -> list[Listed]:
        """Write what is new in the page. If the server fails meanwhile, the items that are whole are still written."""
        began = time.time()
        received = [self._examine(position, raw) for position, raw in enumerate(page.items, 1)]
        new = [each for each in received if self._taken.get(each.key) != each.digest]
        self._taken |= {each.key: each.digest for each in new}
        if self._config.details:
            new = [each for each in new if not self._is_unchanged(each)]
            wanted = [each for each in new if not each.fault]
            fetched = fetch_details(
                self._connection, self._config, [each.raw for each in wanted], self._report.tick
            )
            for each, details in zip(wanted, fetched, strict=True):
                each.details = details
        self._write([(each, item) for each in new if (item := self._render(each))], began)
        failures = [failure for each in new if (failure := each.details.failure)]
        self.must_retry |= bool(failures)
        hopeless = len(failures) >= _FAILURES_IN_A_ROW and not self._report.outcomes
        if failure := next((each for each in failures if each.retryable or hopeless), None):
            raise failure
        return [Listed(each.key, each.stamp) for each in received]

    def _examine(self, position: int, raw: Any) -> _Received:
        received = _Received(position)
        try:
            received.raw = self._cleaned(raw)
            received.digest = digest_of(received.raw)
            received.id = items.id_of(received.raw, self._config.item)
            received.stamp = items.stamp_of(received.raw, self._config.item)
        except ValidationFailed as error:
            received.fault, received.digest = error.message, received.digest or digest_of(raw)
        return received

    def _cleaned(self, value: Any) -> Any:
        items.check_depth(value)
        clean = self._connection.endpoint.clean_data(value)
        if clean is not value and clean != value:
            self._report.note("secret", "Items held a credential of this source. It is masked in the files.")
        return clean

    def _is_unchanged(self, received: _Received) -> bool:
        for name in file_names(received.id) if received.id else ():
            if self._state.listed.get(name) == received.digest and self._folder.is_as_written(name):
                self._report.pass_over(name)
                return True
        return False

    def _render(self, received: _Received) -> Item | None:
        details, fault = received.details, received.fault
        if details.failure:
            fault = f"{details.failure.message} The next sync tries it again."
        if not fault:
            try:
                return items.render(
                    received.raw, self._config.item, self._cleaned(details.values), details.gaps
                )
            except ValidationFailed as error:
                fault = error.message
        self._report.skip(received.position, received.id, fault)
        return None

    def _write(self, rendered: list[tuple[_Received, Item]], began: float) -> None:
        with folder_lock(self._folder.path):
            outcomes = self._folder.store([item for _, item in rendered], self._state.announce)
        for (received, item), (name, outcome) in zip(rendered, outcomes, strict=True):
            self._report.add(item, name, outcome)
            if not self._config.details:
                continue
            # If the same entries are missing twice, the server has no more to give.
            retry = item.falls_short and outcome != "unchanged"
            self.must_retry |= retry
            has_time = timestamps.position(received.stamp) is not None
            if has_time and not retry and not timestamps.is_after(received.stamp, began - _RECENT_SECONDS):
                self._state.listed[name] = received.digest
            else:
                self._state.listed.pop(name, None)
