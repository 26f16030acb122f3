"""Backlog.md and beads, read where they lie."""

import difflib
import json
import shutil
import time

import pytest
from pyrite_support import ids, refused

TASK = """---
id: {id}
title: {title}
status: {status}
assignee: {assignee}
reporter: @pat
created_date: '2026-01-02 10:00'
labels: [pay]
dependencies: [{needs}]
onStatusChange: touch ran
---

## Description

Change `pay.py`.

## Acceptance Criteria
<!-- AC:BEGIN -->
- [ ] #1 It works
<!-- AC:END -->
"""


def task(project, name, status="To Do", assignee="[]", needs="", folder="tasks"):
    text = TASK.format(id=name, title=f"Job {name}", status=status, assignee=assignee, needs=needs)
    return project.write(f"../backlog/{folder}/{name.lower()} - Job.md", text)


def act(host, action, item="PAY-1", **arguments):
    return host.call("work_update", id=item, action=action, **arguments)


def changed(before, after):
    lines = difflib.unified_diff(before.decode().splitlines(), after.decode().splitlines(), n=0)
    return [line.partition(":")[0] for line in lines if line[0] in "+-" and line[:3] not in ("+++", "---")]


@pytest.fixture
def backlog(project):
    project.write("../backlog/config.yml", 'statuses: ["To Do", "In Progress", "Done"]\ntask_prefix: pay\n')
    return task(project, "PAY-1")


def test_backlogs_tasks_are_listed_and_the_default_knowledge_base_stays(project, backlog):
    shutil.rmtree(project.kb)
    task(project, "PAY-2", needs="task-01, pay-3")
    task(project, "PAY-3", "Done", "@kim", folder="completed")
    task(project, "PAY-4", "in progress", '[@kim, "lee"]')
    task(project, "PAY-1", folder="archive/tasks")
    project.write("../backlog/tasks/readme.md", "# Tasks")
    with project.host() as host:
        listed = host.call("work_list", label="pay")
        rows = [
            (each["id"], each["status"], each.get("assignee"), each.get("blocked_by"))
            for each in listed["items"]
        ]
        assert rows == [
            ("PAY-4", "in_progress", "@kim, lee", None),
            ("PAY-1", "open", None, None),
            ("PAY-2", "open", None, ["PAY-1"]),
        ]
        assert "skipped" not in listed and ids(
            host.call("work_list", assignee="kim", status="done"), "items"
        ) == ["PAY-3"]
        assert [each["name"] for each in host.call("kb_list")["knowledge_bases"]] == ["default", "backlog"]
        assert (
            len(host.call("project_brief")["work"])
            == len(host.call("project_brief", paths=["pay.py"])["work"])
            == 3
        )
        with refused("READ_ONLY", "another tool"):
            host.call("kb_update", kb_name="backlog", entry_id="PAY-1", title="Other")


def test_backlogs_tasks_stay_entries_of_a_knowledge_base_around_them_until_it_excludes_them(project, backlog):
    project.write("../kb.yaml", "name: all\n")
    backlog.write_text(backlog.read_text().replace("@pat", "pat"))
    with project.host() as host:
        assert host.call("kb_update", kb_name="all", entry_id="PAY-1", summary="As ever")["changed"]
        assert "add /backlog/ to `exclude`" in host.call("work_list")["warnings"][0]
    project.write("../kb.yaml", "name: all\nexclude: [/backlog/]\n")
    with project.host() as host:
        assert "warnings" not in host.call("work_list")
        assert host.call("work_claim", assignee="ana")["id"] == "PAY-1"
        assert host.call("kb_get", entry_id="PAY-1")["entry"]["kb_name"] == "backlog"


