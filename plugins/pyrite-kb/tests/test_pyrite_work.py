"""The work tools, in one checkout and across worktrees and branches."""

import inspect
import re
import time
from dataclasses import replace
from types import SimpleNamespace

import click
import pytest
from pyrite_support import ids, refused, snapshot

from kernel_pyrite.api import EntryType, Workflow
from kernel_pyrite.integration import work_command
from kernel_support import plugin

CRITERIA = "## Acceptance criteria\n\n- [ ] It retries\n- [ ] It gives up\n\n```\n- [ ] not one\n```"
FIRING = Workflow(
    moves={
        "queued": ["firing"],
        "firing": ["inspection", "queued"],
        "inspection": ["sold", "firing"],
        "sold": [],
    },
    free=["queued"],
    held=["firing"],
    settled=["sold"],
    review="inspection",
)


def act(host, action, item="job", **arguments):
    return host.call("work_update", id=item, action=action, **arguments)


def read(host, item="job", **arguments):
    return host.call("work_list", id=item, **arguments)["item"]


def test_the_list_is_filtered_and_the_best_ready_item_is_claimed(project, host):
    project.note("epic", type="task", kind="Epic")
    project.note("low", type="task", priority=2, parent="epic", tags="[Pay]")
    project.note("high", type="task", priority=9, dependencies="[low]", kind="bug")
    project.note("theirs", type="task", priority=8, assignee="lee")
    project.note("old", type="task", status="cancelled")

    def listed(**filters):
        return ids(host.call("work_list", **filters), "items")

    host.call("kb_get", entry_id="old")
    assert listed() == ["theirs", "low", "high", "epic"]
    assert listed(status="done") == listed(status="Cancelled") == ["old"]
    assert listed(label="pay") == listed(epic="epic") == ["low"]
    assert (listed(kind="bug"), listed(assignee="@Lee"), listed(status="ready")) == (
        ["high"],
        ["theirs"],
        ["theirs", "low"],
    )
    assert "In use" in host.call("work_list", label="none")["warnings"][0]
    with refused("VALIDATION_FAILED", "status"):
        listed(status="opne")
    claimed = host.call("work_claim", assignee="kim")
    assert (claimed["claimed"], claimed["id"], claimed["status"]) == (True, "low", "in_progress")
    assert ids(claimed, "dependents") == ["high"] and read(host, "high")["blocked_by"] == ["low"]
    nothing = host.call("work_claim", assignee="max")
    assert not nothing["claimed"] and "1 assigned to someone else" in nothing["reason"]
    with refused("CONFLICT", "kim") as caught:
        host.call("work_claim", assignee="max", id="LOW")
    assert caught.value.details["claimed"] is False


def test_a_page_of_each_chosen_status_begins_with_the_lapsed_claims(project, host):
    project.note("busy", type="task", status="in_progress", assignee="kim", priority=9)
    project.note("lapsed", type="task", status="in_progress", assignee="lee", lease_expires_at="2020-01-02")
    project.note("free", type="task")
    project.note("stuck", type="task", status="blocked")
    host.call("kb_get", entry_id="stuck")
    assert ids(host.call("work_list", status="each, in_progress, blocked", limit=1), "items") == [
        "lapsed",
        "stuck",
    ]


def test_the_last_page_of_each_status_has_no_more(project):
    for status in ("open", "blocked"):
        for number in range(3):
            project.note(f"{status}-{number}", type="task", status=status)
    with project.host() as host:
        pages = [host.call("work_list", status="each", limit=2, offset=offset) for offset in (0, 2)]
    assert [(page["count"], page["has_more"]) for page in pages] == [(4, True), (2, False)]


def test_ids_that_differ_only_in_letter_case_are_each_updated(project):
    project.write("a.md", "---\nid: job\ntype: task\n---\n")
    project.write("b.md", "---\nid: Job\ntype: task\n---\n")
    with project.host() as host:
        assert [act(host, "log", name, text="Seen.")["id"] for name in ("job", "Job")] == ["job", "Job"]


def test_the_reason_for_starting_an_item_is_kept(project, host):
    project.note("job", type="task")
    act(host, "move", status="in_progress", by="kim", text="It is urgent now.")
    assert "It is urgent now." in [each.get("text") for each in read(host)["log"]]


