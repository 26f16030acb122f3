"""ADRs that a project already has, in the layouts of adr-tools, MADR and log4brains."""

from datetime import date

import pytest
from pyrite_support import refused
from software_support import Team, ids

TODAY = date.today().isoformat()
REST = "\n## Context\n\nWhy.\n\n## Decision\n\nQueue `pay.py`.\n"
OUTCOME = "\n## Decision Drivers\n\n* Speed\n\n## Decision Outcome\n\nQueue `pay.py`.\n\n```\nStatus: rejected\n```\n"
NYGARD = f"# 9. Old\n\nDate: 2020-01-02\n\n## Status\n\nAccepted\n{REST}"
BOLD = f"**Status:** Accepted\n\n**Date**: 2 Jan 2020\n{REST}"
LAYOUTS = {
    "adr-tools": (
        {
            ".adr-dir": "notes/arch\r\n",
            "notes/arch/0009-old.md": NYGARD,
        },
        "notes/arch/0010-new-way.md",
        f"# 10. New way\n\nDate: {TODAY}\n\nPaths: `shop`\n\n## Status\n\nAccepted\n\n"
        "Supersedes [9. Old](0009-old.md)\n",
        "## Status\n\nSuperseded by [10. New way](0010-new-way.md)\n\n## Context",
    ),
    "madr": (
        {
            "docs/decisions/0009-old.md": f"---\nstatus: accepted\ndate: 2020-01-02\n---\n# Old\n{OUTCOME}",
            "docs/decisions/adr-template.md": "# {title}",
        },
        "docs/decisions/0010-new-way.md",
        "---\nstatus: accepted\n",
        "status: superseded by ADR-0010\n",
    ),
    "log4brains": (
        {
            ".log4brains.yml": "project:\n  adrFolder: ./log\n",
            "log/20200102-old.md": f"# Old\n\n- Status: accepted\n{OUTCOME}",
            "log/template.md": "# [title]\n\n- Status: [draft]\n",
        },
        f"log/{TODAY.replace('-', '')}-new-way.md",
        f"# New way\n\n- Status: accepted\n- Date: {TODAY}\n",
        "- Status: superseded by [New way](",
    ),
    "by hand": (
        {"adr/ADR-009-old.md": f"\ufeff# ADR-009: Old\n\n{BOLD}".replace("\n", "\r\n")},
        "adr/ADR-010-new-way.md",
        "# ADR-010: New way\n\n**Status:** Accepted\n",
        "**Status:** Superseded by [10. New way](ADR-010-new-way.md)\n",
    ),
}


def lay_out(team, files):
    for path, text in files.items():
        team.write(f"../{path}", text)


@pytest.mark.slow
@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_folder_is_read_and_continued_in_its_own_style(team, layout):
    files, path, opening, marked = LAYOUTS[layout]
    lay_out(team, files)
    with team.host() as host:
        (old,) = host.call("sw_adrs")["adrs"]
        assert (old["title"], old["status"], old["date"]) == ("Old", "accepted", "2020-01-02")
        assert "Queue" in host.call("project_brief", paths=["pay.py"])["rules"][0]["text"]
        named = str(old.get("adr_number", old["id"]))
        new = host.call("sw_new_adr", title="New way", status="accepted", supersedes=[named], paths=["shop"])
        assert new["file_path"] == str(team.root / path) and (team.root / path).read_text().startswith(
            opening
        )
        assert marked in next((team.root / path).parent.glob("*old.md")).read_text("utf-8")
        rows = host.call("sw_adrs")["adrs"]
        assert [(each["status"], each.get("superseded_by"), each.get("supersedes")) for each in rows] == [
            ("superseded", new["id"], None),
            ("accepted", None, [old["id"]]),
        ]
        for focus in ({}, {"paths": ["pay.py"]}, {"paths": ["shop/cart.py"]}):
            assert ids(host.call("project_brief", **focus)["rules"]) == [new["id"]]
        with refused("CONFLICT", "already superseded"):
            host.call("sw_new_adr", title="Again", supersedes=[old["id"]])
        host.call("undo")
    assert all((team.root / name).read_bytes() == text.encode() for name, text in files.items())


@pytest.mark.parametrize(
    ("said", "status"),
    [
        ("## Status\n\nAccepted\n\nSuperceded by [3. X](0003-x.md)", "superseded"),
        ("## Status\n\nAccepted\n\nSupercedes [1. X](0001-x.md)", "accepted"),
        ("* Status: **Proposed** <!-- optional -->", "proposed"),
        ("_Status_: ~~Accepted~~ Deprecated", "deprecated"),
        ("| Status | Rejected (2020) |", "rejected"),
        ("## Status: Accepted", "accepted"),
    ],
)
def test_a_status_is_read_however_it_is_written(shared, said, status):
    team, host = shared
    team.write("../doc/adr/0002-x.md", f"# X\n\n{said}\n{REST}")
    assert host.call("kb_get", entry_id="0002-x")["entry"]["status"] == status


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    team = Team(tmp_path_factory.mktemp("adrs"))
    team.write("../doc/adr/0002-x.md", "# X")
    with team.host(kbs=[team.kb]) as host:
        yield team, host


