"""A reply's bytes on their way to the SDK: counted, and fixed where its JSON parser would refuse them.

The SDK reads a reply whole and has no limit, and 1 MB of gzip unpacks to 1,029 MB. So its response is wrapped.
"""

import re
from collections.abc import AsyncIterator

import httpx2

from kernel_loader.client.failures import SourceFailed

MAX_REPLY_BYTES = 64 * 1024 * 1024
MAX_REPLY_VALUES = 3_000_000
_ESCAPE = re.compile(rb"\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w|(\\ud[89a-f]\w\w)", re.IGNORECASE)


class ResponseStream(httpx2.AsyncByteStream):
    """Takes the place of `response`'s stream."""

    def __init__(self, response: httpx2.Response) -> None:
        # Decompressed here, so that the bytes which are counted are the bytes which are held.
        self._inner = httpx2.Response(response.status_code, headers=response.headers, stream=response.stream)
        response.headers.pop("content-encoding", None)
        response.stream = self
        self.too_large = False

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size, values, line = 0, 0, bytearray()
        async for chunk in self._inner.aiter_bytes():
            size += len(chunk)
            values += count_values(chunk)
            if size > MAX_REPLY_BYTES or values > MAX_REPLY_VALUES:
                self.too_large = True
                raise httpx2.ReadError("The reply is too large.")
            # No JSON string spans a line end, so cutting there splits no escape.
            if end := max(chunk.rfind(b"\n"), chunk.rfind(b"\r")) + 1:
                yield without_half_characters(bytes(line) + chunk[:end])
                line.clear()
            line += chunk[end:]
        yield without_half_characters(bytes(line))

    async def aclose(self) -> None:
        await self._inner.aclose()


def count_values(data: bytes) -> int:
    """About how many values JSON holds. Once parsed, a short one takes 30 times its bytes."""
    return sum(map(data.count, b",[{"))


def too_large() -> SourceFailed:
    return SourceFailed(
        f"The reply is over {MAX_REPLY_BYTES:,} bytes or {MAX_REPLY_VALUES:,} values.",
        suggestion="Lower limit in the source.",
    )


def without_half_characters(data: bytes) -> bytes:
    """A JavaScript server that shortens a text may leave half an emoji, which would cost the whole page."""
    return _ESCAPE.sub(lambda found: rb"\ufffd" if found[1] else found[0], data)
