"""The database goes away, goes silent, goes back in time, or loses a connection at the worst moment."""

import errno
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import psycopg
import pytest
from postgres_support import KB, same_files, until_accepted

from kernel import KernelError
from kernel_postgres import background, replica, writing
from kernel_support import wait_for, write_files


def refusal(call, *arguments, **named):
    with pytest.raises(KernelError) as raised:
        call(*arguments, **named)
    return raised.value.code, raised.value.retryable


def test_with_the_database_down_reads_warn_writes_are_refused_and_it_recovers(pair, cluster):
    first, second = pair
    first.create("Before")
    files = same_files(first, second)
    with cluster.stopped():
        assert refusal(second.update, "plan", "Lost?") == ("DATABASE_DOWN", True)
        assert refusal(first.call, "undo") == ("DATABASE_DOWN", True)
        assert "database cannot be reached" in second.get("before")["warnings"][0]
        assert "left out" in first.call("history")["warnings"][1]
        assert "The database cannot be used" in first.problems()[0]
        assert first.files() == second.files() == files
        write_files(first.kb, {"meanwhile.md": "# Meanwhile\n"})
    until_accepted(lambda: second.update("plan", "After."))
    wait_for(lambda: "meanwhile.md" in second.files() and "warnings" not in first.get("plan"))
    assert "After." in first.get("plan")["entry"]["body"]


def test_what_a_replica_cannot_know_of_is_not_called_missing_for_good(machine, line):
    first, second = machine(KB).start(), machine(line=line).start()
    rename = partial(second.call, "kb_rename", kb_name="team", entry_id="new", new_id="newer")
    assert refusal(rename) == ("NOT_FOUND", False)
    line.is_down = True
    line.cut()
    first.create("New")
    assert refusal(rename) == ("NOT_FOUND", True)
    with pytest.raises(KernelError) as raised:
        second.get("new")
    assert "database cannot be reached" in raised.value.details["warnings"][0]
    line.is_down = False
    assert until_accepted(rename)["renamed"]


def test_a_connection_that_was_cut_while_idle_is_not_noticed(machine, line, monkeypatch):
    monkeypatch.setattr(background, "_PAUSE_SECONDS", 600)  # or it may be connecting at two cuts in a row
    only = machine(KB, line).start()
    for turn in range(3):
        line.cut()
        assert "warnings" not in only.get("plan")
        line.cut()
        only.update("plan", f"Turn {turn}.")


def test_a_database_that_goes_silent_does_not_hang_reads(machine, line, monkeypatch):
    only = machine(KB, line).start()
    with monkeypatch.context() as patched:
        patched.setattr(replica, "QUICK_SECONDS", 0.3)
        line.flowing.clear()
        assert "database cannot be reached" in only.get("plan")["warnings"][0]
    assert refusal(only.create, "Nothing") == ("DATABASE_DOWN", True)
    line.flowing.set()
    until_accepted(lambda: only.create("Something"))


def test_a_commit_whose_answer_is_lost_is_acknowledged(machine, line):
    first, second = machine(KB, line).start(), machine().start()
    line.on_commit = lambda send: send()
    first.update("plan", "Saved.")
    assert line.on_commit is None and b"Saved." in same_files(first, second)["plan.md"]


def test_a_commit_that_never_arrives_is_refused_and_leaves_nothing(machine, line):
    first = machine(KB, line).start()
    files, line.on_commit = first.files(), lambda send: None
    assert refusal(first.update, "plan", "Lost.") == ("DATABASE_DOWN", True)
    assert first.files() == files == machine().start().files() and first.call("history")["calls"] == []


def test_a_commit_that_cannot_be_asked_after_is_said_to_be_in_doubt(machine, line, monkeypatch):
    def send_and_go(send):
        line.is_down = True
        send()
        line.cut()

    def commit_and_go(*given, commit=writing.Write.commit):
        line.on_commit = send_and_go  # only now, or work in the background could take it first
        return commit(*given)

    monkeypatch.setattr(writing, "_DOUBT_SECONDS", 0.3)
    monkeypatch.setattr(writing.Write, "commit", commit_and_go)
    first = machine(KB, line).start()
    assert refusal(first.update, "plan", "Perhaps.") == ("OUTCOME_UNKNOWN", False)
    line.is_down = False
    wait_for(lambda: "Perhaps." in first.get("plan")["entry"]["body"])
    assert [each["tool"] for each in first.call("history")["calls"]] == ["kb_update"]


