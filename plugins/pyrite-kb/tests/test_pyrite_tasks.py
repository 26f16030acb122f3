"""Tasks: moves, the graph, claims and leases, in one worktree and across several."""

import shutil
import time

import pytest
from pyrite_support import ids, refused


def task(host, tool, task_id, **arguments):
    return host.call(f"task_{tool}", kb_name="main", task_id=task_id, **arguments)


def add(host, title, **arguments):
    return host.call("task_create", kb_name="main", title=title, **arguments)["entry_id"]


def take(host, assignee="kim", **arguments):
    return host.call("task_next", kb_name="main", assignee=assignee, **arguments).get("task_id")


def test_a_task_goes_from_open_to_done_by_legal_moves_only(host, project):
    add(host, "Ship", body="Do it.")
    with refused("VALIDATION_FAILED") as caught:
        task(host, "update", "ship", status="done")
    assert caught.value.details["choices"] == ["claimed", "cancelled"]
    with refused("VALIDATION_FAILED"):
        host.call("kb_update", kb_name="main", entry_id="ship", status="done")
    assert task(host, "claim", "ship", assignee="kim")["status"] == "claimed"
    for tool, arguments in (
        ("claim", {"assignee": "kim"}),
        ("update", {"assignee": "lee", "status": "claimed"}),
    ):
        with refused("CONFLICT", "held by 'kim'"):
            task(host, tool, "ship", **arguments)
    task(host, "update", "ship", status="in_progress")
    task(host, "checkpoint", "ship", message="Half way.", confidence=0.5, partial_evidence=["a.py"])
    with refused("VALIDATION_FAILED", "status_reason"):
        task(host, "update", "ship", status="open")
    task(host, "update", "ship", status="done")
    status = task(host, "status", "ship")
    assert (status["status"], status["assignee"], status["evidence"]) == ("done", "kim", ["a.py"])
    assert status["agent_context"]["last_message"] == "Half way."
    assert "Do it.\n\n## Checkpoint 2" in project.text(
        "tasks/ship.md"
    ) and "**Confidence**: 50%" in project.text("tasks/ship.md")


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        ({"title": " "}, "VALIDATION_FAILED"),
        ({"title": "Ship", "due_date": "soon"}, "VALIDATION_FAILED"),
        ({"title": "Ship", "parent": "nothing"}, "NOT_FOUND"),
    ],
)
def test_a_refused_first_task_starts_no_knowledge_base(project, arguments, code):
    shutil.rmtree(project.kb)
    with project.host() as host, refused(code):
        host.call("task_create", **arguments)
    assert not project.kb.exists()


def test_a_subtask_goes_to_the_knowledge_base_of_its_parent(project):
    project.write("../ops/kb.yaml", "name: ops\n")
    project.note("move", type="task", folder="../ops")
    with project.host() as host:
        assert host.call("task_create", title="Pack", parent="move")["kb_name"] == "ops"


def test_next_takes_the_most_urgent_task_that_waits_for_nothing(host, project):
    add(host, "Base", priority=2)
    add(host, "Blocked", priority=10, dependencies=["base"])
    add(host, "Lost", priority=10, dependencies=["nowhere"])
    add(host, "Theirs", priority=10, assignee="lee")
    add(host, "Epic", priority=9)
    host.call("task_decompose", kb_name="main", parent_id="epic", children=[{"title": "Part", "priority": 6}])
    project.note("by-hand", type="Task", priority="High", status="Open")
    assert [take(host) for _ in range(4)] == ["by-hand", "part", "base", None]
    task(host, "update", "base", status="cancelled")
    assert [take(host), take(host, "lee")] == ["blocked", "theirs"]


def test_the_graph_leaves_out_finished_tasks_and_survives_cycles(host, project):
    for name, needs in (("a", "[b, e, gone]"), ("b", "[c]"), ("c", "[a, d]"), ("d", "[]"), ("e", "[]")):
        project.note(
            name, type="task", dependencies=needs, parent={"a": "c", "b": "a", "c": "b"}.get(name, "x")
        )
    project.note("e", type="task", status="done")
    blockers = task(host, "blocked_by", "a")
    assert ids(blockers, "blocked_by") == ["b", "c", "d"] and "gone" in blockers["warnings"][0]
    assert ids(task(host, "critical_path", "a"), "critical_path") == ["b", "c", "d"]
    assert ids(task(host, "subtree", "a"), "subtree") == ["b", "c"]
    assert ids(task(host, "ancestors", "a"), "ancestors") == ["c", "b"]
    assert ids(host.call("task_list", status="done"), "tasks") == ["e"]


@pytest.mark.slow
def test_a_chain_longer_than_the_stack_is_walked(host, project):
    for n in range(1200):
        project.note(f"t{n}", type="task", dependencies=f"[t{n + 1}]" if n < 1199 else "[]")
    assert task(host, "critical_path", "t0")["chain_length"] == 1199


