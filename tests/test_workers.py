"""A team server of several processes behaves as one."""

import asyncio
import re
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import httpx2
import psutil
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from kernel.kit.writes import folder_lock
from kernel_support import GUARDED, has_ended, hello, install, post, reply_of, signed, wait_for

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform == "win32", reason="needs fork")]


@pytest.fixture(scope="module")
def team(office):
    with office.http("--workers", 2) as server:
        yield server


def workers(team):
    return psutil.Process(team.process.pid).children()


@contextmanager
def paused(*processes):
    with ExitStack() as stack:
        for each in processes:
            each.suspend()
            stack.callback(each.resume)
        wait_for(lambda: all(each.status() == psutil.STATUS_STOPPED for each in processes))
        yield


def only(team, number):
    """While the other worker is paused, this one takes every new connection."""
    return paused(workers(team)[1 - number])


def send(team, session=None, sub="ada", **message):
    """One message of the handshake era, on a connection of its own."""
    headers = {"Accept": "application/json, text/event-stream", "Authorization": f"Bearer {signed(sub=sub)}"}
    headers |= {"Mcp-Session-Id": session, "MCP-Protocol-Version": "2025-11-25"} if session else {}
    return httpx2.post(
        team.url, json={"jsonrpc": "2.0", **message}, headers=headers, trust_env=False, timeout=120
    )


def open_session(team, client="test"):
    return send(team, id=0, method="initialize", params=hello(client)).headers["mcp-session-id"]


def metrics(team, tier="admin"):
    headers = {"Authorization": f"Bearer {signed(sub='prometheus', tier=tier)}"} if tier else {}
    return httpx2.get(team.url.replace("/mcp", "/metrics"), headers=headers, trust_env=False, timeout=120)


def samples(team):
    return {
        name: float(value) for name, value in re.findall(r"^kernel_(.+) (\S+)$", metrics(team).text, re.M)
    }


@pytest.mark.parametrize(("mode", "version"), [("legacy", "2025-11-25"), ("auto", "2026-07-28")])
def test_the_sdks_client_moves_between_workers_in_both_eras(team, mode, version):
    steps = []

    async def note(done, total, message):
        steps.append(done)

    async def use():
        headers = {"Authorization": f"Bearer {signed(sub=mode)}", "Connection": "close"}
        async with (
            httpx2.AsyncClient(headers=headers, trust_env=False, timeout=120) as http,
            Client(streamable_http_client(team.url, http_client=http), mode=mode) as client,
        ):
            assert client.protocol_version == version
            for number in (0, 1, 0, 1):
                with only(team, number):
                    steps.clear()
                    await client.call_tool("slow", {"seconds": 0.1}, progress_callback=note)
                    assert steps and mode in (await client.call_tool("whoami")).content[0].text
                    assert (await client.read_resource("sample://pages/a")).contents

    asyncio.run(use())


def test_every_worker_knows_the_clients_name_and_so_its_limit(team):
    with only(team, 0):
        limited, other = open_session(team, "codex-mcp-client"), open_session(team, "é/ .\n")
    params = {"name": "bodies", "arguments": {"lengths": [8000] * 4}}
    with only(team, 1):
        replies = [
            send(team, each, id=1, method="tools/call", params=params) for each in (limited, other) * 2
        ]
    assert ["body_truncated" in each.text for each in replies] == [True, False] * 2


def test_a_cancellation_reaches_the_worker_that_runs_the_call_and_only_from_its_caller(team, tmp_path):
    session = open_session(team)

    def outcome(request_id, cancelled_by):
        begun, mark = tmp_path / f"begun-{request_id}", tmp_path / f"mark-{request_id}"
        seconds = 100 if cancelled_by == "ada" else 2
        params = {"name": "slow", "arguments": {"seconds": seconds, "begun": str(begun), "mark": str(mark)}}
        with ThreadPoolExecutor(1) as pool:
            with only(team, 0):
                pool.submit(send, team, session, id=request_id, method="tools/call", params=params)
                wait_for(begun.exists)
            with only(team, 1):
                cancel = {"method": "notifications/cancelled", "params": {"requestId": request_id}}
                assert send(team, session, cancelled_by, **cancel).status_code == 202
        return mark.read_text()

    assert [outcome(1, "ada"), outcome(2, "bo"), outcome(3, "ada")] == ["cancelled", "finished", "cancelled"]


