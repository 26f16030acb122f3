"""`kernel mcp-setup --url`."""

import json
import sys
import tomllib

import pytest

from kernel.kit import jsonc
from kernel_support import git

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="these are Linux's folders"),
]
URL = "https://memory.example.invalid/mcp"


def bearer(reference):
    return {"headers": {"Authorization": f"Bearer {reference}"}}


ENTRIES = {
    "claude-code": {"type": "http", "url": URL, **bearer("${KERNEL_TOKEN:-}")},
    "cursor": {"url": URL, **bearer("${env:KERNEL_TOKEN}")},
    "vscode": {"type": "http", "url": URL, **bearer("${env:KERNEL_TOKEN}")},
    "codex": {"url": URL, "bearer_token_env_var": "KERNEL_TOKEN"},
    "gemini": {"httpUrl": URL, **bearer("${KERNEL_TOKEN}")},
    "windsurf": {"serverUrl": URL, **bearer("${env:KERNEL_TOKEN}")},
    "zed": {"url": URL},
    "opencode": {"type": "remote", "url": URL, **bearer("{env:KERNEL_TOKEN}")},
}


def set_up(place, *args, env=None):
    return json.loads(place.cli("mcp-setup", *args, env=env).stdout)["clients"]


def entry(report):
    with open(report["location"], encoding="utf-8") as file:  # noqa: PTH123
        (servers,) = (tomllib.loads if report["client"] == "codex" else jsonc.load)(file.read()).values()
    return servers.get("kernel")


def test_each_client_goes_from_a_program_to_an_address_and_back(place):
    clients, env = ["--client", ",".join(ENTRIES)], {"KERNEL_TOKEN": "hunter2"}
    local = [*map(entry, set_up(place, *clients))]
    reports = set_up(place, *clients, "--url", " HTTPS://memory.example.invalid/ ", env=env)
    assert {each["client"]: entry(each) for each in reports} == ENTRIES
    assert all("kernel mcp" in each["was"] and each["url"] == URL for each in reports)
    assert "by hand" in reports[6]["notes"][0] and "hunter2" not in str(reports)
    again = set_up(place, *clients, "--url", URL)
    assert {each["status"] for each in again} == {"unchanged"} and "Set KERNEL_TOKEN" in again[0]["notes"][0]
    back = set_up(place, *clients)
    assert back.pop(6)["status"] == "failed"  # nothing in Zed's entry shows that it is ours
    assert [*map(entry, back)] == local[:6] + local[7:]
    assert set_up(place, "--client", "zed", "--url", URL, "--remove")[0]["status"] == "removed"


def test_a_users_own_headers_stay_and_go_to_no_other_server(place):
    own = {"url": URL, "timeout": 5, "headers": {"authorization": "Bearer pasted", "X-Proxy": "secret"}}
    (place.root / ".mcp.json").write_text(json.dumps({"mcpServers": {"kernel": own}}))
    words = ["--client", "claude-code", "--project", "--url"]
    (refused,) = set_up(place, *words, "https://other.example.invalid/mcp")
    assert "points at another server" in refused["error"] and entry(refused) == own
    (same,) = set_up(place, *words, URL, "--forward", "KERNEL_TOKEN_ACME")
    assert entry(same)["headers"] == {"X-Proxy": "secret", "Authorization": "Bearer ${KERNEL_TOKEN_ACME:-}"}
    assert "taken out" in same["notes"][0]
    (moved,) = set_up(place, *words, "http://other.example.invalid:8765", "--no-token")
    assert entry(moved) == {"type": "http", "url": "http://other.example.invalid:8765/mcp", "timeout": 5}
    assert "X-Proxy" in moved["notes"][0] and "secret" not in str(moved)


def test_init_leaves_the_address_and_remove_takes_it_out(place):
    git(place.root, "init")
    assert place.cli("init", "--yes", "--client", "claude-code").returncode == 0
    (report,) = set_up(place, "--client", "claude-code", "--project", "--url", URL)
    assert "hooks still read the files here" in report["notes"][-1]
    assert place.cli("init", "--yes", "--client", "claude-code").returncode == 0
    assert entry(report) == ENTRIES["claude-code"]
    assert [each["status"] for each in set_up(place, "--client", "claude-code", "--remove")].count(
        "removed"
    ) == 2


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--url", "memory.example.invalid"], "plain address"),
        (["--url", "https://ada:hunter2@memory.example.invalid/mcp"], "plain address"),
        (["--url", "https://memory.example.invalid/${HOME}"], "plain address"),
        (["--url", URL, "--tier", "read"], "the token decide"),
        (["--url", URL, "--forward", "A", "--no-token"], "one --forward"),
        (["--no-token"], "needs --url"),
        (["--url", URL, "--client", "claude-desktop"], "connector"),
    ],
)
def test_what_cannot_be_honoured_is_refused(place, words, cause):
    done = place.cli("mcp-setup", *words, *([] if "--client" in words else ["--client", "cursor"]))
    assert (
        done.returncode and cause in done.stdout + done.stderr and "hunter2" not in done.stdout + done.stderr
    )
    assert not list(place.home.rglob("*.json"))
