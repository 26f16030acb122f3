"""Answer a plain `tools/call` without the SDK, whose checks and hand-overs cost more than most tools do.

The SDK stays the judge of the protocol. A call takes the shortcut only once the SDK has accepted a request that was
wrapped in the very same way. Every other message goes to the SDK, and so does every call once a tracer is set up,
since the SDK makes the spans.
"""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import pydantic_core
from mcp_types import INTERNAL_ERROR, SERVER_INFO_META_KEY
from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from opentelemetry import trace

from kernel.errors import as_refusal
from kernel.pipeline.replies import Reply
from kernel.transport.server import Request, client_name, content_block

_RESERVED = "io.modelcontextprotocol/"
_MESSAGE_KEYS = {"jsonrpc", "id", "method", "params"}
_PARAMS_KEYS = {"name", "arguments", "_meta"}
_MOST_REMEMBERED, _LONGEST_ENVELOPE = 1000, 4096


class _Peer(NamedTuple):
    client: str
    in_each_result: Mapping[str, Any]


@dataclass(frozen=True)
class ToolCall:
    id: str | int
    name: str
    arguments: Mapping[str, Any]
    progress_token: str | int | None
    peer: _Peer

    def response(self, reply: Reply) -> bytes:
        try:
            return pydantic_core.to_json({"jsonrpc": "2.0", "id": self.id, "result": self._result(reply)})
        except (ValueError, TypeError, AttributeError) as error:  # a pack's `Media` may hold anything
            return self.failure(error)

    def failure(self, error: Exception) -> bytes:
        details = {"code": INTERNAL_ERROR, "message": str(as_refusal(error, self.name))}
        return pydantic_core.to_json({"jsonrpc": "2.0", "id": self.id, "error": details})

    def _result(self, reply: Reply) -> dict[str, Any]:
        content = [
            {"type": "text", "text": part}
            if isinstance(part, str)
            else content_block(part).model_dump(mode="json", by_alias=True, exclude_none=True)
            for part in reply.parts
        ]
        return {"content": content, "isError": bool(reply.error), **self.peer.in_each_result}

    def progress(self, done: float, total: float | None, message: str | None) -> bytes:
        params = {"progressToken": self.progress_token, "progress": done, "total": total, "message": message}
        params = {key: value for key, value in params.items() if value is not None}
        return pydantic_core.to_json({"jsonrpc": "2.0", "method": "notifications/progress", "params": params})


def parse(data: bytes) -> dict[str, Any]:
    """The message, or nothing if it is no JSON object. The SDK then says what is wrong."""
    try:
        message = pydantic_core.from_json(data)
    except ValueError:
        return {}
    return message if isinstance(message, dict) else {}


def cancelled_id(message: Mapping[str, Any]) -> str | None:
    """The id of the request that a message cancels, if it is such a message."""
    is_cancel = message.get("method") == "notifications/cancelled" and isinstance(message.get("params"), dict)
    return str(message["params"].get("requestId")) if is_cancel else None


class Shortcut:
    """A `wrapping` is whatever the transport adds to a message that the SDK looks at, such as some headers."""

    def __init__(self, server_info: Mapping[str, Any]) -> None:
        self._stateless_result = {"resultType": "complete", "_meta": {SERVER_INFO_META_KEY: server_info}}
        self._accepted: dict[Hashable, _Peer] = {}

    def learn(self, request: Request, wrapping: Hashable = None) -> None:
        """Take note of a request that the SDK has accepted."""
        envelope = _envelope((request.params or {}).get("_meta") or {})
        if len(self._accepted) >= _MOST_REMEMBERED:
            self.forget()
        if len(envelope) <= _LONGEST_ENVELOPE:
            is_stateless = request.protocol_version in MODERN_PROTOCOL_VERSIONS
            peer = _Peer(client_name(request), self._stateless_result if is_stateless else {})
            self._accepted[wrapping, envelope] = peer

    def forget(self) -> None:
        self._accepted.clear()

    def take(self, message: Mapping[str, Any], wrapping: Hashable = None) -> ToolCall | None:
        """The call in a message, or None if the message is for the SDK."""
        if message.keys() != _MESSAGE_KEYS or _is_traced():
            return None
        if (message["jsonrpc"], message["method"]) != ("2.0", "tools/call"):
            return None
        params = message["params"]
        if not (isinstance(params, dict) and params.keys() <= _PARAMS_KEYS):
            return None
        name, arguments, meta = params.get("name"), params.get("arguments", {}), params.get("_meta", {})
        if not (isinstance(name, str) and isinstance(arguments, dict) and isinstance(meta, dict)):
            return None
        if not {type(message["id"]), type(meta.get("progressToken", 0))} <= {str, int}:
            return None
        peer = self._accepted.get((wrapping, _envelope(meta)))
        return peer and ToolCall(message["id"], name, arguments, meta.get("progressToken"), peer)


def _is_traced() -> bool:
    return not isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider | trace.NoOpTracerProvider)


def _envelope(meta: Mapping[str, Any]) -> bytes:
    """The protocol's own keys in `_meta`: from 2026-07-28 on, its version and who the client is."""
    return pydantic_core.to_json({key: value for key, value in meta.items() if key.startswith(_RESERVED)})
