"""ADRs, components, standards, and what governs an item or a file."""

import json
from pathlib import Path
from types import SimpleNamespace

import pytest
from pyrite_support import refused
from software_support import ids, link

import kernel_software
from kernel import Caller, KernelError
from kernel.testing import check_pack


def test_the_pack_keeps_the_rules_and_lists_the_manuals_names(team):
    check_pack("software-kb")
    with team.host() as host:
        tools = [each for each in host.tools() if each["name"].startswith("sw_")]
        assert host.call("sw_component") == host.call("sw_components")
    names = {each["name"] for each in tools}
    assert len(names) == 23
    assert {"sw_adrs", "sw_backlog", "sw_new_adr", "sw_components", "sw_standards"} <= names
    assert len(json.dumps(tools, separators=(",", ":"))) / len(tools) < 600


def test_a_new_adr_supersedes_an_old_one_and_both_files_say_so(team):
    with team.host() as host:
        first = host.call("sw_new_adr", title="Use: queues", decision="Kafka.", status="accepted")
        second = host.call("sw_new_adr", title="Use tables", supersedes=1, status="accepted")
        old, new = host.call("sw_adrs")["adrs"]
        before = team.files()
        with refused("CONFLICT", "already superseded by adr-0002"):
            host.call("sw_new_adr", title="Again", supersedes=["adr-0001"])
        with refused("NOT_FOUND"):
            host.call("sw_new_adr", title="Again", supersedes=["adr-0002", "adr-0009"])
    assert team.files() == before
    assert first["filename"] == "adrs/0001-use-queues.md"
    assert (old["status"], old["superseded_by"], new["supersedes"]) == (
        "superseded",
        "adr-0002",
        ["adr-0001"],
    )
    text = (team.kb / first["filename"]).read_text()
    assert "superseded_by: adr-0002" in text and "## Context\n\nTODO\n\n## Decision\n\nKafka." in text
    assert "relation: supersedes" in (team.kb / second["filename"]).read_text()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("path", "content", "number"),
    [
        ("adrs/x.md", '---\ntype: ADR\nADR_Number: "007"\n---\n', 8),
        ("x.md", "---\nid: ADR-7\ntype: adr\n---\n", 8),
        ("adrs/0007-by-hand.md", "# No frontmatter\n", 8),
        ("adrs/0007-by-hand.MD", "# No frontmatter\n", 8),
        ("moved/x.md", "---\nid: adr-0007\ntitle: [\n---\n", 8),
        ("adrs/2024-01-31-dated.md", "---\ntype: adr\n---\n", 1),
        ("adrs/2025-plans.md", "# Plans\n", 1),
        ("adrs/12-factors.md", "---\ntype: adr\n---\n", 1),
        ("note.md", "---\nid: adr-0001\n---\n", 2),
    ],
)
def test_a_new_adr_takes_no_number_that_a_file_bears(team, path, content, number):
    team.write(path, content)
    with team.host() as host:
        assert host.call("sw_new_adr", title="Next")["adr_number"] == number


def test_fields_read_the_same_however_they_are_spelled(team):
    team.entry("ADR", "a", Status="Accepted", Date="31 Jan 2025", adr_number='"3"')
    team.entry("adr", "b", date="01/02/2025", adr_number=10)
    team.entry("Standard", "s", Category="Testing", Enforced="Yes")
    team.entry("programmatic-validation", "v", category="testing", **{"Check Command": "make test"})
    team.entry(
        "Backlog Item", "i", Status="In Progress", Priority="HIGH", effort="m", rank='"20"', kind="Tech-Debt"
    )
    team.item("j", priority=9, rank="soon")
    with team.host() as host:
        adrs = host.call("sw_adrs")
        standards = host.call("sw_standards", category="TESTING")["standards"]
        assert host.call("sw_validations")["validations"][0]["check_command"] == "make test"
        items = host.call("sw_backlog")["items"]
        assert ids(host.call("sw_backlog", status="in-progress", kind="tech_debt")["items"]) == ["i"]
        assert "In use: accepted, in_progress" in host.call("sw_backlog", status="acepted")["warnings"][0]
    assert [(each["adr_number"], each["date"]) for each in adrs["adrs"]] == [
        (3, "2025-01-31"),
        (10, "01/02/2025"),
    ]
    assert "ambiguous" in adrs["warnings"][0]
    assert [(each["id"], each["enforced"]) for each in standards] == [("s", True), ("v", False)]
    assert [(each["priority"], each["effort"], each["rank"]) for each in items] == [
        ("critical", "S", 0),
        ("high", "M", 20),
    ]


