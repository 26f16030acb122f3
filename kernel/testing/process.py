"""The real program in a process of its own."""

import itertools
import json
import os
import queue
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from kernel.errors import KernelError

_TIMEOUT_SECONDS = 180


def _environment(home: Path, env: Mapping[str, str] | None) -> dict[str, str]:
    # The developer's own settings and folders must not leak into a test.
    own = ("KERNEL_", "PYRITE_", "CLAUDE_", "CODEX_", "GEMINI_", "XDG_", "APPDATA", "LOCALAPPDATA")
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(own)}
    return inherited | {"KERNEL_HOME": str(home), "HOME": str(home), "USERPROFILE": str(home), **(env or {})}


def run_cli(
    *args: object, cwd: Path, home: Path, env: Mapping[str, str] | None = None, stdin: str = ""
) -> subprocess.CompletedProcess[str]:
    """Run `kernel ARGS` to its end. `home` is its KERNEL_HOME and its home folder."""
    return subprocess.run(
        [sys.executable, "-P", "-m", "kernel", *map(str, args)],
        cwd=cwd,
        env=_environment(home, env),
        input=stdin,
        capture_output=True,
        encoding="utf-8",
        timeout=_TIMEOUT_SECONDS,
        check=False,
    )


class Server:
    """A running `kernel mcp`, for one thread at a time. `notifications` holds those that it has sent."""

    def __init__(self, process: subprocess.Popen[bytes], log: IO[bytes]) -> None:
        self.process = process
        self.notifications: list[dict[str, Any]] = []
        self._log = log
        self._ids = itertools.count(1)
        self._lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        threading.Thread(target=self._read, daemon=True).start()

    @property
    def stderr(self) -> str:
        """All that the server has written to stderr."""
        return Path(self._log.name).read_text("utf-8", "replace")

    def send(self, message: Mapping[str, Any] | bytes) -> None:
        """Write one line. Raises `OSError` if the server has gone."""
        assert self.process.stdin
        self.process.stdin.write(
            (message if isinstance(message, bytes) else json.dumps(message).encode()) + b"\n"
        )
        self.process.stdin.flush()

    def receive(self) -> Any:
        """The next line that is no notification. Raises `ConnectionError` if the server has gone."""
        while line := self._lines.get(timeout=_TIMEOUT_SECONDS):
            message = json.loads(line)
            if "method" not in message:
                return message
            self.notifications.append(message)
        self._lines.put(b"")
        raise ConnectionError(f"The server stopped. Its stderr:\n{self.stderr}")

    def request(self, method: str, params: Mapping[str, Any] | None = None) -> Any:
        """The whole JSON-RPC response to one request."""
        self.send({"jsonrpc": "2.0", "id": next(self._ids), "method": method, "params": params or {}})
        return self.receive()

    def call(self, tool: str, /, **arguments: Any) -> Any:
        """A tool's reply as data, or as text where it is no JSON. A refusal is raised, with its `code`."""
        result = self.request("tools/call", {"name": tool, "arguments": arguments})["result"]
        texts = [block["text"] for block in result["content"] if block["type"] == "text"]
        if result.get("isError"):
            details = json.loads(texts[0])
            code = details.pop("error_code")
            error = KernelError(details.pop("error"), **details)
            error.code = code
            raise error
        with suppress(ValueError, IndexError):
            if isinstance(data := json.loads(texts[0]), dict | list):
                return data
        return "\n\n".join(texts)

    def _read(self) -> None:
        assert self.process.stdout
        with suppress(ValueError):  # the pipe is closed at the end of the test
            for line in self.process.stdout:
                self._lines.put(line)
        self._lines.put(b"")


@contextmanager
def serve(
    *args: object, cwd: Path, home: Path, env: Mapping[str, str] | None = None, handshake: bool = True
) -> Iterator[Server]:
    """Run `kernel mcp ARGS` on stdio. `home` is its KERNEL_HOME and its home folder."""
    command = [sys.executable, "-P", "-m", "kernel", "mcp", *map(str, args)]
    pipe = subprocess.PIPE
    with tempfile.TemporaryDirectory() as scratch, (Path(scratch) / "stderr").open("wb") as log:
        process = subprocess.Popen(
            command, cwd=cwd, env=_environment(home, env), stdin=pipe, stdout=pipe, stderr=log
        )
        server = Server(process, log)
        try:
            if handshake:
                client = {"name": "kernel.testing", "version": "0"}
                server.request(
                    "initialize", {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client}
                )
                server.send({"jsonrpc": "2.0", "method": "notifications/initialized"})
            yield server
        finally:
            assert process.stdin and process.stdout
            with suppress(OSError):
                process.stdin.close()
            with suppress(subprocess.TimeoutExpired):
                process.wait(20)
            process.kill()
            process.wait()
            process.stdout.close()
