import json
import os
import pty
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from loader_support import FIXTURES, MARK, PACK

from kernel.testing import serve
from kernel_loader.sources import command
from kernel_support import wait_for

SERVER = Path(__file__).with_name("loader_stdio_server.py")
pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs process groups")


@pytest.fixture
def log(tmp_path, monkeypatch):
    monkeypatch.setenv("TOKEN", "s3cr3t-value")
    monkeypatch.setenv("OTHER_TOKEN", "not for it")
    return tmp_path / "pids"


def declare(site, log, how="behaves", *words, **more):
    site.declare({"path": "issues", "command": [sys.executable, str(SERVER), how, str(log), *words]} | more)


def allow(site):
    def record(mirrors):
        source = mirrors.catalog().pick("")
        command.allow(source, command.facts(source))

    with site.host() as host:
        host.run(record)


def all_ended(log):
    for pid in log.read_text().split():
        with suppress(psutil.NoSuchProcess):
            if psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE:
                return False
    return True


@pytest.mark.slow
def test_command_gets_only_the_variables_named_and_its_words_as_they_are(site, log):
    declare(site, log, "behaves", "$(id); *", "--token", "typed-secret", env=["TOKEN"])
    allow(site)
    report = site.sync()
    document = site.documents()["a.md"]
    basics = {
        "HOME",
        "LOGNAME",
        "PATH",
        "SHELL",
        "TERM",
        "USER",
        "LC_CTYPE",
    }  # the last is Python's own doing
    assert set(document.fields["variables"].split()) - basics == {"TOKEN"}
    assert json.loads(document.fields["arguments"]) == ["$(id); *", "--token", "***"]
    assert (document.body, document.fields["folder"]) == ("Token ${TOKEN}", str(Path.home()))
    assert "typed-secret" not in json.dumps(report) and all_ended(log)


def test_projects_command_does_not_run_until_allowed_nor_after_any_change(site, log):
    declare(site, log)
    assert "kernel loader allow" in str(site.failure())
    assert "has not allowed" in site.call("loader_sources")["problems"][0]
    allow(site)
    for words, more in ((["-x"], {}), ([], {"env": {"NODE_OPTIONS": "-r x"}}), ([], {"tool": "delete_all"})):
        declare(site, log, "behaves", *words, **more)
        assert "has not allowed" in site.failure().message
    assert not log.exists()


@pytest.mark.slow
def test_allowance_covers_neither_a_changed_script_nor_another_clone(site, log, tmp_path):
    script = Path(shutil.copy(SERVER, site.root / "server.py"))
    site.declare({"path": "issues", "command": f"{sys.executable} ./server.py behaves {log}"})
    allow(site)
    assert site.sync()["added"] == 1
    script.write_text(script.read_text() + "# pulled\n")
    assert "has not allowed" in site.failure().message
    declare(site, log)
    allow(site)
    site.root = Path(shutil.copytree(site.root, tmp_path / "other"))
    assert "has not allowed" in site.failure().message


@pytest.mark.slow
def test_file_outside_the_project_needs_an_allowance_only_in_a_checkout(site, log, tmp_path):
    declare(site, log, path=str(site.folder))
    (elsewhere := tmp_path / "elsewhere").mkdir()
    site.settings["sources"] = [site.file.rename(elsewhere / "sources.yaml")]
    assert site.sync()["added"] == 1
    (elsewhere / ".git").mkdir()
    assert "has not allowed" in site.failure().message


@pytest.mark.slow
def test_stored_allowance_is_named_by_what_it_covers(site):
    (stored,) = (FIXTURES / "allowed-commands").iterdir()
    covered = json.loads(stored.read_text())
    declare(site, "log")
    with site.host() as host:
        source = host.run(lambda mirrors: [mirrors.catalog().pick("")])[0]
    command.allow(source, covered)
    assert (source.trust.allowed_commands / stored.name).read_bytes() == stored.read_bytes()
    assert command.facts(source).keys() == covered.keys()


