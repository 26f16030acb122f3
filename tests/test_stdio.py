"""A real server on stdio."""

import asyncio
import json
import os
import subprocess
import sys

import pytest
from mcp import Client, MCPError, StdioServerParameters
from mcp_types import PromptReference

from kernel_support import Place, hello, install, wait_for


def call(number, name, **arguments):
    params = {"name": name, "arguments": arguments, "_meta": {"progressToken": number}}
    return {"jsonrpc": "2.0", "id": number, "method": "tools/call", "params": params}


OPENING = {"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": hello(version="2025-06-18")}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Place(tmp_path_factory.mktemp("stdio")).with_pack("sample").serve() as running:
        yield running


@pytest.mark.slow
@pytest.mark.parametrize(("mode", "version"), [("auto", "2026-07-28"), ("legacy", "2025-11-25")])
def test_the_sdks_client_is_served_in_both_eras(place, mode, version):
    program = StdioServerParameters(
        command=sys.executable,
        args=["-m", "kernel", "mcp", "--tier", "read"],
        env=place.environment(),
        cwd=place.root,
    )
    steps = []

    async def on_progress(done, total, message):
        steps.append(done)

    async def use():
        async with Client(program, mode=mode) as client:
            assert client.protocol_version == version
            assert "Use echo" in client.instructions
            tools = {each.name: each for each in (await client.list_tools()).tools}
            assert tools["echo"].annotations.read_only_hint and "put" not in tools
            assert '"text":"é"' in (await client.call_tool("echo", {"text": "é"})).content[0].text
            refused = await client.call_tool("put", {"pages": []})
            assert refused.is_error and json.loads(refused.content[0].text)["error_code"] == "READ_ONLY"
            await client.call_tool("slow", {"seconds": 0.2}, progress_callback=on_progress)
            assert (await client.call_tool("slow_async", {"seconds": 0})).content[0].text == "slow_async"
            (message,) = (await client.get_prompt("read_aloud", {"size": "3", "colour": ""})).messages
            assert message.content.text == 'Read this in red.\n\n{"body":"xxx"}'
            (content,) = (await client.read_resource("sample://pages/a%2Fb")).contents
            assert (json.loads(content.text)["name"], content.mime_type) == ("a/b", "application/json")
            with pytest.raises(MCPError, match="No such page"):
                await client.read_resource("sample://pages/missing")
            for name, typed, expected in (("colour", "g", ["green"]), ("size", "1", ["10"])):
                completed = await client.complete(
                    PromptReference(name="read_aloud"), {"name": name, "value": typed}
                )
                assert completed.completion.values == expected

    asyncio.run(use())
    assert steps and steps == sorted(set(steps))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("line", "request_id", "code"),
    [
        (b"hello", None, -32700),
        (b"\xff\xfe{}", None, -32700),
        (b"[" * 100_000, None, -32700),
        (b'{"jsonrpc":"2.0","id":7,"method":"ping"', 7, -32700),
        (b"[]", None, -32600),
        (b"null", None, -32600),
        (b'{"id":"x"}', "x", -32600),
        (b'{"jsonrpc":"2.0","id":null,"method":"ping"}', None, -32600),
        (b'{"jsonrpc":"2.0","id":8,"method":"ping","params":3}', 8, -32600),
        (b'{"jsonrpc":"2.0","id":9,"method":"nope"}', 9, -32601),
        (b'{"method":"ping","params":{"a":"%s"},"jsonrpc":"2.0","id":10}' % (b"x" * 17_000_000), 10, -32600),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_broken_line_gets_an_error_and_the_server_carries_on(server, line, request_id, code):
    server.send(line)
    reply = server.receive()
    assert (reply["id"], reply["error"]["code"]) == (request_id, code)
    assert server.call("echo", text="alive")["text"] == "alive"


def test_a_bom_crlf_and_blank_lines_are_passed_over(server):
    server.send(b'\r\n\xef\xbb\xbf{"jsonrpc":"2.0","id":"b","method":"ping"}\r')
    assert server.receive() == {"jsonrpc": "2.0", "id": "b", "result": {}}


@pytest.mark.parametrize("name", ["slow", "slow_async"])
@pytest.mark.slow
def test_a_cancelled_call_stops(server, tmp_path, name):
    mark = tmp_path / "mark"
    server.notifications.clear()
    server.send(call(900, name, seconds=600, mark=str(mark)))
    wait_for(lambda: server.call("echo") and server.notifications)
    server.send({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 900}})
    assert wait_for(lambda: mark.exists() and mark.read_text()) == "cancelled"
    assert server.call("echo", text="alive")["text"] == "alive"


