"""`remember`, and how a memory comes back."""

import inspect
import os
import shutil
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
from pyrite_support import Project, ids, refused, snapshot

from kernel import Caller
from kernel.testing import open_host
from kernel_pyrite.integration import commands
from kernel_support import wait_for

CENTS = "Amounts are whole cents, because the provider rounds floats down."


def rules(host, **focus):
    return {each["id"]: each["text"] for each in host.call("project_brief", **focus).get("rules", ())}


@pytest.fixture
def pay(project):
    (project.root / "pay.py").write_text("def charge(cents): ...\n")
    return project.root / "pay.py"


def test_a_memory_comes_back_for_its_files_and_words_and_says_when_the_code_has_changed(project, pay):
    with project.host() as host:
        name = host.call("remember", text=CENTS, paths=[f"{pay}::charge"], kind="Gotcha")["id"]
        saved = host.call("kb_get", entry_id=name)["entry"]["metadata"]
        assert (saved["paths"], saved["symbols"], saved["kind"]) == (["pay.py"], ["charge"], "gotcha")
        assert (
            rules(host, paths=["pay.py"])
            == rules(host, topic="refund amounts lose their cents")
            == {name: CENTS}
        )
        assert rules(host, topic="the logo is blurred") == {}
        pay.write_bytes(b"def charge(cents): ...\r\n")
        assert rules(host, paths=["pay.py"]) == {name: CENTS}
        pay.write_text("def charge(euros): ...\n")
        assert "pay.py has changed" in rules(host, paths=["pay.py"])[name]
        again = host.call("remember", text=CENTS)
        assert (again["id"], again["created"], rules(host, paths=["pay.py"])) == (name, False, {name: CENTS})


def test_the_reply_shows_what_is_on_record_and_a_memory_can_be_superseded_and_undone(project, pay):
    project.note("queue", "Charge from a queue in `pay.py`.", type="adr", status="accepted")
    project.note("idea", "Rewrite `pay.py`.", type="adr", status="proposed")
    with project.host() as host:
        first = host.call("remember", text=CENTS, paths="pay.py")["id"]
        other = host.call("remember", text="Never log a card number in pay.py.")["id"]
        text = "Amounts are whole cents, because the provider rounds floats up."
        second = host.call("remember", text=text, paths=["pay.py"])
        assert (ids(second, "similar"), sorted(ids(second, "same_files"))) == ([first], [other, "queue"])
        before = snapshot(project.kb)
        assert host.call("remember", text=text, supersedes=[first])["id"] == second["id"]
        assert first not in rules(host, paths=["pay.py"]) and second["id"] in rules(host, paths=["pay.py"])
        with refused("CONFLICT", second["id"]):
            host.call("remember", text="Again.", supersedes=first)
        host.call("undo")
        for code, arguments in (
            ("VALIDATION_FAILED", {"text": " "}),
            ("VALIDATION_FAILED", {"text": "x", "paths": ["../out.py"]}),
            ("VALIDATION_FAILED", {"text": "x", "paths": ["src/*.py"]}),
            ("VALIDATION_FAILED", {"text": "x", "supersedes": ["queue"]}),
            ("NOT_FOUND", {"text": "x", "supersedes": ["nothing"]}),
        ):
            with refused(code):
                host.call("remember", **arguments)
        assert snapshot(project.kb) == before


def test_the_first_memory_makes_a_knowledge_base_and_earlier_entries_stay_in_view(project):
    shutil.rmtree(project.kb)
    with project.host() as host:
        host.call("kb_create", kb_name="default", entry_type="note", title="Old")
        reply = host.call("remember", text="Run the tests with `make check`.")
        assert Path(reply["file_path"]).parent == project.kb / "memories"
        assert host.call("kb_get", entry_id="old", kb_name="default") and reply["id"] in rules(host)


