"""`kernel mcp-setup` and `kernel doctor`."""

import json
import re
import subprocess
import sys
import tomllib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kernel import Unreadable
from kernel.kit import jsonc
from kernel_support import install

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="these are Linux's folders")
FILES = {
    "claude-code": (".claude.json", ".mcp.json", "mcpServers"),
    "claude-desktop": (".config/Claude/claude_desktop_config.json", None, "mcpServers"),
    "cursor": (".cursor/mcp.json", ".cursor/mcp.json", "mcpServers"),
    "vscode": (".config/Code/User/mcp.json", ".vscode/mcp.json", "servers"),
    "codex": (".codex/config.toml", ".codex/config.toml", "mcp_servers"),
    "gemini": (".gemini/settings.json", ".gemini/settings.json", "mcpServers"),
    "windsurf": (".codeium/windsurf/mcp_config.json", None, "mcpServers"),
    "zed": (".config/zed/settings.json", ".zed/settings.json", "context_servers"),
}
COMMENTED = '// Mine.\n{\n\t"mcpServers": {\n\t\t"café": {"command": "x"}, // keep\n\t},\n\t/* end */\n}\n'
CODEX = (
    '# Mine.\nmodel = "m"\n\n[mcp_servers.other]\ncommand = "x" # keep\n\n# About tui.\n[tui]\nwide = true\n'
)


def entry(path, key="mcpServers"):
    text = path.read_text("utf-8")
    return (tomllib.loads(text) if path.suffix == ".toml" else jsonc.load(text))[key]["kernel"]


def statuses(place, *args, env=None):
    return [each["status"] for each in json.loads(place.cli("mcp-setup", *args, env=env).stdout)["clients"]]


def saved(place, name, data):
    path = place.home / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


@pytest.mark.slow
def test_each_client_gets_the_file_it_reads_and_a_second_run_changes_nothing(place):
    words, env = ["--client", ",".join(FILES), "--tier", "read"], {"SAMPLE_TOKEN": "hunter2"}
    assert statuses(place, *words, "--dry-run", env=env) == ["created"] * 8
    assert not any((place.home / user).exists() for user, _, _ in FILES.values())
    assert statuses(place, *words, env=env) == ["created"] * 8
    for user, _, key in FILES.values():
        assert entry(place.home / user, key)["args"][-5:] == [
            "mcp",
            "--tier",
            "read",
            "--root",
            str(place.root),
        ]
        assert "hunter2" not in (place.home / user).read_text()
    assert entry(place.home / ".cursor/mcp.json")["env"]["SAMPLE_TOKEN"] == "${env:SAMPLE_TOKEN}"
    assert entry(place.home / ".codex/config.toml", "mcp_servers")["env_vars"] == ["SAMPLE_TOKEN"]
    assert statuses(place, env=env) == ["unchanged"] * 8


def test_project_files_are_written_for_the_clients_that_have_them(place):
    expected = ["created" if project else "failed" for _, project, _ in FILES.values()]
    assert statuses(place, "--client", ",".join(FILES), "--project") == expected
    assert all(entry(place.root / project, key) for _, project, key in FILES.values() if project)


@pytest.mark.slow
def test_the_entry_starts_the_same_server_from_any_directory(place):
    place.json("mcp-setup", "--client", "cursor", "--sample-dir", "my pages", env={"SAMPLE_SIZE": "7"})
    ours = entry(place.home / ".cursor/mcp.json")
    done = subprocess.run(
        [ours["command"], *ours["args"]],
        input='{"kind":"tool","tool":"settings"}\n',
        cwd="/",
        env=ours["env"] | {"PYTHONPATH": str(place.site)},
        capture_output=True,
        text=True,
        check=True,
    )
    served = json.loads(json.loads(done.stdout)["content"][0]["text"])
    assert (served["folder"], served["size"]) == (str(place.root / "my pages"), 7)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("client", "data"),
    [
        ("cursor", COMMENTED.encode()),
        ("cursor", COMMENTED.replace("\n", "\r\n").encode("utf-8-sig")),
        ("cursor", COMMENTED.encode("utf-16")),
        ("cursor", COMMENTED.encode("cp1252")),
        ("codex", CODEX.encode()),
        ("codex", CODEX.replace("\n", "\r\n").encode("utf-8-sig")),
        ("codex", CODEX.replace("\n", "\r\n", 2).encode()),
    ],
    ids=range(7),
)
def test_adding_and_removing_gives_back_the_same_bytes(place, client, data):
    path = saved(place, FILES[client][0], data)
    assert statuses(place) == ["created"]
    assert path.read_bytes() != data
    assert statuses(place, "--remove") == ["removed"]
    assert path.read_bytes() == data


