import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from berbotu_support import DEMO_FILE, DEMO_LINE, lines


@pytest.fixture
def local(clone, github):
    clone.env = {"VAULT_LOCAL_COMMITS": "true"}
    yield clone
    assert not github.requests


def test_with_no_token_the_commit_is_local_and_holds_the_demo_alone(local):
    local.write("staged.md", "mine")
    local.git("add", "staged.md")
    reply = local.add()
    assert local.git("rev-parse", "HEAD") in reply and "not pushed" in reply
    assert local.git("show", "--format=%s", "--name-only") == f"Add demo: Mira Vale — Low Tide\n\n{DEMO_FILE}"
    assert local.git("status", "--porcelain") == "A  staged.md"
    assert lines(local.call("list_demos"))[0] == DEMO_LINE
    assert local.refused_add().code == "CONFLICT"


def test_a_token_comes_before_local_commits(clone, github):
    clone.env["VAULT_LOCAL_COMMITS"] = "true"
    clone.add()
    assert github.text(DEMO_FILE) and not (clone.path / DEMO_FILE).exists()


def test_the_first_demo_can_be_a_new_repositorys_first_commit(label):
    label.env["VAULT_LOCAL_COMMITS"] = "1"
    assert "git init" in label.refused_add().suggestion
    label.git("init")
    label.add(artist="--amend", track="*")
    assert label.git("log", "--format=%s") == "Add demo: --amend — *"


def test_undo_removes_the_file_and_says_how_to_revert_the_commit(local):
    local.add()
    revert = local.call("history")["calls"][0]["revert"]
    assert revert in local.call("undo")["warnings"][0]
    assert "its file was deleted" in local.refused_add().message
    subprocess.run(revert, shell=True, check=True)
    assert local.git("status", "--porcelain") == ""
    assert DEMO_LINE in local.add()


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        (".git/hooks/pre-commit", "#!/bin/sh\necho no thanks >&2; exit 1", "no thanks"),
        (".git/info/exclude", "mira*", "ignored"),
    ],
)
def test_a_commit_that_git_refuses_leaves_nothing_behind(local, name, content, cause):
    local.write(name, content).chmod(0o755)
    assert cause in local.refused_add().message
    assert local.git("status", "--porcelain", "--ignored") == ""
    assert "removed again" in local.call("history")["calls"][0]["summary"]


def test_an_unreadable_file_of_that_name_is_not_overwritten(local):
    file = local.write(DEMO_FILE, "---\nbroken")
    assert local.refused_add().code == "CONFLICT"
    assert file.read_text() == "---\nbroken"


def test_no_commit_lands_on_another_branch_or_a_detached_head(local):
    local.env["VAULT_BRANCH"] = "inbox"
    assert "is on main, and VAULT_BRANCH is inbox" in local.refused_add().message
    local.env["VAULT_BRANCH"] = ""
    local.git("switch", "--detach")
    assert "detached" in local.refused_add().message


def test_an_index_that_is_held_for_a_moment_is_waited_for(local):
    threading.Timer(0.5, local.write(".git/index.lock", "").unlink).start()
    assert DEMO_LINE in local.add()


def test_writers_at_once_each_get_their_commit(local):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda number: local.add(track=f"Take {number}"), range(8)))
    assert local.git("rev-list", "--count", "HEAD") == "9"
    assert local.git("status", "--porcelain") == ""


def test_a_demo_goes_to_the_folder_in_use_by_its_real_path(local):
    local.git("rm", "-r", "demos")
    local.record("archive/demos/a.md", received="2019-01-01")
    local.record("label/Demos/b.md", received="2025-01-01")
    assert "File: label/Demos/mira" in local.add()
    (local.path / "demos").symlink_to("label/Demos")
    assert "File: label/Demos/mira" in local.add(track="Second")