@pytest.mark.slow
def test_worktrees_see_each_others_memories_and_merge_them(project, pay, tmp_path):
    shutil.rmtree(project.kb)
    project.commit()
    project.git("worktree", "add", "-q", there := tmp_path / "ana")
    with project.host(root=there) as ana, project.host() as bo:
        first = ana.call("remember", text=CENTS, paths=["pay.py"])["id"]
        assert "not yet merged" in rules(bo, paths=["pay.py"])[first] and first in rules(bo, topic="cents")
        assert "not yet merged" in bo.call("search_all", query="provider rounds")["results"][0]["text"]
        assert ids(bo.call("kb_search", query="provider", mode="keyword"), "unmerged") == [first]
        read = bo.call("kb_get", entry_id=first)["entry"]
        assert read["body"] == CENTS and Path(read["file_path"]).is_file() and read["unmerged"]
        second = bo.call("remember", text="Amounts are decimals now.", supersedes=[first])["id"]
        assert list(rules(bo, paths=["pay.py"])) == [second]
        assert f"Superseded by {second}" in rules(ana, paths=["pay.py"])[first]
        for folder in (there, project.root):
            project.commit("Remember", folder)
        project.git("merge", "--no-edit", "ana")
    with project.host() as bo:
        assert rules(bo, paths=["pay.py"]) == {second: "Amounts are decimals now."}
        assert bo.call("kb_get", entry_id=first)["entry"]["status"] == "superseded"
        bo.call("kb_delete", kb_name="project", entry_id=first)
        assert "unmerged" not in bo.call("kb_search", query="provider", mode="keyword")


def test_a_stored_memory_and_stored_records_open(project):
    shutil.copytree(Path(__file__).parent / "fixtures" / "work", project.kb, dirs_exist_ok=True)
    with project.host() as host:
        assert "pay.py has gone" in str(rules(host, paths=["pay.py"]))
        item = host.call("work_list", id="retry")["item"]
    assert (item["status"], item["questions"][0]["answer"]) == ("done", "Five.")
    assert [each["kind"] for each in item["log"] if each["kind"] != "move"] == [
        "log",
        "question",
        "answer",
        "approved",
    ]


@pytest.mark.slow
def test_an_edit_in_another_worktree_is_told_until_it_is_merged(project, pay, tmp_path):
    project.note("queue", "Charge from a queue in `pay.py`.", type="adr", status="accepted")
    with project.host() as bo:
        name = bo.call("remember", text=CENTS, paths="pay.py")["id"]
        project.commit()
        project.git("worktree", "add", "-q", there := tmp_path / "ana")
        before = rules(bo, paths=["pay.py"])
        with project.host(root=there) as ana:
            ana.call("kb_update", kb_name="main", entry_id="queue", status="deprecated")
            ana.call("kb_update", kb_name="main", entry_id=name, body="Amounts are decimals.")
            assert "Changed" not in str(rules(ana, paths=["pay.py"]))
        told = rules(bo, paths=["pay.py"])
        assert told["queue"].startswith(f"[accepted] Changed to deprecated in {there}, not yet merged.")
        assert told[name] == f'Changed to "Amounts are decimals." in {there}, not yet merged. {CENTS}'
        edit = bo.call("kb_get", entry_id="queue")["entry"]["unmerged_edit"]
        assert (edit["status"], edit["branch"], edit["file_path"]) == (
            "deprecated",
            "ana",
            str(there / "kb" / "queue.md"),
        )
        project.git("commit", "-qam", "Correct", cwd=there)
        project.git("merge", "--squash", "ana")
        project.commit()
        assert rules(bo, paths=["pay.py"]) == {name: "Amounts are decimals."} != before


@pytest.mark.slow
def test_an_editors_saves_in_another_worktree_show_while_the_system_watches_it(project, tmp_path):
    project.note("queue", "A queue.", folder="adr", status="accepted")
    project.commit()
    project.git("worktree", "add", "-q", tmp_path / "ana")
    there = Project(tmp_path, "ana")

    def seen():
        edit = bo.call("kb_get", entry_id="queue")["entry"].get("unmerged_edit", {})
        new = bo.call("kb_search", query="retries", mode="keyword").get("unmerged", [])
        return edit.get("status"), [each["snippet"] for each in new]

    with project.host() as bo:
        # None of these changes the knowledge base's own folder, as a write through a tool would.
        for save, expected in (
            (lambda: None, (None, [])),
            (lambda: there.note("queue", "A queue.", folder="adr", status="rejected"), ("rejected", [])),
            (lambda: there.note("new", "Two retries.", folder="adr/late"), ("rejected", ["Two retries."])),
            (lambda: there.note("new", "Six retries.", folder="adr/late"), ("rejected", ["Six retries."])),
            (lambda: shutil.rmtree(there.kb / "adr" / "late"), ("rejected", [])),
        ):
            seen()
            time.sleep(2.5)  # the watches are set by now, and the scan that follows them is due
            seen()
            save()
            wait_for(lambda expected=expected: seen() == expected)