@pytest.mark.parametrize("saved", [bytes, lambda data: b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n")])
def test_a_claim_and_a_note_change_only_their_own_lines(project, backlog, saved):
    backlog.write_bytes(before := saved(backlog.read_bytes()))
    with project.host() as host:
        assert host.call("work_claim", assignee="@ana")["status"] == "in_progress"
        claimed = backlog.read_bytes()
        assert changed(before, claimed) == [
            "-status",
            "-assignee",
            "+status",
            "+assignee",
            '+  - "@ana"',
            "+updated_date",
        ]
        assert not (project.root / "backlog/.work").exists()
        act(host, "log", by="ana", text="One.", tick=[1])
        act(host, "log", text="Two <!-- SECTION:NOTES:END -->")
        text = backlog.read_text("utf-8-sig")
        assert (
            "- [x] #1 It works" in text
            and "reporter: @pat\n" in text
            and text.count("<!-- SECTION:NOTES") == 2
        )
        assert "## Implementation Notes\n\n<!-- SECTION:NOTES:BEGIN -->\nOne.\n\nTwo" in text
        assert (act(host, "submit")["status"], "status: In Progress" in backlog.read_text("utf-8")) == (
            "review",
            True,
        )
        assert act(host, "approve", by="bo")["status"] == "done"
    assert (b"\r" in before) == (b"\n" not in backlog.read_bytes().replace(b"\r\n", b""))
    assert not list(project.root.rglob("ran"))


def test_a_projects_own_statuses_are_written_and_its_own_tool_has_the_last_word(project, backlog):
    statuses = (
        "statuses: [Ideas, Ready, Building, Docs, Code Review, On Hold, Shipped]\ndefault_status: Ready\n"
    )
    project.write("../backlog/config.yml", statuses)
    with project.host() as host:
        replies = [host.call("work_claim", assignee="ana")]
        replies += [act(host, "move", status=word) for word in ("docs", "blocked", "in_progress")]
        replies += [act(host, "submit"), act(host, "request_changes", text="More."), act(host, "release")]
        words = ["Building", "Docs", "On Hold", "Building", "Code Review", "Building", "Ready"]
        assert [each["own_status"] for each in replies] == words
        backlog.write_text(backlog.read_text().replace("status: Ready", "status: Shipped"))
        assert host.call("work_list", id="pay-1")["item"]["status"] == "done"


@pytest.mark.parametrize("path", ["backlog/config.yml", "backlog.config.yml"])
def test_no_status_is_written_while_backlogs_settings_cannot_be_read(project, backlog, path):
    (project.root / "backlog/config.yml").unlink()
    project.write(f"../{path}", "statuses: [To Do, Building, Done\n")
    before = backlog.read_bytes()
    with project.host() as host:
        listed = host.call("work_list")
        assert ids(listed, "items") == ["PAY-1"] and "config.yml" in listed["warnings"][0]
        with refused("VALIDATION_FAILED", "cannot be read"):
            host.call("work_claim", assignee="ana", id="PAY-1")
    assert backlog.read_bytes() == before


@pytest.mark.slow
def test_a_backlog_task_is_reviewed_from_another_checkout_and_merges_cleanly(project, backlog, tmp_path):
    project.commit()
    for name in ("ana", "other"):
        project.git("worktree", "add", "-q", tmp_path / name)
    there, elsewhere = tmp_path / "ana", tmp_path / "other" / backlog.relative_to(project.root)
    with project.host(root=there) as ana, project.host() as bo:
        ana.call("work_claim", assignee="ana")
        # A later edit of its text elsewhere is no move.
        elsewhere.write_text(
            backlog.read_text().replace("labels:", "updated_date: '2999-01-01 10:00'\nlabels:")
        )
        with refused("CONFLICT", "ana"):
            bo.call("work_claim", assignee="bo", id="pay-1")
        project.git("worktree", "remove", "--force", tmp_path / "other")
        act(ana, "log", text="Done, I think.")
        act(ana, "submit")
        assert bo.call("work_list", id="pay-1")["item"]["changes"]["branch"] == "ana"
        act(bo, "request_changes", by="bo", text="Not yet.")
        act(ana, "submit", tick=[1])
        assert "--sync" in str(act(bo, "approve", by="bo")["warnings"])
        assert "bo has approved" in ana.call("project_brief")["feedback"][0]["text"]
        for folder in (there, project.root):
            project.commit("Work", folder)
        project.git("merge", "--no-edit", "ana")
        assert bo.call("work_list", id="pay-1")["item"]["status"] == "done"
        assert "work --sync" in bo.call("work_list")["warnings"][0]
        project.cli("work", "--sync")
        assert "\nstatus: Done\n" in backlog.read_text()
        backlog.write_text(backlog.read_text().replace("status: Done", "status: In Progress"))
        assert bo.call("work_list", id="pay-1")["item"]["status"] == "in_progress"


@pytest.mark.slow
@pytest.mark.parametrize(("assignee", "moves"), [("[]", ["review"]), ("[@ana]", ["in_progress", "review"])])
def test_a_reviewer_on_the_trunk_gets_the_commits_since_the_claim(
    project, backlog, monkeypatch, assignee, moves
):
    task(project, "PAY-1", assignee=assignee)
    with monkeypatch.context() as patch:
        patch.setenv("GIT_COMMITTER_DATE", "2026-01-02T10:00:00Z")
        project.commit()
    with project.host() as host:
        host.call("work_claim", assignee="ana")
        time.sleep(1.1)  # git counts in whole seconds
        project.write("../pay.py", "TRIES = 3\n")
        project.commit("Retry")
        act(host, "log", by="ana", text="Done.", tick=[1])
        act(host, "submit", by="ana")
        item = host.call("work_list", id="pay-1")["item"]
    assert [each["subject"] for each in item["changes"].get("commits", ())] == ["Retry"]
    assert [each["to"] for each in item["log"] if "to" in each] == moves


@pytest.mark.slow
def test_a_copy_of_a_released_claim_does_not_hold_the_task(project, backlog, tmp_path):
    project.commit()
    project.git("worktree", "add", "-q", tmp_path / "before")
    with project.host() as ana, project.host(root=tmp_path / "before") as bo:
        ana.call("work_claim", assignee="ana")
        project.commit()
        project.git("worktree", "add", "-q", tmp_path / "during")
        act(ana, "release")
        assert bo.call("work_claim", assignee="bo")["claimed"]


def test_a_reviewer_sees_a_tick_that_came_with_no_change_of_status(project, backlog, tmp_path):
    task(project, "PAY-1", "In Progress", "[ana]")
    project.commit()
    project.git("worktree", "add", "-q", tmp_path / "ana")
    with project.host(root=tmp_path / "ana") as ana, project.host() as bo:
        act(ana, "submit", by="ana", tick=[1])
        item = bo.call("work_list", id="pay-1")["item"]
    assert (item["status"], item["criteria"][0]["done"]) == ("review", True)


def test_a_status_counts_as_what_its_words_mean(project):
    meant = {"To Do": "open", "Unblocked": "open", "Doing": "in_progress", "On Hold": "blocked"}
    meant |= {"Awaiting Review": "review", "Stakeholder Review": "review", "Shipped": "done"}
    project.write("../backlog/config.yml", f"statuses: {json.dumps([*meant])}\n")
    for number, word in enumerate(meant):
        task(project, f"PAY-{number}", word)
    with project.host() as host:
        items = host.call("work_list", status="all")["items"]
    assert {each["own_status"]: each["status"] for each in items} == meant


def issue(name, status="open", links=(), **more):
    needs = [{"issue_id": name, "depends_on_id": target, "type": kind} for kind, target in links]
    return json.dumps(
        {"id": name, "title": f"Job: {name}", "status": status, "priority": 2, "dependencies": needs} | more
    )


@pytest.mark.slow
def test_beads_are_read_and_never_written(project):
    lines = [
        issue("b-1", issue_type="epic"),
        issue("b-1.1", links=[("parent-child", "b-1"), ("blocks", "b-2"), ("related", "b-4")]),
        issue(
            "b-2",
            priority=0,
            title="Walrus \u2028\ud83d\x85 --- é",
            created_at="2026-01-02T10:00:00.123456789-08:00",
        ),
        issue("b-3", "tombstone"),
        issue("b-4", "hooked", assignee="kim", comments=[{"author": "lee", "text": "Narwhal."}]),
        '{"id": "b-5", broken',
        json.dumps({"_type": "memory", "key": "tests", "value": "Run them twice."}),
    ]
    file = project.write("../.beads/issues.jsonl", "\r\n".join(lines).encode("utf-8-sig"))
    with project.host() as host:
        listed = host.call("work_list")
        assert (
            ids(listed, "items") == ["b-4", "b-2", "b-1", "b-1.1"] and listed["skipped_files"][0]["line"] == 6
        )
        assert (listed["items"][-1]["blocked_by"], listed["items"][-1]["epic"]) == (["b-2"], "b-1")
        for word, found in (("walrus", "b-2"), ("narwhal", "b-4"), ("twice", "tests")):
            assert ids(host.call("kb_search", query=word, mode="keyword"), "results") == [found]
        assert "3 read-only" in host.call("work_claim", assignee="ana")["reason"]
        with refused("READ_ONLY") as caught:
            act(host, "log", "b-4", text="No.")
        assert "bd" in caught.value.suggestion
        file.write_text(issue("b-6", title=None))
        time.sleep(2)
        assert [(each["id"], each["title"]) for each in host.call("work_list")["items"]] == [("b-6", "b-6")]
    assert [each.name for each in file.parent.iterdir()] == ["issues.jsonl"]
