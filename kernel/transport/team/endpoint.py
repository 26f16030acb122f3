"""`/mcp`, once the token is checked: who is calling, in which session, and whether the shortcut will do."""

import asyncio
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from functools import partial
from typing import Any

from mcp.server.transport_security import RequestBodyLimitMiddleware
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from kernel.errors import Busy
from kernel.pipeline.calls import Caller
from kernel.pipeline.host import Host
from kernel.pipeline.replies import Reply, refusal
from kernel.transport.routes import MAX_REQUEST_BYTES
from kernel.transport.server import CallBridge, McpAdapter, Report, Request, Work
from kernel.transport.shortcut import Shortcut, ToolCall, cancelled_id, parse
from kernel.transport.team import sessions
from kernel.transport.team.calls import log

_Event = bytes | Future[Reply] | None
"""A notification, the finished call, or the news that the client has gone."""
_PING_SECONDS = 15
_CHECKED_HEADERS = frozenset(
    {b"host", b"origin", b"accept", b"content-type", b"mcp-protocol-version", b"mcp-method", b"mcp-name"}
)
_STREAM_HEADERS = [
    (b"content-type", b"text/event-stream"),
    (b"cache-control", b"no-cache, no-transform"),
    (b"x-accel-buffering", b"no"),
]


class TeamAdapter(McpAdapter):
    """With `cancellations`, any process may get a session's next request. Without, the SDK keeps the sessions."""

    def __init__(self, host: Host, needs_token: bool, cancellations: sessions.Cancellations | None) -> None:
        super().__init__(host)
        self.stopping, self.needs_token, self.cancellations = False, needs_token, cancellations
        self.shortcut = Shortcut(self.server.server_info_stamp)
        self.on_accepted = self._learn

    def identify(self, request: Request | None) -> Caller | None:
        return self.caller_in(_scope(request))

    def caller_in(self, scope: Scope) -> Caller | None:
        # Each request's own token counts, not the one that opened the session.
        return scope["user"].access_token.caller if self.needs_token else None

    def bridge(self, request: Request | None, report: Report | None) -> CallBridge:
        return self.join_session(
            super().bridge(request, report), _scope(request), request and request.request_id
        )

    def join_session(self, bridge: CallBridge, scope: Scope, request_id: object) -> CallBridge:
        if self.cancellations and (session_id := _session_id(scope)):
            bridge.client = bridge.client or sessions.client_in(session_id)
            self.cancellations.watch(bridge, session_id, request_id)
        return bridge

    def start(self, work: Work, bridge: CallBridge, tool: str = "") -> Future[Reply]:
        if not self.stopping:
            return super().start(work, bridge, tool)
        stopping = Busy("The server is stopping.", suggestion="Call again once it is back.")
        log(who=self.host.caller(bridge.caller).name, outcome=stopping.code)
        refused: Future[Reply] = Future()
        refused.set_result(refusal(stopping, self.host.budget()))
        return refused

    def _learn(self, request: Request) -> None:
        # A session that the SDK keeps may end at any time, and only the SDK would know.
        if request.method == "tools/call" and (self.cancellations or not _session_id(_scope(request))):
            self.shortcut.learn(request, _wrapping(_scope(request), request.params))