@pytest.mark.slow
def test_an_unmerged_entry_has_the_time_of_its_file_or_commit(project, tmp_path, monkeypatch):
    project.commit()
    project.git("worktree", "add", "-q", there := tmp_path / "ana")
    (there / "kb" / "job.md").write_text("---\ntype: task\n---\n")
    os.utime(there / "kb" / "job.md", (1_700_000_000, 1_700_000_000))
    with project.host() as bo:
        assert bo.call("kb_get", entry_id="job")["entry"]["updated_at"].startswith("2023-11-14T22:13:20")
        monkeypatch.setenv("GIT_COMMITTER_DATE", "2024-03-01T10:00:00Z")
        project.commit("Plan", there)
        project.git("worktree", "remove", there)
        assert bo.call("kb_get", entry_id="job")["entry"]["updated_at"].startswith("2024-03-01T10:00:00")


def test_among_equal_knowledge_bases_the_choice_is_told_and_follows_the_memories(project):
    shutil.rmtree(project.kb)
    for name in ("art", "zoo"):
        (project.root / name).mkdir()
        (project.root / name / "kb.yaml").write_text(f"name: {name}\n")
    with project.host() as host:
        assert "memories go to art" in host.call("remember", text=CENTS)["warnings"][0]
        (project.root / "art" / "memories").rename(project.root / "zoo" / "memories")
        reply = host.call("remember", text="Dates are in UTC.")
    assert (reply["kb_name"], "warnings" in reply) == ("zoo", False)


def test_a_memory_needs_no_sources_tags_or_links(project):
    project.write("kb.yaml", "name: main\npolicies: {minimum_sources: 1}\nvalidation: {enforce: true}\n")
    with project.host() as host:
        assert host.call("remember", text="Amounts are whole cents.")["created"]
        assert host.call("kb_qa_validate", severity="info")["issues"] == []


def test_the_command_prints_an_entry_that_only_another_worktree_has(project, tmp_path):
    project.commit()
    project.git("worktree", "add", "-q", tmp_path / "second")
    (tmp_path / "second/kb/new.md").write_text("Only there.")
    with project.host() as host:
        console = SimpleNamespace(call=host.call, run=host.run, as_json=False, show=(shown := []).append)
        inspect.unwrap(commands.get.callback)(console, "new", None)
    assert "Only there." in shown[0]


def test_a_search_gives_the_latest_memory_before_those_that_it_replaces(project, pay):
    with project.host() as host:
        first = host.call("remember", text=CENTS, paths=["pay.py::charge"])
        assert first["symbols"] == ["charge"]
        second = host.call("remember", text="The provider takes decimals.", supersedes=first["id"])["id"]
        third = host.call("remember", text="Send strings.", supersedes=second)["id"]
        pages = [host.call("search_all", query="provider rounds floats", limit=1, offset=n) for n in range(3)]
        assert [ids(page, "results") for page in pages] == [[third], [second], [first["id"]]]
        assert pages[0]["results"][0]["text"] == "Send strings."


def test_a_search_does_not_give_a_successor_that_the_token_hides(project):
    project.note("old", "Amounts are cents.", type="memory")
    (other := project.root / "other").mkdir()
    (other / "kb.yaml").write_text("name: other\n")
    (other / "new.md").write_text("---\ntype: memory\nsupersedes: [old]\n---\nSecret.\n")
    for scopes, expected in (({}, ["new", "old"]), ({"kb": frozenset({"main"})}, ["old"])):
        caller = Caller("kim", "read", scopes)
        with project.host(caller=caller) as host:
            assert ids(host.call("search_all", query="cents"), "results") == expected


def test_a_project_named_like_its_folder_of_decisions_leaves_that_name_to_it(tmp_path):
    (folder := tmp_path / "adrs" / "doc" / "adr").mkdir(parents=True)
    (folder / "0001-queue.md").write_text("# 1. Queue\n\n## Status\n\nAccepted\n")
    with open_host("pyrite-kb", root=tmp_path / "adrs") as host:
        assert host.call("remember", text=CENTS)["kb_name"] == "adrs-kb"
        assert host.call("kb_get", entry_id="0001-queue")["entry"]["kb_name"] == "adrs"
