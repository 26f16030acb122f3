import base64
import shutil
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from berbotu_github import MOVED, REPO, TOKEN, Fault
from berbotu_support import DEMO, DEMO_FILE, DEMO_LINE, in_days, lines, titles

from kernel import KernelError

FIXTURES = Path(__file__).parent / "fixtures"
ADDED = "Add demo: Mira Vale — Low Tide"


def someone_adds(github, content=b"---\nartist: Theirs\n---\n"):
    github.put(DEMO_FILE, {"message": "theirs", "content": base64.b64encode(content)})


def test_a_demo_is_one_commit_after_one_look_and_the_folder_is_untouched(clone, github):
    reply = clone.add(notes="Warm bass.")
    assert [each["method"] for each in github.requests] == ["GET", "PUT"]
    assert github.sent("PUT")[0]["headers"]["Accept"] == "application/vnd.github+json"
    assert github.subjects() == [ADDED, "by hand"]
    assert github.text(DEMO_FILE) + "\n" == (FIXTURES / "demo.md").read_text("utf-8")
    assert DEMO_LINE in reply and github.find("main") in reply
    assert clone.git("status", "--porcelain") == ""


def test_stage_and_date_have_defaults_and_are_written_in_one_spelling(clone):
    assert f"[Listening] A — B (received {in_days(0)})" in clone.call("add_demo", artist="A", track="B")
    assert "[Passed] Mira Vale — Low Tide (received 2025-03-21)" in clone.add(
        stage="passed", receivedDate="21 Mar 2025"
    )
    assert "is in the future" in clone.add(track="Early", receivedDate=in_days(30))


def test_a_new_demo_lists_at_once_from_any_server_and_once_after_the_sync(clone):
    clone.add()
    reply = clone.call("list_demos", stage="Listening")
    assert lines(reply) == [DEMO_LINE] and "not yet in the vault's folder" in reply
    clone.pull()
    assert clone.call("list_demos", stage="Listening") == DEMO_LINE
    (clone.path / DEMO_FILE).unlink()
    assert titles(clone.call("list_demos")) == ["First"]


def test_the_stored_copy_of_this_release_opens_and_a_damaged_one_is_named(clone):
    clone.add(track="Other")
    (copy,) = clone.home.rglob("pending/*/*.json")
    shutil.copy(FIXTURES / "pending.json", copy)
    assert lines(clone.call("list_demos"))[0] == DEMO_LINE
    copy.write_text("{")
    assert f"Skipped {copy}" in clone.call("list_demos")


@pytest.mark.parametrize("faults", [[], [Fault("drop", lands=True)]], ids=["answered", "answer lost"])
def test_the_historys_revert_command_works_and_a_reverted_demo_leaves_the_list(
    clone, github, tmp_path, faults
):
    github.faults["PUT"] = list(faults)
    clone.add()
    (call,) = clone.call("history")["calls"]
    assert call["tool"] == "add_demo" and DEMO_FILE in call["summary"]
    assert clone.refusal("undo").suggestion == call["revert"]
    clone.git("clone", str(github.bare), str(tmp_path / "other"))
    subprocess.run(call["revert"].split("`")[1], shell=True, cwd=tmp_path / "other", check=True)
    assert github.text(DEMO_FILE) is None
    clone.pull()
    assert titles(clone.call("list_demos")) == ["First"]
    assert DEMO_LINE in clone.add()


def test_a_repeat_is_refused_before_and_after_the_sync_in_any_letter_case(clone, github):
    clone.add(notes="first")
    assert clone.refused_add(artist="MIRA  vale", notes="second").code == "CONFLICT"
    clone.pull()
    assert "already exists" in clone.refused_add(notes="third").message
    assert clone.refused_add(artist="kiko", track="first").details["file"] == "demos/first.md"
    assert len(github.sent("PUT")) == 1 and github.text(DEMO_FILE).endswith("first")


def test_a_file_that_appears_after_the_look_is_not_overwritten(clone, github):
    github.faults["GET"] = [Fault(404, "Not Found", then=lambda: someone_adds(github))]
    assert "already exists" in clone.refused_add().message
    assert "Theirs" in github.text(DEMO_FILE)