def test_archived_work_is_not_counted_as_waiting(project):
    project.note("job", type="task", lifecycle="archived")
    with project.host() as host:
        assert host.call("work_claim", assignee="kim")["reason"].startswith("There is no unfinished work.")


def test_a_synonym_of_a_settled_status_is_not_overdue(project):
    for status in ("queued", "shipped"):
        project.note(status, type="load", status=status, due_date="2020-01-02")
    workflow = replace(FIRING, synonyms={"shipped": "sold"})
    pottery = plugin(pyrite_entry_types=lambda: [EntryType("load", "A kiln's load.", workflow=workflow)])
    with project.host(plugins={"pottery": pottery}) as host:
        assert ids(host.call("kb_find_overdue")) == ["queued"]


def test_a_record_stays_with_an_item_that_was_created_at_a_local_time_east_of_utc(project):
    project.note("job", type="task", created_at="2025-03-01 18:00")  # in Tokyo, at 09:00 UTC
    project.write(".work/job/1.md", "---\nitem: job\nkind: question\ndate: 2025-03-01T10:00:00Z\n---\nWhich?")
    with project.host() as host:
        assert [each["text"] for each in read(host)["questions"]] == ["Which?"]


def test_records_that_cannot_be_listed_are_named(project, host, ordinary_user):
    project.note("job", type="task")
    act(host, "ask", text="Which?")
    (project.kb / ".work/job").chmod(0o200)
    assert "cannot be read" in str(host.call("work_list")["warnings"])


def test_a_question_holds_an_item_back_until_it_is_answered(project, host):
    project.note("job", type="task")
    first, second = (act(host, "ask", text=text, by="kim")["question"] for text in ("Which?", "When?"))
    assert [each["text"] for each in host.call("work_list")["questions"]] == ["Which?", "When?"]
    assert not host.call("work_claim", assignee="lee")["claimed"]
    with refused("VALIDATION_FAILED", "which"):
        act(host, "answer", text="This")
    act(host, "answer", text="This:\n---\nx: y", question=first, by="pat")
    assert act(host, "answer", text="Now")["question"] == second
    assert [each["answer"] for each in host.call("work_claim", assignee="lee")["questions"]] == [
        "This:\n---\nx: y",
        "Now",
    ]


def test_a_refused_update_changes_nothing_and_taking_a_claim_needs_a_reason(project, host):
    project.note("job", CRITERIA, type="task")
    host.call("work_claim", assignee="kim")
    before = snapshot(project.kb)
    for code, action, arguments in (
        ("CONFLICT", "submit", {"by": "lee", "tick": [1]}),
        ("CONFLICT", "release", {"by": "lee"}),
        ("CONFLICT", "approve", {}),
        ("VALIDATION_FAILED", "log", {"text": " "}),
        ("VALIDATION_FAILED", "log", {"tick": [3]}),
        ("VALIDATION_FAILED", "move", {"status": "nowhere"}),
        ("VALIDATION_FAILED", "submit", {"status": "done"}),
    ):
        with refused(code):
            act(host, action, **arguments)
    assert snapshot(project.kb) == before
    released = act(host, "release", by="pat", text="Its agent died.")
    assert (released["status"], "assignee" in released, "kim" in released["warnings"][0]) == (
        "open",
        False,
        True,
    )
    assert read(host)["log"][-1]["by"] == "pat"


def test_another_packs_workflow_is_served_in_the_common_statuses(project):
    project.note("job", type="load", status="queued")
    pottery = plugin(pyrite_entry_types=lambda: [EntryType("load", "A kiln's load.", workflow=FIRING)])
    with project.host(plugins={"pottery": pottery}) as host:
        replies = [
            host.call("work_claim", assignee="kim"),
            act(host, "submit"),
            act(host, "approve", by="lee"),
        ]
    assert [(each["status"], each["own_status"]) for each in replies] == [
        ("in_progress", "firing"),
        ("review", "inspection"),
        ("done", "sold"),
    ]


