"""`kernel hook`, given each client's events as the client sends them."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from kernel import Caller
from kernel.testing import open_host
from kernel_support import Place, git, has_ended, install, wait_for

pytestmark = pytest.mark.slow
FILES = {
    "shop/pay.py": "def charge(): ...\n",
    "shop/AGENTS.md": "Amounts are in cents.\n",
    "web/AGENTS.md": "No inline styles.\n",
    "README.md": "A shop that sells blue pots.\n",
    "kb/kb.yaml": "name: team\n",
    "kb/three.md": "---\ntitle: Three attempts at most\ntype: adr\nstatus: accepted\n---\nIn `shop/pay.py`.\n",
    "kb/idem.md": "---\ntitle: Charges need a key\ntype: memory\n---\nSee `shop/pay.py`.\n",
}
PATCH = "*** Begin Patch\n*** Update File: shop/pay.py\n@@\n-a\n+b\n*** End Patch\n"


def make(base, files=FILES):
    place = Place(base).write(files).commit()
    # What a hook says must be tested on a busy machine too, where it would give up.
    (place.site / "sitecustomize.py").write_text(
        "from kernel.cli.commands import hook\nhook.GIVE_UP_SECONDS = hook._OPEN_SECONDS = hook._LEAST_SECONDS = 45\n"
    )
    return place


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    place = make(tmp_path_factory.mktemp("shop"))
    place.json("brief")
    return place


def send(place, name, *args, **fields):
    done = place.cli(
        "hook", *args, stdin=json.dumps({"hook_event_name": name, "cwd": str(place.root)} | fields)
    )
    assert done.returncode == 0
    return json.loads(done.stdout)


def told(place, name, *args, **fields):
    answer = send(place, name, *args, **fields)
    if not answer:
        return ""
    if name[0].islower():
        assert list(answer) == ["additional_context"]
        return answer["additional_context"]
    text = answer["hookSpecificOutput"]["additionalContext"]
    assert answer == {"hookSpecificOutput": {"hookEventName": name, "additionalContext": text}}
    return text


def edit(place, conversation, path="shop/pay.py", **fields):
    given = {"file_path": str(place.root / path)}
    return told(place, "PreToolUse", session_id=conversation, tool_name="Edit", tool_input=given, **fields)


def test_the_start_gives_the_brief_and_cursor_gets_it_once(shop):
    assert "blue pots" in told(shop, "SessionStart", session_id="s", source="startup")
    cursor = {"conversation_id": "c", "cwd": None, "workspace_roots": [str(shop.root)]}
    assert "blue pots" in told(shop, "sessionStart", **cursor)
    assert not told(shop, "sessionStart", **cursor)


@pytest.mark.parametrize(
    ("name", "tool", "given"),
    [
        ("PreToolUse", "Write", {"file_path": "shop/pay.py"}),
        ("PreToolUse", "apply_patch", {"command": PATCH}),
        ("AfterTool", "replace", {"file_path": "shop/pay.py"}),
        ("postToolUse", "Write", {"file_path": "shop/pay.py"}),
    ],
)
def test_an_edit_gives_that_files_rules_once(shop, name, tool, given):
    event = {"conversation_id" if name[0].islower() else "session_id": name + tool, "tool_name": tool}
    text = told(shop, name, tool_input=given, **event)
    assert "Amounts are in cents." in text and "Three attempts at most" in text and "inline" not in text
    assert "Charges need a key" in text
    assert not told(shop, name, tool_input=given, **event)


def test_rules_come_again_after_a_compaction_and_to_a_subagent(shop):
    assert "cents" in edit(shop, "long", "shop/new.py")
    later = edit(shop, "long")
    assert "Three attempts" in later and "cents" not in later and "Not in the project" not in later
    assert "cents" in edit(shop, "long", agent_id="second")
    send(shop, "PreCompress", session_id="long", trigger="auto")
    assert not edit(shop, "long")
    send(shop, "PostCompact", session_id="long", trigger="auto")
    assert "cents" in edit(shop, "long")


def test_a_long_rule_file_leaves_room_for_the_other_rules_at_an_edit(tmp_path):
    place = make(tmp_path, FILES | {"shop/AGENTS.md": "Amounts are in cents.\n" * 1000})
    place.json("brief")
    text = edit(place, "long")
    assert "cents" in text and "Three attempts" in text and "did not fit" not in text


def test_it_generates_no_notes_whatever_the_server_is_set_to_do(shop):
    assert "blue pots" in told(shop, "SessionStart", "--auto-generate")
    assert not git(shop.root, "status", "--porcelain", "--ignored")


def test_edits_at_the_same_moment_say_a_rule_once(shop):
    with ThreadPoolExecutor(3) as pool:
        assert "".join(pool.map(lambda _: edit(shop, "parallel"), range(3))).count("cents") == 1


def test_a_summary_replaces_the_last_and_is_the_users_own(tmp_path):
    place = make(tmp_path)
    git(place.root, "worktree", "add", "-b", "retries", str(other := tmp_path / "other"))
    for name, key in (
        ("PostCompact", "compact_summary"),
        ("AfterAgent", "prompt_response"),
        ("afterAgentResponse", "text"),
        ("Stop", "last_assistant_message"),
    ):
        assert send(place, name, cwd=str(other / "shop"), **{key: f"Said at {name}."}) == {}
        (file,) = (place.home / "data").rglob("retries.json")
        assert json.loads(file.read_text())["text"] == f"Said at {name}."
    send(place, "Stop", cwd=str(other), last_assistant_message=" ")
    send(place, "Stop", "--tier", "read", cwd=str(other), last_assistant_message="Not kept.")
    assert sys.platform == "win32" or file.stat().st_mode & 0o077 == 0
    assert not git(other, "status", "--porcelain", "--ignored") and not (place.root / ".branxa").exists()
    assert "Said at Stop." in told(place, "SessionStart", cwd=str(other))
    assert "Said at" not in told(place, "SessionStart")
    with open_host("branxa-context", root=other, home=place.home, caller=Caller("bo", "read")) as remote:
        assert "Said at" not in remote.call("branxa_resume") + str(remote.call("project_brief"))
    with open_host("branxa-context", root=other, home=place.home) as local:
        assert "Said at Stop." in local.call("branxa_resume") and not local.call("history")["calls"]
        local.call("branxa_save", message="By hand")
        assert "Said at" not in local.call("branxa_resume")


def test_long_rules_in_any_script_keep_within_the_limit_and_the_rest_come_next(tmp_path):
    rules = {f".claude/rules/{n}.md": f"規則{n}。" + "金額は整数。" * 90 for n in range(8)}
    place = make(tmp_path, FILES | rules)
    first, second = edit(place, "s"), edit(place, "s")
    assert "more did not fit" in first and sum(f"規則{n}。" in first + second for n in range(8)) == 8
    assert all(len(text.encode()) <= 8000 for text in (first, second, told(place, "SessionStart")))


@pytest.mark.parametrize(
    ("args", "stdin"),
    [
        ([], ""),
        ([], "[1]"),
        ([], '{"hook_event_name": ["SessionStart"]}'),
        (
            [],
            '{"hook_event_name": "PreToolUse", "tool_name": "Read", "tool_input": {"file_path": "shop/pay.py"}}',
        ),
        (
            [],
            '{"hook_event_name": "PreToolUse", "tool_name": "Edit", "tool_input": {"file_path": "../x.py"}}',
        ),
        ([], '{"hook_event_name": "SessionStart", "cwd": "/no/such/\\u0000folder"}'),
        (["--no-such-flag"], '{"hook_event_name": "SessionStart"}'),
        (["--packs", "gone"], '{"hook_event_name": "SessionStart"}'),
    ],
)
def test_whatever_it_is_given_it_blocks_nothing(shop, args, stdin):
    done = shop.cli("hook", *args, stdin=stdin)
    assert (done.returncode, json.loads(done.stdout)) == (0, {}) and "Traceback" not in done.stderr


def test_a_pack_adds_text_and_a_build_is_not_waited_for_and_leaves_no_process(tmp_path):
    place = make(tmp_path)
    source = """
import subprocess, sys
from kernel import *
@hookimpl
def kernel_open(context):
    quiet = subprocess.DEVNULL
    child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(150)"], stdout=quiet, stderr=quiet)
    (context.root / "pid").write_text(str(child.pid))
    for done in range(10**9):
        current_call().progress(done, 10**9, "Indexing")
    yield
@hookimpl
def kernel_brief(state): return []
"""
    install(place.site, "building", source)
    hook = "def kernel_client_event(event): print('noise'); return f'{event.kind} {event.paths}'"
    install(place.site, "talker", f"from kernel import *\n@hookimpl\n{hook}")
    text = edit(place, "s")
    assert "No answer from building: Its index is not built yet." in text and "cents" in text
    assert text.endswith("edit ('shop/pay.py',)")
    wait_for(lambda: has_ended(int((place.root / "pid").read_text())))