def test_a_component_is_found_by_part_of_its_path_or_by_a_file_in_it(team):
    team.entry("component", "pay", title="Paiement Sécurisé", path="src/pay/")
    team.entry("component", "payroll", path="src/payroll.py")
    with team.host() as host:
        assert ids(host.call("sw_components", path="src/pay")["components"]) == ["pay", "payroll"]
        assert ids(host.call("sw_components", path="src\\pay\\card.py")["components"]) == ["pay"]
        assert ids(host.call("sw_components", name="securise")["components"]) == ["pay"]


def test_epics_and_milestones_count_their_members_once_from_either_end(team):
    team.item("big", kind="epic", links=link("has_subtask a", "has_subtask gone"))
    team.item("a", "completed", links=link("subtask_of big"))
    team.item("b", "in_progress", links=link("subtask_of big"), milestone="V1")
    team.item("c", epic="big")
    team.item("loose")
    team.entry("milestone", "v1", status="open", links=link("tracks a"))
    with team.host() as host:
        (epic,) = host.call("sw_epics")["epics"]
        detail = host.call("sw_epic_detail", epic_id="big")
        (milestone,) = host.call("sw_milestones", status="open")["milestones"]
        grouped = host.call("sw_backlog", group_by="epic", limit=2, offset=2)
        assert sorted(ids(host.call("sw_backlog", epic="big")["items"])) == ["a", "b", "c"]
    assert [epic[key] for key in ("total", "done", "in_progress", "completion_pct")] == [3, 1, 1, 33]
    assert {status: ids(rows) for status, rows in detail["by_status"].items()} == {
        "completed": ["a"],
        "in_progress": ["b"],
        "accepted": ["c"],
    }
    assert "gone" in detail["warnings"][0]
    assert (milestone["total_items"], milestone["completed_items"]) == (2, 1)
    assert [(g["epic_id"], g["count"], len(g["items"])) for g in grouped["groups"]] == [
        ("big", 3, 1),
        (None, 2, 1),
    ]
    assert grouped["has_more"]


def governed(team):
    (team.root / "src/pay").mkdir(parents=True)
    (team.root / "src/pay/card.py").write_text("")
    team.entry("component", "pay", path="src/pay", links=link("implements adr-0001"))
    team.entry("adr", "adr-0001", status="superseded", superseded_by="adr-0002")
    team.entry("adr", "adr-0002", "## Context\n\nSlow.\n\n## Decision\n\nBatch them.", status="accepted")
    team.entry("standard", "python", paths='["**/*.py"]')
    team.entry("standard", "css", paths='["*.css"]')
    team.entry("standard", "both", paths='["src/*.py", src/pay/card.py]')
    team.item("job", "in_progress", assignee="ana", paths="[src/pay/card.py]")
    team.item("sweep", "review", assignee="bo", paths='["src/*"]')
    team.item("old", "done", paths='["src/*"]')


def test_an_items_context_has_what_governs_its_files_and_the_adr_now_in_force(team):
    governed(team)
    with team.host() as host:
        seen = host.call("sw_context_for_item", item_id="job")
        short = host.call("sw_context_for_item", item_id="job", limit=1)
    assert (ids(seen["components"]), sorted(ids(seen["standards"]))) == (["pay"], ["both", "python"])
    assert [(each["id"], each["status"]) for each in seen["adrs"]] == [
        ("adr-0001", "superseded"),
        ("adr-0002", "accepted"),
    ]
    assert seen["adrs"][1]["body_preview"] == "Batch them."
    assert short["more"] == {"adrs": 1, "standards": 1}


