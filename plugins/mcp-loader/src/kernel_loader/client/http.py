"""A server at an address, over Streamable HTTP."""

import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import httpx2
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError

from kernel.kit.dates import parse_time
from kernel_loader.client.failures import SourceFailed, rate_limited
from kernel_loader.client.response_stream import ResponseStream, too_large
from kernel_loader.sources.endpoint import Endpoint

_ADVICE = {
    401: "Check the token in the source's headers.",
    403: "Check what the token in the source's headers may read.",
    404: "Check the path of the url.",
    405: "Check that the url is a Streamable HTTP endpoint; the older SSE transport is not supported.",
}


@dataclass
class Exchange:
    """The HTTP response to one request, which the SDK hides. It tells a bad token from a busy server."""

    status: int = 0
    retry_after: float = 0
    reply: ResponseStream | None = None


EXCHANGE: ContextVar[Exchange] = ContextVar("exchange")
"""The running request's exchange. The SDK sends each request in its caller's context."""


class HttpServer:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint

    @asynccontextmanager
    async def open(self) -> AsyncIterator[Any]:
        headers = httpx2.Headers({"Accept-Encoding": "gzip"})
        headers.update(self._endpoint.headers)
        async with (
            httpx2.AsyncClient(
                headers=headers, timeout=None, event_hooks={"response": [_record_response]}
            ) as http,
            streamable_http_client(
                self._endpoint.url, http_client=http, max_sse_event_size=None, keep_open_on_network_error=True
            ) as streams,
        ):
            yield streams

    def last_output(self) -> str:
        return ""

    def explain(self, error: BaseException | None, said: str, exchange: Exchange) -> SourceFailed | None:
        """None if the transport is not at fault."""
        status = exchange.status
        if exchange.reply and exchange.reply.too_large:
            return too_large()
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
        if status == 429 or (status >= 400 and exchange.retry_after):
            pause = f" and asks for a pause of {exchange.retry_after:g} s" if exchange.retry_after else ""
            return rate_limited(f"The server answered HTTP {status}{pause}: {said}.", exchange.retry_after)
        message = f"The server answered HTTP {status}: {said}."
        if status == 408 or status >= 500:
            return SourceFailed(message, suggestion="Sync again later.", retryable=True)
        return SourceFailed(message, suggestion=_ADVICE[status]) if status in _ADVICE else None


async def _record_response(response: httpx2.Response) -> None:
    stream = ResponseStream(response)
    if response.request.method == "POST" and (exchange := EXCHANGE.get(None)):
        exchange.retry_after = _seconds_to_wait(response.headers.get("retry-after", ""))
        exchange.status, exchange.reply = response.status_code, stream


def _seconds_to_wait(retry_after: str) -> int:
    """The header holds either a number of seconds or a date."""
    if retry_after.isdecimal():
        return int(retry_after[:9])
    moment = parse_time(retry_after)
    return max(round(moment.timestamp() - time.time()), 0) if moment else 0
