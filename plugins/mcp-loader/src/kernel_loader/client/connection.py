"""One MCP connection over Streamable HTTP, for code that is not async: bounded in time, size and tries."""

import logging
import threading
import time
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack, contextmanager
from importlib.metadata import version
from typing import Any

import anyio
import httpx2
from anyio.from_thread import BlockingPortal, start_blocking_portal
from mcp import Client, MCPError
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError
from mcp_types import CallToolResult, Implementation

from kernel import KernelError, current_call
from kernel_loader.client.pages import SourceFailed
from kernel_loader.client.response_stream import MAX_REPLY_BYTES, ResponseStream
from kernel_loader.sources.config import Config
from kernel_loader.sources.endpoint import Endpoint

MAX_PAUSE_SECONDS = 60
_FIRST_PAUSE_SECONDS = 0.5
_ADVICE = {
    401: "Check the token in the source's headers.",
    403: "Check what the token in the source's headers may read.",
    404: "Check the path of the url.",
    405: "Check that the url is a Streamable HTTP endpoint; the older SSE transport is not spoken.",
}


class Connection:
    """Connects at the first call, and again after a failure that may pass."""

    def __init__(self, portal: BlockingPortal, endpoint: Endpoint, config: Config) -> None:
        self._portal, self._endpoint, self._config = portal, endpoint, config
        self._session: Future[None] | None = None
        self._client: Future[Client] = Future()
        # The SDK does not pass on the HTTP status, which is what tells a bad token from a busy server.
        self._status = 0
        self._retry_after = 0.0
        self._reply: ResponseStream | None = None

    def call(self, arguments: dict[str, Any]) -> CallToolResult:
        """The tool's result, or `SourceFailed` when the tries are used up."""
        tries = 0
        while True:
            tries += 1
            try:
                return self._try(arguments)
            except SourceFailed as failure:
                self.close()
                pause = max(self._retry_after, min(_FIRST_PAUSE_SECONDS * 2 ** (tries - 1), 8))
                if not failure.retryable or tries > self._config.retries or pause > MAX_PAUSE_SECONDS:
                    failure.message += f" It was tried {tries} times." if tries > 1 else ""
                    raise
            _wait_for([Future()], pause)

    def close(self) -> None:
        if self._session:
            self._session.cancel()
        self._session = None

    def _try(self, arguments: dict[str, Any]) -> CallToolResult:
        self._status, self._retry_after, self._reply = 0, 0, None
        if self._session is None:
            self._client = Future()
            self._session = self._portal.start_task_soon(self._hold_open, self._client)
        client = self._outcome(self._client, self._session)
        answer = self._portal.start_task_soon(client.call_tool, self._config.tool, arguments)
        try:
            result: CallToolResult = self._outcome(answer, self._session)
            return result
        finally:
            answer.cancel()

    def _outcome(self, wanted: Future[Any], session: Future[None]) -> Any:
        if not _wait_for([wanted, session], self._config.timeout):
            raise SourceFailed(
                f"The server did not answer within {self._config.timeout:g} s.",
                suggestion="Sync again, or raise timeout or lower limit in the source.",
                retryable=True,
            )
        error = (wanted if wanted.done() else session).exception()
        if wanted.done() and error is None:
            return wanted.result()
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        raise self._explain(error)

    async def _hold_open(self, ready: Future[Client]) -> None:
        headers = httpx2.Headers({"Accept-Encoding": "gzip"})
        headers.update(self._endpoint.headers)
        hooks = {"response": [self._note]}
        me = Implementation(name="kernel-mcp-loader", version=version("mcp-kernel-mcp-loader"))
        async with httpx2.AsyncClient(headers=headers, timeout=None, event_hooks=hooks) as http:
            transport = streamable_http_client(
                self._endpoint.url, http_client=http, max_sse_event_size=None, keep_open_on_network_error=True
            )
            async with Client(transport, client_info=me, validate_tool_results=False, cache=None) as client:
                ready.set_result(client)
                await anyio.sleep_forever()

    async def _note(self, response: httpx2.Response) -> None:
        stream = ResponseStream(response)
        if response.request.method == "POST":
            asked = response.headers.get("retry-after", "")
            self._retry_after = int(asked[:9]) if asked.isdecimal() else 0
            self._status, self._reply = response.status_code, stream

    def _explain(self, error: BaseException | None) -> KernelError:
        status = self._status
        said = error.message if isinstance(error, MCPError) else type(error).__name__
        said = said.partition(" [type=")[0]  # pydantic goes on to quote scraps, too short to be masked
        said = " ".join(self._endpoint.clean_message(said).split())[:500].rstrip(".")
        if self._reply and self._reply.too_large:
            return SourceFailed(
                f"The reply is over {MAX_REPLY_BYTES:,} bytes.", suggestion="Lower limit in the source."
            )
        if isinstance(error, ConnectionClosedError | SessionNotFoundError | httpx2.TransportError):
            cause = error.__cause__ or error
            # Only these two are sure not to quote a header.
            if isinstance(cause, httpx2.ConnectError | httpx2.ProxyError):
                said = self._endpoint.clean_message(str(cause)).rstrip(".") or said
            return SourceFailed(
                f"The connection failed: {said}.",
                suggestion="Check that the server is running at the source's url, and sync again.",
                retryable="CERTIFICATE" not in said,
            )
        if 300 <= status < 400:
            return SourceFailed(
                f"The server redirects elsewhere (HTTP {status}), and the headers are not sent on.",
                suggestion="If you trust the new address, make it the source's url.",
            )
        if status in (408, 429) or status >= 500:
            pause = f" and asks for a pause of {self._retry_after:g} s" if self._retry_after else ""
            message = f"The server answered HTTP {status}{pause}: {said}."
            return SourceFailed(message, suggestion="Sync again later.", retryable=True)
        if status in _ADVICE:
            return SourceFailed(f"The server answered HTTP {status}: {said}.", suggestion=_ADVICE[status])
        return SourceFailed(
            f"The call of {self._config.tool} failed: {said}.",
            suggestion="Check the source's url, tool and arguments.",
        )


@contextmanager
def connect(endpoint: Endpoint, config: Config) -> Iterator[Connection]:
    # The filter outlasts the portal, which ends the session as it closes.
    with ExitStack() as filters, start_blocking_portal() as portal:
        filters.enter_context(_unlogged(portal.call(threading.get_ident)))
        connection = Connection(portal, endpoint, config)
        try:
            yield connection
        finally:
            connection.close()


@contextmanager
def _unlogged(thread: int) -> Iterator[None]:
    """Drop what the client libraries log on one thread. They quote addresses, which may hold a secret."""

    def is_from_elsewhere(record: logging.LogRecord) -> bool:
        return record.thread != thread

    loggers = [logging.getLogger(name) for name in ("httpx2", "mcp.client.streamable_http")]
    for logger in loggers:
        logger.addFilter(is_from_elsewhere)
    try:
        yield
    finally:
        for logger in loggers:
            logger.removeFilter(is_from_elsewhere)


def _wait_for(futures: list[Future[Any]], seconds: float) -> bool:
    """Whether one of them ended in time. Raises if the call is cancelled meanwhile."""
    call, deadline = current_call(), time.monotonic() + seconds
    while (left := deadline - time.monotonic()) > 0:
        if wait(futures, min(left, 0.1), FIRST_COMPLETED).done:
            return True
        if call.cancelled:
            call.progress(0)
    return False
