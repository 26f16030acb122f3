"""A call that skips the SDK gets the answer that the SDK gives."""

import json
import re

import httpx2
import pytest

from kernel_support import GUARDED, Place, install, post

STATELESS = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": {},
}
PROBE = '''
import traceback
from opentelemetry import trace
from kernel import Embedded, Media, current_call, hookimpl, tool

@tool(tier="read")
def way(_):
    """Say how the call came."""
    return "sdk" if any(each.filename.endswith("server.py") for each in traceback.extract_stack()) else "shortcut"

@tool(tier="read")
def parts(_):
    """Give one part of each kind."""
    current_call().progress(1, 2, "half")
    current_call().warn("Mind the gap.")
    media = Media(b"1", "image/png"), Media(b"2", "audio/wav")
    return "é\\u2028", *media, Embedded("a://b", b"3"), Embedded("a://c", "4")

@tool(tier="read")
def broken(_):
    """Give what cannot be sent."""
    return Media(b"1", None)

@tool(tier="read")
def spans(_):
    """Set up a tracer, and give the names of its spans so far."""
    if not isinstance(trace.get_tracer_provider(), Tracing):
        trace.set_tracer_provider(Tracing())
    return ", ".join(Tracing.names) or "none"

class Tracing(trace.NoOpTracer, trace.TracerProvider):
    names = []

    def get_tracer(self, *_, **__):
        return self

    def start_as_current_span(self, name, *given, **named):
        self.names.append(name)
        return super().start_as_current_span(name, *given, **named)

@hookimpl
def kernel_tools():
    return [way, parts, broken, spans]
'''
CALLS = [
    {"name": "parts", "_meta": {"progressToken": "p", "vendor/id": 1}},
    {"name": "echo", "arguments": {"text": 'é\n"', "count": 2}},
    {"name": "echo", "arguments": {"count": -1}},
    {"name": "nowhere"},
]
MALFORMED = [
    {"name": 3},
    {"name": "echo", "arguments": []},
    {"name": "echo", "_meta": {"progressToken": []}},
    {"name": "echo", "_meta": {"io.modelcontextprotocol/protocolVersion": "1999-01-01"}},
]


@pytest.fixture(scope="module")
def place(tmp_path_factory):
    place = Place(tmp_path_factory.mktemp("shortcut")).with_pack("sample")
    install(place.site, "probe", PROBE)
    place.env["KERNEL_PACKS"] = "sample,probe"
    return place


def check_both_ways(ask, envelope, malformed=MALFORMED):
    """`ask(params)` gives the notifications and the response. An unknown key sends a call to the SDK."""

    def answer(params, **more):
        *notes, response = ask(params | more | {"_meta": envelope | params.get("_meta", {})})
        return notes, response.get("result"), response.get("error", {}).get("code")

    ways = [answer({"name": "way"}, **more)[1]["content"][0]["text"] for more in ({}, {}, {"extra": 1})]
    assert ways == ["sdk", "shortcut", "sdk"]
    for params in CALLS:
        by_sdk = answer(params, extra=1)
        assert by_sdk[1]["content"] and answer(params) == by_sdk
    assert answer(CALLS[0])[0][0]["params"] == {
        "progressToken": "p",
        "progress": 1,
        "total": 2,
        "message": "half",
    }
    assert all(answer(params)[2] for params in malformed)
    assert [answer({"name": "broken"})[2] for _ in range(2)] == [-32603] * 2


@pytest.mark.slow
@pytest.mark.parametrize("envelope", [{}, STATELESS], ids=["handshake", "stateless"])
def test_both_ways_give_the_same_answer_on_stdio(place, envelope):
    with place.serve(handshake=not envelope) as server:

        def ask(params):
            server.notifications.clear()
            response = server.request("tools/call", params)
            return [*server.notifications, response]

        check_both_ways(ask, envelope)


@pytest.mark.slow
@pytest.mark.parametrize(("envelope", "workers"), [({}, 2), (STATELESS, 1)], ids=["handshake", "stateless"])
def test_both_ways_give_the_same_answer_over_http(place, envelope, workers):
    version = "2026-07-28" if envelope else "2025-11-25"
    sent = {"Accept": "application/json, text/event-stream", "MCP-Protocol-Version": version}
    with (
        place.http("--workers", workers) as team,
        httpx2.Client(headers=sent, trust_env=False, timeout=120) as one_connection,
    ):

        def ask(params):
            message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
            headers = {"Mcp-Method": "tools/call", "Mcp-Name": str(params["name"])} if envelope else {}
            text = one_connection.post(team.url, json=message, headers=headers).text
            return [*map(json.loads, re.findall(r"^(?:data: )?(\{.*)$", text, re.MULTILINE))]

        # In the handshake era only the header gives the version, so the last of these is no fault.
        check_both_ways(ask, envelope, MALFORMED if envelope else MALFORMED[:-1])


@pytest.mark.slow
def test_once_a_tracer_is_set_up_every_call_has_its_span(place):
    with place.serve() as server:
        replies = [server.request("tools/call", {"name": name}) for name in ("spans", "way", "way", "spans")]
    assert replies[-1]["result"]["content"][0]["text"] == "tools/call way, tools/call way, tools/call spans"


@pytest.mark.slow
def test_over_http_every_check_holds_after_a_call_was_accepted(place):
    token = place.cli("token", "--sub", "ada", "--tier", "read", env=GUARDED).stdout.strip()
    wrong = {
        421: {"Host": "other.invalid"},
        403: {"Origin": "https://other.invalid"},
        406: {"Accept": "text/html"},
        400: {"Mcp-Name": "echo"},
    }
    with place.http(env=GUARDED) as team:
        for tool in ("echo", "way"):
            post(team.url, tool, token=token)
        assert "shortcut" in post(team.url, "way", token=token).text
        for status, headers in [*wrong.items()] * 2:
            assert post(team.url, "way", token=token, headers=headers).status_code == status
        assert [post(team.url, "way", token=each).status_code for each in (None, token[:-4])] == [401, 401]
        assert post(team.url, "way", {"text": "x" * 4 * 1024 * 1024}, token=token).status_code == 413


@pytest.mark.slow
def test_a_call_before_the_handshake_is_refused_each_time(place):
    line = json.dumps(
        {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "echo"}}
    ).encode()
    with place.serve(handshake=False) as server:
        for _ in range(2):
            server.send(line)
            assert "before initialization" in server.receive()["error"]["message"]


@pytest.mark.slow
def test_end_of_input_waits_for_calls_on_the_shortcut(place):
    with place.serve() as server:
        server.request("tools/list")
        params = {"name": "slow", "arguments": {"seconds": 0.5}}
        server.send({"jsonrpc": "2.0", "id": "last", "method": "tools/call", "params": params})
        server.process.stdin.close()
        assert server.receive()["result"]["content"][0]["text"] == "done"
