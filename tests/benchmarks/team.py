"""Fifty clients on loopback mix reads and writes on one HTTP server, and the files are then checked."""

import http.client
import json
import os
import random
import re
import secrets
import shutil
import statistics
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import jwt
import psutil
from collection import generate
from driving import KERNEL, Refused, environment, print_table

from kernel.kit.frontmatter import Document

CLIENTS, CALLS = 50, 40
MIX = {"kb_search": 35, "kb_get": 35, "kb_create": 15, "kb_update": 15}
VERSION = "2026-07-28"
META = {"io.modelcontextprotocol/protocolVersion": VERSION, "io.modelcontextprotocol/clientCapabilities": {}}


class Member:
    def __init__(self, port, secret, name):
        claims = {"sub": name, "tier": "write", "aud": "kernel", "exp": time.time() + 3600}
        self.name, self._token = name, jwt.encode(claims, secret)
        self._connection = http.client.HTTPConnection("127.0.0.1", port, timeout=300)

    def call(self, tool, **arguments):
        headers = {"Accept": "application/json, text/event-stream", "Content-Type": "application/json"}
        headers |= {"Authorization": f"Bearer {self._token}", "MCP-Protocol-Version": VERSION}
        params = {"name": tool, "arguments": arguments, "_meta": META}
        message = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
        self._connection.request(
            "POST", "/mcp", message, headers | {"Mcp-Method": "tools/call", "Mcp-Name": tool}
        )
        lines = self._connection.getresponse().read().decode().split("\n")
        result = json.loads([line.removeprefix("data: ") for line in lines if "{" in line][-1])["result"]
        if result.get("isError"):
            raise Refused(result["content"][0]["text"])


def work(member, collection, calls=CALLS):
    """Each call's tool, time and the name that it wrote. Every update is of one and the same entry."""
    chance, done = random.Random(member.name), []
    for turn, tool in enumerate(chance.choices(list(MIX), list(MIX.values()), k=calls)):
        name, (kb, entry) = f"{member.name}-{turn}", chance.choice(collection.entries)
        arguments = {
            "kb_search": {"query": chance.choice(collection.queries), "mode": "keyword"},
            "kb_get": {"kb_name": kb, "entry_id": entry},
            "kb_create": {"kb_name": "team", "entry_type": "note", "title": name, "body": "A note."},
            "kb_update": {"kb_name": "team", "entry_id": "shared", "metadata": {name: turn}},
        }[tool]
        began = time.perf_counter()
        member.call(tool, **arguments)
        done.append((tool, time.perf_counter() - began, name))
    return done


def lost(done, folder):
    fields = Document.parse((folder / "shared.md").read_bytes()).fields
    kept = {*fields, *fields.get("metadata", ()), *(path.stem for path in folder.rglob("*.md"))}
    return sum(name not in kept for tool, _, name in done if tool in ("kb_create", "kb_update"))


@contextmanager
def serving(command, root, env):
    """The process and its port."""
    log = Path(env["HOME"]) / "server.log"
    with log.open("wb") as stderr:
        server = subprocess.Popen([*command, "--http", "127.0.0.1:0"], cwd=root, env=env, stderr=stderr)
    try:
        while not (address := re.search(r":(\d+)/mcp\n", log.read_text())):
            assert server.poll() is None, log.read_text()
            time.sleep(0.1)
        yield psutil.Process(server.pid), int(address[1])
    finally:
        server.terminate()
        server.wait()


def wait_until_indexed(port, secret):
    """With several connections at once, so that each worker has opened the index."""

    def search(number):
        while True:
            try:
                return Member(port, secret, f"early{number}").call("kb_search", query="warm", mode="keyword")
            except Refused as refusal:
                if '"retryable":true' not in str(refusal):
                    raise

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(search, range(32)))
    time.sleep(2)


def processor_seconds(server):
    return sum(sum(each.cpu_times()[:2]) for each in (server, *server.children(recursive=True)))


def measure(command, collection, scratch):
    """On a copy of the files: every call, calls a second, the server's processor time a call, and writes lost."""
    root, secret = shutil.copytree(collection.root, scratch / "project"), secrets.token_hex(32)
    (root / "team").mkdir()
    (root / "team" / "kb.yaml").write_text("name: team\n")
    (root / "team" / "shared.md").write_text("---\ntitle: Shared\n---\n")
    with serving(command, root, environment(scratch / "home", KERNEL_JWT_SECRET=secret)) as (server, port):
        wait_until_indexed(port, secret)
        members = [Member(port, secret, f"agent{number}") for number in range(CLIENTS)]
        began, spent = time.perf_counter(), processor_seconds(server)
        with ThreadPoolExecutor(CLIENTS) as pool:
            done = [
                call for calls in pool.map(lambda each: work(each, collection), members) for call in calls
            ]
        rate, cost = (
            len(done) / (time.perf_counter() - began),
            (processor_seconds(server) - spent) / len(done),
        )
    return done, rate, cost, lost(done, root / "team")


def percentiles(done, tools):
    times = [taken * 1000 for tool, taken, _ in done if tool in tools]
    return f"{statistics.median(times):,.0f} / {statistics.quantiles(times, n=20)[-1]:,.0f} ms"


def run(scratch, options):
    collection = generate(scratch / "team", options.entries[0])
    servers = {"The release": [options.release, "mcp"]} if options.release else {}
    servers["One process"] = [*KERNEL, "mcp"]
    servers[f"--workers {os.cpu_count()}"] = [*KERNEL, "mcp", "--workers", str(os.cpu_count())]
    columns = []
    for number, command in enumerate(servers.values()):
        done, rate, cost, missing = measure(command, collection, scratch / f"team-{number}")
        times = [percentiles(done, tools) for tools in (MIX, *([tool] for tool in MIX))]
        columns.append([f"{rate:,.0f}", f"{cost * 1000:.1f} ms", missing, *times])
    labels = ["Calls a second", "Processor time a call", "Writes lost", "All calls", *MIX]
    print_table(
        f"{CLIENTS} clients over HTTP. Times are the median / the 95th percentile",
        ["", *servers],
        zip(labels, *columns, strict=True),
    )
