"""`kernel init`, and the entries and hooks that it writes."""

import json
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from kernel.kit import jsonc
from kernel_support import Place, files_of, git, hello, install, write_files

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="Linux's folders")]
WITH_HOOKS = "claude-code,codex,gemini,cursor"
THEIRS = {
    ".claude/settings.json": (
        '{\n\t"hooks": {\n\t\t"Stop": [\n\t\t\t{"hooks": [{"type": "command", "command": "make café"}]} // mine\n'
        '\t\t]\n\t},\n\t"model": "m"\n}\n'
    ),
    ".cursor/hooks.json": '{\n  "version": 1,\n  "hooks": {\n    "stop": [{"command": "x"}]\n  }\n}\n',
}


@pytest.fixture
def repo(tmp_path):
    return (
        Place(tmp_path)
        .write({"README.md": "A shop that sells blue pots.\n", "shop.py": "PRICE = 3\n"})
        .commit()
    )


def test_it_sets_up_what_it_finds_and_a_second_run_changes_nothing(repo):
    write_files(repo.home, {".claude.json": "{}", ".codex/config.toml": "", ".config/Claude/x": ""})
    repo.write({"AGENTS.md": "Prices are in cents.\n"})
    git(repo.root, "add", "-A")
    git(repo.root, "commit", "-m", "Rules")
    before = files_of(repo.root)
    plan = repo.json("init", "--dry-run")
    refused = repo.cli("init")
    assert files_of(repo.root) == before and refused.returncode == 1 and "--yes" in refused.stderr
    done = json.loads(repo.cli("init", stdin="y\n").stdout)
    made = files_of(repo.root)
    assert made.keys() - before.keys() == {
        *("kb/kb.yaml", "kb/README.md", ".mcp.json", ".claude/settings.json"),
        *(".codex/config.toml", ".codex/hooks.json"),
    }
    assert done["ok"] and done["changes"] == plan["changes"]
    assert (
        "Rules for agents: AGENTS.md" in done["found"] and "blue pots" in done["brief"]["overview"][0]["text"]
    )
    for left in (
        "Commit kb/",
        "trust the folder",
        "/hooks",
        "mcp-setup --client claude-desktop",
        ".mcp.json",
    ):
        assert any(left in line for line in done["todo"]), left
    assert repo.json("init")["changes"] == [] and files_of(repo.root) == made
    assert repo.json("doctor")["ok"]


def test_every_entry_and_hook_serves_the_worktree_that_it_is_started_in(repo):
    repo.write({"my docs/a.md": "# Firing\n"})
    repo.json("init", "--yes", "--client", "all", "--kb", "docs=my docs")
    again = repo.json("init", "--client", "all", "--dry-run")
    assert {each["status"] for each in again["clients"]} == {"unchanged"} and "keeps --kb" in str(
        again["todo"]
    )
    git(repo.root, "add", "-A")
    git(repo.root, "commit", "-m", "Set up")
    assert not any(str(repo.root).encode() in data for data in files_of(repo.root).values())
    git(repo.root, "worktree", "add", "-b", "other", str(other := repo.base / "other"))
    write_files(other, {"my docs/a.md": "# Glazing\n", "AGENTS.md": "Only in this worktree.\n"})
    env = {"PATH": repo.environment()["PATH"]}
    codex = tomllib.loads((other / ".codex/config.toml").read_text())["mcp_servers"]["kernel"]
    cursor = json.loads((other / ".cursor/mcp.json").read_text())["mcpServers"]["kernel"]
    for ours, folder, workspace in (
        (codex, other / "my docs", ""),
        (cursor, "/", other),
        (cursor, other, None),
    ):
        args = [str(workspace) if workspace and a == "${workspaceFolder}" else a for a in ours["args"]]
        call = '{"kind":"tool","tool":"kb_get","arguments":{"entry_id":"a"}}\n'
        served = subprocess.run(
            [ours["command"], *args],
            input=call,
            cwd=folder,
            env=env | ours["env"],
            capture_output=True,
            text=True,
            check=True,
        )
        assert "Glazing" in served.stdout and "--essential" in args
    (group,) = json.loads((other / ".claude/settings.json").read_text())["hooks"]["SessionStart"]
    event = json.dumps({"hook_event_name": "SessionStart", "cwd": str(other)})
    told = subprocess.check_output(
        ["sh", "-c", group["hooks"][0]["command"]], input=event, env=env, text=True, cwd="/"
    )
    assert "Only in this worktree." in told


