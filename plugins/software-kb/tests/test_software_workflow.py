"""Moves, claims, gates, limits and ranks."""

import random
import time

import pytest
from pyrite_support import refused
from software_support import ids, link

LEGAL = {
    "proposed": "planned accepted deferred wont_do!",
    "planned": "accepted deferred",
    "accepted": "in_progress deferred proposed! wont_do!",
    "in_progress": "review done accepted!",
    "review": "done in_progress!",
    "done": "retired accepted!",
    "deferred": "proposed",
    "retired": "",
    "wont_do": "",
}


def test_each_move_is_made_or_refused_with_the_legal_ones(team):
    for old in LEGAL:
        for new in LEGAL:
            team.item(f"{old}-{new}", old)
    with team.host() as host:
        for old, moves in LEGAL.items():
            legal = moves.replace("!", "").split()
            for new in LEGAL:
                move = {"item_id": f"{old}-{new}", "to_status": new}
                if new not in legal:
                    with refused("VALIDATION_FAILED") as caught:
                        host.call("sw_transition", **move, reason="Why not.")
                    assert list(caught.value.to_dict()["allowed_transitions"]) == legal
                    continue
                if f"{new}!" in moves:
                    with refused("VALIDATION_FAILED", "needs a reason"):
                        host.call("sw_transition", **move, reason=" ")
                    move["reason"] = "Plans changed."
                assert host.call("sw_transition", **move)["new_status"] == new


def test_a_status_of_the_teams_own_is_no_dead_end(team):
    team.item("a", "Completed")
    team.item("b", "icebox")
    team.item("c", "In-Progress")
    with team.host() as host:
        assert host.call("sw_transition", item_id="a", to_status="retired")["old_status"] == "completed"
        assert host.call("sw_transition", item_id="b", to_status="Accepted")["new_status"] == "accepted"
        assert host.call("sw_submit", item_id="c")["new_status"] == "review"


def test_only_an_accepted_backlog_item_can_be_claimed(team):
    team.item("idea", "proposed")
    team.entry("task", "chore")
    with team.host() as host:
        with refused("CONFLICT", "Only an accepted item") as caught:
            host.call("sw_claim", item_id="idea", assignee="ana")
        assert "accepted" in caught.value.details["allowed_transitions"]
        assert caught.value.details["claimed"] is False
        with refused("VALIDATION_FAILED", "task tools"):
            host.call("sw_claim", item_id="chore", assignee="ana")
        with refused("NOT_FOUND"):
            host.call("sw_claim", item_id="ide", assignee="ana")
        with refused("VALIDATION_FAILED", "sw_submit"):
            host.call("sw_review", item_id="idea", outcome="approved", reviewer="bo")


@pytest.mark.parametrize(
    ("own", "other"),
    [
        ({"links": link("blocked_by base")}, {}),
        ({"links": link("Blocked-By base")}, {}),
        ({}, {"links": link("blocks job")}),
        ({"Blocked-By": '"[[base]]"'}, {}),
    ],
)
def test_an_item_waits_until_its_blocker_is_settled(team, own, other):
    team.item("job", priority="critical", **own)
    team.item("base", **other)
    with team.host() as host:
        pulled = host.call("sw_pull_next")
        assert pulled["recommendation"]["id"] == "base"
        assert pulled["blocked_items"] == [{"id": "job", "title": "job", "blocked_by": ["base"]}]
        with refused("BLOCKED") as caught:
            host.call("sw_claim", item_id="job", assignee="ana")
        assert ids(caught.value.details["unresolved_dependencies"]) == ["base"]
        host.call("sw_transition", item_id="base", to_status="wont_do", reason="Not needed.")
        assert host.call("sw_claim", item_id="job", assignee="ana")["claimed"]


def test_a_blocker_that_cannot_be_read_still_blocks(team):
    team.item("job", links=link("blocked_by base"))
    team.item("base", assignee="[@kim]")
    with team.host() as host:
        pulled = host.call("sw_pull_next")
    assert (pulled["recommendation"], pulled["skipped"]) == (None, 1)