@pytest.fixture
def pair(project, tmp_path):
    """The author in a worktree, and the reviewer in the first checkout."""
    project.note("job", CRITERIA, type="task", status="open")
    project.note("next", type="task", status="open", dependencies="[job]")
    project.commit()
    project.git("worktree", "add", "-q", there := tmp_path / "ana", "-b", "retries")
    with project.host(root=there) as ana, project.host() as bo:
        yield ana, bo, there


@pytest.mark.slow
@pytest.mark.parametrize("commits_early", [False, True])
def test_a_review_from_another_checkout_merges_without_a_conflict(project, pair, commits_early):
    ana, bo, there = pair
    ana.call("work_claim", assignee="ana", lease_minutes=30)
    (there / "pay.py").write_text("TRIES = 3\n")
    project.commit("Retry", cwd=there)
    (there / "new.py").write_text("NEW = 1\n")
    act(ana, "log", text="Added backoff.", tick=[1])
    assert "not ticked: 2" in act(ana, "submit")["warnings"][0]

    seen = read(bo, diff=True)
    changes = seen["changes"]
    assert (seen["status"], seen["branch"], seen["worktree"]) == ("review", "retries", str(there))
    assert [each["subject"] for each in changes["commits"]] == ["Retry"]
    assert [each["path"] for each in changes["files"]] == ["kb/job.md", "new.py", "pay.py"]
    assert "+TRIES = 3" in changes["diff"] and "+NEW = 1" in changes["diff"]
    assert [each["done"] for each in seen["criteria"]] == [True, False]
    assert [(each["text"], each["unmerged"]) for each in seen["log"] if each["kind"] == "log"] == [
        ("Added backoff.", True)
    ]

    with refused("CONFLICT", "newest copy"):
        act(bo, "approve", by="bo", tick=[2])
    act(bo, "request_changes", by="bo", text="Stop at five.")
    if commits_early:
        project.commit()
    assert (read(ana)["status"], read(ana)["log"][-1]["text"]) == ("in_progress", "Stop at five.")
    assert "warnings" not in ana.call("work_list")
    act(ana, "submit", tick=[2])
    if commits_early:
        project.commit(cwd=there)
    assert act(bo, "approve", by="bo")["unmerged"]
    assert read(bo, "next")["needs_merge_of"] == ["job"] and "needs_merge_of" not in read(ana, "next")
    project.commit(cwd=there)
    bo.call("kb_commit", kb="main", message="Review")
    assert not project.git("status", "--porcelain")
    project.git("merge", "--no-edit", "retries")
    listed = bo.call("work_list")
    assert ids(listed, "items") == ["next"] and "work --sync" in listed["warnings"][0]
    merged = read(bo)
    assert (merged["status"], "unmerged" in merged, "needs_merge_of" in read(bo, "next")) == (
        "done",
        False,
        False,
    )
    kinds = [each["kind"] for each in merged["log"] if each["kind"] != "move"]
    assert kinds == ["log", "changes_requested", "approved"]
    assert bo.call("kb_get", entry_id="job")["entry"]["status"] == "done"
    project.git("worktree", "remove", there)
    assert '"job"' in project.cli("work", "--sync").stdout and "\nstatus: done\n" in project.text("job.md")
    assert read(bo)["log"] == merged["log"] and "warnings" not in bo.call("work_list")


@pytest.mark.slow
@pytest.mark.parametrize("keep", ["commit", "stash"])
def test_a_claim_survives_its_worktree_switching_branch(project, pair, keep):
    ana, bo, there = pair
    ana.call("work_claim", assignee="ana", id="job")
    if keep == "commit":
        project.commit(cwd=there)
    else:
        project.git("stash", cwd=there)
    project.git("switch", "-qc", "other", "main", cwd=there)
    for host in (ana, bo):
        with refused("CONFLICT", "retries" if keep == "commit" else "stash"):
            host.call("task_claim", kb_name="main", task_id="job", assignee="bo")
    assert "kb/job.md" in str(read(bo)["changes"]["files"])
    project.git(*(["branch", "-D", "retries"] if keep == "commit" else ["stash", "drop"]))
    assert bo.call("work_claim", assignee="bo")["id"] == "job"


