"""Seeding, filling, writes, claims, history and compaction."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest
from postgres_support import KB, encoded, files_in, same_files

from kernel import Caller, Conflict, KernelError, NotFound, tool
from kernel.kit.writes import transaction
from kernel_postgres import background
from kernel_postgres.shared import history, log
from kernel_support import plugin, wait_for, write_files

FIXTURE = Path(__file__).with_name("fixtures") / "format-1.sql"


def test_the_first_replica_seeds_and_an_empty_one_fills_itself_with_the_same_bytes(machine):
    odd = {
        "img/logo.png": bytes(range(256)),
        "crlf é.md": "\ufeff# A\r\n",
        "empty.md": "",
        "caf\udce9.txt": "x",
    }
    first = machine(KB | odd | {".obsidian/workspace.json": "{}", "node_modules/a.md": "a"}).start()
    second = machine().start()
    assert (
        second.files() == {k: v for k, v in first.files().items() if k in KB | odd}
        and len(second.files()) == 7
    )
    assert "First." in second.get("plan")["entry"]["body"]
    assert second.call("history")["calls"] == [] and second.problems() == []


def test_a_folder_of_several_batches_is_filled_and_searchable(machine):
    notes = {f"notes/{number}.md": f"# Note\nword{number}x\n" for number in range(520)}
    first, second = machine(KB | notes).start(), machine().start()
    assert second.files() == first.files()
    assert second.call("kb_search", query="word519x", mode="keyword")["count"] == 1


@pytest.mark.parametrize("stub_first", [False, True])
def test_a_lone_kb_yaml_gives_way_to_the_whole_one(machine, stub_first):
    whole = KB | {"kb.yaml": "name: team\ndescription: Ours\n"}
    machines = [machine(whole), machine({"kb.yaml": "name: team\r\n"})]
    for each in machines[::-1] if stub_first else machines:
        each.start()
    assert same_files(*machines) == encoded(whole)


def test_a_call_sees_every_write_that_was_acknowledged_before_it(pair):
    for turn in range(12):
        writer, reader = pair[turn % 2], pair[1 - turn % 2]
        writer.update("plan", f"Turn zebra{turn}.")
        assert f"zebra{turn}" in reader.get("plan")["entry"]["body"]
        assert reader.call("kb_search", query=f"zebra{turn}", mode="keyword")["count"] == 1
    pair[0].call("kb_delete", kb_name="team", entry_id="plan")
    with pytest.raises(NotFound):
        pair[1].get("plan")


def test_one_claim_wins_over_all_replicas(machine):
    machines = [machine(KB).start(), machine().start(), machine().start()]

    def claim(task, number):
        try:
            return machines[number % 3].call(
                "task_claim", kb_name="team", task_id=task, assignee=f"a{number}"
            )
        except Conflict:
            return None

    with ThreadPoolExecutor(6) as pool:
        for turn in range(4):
            task = machines[turn % 3].call("task_create", kb_name="team", title=f"Task {turn}")["entry_id"]
            assert len([each for each in pool.map(claim, [task] * 6, range(6)) if each]) == 1
    same_files(*machines)


def test_history_and_undo_hold_across_replicas(pair):
    first, second = pair
    before = first.files()
    first.create("Links", "See [[plan]].")
    first.call("kb_rename", kb_name="team", entry_id="plan", new_id="roadmap")
    calls = second.call("history")["calls"]
    assert calls == first.call("history")["calls"]
    assert [each["tool"] for each in calls] == ["kb_rename", "kb_create"]
    assert "+See [[roadmap]]." in second.call("history", id=calls[0]["id"])["body"]
    for each in calls:
        second.call("undo", id=each["id"])
    assert all(each["undone_by"] for each in first.call("history")["calls"][2:])
    assert first.files() == second.files() == before


def test_a_limited_token_sees_no_other_callers_writes_from_other_replicas(machine):
    machine(KB).start().create("Secret")
    limited = machine().start(caller=Caller("kim", "write", {"kb": frozenset({"team"})}))
    limited.create("Mine")
    assert [each["who"] for each in limited.call("history")["calls"]] == ["kim"]


def test_a_replica_of_the_read_tier_follows_too(machine):
    first, second = machine(KB).start(), machine().start(tier="read")
    first.update("plan", "Second.")
    assert "Second." in second.get("plan")["entry"]["body"]


def test_folders_are_matched_by_name_and_doctor_names_one_that_is_not_served(machine):
    first, second = machine(KB), machine()
    write_files(first.kb / "inner", {"kb.yaml": "name: inner\n", "a.md": "# A\n"})
    first.start(kbs=[f"team={first.kb}", f"inner={first.kb / 'inner'}"])
    first.call("kb_update", kb_name="inner", entry_id="a", body="Changed.")
    assert sorted(second.start().files()) == sorted(KB)
    assert second.problems() == [
        "The database has the folder pyrite-kb/inner, which this replica does not serve."
    ]
    assert second.call("history")["calls"] == []
    second.stop()
    second.start(kbs=[f"inner={second.place.root / 'elsewhere'}"])
    assert files_in(second.place.root / "elsewhere") == files_in(first.kb / "inner")


def test_a_home_inside_the_folder_is_not_shared(machine):
    first = machine(KB | {"home/kernel.toml": ""})
    first.place.home = first.kb / "home"
    first.start().create("One")
    assert sorted(machine().start().files()) == sorted([*KB, "notes/one.md"])


def shelf_pack(folder):
    @tool(tier="write", destructive=False, idempotent=True)
    def shelve(state) -> dict:
        """Write in a folder below the shared one, twice, and once more from inside."""
        with transaction(folder / "low") as files:
            files.write("one", b"1")
            files.commit()
            with transaction(folder) as inner:
                inner.write("two", b"2")
                inner.write(".own", b"mine")
            files.write("three", b"3")
        return {}

    return {"shelf": plugin(kernel_tools=[shelve], kernel_shared_folders={"books": folder})}


def test_any_pack_can_share_a_folder(machine):
    first, second = machine(KB), machine()
    for each in (first, second):
        each.start(plugins=shelf_pack(each.place.root / "shelf"))
    first.call("shelve")
    (call,) = second.call("history")["calls"]
    assert files_in(second.place.root / "shelf") == {"low/one": b"1", "two": b"2", "low/three": b"3"}
    second.call("undo", id=call["id"])
    first.call("kb_list")
    assert files_in(first.place.root / "shelf") == {".own": b"mine"}


def test_a_pack_hears_which_files_are_copied_in(machine):
    heard = []

    @contextmanager
    def listen(folder, paths):
        before = (folder / "plan.md").read_bytes()
        yield
        heard.append((paths, b"Newer." in before, b"Newer." in (folder / "plan.md").read_bytes()))

    first = machine(KB).start()
    second = machine(KB).start(
        plugins={"ears": plugin(kernel_copying=lambda folder, paths: listen(folder, paths))}
    )
    first.update("plan", "Newer.")
    second.get("plan")
    assert heard[-1] == (["plan.md"], False, True)


def test_a_change_to_kb_yaml_is_in_force_on_the_next_call(pair):
    for turn in range(4):
        pair[turn % 2].call(
            "kb_manage",
            action="add_type",
            kb_name="team",
            type_name=f"kind{turn}",
            type_def={"description": "A kind"},
        )
        assert f"kind{turn}" in pair[1 - turn % 2].call("kb_schema", kb_name="team")["types"]


def test_the_log_is_compacted_and_a_replica_that_slept_through_it_catches_up(
    pair, cluster, database, monkeypatch
):
    first, second = pair
    second.stop()
    write_files(second.kb, {"offline.md": "# Offline\n"})
    monkeypatch.setattr(log, "KEPT_WRITES", 5)
    monkeypatch.setattr(history, "MAX_CALLS", 3)
    monkeypatch.setattr(background, "COMPACT_SECONDS", 0)
    first.call("kb_delete", kb_name="team", entry_id="idea")
    for turn in range(12):
        first.update("plan", f"Turn {turn}.")
    counts = ", ".join(f"(SELECT count(*) FROM kernel_{name})" for name in ("log", "file", "call", "change"))
    wait_for(lambda: cluster.sql(database, f"SELECT {counts}") == [(6, 2, 3, 3)])
    assert "Turn 11." in second.start().get("plan")["entry"]["body"]
    assert sorted(same_files(first, second)) == ["kb.yaml", "offline.md", "plan.md"]


def test_a_replica_started_without_the_database_keeps_its_files_and_shares_no_more(pair):
    first, second = pair
    first.create("Kept")
    same_files(first, second)
    second.stop()
    second.url = None
    second.start().update("kept", "On my own.")
    assert "Text." in first.get("kept")["entry"]["body"] and "warnings" not in second.get("kept")


def test_a_path_in_the_database_cannot_lead_out_of_the_folder(pair, cluster, database):
    first, second = pair
    cluster.sql(
        database,
        """UPDATE kernel_folder SET position = 2, mark = 'x';
        INSERT INTO kernel_file VALUES ('pyrite-kb/team', '../escaped', 2, 'v', '', 'data')""",
    )
    assert "no replica may write" in second.get("plan")["warnings"][0]
    with pytest.raises(KernelError, match="no replica may write"):
        first.create("More")
    assert not any((each.place.root / "escaped").exists() for each in pair)


def test_a_database_of_format_1_still_opens(machine, cluster, database):
    cluster.sql(database, FIXTURE.read_text("utf-8"))
    replica = machine().start()
    assert (
        sorted(replica.files()) == ["kb.yaml", "plan.md"]
        and "Second." in replica.get("plan")["entry"]["body"]
    )
    deleted, updated = replica.call("history")["calls"]
    assert (deleted["tool"], updated["who"]) == ("kb_delete", "kim")
    replica.stop()
    replica.start(caller=Caller("kim", "write"))
    for call in (deleted, updated):
        replica.call("undo", id=call["id"])
    assert replica.files() == encoded(KB)


def test_new_tables_are_those_of_the_fixture(machine, cluster, database):
    def shape(name):
        columns = """SELECT table_name, column_name, udt_name, is_nullable FROM information_schema.columns
            WHERE table_schema = 'public' ORDER BY 1, 2"""
        indexes = "SELECT indexdef FROM pg_indexes WHERE schemaname = 'public' ORDER BY 1"
        return cluster.sql(name, columns), cluster.sql(name, indexes)

    machine(KB).start()
    cluster.sql(old := cluster.create(), FIXTURE.read_text("utf-8"))
    assert shape(database) == shape(old)