def test_a_call_on_the_shortcut_stops_when_its_client_goes(team, tmp_path):
    begun, mark = tmp_path / "begun", tmp_path / "mark"
    params = {"name": "slow", "arguments": {"seconds": 0}, "_meta": {"progressToken": 1}}
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    headers = {"Accept": "application/json, text/event-stream", "Authorization": f"Bearer {signed()}"}
    with only(team, 0), httpx2.Client(headers=headers, trust_env=False, timeout=120) as http:
        http.post(team.url, json=message)
        params["arguments"] = {"seconds": 100, "begun": str(begun), "mark": str(mark)}
        with http.stream("POST", team.url, json=message):
            wait_for(begun.exists)
    assert wait_for(lambda: mark.exists() and mark.read_text()) == "cancelled"


def test_one_worker_knows_the_writes_claims_and_jobs_of_another(place):
    (place.root / "kb").mkdir()
    (place.root / "kb" / "kb.yaml").write_text("name: kb\n")
    with place.http("--workers", 2, "--packs", "pyrite-kb", "--tier", "admin", env=GUARDED) as team:

        def call(worker, tool, **arguments):
            """On a connection that only this worker could take. Both run, as either may hold the index's lock."""
            headers = {"Accept": "application/json, text/event-stream"}
            headers["Authorization"] = f"Bearer {signed(sub='ci', tier='admin')}"
            params = {"name": tool, "arguments": arguments}
            with httpx2.Client(headers=headers, trust_env=False, timeout=120) as http:
                with only(team, worker):
                    http.get(team.url.replace("/mcp", "/health"))
                message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
                return reply_of(http.post(team.url, json=message))

        for worker, title in enumerate(["Apple", "Banana"]):
            call(worker, "kb_create", kb_name="kb", entry_type="note", title=title, body="Fruit.")
        assert len(call(0, "kb_search", query="fruit", mode="keyword")["results"]) == 2
        undone = call(0, "undo")
        assert (undone["restored"][0].endswith("banana.md"), undone.get("warnings")) == (True, None)

        task = {"kb_name": "kb", "task_id": call(0, "task_create", kb_name="kb", title="Peel")["entry_id"]}
        assert call(0, "task_claim", **task, assignee="agent-7")["claimed"]
        assert call(1, "task_claim", **task, assignee="agent-8")["error_code"] == "CONFLICT"
        moved = call(1, "task_update", **task, status="in_progress")
        assert "error" not in moved and "does not show that it is theirs" not in str(moved)

        job = call(0, "kb_index_sync", kb_name="kb", background=True)["job_id"]
        wait_for(lambda: call(1, "kb_index_job_status", job_id=job)["status"] == "completed")


def test_metrics_are_summed_over_the_workers_and_are_for_admin_tokens(team):
    assert [metrics(team, tier).status_code for tier in (None, "write", "admin")] == [401, 403, 200]
    before = samples(team)
    for number in (0, 1):
        with only(team, number):
            for tool, arguments in (("echo", {}), ("echo", {"count": -1}), (f'made "up" {number}', {})):
                post(team.url, tool, arguments, signed())
            post(team.url, "echo", token="junk")
    after = samples(team)
    counted = [
        'calls_total{tool="echo",outcome="ok"}',
        'calls_total{tool="echo",outcome="VALIDATION_FAILED"}',
        'calls_total{tool="unknown",outcome="UNKNOWN_TOOL"}',
        "refused_tokens_total",
        'call_seconds_count{tool="echo"}',
        'call_seconds_bucket{tool="echo",le="+Inf"}',
    ]
    assert [after[name] - before.get(name, 0) for name in counted] == [2, 2, 2, 2, 4, 4]
    assert (after["workers"], after["calls_running"]) == (2, 1)
    assert "made" not in metrics(team).text


def test_a_read_does_not_wait_behind_more_writers_than_there_are_threads(office, team):
    (folder := office.root / "pages").mkdir(exist_ok=True)

    def write(number):
        return reply_of(post(team.url, "set_fields", {"name": "all.md", f"k{number}": 1}, signed()))

    with only(team, 0), ThreadPoolExecutor(70) as pool:
        with folder_lock(folder):
            writes = [pool.submit(write, number) for number in range(70)]
            wait_for(lambda: samples(team)["calls_running"] > 64)
            assert reply_of(post(team.url, "echo", {"text": "read"}, signed()))["text"] == "read"
            assert not any(each.done() for each in writes)
        assert all("set" in each.result() for each in writes)
    assert (folder / "all.md").read_text().count(": 1") == 70