@pytest.mark.slow
def test_a_second_holder_works_in_records_so_that_both_branches_merge(project, pair):
    ana, bo, there = pair
    bo.call("work_claim", assignee="bo", lease_minutes=0.001)
    time.sleep(0.1)
    before = (there / "kb/job.md").read_bytes()
    task = {"kb_name": "main", "task_id": "job"}
    first = ana.call("task_claim", **task, assignee="ana", lease_minutes=5)["lease_expires_at"]
    assert ana.call("task_checkpoint", **task, message="Half.")["lease_expires_at"] > first
    ana.call("task_update", **task, status="in_progress", status_reason="Going.")
    with refused("CONFLICT", "ana"):
        act(bo, "log", by="bo", text="Late.")
    act(ana, "submit")
    assert (there / "kb/job.md").read_bytes() == before and read(bo)["branch"] == "retries"
    act(bo, "approve", by="pat")
    project.commit(cwd=there)
    project.commit()
    project.git("merge", "--no-edit", "retries")
    assert "\nstatus: done\n" in project.text("job.md") and "Half." in str(read(bo)["log"])


@pytest.mark.slow
def test_an_item_that_only_a_worktree_has_can_be_reviewed_and_a_deleted_one_stays_gone(project, pair):
    ana, bo, _ = pair
    bo.call("kb_delete", kb_name="main", entry_id="next")
    ana.call("task_create", kb_name="main", title="Found")
    ana.call("work_claim", assignee="ana", id="found")
    act(ana, "submit", "found")
    assert ids(bo.call("work_list"), "items") == ["found", "job"]
    assert "Not yet merged" in bo.call("kb_get", entry_id="found")["entry"]["unmerged"]
    act(bo, "approve", "found", by="bo")
    assert read(ana, "found")["status"] == "done"
    assert bo.call("undo") and read(ana, "found")["status"] == "review"


@pytest.mark.slow
def test_feedback_and_answers_reach_an_author_who_has_gone_on_to_another_branch(project, pair):
    ana, bo, there = pair
    ana.call("work_claim", assignee="ana", id="job")
    act(ana, "ask", text="How many?")
    act(ana, "submit")
    project.commit(cwd=there)
    project.git("switch", "-qc", "other", "main", cwd=there)
    act(bo, "answer", text="Five.", by="pat")
    act(bo, "request_changes", text="Stop sooner.", by="bo")
    (feedback,) = ana.call("project_brief")["feedback"]
    assert "Stop sooner." in feedback["text"] and "Five." in feedback["text"] and "retries" in feedback["why"]


@pytest.mark.slow
def test_a_checkpoint_on_an_inherited_claim_keeps_the_others_out_of_the_file(project, pair):
    ana, bo, there = pair
    bo.call("work_claim", assignee="ana", id="job")
    project.commit()
    project.git("merge", "main", cwd=there)
    ana.call("task_checkpoint", kb_name="main", task_id="job", message="Half.", assignee="ana")
    act(bo, "release", by="pat", text="Not now.")
    project.commit(cwd=there)
    project.commit()
    project.git("merge", "--no-edit", "retries")
    assert read(bo)["status"] == "open"


def test_the_command_shows_questions_first_and_one_item_whole(project, host):
    project.note("job", CRITERIA, type="task", priority=7)
    host.call("work_claim", assignee="kim")
    act(host, "ask", text="Which?", by="kim")
    listing = [*work_command._listing(host.call("work_list"))]
    assert listing[1:] == [
        "  job  kim asks: Which?",
        "\nIn progress (1)",
        "  job  job  (claimed; priority 7; kim)",
    ]
    assert "open > claimed" in "".join(work_command._item(read(host)))


def test_the_command_drops_no_option_and_no_warning(project, host):
    def run(item_id=None, answer=None, question=None, sync=False):
        console = SimpleNamespace(call=host.call, as_json=False, show=(shown := []).append)
        inspect.unwrap(work_command.work.callback)(console, item_id, answer, question, sync)
        return shown[0]

    for options in ({"item_id": "job", "sync": True}, {"item_id": "job", "question": "q"}, {"answer": "Yes"}):
        with pytest.raises(click.UsageError):
            run(**options)
    project.note("job", type="task")
    act(host, "ask", text="Which?")
    project.write(".gitignore", ".work/\n")
    project.commit()
    assert re.search("Warning: .*ignores", run("job", answer="This."))