def test_a_lapsed_lease_frees_the_item_and_a_log_renews_one(team):
    team.item("job")
    with team.host() as host:
        host.call("sw_claim", item_id="job", assignee="ana", lease_minutes=0.0001)
        time.sleep(0.02)
        assert host.call("sw_pull_next")["recommendation"]["lease_expired"]
        until = host.call("sw_claim", item_id="job", assignee="bo", lease_minutes=60)["lease_expires_at"]
        for tool, more in (("sw_submit", {}), ("sw_log", {"summary": "Late."})):
            with refused("CONFLICT", "held by 'bo'"):
                host.call(tool, item_id="job", assignee="ana", **more)
        logs = [host.call("sw_log", item_id="job", summary=f"Step {n}.") for n in range(3)]
        assert logs[-1]["lease_expires_at"] > until
        assert ids(host.call("sw_context_for_item", item_id="job")["work_logs"]) == ids(logs)[::-1]
        host.call("sw_transition", item_id="job", to_status="accepted", reason="Out of time.")
        assert "assignee" not in host.call("sw_backlog")["items"][0]


def test_an_enforced_limit_refuses_new_work_but_never_rework(team):
    lanes = "lanes: [{name: Doing, statuses: [in_progress], wip_limit: 1}]\n"
    team.write("board.yaml", f"{lanes}wip_policy: enforce\n")
    for name, status in (("a", "in_progress"), ("b", "accepted"), ("c", "review")):
        team.item(name, status)
    with team.host() as host:
        assert "WIP limit" in host.call("sw_pull_next")["reason"]
        with refused("WIP_LIMIT"):
            host.call("sw_claim", item_id="b", assignee="ana")
        with refused("WIP_LIMIT"):
            host.call("sw_transition", item_id="b", to_status="in_progress")
        host.call("sw_review", item_id="c", outcome="changes_requested", reviewer="bo", feedback="No.")
        assert host.call("sw_board")["lanes"][0]["over_limit"]
        team.write("board.yaml", lanes)
        assert "limit is 1" in host.call("sw_claim", item_id="b", assignee="ana")["warnings"][0]


def test_only_an_enforced_gate_refuses(team):
    gate = "{policy: %s, criteria: [Looks right, {checker: body_has_section, params: {heading: Tests}}]}"
    team.write("board.yaml", f"gates: {{in_progress: {gate % 'warn'}, done: {gate % 'enforce'}}}\n")
    team.item("job")
    review = {"item_id": "job", "outcome": "approved", "reviewer": "bo"}
    with team.host() as host:
        claimed = host.call("sw_claim", item_id="job", assignee="ana")
        assert [each["passed"] for each in claimed["gate"]["criteria"]] == [True, False]
        host.call("sw_submit", item_id="job")
        before = team.files()
        with refused("GATE_FAILED", "Tests"):
            host.call("sw_review", **review)
        assert team.files() == before
        host.call("kb_update", kb_name="main", entry_id="job", body="## Tests\n\nAll pass.")
        assert host.call("sw_review", **review)["gate"]["passed"]


def test_a_misspelt_checker_keeps_its_gate_shut(team):
    team.write("board.yaml", "gates: {in_progress: {policy: enforce, criteria: [{checker: has_tgas}]}}\n")
    team.item("job", tags="[a]")
    with team.host() as host:
        assert ids(host.call("sw_pull_next")["not_ready_items"]) == ["job"]
        with refused("GATE_FAILED", "has_tgas"):
            host.call("sw_claim", item_id="job", assignee="ana")


def test_refine_puts_the_unready_first_and_a_split_item_is_ready(team):
    team.item("fine", priority="high", effort="XL")
    team.item("piece", "done", epic="fine")
    team.item("huge", "proposed", effort="xl")
    with team.host() as host:
        refined = host.call("sw_refine")
        assert (ids(refined["items"]), refined["summary"]["not_ready"]) == (["huge", "fine"], 1)
        host.call("sw_create_backlog_item", title="Part", kind="feature", epic="huge")
        assert host.call("sw_check_ready", item_id="huge")["ready"]


