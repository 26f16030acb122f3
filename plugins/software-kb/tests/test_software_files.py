"""board.yaml as people save it, files as this release writes them, and a real project's."""

import json
import re
import shutil
from collections import Counter
from pathlib import Path

import pytest
import yaml
from hypothesis import HealthCheck, given, seed, settings
from hypothesis import strategies as st
from pyrite_support import DATA, refused
from software_support import ids

from kernel import KernelError

BOARD = "lanes:\n  - name: Café\n    statuses: [in_progress, review]\n    wip_limit: 1\nwip_policy: enforce\n"
REAL = DATA / "software-kb" / "pyrite"
needs_data = pytest.mark.skipif(not REAL.is_dir(), reason="the real knowledge base is not here")


def test_a_board_reads_the_same_however_it_is_saved(team):
    team.item("a", "in_progress")
    team.item("b", "review")
    team.write("board.yaml", BOARD)
    variants = [
        *(BOARD.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "cp1252")),
        BOARD.replace("\n", "\r\n\r\n"),
        BOARD.replace("[in_progress, review]", "In Progress, REVIEW"),
        BOARD.replace("wip_limit: 1", 'WIP-Limit: "1"')
        .replace("enforce", "Enforce")
        .replace("lanes", "Lanes"),
    ]
    with team.host() as host:
        clean = host.call("sw_board")
        assert (clean["lanes"][0]["over_limit"], clean["wip_policy"]) == (True, "enforce")
        for variant in variants:
            team.write("board.yaml", variant)
            reply = host.call("sw_board")
            assert (reply["lanes"], reply["wip_policy"]) == (clean["lanes"], "enforce"), variant
        team.write("board.yaml", f"{BOARD}wip_policy: warn\n")
        assert "wip_policy" in host.call("sw_board")["warnings"][0]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (BOARD.replace("wip_limit", "wip_limt"), "item 1.*Use wip_limit"),
        (BOARD.replace(": 1", ": many"), "wip_limit.*'many'"),
        (BOARD.replace(": 1", ": true"), "wip_limit"),
        (BOARD.replace(": 1", ": -1"), "wip_limit"),
        (BOARD.replace("enforce", "strict"), "'warn' or 'enforce'"),
        ("lanes: [{name: A, statuses: [done]}, {name: B, statuses: [Done]}]", "two lanes list"),
        ("gates: {doen: {}}", "'doen'"),
        ("gates: {done: {criteria: [{text: x, type: checker}]}}", "needs a `checker`"),
        ("- lanes", "key: value"),
        ("lanes: [", "[Ll]ine"),
        pytest.param("#" * 70_000, "limit", id="huge"),
    ],
)
def test_a_wrong_board_is_refused_with_its_cause_and_lets_no_move_through(team, content, cause):
    team.item("job")
    team.write("board.yaml", content)
    with team.host() as host:
        with refused("VALIDATION_FAILED", f"board.yaml.*{cause}"):
            host.call("sw_claim", item_id="job", assignee="ana")
        assert ids(host.call("sw_backlog", status="accepted")["items"]) == ["job"]


@pytest.mark.slow
def test_no_board_and_no_field_crashes_a_tool(team):
    words = "lanes name statuses wip_limit gates in_progress criteria checker params has_field text from to review"
    leaves = st.sampled_from(
        [*words.split(), None, True, -1, 1.5, float("nan"), float("inf"), "", "*", "job"]
    )
    keys = st.sampled_from(words.split())
    values = st.recursive(
        leaves, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(keys, inner, max_size=3)
    )
    names = [
        "rank",
        "priority",
        "status",
        "epic",
        "blocked_by",
        "paths",
        "status_change_log",
        "lease_expires_at",
    ]

    @seed(1)
    @settings(max_examples=120, deadline=None, database=None, suppress_health_check=list(HealthCheck))
    @given(values | st.none(), st.dictionaries(st.sampled_from(names), values))
    def check(board, fields):
        team.write("board.yaml", yaml.safe_dump(board))
        head = {"id": "job", "type": "backlog_item", "status": "accepted", "kind": "epic"} | fields
        team.write("job.md", f"---\n{yaml.safe_dump(head)}---\n")
        calls = [("sw_context_for_item", {"item_id": "job"}), ("sw_board", {}), ("sw_epics", {})]
        calls += [("sw_pull_next", {}), ("sw_prioritize", {"item_id": "other", "after": "job"})]
        for tool, arguments in [*calls, ("sw_claim", {"item_id": "job", "assignee": "a"})]:
            try:
                host.call(tool, **arguments)
            except KernelError as error:
                assert error.code != "INTERNAL"

    team.item("other")
    with team.host() as host:
        check()


def test_the_files_of_release_0_1_still_open(team):
    shutil.copytree(Path(__file__).parent / "fixtures" / "0.1", team.kb, dirs_exist_ok=True)
    with team.host() as host:
        seen = host.call("sw_context_for_item", item_id="retry-payments")
        adrs = host.call("sw_adrs")["adrs"]
        assert host.call("sw_board", lane="done")["lanes"][0]["count"] == 1
    assert [each["result"] for each in seen["reviews"]] == ["changes_requested", "approved"]
    assert "backoff" in seen["work_logs"][0]["body_preview"]
    assert [each.get("superseded_by") for each in adrs] == ["adr-0002", None]


def every(host, tool, key):
    rows = []
    while (page := host.call(tool, offset=len(rows)))["has_more"]:
        rows += page[key]
    return rows + page[key]


@pytest.mark.slow
@needs_data
def test_the_real_counts_equal_an_independent_count_of_the_files(team):
    counted = Counter()
    for file in REAL.rglob("*.md"):
        fields = yaml.safe_load(re.split(r"(?m)^---$", file.read_text("utf-8"))[1])
        counted[fields["type"], (fields | fields.get("metadata", {})).get("status")] += 1
    listed = {"backlog_item": ("sw_backlog", "items"), "adr": ("sw_adrs", "adrs")}
    listed |= {"component": ("sw_components", "components"), "standard": ("sw_standards", "standards")}
    with team.host(kbs=[REAL]) as host:
        served = Counter((kind, row.get("status")) for kind in listed for row in every(host, *listed[kind]))
        board = host.call("sw_board")
    assert served == counted
    assert counted.total() == 572
    assert sum(lane["count"] for lane in board["lanes"]) == board["total"] == 476
    assert board["lanes"][-1]["by_status"]["completed"] == counted["backlog_item", "completed"]
    assert len(json.dumps(board).encode()) < 20_000
