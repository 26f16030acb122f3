"""MCP on stdin and stdout. We own the pipes, so that every line gets an answer and every call finishes."""

import asyncio
import json
import os
import re
import signal
import threading
from codecs import BOM_UTF8
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, BinaryIO

import anyio
import mcp_types as types
from anyio.streams.memory import MemoryObjectReceiveStream, MemoryObjectSendStream
from mcp.shared.message import SessionMessage
from pydantic import ValidationError

from kernel.pipeline.calls import Channel
from kernel.pipeline.host import Host
from kernel.pipeline.replies import Reply
from kernel.transport import lineform
from kernel.transport.server import CallBridge, McpAdapter
from kernel.transport.shortcut import Shortcut, ToolCall, cancelled_id, parse

MAX_LINE_BYTES = 16 * 1024 * 1024
DRAIN_SECONDS = 300
_SETTLE_SECONDS = 5
_WARM_SECONDS = 0.25
_Inbound = MemoryObjectSendStream[SessionMessage | Exception]


@dataclass(frozen=True)
class _Oversized:
    ends: bytes


class _Connection:
    def __init__(self, host: Host, source: BinaryIO, sink: BinaryIO) -> None:
        self._host, self._source, self._sink = host, source, sink
        self._adapter = McpAdapter(host)
        self._loop = asyncio.get_running_loop()
        self._lines: asyncio.Queue[bytes | _Oversized | None] = asyncio.Queue()
        self._unanswered: Counter[str] = Counter()
        self._shortcut = Shortcut(self._adapter.server.server_info_stamp)
        self._adapter.on_accepted = self._shortcut.learn
        self._on_shortcut: dict[CallBridge, str] = {}
        self._writing = threading.Lock()
        self._warming = False
        self._scope = anyio.CancelScope()

    async def serve(self) -> None:
        inbound, requests = anyio.create_memory_object_stream[SessionMessage | Exception](0)
        replies, outbound = anyio.create_memory_object_stream[SessionMessage](64)
        threading.Thread(target=self._read, daemon=True).start()
        with suppress(NotImplementedError):  # Windows has no signal handlers on the loop
            for number in (signal.SIGTERM, signal.SIGINT):
                self._loop.add_signal_handler(number, self._scope.cancel)
        with self._scope:
            async with anyio.create_task_group() as group:
                group.start_soon(self._take_lines, inbound)
                group.start_soon(self._watch_parent)
                group.start_soon(self._send_replies, outbound)
                server = self._adapter.server
                await server.run(requests, replies, server.create_initialization_options())
        for bridge in list(self._on_shortcut):
            bridge.cancel()
        await self._adapter.drain(_SETTLE_SECONDS)

    def _read(self) -> None:
        with suppress(RuntimeError):  # the loop has closed
            with suppress(OSError):
                while line := self._source.readline(MAX_LINE_BYTES + 1):
                    item: bytes | _Oversized = line
                    if len(line) > MAX_LINE_BYTES and not line.endswith(b"\n"):
                        start, end = line[:100], line[-100:]
                        while not end.endswith(b"\n") and (more := self._source.readline(1 << 20)):
                            end = (end + more)[-100:]
                        item = _Oversized(start + end)
                    elif self._took_shortcut(line):
                        continue
                    self._loop.call_soon_threadsafe(self._lines.put_nowait, item)
            self._loop.call_soon_threadsafe(self._lines.put_nowait, None)

    def _took_shortcut(self, line: bytes) -> bool:
        """A plain call goes from this thread to its own, which answers it. The event loop is not woken."""
        message = parse(line.removeprefix(BOM_UTF8))
        if not self._scope.cancel_called and (call := self._shortcut.take(message)):
            self._start(call)
            return True
        if message.get("method") == "initialize":
            self._shortcut.forget()
        elif cancelled := cancelled_id(message):
            for bridge, request_id in self._on_shortcut.copy().items():
                if request_id == cancelled:
                    self._cancel(bridge)
        return False

    def _start(self, call: ToolCall) -> None:
        def report(done: float, total: float | None, message: str | None) -> None:
            self._write(call.progress(done, total, message))

        def work(channel: Channel) -> Reply:
            try:
                reply = self._host.call(call.name, call.arguments, channel)
                if not bridge.cancelled.is_set():
                    self._write(call.response(reply))
                return reply
            finally:
                self._on_shortcut.pop(bridge, None)

        bridge = CallBridge(
            self._loop, None, call.peer.client, None if call.progress_token is None else report
        )
        self._on_shortcut[bridge] = str(call.id)
        try:
            self._adapter.start(work, bridge, call.name)
        except RuntimeError as error:  # the system has no thread left
            self._cancel(bridge)
            self._write(call.failure(error))

    def _cancel(self, bridge: CallBridge) -> None:
        self._on_shortcut.pop(bridge, None)
        bridge.cancel()

    async def _take_lines(self, inbound: _Inbound) -> None:
        async with inbound:
            while (line := await self._lines.get()) is not None:
                if isinstance(line, _Oversized):
                    reason = f"The line is longer than {MAX_LINE_BYTES:,} bytes. Send less in one call."
                    self._refuse(_id_in(line.ends), types.INVALID_REQUEST, reason)
                elif line := line.removeprefix(BOM_UTF8).strip():
                    await self._take(line, inbound)
            # Once its input closes, the SDK cancels whatever is still running.
            with anyio.move_on_after(DRAIN_SECONDS):
                while self._unanswered or self._on_shortcut:
                    await anyio.sleep(0.005)

    async def _take(self, line: bytes, inbound: _Inbound) -> None:
        try:
            message = types.jsonrpc_message_adapter.validate_json(line, by_name=False)
        except ValidationError as error:
            await self._take_other(line, error)
            return
        if isinstance(message, types.JSONRPCRequest):
            self._unanswered[str(message.id)] += 1
        elif isinstance(message, types.JSONRPCNotification):
            if not message.method.startswith("notifications/"):
                self._refuse(
                    None, types.INVALID_REQUEST, "A request needs an id that is a string or an integer."
                )
                return
            if message.method == "notifications/cancelled":
                self._unanswered.pop(str((message.params or {}).get("requestId")), None)
        await inbound.send(SessionMessage(message))

    async def _take_other(self, line: bytes, error: ValidationError) -> None:
        first = error.errors()[0]
        if first["type"] == "json_invalid":
            self._refuse(
                _id_in(line[:100] + line[-100:]),
                types.PARSE_ERROR,
                f"{first['msg']}. Send one object a line.",
            )
            return
        message = json.loads(line)
        if lineform.recognises(message):
            self._write(await lineform.answer(message, self._adapter))
            return
        given = message.get("id") if isinstance(message, dict) else None
        reason = (
            'Send one JSON-RPC object a line, with "jsonrpc":"2.0", an id, a method and params as an object.'
        )
        self._refuse(given if type(given) in (str, int) else None, types.INVALID_REQUEST, reason)

    async def _send_replies(self, outbound: MemoryObjectReceiveStream[SessionMessage]) -> None:
        async with outbound:
            async for each in outbound:
                message = each.message
                self._write(message.model_dump_json(by_alias=True, exclude_unset=True))
                if isinstance(message, types.JSONRPCResponse | types.JSONRPCError):
                    self._unanswered -= Counter([str(message.id)])
                if not self._warming:
                    self._warming = True
                    self._loop.call_later(_WARM_SECONDS, self._warm_when_idle)
        self._scope.cancel()

    def _warm_when_idle(self) -> None:
        """The client's tools/list goes first, and so does a call, which opens the packs that it needs."""
        if self._unanswered or self._on_shortcut:
            self._loop.call_later(_WARM_SECONDS, self._warm_when_idle)
        else:
            self._host.lifecycle.warm()

    async def _watch_parent(self) -> None:
        # A client that dies may leave our stdin open in one of its other children.
        parent = os.getppid()
        while os.getppid() == parent:
            await anyio.sleep(1)
        self._scope.cancel()

    def _refuse(self, request_id: Any, code: int, reason: str) -> None:
        self._write(
            json.dumps({"jsonrpc": "2.0", "id": request_id, "error": {"code": code, "message": reason}})
        )

    def _write(self, line: str | bytes) -> None:
        try:
            with self._writing:
                self._sink.write((line.encode() if isinstance(line, str) else line) + b"\n")
                self._sink.flush()
        except OSError:  # the client has gone
            self._loop.call_soon_threadsafe(self._scope.cancel)


def _id_in(ends: bytes) -> str | int | None:
    """The id of a line that cannot be parsed, if it comes first or last, so that its caller is not left waiting."""
    value = rb'"id"\s*:\s*(\d{1,18}|"[\w.:-]*")\s*'
    version = rb'"jsonrpc"\s*:\s*"2\.0"\s*'
    found = re.match(rb"\s*\{\s*(?:%s,\s*)?%s," % (version, value), ends) or re.search(
        rb"%s,\s*%s\}\s*$" % (version, value), ends
    )
    if not found:
        return None
    return int(found[1]) if found[1].isdigit() else found[1].decode().strip('"')


def serve(host: Host, source: BinaryIO, sink: BinaryIO) -> None:
    async def main() -> None:
        await _Connection(host, source, sink).serve()

    asyncio.run(main())
