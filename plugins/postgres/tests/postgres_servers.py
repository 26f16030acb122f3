"""Replicas as real processes over HTTP, and their clients."""

import http.client
import json
import os
import signal
import subprocess
import sys
from contextlib import suppress

from postgres_cluster import free_port

from kernel_support import SECRET, Place, wait_for

_VERSION = "2026-07-28"
_META = {
    "io.modelcontextprotocol/protocolVersion": _VERSION,
    "io.modelcontextprotocol/clientCapabilities": {},
}


class Server:
    """It keeps its port, its folders and its log when it is started again."""

    def __init__(self, base, url, *options, env=None):
        self.place = Place(base, {"KERNEL_JWT_SECRET": SECRET, "KERNEL_PACKS": "pyrite-kb", **(env or {})})
        self.kb, self.log, self.port = self.place.root / "kb", base / "log", free_port()
        self.options = "--kb", "team=kb", "--database", url, *options
        self.process, self._starts = None, 0
        self.kb.mkdir()

    def start(self):
        self._starts += 1
        command = [
            sys.executable,
            "-P",
            "-m",
            "kernel",
            "mcp",
            "--http",
            f"127.0.0.1:{self.port}",
            *self.options,
        ]
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                command,
                cwd=self.place.root,
                env=self.place.environment(),
                stdin=subprocess.DEVNULL,
                stderr=log,
                start_new_session=True,
            )
        return self

    def ready(self):
        """With all its workers."""
        wait_for(lambda: self.health() and self.log.read_text().count("kernel serves") == self._starts)
        return self

    def health(self):
        assert self.process.poll() is None, self.log.read_text()[-3000:]
        with suppress(OSError, http.client.HTTPException):
            return json.loads(self._request("GET", "/health")[1])
        return None

    def kill(self):
        if self.process and self.process.returncode is None:
            os.killpg(self.process.pid, signal.SIGKILL)  # with its workers
            self.process.wait()

    def call(self, bearer, tool, **arguments):
        """A reply or a refusal, as data. Raises `ConnectionError` if there is no answer."""
        headers = {"Accept": "application/json, text/event-stream", "Content-Type": "application/json"}
        headers |= {"Authorization": f"Bearer {bearer}", "MCP-Protocol-Version": _VERSION}
        params = {"name": tool, "arguments": arguments, "_meta": _META}
        message = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
        try:
            status, text = self._request(
                "POST", "/mcp", message, headers | {"Mcp-Method": "tools/call", "Mcp-Name": tool}
            )
            if status != 200:
                return {"error_code": status}
            answer = json.loads([line.removeprefix("data: ") for line in text.split("\n") if "{" in line][-1])
        except (http.client.HTTPException, IndexError) as error:
            raise ConnectionError from error
        return json.loads(answer["result"]["content"][0]["text"])

    def _request(self, method, path, body=None, headers=()):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=180)
        try:
            connection.request(method, path, body, dict(headers))
            response = connection.getresponse()
            return response.status, response.read().decode()
        finally:
            connection.close()