def test_two_stars_in_a_pattern_stand_for_whole_folders(team):
    team.entry("component", "models", paths='["**/models.py", "src/**/api/**/*.ts"]')
    covered = ["models.py", "app/db/models.py", "src/api/a.ts", "src/v1/api/pay/a.ts"]
    with team.host() as host:
        paths = [*covered, "app/viewmodels.py", "src/openapi/a.ts"]
        assert [path for path in paths if host.call("sw_components", path=path)["total"]] == covered


@pytest.mark.parametrize("sign", ["kb/board.yaml", "docs/architecture/decisions/0001-a.md"])
def test_a_new_board_or_a_deep_folder_of_adrs_brings_the_instructions(team, sign):
    context = SimpleNamespace(root=team.root)
    assert kernel_software.kernel_instructions(context) is None
    team.write(f"../{sign}", "")
    assert "sw_new_adr" in kernel_software.kernel_instructions(context)


def test_long_text_in_a_context_is_cut_visibly(team):
    team.item("job", "review", body="x" * 30_000)
    with team.host() as host:
        host.call("sw_review", item_id="job", outcome="approved", reviewer="bo", feedback="y" * 9000)
        seen = host.call("sw_context_for_item", item_id="job")
    assert (seen["item"]["body_length"], seen["reviews"][0]["details_length"]) == (30_000, 9000)


def test_the_brief_has_each_rule_and_each_open_item_once_with_its_holder(team):
    governed(team)
    team.item("twice", paths='["src/*", src/pay/card.py]')
    with team.host() as host:
        brief = host.call("project_brief", paths=["src/pay/card.py"])
    assert sorted(ids(brief["rules"])) == ["adr-0002", "both", "pay", "python"]
    assert sorted((each["id"], each["text"]) for each in brief["work"]) == [
        ("job", "[in_progress, held by ana]"),
        ("sweep", "[review, held by bo]"),
        ("twice", "[accepted]"),
    ]
    for each in brief["work"]:
        assert each["more"] == {"tool": "work_list", "arguments": {"id": f"main:{each['id']}"}}


def test_qa_and_orient_get_this_packs_share(team):
    team.entry("adr", "adr-0001", status="accepted")
    team.entry("adr", "adr-0002", status="accepted", links=link("supersedes adr-0001"))
    team.item("job")
    types = "types: {backlog_item: {evaluation_rubric: [{checker: orphan_backlog_item}]}}"
    team.write("kb.yaml", f"name: main\nkb_type: software\n{types}")
    with team.host() as host:
        issues = [(each["entry_id"], each["message"]) for each in host.call("kb_qa_validate")["issues"]]
        block = host.call("kb_orient", kb_name="main")["software"]
    assert ("adr-0001", "adr-0002 supersedes it, but its status is accepted.") in issues
    assert [entry_id for entry_id, message in issues if "No link ties" in message] == ["job"]
    assert (block["recommended_next"]["id"], ids(block["recent_adrs"])) == ("job", ["adr-0002", "adr-0001"])


@pytest.mark.slow
def test_doctor_names_what_stalls_a_team(team):
    assert team.cli("doctor", "--packs", "software-kb").returncode == 0
    team.write("board.yaml", "gates: {done: {criteria: [{checker: has_tgas}]}}\n")
    team.entry("adr", "one", adr_number=1)
    team.entry("adr", "uno", adr_number=1)
    team.item("a", links=link("blocked_by b", "blocked_by gone"))
    team.item("b", links=link("blocked_by a"), blocks="c")
    done = team.cli("doctor", "--packs", "software-kb")
    assert done.returncode == 1
    for wanted in ("has_tgas", "each ADR 1", "wait for each other", "'gone' is missing", "blocks nothing"):
        assert wanted in done.stdout