def test_a_worker_with_many_more_calls_than_another_closes_its_connections(office, team):
    (folder := office.root / "pages").mkdir(exist_ok=True)

    def is_closed():
        return post(team.url, "echo", token=signed()).headers.get("connection") == "close"

    with only(team, 0), ThreadPoolExecutor(8) as pool:
        assert not any(is_closed() for _ in range(2))
        with folder_lock(folder):
            for number in range(8):
                pool.submit(post, team.url, "set_fields", {"name": "busy.md", f"k{number}": 1}, signed())
            wait_for(is_closed)


@pytest.mark.skipif(sys.platform != "linux", reason="only there is a core chosen")
@pytest.mark.parametrize("count", [2, 3])
def test_workers_keep_to_a_core_each_only_if_there_is_one_for_each(place, count):
    own = psutil.Process()
    if len(cores := own.cpu_affinity()) < 2:
        pytest.skip("needs two cores")
    with ExitStack() as stack:
        stack.callback(own.cpu_affinity, cores)
        own.cpu_affinity(cores[:2])
        team = stack.enter_context(place.http("--workers", count))
        for serving in workers(team):
            others = [each for each in workers(team) if each != serving]
            with paused(*others):
                assert httpx2.get(
                    team.url.replace("/mcp", "/health"), trust_env=False, timeout=120
                ).is_success
        expected = [cores[:1], cores[1:2]] if count == 2 else [cores[:2]] * 3
        assert sorted(each.cpu_affinity() for each in workers(team)) == expected


def test_the_rate_is_counted_over_all_workers_and_the_pages_have_one_key(place):
    place.env["KERNEL_PACKS"] = "sample,web-ui"
    with place.http("--workers", 2, "--ui", env={"KERNEL_RATE_LIMIT": "2"}) as team:
        page = wait_for(lambda: re.search(r"pages are at (\S+)\n", team.log.read_text()))[1]
        with httpx2.Client(headers={"Connection": "close"}, trust_env=False, timeout=120) as browser:
            with only(team, 0):
                signed_in = browser.get(page)
                post(team.url, "echo")
            with only(team, 1):
                assert browser.get(signed_in.next_request.url).status_code == 200
                assert reply_of(post(team.url, "echo"))["error_code"] == "RATE_LIMITED"


def test_a_worker_that_dies_is_replaced_and_a_signal_lets_running_calls_answer(place):
    with place.http("--workers", 2, env=GUARDED) as team, ThreadPoolExecutor(1) as pool:
        (dead := workers(team)[0]).kill()
        wait_for(lambda: dead not in (now := workers(team)) and len(now) == 2)
        for number in (0, 1):
            with only(team, number):
                assert samples(team)["worker_deaths_total"] == 1
        assert f"(pid {dead.pid})" in team.log.read_text()
        begun, everyone = place.root / "begun", [team.process, *workers(team)]
        running = pool.submit(post, team.url, "slow", {"seconds": 2, "begun": str(begun)}, signed())
        wait_for(begun.exists)
        for each in everyone:  # as a terminal's Ctrl-C does
            each.send_signal(signal.SIGINT)
        assert (reply_of(running.result()), team.process.wait(60)) == ("done", 0)
        assert not any(each.is_running() for each in everyone[1:])


def test_workers_end_when_their_parent_is_killed(place):
    with place.http("--workers", 2) as team:
        left = workers(team)
        team.process.kill()
        wait_for(lambda: all(has_ended(each.pid) for each in left))


def test_what_keeps_a_worker_from_starting_is_said_once_and_stops_the_server(place):
    source = (
        "from kernel import *\n@hookimpl\ndef kernel_team_store():\n raise NotConfigured('No store here.')\n"
    )
    install(place.site, "store", source)
    done = place.cli("mcp", "--http", "127.0.0.1:0", "--workers", 3, "--packs", "store")
    assert (done.returncode, done.stderr.count("No store here."), " at http" in done.stderr) == (1, 1, False)
    assert "needs --http" in place.cli("mcp", "--workers", 2).stderr


def test_slow_calls_take_no_turn_from_the_others(team, tmp_path):
    marks = [tmp_path / str(number) for number in range(6)]
    session = open_session(team)
    with only(team, 0), ThreadPoolExecutor(len(marks)) as pool:
        for number, mark in enumerate(marks):
            params = {"name": "slow", "arguments": {"seconds": 200, "begun": str(mark)}}
            pool.submit(send, team, session, id=number, method="tools/call", params=params)
        wait_for(lambda: all(mark.exists() for mark in marks))
        assert reply_of(post(team.url, "echo", {"text": "quick"}, signed()))["text"] == "quick"
        assert samples(team)["calls_running"] == len(marks) + 1
        for number in range(len(marks)):
            send(team, session, method="notifications/cancelled", params={"requestId": number})
