"""Fifty clients on loopback mix reads and writes on one HTTP server, and the files are then checked."""

import http.client
import json
import random
import re
import secrets
import statistics
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import jwt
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


def work(member, collection):
    """Each call's tool, time and the name that it wrote. Every update is of one and the same entry."""
    chance, done = random.Random(member.name), []
    for turn, tool in enumerate(chance.choices(list(MIX), list(MIX.values()), k=CALLS)):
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


def run(scratch, options):
    root, secret, log = scratch / "team", secrets.token_hex(32), scratch / "team.log"
    collection = generate(root, options.entries[0])
    (root / "team").mkdir()
    (root / "team" / "kb.yaml").write_text("name: team\n")
    (root / "team" / "shared.md").write_text("---\ntitle: Shared\n---\n")
    env = environment(scratch / "team-home", KERNEL_JWT_SECRET=secret)
    with log.open("wb") as stderr:
        server = subprocess.Popen([*KERNEL, "mcp", "--http", "127.0.0.1:0"], cwd=root, env=env, stderr=stderr)
    try:
        while not (address := re.search(r":(\d+)/mcp\n", log.read_text())):
            assert server.poll() is None, log.read_text()
            time.sleep(0.1)
        members = [Member(int(address[1]), secret, f"agent{number}") for number in range(CLIENTS)]
        members[0].call("kb_search", query="warm", mode="keyword")
        began = time.perf_counter()
        with ThreadPoolExecutor(CLIENTS) as pool:
            done = [
                call for calls in pool.map(lambda each: work(each, collection), members) for call in calls
            ]
        rate = len(done) / (time.perf_counter() - began)
    finally:
        server.terminate()
        server.wait()
    times = {tool: [taken * 1000 for each, taken, _ in done if each == tool] for tool in MIX}
    print_table(
        f"{CLIENTS} clients over HTTP: {rate:,.0f} calls a second, {lost(done, root / 'team')} writes lost",
        ["Call", "Count", "Median", "95th percentile"],
        [
            [
                tool,
                len(each),
                f"{statistics.median(each):,.0f} ms",
                f"{statistics.quantiles(each, n=20)[-1]:,.0f} ms",
            ]
            for tool, each in times.items()
        ],
    )
