"""Calls made from Python in the server's own process, by commands, routes and tests."""

import sys
from collections.abc import Callable
from typing import Any

from kernel.errors import KernelError
from kernel.pipeline.calls import Channel, Tier
from kernel.pipeline.host import Host
from kernel.pipeline.replies import Reply


class Session:
    """Each method takes the same pipeline as an MCP client's call, and raises a refusal as its `KernelError`."""

    def __init__(self, host: Host, channel: Channel, pack: str | None) -> None:
        self._host, self._channel, self._pack = host, channel, pack

    def tools(self) -> list[dict[str, Any]]:
        """The definitions that tools/list would give."""
        return self._host.list_tools(self._channel.caller)

    def tier_of(self, tool: str) -> Tier | None:
        """The tool's tier, or None if it is not served or is beyond the caller's."""
        registry, caller = self._host.registry, self._host.caller(self._channel.caller)
        return registry.tier_of(tool) if registry.offers(tool, caller) else None

    def problems(self) -> list[KernelError]:
        """What is wrong with the server's settings and packs, as it was found at the start."""
        return list(self._host.problems)

    def call(self, tool: str, /, **arguments: Any) -> Any:
        """A tool's reply: plain data, or text where the tool returns text."""
        reply = self._send(lambda channel: self._host.call(tool, arguments, channel))
        return reply.text if isinstance(reply.data, str) else _data_of(reply)

    def prompt(self, name: str, /, **arguments: Any) -> str:
        """A prompt's text."""
        return self._send(lambda channel: self._host.get_prompt(name, arguments, channel)).text

    def resource(self, uri: str) -> Any:
        """A resource's data or text."""
        return _data_of(self._send(lambda channel: self._host.read_resource(uri, channel)))

    def run(self, function: Callable[[Any], Any], *, tier: Tier = "read", name: str = "command") -> Any:
        """`function(state)` as a call of that tier: it may report progress and write, and is not budgeted."""

        def work(_: object) -> Any:
            return function(self._host.state(self._pack) if self._pack else None)

        return _data_of(self._send(lambda channel: self._host.run(name, tier, work, channel)))

    def _send(self, request: Callable[[Channel], Reply]) -> Reply:
        reply = request(self._channel)
        if reply.error:
            raise reply.error
        return reply


def _data_of(reply: Reply) -> Any:
    """The reply's first part. Any text after it, such as warnings, goes to stderr."""
    for part in reply.parts[1:]:
        if isinstance(part, str):
            print(part, file=sys.stderr)
    return reply.data
