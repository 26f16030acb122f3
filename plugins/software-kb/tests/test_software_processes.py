"""The workflow through real servers, side by side and in separate worktrees."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from pyrite_support import refused
from software_support import ids

from kernel import KernelError


def at_once(*calls):
    def outcome(call):
        try:
            return call()
        except KernelError as error:
            return error

    with ThreadPoolExecutor(len(calls)) as pool:
        return list(pool.map(outcome, calls))


@pytest.mark.slow
def test_an_item_goes_from_proposal_to_done_through_two_servers_and_outlives_the_index(team, tmp_path):
    shutil.rmtree(team.kb)
    assert team.cli("kb", "init", "--template", "software").returncode == 0
    item = {"item_id": "retry-payments", "kb_name": "project"}
    with team.serve() as ana, team.serve(home=tmp_path / "other-home") as bo:
        made = bo.call("sw_create_backlog_item", title="Retry payments", kind="feature", effort="S")
        assert (made["id"], made["status"]) == ("retry-payments", "proposed")
        assert ana.call("sw_pull_next")["recommendation"] is None
        assert ana.call("sw_check_ready", **item)["ready"]
        bo.call("sw_transition", **item, to_status="accepted")
        assert ana.call("sw_pull_next")["recommendation"]["id"] == "retry-payments"
        assert ana.call("sw_claim", **item, assignee="ana")["gate"]["passed"]
        with refused("CONFLICT", "ana"):
            bo.call("sw_claim", **item, assignee="bo")
        log = ana.call("sw_log", **item, summary="Added backoff.", rejected="A fixed delay.")
        ana.call("sw_submit", **item)
        assert ids(bo.call("sw_review_queue")["items"]) == ["retry-payments"]
        bo.call("sw_review", **item, outcome="changes_requested", reviewer="bo", feedback="Cap it:\n- at 5")
        seen = ana.call("sw_context_for_item", **item)
        assert (seen["item"]["status"], seen["item"]["assignee"]) == ("in_progress", "ana")
        ana.call("sw_submit", **item, assignee="ana")
        assert bo.call("sw_review_queue")["items"][0]["rework_count"] == 1
        assert bo.call("sw_review", **item, outcome="approved", reviewer="bo")["new_status"] == "done"
    assert "A fixed delay." in (team.kb / log["filename"]).read_text()
    with team.serve(home=tmp_path / "empty-home") as later:
        seen = later.call("sw_context_for_item", **item)
    assert seen["item"]["status"] == "done"
    assert [(each["reviewer"], each["result"], each.get("details")) for each in seen["reviews"]] == [
        ("bo", "changes_requested", "Cap it:\n- at 5"),
        ("bo", "approved", None),
    ]
    assert ids(seen["work_logs"]) == [log["id"]]


@pytest.mark.slow
def test_servers_in_one_folder_and_in_another_worktree_share_no_number_and_no_claim(team, tmp_path):
    for n in range(5):
        team.item(f"job-{n}")
    second = team.worktree()
    with team.serve() as a, team.serve(home=tmp_path / "b") as b, team.serve(root=second) as c:
        numbers = []
        for n in range(5):
            made = at_once(*(lambda s=s: s.call("sw_create_adr", title="Same title") for s in (a, b, c)))
            numbers += [each["adr_number"] for each in made]
            claims = at_once(
                *(
                    lambda s=s, n=n, who=who: s.call("sw_claim", item_id=f"job-{n}", assignee=who)
                    for s, who in ((a, "a"), (b, "b"), (c, "c"))
                )
            )
            (winner,) = [each["assignee"] for each in claims if isinstance(each, dict)]
            lost = [(each.code, each.details["assignee"]) for each in claims if not isinstance(each, dict)]
            assert lost == [("CONFLICT", winner)] * 2
        assert sorted(numbers) == list(range(1, 16))
        assert [s.call("sw_backlog", status="in_progress")["total"] for s in (a, b, c)] == [5, 5, 5]


def test_a_review_in_another_worktree_reaches_the_holder_and_stays_in_the_history(team):
    team.item("job")
    second = team.worktree()
    with team.host() as ana, team.host(root=second) as bo:
        ana.call("sw_claim", item_id="job", assignee="ana")
        assert bo.call("sw_pull_next")["recommendation"] is None
        assert bo.call("sw_backlog")["items"][0]["worktree"] == str(team.root)
        ana.call("sw_submit", item_id="job")
        bo.call("sw_review", item_id="job", outcome="changes_requested", reviewer="bo", feedback="Test it.")
        assert ana.call("sw_context_for_item", item_id="job")["reviews"][0]["details"] == "Test it."
        ana.call("sw_submit", item_id="job", assignee="ana")
        assert [s.call("sw_review_queue")["items"][0]["rework_count"] for s in (ana, bo)] == [1, 1]


@pytest.mark.slow
def test_the_board_is_drawn_with_every_lane_and_no_escape_code(team):
    team.item("job", "in_progress", title='"[red]Pay \\e[2J"', assignee="ana")
    team.item("odd", "icebox")
    team.write("bad.md", "---\ntitle: [\n---\n")
    drawn = team.cli("sw", "board", "--kb", team.kb, env={"COLUMNS": "100"}).stdout
    for wanted in ("In Progress (1/5)", "[red]Pay", "@ana", "Other (1)", "1 icebox", "Skipped bad.md"):
        assert wanted in drawn
    assert "\x1b" not in drawn
    assert json.loads(team.cli("sw", "board", "--json").stdout)["total"] == 2


@pytest.mark.slow
def test_a_reviewer_gets_the_work_and_the_author_the_feedback_and_the_merge_is_clean(team):
    team.entry(
        "backlog_item", "job", "## Acceptance\n\n- [x] Retries\n- [ ] Stops", status="accepted", effort="S"
    )
    team.item("next", blocked_by="job")
    second = team.worktree()
    with team.host(root=second) as ana, team.host() as bo:
        ana.call("sw_claim", item_id="job", assignee="ana")
        ana.call("sw_log", item_id="job", summary="Added backoff.")
        adr = ana.call("sw_new_adr", title="Back off", status="accepted", paths=["pay.py"])
        (second / "pay.py").write_text("TRIES = 3\n")
        team.commit("Retry", second)
        ana.call("sw_submit", item_id="job")
        seen = bo.call("sw_context_for_item", item_id="job")
        assert (seen["changes"]["branch"], seen["changes"]["commits"][0]["subject"]) == ("second", "Retry")
        assert "pay.py" in str(seen["changes"]["files"]) and seen["unticked_criteria"] == ["Stops"]
        assert [(each["body_preview"][-8:], each["unmerged"]) for each in seen["work_logs"]] == [
            ("backoff.", True)
        ]
        assert [(each["id"], each["unmerged"]) for each in bo.call("sw_adrs")["adrs"]] == [(adr["id"], True)]
        assert "not yet merged" in bo.call("project_brief", paths=["pay.py"])["rules"][0]["text"]
        bo.call(
            "sw_review", item_id="job", outcome="changes_requested", reviewer="bo", feedback="Stop at five."
        )
        brief = ana.call("project_brief", topic="something else")
        assert list(brief)[:2] == ["focus", "feedback"] and "Stop at five." in brief["feedback"][0]["text"]
        assert "feedback" not in bo.call("project_brief")
        ana.call("sw_submit", item_id="job")
        assert "feedback" not in ana.call("project_brief")
        bo.call("sw_review", item_id="job", outcome="approved", reviewer="bo")
        assert bo.call("sw_context_for_item", item_id="next")["dependencies"]["blocked_by"][0]["unmerged"]
        assert "not yet merged" in str(bo.call("sw_claim", item_id="next", assignee="bo")["warnings"])
        team.commit(cwd=second)
        team.commit()
        team.git("merge", "--no-edit", "second")
        assert ids(bo.call("sw_backlog", status="done")["items"]) == ["job"]
        assert len(bo.call("sw_context_for_item", item_id="job")["reviews"]) == 2