def test_a_file_too_large_to_come_with_its_content_is_not_taken_for_absent(clone, github):
    someone_adds(github, b"x" * 1_200_000)
    assert "already exists" in clone.refused_add().message
    assert not github.sent("PUT")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "code", "words", "retryable"),
    [
        (Fault(401, f"Bad credentials {TOKEN}"), "UNAUTHORIZED", "expired or revoked", False),
        (
            Fault(403, "Resource not accessible by personal access token"),
            "FORBIDDEN",
            "Read and write",
            False,
        ),
        (Fault(403, "x", {"retry-after": 17}), "RATE_LIMITED", "in 17 s", True),
        (Fault(403, "You have exceeded a secondary rate limit"), "RATE_LIMITED", "in 60 s", True),
        (Fault(429, "x", {"retry-after": "soon"}), "RATE_LIMITED", "in 60 s", True),
        (Fault(404, "Not Found"), "NOT_FOUND", "VAULT_REPO", False),
        (Fault(409, "Changes must be made through a pull request."), "CONFLICT", "protected", False),
        (Fault(422, "content is not valid Base64"), "OPERATION_FAILED", "422: content is not valid", False),
        (Fault(307, "Moved", {"Location": "/elsewhere"}), "NOT_CONFIGURED", "has moved", False),
        (Fault(410, "Gone"), "NOT_CONFIGURED", "Upgrade berbotu-vault", False),
        (Fault(405, raw=b"<html>"), "NOT_CONFIGURED", "GITHUB_API_URL", False),
    ],
)
def test_each_refusal_has_its_own_reason_and_is_not_repeated(clone, github, fault, code, words, retryable):
    github.faults["PUT"] = [fault]
    error = clone.refused_add()
    assert (error.code, error.retryable) == (code, retryable)
    assert words in str(error) and str(fault.status) in error.message
    assert len(github.requests) == 2
    assert titles(clone.call("list_demos")) == ["First"] and clone.call("history")["total"] == 0


def test_a_spent_rate_limit_says_when_it_ends(clone, github):
    headers = {"x-ratelimit-remaining": 0, "x-ratelimit-reset": int(time.time()) + 900}
    github.faults["GET"] = [Fault(403, "API rate limit exceeded", headers)]
    assert 800 < clone.refused_add().details["retry_after"] <= 900


@pytest.mark.parametrize(
    ("env", "words"),
    [
        ({"VAULT_WRITE_PAT": "expired"}, "401"),
        ({"VAULT_WRITE_PAT": ""}, "VAULT_WRITE_PAT is not set"),
        ({"VAULT_WRITE_PAT": f"{TOKEN}\nX: é"}, "no token has"),
        ({"VAULT_REPO": "label/other"}, "cannot find the repository label/other"),
        ({"VAULT_REPO": "label/.."}, "owner/name"),
        ({"VAULT_REPO": f"https://me:{TOKEN}@example.invalid/label/vault"}, "owner/name"),
        ({"GITHUB_API_URL": f"http://me:{TOKEN}@127.0.0.1:0"}, "GITHUB_API_URL"),
        ({"VAULT_BRANCH": "gone"}, "its branch gone"),
    ],
)
def test_a_wrong_variable_is_named(clone, github, env, words):
    clone.env |= env
    assert words in clone.refused_add().message
    assert github.subjects() == ["by hand"]


def test_a_dead_network_is_retryable(clone):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        clone.env["GITHUB_API_URL"] = f"http://127.0.0.1:{unheard.getsockname()[1]}"
        error = clone.refused_add()
    assert (error.code, error.retryable) == ("UNREACHABLE", True)


@pytest.mark.parametrize(
    ("fault", "code"),
    [
        (Fault(200, raw=b"<html>Log in"), "NOT_CONFIGURED"),
        (Fault(503), "UNREACHABLE"),
        (Fault("trickle"), "UNREACHABLE"),
        (Fault("hang"), "UNREACHABLE"),
    ],
)
@pytest.mark.slow
def test_nothing_is_sent_after_a_look_that_failed(clone, github, fault, code):
    clone.settings["timeout"] = 0.3
    github.faults["GET"] = [fault]
    assert clone.refused_add().code == code
    assert not github.sent("PUT")


@pytest.mark.slow
def test_a_moved_branch_is_retried_a_bounded_number_of_times(clone, github):
    github.faults["PUT"] = [Fault(409, MOVED)] * 10
    error = clone.refused_add()
    assert (error.code, error.retryable, len(github.sent("PUT"))) == ("CONFLICT", True, 8)
    assert DEMO_LINE in clone.add()
    assert github.subjects() == [ADDED, "by hand"]


@pytest.mark.slow
@pytest.mark.parametrize("status", ["hang", "drop", 502, 201])
@pytest.mark.parametrize("lands", [True, False])
def test_after_a_lost_answer_it_looks_before_trying_again(clone, github, status, lands):
    clone.settings["timeout"] = 1.5
    github.faults["PUT"] = [Fault(status, lands=lands)]
    assert DEMO_LINE in clone.add()
    assert [each["method"] for each in github.requests] == ["GET", "PUT", "GET", *([] if lands else ["PUT"])]
    assert github.subjects() == [ADDED, "by hand"]


def test_a_commit_that_lands_after_the_second_look_is_still_known_as_ours(clone, github):
    github.faults = {"PUT": [Fault("drop", lands=True)], "GET": [None, Fault(404)]}
    assert DEMO_LINE in clone.add()
    assert github.subjects() == [ADDED, "by hand"]


def test_anothers_file_found_after_a_lost_answer_is_not_claimed(clone, github):
    github.faults["PUT"] = [Fault("drop", then=lambda: someone_adds(github))]
    assert "already exists" in clone.refused_add().message


