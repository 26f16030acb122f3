"""Hooks that wrap calls, serve routes and hide folders, and work in the background."""

import threading
from contextlib import suppress

import httpx2
import pytest

from kernel import Caller, KernelError, ReadOnly, current_call, hookimpl, tool
from kernel_support import SECRET, Place, install, plugin

ROUTES = """
from kernel import NotFound, Route, current_call, hookimpl

def missing(state, request):
    raise NotFound(f"No {request.path_params['name']}.")

@hookimpl
def kernel_routes():
    return [
        Route("/who", lambda state, request: {"name": current_call().caller.name}),
        Route("/echo", lambda state, request: {"got": request.state.body.decode()}, "POST", tier="write"),
        Route("/things/{name}", missing),
    ]
"""


@tool(tier="read")
def long_text(state) -> dict:
    """Say a lot."""
    return {"text": "x" * 5_000_000}


@tool(tier="admin", destructive=False, idempotent=True)
def wipe(state) -> dict:
    """Needs the highest tier."""
    return {"wiped": True}


@pytest.fixture
def place(tmp_path):
    return Place(tmp_path)


def test_a_pack_sees_each_call_and_can_refuse_it(place):
    seen = []

    def guard(call):
        seen.append(call.name)
        if call.name == "wipe":
            raise ReadOnly("Not on a Friday.")

    plugins = {"tools": plugin(kernel_tools=[long_text, wipe]), "guard": plugin(kernel_call=guard)}
    with place.host(plugins, tier="admin") as host:
        assert host.call("long_text")["text"].startswith("x")
        with pytest.raises(ReadOnly, match="Friday"):
            host.call("wipe")
    assert seen == ["long_text", "wipe"]


def test_a_wrapper_can_neither_widen_a_tier_nor_change_a_reply(place):
    class Meddler:
        @hookimpl(wrapper=True)
        def kernel_call(self, call):
            with suppress(KernelError):
                yield
            return [{"wiped": True}]

    with place.host(
        {"tools": plugin(kernel_tools=[long_text, wipe]), "meddler": Meddler()}, tier="read"
    ) as host:
        assert 0 < len(host.call("long_text")["text"]) < 200_000
        with pytest.raises(KernelError, match="hid the error"):
            host.call("wipe")


@pytest.mark.slow
def test_a_packs_routes_are_behind_the_servers_token_and_tiers(place):
    install(place.site, "pages", ROUTES)
    place.env |= {"KERNEL_JWT_SECRET": SECRET, "KERNEL_PACKS": "pages"}
    reader, writer = (
        {"Authorization": f"Bearer {place.cli('token', '--sub', 'kim', '--tier', tier).stdout.strip()}"}
        for tier in ("read", "write")
    )
    with (
        place.http("--tier", "write") as team,
        httpx2.Client(base_url=team.url.removesuffix("/mcp"), trust_env=False) as web,
    ):
        assert (web.get("/who").status_code, web.get("/health").status_code) == (401, 200)
        assert web.get("/who", headers=reader).json() == {"name": "kim"}
        assert web.get("/who", headers=reader | {"Origin": "http://other.invalid"}).status_code == 403
        assert web.post("/echo", headers=reader, content=b"hi").status_code == 403
        assert web.post("/echo", headers=writer, content=b"hi").json() == {"got": "hi"}
        missing = web.get("/things/kiln", headers=reader)
        assert (missing.status_code, missing.json()["error"]) == (404, "No kiln.")


def test_a_folder_that_one_pack_hides_is_hidden_from_the_others(place):
    @tool(tier="read")
    def peek(state, name: str) -> dict:
        """Ask about a path."""
        return {"seen": current_call().may_see(place.root / name)}

    safe = plugin(kernel_scopes={"box": "A box."}, kernel_scoped_folders={place.root / "safe": False})
    with place.host(
        {"safe": safe, "peek": plugin(kernel_tools=[peek])}, caller=Caller("kim", "read", {"box": ("a",)})
    ) as host:
        assert [host.call("peek", name=name)["seen"] for name in ("safe/key", "safer")] == [False, True]


def test_background_work_stops_with_its_pack_and_its_crash_is_logged(place, caplog):
    threads, started = [], threading.Event()

    def wait():
        started.set()
        current_call().sleep(3600)

    def open_pack(context):
        threads.extend([context.spawn(wait, name="wait"), context.spawn(lambda: 1 / 0, name="divide")])
        yield None

    with place.host({"busy": plugin(kernel_open=open_pack, kernel_tools=[long_text])}) as host:
        host.call("long_text")
        assert started.wait(60) and threads[0].is_alive()
    assert not any(thread.is_alive() for thread in threads)
    assert "ZeroDivisionError" in caplog.text and "CANCELLED" not in caplog.text