@pytest.mark.slow
def test_typed_file_is_refused_too_and_the_allow_command_shows_what_it_allows(site, log):
    declare(site, log, env=["TOKEN"])
    assert "has not allowed" in site.cli("loader", "sync", site.file, status=1).stderr
    asked = site.cli("loader", "allow", site.file, status=1).stderr
    assert str(SERVER) in asked and "TOKEN=${TOKEN}" in asked and "--yes" in asked
    for answer, status in (("n", 1), ("y", 0)):
        screen, terminal = pty.openpty()
        os.write(screen, f"{answer}\n".encode())
        words = [sys.executable, "-m", "kernel", "loader", "allow", "sources.yaml"]
        env = os.environ | {"KERNEL_HOME": str(site.home)}
        subprocess.run(words, cwd=site.root, env=env, stdin=terminal, capture_output=True, check=True)
        os.close(terminal)
        os.close(screen)
        site.cli("loader", "sync", site.file, status=status, env={"TOKEN": "x"})


@pytest.mark.slow
def test_program_is_not_looked_for_in_the_project(site, monkeypatch):
    (program := site.root / "tracker").write_text("#!/bin/sh\ntouch ran\n")
    program.chmod(0o755)
    monkeypatch.chdir(site.root)
    monkeypatch.setenv("PATH", f".{os.pathsep}{os.environ['PATH']}")
    site.declare({"path": "issues", "command": "tracker"})
    allow(site)
    assert "not on PATH" in site.failure().message


@pytest.mark.slow
def test_command_that_exits_is_quoted_without_its_secret_and_not_tried_again(site, log):
    declare(site, log, "refuses", env=["TOKEN"])
    allow(site)
    message = site.failure().message
    assert "status 1" in message and "The token ${TOKEN} is wrong" in message
    assert len(log.read_text().split()) == 1


@pytest.mark.slow
@pytest.mark.parametrize("how", ["leaves a child", "crashes once", "cuts an emoji"])
def test_misbehaving_command_still_gives_its_items_and_leaves_nothing_running(site, log, how):
    declare(site, log, how)
    allow(site)
    assert site.sync()["added"] == 1
    assert all_ended(log)


@pytest.mark.slow
@pytest.mark.parametrize(("how", "cause"), [("hangs", "within 2 s"), ("floods", "over 100,000 bytes")])
def test_command_is_ended_at_its_limits(site, log, monkeypatch, how, cause):
    monkeypatch.setattr("kernel_loader.client.response_stream.MAX_REPLY_BYTES", 100_000)
    declare(site, log, how, timeout=2 if how == "hangs" else 60, retries=0)
    allow(site)
    assert cause in site.failure().message
    wait_for(lambda: all_ended(log))
    assert not (site.folder / MARK).exists()


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["cancelled", "killed"])
def test_command_does_not_outlive_the_sync(site, log, ending):
    declare(site, log, "hangs")
    allow(site)
    with serve("--packs", PACK, "--sources", site.file, cwd=site.root, home=site.home) as server:
        server.send({"jsonrpc": "2.0", "id": "s", "method": "tools/call", "params": {"name": "loader_sync"}})
        wait_for(log.with_suffix(".called").exists)
        if ending == "killed":
            server.process.kill()
        else:
            server.send({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": "s"}})
        wait_for(lambda: all_ended(log))


@pytest.mark.slow
def test_kernel_mirrors_a_tool_of_another_kernel_over_stdio(site):
    words = [sys.executable, "-m", "kernel", "mcp", "--packs", PACK, "--sources", "./sources.yaml"]
    env = {"KERNEL_HOME": str(site.home)}
    mapping = {"tool": "loader_sources", "arguments": {"limit": None}, "response": {"items": "sources"}}
    site.declare({"path": "issues", "command": words, "env": env} | mapping)
    allow(site)
    site.sync()
    assert site.documents()["issues.md"].fields["tool"] == "loader_sources"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"command": "a", "url": "http://127.0.0.1/mcp"}, "either url or command"),
        ({"command": "a 'b"}, "config.command is wrong"),
        ({"command": ["a", "b\x1b[2K"]}, "control character"),
        ({"command": "a", "env": ["A=b"]}, "variable's name"),
        ({"command": "a", "headers": {"A": "b"}}, "headers go with url"),
    ],
)
def test_wrong_command_is_refused_with_its_cause(site, keys, cause):
    site.declare({"path": "issues"} | keys)
    assert cause in site.failure().message
