"""The command line that derives from the declarations."""

import json
import os
import re
import subprocess
import sys

import pytest

from kernel_support import install, put


def test_each_kind_of_argument_can_be_given_as_an_option(place):
    words = [
        "--text",
        "--odd",
        "--count=2",
        "--tags",
        "a",
        "--tags",
        "b,c",
        "--loud",
        "--page",
        '{"name":"n"}',
    ]
    reply = place.json("call", "echo", *words)
    assert (reply["text"], reply["count"], reply["tags"], reply["loud"]) == ("--odd", 2, ["a", "b,c"], True)
    assert reply["page"]["name"] == "n"


def test_settings_may_stand_before_or_after_the_tool(place):
    reply = place.json(
        "call", "--sample-extra", "a", "settings", "--sample-extra", "b", "--sample-size", "7", "--json"
    )
    assert (reply["extra"], reply["size"]) == ([str(place.root / "a"), str(place.root / "b")], 7)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("words", "code"),
    [
        (["publish"], "READ_ONLY"),
        (["echo", "--count", "x"], "VALIDATION_FAILED"),
        (["echo", "x"], "VALIDATION_FAILED"),
    ],
)
def test_a_refusal_exits_with_one(place, words, code):
    done = place.cli("call", *words)
    assert (done.returncode, json.loads(done.stdout)["error_code"]) == (1, code)
    assert code in done.stderr


def test_a_packs_printing_does_not_spoil_the_json(place):
    assert place.json("call", "noisy") == {"ok": True}


def test_a_tools_help_lists_its_arguments(place):
    assert re.search(r"--colour red\|green +\[default: red\]", place.cli("call", "echo", "--help").stdout)


@pytest.mark.slow
def test_help_gives_each_tiers_total_from_the_registry(place):
    del place.env["KERNEL_PACKS"]
    totals = dict(re.findall(r"(read|write|admin) +(\d+) tools", place.cli("mcp", "--help").stdout))
    assert totals == {
        tier: str(len(place.json("tools", "--tier", tier))) for tier in ("read", "write", "admin")
    }


@pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX terminal")
def test_a_person_gets_a_table_in_which_text_cannot_drive_the_terminal(place):
    screen, terminal = os.openpty()
    command = [sys.executable, "-m", "kernel", "call", "echo", "--text", "[bold]\x1b]0;title\x07"]
    subprocess.run(
        command, stdout=terminal, env=place.environment({"TERM": "dumb"}), cwd=place.root, check=True
    )
    assert re.search(r"text +\[bold\]\ufffd\]0;title\ufffd", os.read(screen, 10_000).decode())


@pytest.mark.slow
def test_help_comes_wherever_it_is_asked_for_and_for_any_type(place):
    source = "from typing import *\nfrom kernel import *\n"
    source += "@tool(tier='read')\ndef odd(_, n: Literal[1, 2], v: Any):\n 'D'\n"
    install(place.site, "odd", source + "@hookimpl\ndef kernel_tools(): return [odd]")
    assert re.search(r"--n 1\|2.*--v VALUE", place.cli("call", "odd", "--n", "1", "-h").stdout, re.DOTALL)
    assert json.loads(place.cli("call", "ecko", "--help").stdout)["did_you_mean"] == ["echo"]
    assert place.json("call", "echo", "--text", "--help")["text"] == "--help"


def test_the_root_may_come_first_and_the_built_in_commands_take_the_kernels_flags(place):
    (other := place.base / "other").mkdir()
    assert place.json("--root", other, "--json", "call", "settings")["folder"] == str(other / "pages")
    assert json.loads(place.cli("undo", "--tier", "read").stdout)["error_code"] == "READ_ONLY"


@pytest.mark.skipif(sys.platform == "win32", reason="Windows keeps a working directory from being removed")
def test_a_working_directory_that_has_gone_is_named(place):
    script = f"rmdir $PWD && exec {sys.executable} -P -m kernel packs"
    done = subprocess.run(script, shell=True, cwd=place.root, env=place.environment(), capture_output=True)
    assert json.loads(done.stdout)["error"] == "The working directory is no longer there."


@pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX terminal")
def test_a_text_reply_cannot_drive_the_terminal_and_reaches_a_pipe_whole(place):
    source = "from kernel import *\n@tool(tier='read')\ndef say(_):\n 'D'\n return 'a\\x1b[2Jb'\n"
    install(place.site, "say", source + "@hookimpl\ndef kernel_tools(): return [say]")
    words, (screen, terminal) = ["call", "say", "--packs", "say"], os.openpty()
    command = [sys.executable, "-m", "kernel", *words]
    subprocess.run(command, stdout=terminal, env=place.environment(), cwd=place.root, check=True)
    assert os.read(screen, 100).decode().strip() == "a\ufffd[2Jb"
    assert place.cli(*words).stdout == "a\x1b[2Jb\n"


def test_an_unlisted_alias_does_not_hide_an_option(place):
    source = "from typing import *\nfrom kernel import *\n@tool(tier='read')\n"
    source += "def where(_, at: Annotated[str, Alias('root')] = ''):\n"
    source += " 'D'\n return [at, current_call().project.root]\n"
    install(place.site, "where", source + "@hookimpl\ndef kernel_tools(): return [where]")
    assert place.json("call", "where", "--packs", "where", "--root", place.site) == ["", str(place.site)]


def test_a_refusal_that_quotes_a_mixed_list_is_printed(place):
    done = place.cli("call", "echo", "--tags", '[["a", 1]]')
    assert done.stderr.endswith('Value: ["a",1]\n')


def test_no_refusal_or_problem_can_drive_the_terminal(place):
    source = "from kernel import *\n@tool(tier='read')\ndef no(_):\n 'D'\n raise NotFound('a\\x1b]0;b')\n"
    install(place.site, "no", source + "@hookimpl\ndef kernel_tools(): return [no]")
    (place.root / "kernel.toml").write_text('["\\u001b]0;b"]\nx = 1\n')
    said = place.cli("call", "no", "--packs", "no").stderr
    assert "NOT_FOUND: a\ufffd]0;b" in said and "\x1b" not in said


def test_pages_need_http(place):
    done = place.cli("mcp", "--ui")
    assert done.returncode == 2 and "--ui needs --http" in done.stderr


@pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX terminal")
@pytest.mark.parametrize(
    ("options", "said"),
    [
        ("--limit 1", r" \d\d:\d\d UTC  put "),
        ("--limit 1 --diff", r"(?s)\+two.*There are more: --offset 1"),
        ("--offset 2", "There is nothing at --offset 2"),
        ("--offset 2 --diff", "There is nothing at --offset 2"),
    ],
)
def test_a_person_is_told_the_historys_time_zone_and_where_its_page_ends(place, host, options, said):
    for body in ("one", "two"):
        put(host, a=body)
    screen, terminal = os.openpty()
    command = [sys.executable, "-m", "kernel", "history", *options.split()]
    subprocess.run(command, stdout=terminal, env=place.environment(), cwd=place.root, check=True)
    os.write(terminal, b"end")
    shown = b""
    while not shown.endswith(b"end"):
        shown += os.read(screen, 10_000)
    assert re.search(said, shown.decode())