@pytest.mark.slow
def test_worktrees_share_no_number_and_a_knowledge_base_with_adrs_keeps_them(team):
    lay_out(team, LAYOUTS["adr-tools"][0])
    second = team.worktree()
    with team.host() as ana, team.host(root=second) as bo:
        assert [each.call("sw_new_adr", title="Same")["adr_number"] for each in (ana, bo)] == [10, 11]
        assert [each.get("unmerged") for each in ana.call("sw_adrs")["adrs"]] == [None, None, True]
        assert ana.call("sw_create_backlog_item", title="Job", kind="bug")["kb_name"] == "main"
    team.entry("adr", "adr-0001")
    with team.host() as ana:
        assert ana.call("sw_new_adr", title="Own")["id"] == "adr-0002"
        assert ana.call("sw_new_adr", title="Theirs", kb_name="adrs")["adr_number"] == 12


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_folder_inside_a_knowledge_base_is_read_and_continued_and_stays_a_part_of_it(team, layout):
    files, new, opening, mark = LAYOUTS[layout]
    for path, text in files.items():
        team.write(path, text)
    team.write("2020-01-02-standup.md", "Status: green\n\n## Decision\n\nLunch is at noon.\n")
    with team.host() as host:
        (old,) = host.call("sw_adrs")["adrs"]
        assert (old["status"], old["date"], old["kb_name"]) == ("accepted", "2020-01-02", "main")
        made = host.call(
            "sw_new_adr", title="New way", status="accepted", supersedes=[old["id"]], paths=["shop"]
        )
        assert made["filename"] == new and (team.kb / new).read_text("utf-8").startswith(opening)
        assert any(mark in (team.kb / path).read_text("utf-8") for path in files)
        now = {each["id"]: each for each in host.call("sw_adrs")["adrs"]}
        assert (now[old["id"]]["status"], now[old["id"]]["superseded_by"]) == ("superseded", made["id"])
        host.call("kb_update", kb_name="main", entry_id=made["id"], status="deprecated")
        assert ids(host.call("sw_adrs", status="deprecated")["adrs"]) == [made["id"]]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_record_inside_a_knowledge_base_still_passes_qa_and_keeps_its_times(team, layout):
    for path, text in LAYOUTS[layout][0].items():
        team.write(path, text)
    team.write("adr/0003-stated.md", f"---\ncreated_at: 2021-05-06T07:08:09Z\n---\n{NYGARD}")
    with team.host() as host:
        issues = host.call("kb_qa_validate", kb_name="main")["issues"]
        assert [each for each in issues if each["severity"] == "error"] == []
        entry = host.call("kb_get", entry_id="0003-stated")["entry"]
    assert (entry["entry_type"], entry["created_at"]) == ("adr", "2021-05-06T07:08:09Z")


def test_minutes_with_a_status_and_a_decision_stay_a_note(team):
    team.write("meetings/2020-01-02-standup.md", f"---\nstatus: draft\n---\n{REST}")
    with team.host() as host:
        assert host.call("kb_get", entry_id="2020-01-02-standup")["entry"]["entry_type"] == "note"
        assert host.call("sw_new_adr", title="First")["filename"] == "adrs/0001-first.md"


def test_a_record_with_another_ending_keeps_its_number(team):
    team.write("../doc/adr/0001-a.md", "# 1. A\n\n## Status\n\nAccepted\n")
    team.write("../doc/adr/0002-b.markdown", "# 2. B\n\n## Status\n\nAccepted\n")
    with team.host() as host:
        assert host.call("sw_new_adr", title="C")["adr_number"] == 3


def test_prose_about_another_style_does_not_choose_it_and_a_search_leads_with_the_successor(team):
    lay_out(team, {"doc/adr/0009-old.md": f"{NYGARD}\nMADR calls this `## Decision Outcome`.\n"})
    with team.host() as host:
        new = host.call(
            "sw_new_adr", title="Fresh", status="accepted", decision="Call at once.", supersedes=["9"]
        )
        assert "\n## Decision\n\nCall at once.\n\n## Consequences\n" in new["body"]
        assert ids(host.call("search_all", query="MADR")["results"]) == [new["id"], "0009-old"]
        assert host.call("search_all", query="fresh")["results"][0]["text"] == "Call at once."