def test_a_knowledge_base_outside_the_token_shows_in_no_tool(team):
    team.item("job", kind="epic", paths="[src/a.py]")
    hidden = team.root / "hidden"
    team.write("../hidden/kb.yaml", "name: secret\nkb_type: software\n")
    to_job = "[{target: job, kb: main, relation: blocks}, {target: job, kb: main, relation: subtask_of}]"
    kinds = ["adr", "component", "standard", "programmatic_validation", "development_convention", "milestone"]
    for kind in kinds:
        team.entry(kind, f"secret-{kind}", folder="../hidden", links=to_job, paths='["src/*"]')
    for status in ("accepted", "review"):
        team.item(f"secret-{status}", status, folder="../hidden", links=to_job, kind="epic")
    team.write("../hidden/secret-broken.md", "---\ntitle: [\n---\n")
    values = {"item_id": "job", "epic_id": "job", "to_status": "done", "outcome": "approved"}

    def answer(host, tool, **more):
        arguments = {name: values.get(name, "x") for name in tool["inputSchema"].get("required", ())}
        arguments |= {"item_ids": ["job"]} if tool["name"] == "sw_prioritize" else {}
        try:
            return json.dumps(host.call(tool["name"], **arguments, **more))
        except KernelError as error:
            return json.dumps(error.to_dict())

    with team.host(kbs=[team.kb, hidden]) as host:
        assert "secret" in json.dumps(host.call("sw_context_for_item", item_id="job"))
        with refused("AMBIGUOUS"):
            host.call("sw_board")
    with team.host(kbs=[team.kb, hidden], caller=Caller("ana", "write", {"kb": frozenset({"main"})})) as host:
        for tool in (each for each in host.tools() if each["name"].startswith("sw_")):
            assert "secret" not in answer(host, tool), tool["name"]
            named = answer(host, tool, kb_name="secret")
            assert "KB_NOT_FOUND" in named
            assert named == answer(host, tool, kb_name="unheard").replace("unheard", "secret")
        assert "secret" not in json.dumps(host.call("project_brief", paths=["src/a.py"]))
        assert "secret" not in json.dumps(host.call("kb_orient", kb_name="main"))


def test_a_vault_that_is_only_found_leaves_the_backlog_where_it_was(team):
    (team.kb / "kb.yaml").unlink()
    team.write(".obsidian/app.json", "{}")
    with team.host() as host:
        host.call("sw_create_backlog_item", title="Job", kind="bug")
        assert host.call("kb_get", entry_id="job")["entry"]["kb_name"] == "default"


def test_a_rename_keeps_blockers_epics_and_logs_attached(team):
    team.item("base", kind="epic")
    team.item("job", blocked_by="[base]", epic="base")
    with team.host() as host:
        log = host.call("sw_log", item_id="base", summary="Begun.")
        host.call("kb_rename", kb_name="main", entry_id="base", new_id="ground")
        seen = host.call("sw_context_for_item", item_id="job")
        assert ids(seen["dependencies"]["blocked_by"]) == ["ground"]
        assert host.call("sw_epics")["epics"][0]["total"] == 1
    assert "item_id: ground" in (team.kb / log["filename"]).read_text()


def test_the_first_adr_needs_no_set_up_and_a_read_only_base_takes_none(team, tmp_path):
    (tmp_path / "bare").mkdir()
    with team.host(root=tmp_path / "bare") as host:
        assert host.call("sw_board")["total"] == 0
        made = host.call("sw_new_adr", title="First", deciders="ana, bo")
    assert "outside git" in made["warnings"][0]
    assert "deciders:\n- ana\n- bo\n" in Path(made["file_path"]).read_text()
    team.write("kb.yaml", "read_only: true\n")
    with team.host() as host, refused("READ_ONLY"):
        host.call("sw_new_adr", title="First")


def test_kb_get_shows_another_worktrees_move_of_an_item_without_a_status(team):
    team.entry("backlog_item", "job")
    second = team.worktree()
    with team.host() as ana, team.host(root=second) as bo:
        bo.call("sw_transition", item_id="job", to_status="accepted")
        assert ana.call("kb_get", entry_id="job")["entry"]["worktree"]["status"] == "accepted"
