"""Editors, git, `rm` and new clones, on one replica."""

import shutil

import pytest
from postgres_support import KB, encoded, same_files, until_accepted

from kernel.kit.files import MAX_FILE_BYTES
from kernel_support import git, wait_for, write_files

MANY = KB | {f"notes/{number}.md": f"# Note {number}\n" for number in range(14)}


def conflicts(files):
    return {name.partition(".conflict-")[0]: data for name, data in files.items() if ".conflict-" in name}


def test_a_git_pull_is_taken_in_as_one_write_that_can_be_undone(pair, tmp_path):
    first, second = pair
    git(first.kb, "init", "-b", "main")
    git(first.kb, "add", ".")
    git(first.kb, "commit", "-m", "Start")
    git(tmp_path, "clone", str(first.kb), "laptop")
    write_files(laptop := tmp_path / "laptop", {"plan.md": "# Pulled\n", "new/one.md": "# One\n"})
    (laptop / "deep" / "idea.md").unlink()
    git(laptop, "add", ".")
    git(laptop, "commit", "-m", "Change")
    git(first.kb, "pull", str(laptop), "main")
    pulled = {"kb.yaml": KB["kb.yaml"], "plan.md": "# Pulled\n", "new/one.md": "# One\n"}
    wait_for(lambda: second.files() == encoded(pulled))
    calls = second.call("history")["calls"]
    assert {each["who"] for each in calls} == {"outside edit"}
    for each in calls:
        second.place.json("undo", each["id"])
    assert second.files() == encoded(KB)


def test_a_write_on_top_of_a_fresh_edit_keeps_both_in_the_history(pair):
    first, second = pair
    write_files(first.kb, {"plan.md": "---\ntitle: Plan\ntags: [edited]\n---\n"})
    first.update("plan", "Then written.")
    assert second.get("plan")["entry"]["tags"] == ["edited"]
    assert [each["tool"] for each in second.call("history")["calls"]] == ["kb_update", "outside edit"]


def test_a_file_that_changed_on_both_sides_is_kept_twice_until_one_is_deleted(pair):
    first, second = pair
    second.stop()
    write_files(second.kb, {"plan.md": "# Mine\n", "deep/idea.md": "# Edited\n", "twin.md": "# B\n"})
    first.update("plan", "Theirs.")
    first.call("kb_delete", kb_name="team", entry_id="idea")
    write_files(first.kb, {"twin.md": "# A\n"})
    wait_for(lambda: first.call("history")["calls"][0]["tool"] == "outside edit")
    files = same_files(second.start(), first)
    assert conflicts(files) == {"plan.md": b"# Mine\n", "deep/idea.md": b"# Edited\n", "twin.md": b"# B\n"}
    assert b"Theirs." in files["plan.md"] and files["twin.md"] == b"# A\n" and "deep/idea.md" not in files
    assert first.call("kb_list_entries", kb_name="team")["total"] == 2
    (copy,) = first.kb.glob("plan.md.conflict-*")
    assert any(f"{first.kb / 'plan.md'} changed" in each and str(copy) in each for each in first.problems())
    for each in list(first.kb.rglob("*.conflict-*")):
        each.unlink()
    wait_for(lambda: second.problems() == [])


def test_a_file_deleted_here_and_changed_elsewhere_comes_back(pair):
    first, second = pair
    second.stop()
    (second.kb / "plan.md").unlink()
    first.update("plan", "Still wanted.")
    assert b"Still wanted." in same_files(second.start(), first)["plan.md"]


def empty(folder, keep=()):
    for each in [each for each in folder.iterdir() if each.name not in keep]:
        shutil.rmtree(each) if each.is_dir() else each.unlink()


LOSSES = {
    "vanished": lambda folder: folder.rename(folder.with_name("away")),
    "emptied": empty,
    "only kb.yaml": lambda folder: empty(folder, ["kb.yaml"]),
    "one note left": lambda folder: empty(folder, ["plan.md"]),
    "most notes": lambda folder: shutil.rmtree(folder / "notes"),
}


