"""The short line that a person can type on stdin with no handshake, as Branxa's users know it."""

import os
from pathlib import Path
from typing import Any

from kernel.errors import ValidationFailed
from kernel.pipeline.budget import to_json
from kernel.pipeline.calls import Channel
from kernel.pipeline.host import Host
from kernel.pipeline.replies import Reply, refusal
from kernel.transport.server import McpAdapter

_KEYS = {"id", "kind", "tool", "args", "arguments", "uri", "cwd"}


def recognises(message: object) -> bool:
    return (
        isinstance(message, dict)
        and "jsonrpc" not in message
        and bool(message.keys() & {"kind", "tool", "uri"})
    )


async def answer(message: dict[str, Any], adapter: McpAdapter) -> str:
    reply = await adapter.perform(lambda channel: _run(message, adapter.host, channel))
    head = {"id": message["id"]} if "id" in message else {}
    if reply.error:
        return to_json(head | reply.data)
    if not all(isinstance(part, str) for part in reply.parts):
        return to_json(head | ValidationFailed("The reply is not text. Ask for it over JSON-RPC.").to_dict())
    if _kind(message) == "resource":
        return to_json(head | {"resource": {"uri": message["uri"], "text": reply.text}})
    return to_json(head | {"content": [{"type": "text", "text": part} for part in reply.parts]})


def _kind(message: dict[str, Any]) -> Any:
    return message.get("kind", "tool" if "tool" in message else "resource")


def _run(message: dict[str, Any], host: Host, channel: Channel) -> Reply:
    kind, arguments = _kind(message), message.get("args") or message.get("arguments") or {}
    root, cwd = host.sources.project.root, message.get("cwd")
    problem = 'Send {"kind":"tool","tool":NAME,"args":{...}} or {"kind":"resource","uri":URI}.'
    if cwd is not None and not _in_same_checkout(root, cwd):
        problem = f"This server serves {root}. Start another with --root for any other cwd."
    elif message.keys() <= _KEYS:
        if kind == "tool" and isinstance(message.get("tool"), str) and isinstance(arguments, dict):
            return host.call(message["tool"], arguments, channel)
        if kind == "resource" and isinstance(message.get("uri"), str):
            return host.read_resource(message["uri"], channel)
    return refusal(ValidationFailed(problem), host.budget())


def _in_same_checkout(root: Path, cwd: object) -> bool:
    if not isinstance(cwd, str) or not cwd.isprintable():
        return False
    real = Path(os.path.realpath(root / cwd))
    # A worktree or submodule below the root is on a branch of its own.
    between = [folder for folder in (real, *real.parents) if folder.is_relative_to(root) and folder != root]
    return real.is_relative_to(root) and not any(os.path.lexists(folder / ".git") for folder in between)