@pytest.mark.slow
@pytest.mark.parametrize(
    "faults", [{"PUT": [Fault(500)] * 3}, {"PUT": [Fault("drop")], "GET": [None, Fault(503)]}]
)
def test_an_outcome_that_cannot_be_learned_is_said_so_and_is_in_the_history(clone, github, faults):
    github.faults |= {method: list(each) for method, each in faults.items()}
    assert clone.refused_add().code == "OUTCOME_UNKNOWN"
    assert clone.call("history")["calls"][0]["summary"].startswith("May have committed")
    assert DEMO_LINE in clone.add()


@pytest.mark.slow
def test_writers_on_several_machines_lose_nothing_and_one_wins_each_name(clone, github, tmp_path):
    def write(number):
        with clone.serve(home=tmp_path / f"home{number}") as server:
            server.call("add_demo", artist="Own", track=f"{number}")
            try:
                return server.call("add_demo", **DEMO, notes=f"by {number}")
            except KernelError as error:
                return error.message

    with ThreadPoolExecutor() as pool:
        replies = list(pool.map(write, range(3)))
    (winner,) = [number for number, reply in enumerate(replies) if reply.startswith("Added")]
    assert sum("already exists" in reply for reply in replies) == 2
    assert github.text(DEMO_FILE).endswith(f"by {winner}") and len(github.subjects()) == 5


def test_the_branch_and_the_vaults_own_folder_and_keys_are_used(clone, github):
    clone.record("My Label/A&R #1 100%/Demos/x.md")
    clone.commit()
    clone.push("inbox/new")
    clone.env |= {"BERBOTU_VAULT_PATH": str(clone.path / "My Label"), "VAULT_BRANCH": "inbox/new"}
    clone.settings["keys"] = {"title": "Song Name"}
    clone.add(artist="曲", track="Été")
    assert "Song Name: Été" in github.text("My Label/A&R #1 100%/Demos/曲--été.md", "inbox/new")
    assert github.sent("GET")[0]["url"].endswith("?ref=inbox%2Fnew")


@pytest.mark.parametrize(
    "origin",
    [
        "https://me:hunter2@github.com/{}.git/",
        "ssh://git@ssh.github.com:443/{}",
        "git@GitHub.com:{}.git",
        "work:{}.git",
    ],
)
def test_the_repository_comes_from_the_origin_without_its_password(clone, origin):
    clone.git("remote", "set-url", "origin", origin.format(REPO))
    reply = clone.call("ping")
    assert f"commits to: {REPO}, its default branch" in reply and "hunter2" not in reply


@pytest.mark.parametrize("origin", ["https://gitlab.com/{}.git", "git@codeberg.org:{}.git"])
def test_an_origin_on_another_host_is_not_taken_for_the_same_name_on_github(clone, github, origin):
    clone.git("remote", "set-url", "origin", origin.format(REPO))
    assert "The vault's origin is on" in clone.refused_add().message
    assert github.requests == []


def test_a_folder_that_git_does_not_track_is_part_of_the_checkout_only_if_vault_repo_says_so(clone, github):
    clone.record("untracked/demos/a.md")
    clone.env["BERBOTU_VAULT_PATH"] = str(clone.path / "untracked")
    assert "VAULT_REPO is not set" in clone.refused_add().message
    clone.env["VAULT_REPO"] = REPO
    clone.add()
    clone.git("remote", "set-url", "origin", "git@example.invalid:some/app.git")
    clone.add(track="Other")
    assert github.text(f"untracked/{DEMO_FILE}") and github.text("demos/mira-vale--other.md")


@pytest.mark.parametrize(
    "wrong",
    [
        {"artist": " \u200b"},
        {"artist": "a\nstage: Signed"},
        {"track": "a\0"},
        {"track": "t" * 201},
        {"stage": "Maybe"},
        {"receivedDate": "2026-02-30"},
        {"receivedDate": "01/02/2025"},
        {"notes": "\0"},
    ],
)
def test_bad_input_is_refused_before_any_request(clone, github, wrong):
    error = clone.refused_add(**wrong)
    assert (error.code, [error.details["field"]]) == ("VALIDATION_FAILED", list(wrong))
    assert not github.requests


@pytest.mark.slow
def test_the_token_reaches_no_reply_log_or_file(clone, github):
    github.faults["PUT"] = [Fault(403, f"{TOKEN} may not")]
    with clone.serve() as server:
        calls = [("add_demo", DEMO), ("add_demo", DEMO), ("ping", {}), ("list_demos", {})]
        said = [server.request("tools/call", {"name": name, "arguments": given}) for name, given in calls]
        assert [bool(each["result"].get("isError")) for each in said] == [True, False, False, False]
        assert TOKEN not in f"{said}{server.stderr}"
    assert not [
        each for each in clone.home.rglob("*") if each.is_file() and TOKEN.encode() in each.read_bytes()
    ]


@pytest.mark.parametrize(("sha", "shown"), [("abc1234", True), ("a; b", False)])
def test_a_commits_id_may_be_short_but_nothing_else_reaches_the_revert_command(clone, github, sha, shown):
    github.faults["PUT"] = [Fault(201, lands=True, raw=b'{"commit": {"sha": "%b"}}' % sha.encode())]
    assert (f"git revert --no-edit {sha} " in clone.add()) == shown
