"""The team server: tokens, limits, the log and a clean stop."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor

import httpx2
import jwt
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from kernel_support import GUARDED, SECRET, post, reply_of, signed, wait_for


@pytest.fixture(scope="module")
def team(office):
    with office.http() as server:
        yield server


async def with_client(url, token, mode, work):
    async with (
        httpx2.AsyncClient(
            headers={"Authorization": f"Bearer {token}"}, trust_env=False, timeout=120
        ) as http,
        Client(streamable_http_client(url, http_client=http), mode=mode) as client,
    ):
        return await work(client)


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["legacy", "auto"])
def test_the_sdks_client_gets_its_tokens_tier_and_progress_in_both_eras(office, team, mode):
    token = office.cli("token", "--sub", "ada", "--tier", "read", "--shelf", "a").stdout.strip()
    seen = []

    async def note(done, total, message):
        seen.append(done)

    async def work(client):
        names = {tool.name for tool in (await client.list_tools()).tools}
        await client.call_tool("slow", {"seconds": 0.3}, progress_callback=note)
        replies = [await client.call_tool("whoami"), await client.call_tool("put", {"pages": []})]
        return client.protocol_version, names, [json.loads(each.content[0].text) for each in replies]

    version, names, (me, refusal) = asyncio.run(with_client(team.url, token, mode, work))
    assert version == {"legacy": "2025-11-25", "auto": "2026-07-28"}[mode]
    assert "echo" in names and "put" not in names and seen
    assert (me, refusal["error_code"]) == ({"name": "ada", "tier": "read", "sees_b": False}, "READ_ONLY")


@pytest.mark.parametrize("mode", ["legacy", "auto"])
@pytest.mark.slow
def test_a_call_that_its_client_gives_up_on_stops(team, tmp_path, mode):
    mark = tmp_path / "mark"

    async def work(client):
        begun = asyncio.Event()

        async def note(*_):
            begun.set()

        call = asyncio.create_task(
            client.call_tool("slow", {"seconds": 100, "mark": str(mark)}, progress_callback=note)
        )
        await begun.wait()
        call.cancel()
        return await asyncio.to_thread(wait_for, lambda: mark.exists() and mark.read_text())

    assert asyncio.run(with_client(team.url, signed(), mode, work)) == "cancelled"


def test_a_token_never_widens_the_servers_tier(team):
    assert reply_of(post(team.url, "whoami", token=signed(tier="admin")))["tier"] == "write"


@pytest.mark.parametrize(
    "claims",
    [
        {"key": SECRET[::-1]},
        {"key": None, "algorithm": "none"},
        {"algorithm": "HS384"},
        {"exp": 1},
        {"exp": None},
        {"aud": "another"},
        {"aud": None},
        {"sub": None},
        {"sub": " "},
        {"tier": "root"},
        {"allow": {"shelf": "a"}},
    ],
    ids=str,
)
def test_a_token_that_is_wrong_in_any_way_is_turned_away(team, claims):
    assert post(team.url, "whoami", token=signed(**claims)).status_code == 401


def test_without_a_token_the_refusal_points_to_the_metadata(team):
    for token in (None, "junk", "a.b.c"):
        refused = post(team.url, "whoami", token=token)
        assert refused.status_code == 401
    address = refused.headers["www-authenticate"].split('resource_metadata="')[1].split('"')[0]
    assert address == team.url.replace("/mcp", "/.well-known/oauth-protected-resource/mcp")
    for each in (address, address.removesuffix("/mcp")):
        assert httpx2.get(each, trust_env=False).json()["resource"] == team.url
    assert httpx2.get(team.url.replace("/mcp", "/health"), trust_env=False).json() == {"status": "ok"}


def test_a_foreign_host_or_origin_and_an_oversized_request_are_refused(team):
    token = signed()
    assert post(team.url, "echo", token=token, headers={"Host": "other.invalid"}).status_code == 421
    assert post(team.url, "echo", token=token, headers={"Origin": "https://other.invalid"}).status_code == 403
    assert post(team.url, "echo", token=token, headers={"Origin": "http://localhost"}).status_code == 200
    assert post(team.url, "echo", {"text": "x" * 4 * 1024 * 1024}, token=token).status_code == 413


def test_each_call_is_logged_without_its_text_or_token(team):
    token = signed(sub="logged")
    post(team.url, "echo", {"text": "private words", "count": -1}, token=token)
    (line,) = [json.loads(each) for each in team.log.read_text().splitlines() if '"logged"' in each]
    assert (line["tool"], line["outcome"], line["ms"] >= 0) == ("echo", "VALIDATION_FAILED", True)
    assert not any(text in team.log.read_text() for text in ("private words", token, SECRET))


@pytest.mark.slow
def test_one_caller_past_its_rate_does_not_slow_another(place):
    with place.http(env=GUARDED | {"KERNEL_RATE_LIMIT": "2"}) as team:
        replies = [reply_of(post(team.url, "whoami", token=signed())) for _ in range(4)]
        assert (replies[-1]["error_code"], replies[-1]["retryable"]) == ("RATE_LIMITED", True)
        assert reply_of(post(team.url, "whoami", token=signed(sub="bo")))["name"] == "bo"


@pytest.mark.slow
def test_a_signal_lets_running_calls_answer_first(place):
    with place.http() as team, ThreadPoolExecutor(1) as pool:
        begun = place.root / "begun"
        running = pool.submit(post, team.url, "slow", {"seconds": 1, "begun": str(begun)})
        wait_for(begun.exists)
        team.process.terminate()
        assert (reply_of(running.result()), team.process.wait(60)) == ("done", 0)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("address", "env", "cause"),
    [
        ("0.0.0.0:0", {}, "no token"),
        ("127.0.0.1:0", {"KERNEL_PUBLIC_URL": "https://team.invalid/mcp"}, "no token"),
        ("127.0.0.1:0", {"KERNEL_JWT_SECRET": "short"}, "weak"),
        ("127.0.0.1:0", {"KERNEL_JWT_SECRET": "a" * 64}, "weak"),
        ("127.0.0.1:0", {"KERNEL_JWKS_URL": "http://127.0.0.1:1/keys"}, "KERNEL_JWT_ISSUER"),
        ("127.0.0.1:99999", {}, "HOST:PORT"),
    ],
)
def test_an_unsafe_server_refuses_to_start(place, address, env, cause):
    done = place.cli("mcp", "--http", address, env=env)
    assert (done.returncode, done.stdout) == (1, "")
    assert cause in done.stderr


def test_a_token_holds_what_was_asked_and_needs_a_secret(office, place):
    words = ["token", "--sub", "ada", "--tier", "write", "--expires", "2h", "--shelf", "b", "--shelf", "a"]
    claims = jwt.decode(office.cli(*words).stdout.strip(), SECRET, ["HS256"], audience="kernel")
    assert (claims["exp"] - claims["iat"], claims["allow"]) == (7200, {"shelf": ["a", "b"]})
    refused = place.cli(*words)
    assert (refused.returncode, refused.stdout, "KERNEL_JWT_SECRET" in refused.stderr) == (1, "", True)


@pytest.mark.slow
def test_in_compact_mode_the_log_names_the_tool_that_ran(place):
    with place.http("--compact") as team:
        post(team.url, "call_read_tool", {"name": "echo"})
        assert json.loads(team.log.read_text().splitlines()[-1])["tool"] == "echo"