@pytest.mark.slow
@pytest.mark.parametrize(
    "text", [CODEX, 'mcp_servers = { other = { command = "x" } }', 'mcp_servers.other.command = "x"']
)
def test_a_changed_entry_keeps_what_the_user_added_and_its_tier(place, text):
    path = saved(place, ".codex/config.toml", text.encode())
    assert statuses(place, "--tier", "read") == ["created"]
    path.write_text(re.sub(r"(command = [^,\n]*kernel.)(,|\n)", r"\1\2 timeout = 30\2", path.read_text()))
    assert statuses(place, "--sample-size", "3") == ["changed"]
    ours = entry(path, "mcp_servers")
    assert (ours["timeout"], "read" in ours["args"], ours["args"][-1]) == (30, True, "3")


@pytest.mark.parametrize(
    "text",
    ['{"mcpServers": {', "[]", '{"mcpServers": {"kernel": {"command": "npx", "args": ["kernel", "mcp"]}}}'],
)
@pytest.mark.slow
def test_a_broken_file_or_anothers_entry_is_left_alone(place, text):
    path = saved(place, ".cursor/mcp.json", text.encode())
    done = place.cli("mcp-setup", "--client", "cursor,gemini")
    assert [each["status"] for each in json.loads(done.stdout)["clients"]] == ["failed", "created"]
    assert (done.returncode, path.read_text()) == (1, text)


def test_compact_mode_is_chosen_for_a_client_whose_cap_would_be_passed(place):
    source = "from kernel import *\ndef f(_):\n 'D'\n@hookimpl\ndef kernel_tools():\n"
    install(place.site, "many", source + " return [tool(tier='read', name=f't{n}')(f) for n in range(41)]")
    place.json("mcp-setup", "--client", "cursor,windsurf", "--packs", "many")
    chosen = ["--compact" in entry(place.home / FILES[name][0])["args"] for name in ("cursor", "windsurf")]
    assert chosen == [True, False]


@pytest.mark.slow
@settings(max_examples=1500, derandomize=True, deadline=None, database=None)
@given(
    st.lists(
        st.sampled_from([*'{}[],: \n"1', '"a"', '"a":', '"b":{', "//c\n", "/*", "*/", "null"]), max_size=12
    )
)
def test_any_json_with_comments_is_edited_rightly_or_refused(pieces):
    text = "{" + "".join(pieces) + "}"
    try:
        before = jsonc.load(text)
    except Unreadable as refusal:
        assert refusal.line >= 1
        return
    added = jsonc.assign(text, ["new", "kernel"], {"args": [1]})
    assert jsonc.load(added) == before | {"new": {"kernel": {"args": [1]}}}
    assert jsonc.load(jsonc.remove(added, ["new"])) == before


def test_doctor_passes_a_valid_installation(place):
    place.json("mcp-setup", "--client", "cursor")
    report = place.json("doctor")
    assert report["ok"] and {"settings", "folders", "pack sample"} < set(report["checked"])


def test_doctor_gives_each_problem_its_fix(place):
    install(place.site, "broken", "import not_there")
    checks = "from kernel import *\n@hookimpl\ndef kernel_doctor(): yield KernelError('Stale.', suggestion='Index.')"
    install(place.site, "stale", checks)
    (place.root / "kernel.toml").write_text("[sample]\nsize = 'big'\n[gone]\n")
    saved(place, "cache", b"a file where a folder should be")
    saved(place, ".cursor/mcp.json", b'{"mcpServers":{"kernel":{"command":"/gone/kernel","args":["mcp"]}}}')
    done = place.cli("doctor", "--packs", "sample,broken,stale")
    problems = json.loads(done.stdout)["problems"]
    assert done.returncode == 1 and all(each["fix"] for each in problems)
    for cause in ("not_there", "Stale.", "'big'", "'gone'", "cannot be written", "/gone/kernel"):
        assert any(cause in each["problem"] for each in problems), cause


@pytest.mark.slow
def test_a_second_run_never_widens_the_entry_and_names_what_it_drops(place):
    def again(*words, env=None):
        (report,) = place.json("mcp-setup", "--client", "cursor", *words, env=env)["clients"]
        return " ".join(entry(place.home / ".cursor/mcp.json")["args"]), "".join(report.get("notes", ()))

    again("--tier", "admin", "--exclude-tools", "put", "--sample-size", "3")
    runs, notes = again()
    assert (
        "--tier admin" in runs and "--exclude-tools put" in runs and "no longer has --sample-size." in notes
    )
    assert "--tier read" in again(env={"KERNEL_TIER": "read"})[0]
    assert "--tier read" in again(env={"KERNEL_TIER": "admin"})[0]
    by_hand = {"command": "kernel", "args": ["mcp", "--tools=echo"], "env": {"KERNEL_TIER": "read"}}
    saved(place, ".cursor/mcp.json", json.dumps({"mcpServers": {"kernel": by_hand}}).encode())
    runs, _ = again()
    assert "--tier read" in runs and "--tools echo" in runs


