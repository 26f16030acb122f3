"""The further calls for new and changed items, a few at a time."""

import contextvars
import hashlib
import json
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, field
from typing import Any

from kernel import current_call
from kernel_loader.client.connection import Connection
from kernel_loader.client.failures import SourceFailed
from kernel_loader.client.pages import is_truncated, read_page, wrong_shape
from kernel_loader.sources import json_path
from kernel_loader.sources.config import Config, Detail
from kernel_loader.sync.cursor import Listed
from kernel_loader.sync.paging import Pager


@dataclass
class Details:
    values: dict[str, Any] = field(default_factory=dict)
    gaps: list[str] = field(default_factory=list)
    failure: SourceFailed | None = None


def digest_of(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def fetch_details(
    connection: Connection, config: Config, items: list[Any], tick: Callable[[int], None]
) -> list[Details]:
    """The details of each item. After a failure of the server itself, the remaining items fail the same way."""
    fatal: list[SourceFailed] = []

    def fetch(item: Any) -> Details:
        details = Details(failure=next(iter(fatal), None))
        try:
            for name, detail in config.details.items():
                if not details.failure and _is_wanted(detail, item):
                    details.values[name], gap = _fetch(connection, config, detail, item)
                    details.gaps += [f"{name}: {gap.rstrip('.')}"] if gap else []
        except SourceFailed as failure:
            details.failure = failure
            if failure.retryable:
                fatal.append(failure)
        return details

    with ThreadPoolExecutor(config.concurrency) as pool:
        try:
            futures = [pool.submit(contextvars.copy_context().run, fetch, item) for item in items]
            for done, _ in enumerate(as_completed(futures), 1):
                tick(done)
            return [future.result() for future in futures]
        except BaseException:  # such as Ctrl-C, which the pool would wait out
            connection.close()
            raise


def _is_wanted(detail: Detail, item: Any) -> bool:
    return not detail.only_if or bool(json_path.read(item, detail.only_if))


def _fetch(connection: Connection, config: Config, detail: Detail, item: Any) -> tuple[Any, str | None]:
    """The reply's value, with all its pages if it is a list, and the reason if it may be incomplete."""
    clean, path = connection.endpoint.clean_message, detail.id or config.item.id
    if (key := json_path.read(item, path)) is None:
        raise SourceFailed(f"It has no value at {path!r} to give to {detail.tool}.")
    pager, entries = Pager(detail, config, clean), []
    for _ in range(config.max_pages):
        current_call().sleep(0)
        payload = connection.fetch(detail, detail.call_arguments(id=key, cursor=pager.cursor))
        found = payload if isinstance(payload, list) else json_path.read(payload, detail.response.items)
        if not (isinstance(found, list) or detail.arguments.cursor):
            gap = "the server cut it short" if is_truncated(payload, detail) else None
            if detail.takes_whole_reply:
                return payload, gap
            if not json_path.has(payload, detail.response.items):
                raise wrong_shape(payload, detail, clean)
            return found, gap
        page = read_page(payload, detail, clean)
        listed = [Listed(digest_of(entry)) for entry in page.items]
        entries += [entry for entry, each in zip(page.items, listed, strict=True) if each.id not in pager.ids]
        if not pager.advance(page, listed):
            return entries, pager.doubt
    return entries, f"it has more than maxPages ({config.max_pages:,}) pages"