def test_a_lease_frees_a_dead_agents_task_and_a_checkpoint_renews_it(host):
    add(host, "Long")
    add(host, "Short")
    first = task(host, "claim", "long", assignee="kim", lease_minutes=30)["lease_expires_at"]
    task(host, "claim", "short", assignee="kim", lease_minutes=0.001)
    time.sleep(0.1)
    assert task(host, "checkpoint", "long", message="Alive.")["lease_expires_at"] > first
    assert [take(host, "lee"), take(host, "lee")] == ["short", None]
    with refused("CONFLICT", "lee"):
        task(host, "checkpoint", "short", message="Back again.", assignee="kim")


def test_only_a_held_task_is_released_and_only_by_its_holder(host):
    add(host, "Job")
    with refused("CONFLICT"):
        task(host, "release", "job")
    take(host)
    with refused("CONFLICT"):
        task(host, "release", "job", assignee="lee")
    task(host, "release", "job", assignee="kim")
    assert "assignee" not in task(host, "status", "job") and take(host, "lee") == "job"


@pytest.fixture
def pair(project, tmp_path):
    project.note("job", type="task", status="open")
    project.commit()
    project.git("worktree", "add", "-q", tmp_path / "second")
    with project.host() as first, project.host(root=tmp_path / "second", home=tmp_path / "home2") as second:
        yield first, second


def test_a_claim_in_one_worktree_holds_in_the_others(pair, project, tmp_path):
    first, second = pair
    task(first, "claim", "job", assignee="kim")
    for tool, arguments in (
        ("claim", {"assignee": "lee"}),
        ("release", {}),
        ("update", {"status": "in_progress"}),
    ):
        with refused("CONFLICT", "kim"):
            task(second, tool, "job", **arguments)
    (seen,) = second.call("task_list")["tasks"]
    assert (seen["status"], seen["assignee"], seen["worktree"]) == ("claimed", "kim", str(project.root))
    assert second.call("kb_get", entry_id="job")["entry"]["worktree"]["assignee"] == "kim"
    assert take(second) is None and not project.git("status", "--porcelain", cwd=tmp_path / "second")
    task(first, "release", "job")
    assert take(second, "lee") == "job"
    for status in ("in_progress", "done"):
        task(second, "update", "job", status=status)
    log = second.call("kb_get", entry_id="job")["entry"]["metadata"]["status_change_log"]
    assert [move["to"] for move in log] == ["claimed", "open", "claimed", "in_progress", "done"]
    assert take(first) is None and task(first, "status", "job")["status"] == "done"


def test_a_lapsed_lease_an_undo_or_a_removed_worktree_frees_the_task_everywhere(pair, project, tmp_path):
    first, second = pair
    task(first, "claim", "job", assignee="kim")
    first.call("undo")
    task(first, "claim", "job", assignee="kim", lease_minutes=0.001)
    time.sleep(0.1)
    assert take(second, "lee") == "job"
    with refused("CONFLICT", "lee"):
        task(first, "checkpoint", "job", message="Too late.")
    project.git("worktree", "remove", "--force", tmp_path / "second")
    assert take(first, "max") == "job"


def test_an_old_claim_that_a_new_worktree_inherits_does_not_outlive_its_release(pair, project, tmp_path):
    first, second = pair
    take(first)
    project.commit()
    project.git("worktree", "add", "-q", tmp_path / "third")
    task(first, "release", "job")
    assert take(second, "lee") == "job"


def test_kb_update_is_no_way_around_a_claim(pair):
    first, second = pair
    task(first, "claim", "job", assignee="kim")
    for arguments in ({"assignee": "lee"}, {"unset": ["assignee"]}):
        with refused("CONFLICT", "kim"):
            second.call("kb_update", kb_name="main", entry_id="job", **arguments)
    with refused("VALIDATION_FAILED", "task_release"):
        first.call("kb_update", kb_name="main", entry_id="job", unset=["status"])
    with refused("NOT_FOUND"):
        first.call("kb_update", kb_name="main", entry_id="job", parent="nothing")
    first.call("kb_update", kb_name="main", entry_id="job", assignee="lee")
    assert task(second, "status", "job")["assignee"] == "lee"


def test_two_tasks_with_one_id_do_not_stop_the_queue(host, project):
    project.note("twin", type="task", priority=9, folder="a")
    project.note("twin", type="task", priority=1, folder="b")
    project.note("job", type="task")
    reply = host.call("task_next", kb_name="main", assignee="kim")
    assert reply["task_id"] == "job" and "twin was skipped" in reply["warnings"][0]


def test_next_leaves_an_archived_task_and_names_one_whose_status_is_unknown(host, project):
    project.note("shelved", type="task", lifecycle="archived")
    project.note("typed", type="task", status="todo")
    reply = host.call("task_next", kb_name="main", assignee="kim")
    assert not reply["claimed"] and "typed (todo)" in reply["warnings"][0]
