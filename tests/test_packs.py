"""Finding, opening and extending packs. A bad one never takes the others down, and is never silent."""

import json
import threading
from typing import Any

import pytest

from kernel import KernelError, NotConfigured, current_call, hookspec, tool
from kernel.testing import check_pack
from kernel_support import install, plugin

HEAD = "from kernel import *\n"
ONE_TOOL = (
    HEAD
    + '@tool(tier="read")\ndef {}(_, x: {} = None):\n "D"\n return "rival"\n'
    + "@hookimpl\ndef kernel_tools(): return [{}]\n"
)
BROKEN = {
    "syntax": ("def (", "SyntaxError"),
    "missing": ("import not_installed_anywhere", "not_installed_anywhere"),
    "exits": ("raise SystemExit(3)", "SystemExit"),
    "raises": (HEAD + "@hookimpl\ndef kernel_tools(): 1 / 0", "ZeroDivisionError"),
    "undeclared": (HEAD + "@hookimpl\ndef kernel_tools(): return [len]", "not a Tool"),
    "misspelt": (HEAD + "@hookimpl\ndef kernel_tool(): return []", "did you mean kernel_tools"),
    "signature": (HEAD + "@hookimpl\ndef kernel_open(ctx): yield", "ctx"),
    "orphan": (
        HEAD + "@hookimpl\ndef kernel_requires(): return ['absent']",
        "requires absent, which is not installed",
    ),
    "dependent": (
        HEAD + "@hookimpl\ndef kernel_requires(): return ['syntax']",
        "requires syntax, which is broken",
    ),
    "circular": (HEAD + "@hookimpl\ndef kernel_requires(): return ['circular']", "requires circular"),
    "schema": (ONE_TOOL.format("odd", "type(print)", "odd"), "Schema"),
}


@tool(tier="read")
def state(value):
    """Gives the state."""
    return {"state": value}


@pytest.mark.slow
def test_each_broken_pack_is_skipped_whole_and_reported(place):
    del place.env["KERNEL_PACKS"]
    for name, (source, _) in BROKEN.items():
        install(place.site, name, source)
    rows = {row["name"]: row for row in place.json("packs")}
    for name, (_, cause) in BROKEN.items():
        assert rows[name]["status"] == "broken" and cause in rows[name]["problem"]
    with place.serve("--a-flag-of-a-broken-pack", "value") as server:
        assert server.call("echo", text="alive")["text"] == "alive"
        assert "The pack syntax is skipped" in server.stderr
        assert "--a-flag-of-a-broken-pack value" in server.stderr


@pytest.mark.slow
def test_a_contested_name_is_withheld_until_a_setting_picks_its_owner(place):
    install(place.site, "rival", ONE_TOOL.format("echo", "str", "echo"))
    place.env["KERNEL_PACKS"] = "sample,rival"
    done = place.cli("call", "echo")
    assert "rival and sample both declare it" in json.loads(done.stdout)["error"]
    assert place.json("call", "whoami")["tier"] == "write"
    (place.root / "kernel.toml").write_text('[owners]\necho = "rival"\n')
    assert place.cli("call", "echo").stdout == "rival\n"


def test_an_unknown_pack_is_refused_with_near_names(place):
    done = place.cli("mcp", "--packs", "sampel")
    assert done.returncode == 1 and "choose from: sample" in done.stderr


def test_a_required_pack_comes_along_opens_first_and_closes_last(place):
    events = []

    def base():
        events.append("base opens")
        yield "base state"
        events.append("base closes")

    def top(context):
        events.append("top opens")
        yield context.require("base")
        events.append("top closes")

    plugins = {
        "top": plugin(kernel_open=top, kernel_requires=["base"], kernel_tools=[state]),
        "base": plugin(kernel_open=base),
    }
    with place.host(plugins, settings={"": {"packs": ["top"]}}) as host:
        assert host.call("state") == host.call("state") == {"state": "base state"}
    assert events == ["base opens", "top opens", "top closes", "base closes"]


def test_a_pack_that_failed_to_open_is_tried_again(place):
    def opens():
        if not (place.root / "needed").exists():
            raise NotConfigured("needed is missing.")
        yield "open"

    with place.host({"p": plugin(kernel_open=opens, kernel_tools=[state])}) as host:
        with pytest.raises(NotConfigured):
            host.call("state")
        (place.root / "needed").touch()
        assert host.call("state") == {"state": "open"}


@pytest.mark.slow
def test_the_handshake_does_not_wait_for_a_pack_and_a_call_does_with_progress(place):
    gate = place.root / "gate"
    opens = "@hookimpl\ndef kernel_open():\n import os, time\n"
    opens += f" while not os.path.exists({str(gate)!r}): time.sleep(.01)\n yield 1\n"
    install(place.site, "heavy", ONE_TOOL.format("heavy", "str", "heavy") + opens)
    with place.serve("--packs", "heavy,sample") as server:
        assert "heavy" in [each["name"] for each in server.request("tools/list")["result"]["tools"]]
        params = {"name": "heavy", "_meta": {"progressToken": "t"}}
        server.send({"jsonrpc": "2.0", "id": "waits", "method": "tools/call", "params": params})
        while not server.notifications:
            assert server.call("slow", seconds=0.05) == "done"
        gate.touch()
        assert server.receive()["id"] == "waits"
        assert server.notifications[0]["params"]["message"] == "Opening heavy"


@pytest.mark.slow
def test_a_pack_asks_its_own_hook_and_hears_of_each_failure(place):
    release = threading.Event()

    class Hooks:
        @hookspec
        def colours(self, state, shade): ...

    @tool(tier="read")
    def ask(context):
        """Asks."""
        answers = context.ask("colours", shade="dark", timeout=3)
        return {each.pack: each.error.code if each.error else each.value for each in answers}

    def itself(context):
        yield context

    def own_state():
        yield "red"

    def good(state, shade):
        yield f"{shade} {state} for {current_call().name}"

    plugins = {
        "good": plugin(colours=good, kernel_open=own_state),
        "bad": plugin(colours=lambda: 1 / 0),
        "late": plugin(colours=lambda: release.wait()),
        "asker": plugin(kernel_hookspecs=lambda: Hooks, kernel_open=itself, kernel_tools=[ask]),
    }
    with place.host(plugins) as host:
        assert host.call("ask") == {"good": ["dark red for ask"], "bad": "INTERNAL", "late": "BUSY"}
        release.set()


def test_a_packs_own_error_code_reaches_the_caller(place):
    class Sold(KernelError):
        code = "SOLD_OUT"

    @tool(tier="read")
    def buy(_):
        """Buys."""
        raise Sold("None left.", suggestion="Wait.", retryable=True, left=0)

    with place.host({"p": plugin(kernel_tools=[buy])}) as host, pytest.raises(Sold) as caught:
        host.call("buy")
    expected = {
        "error": "None left.",
        "error_code": "SOLD_OUT",
        "retryable": True,
        "suggestion": "Wait.",
        "left": 0,
    }
    assert caught.value.to_dict() == expected


def test_check_pack_names_each_broken_rule():
    @tool(tier="read", name="history")
    def sloppy(_, anything: Any, rows: list, pair: tuple[int, int]):
        """Sloppy."""

    with pytest.raises(AssertionError) as caught:
        check_pack("sloppy", plugin(kernel_tools=[sloppy], kernel_instructions="word " * 100))
    for fault in (
        "anything: needs exactly one",
        "rows[]: needs",
        "prefixItems",
        "instructions",
        "by builtin",
    ):
        assert fault in str(caught.value)