class Endpoint:
    """ASGI middleware, between the check of the token and the SDK."""

    def __init__(self, app: ASGIApp, adapter: TeamAdapter, is_much_busier: Callable[[], bool]) -> None:
        self._app, self._adapter, self._is_much_busier = app, adapter, is_much_busier
        self._with_whole_body = RequestBodyLimitMiddleware(self._post, MAX_REQUEST_BYTES)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_post = scope["type"] == "http" and (scope["method"], scope["path"]) == ("POST", "/mcp")
        if is_post and (not self._adapter.needs_token or scope["user"].is_authenticated):
            await self._with_whole_body(scope, receive, send)
        else:
            await self._app(scope, receive, send)

    async def _post(self, scope: Scope, receive: Receive, send: Send) -> None:
        unread = [await receive()]
        message = {} if unread[0].get("more_body") else parse(unread[0].get("body", b""))
        if call := self._adapter.shortcut.take(message, _wrapping(scope, message.get("params"))):
            await self._answer(call, scope, receive, send)
            return

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        async def keep_session(sent: Message) -> None:
            if sent["type"] == "http.response.start" and sent["status"] < 300:
                self._keep_session(message, scope, sent)
            await send(sent)

        await self._app(scope, replay, keep_session)

    def _keep_session(self, message: dict[str, Any], scope: Scope, response: Message) -> None:
        if not (cancellations := self._adapter.cancellations):
            return
        if message.get("method") == "initialize":
            MutableHeaders(scope=response)[sessions.HEADER] = sessions.new_id(_client_name(message))
        elif (request_id := cancelled_id(message)) is not None and (session_id := _session_id(scope)):
            cancellations.post(self._adapter.caller_in(scope), session_id, request_id)

    async def _answer(self, call: ToolCall, scope: Scope, receive: Receive, send: Send) -> None:
        adapter, loop = self._adapter, asyncio.get_running_loop()
        events: asyncio.Queue[_Event] = asyncio.Queue()

        def tell(event: _Event) -> None:
            loop.call_soon_threadsafe(events.put_nowait, event)

        def report(done: float, total: float | None, message: str | None) -> None:
            tell(call.progress(done, total, message))

        async def notice_disconnect() -> None:
            await receive()
            events.put_nowait(None)

        wants_progress = call.progress_token is not None
        bridge = CallBridge(
            loop, adapter.caller_in(scope), call.peer.client, report if wants_progress else None
        )
        adapter.join_session(bridge, scope, call.id)
        running = adapter.start(partial(adapter.host.call, call.name, call.arguments), bridge, call.name)
        running.add_done_callback(tell)
        listening = loop.create_task(notice_disconnect())
        # A connection stays with the worker that accepted it, so the client's next one may find a quieter worker.
        closing = [(b"connection", b"close")] if self._is_much_busier() else []
        try:
            await _respond(call, events, send, closing)
        finally:
            listening.cancel()
            if not running.cancel() and not running.done():
                bridge.cancel()


async def _respond(
    call: ToolCall, events: asyncio.Queue[_Event], send: Send, more_headers: list[tuple[bytes, bytes]]
) -> None:
    """Plain JSON, unless progress comes first or a proxy needs a sign of life."""
    is_stream = False
    while True:
        try:
            async with asyncio.timeout(_PING_SECONDS):
                event = await events.get()
        except TimeoutError:
            event = b""
        if event is None:
            return
        is_last = isinstance(event, Future)
        body = call.response(event.result()) if isinstance(event, Future) else event
        if not is_stream:
            is_stream = not is_last
            as_json = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]
            headers = (_STREAM_HEADERS if is_stream else as_json) + more_headers
            await send({"type": "http.response.start", "status": 200, "headers": headers})
        if is_stream:
            body = b"event: message\r\ndata: %s\r\n\r\n" % body if body else b": ping\r\n\r\n"
        await send({"type": "http.response.body", "body": body, "more_body": not is_last})
        if is_last:
            return


def _scope(request: Request | None) -> Scope:
    return request.request.scope  # type: ignore[union-attr,no-any-return]


def _session_id(scope: Scope) -> str:
    return Headers(scope=scope).get(sessions.HEADER, "")


def _wrapping(scope: Scope, params: object) -> Hashable:
    """The headers that the SDK checks, with the tool's name, which one of them must repeat."""
    name = params.get("name") if isinstance(params, dict) else None
    return isinstance(name, str) and name[:200], *(
        each for each in scope["headers"] if each[0] in _CHECKED_HEADERS
    )


def _client_name(initialize: dict[str, Any]) -> str:
    try:
        return str(initialize["params"]["clientInfo"]["name"])
    except (KeyError, TypeError):  # the SDK's answer says so
        return ""
