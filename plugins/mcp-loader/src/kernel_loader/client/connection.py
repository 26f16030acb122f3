"""One MCP connection for code that is not async: bounded in time, size, rate and tries. Threads may share it."""

import logging
import threading
import time
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack, closing, contextmanager
from importlib.metadata import version
from typing import Any

import anyio
from anyio.from_thread import BlockingPortal, start_blocking_portal
from mcp import Client, MCPError
from mcp_types import Implementation, ListToolsResult, Tool

from kernel import current_call
from kernel_loader.client.failures import SourceFailed, tool_failure
from kernel_loader.client.http import EXCHANGE, Exchange, HttpServer
from kernel_loader.client.pages import read_payload
from kernel_loader.client.stdio import StdioServer
from kernel_loader.sources.config import Config, ToolCall
from kernel_loader.sources.endpoint import Endpoint

MAX_PAUSE_SECONDS = 60
_FIRST_PAUSE_SECONDS = 0.5
_RATE_LIMIT_FACTOR = 4
"""After a rate limit that names no pause, wait this many times the usual pause."""
_MAX_TOOL_PAGES = 100


class _Session:
    """One connection, from its handshake until it is closed or lost."""

    def __init__(self, portal: BlockingPortal, endpoint: Endpoint) -> None:
        self.server = StdioServer(endpoint) if endpoint.command else HttpServer(endpoint)
        self.opening = Exchange()
        self.client: Future[Client] = Future()
        self.task = portal.start_task_soon(self._hold_open)

    async def _hold_open(self) -> None:
        EXCHANGE.set(self.opening)
        me = Implementation(name="kernel-mcp-loader", version=version("mcp-kernel-mcp-loader"))
        async with Client(
            self.server.open(), client_info=me, validate_tool_results=False, cache=None
        ) as client:
            self.client.set_result(client)
            await anyio.sleep_forever()


class Connection:
    """Connects at the first call, and again after a temporary failure."""

    def __init__(self, portal: BlockingPortal, endpoint: Endpoint, config: Config) -> None:
        self._portal, self.endpoint, self._config = portal, endpoint, config
        self._lock = threading.Lock()
        self._session: _Session | None = None
        self._next_call = 0.0
        self._closed: Future[None] = Future()

    def fetch(self, call: ToolCall, arguments: dict[str, Any]) -> Any:
        """The JSON of the tool's reply, or `SourceFailed` when the tries are used up."""
        tries = 0
        while True:
            tries += 1
            self._wait_for_turn()
            try:
                result = self._ask(call.tool, lambda client: client.call_tool(call.tool, arguments))
                return read_payload(result, call, self.endpoint.clean_message)
            except SourceFailed as failure:
                pause = min(_FIRST_PAUSE_SECONDS * 2 ** (tries - 1), 8)
                if failure.pause is not None:
                    pause = max(failure.pause, pause) if failure.pause else pause * _RATE_LIMIT_FACTOR
                if not failure.retryable or tries > self._config.retries or pause > MAX_PAUSE_SECONDS:
                    failure.message += f" It was tried {tries} times." if tries > 1 else ""
                    raise
            with self._lock:  # the other threads wait too
                self._next_call = max(self._next_call, time.monotonic() + pause)

    def tools(self) -> list[Tool]:
        async def every_page(client: Client) -> list[ListToolsResult]:
            pages = [await client.list_tools()]
            while pages[-1].next_cursor and len(pages) < _MAX_TOOL_PAGES:
                pages.append(await client.list_tools(cursor=pages[-1].next_cursor))
            return pages

        pages = self._ask("list", every_page)
        if pages[-1].next_cursor:
            raise SourceFailed(
                f"The server's list of tools has over {_MAX_TOOL_PAGES} pages.",
                suggestion="Write the source by hand: a sync does not need that list.",
            )
        return [tool for page in pages for tool in page.tools]

    def close(self) -> None:
        """Calls that other threads are making end too."""
        with self._lock:
            if not self._closed.done():
                self._closed.set_result(None)
            if self._session:
                self._session.task.cancel()

    def _wait_for_turn(self) -> None:
        rate = self._config.calls_per_minute
        while not self._closed.done():
            with self._lock:
                now = time.monotonic()
                if (left := self._next_call - now) <= 0:
                    self._next_call = now + (60 / rate if rate else 0)
                    return
            _wait_for([self._closed], left)

    def _ask(self, tool: str, request: Callable[[Client], Awaitable[Any]]) -> Any:
        with self._lock:
            if self._closed.done():
                raise SourceFailed("The sync was stopped.")
            if self._session is None or self._session.task.done():
                self._session = _Session(self._portal, self.endpoint)
            session = self._session
        client, exchange = self._outcome(session.client, session, session.opening, tool), Exchange()

        async def send() -> Any:
            EXCHANGE.set(exchange)
            return await request(client)

        answer = self._portal.start_task_soon(send)
        try:
            return self._outcome(answer, session, exchange, tool)
        finally:
            answer.cancel()

    def _outcome(self, wanted: Future[Any], session: _Session, exchange: Exchange, tool: str) -> Any:
        if not _wait_for([wanted, session.task], self._config.timeout):
            session.task.cancel()
            raise SourceFailed(
                f"The server did not answer within {self._config.timeout:g} s.{session.server.last_output()}",
                suggestion="Sync again, or raise timeout or lower limit in the source.",
                retryable=True,
            )
        if wanted.done() and wanted.exception() is None:
            return wanted.result()
        if session.task.cancelled():  # by another thread, whose call failed
            raise SourceFailed("The connection was lost.", suggestion="Sync again.", retryable=True)
        error = (wanted if wanted.done() else session.task).exception()
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        said = error.message if isinstance(error, MCPError) else type(error).__name__
        said = said.partition(" [type=")[0]  # the rest quotes fragments that are too short to mask
        said = " ".join(self.endpoint.clean_message(said).split())[:500].rstrip(".")
        failure = session.server.explain(error, said, exchange)
        if failure and failure.pause is None:
            session.task.cancel()
        if failure or session.client.done():
            raise failure or tool_failure(tool, said)
        raise SourceFailed(
            f"The server did not answer as an MCP server: {said}.{session.server.last_output()}",
            suggestion="Check the source's url or command.",
        )


@contextmanager
def connect(endpoint: Endpoint, config: Config) -> Iterator[Connection]:
    # The filter outlasts the portal, which ends the session as it closes.
    with ExitStack() as filters, start_blocking_portal() as portal:
        thread = portal.call(threading.get_ident)

        def is_from_elsewhere(record: logging.LogRecord) -> bool:
            return record.thread != thread

        # Drop what the client libraries log for this connection. They quote addresses, which may hold a secret.
        for logger in map(logging.getLogger, ("httpx2", "mcp.client.streamable_http")):
            logger.addFilter(is_from_elsewhere)
            filters.callback(logger.removeFilter, is_from_elsewhere)
        with closing(Connection(portal, endpoint, config)) as connection:
            yield connection


def _wait_for(futures: list[Future[Any]], seconds: float) -> bool:
    """Whether one of them ended in time. Raises if the call is cancelled meanwhile."""
    call, deadline = current_call(), time.monotonic() + seconds
    while (left := deadline - time.monotonic()) > 0:
        if wait(futures, min(left, 0.1), FIRST_COMPLETED).done:
            return True
        call.sleep(0)
    return False
