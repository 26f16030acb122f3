"""Drive a real server over stdio, and time it. The client is bare, so that the figures are the server's."""

import itertools
import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

KERNEL = [sys.executable, "-P", "-m", "kernel"]
FLOOR = [sys.executable, "-P", str(Path(__file__).with_name("floor.py"))]
PATIENCE_SECONDS = 1800
"""How long a server may stay busy, and a command may run."""


class Refused(Exception):
    pass


class Client:
    def __init__(self, process, began):
        self.process, self.began = process, began
        self._ids = itertools.count(1)

    def send(self, **message):
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self.process.stdin.flush()

    def request(self, method, **params):
        self.send(id=(number := next(self._ids)), method=method, params=params)
        for line in self.process.stdout:
            if (reply := json.loads(line)).get("id") == number:
                if "error" in reply:
                    raise Refused(reply["error"])
                return reply["result"]
        raise ConnectionError(f"{self.process.args} stopped during {method}.")

    def text(self, tool, /, **arguments):
        """A tool's reply. A refusal is raised, so that none is timed as a result."""
        result = self.request("tools/call", name=tool, arguments=arguments)
        if result.get("isError"):
            raise Refused(result["content"][0]["text"])
        return result["content"][0]["text"]

    def call(self, tool, /, **arguments):
        """The reply as data. A server that is still indexing is asked again."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            try:
                return json.loads(self.text(tool, **arguments))
            except Refused as refusal:
                if '"retryable":true' not in str(refusal) or time.monotonic() > deadline:
                    raise
                time.sleep(0.02)  # a refusal that comes at once, as on a full disk, must not fill the log

    def age(self):
        return time.perf_counter() - self.began

    def megabytes(self, peak=False):
        """Resident memory, or None where there is no /proc."""
        with suppress(OSError):
            status = Path(f"/proc/{self.process.pid}/status").read_text()
            return int(status.split("VmHWM:" if peak else "VmRSS:")[1].split()[0]) / 1024
        return None


def environment(home, **more):
    """The caller's environment without their settings. The model cache stays theirs."""
    own = ("KERNEL_", "PYRITE_", "CLAUDE_", "BASIC_MEMORY_", "XDG_", "PYTHONDONTWRITEBYTECODE")
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(own)}
    models = {"HF_HOME": str(Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "huggingface")}
    home.mkdir(parents=True, exist_ok=True)
    return models | inherited | {"KERNEL_HOME": str(home), "HOME": str(home), "USERPROFILE": str(home)} | more


@contextmanager
def started(command, cwd, env):
    """A server that has answered the handshake and tools/list. Its stderr goes to server.log in its home."""
    with (Path(env["HOME"]) / "server.log").open("ab") as log:
        began, pipe = time.perf_counter(), subprocess.PIPE
        process = subprocess.Popen(command, cwd=cwd, env=env, stdin=pipe, stdout=pipe, stderr=log)
    try:
        client = Client(process, began)
        about = {"name": "benchmark", "version": "0"}
        client.request("initialize", protocolVersion="2025-11-25", capabilities={}, clientInfo=about)
        client.send(method="notifications/initialized")
        client.request("tools/list")
        yield client
    finally:
        with suppress(OSError, subprocess.TimeoutExpired):
            process.stdin.close()
            process.wait(20)
        process.kill()
        process.wait()
        process.stdout.close()


def seconds(work, /, *args, **kwargs):
    began = time.perf_counter()
    work(*args, **kwargs)
    return time.perf_counter() - began


def print_table(title, header, rows):
    """As Markdown, for the manual."""
    lines = [[str(cell) for cell in row] for row in (header, *rows)]
    widths = [max(len(line[column]) for line in lines) for column in range(len(header))]
    lines.insert(1, ["-" * width for width in widths])
    print(f"\n{title}\n")
    for line in lines:
        print("|", " | ".join(map(str.ljust, line, widths)), "|", flush=True)
