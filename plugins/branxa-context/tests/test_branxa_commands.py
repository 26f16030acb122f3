import json
import os
import subprocess
import sys

import pytest
from branxa_support import fields

HOOK = ".git/hooks/post-commit"


@pytest.mark.slow
def test_diff_resume_and_log_show_what_the_save_and_handoff_commands_wrote(repo):
    repo.write("a.py", "changed")
    repo.write("gone.py")
    repo.save("Begin", decisions="floats", nextSteps="round")
    saved = repo.cli(
        "save", "Round", "--decisions", "cents", "--next-steps", "test;;ship", "--next-steps", "rest"
    )
    assert saved == "Saved context for branch 'main'.\n"
    repo.save("Auto-save after commit")
    (repo.path / "gone.py").rename(repo.path / "new.py")
    assert repo.cli("diff").split("\n")[1:] == [
        "New files: new.py",
        "Still changed: a.py",
        "Resolved since save: gone.py",
        "Decision progression: +cents | -floats",
        "Next-step progression: +test, ship, rest | -round",
        "",
    ]
    repo.cli("handoff", "reviewer", "Mind the yen")
    handed = repo.stored()[-1]
    assert [handed[key] for key in ("task", "assignee", "handoffNote")] == [
        "Round",
        "reviewer",
        "Mind the yen",
    ]
    repo.save("lunch")
    shown = fields(repo.cli("resume", "--stdout"))
    assert shown["Handoff"] == f"to reviewer ({handed['timestamp']} by Tester): Mind the yen"
    assert repo.cli("log", "--count", "2").startswith("Showing 2 context entries.\n")
    assert "assignee is empty" in repo.cli("handoff", " ", "note", status=1)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_on_a_terminal_save_asks_for_what_is_missing(repo):
    keyboard, terminal = os.openpty()
    os.write(keyboard, b"Typed\nHalf done\n\n\na;;b\n\n")
    command = [sys.executable, "-m", "kernel", "branxa", "save", "--goal", "given", "--root", repo.path]
    env = os.environ | {"KERNEL_HOME": str(repo.home)}
    subprocess.run(command, stdin=terminal, capture_output=True, env=env, timeout=120, check=True)
    os.close(keyboard)
    os.close(terminal)
    saved = [repo.stored()[0][key] for key in ("task", "goal", "currentState", "nextSteps")]
    assert saved == ["Typed", "given", "Half done", ["a", "b"]]


@pytest.mark.slow
def test_the_hook_installs_from_a_worktree_and_saves_on_the_branch_that_committed(repo):
    linked = repo.worktree("linked", "-b", "feat")
    linked.cli("hook", "install")
    commit = linked.commit("work", CLAUDE_PROJECT_DIR=str(repo.path))
    [saved] = repo.stored("feat")
    assert (saved["task"], saved["recentCommits"][0]) == ("Auto-save after commit", commit)
    linked.git("rebase", "--force-rebase", "main")
    assert len(repo.stored("feat")) == 1
    repo.cli("hook", "remove")
    assert not (repo.path / HOOK).exists()
    assert repo.cli("hook", "remove") == "The post-commit hook is not installed.\n"


@pytest.mark.slow
def test_the_hook_replaces_branxas_block_and_leaves_the_users_script_as_it_was(repo):
    own = "#!/usr/bin/env bash\ntouch ran\nexit 0\n"
    repo.git("config", "core.hooksPath", "hooks")
    path = repo.write("hooks/post-commit", own + "# BRANXA-HOOK-START\nbranxa save\n# BRANXA-HOOK-END\n")
    path.chmod(0o750)
    repo.cli("hook", "install")
    repo.cli("hook", "install")
    repo.commit("work")
    assert len(repo.stored()) == 1
    assert (repo.path / "ran").exists()
    repo.cli("hook", "remove")
    assert (path.read_text(), path.stat().st_mode & 0o777) == (own, 0o750)


@pytest.mark.parametrize(
    ("script", "mode", "cause"),
    [
        ("#!/usr/bin/env python3\nprint(1)\n", 0o755, "not a shell script"),
        ("#!/bin/sh\n# BRANXA-HOOK-START\nmine\n", 0o755, "only one of the lines"),
        ("#!/bin/sh\ngit push\n", 0o644, "not executable"),
    ],
)
@pytest.mark.slow
def test_a_hook_that_cannot_be_extended_safely_is_left_alone(repo, script, mode, cause):
    repo.write(HOOK, script).chmod(mode)
    assert cause in repo.cli("hook", "install", status=1)
    assert (repo.path / HOOK).read_text() == script


def test_hooks_that_other_repositories_share_are_left_alone(repo, tmp_path):
    repo.git("config", "core.hooksPath", str(tmp_path / "everyone"))
    assert "other repositories" in repo.cli("hook", "install", status=1)
    assert not (tmp_path / "everyone").exists()


def test_json_is_printed_on_request(repo):
    assert json.loads(repo.cli("resume", "--json")) == "No saved context found for branch 'main'."