@pytest.mark.slow
def test_end_of_input_finishes_running_calls_and_only_protocol_reaches_stdout(place):
    requests = [
        OPENING,
        call(1, "noisy"),
        call(2, "crash", how="exit"),
        *(call(n, "slow", seconds=0.3) for n in range(3, 23)),
    ]
    done = place.cli("mcp", stdin="\n".join(map(json.dumps, requests)))
    replies = [json.loads(line) for line in done.stdout.splitlines()]
    assert sorted(reply["id"] for reply in replies if "result" in reply) == list(range(23))
    assert done.returncode == 0
    for text in ("printed on import", "unflushed", "the first stdout", "the descriptor", "a child"):
        assert text in done.stderr


@pytest.mark.slow
def test_a_typed_line_needs_no_handshake_and_keeps_to_the_tier(place):
    lines = [
        {"id": "1", "kind": "tool", "tool": "slow", "args": {"seconds": 0}},
        {"id": "2", "kind": "resource", "uri": "sample://pages/a"},
        {"id": "3", "kind": "tool", "tool": "put", "args": {"pages": []}},
        {"id": "4", "kind": "tool", "tool": "echo", "cwd": str(place.home)},
        {"tool": "echo", "arguments": {"text": "hi"}},
        {"kind": "tool", "tool": 3},
    ]
    done = place.cli("mcp", "--tier", "read", stdin="\n".join(map(json.dumps, lines)))
    first, second, third, fourth, fifth, sixth = map(json.loads, done.stdout.splitlines())
    assert first == {"id": "1", "content": [{"type": "text", "text": "done"}]}
    assert second["resource"]["uri"] == "sample://pages/a"
    assert (third["id"], third["error_code"]) == ("3", "READ_ONLY")
    assert "--root" in fourth["error"]
    assert '"text":"hi"' in fifth["content"][0]["text"]
    assert sixth["error_code"] == "VALIDATION_FAILED"


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX processes")
def test_the_server_ends_with_its_client_though_stdin_stays_open(place):
    client = "import subprocess, sys, time; subprocess.Popen([sys.executable, '-m', 'kernel', 'mcp']); time.sleep(600)"
    pipe = subprocess.PIPE
    with subprocess.Popen(
        [sys.executable, "-c", client], stdin=pipe, stdout=pipe, env=place.environment(), cwd=place.root
    ) as parent:
        parent.stdin.write(json.dumps(OPENING).encode() + b"\n")
        parent.stdin.flush()
        assert b"serverInfo" in parent.stdout.readline()
        parent.kill()
        os.set_blocking(parent.stdout.fileno(), False)
        assert wait_for(lambda: parent.stdout.read() == b"")


@pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX terminal")
@pytest.mark.slow
def test_on_a_terminal_it_says_what_it_serves(place):
    keyboard, terminal = os.openpty()
    os.write(keyboard, b"\x04")
    command = [sys.executable, "-m", "kernel", "mcp", "--tier", "read"]
    done = subprocess.run(
        command, stdin=terminal, capture_output=True, text=True, env=place.environment(), cwd=place.root
    )
    assert "tools at the read tier (builtin, sample)" in done.stderr
    assert (done.returncode, done.stdout) == (0, "")


def test_a_typed_line_is_not_answered_for_another_checkout(place):
    (place.root / "worktree" / ".git").mkdir(parents=True)
    with place.serve(handshake=False) as server:
        for cwd, served in [("pages", True), ("worktree/src", False), ("..", False)]:
            server.send({"kind": "tool", "tool": "echo", "cwd": cwd})
            assert ("content" in server.receive()) == served


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces ulimit -v")
def test_many_threads_fit_under_a_cap_on_address_space(place):
    source = "import time\nfrom kernel import *\n@hookimpl\ndef kernel_search():\n time.sleep(0.5)\n"
    for number in range(12):
        install(place.site, f"p{number}", source)
    done = subprocess.run(
        f"ulimit -s 8192 && ulimit -v 450000 && exec {sys.executable} -P -m kernel mcp",
        shell=True,
        input=b'{"kind":"tool","tool":"search_all","args":{"query":"a"}}\n',
        cwd=place.root,
        env=place.environment({"KERNEL_PACKS": ",".join(f"p{number}" for number in range(12))}),
        capture_output=True,
    )
    reply = json.loads(json.loads(done.stdout)["content"][0]["text"])
    assert (reply["total"], reply.get("unanswered")) == (0, None)