@pytest.mark.slow
def test_opencode_gets_its_own_form_in_the_file_that_it_has(place):
    path = saved(place, ".config/opencode/opencode.jsonc", b'{\n  // Mine.\n  "mcp": {}\n}\n')
    assert statuses(place, "--tier", "read", env={"SAMPLE_TOKEN": "hunter2"}) == ["created"]
    ours = entry(path, "mcp")
    assert set(ours) == {"type", "command", "environment"} and ours["type"] == "local"
    assert ours["command"][-5:] == ["mcp", "--tier", "read", "--root", str(place.root)]
    assert ours["environment"]["SAMPLE_TOKEN"] == "{env:SAMPLE_TOKEN}"
    assert statuses(place) == ["unchanged"]
    assert any(str(path) in each for each in place.json("doctor")["checked"])
    assert statuses(place, "--remove") == ["removed"]
    assert jsonc.load(path.read_text()) == {"mcp": {}}


@pytest.mark.slow
def test_the_newer_places_of_gemini_and_windsurf_are_followed(place):
    newer = saved(place, ".config/devin/mcp_config.json", b"{}")
    place.json("mcp-setup", "--client", "gemini,windsurf", env={"GEMINI_CLI_HOME": str(place.base / "g")})
    assert entry(newer) and entry(place.base / "g/.gemini/settings.json")


def test_all_names_every_client_that_has_such_a_file(place):
    assert statuses(place, "--client", "all", "--project") == ["created"] * 7


def test_the_entry_keeps_the_users_folders_where_a_client_would_withhold_them(place):
    env = {"KERNEL_HOME": "", "XDG_DATA_HOME": str(place.base / "elsewhere")}
    place.json("mcp-setup", "--client", "codex", env=env)
    assert (
        entry(place.home / ".codex/config.toml", "mcp_servers")["env"]["XDG_DATA_HOME"]
        == env["XDG_DATA_HOME"]
    )


@pytest.mark.slow
@pytest.mark.parametrize("words", [["--gone-dir", "x"], ["--packs", "gone"], ["--tier", "gone"]])
def test_doctor_names_an_entry_whose_options_would_stop_the_server(place, words):
    place.json("mcp-setup", "--client", "cursor")
    ours = entry(place.home / ".cursor/mcp.json")
    ours["args"] += words
    saved(place, ".cursor/mcp.json", json.dumps({"mcpServers": {"kernel": ours}}).encode())
    (problem,) = json.loads(place.cli("doctor").stdout)["problems"]
    assert "would not start" in problem["problem"] and "gone" in problem["problem"]


def test_a_secret_given_as_a_flag_names_the_variable_that_the_entry_needs(place):
    source = "from typing import *\nfrom pydantic import *\nfrom kernel import *\nclass S(BaseModel):\n"
    source += " key: Annotated[SecretStr | None, Flag('--safe-key'), Env('SAFE_KEY')] = None\n"
    install(place.site, "safe", source + "@hookimpl\ndef kernel_settings(): return S")
    words = ["mcp-setup", "--client", "cursor", "--packs", "safe", "--safe-key", "hunter2"]
    assert "Set SAFE_KEY where the client starts" in place.json(*words)["clients"][0]["notes"][0]
    assert "notes" not in place.json(*words, env={"SAFE_KEY": "hunter2"})["clients"][0]


def test_the_entry_gets_no_setting_that_only_a_team_server_reads(place):
    place.json("mcp-setup", "--client", "cursor", "--ui", env={"KERNEL_LOGIN_TIER": "read"})
    ours = entry(place.home / ".cursor/mcp.json")
    assert "--ui" not in ours["args"] and "KERNEL_LOGIN_TIER" not in ours["env"]


def test_a_tests_command_never_writes_to_the_developers_own_clients(place, monkeypatch):
    for variable in ("CODEX_HOME", "GEMINI_CLI_HOME"):
        monkeypatch.setenv(variable, str(place.base / "developer"))
    assert statuses(place, "--client", "codex,gemini") == ["created"] * 2
    assert not (place.base / "developer").exists()
