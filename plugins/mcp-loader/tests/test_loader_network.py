import gzip
import json
import re
import socket
import threading
import time
from email.utils import formatdate

import anyio
import pytest
from loader_server import Tracker, running, text_result, tickets
from loader_support import PACK
from starlette.responses import PlainTextResponse, RedirectResponse, Response

from kernel.testing import serve


@pytest.fixture(params=["modern", "handshake"])
def era(request, tracker):
    tracker.era = request.param


@pytest.mark.slow
@pytest.mark.parametrize("status", [429, 503, 404])
def test_temporary_failure_in_mid_walk_is_retried(site, tracker, status):
    """A 404 is how a restarted server says that it has forgotten the session."""
    site.configure(limit=2, retries=1)
    tracker.era, tracker.items = "handshake", tickets(4)
    failures = [PlainTextResponse("Not now", status)]
    tracker.gate = lambda request: (
        tracker.calls and request["method"] == "POST" and failures and failures.pop()
    )
    assert site.sync()["added"] == 4
    assert not failures


@pytest.mark.parametrize(("status", "retryable"), [(401, False), (403, False), (404, False), (502, True)])
def test_http_refusal_is_named_and_tries_are_bounded(site, tracker, status, retryable):
    site.configure(retries=1)
    tracker.gate = lambda _: PlainTextResponse("No", status)
    error = site.failure()
    assert f"HTTP {status}" in error.message
    assert (error.retryable, "tried 2 times" in error.message) == (retryable, retryable)


@pytest.mark.parametrize("as_date", [False, True])
def test_long_retry_after_is_reported_not_waited_for(site, tracker, as_date):
    site.configure(retries=1)
    tracker.gate = lambda _: PlainTextResponse(
        "Slow down", 429, {"Retry-After": formatdate(time.time() + 3600, usegmt=True) if as_date else "3600"}
    )
    assert re.search(r"pause of (3600|35\d\d) s", site.failure().message)


def test_server_that_never_answers_times_out(site, tracker, era):
    site.configure(timeout=0.5)
    tracker.answer = lambda _: anyio.sleep(20)
    error = site.failure()
    assert "within 0.5 s" in error.message
    assert error.retryable


def test_closed_port_is_a_retryable_failure(site):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        site.configure(url=f"http://127.0.0.1:{reserved.getsockname()[1]}/mcp")
        error = site.failure()
    assert (error.code, error.retryable) == ("SOURCE_FAILED", True)
    assert "connection failed" in error.message


@pytest.mark.parametrize("media_type", ["text/html", "application/json", "text/event-stream"])
def test_address_that_is_no_mcp_server_fails_without_waiting(site, tracker, media_type):
    site.configure(timeout=20)
    tracker.gate = lambda _: PlainTextResponse("<html>Sign in</html>", media_type=media_type)
    error = site.failure()
    assert error.code == "SOURCE_FAILED"
    assert "within" not in error.message


def test_redirect_to_another_server_is_not_followed(site, tracker):
    with running(Tracker()) as other:
        tracker.gate = lambda _: RedirectResponse(other.url, 307)
        assert "redirects elsewhere" in site.failure().message
    assert other.requests == []


def test_reply_past_the_size_limit_is_refused(site, tracker, era, monkeypatch):
    monkeypatch.setattr("kernel_loader.client.response_stream.MAX_REPLY_BYTES", 100_000)
    tracker.answer = lambda _: text_result("x" * 200_000)
    assert site.failure().suggestion == "Lower limit in the source."


def gzipped(payload):
    """A stand-in for the tool's reply, spelled as only a JavaScript server would."""

    async def respond(scope, receive, send):
        request = json.loads((await receive())["body"])
        result = {"resultType": "complete", "content": [], "structuredContent": payload}
        body = gzip.compress(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}).encode())
        await Response(body, 200, {"Content-Encoding": "gzip"}, "application/json")(scope, receive, send)

    return lambda request: respond if request.get("mcp-method") == "tools/call" else None


def test_half_an_emoji_costs_one_character_not_the_page(site, tracker):
    tracker.gate = gzipped({"items": [{"id": "a", "body": "😀 \\ud83d \ude00 \ud83d"}]})
    site.sync()
    assert site.documents()["a.md"].body == "😀 \\ud83d \ufffd \ufffd"


def test_size_limit_counts_a_reply_as_decompressed(site, tracker, monkeypatch):
    monkeypatch.setattr("kernel_loader.client.response_stream.MAX_REPLY_BYTES", 100_000)
    tracker.gate = gzipped({"items": [], "filler": "x" * 200_000})
    assert site.failure().suggestion == "Lower limit in the source."


@pytest.mark.slow
def test_real_server_reports_progress_and_a_cancelled_sync_sets_no_mark(site, tracker):
    site.configure(limit=1)
    tracker.items, stalled = tickets(3), threading.Event()
    tracker.answer = lambda given: (
        (stalled.set() or anyio.sleep(20)) if "cursor" in given else tracker.page(given)
    )
    with serve("--packs", PACK, "--sources", site.file, cwd=site.root, home=site.home) as server:
        params = {"name": "loader_sync", "arguments": {}, "_meta": {"progressToken": "p"}}
        server.send({"jsonrpc": "2.0", "id": "slow", "method": "tools/call", "params": params})
        assert stalled.wait(60)
        assert (site.ids(), site.mark()) == ({"T-1"}, None)
        tracker.answer = tracker.page
        server.send({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": "slow"}})
        assert server.call("loader_sync", source="issues")["added"] == 2
        assert any("issues: " in each["params"]["message"] for each in server.notifications)
