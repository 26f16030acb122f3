"""Tasks and backlog items follow the same rules for holders and blockers."""

import re

import pytest
from pyrite_support import refused
from software_support import ids, link

TYPES = {"task": "open", "backlog_item": "accepted"}
each_type = pytest.mark.parametrize("kind", TYPES)


def claim(host, kind, name, **more):
    tool, key = ("task_claim", "task_id") if kind == "task" else ("sw_claim", "item_id")
    return host.call(tool, kb_name="main", assignee=name, **{key: "job"}, **more)


def hand_over(host, kind, name=None):
    if kind == "task":
        return host.call("task_update", kb_name="main", task_id="job", status="in_progress", assignee=name)
    return host.call("sw_submit", item_id="job", assignee=name)


@each_type
def test_taking_an_item_from_its_holder_draws_a_warning(team, kind):
    team.entry(kind, "job", status=TYPES[kind])
    with team.host() as host:
        claim(host, kind, "ana")
        reply = host.call("kb_update", kb_name="main", entry_id="job", assignee="bo")
    assert "was held by 'ana'" in str(reply["warnings"])


@each_type
def test_a_holders_name_matches_in_any_letter_case(team, kind):
    team.entry(kind, "job", status=TYPES[kind])
    with team.host() as host:
        claim(host, kind, "Bo")
        assert "held by" not in str(hand_over(host, kind, "bo").get("warnings"))


@each_type
@pytest.mark.parametrize(("status", "is_ready"), [("wont_do", True), ("cancelled", True), ("review", False)])
def test_a_blocker_counts_the_same_for_both_types(team, kind, status, is_ready):
    team.entry(kind, "first", status=status)
    team.entry("task", "a-task", dependencies="[first]", priority=9)
    team.item("an-item", blocked_by="first", priority="critical")
    with team.host() as host:
        task = host.call("task_next", kb_name="main", assignee="kim").get("task_id")
        item = (host.call("sw_pull_next")["recommendation"] or {}).get("id")
    assert (task, item) == (("a-task", "an-item") if is_ready else (None, None))


@each_type
def test_the_holder_of_a_lapsed_lease_cannot_finish_what_another_took_over(team, kind):
    file = team.entry(kind, "job", status=TYPES[kind])
    with team.host() as ana, team.host() as bo:
        claim(ana, kind, "ana", lease_minutes=5)
        file.write_text(re.sub(r"lease_expires_at: .*", "lease_expires_at: 2001-01-01", file.read_text()))
        claim(bo, kind, "bo")
        with refused("CONFLICT", "bo"):
            hand_over(ana, kind, "ana")
        assert "held by 'bo'" in str(hand_over(ana, kind)["warnings"])
    assert "\nassignee: bo\n" in file.read_text()


@each_type
def test_an_empty_list_of_assignees_is_nobody(team, kind):
    team.entry(kind, "job", status="in_progress", assignee="[]", paths="[a.py]")
    team.write("../a.py", "")
    with team.host() as host:
        assert "[]" not in host.call("project_brief", paths=["a.py"])["work"][0]["text"]
        with refused("CONFLICT", "held by nobody"):
            claim(host, kind, "ana")


@pytest.mark.parametrize("part_of", [{"epic": "whole"}, {"links": link("subtask_of whole")}])
def test_an_epics_ready_child_is_offered_before_the_epic(team, part_of):
    team.item("whole", kind="epic", priority="critical")
    team.item("part", priority="low", **part_of)
    with team.host() as host:
        reply = host.call("sw_pull_next")
        assert (reply["recommendation"]["id"], ids(reply["not_ready_items"])) == ("part", ["whole"])
        host.call("sw_claim", item_id="part", assignee="ana")
        host.call("sw_transition", item_id="part", to_status="done")
        assert host.call("sw_pull_next")["recommendation"]["id"] == "whole"


def test_items_cannot_be_made_to_block_each_other(team):
    team.item("a", blocked_by="b")
    team.item("b")
    with team.host() as host, refused("VALIDATION_FAILED", "wait for each other"):
        host.call("kb_link", source_kb="main", source_id="a", target_id="b", relation="blocks")


def test_a_gate_holds_for_another_packs_edit_and_an_override_is_warned_of(team):
    team.write("board.yaml", "gates: {in_progress: {policy: enforce, criteria: [{checker: has_tags}]}}")
    team.item("job")

    def take(library):
        with library.edit("main") as edit:
            edit.claim("job", "ana")

    with team.host() as host:
        with refused("GATE_FAILED"):
            host.run(take, tier="write")
        reply = host.call("kb_update", kb_name="main", entry_id="job", status="in_progress")
    assert "does not pass the gate" in str(reply["warnings"])


@each_type
def test_claiming_what_was_assigned_to_another_draws_a_warning(team, kind):
    team.entry(kind, "job", status=TYPES[kind], assignee="zed")
    with team.host() as host:
        assert "was assigned to 'zed'" in str(claim(host, kind, "al")["warnings"])


def test_the_work_tools_say_how_a_proposed_item_can_be_claimed(team):
    team.item("idea", "proposed")
    with team.host() as host:
        assert "has moved it to accepted" in host.call("work_claim", assignee="ana")["reason"]
        with refused("CONFLICT") as caught:
            host.call("work_claim", assignee="ana", id="idea")
        assert "has moved it to accepted" in caught.value.suggestion
        unmoved = host.call("work_update", id="idea", action="move", status="open")
        assert "still proposed" in unmoved["warnings"][0]
        host.call("work_update", id="idea", action="move", status="accepted")
        assert host.call("work_claim", assignee="ana")["claimed"]
