"""History and undo."""

import pytest

from kernel import Caller, Conflict, KernelError, NotFound, ReadOnly
from kernel.builtin.render import history_as_text
from kernel_support import files_of, git, put


def test_history_says_who_changed_what_and_gives_the_diff(place):
    with place.host(caller=Caller("ada", "write")) as ada:
        put(ada, a="one\n")
        latest = put(ada, a="two\n", b="new\n")
        first = ada.call("history")["calls"][0]
        assert (first["who"], first["tool"], sorted(first["files"])) == ("ada", "put", ["pages/a", "pages/b"])
        assert "-one\n+two\n" in ada.call("history", id=latest)["body"]


def test_undo_restores_every_file_of_a_call_and_can_itself_be_undone(host, place):
    put(host, a="one", b="one")
    (place.root / "pages" / "b").chmod(0o600)
    latest = put(host, a="two", b="", c="new")
    assert host.call("undo")["undone"] == latest
    assert files_of(place.root / "pages") == {"a": b"one", "b": b"one"}
    assert (place.root / "pages" / "b").stat().st_mode & 0o777 == 0o600
    host.call("undo")
    assert files_of(place.root / "pages") == {"a": b"two", "c": b"new"}


def test_undo_says_how_to_go_further_back_and_warns_when_it_redoes(host, place):
    first, second, third = (put(host, a=body) for body in ("one", "two", "three"))
    undone = host.call("undo")
    assert f"undo {second} (put)" in undone["hint"] and "warnings" not in undone
    redone = host.call("undo")
    assert "put back" in redone["warnings"][0] and f"undo {third} " in redone["hint"]
    host.call("undo", id=third)
    host.call("undo", id=second)
    put(host, b="new")
    assert f"undo {first} " in host.call("undo")["hint"] and files_of(place.root / "pages") == {"a": b"one"}


def test_undo_refuses_whole_when_a_file_has_changed_and_shows_how(host, place):
    first = put(host, a="one\n", b="one\n")
    (place.root / "pages" / "b").write_text("by hand\n")
    with pytest.raises(Conflict) as refusal:
        host.call("undo", id=first)
    assert (refusal.value.details["changed"], "+by hand" in refusal.value.details["diff"]) == (
        ["pages/b"],
        True,
    )
    assert files_of(place.root / "pages") == {"a": b"one\n", "b": b"by hand\n"}


def test_an_earlier_call_can_be_undone_alone_and_only_once(host, place):
    first = put(host, a="one")
    put(host, b="two")
    host.call("undo", id=first)
    assert files_of(place.root / "pages") == {"b": b"two"}
    with pytest.raises(Conflict, match="already"):
        host.call("undo", id=first)


def test_a_caller_undoes_only_its_own_and_the_owner_of_the_machine_any(place):
    with place.host(caller=Caller("ada", "write")) as ada, place.host(caller=Caller("bo", "write")) as bo:
        theirs = put(ada, a="one")
        with pytest.raises(NotFound):
            bo.call("undo")
        with pytest.raises(ReadOnly):
            bo.call("undo", id=theirs)
    assert place.json("undo")["who"] == "ada"
    assert files_of(place.root / "pages") == {}


@pytest.mark.slow
def test_each_of_two_servers_undoes_its_own_latest_write(place):
    with place.serve() as one, place.serve() as other:
        put(one, a="one")
        put(other, b="other")
        one.call("undo")
    assert files_of(place.root / "pages") == {"b": b"other"}


def test_a_limited_token_sees_only_what_it_wrote_under_those_limits(host, place):
    put(host, secret="x")
    with place.host(caller=Caller("ada", "write", {"shelf": frozenset("ab")})) as wide:
        put(wide, a="x")
        assert wide.call("history")["total"] == 1
    with place.host(caller=Caller("ada", "write", {"shelf": frozenset("a")})) as narrow:
        assert narrow.call("history")["total"] == 0


def test_a_remote_change_is_listed_with_the_way_to_revert_it(host):
    host.call("publish")
    assert host.call("history")["calls"][0]["revert"] == "git revert abc123"
    with pytest.raises(KernelError, match="git revert abc123"):
        host.call("undo")


@pytest.mark.slow
def test_another_projects_writes_are_not_in_the_history(host, place):
    put(host, a="one")
    assert place.json("history", "--root", place.site)["total"] == 0
    assert "+one" in place.json("history", "--diff")["calls"][0]["diff"]


@pytest.mark.slow
def test_history_covers_every_worktree_and_names_the_agent_but_a_bare_undo_stays_here(place, tmp_path):
    place.write({"kb/kb.yaml": "name: team\n", "kb/job.md": "---\ntitle: Job\ntype: task\n---\n"}).commit()
    git(place.root, "worktree", "add", "../ana")
    with place.serve("--packs", "pyrite-kb,builtin") as bo:
        own = bo.call("remember", text="Mine.")
        with place.serve("--packs", "pyrite-kb,builtin", "--root", tmp_path / "ana") as ana:
            ana.call("work_claim", assignee="ana")
            ana.call("remember", text="Theirs.")
        calls = bo.call("history")["calls"]
        there = str(tmp_path / "ana")
        assert [(each["tool"], each.get("agent"), each.get("worktree")) for each in calls] == [
            ("remember", "ana", there),
            ("work_claim", "ana", there),
            ("remember", None, None),
        ]
        assert all(each["client"] for each in calls) and calls[1]["files"] == ["kb/job.md"]
        assert place.json("undo")["restored"] == [f"kb/memories/{own['id']}.md"]
        git(place.root, "worktree", "remove", "--force", there)
        assert "+assignee: ana" in bo.call("history", id=calls[1]["id"])["body"]
        with pytest.raises(KernelError, match="removed"):
            bo.call("undo", id=calls[1]["id"])
    assert not (tmp_path / "ana").exists()


def test_undoing_another_servers_write_by_default_comes_with_a_warning(host, place):
    put(host, a="one")
    assert "another agent" in place.json("call", "undo")["warnings"][0]
    put(host, b="two")
    assert "warnings" not in host.call("undo")


def test_a_person_reads_the_history_with_each_id_and_path_whole(place):
    with place.host(caller=Caller("ada", "write")) as ada:
        assert history_as_text(ada.call("history")) == "Nothing has been written."
        first = put(ada, a="one")
        undoing = ada.call("undo")["id"]
        latest, path, more = history_as_text(ada.call("history", limit=1)).splitlines()
        assert (latest.split()[0], path, more) == (undoing, "    pages/a", "There are more: --offset 1")
        head = history_as_text(ada.call("history", offset=1)).splitlines()[0]
        assert head.startswith(first) and head.endswith(f"put  ada  [undone by {undoing}]")