def test_records_follow_a_rename_and_do_not_pass_to_a_new_item_of_the_same_id(project, host):
    host.call("task_create", kb_name="main", title="Job")
    act(host, "ask", text="Why?")
    host.call("kb_rename", kb_name="main", entry_id="job", new_id="chore")
    assert read(host, "chore")["open_questions"] == 1
    host.call("kb_delete", kb_name="main", entry_id="chore")
    time.sleep(0.01)
    host.call("task_create", kb_name="main", title="Chore")
    assert "questions" not in read(host, "chore")


def test_a_damaged_record_is_named(project, host):
    project.note("job", type="task")
    project.write(".work/job/bad.md", "---\nkind: move\n---\n")
    assert "bad.md is left out" in str(host.call("work_list", id="job")["warnings"])


def test_a_newcomer_is_led_from_no_work_to_a_task_in_the_projects_knowledge_base(project, host):
    assert "task_create" in host.call("work_claim", assignee="kim")["reason"]
    assert "task_create" in "".join(work_command._listing(host.call("work_list")))
    assert host.call("task_create", title="Job")["file_path"] == str(project.kb / "tasks" / "job.md")
    act(host, "move", status="cancelled")
    assert [*work_command._listing(host.call("work_list"))] == [
        "Nothing to list. `--status all` shows 1 done."
    ]


def test_a_holder_who_gives_no_name_still_signs_and_is_told_of_reviewing_their_own_work(project, host):
    project.note("job", type="task")
    host.call("work_claim", assignee="kim")
    act(host, "ask", text="Which?")
    act(host, "submit")
    with refused("CONFLICT", "waits for approve"):
        act(host, "submit")
    assert act(host, "approve")["warnings"] == ["kim holds this item, and so reviewed their own work."]
    assert {each["by"] for each in read(host)["log"]} == {"kim"}
    with refused("CONFLICT", "who finished it"):
        act(host, "approve", by="lee")


@pytest.mark.slow
def test_work_that_was_planned_after_the_worktree_was_made_names_the_branch_to_merge(project, tmp_path):
    project.commit()
    project.git("worktree", "add", "-q", "-b", "plans", there := tmp_path / "plans")
    with project.host(root=there) as planner:
        planner.call("task_create", title="Job")
    with project.host() as host:
        assert "To claim job here, merge plans" in host.call("work_claim", assignee="kim")["reason"]


@pytest.mark.slow
def test_approved_work_is_shown_to_the_main_worktree_until_it_is_merged(project, tmp_path):
    project.note("job", type="task")
    project.note("dropped", type="task")
    project.commit()
    for name in ("author", "other"):
        project.git("worktree", "add", "-q", "-b", name, tmp_path / name)
    with project.host(root=tmp_path / "author") as author:
        author.call("work_claim", id="job", assignee="kim")
        act(author, "submit")
        act(author, "move", "dropped", status="cancelled")
    project.commit(cwd=tmp_path / "author")
    with project.host() as main:
        more = main.call("project_brief")["work"][0]["more"]
        assert main.call(more["tool"], **more["arguments"])["item"]["changes"]["branch"] == "author"
        act(main, "approve", by="lee")
        assert [*work_command._listing(main.call("work_list"))] == [
            "\nTo merge (1)",
            "  job  job  (kim; not yet merged, on author)",
        ]
    with project.host(root=tmp_path / "other") as other:
        assert "to_merge" not in other.call("work_list")
    project.git("merge", "-q", "author")
    with project.host() as main:
        assert "to_merge" not in main.call("work_list")


def test_a_holder_who_claims_again_after_a_restart_is_not_sent_away(project):
    project.note("job", type="task", status="claimed", assignee="kim")
    with project.host() as host:
        with refused("CONFLICT", "still yours"):
            host.call("work_claim", id="job", assignee="Kim")
        with refused("CONFLICT", "'kim'. Take other work"):
            host.call("work_claim", id="job", assignee="lee")