@pytest.mark.parametrize(("end", "encoding"), [("\n", "utf-8"), ("\r\n", "utf-8-sig"), ("\n", "utf-16")])
def test_the_users_own_hooks_stay_and_remove_gives_back_their_bytes(repo, end, encoding):
    theirs = {name: text.replace("\n", end).encode(encoding) for name, text in THEIRS.items()}
    repo.write(theirs)
    repo.json("init", "--yes", "--client", WITH_HOOKS, "--packs", "builtin")
    stop = jsonc.load((repo.root / ".claude/settings.json").read_text(encoding))["hooks"]["Stop"]
    assert stop[0]["hooks"][0]["command"] == "make café" and "kernel hook" in stop[1]["hooks"][0]["command"]
    gemini = json.loads((repo.root / ".gemini/settings.json").read_text())
    assert gemini["hooks"]["AfterTool"][0]["hooks"][0]["timeout"] == 10_000 and gemini["mcpServers"]["kernel"]
    assert [each["status"] for each in repo.json("mcp-setup", "--remove")["clients"]] == ["removed"] * 8
    left = files_of(repo.root)
    assert {name: left[name] for name in theirs} == theirs and ".codex/hooks.json" not in left
    assert not any(b"kernel" in data for data in left.values())


def test_no_hooks_writes_none_and_hooks_follow_a_changed_entry(repo):
    words = ("--client", "claude-code", "--packs", "builtin")
    repo.json("init", "--yes", "--no-hooks", *words)
    assert not (repo.root / ".claude").exists()
    repo.json("init", "--yes", *words)
    entry, hooks = repo.json("mcp-setup", "--project", "--tier", "read", *words)["clients"]
    assert "--essential" in entry["runs"] and hooks["runs"].endswith("hook --tier read --packs builtin")
    assert (repo.root / ".claude/settings.json").read_text().count(hooks["runs"]) == 4


def test_it_says_what_git_would_not_keep_and_leaves_a_folder_that_is_taken(repo):
    repo.write({".gitignore": "knowledge/\n.cursor/\n", "kb/__init__.py": ""})
    todo = " ".join(repo.json("init", "--yes", "--client", "cursor")["todo"])
    assert (
        "git ignores files in knowledge/" in todo
        and "git ignores .cursor/hooks.json, .cursor/mcp.json" in todo
    )
    assert (repo.root / "knowledge/kb.yaml").exists() and not (repo.root / "kb/kb.yaml").exists()


def test_a_broken_file_or_pack_is_named_and_the_rest_is_done(repo):
    source = (
        "from kernel import *\n@hookimpl\ndef kernel_init():\n yield InitStep('found', 'Three pots')\n"
        " yield InitStep('change', 'Fire them', lambda: (current_call().project.root / 'fired').touch())\n"
    )
    install(repo.site, "pots", source)
    install(
        repo.site, "cracked", "from kernel import *\n@hookimpl\ndef kernel_init(): raise NotFound('No kiln.')"
    )
    repo.write({".claude/settings.json": '{"hooks": {"Stop": 3}}'})
    (repo.root / ".codex").symlink_to(repo.home)
    done = repo.cli("init", "--yes", "--client", "claude-code,codex", "--packs", "pots,cracked")
    report = json.loads(done.stdout)
    assert done.returncode == 1 and "Three pots" in report["found"]
    assert report["changes"] == ["Fire them", "Write claude-code's entry in .mcp.json"]
    for cause, problem in zip(
        ("No kiln.", "Stop as a list", "is not inside"), report["problems"], strict=True
    ):
        assert cause in problem
    assert (repo.root / "fired").exists() and not (repo.home / "config.toml").exists()


def test_a_program_linked_onto_the_path_is_named_without_its_folder(repo):
    (repo.base / "bin").mkdir()
    (repo.base / "bin/kernel").symlink_to(Path(sys.executable).with_name("kernel"))
    env = {"PATH": f"{repo.base / 'bin'}:{repo.environment()['PATH']}", "KERNEL_HOME": ""}
    entry, hooks = repo.json("init", "--yes", "--client", "codex", env=env)["clients"]
    assert (entry["runs"], hooks["runs"]) == ("kernel mcp --tier write --essential", "kernel hook")


def test_the_instructions_name_one_first_call_and_no_pack_that_has_nothing_here(repo):
    def instructions(*args):
        with repo.serve(*args, handshake=False) as server:
            return server.request("initialize", hello())["result"]["instructions"]

    optional, bare = ("list_demos", "loader_sources", "sw_new_adr"), instructions("--essential")
    assert "project_brief first" in bare[:512] and not any(name in bare for name in optional)
    repo.write({"doc/adr/0001-a.md": "# 1. A\n", "sources.yaml": "{}"})
    full = instructions("--vault", "doc", "--sources", "sources.yaml")
    assert all(name in full for name in optional) and full.count("first") == 1
