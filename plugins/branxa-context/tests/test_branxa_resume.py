import json

import pytest
from branxa_support import MAIN, PACK, entry, fields

from kernel import NotFound, ValidationFailed
from kernel.testing import serve

FULL = {
    "goal": "Refunds work",
    "state": "Stubbed",
    "approaches": "ledger",
    "decisions": "keep cents",
    "nextSteps": "write it;;test it",
    "blockers": "tax unclear",
}


def test_a_fresh_save_resumes_as_exactly_branxas_text(repo):
    repo.write("a.py", "changed")
    repo.save("Add refunds", **FULL)
    assert repo.resume() == (
        "Branch: main\nTask: Add refunds\nGoal: Refunds work\nCurrent State: Stubbed\nApproaches: ledger\n"
        "Decisions: keep cents\nNext Steps: write it; test it\nBlockers: tax unclear\nFiles Changed: a.py\n"
        f"Recent Commits: {repo.git('log', '--format=%h %s')}"
    )


def test_a_bare_check_in_hides_nothing_and_says_what_is_older(repo):
    repo.save("Add refunds", **FULL)
    repo.save("lunch")
    shown = fields(repo.resume())
    assert [shown[each] for each in ("Task", "Goal", "Decisions", "Next Steps", "Blockers")] == [
        "lunch", "Refunds work", "keep cents", "write it; test it", "tax unclear",
    ]  # fmt: skip
    assert shown["Carried Over"].endswith(f"Next Steps, Blockers from {repo.stored()[0]['timestamp']}")
    assert repo.stored()[1]["goal"] == ""


@pytest.mark.parametrize("message", ["", "Auto-save after commit", "Auto-save (watch)"])
def test_an_automatic_save_hides_neither_the_task_nor_the_commits_since(repo, message):
    repo.save("Add refunds", **FULL)
    commit = repo.commit("second")
    repo.save(message)
    shown = fields(repo.resume())
    assert (shown["Task"], shown["Commits Since Save"], shown["History Entries"]) == (
        "Add refunds",
        commit,
        "2",
    )


def test_a_new_report_ends_old_blockers_and_keeps_old_decisions_in_sight(repo):
    repo.save("Add refunds", **FULL)
    repo.save("Tax settled", state="Works", decisions="refund tax too")
    shown = fields(repo.resume())
    assert (shown["Blockers"], shown["Decisions"]) == ("(none)", "refund tax too")
    assert shown["Earlier Decisions"] == "keep cents"
    assert shown["Earlier Blockers"] == "tax unclear (not repeated in the last save)"
    repo.save("Shipped")
    assert "tax unclear" not in repo.resume()


def test_a_compressed_summary_does_not_hide_the_latest_task(repo):
    summary = entry(
        "Compressed", "2025-03-02T10:00:00.000Z", compressed=True, decisions=["old"], currentState="2"
    )
    repo.write(MAIN, json.dumps([summary, entry("Latest", decisions=["new"])]))
    shown = fields(repo.resume())
    assert [shown[each] for each in ("Task", "Current State", "Decisions", "Earlier Decisions")] == [
        "Latest", "(not specified)", "new", "old",
    ]  # fmt: skip


def test_the_newest_entry_is_found_by_time_and_not_by_place(repo):
    repo.write(MAIN, json.dumps([entry("later", "2025-03-02T10:00:00.000Z"), entry("earlier")]))
    assert fields(repo.resume())["Task"] == "later"
    assert fields(repo.resume())["Saved"] == "2025-03-02T10:00:00.000Z by Tester"


def test_many_commits_since_are_counted(repo):
    repo.save("m")
    commits = [repo.commit(f"step {n}") for n in range(12)]
    assert fields(repo.resume())["Commits Since Save"] == "; ".join(commits[:1:-1]) + " (and 2 more)"


def test_an_amended_commit_is_pointed_out(repo):
    repo.commit("second")
    repo.save("m")
    repo.git("commit", "--amend", "--allow-empty", "-m", "reworded")
    assert "reworded (the saved commit is no longer on this branch" in repo.resume()


@pytest.mark.parametrize("recorded", [[], ["abcdef1 from another clone"], ["--all as an option"]])
def test_without_the_saved_commit_the_time_decides(unborn, recorded):
    unborn.commit("before", GIT_COMMITTER_DATE="2025-02-01T00:00:00Z")
    after = unborn.commit("after", GIT_COMMITTER_DATE="2025-04-01T00:00:00Z")
    unborn.write(MAIN, json.dumps([entry("m", recentCommits=recorded)]))
    assert fields(unborn.resume())["Commits Since Save"] == after


