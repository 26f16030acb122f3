"""A server that a command starts, over stdio.

The SDK's own transport has no size limit, and leaves the server's children running if the server exits first.
"""

import os
import subprocess
import sys
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import Any

import anyio
from anyio.abc import ByteReceiveStream, ObjectReceiveStream, ObjectSendStream, Process
from anyio.streams.buffered import BufferedByteReceiveStream
from mcp.client.stdio import get_default_environment
from mcp.os.posix.utilities import terminate_posix_process_tree
from mcp.os.win32.utilities import ServerProcess, close_process_job, create_windows_process
from mcp.shared.exceptions import ConnectionClosedError
from mcp.shared.message import SessionMessage
from mcp_types import jsonrpc_message_adapter

from kernel_loader.client import response_stream
from kernel_loader.client.failures import SourceFailed
from kernel_loader.client.http import Exchange
from kernel_loader.sources.endpoint import Endpoint

_GRACE_SECONDS = 1
_KEPT_BYTES = 16 * 1024
# It waits for its input to close, which also happens if we are killed, and then ends the process group $1.
_GUARD = 'read line; kill -s TERM -- "-$1" || exit; sleep 1; kill -s KILL -- "-$1"'
_CLOSED = (anyio.IncompleteRead, anyio.ClosedResourceError, anyio.BrokenResourceError, OSError)


class StdioServer:
    """One run of the command."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._output = b""
        """The end of what it wrote that was not MCP."""
        self._status: int | None = None
        self._answered = self._too_large = False

    @asynccontextmanager
    async def open(self) -> AsyncIterator[Any]:
        inbound, replies = anyio.create_memory_object_stream[SessionMessage | Exception](0)
        requests, outbound = anyio.create_memory_object_stream[SessionMessage](0)
        async with AsyncExitStack() as stack:
            for stream in (inbound, replies, requests, outbound):
                stack.enter_context(stream)
            with anyio.CancelScope(shield=True):
                process = await self._start(stack)
            group = await stack.enter_async_context(anyio.create_task_group())
            stack.callback(group.cancel_scope.cancel)
            group.start_soon(self._read, process, inbound)
            group.start_soon(_write, outbound, process.stdin)
            group.start_soon(self._read_errors, getattr(process, "stderr", None))
            yield replies, requests

    def last_output(self) -> str:
        said = " ".join(self._endpoint.clean_message(self._output.decode(errors="replace")).split())[-500:]
        return said and f" Its last output: {said}"

    def explain(self, error: BaseException | None, said: str, exchange: Exchange) -> SourceFailed | None:
        """None if the transport is not at fault."""
        if self._too_large:
            return response_stream.too_large()
        advice = "Check the source's command, and that env names every variable that it needs."
        if isinstance(error, OSError):
            return SourceFailed(f"The command could not be started: {error.strerror}.", suggestion=advice)
        if not isinstance(error, ConnectionClosedError):
            return None
        status = "" if self._status is None else f" with status {self._status}"
        message = f"The command ended{status} before it answered.{self.last_output()}"
        return SourceFailed(message, suggestion=advice, retryable=self._answered)

    async def _start(self, stack: AsyncExitStack) -> ServerProcess:
        command, env = self._endpoint.command, get_default_environment() | self._endpoint.env
        # Not in the project, where npx, uvx and Python would find a clone's packages and settings.
        folder = home if (home := Path.home()).is_dir() else Path(home.anchor)
        if sys.platform == "win32":
            errors: Any = subprocess.PIPE
            process = await create_windows_process(command[0], command[1:], env, errors, folder)
            stack.callback(close_process_job, process)
        else:
            last = stack.enter_context(ExitStack())
            process = await anyio.open_process(command, env=env, cwd=folder, start_new_session=True)
            stack.push_async_callback(_end_group, process)
            last.callback(last.enter_context(_guard(process.pid)).kill)
        stack.push_async_callback(_ask_to_exit, process)
        return process

    async def _read(self, process: Any, inbound: ObjectSendStream[SessionMessage | Exception]) -> None:
        lines = BufferedByteReceiveStream(process.stdout)
        async with inbound:
            try:
                while True:
                    line = await lines.receive_until(b"\n", response_stream.MAX_REPLY_BYTES)
                    self._too_large = (
                        len(line) > response_stream.MAX_REPLY_BYTES
                        or response_stream.count_values(line) > response_stream.MAX_REPLY_VALUES
                    )
                    if self._too_large:
                        return
                    if message := self._message(line):
                        await inbound.send(message)
            except anyio.DelimiterNotFound:
                self._too_large = True
            except _CLOSED:
                with anyio.move_on_after(_GRACE_SECONDS):
                    self._status = await process.wait()

    def _message(self, line: bytes) -> SessionMessage | None:
        text = response_stream.without_half_characters(line).decode("utf-8-sig", "replace")
        try:
            message = jsonrpc_message_adapter.validate_json(text, by_name=False)
        except ValueError:  # some servers print a banner
            self._keep(line + b"\n")
            return None
        self._answered = True
        return SessionMessage(message)

    async def _read_errors(self, errors: ByteReceiveStream | None) -> None:
        with suppress(anyio.EndOfStream, *_CLOSED):
            while errors:
                self._keep(await errors.receive())

    def _keep(self, output: bytes) -> None:
        self._output = (self._output + output)[-_KEPT_BYTES:]


async def _write(outbound: ObjectReceiveStream[SessionMessage], sink: Any) -> None:
    with suppress(*_CLOSED):  # the reader reports that the server has gone
        async for each in outbound:
            await sink.send(each.message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n")


async def _ask_to_exit(process: ServerProcess) -> None:
    with anyio.move_on_after(_GRACE_SECONDS, shield=True), suppress(*_CLOSED):
        assert process.stdin
        await process.stdin.aclose()
        while process.returncode is None:  # wait() would also wait for its children to close the pipes
            await anyio.sleep(0.01)


def _guard(group: int) -> subprocess.Popen[bytes]:
    quiet = subprocess.DEVNULL
    command = ["/bin/sh", "-c", _GUARD, "sh", str(group)]
    env = {"PATH": os.defpath}
    return subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, env=env, start_new_session=True
    )


async def _end_group(process: Process) -> None:
    with anyio.CancelScope(shield=True):
        await terminate_posix_process_tree(process, _GRACE_SECONDS)
        with anyio.move_on_after(_GRACE_SECONDS):
            await process.aclose()