def test_a_list_is_ranked_in_hundreds_and_a_wrong_id_is_reported_in_place(team):
    for name in "abc":
        team.item(name)
    with team.host() as host:
        reply = host.call("sw_prioritize", item_ids=["c", "nope", "a"])
        assert [each.get("rank", each.get("error_code")) for each in reply["updated"]] == [
            100,
            "NOT_FOUND",
            300,
        ]
        assert host.call("sw_prioritize", item_id="b", after="c")["updated"] == [{"id": "b", "rank": 150}]
        for wrong in (
            {},
            {"item_id": "a"},
            {"item_id": "a", "after": "a"},
            {"item_ids": ["a"], "after": "b"},
        ):
            with refused("VALIDATION_FAILED"):
                host.call("sw_prioritize", **wrong)


def test_an_item_always_lands_right_beside_its_ranked_anchor(team):
    order, chance = list("abcde"), random.Random(4)
    for name in order:
        team.item(name, rank=1)
    with team.host() as host:
        order = ids(host.call("sw_backlog", sort="rank")["items"])
        for _ in range(60):
            (item, anchor), side = chance.sample(order, 2), chance.choice(["after", "before"])
            host.call("sw_prioritize", item_id=item, **{side: anchor})
            order.remove(item)
            order.insert(order.index(anchor) + (side == "after"), item)
            assert ids(host.call("sw_backlog", sort="rank")["items"]) == order


def test_an_item_put_after_an_unranked_one_follows_it(team):
    team.item("a")
    team.item("b")
    with team.host() as host:
        host.call("sw_prioritize", item_id="a", after="b")
        assert ids(host.call("sw_backlog")["items"]) == ["b", "a"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("sw_create_backlog_item", {"title": "New", "kind": "bug", "blocked_by": "ready"}),
        ("sw_new_adr", {"title": "New", "supersedes": "adr-0001"}),
        ("sw_prioritize", {"item_ids": ["doing", "ready"]}),
        ("sw_claim", {"item_id": "ready", "assignee": "ana"}),
        ("sw_transition", {"item_id": "ready", "to_status": "deferred"}),
        ("sw_submit", {"item_id": "doing"}),
        ("sw_log", {"item_id": "doing", "summary": "Half way."}),
        ("sw_review", {"item_id": "waiting", "outcome": "approved", "reviewer": "bo"}),
    ],
)
def test_each_write_is_in_the_files_and_undo_takes_it_back(team, tool, arguments):
    team.item("ready")
    team.item("doing", "in_progress", lease_minutes=5)
    team.item("waiting", "review")
    team.entry("adr", "adr-0001", status="accepted")
    before = team.files()
    with team.host() as host:
        lists = [host.call(name) for name in ("sw_board", "sw_adrs")]
        host.call(tool, **arguments)
        assert team.files() != before
        host.call("undo")
        assert team.files() == before
        assert host.call("sw_adrs") == lists[1]
        assert [ids(lane["items"]) for lane in host.call("sw_board")["lanes"]] == [
            ids(lane["items"]) for lane in lists[0]["lanes"]
        ]


def test_a_status_set_with_kb_update_draws_a_warning_and_joins_a_log_that_has_begun(team):
    plain = team.item("plain")
    team.item("held")
    before = plain.read_text()
    with team.host() as host:
        host.call("sw_claim", item_id="held", assignee="ana")
        for item in ("plain", "held"):
            reply = host.call("kb_update", kb_name="main", entry_id=item, status="done")
            assert "sw_ tools" in reply["warnings"][0]
        log = host.call("kb_get", entry_id="held")["entry"]["metadata"]["status_change_log"]
    assert [move["to"] for move in log] == ["in_progress", "done"]
    assert plain.read_text() == before.replace("accepted", "done")