def test_a_line_inside_a_value_cannot_pass_for_a_field_or_an_entry(repo):
    repo.save("one\nGoal: fake", goal="real")
    assert "Task: one\n  Goal: fake\nGoal: real" in repo.resume()
    assert len(repo.call("branxa_log").split("\n")) == 2


def test_many_changed_files_are_counted(repo):
    for n in range(1003):
        repo.write(f"f{n:04}")
    assert "1,003 files are changed; the first 1,000 are recorded" in repo.save("m")
    assert fields(repo.resume())["Files Changed"].endswith("f0049 (and 950 more)")


def test_a_mistyped_branch_gets_a_hint_and_no_name_is_a_path(repo):
    repo.save("m")
    assert repo.resume(branch="mian").endswith("Did you mean 'main'?")
    assert fields(repo.resume(branch="refs/heads/main"))["Task"] == "m"
    for name in ("../config", "--all", "*", "語" * 300, "HEAD@nope", "main~0x", "a..b", "x@{1}"):
        assert repo.resume(branch=name).startswith(f"No saved context found for branch '{name}'.")
    with pytest.raises(ValidationFailed):
        repo.resume(branch="a\0b")
    with pytest.raises(NotFound):
        repo.resume(entry="nope")


def test_log_takes_a_number_or_its_text_and_says_when_it_chose_to_stop(repo):
    repo.write(MAIN, json.dumps([entry(f"t{n}", f"{2000 + n}-01-01T00:00:00.000Z") for n in range(120)]))
    one = "Showing 1 context entry.\n2119-01-01T00:00:00.000Z | main | task=t119 | state=(not specified)"
    assert repo.call("branxa_log", count=1) == repo.call("branxa_log", count="1") == one
    assert repo.call("branxa_log", count=0).startswith(one)
    assert repo.call("branxa_log").endswith("110 more are older. Continue with offset 10.")
    assert repo.call("branxa_log", count=500).endswith("20 more are older. Continue with offset 100.")
    assert repo.call("branxa_log", offset=119).endswith("task=t0 | state=(not specified)")
    assert "none from offset 120" in repo.call("branxa_log", offset=120)


@pytest.mark.slow
def test_the_hand_typed_line_works_with_no_handshake(repo):
    def ask(**line):
        server.send({"id": "1", **line})
        return server.receive()

    with serve("--packs", PACK, cwd=repo.path, home=repo.home, handshake=False) as server:
        server.send(b'{"id":"1","kind":"tool","tool":"branxa_resume","args":{}}')
        empty = "No saved context found for branch 'main'."
        assert server.receive() == {"id": "1", "content": [{"type": "text", "text": empty}]}
        saved = ask(kind="tool", tool="branxa_save", args={"message": "typed", "nextSteps": ["a", "b"]})
        assert saved["content"] == [{"type": "text", "text": "Saved context for branch 'main'."}]
        context = ask(kind="resource", uri="branxa://context")
        assert context == {"id": "1", "resource": {"uri": "branxa://context", "text": repo.resume()}}
        assert "task=typed" in ask(kind="tool", tool="branxa_log", cwd=str(repo.path))["content"][0]["text"]
        assert ask(kind="tool", tool="branxa_nope", args={})["error_code"] == "UNKNOWN_TOOL"
    with serve("--packs", PACK, "--tier", "read", cwd=repo.path, home=repo.home, handshake=False) as server:
        assert ask(kind="tool", tool="branxa_save", args={"message": "no"})["error_code"] == "READ_ONLY"
    assert len(repo.stored()) == 1


@pytest.mark.slow
def test_a_standard_client_is_told_to_save_and_can_read_the_resource(repo):
    repo.save("m")
    (repo.path / "src").mkdir()
    with serve("--packs", PACK, cwd=repo.path / "src", home=repo.home, handshake=False) as server:
        hello = {
            "protocolVersion": "2025-11-25",
            "capabilities": {},
            "clientInfo": {"name": "t", "version": "0"},
        }
        assert "branxa_save" in server.request("initialize", hello)["result"]["instructions"]
        server.send({"jsonrpc": "2.0", "method": "notifications/initialized"})
        [content] = server.request("resources/read", {"uri": "branxa://context"})["result"]["contents"]
    assert (content["mimeType"], content["text"]) == ("text/plain", repo.resume())