@pytest.mark.parametrize("is_running", [True, False], ids=["running", "stopped"])
@pytest.mark.parametrize("loss", LOSSES)
def test_a_lost_folder_is_filled_again_and_deletes_nothing(machine, cluster, database, loss, is_running):
    replica = machine(MANY).start()
    if not is_running:
        replica.stop()
    LOSSES[loss](replica.kb)
    if not is_running:
        replica.start()
    wait_for(lambda: replica.files() == encoded(MANY))
    until_accepted(lambda: replica.create("After"))
    assert cluster.sql(database, "SELECT count(*), count(data), max(position) FROM kernel_file") == [
        (18, 18, 2)
    ]


@pytest.mark.parametrize("is_found", [True, False], ids=["found in the project", "--kb DIR"])
def test_a_folder_named_by_its_kb_yaml_keeps_its_name_when_that_goes(machine, cluster, database, is_found):
    replica = machine(KB)
    replica.start(kbs=[] if is_found else [str(replica.kb)])
    with cluster.stopped():  # so that the pack sees the loss before it is made good
        empty(replica.kb)
        wait_for(lambda: replica.call("kb_list")["knowledge_bases"][0]["name"] != "team")
    wait_for(lambda: replica.call("kb_list")["knowledge_bases"][0]["name"] == "team")
    assert replica.files() == encoded(KB)
    assert cluster.sql(database, "SELECT name, position FROM kernel_folder WHERE position > 0") == [
        ("pyrite-kb/team", 1)
    ]


def test_an_edit_that_another_replica_has_already_shared_is_no_conflict(pair):
    first, second = pair
    second.stop()
    first.update("plan", "Pulled on both.")
    write_files(second.kb, {"plan.md": first.files()["plan.md"]})
    first.update("plan", "Newer.")
    assert conflicts(same_files(second.start(), first)) == {} and b"Newer." in second.files()["plan.md"]


def test_moving_every_file_is_no_loss(machine):
    first, second = machine(MANY).start(), machine().start()
    (first.kb / "notes").rename(first.kb / "archive")
    wait_for(lambda: second.files() == encoded({k.replace("notes/", "archive/"): v for k, v in MANY.items()}))


@pytest.mark.parametrize("keeps_home", [True, False], ids=["cloned again", "a new machine"])
def test_a_stale_clone_takes_nothing_back(pair, machine, keeps_home):
    first, second = pair
    first.update("plan", "Newer.")
    first.call("kb_delete", kb_name="team", entry_id="idea")
    first.create("Newest")
    expected = same_files(first, second)
    second.stop()
    shutil.rmtree(second.kb)
    stale = second if keeps_home else machine()
    write_files(stale.kb, KB)
    assert stale.start().files() == expected
    assert len(first.call("history")["calls"]) == 3


def test_a_file_and_a_folder_can_swap_names(pair):
    first, second = pair
    first.stop()
    shutil.rmtree(first.kb / "deep")
    (first.kb / "plan.md").unlink()
    write_files(first.kb, swapped := {"deep": "A file.", "plan.md/inner.md": "# Inner\n"})
    assert same_files(first.start(), second) == encoded({"kb.yaml": KB["kb.yaml"]} | swapped)


def test_what_cannot_be_shared_is_named_and_nothing_is_written_through_a_symlink(machine, tmp_path):
    machine(KB).start()
    second = machine({"big.bin": bytes(MAX_FILE_BYTES + 1)})
    (outside := tmp_path / "outside").mkdir()
    (second.kb / "deep").symlink_to(outside)
    conflict, left_out = second.start().problems()
    assert "deep changed on two replicas" in conflict
    assert "big.bin: it has over 16,777,216 bytes" in left_out and "it is a symlink" in left_out
    assert list(outside.iterdir()) == [] and second.files()["deep/idea.md"] == b"# Idea\n"


def test_a_damaged_record_of_the_folder_is_made_again(pair):
    first, second = pair
    second.stop()
    (file,) = second.place.home.glob("data/postgres/*.db")
    file.write_bytes(b"nonsense" * 1000)
    first.update("plan", "Newer.")
    until_accepted(lambda: second.start().create("Again"))
    assert conflicts(same_files(first, second)) == {} and "Newer." in second.get("plan")["entry"]["body"]