def test_a_commit_that_the_log_has_forgotten_before_it_is_asked_after_is_in_doubt(
    machine, line, cluster, database, monkeypatch
):
    def ask_late(write, appended, ask=writing.Write._has_committed):
        position = appended.head.position
        wait_for(lambda: cluster.sql(database, f"SELECT 1 FROM kernel_log WHERE position = {position}"))
        cluster.sql(database, f"DELETE FROM kernel_log; UPDATE kernel_folder SET floor = {position + 1}")
        return ask(write, appended)

    monkeypatch.setattr(writing, "_DOUBT_SECONDS", 0.3)
    monkeypatch.setattr(writing.Write, "_has_committed", ask_late)
    monkeypatch.setattr(background, "_PAUSE_SECONDS", 600)
    first = machine(KB, line).start()
    line.on_commit = lambda send: send()
    assert refusal(first.update, "plan", "Perhaps.") == ("OUTCOME_UNKNOWN", False)


def test_a_read_does_not_wait_for_a_writer_who_waits_for_another_replica(pair, cluster, database):
    first, second = pair
    waiting = "SELECT 1 FROM pg_stat_activity WHERE wait_event_type = 'Lock'"
    first.update("plan", "Newer.")
    with ThreadPoolExecutor(1) as pool, psycopg.connect(cluster.url(database)) as other_replica:
        other_replica.execute("SELECT * FROM kernel_folder FOR UPDATE")
        write = pool.submit(second.create, "Waits")
        wait_for(lambda: cluster.sql(database, waiting))
        assert "Newer." in second.get("plan")["entry"]["body"] and not write.done()
    assert write.result()["created"]


@pytest.mark.parametrize("is_restored", [True, False], ids=["from a backup", "made anew"])
def test_a_database_that_has_lost_writes_gets_them_back_from_a_replica(pair, cluster, database, is_restored):
    first, second = pair
    backup = cluster.dump(database)
    second.stop()
    first.create("After the backup")
    first.update("plan", "Newer.")
    first.stop()
    cluster.sql(database, backup) if is_restored else cluster.empty(database)
    second.start()
    for turn in range(3):  # which takes the log past the position that the first had reached
        second.create(f"Since {turn}")
    files = same_files(first.start(), second)
    assert len(files) == 8 and any(b"Newer." in data for data in files.values())
    assert second.get("after-the-backup") and "plan.md changed on two" in second.problems()[0]


def test_tables_that_are_dropped_under_a_running_replica_are_seeded_again(machine, cluster, database):
    first = machine(KB).start()
    cluster.empty(database)
    until_accepted(lambda: first.create("Again"))
    assert len(same_files(first, machine().start())) == 4


DIES_AT_A_RENAME = """
import os, pathlib
def replace(source, target, real=pathlib.Path.replace, seen=[]):
    if any(".md" in str(each) for each in (source, target)) and "/kb/" in str(target):
        seen.append(target)
        if len(seen) == int(os.environ["DIE_AT"]):
            os._exit(9)
    return real(source, target)
pathlib.Path.replace = replace
"""


@pytest.mark.slow
@pytest.mark.parametrize("step", [1, 3])
def test_a_rename_that_is_killed_after_its_commit_is_finished_and_not_taken_back(pair, step):
    first, second = pair
    first.create("Links", "See [[plan]].")
    first.stop()
    (first.place.site / "sitecustomize.py").write_text(DIES_AT_A_RENAME)
    arguments = "--kb-name", "team", "--entry-id", "plan", "--new-id", "roadmap"
    assert first.place.cli("call", "kb_rename", *arguments, env={"DIE_AT": str(step)}).returncode == 9
    assert ".kernel-write.json" in first.files()
    second.update("roadmap", "Built upon.")
    files = same_files(first.start(), second)
    assert sorted(files) == ["deep/idea.md", "kb.yaml", "notes/links.md", "roadmap.md"]
    assert b"Built upon." in files["roadmap.md"] and b"[[roadmap]]" in files["notes/links.md"]
    calls = first.call("history")["calls"]
    assert [(each["tool"], each.get("state")) for each in calls[:2]] == [
        ("kb_update", None),
        ("kb_rename", None),
    ]


def test_a_write_that_is_committed_but_cannot_be_put_in_place_says_so(pair, monkeypatch):
    def fail(*_):
        raise OSError(errno.EIO, "Input/output error")

    first, second = pair
    second.stop()
    with (
        monkeypatch.context() as patched,
        pytest.raises(KernelError, match="saved in the database") as raised,
    ):
        patched.setattr(Path, "replace", fail)
        first.update("plan", "Saved.")
    assert not raised.value.retryable
    assert "Saved." in first.get("plan")["entry"]["body"] and len(same_files(first, second.start())) == 3
