"""A write of several files changes all or none, and the journal costs little and survives damage."""

import json
import os
import random
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from kernel import Conflict, KernelError
from kernel.kit.writes import transaction
from kernel.testing import open_host
from kernel_support import CHECKOUT, Place, install

LINKERS = 12
DIES = """
import os, pathlib
from kernel import hookimpl

@hookimpl
def kernel_instructions():
    return "Dies in the middle of a write."

real, left = pathlib.Path.replace, int(os.environ.get("DIE_AT", -1))

def replace(self, target):
    global left
    if self.name.startswith(".kernel-") and "project" in self.parts:
        if not left:
            os._exit(9)
        left -= 1
    return real(self, target)

pathlib.Path.replace = replace
"""


@pytest.fixture
def linked(tmp_path):
    """Two knowledge bases whose entries all link to one."""
    place = Place(tmp_path, {"KERNEL_PACKS": "builtin,pyrite-kb,dies"})
    install(place.site, "dies", DIES)
    for name in ("one", "two"):
        (place.root / name).mkdir()
        (place.root / name / "kb.yaml").write_text(f"name: {name}\n")
        for number in range(LINKERS // 2):
            (place.root / name / f"n{number}.md").write_text("See [[one:hub]].\n")
    (place.root / "one" / "hub.md").write_text("---\nid: hub\ntitle: The centre\n---\n")
    return place


def opened(place):
    return open_host("builtin", "pyrite-kb", root=place.root, home=place.home)


def texts(place):
    files = (path for path in place.root.rglob("*") if path.is_file())
    return {path.relative_to(place.root).as_posix(): path.read_text() for path in files}


def on_replacement(monkeypatch, when, act):
    """Call `act` just before a file for which `when` holds is first replaced."""
    real = Path.replace

    def replace(self, target):
        if when(Path(target)):
            monkeypatch.setattr(Path, "replace", real)
            act()
        return real(self, target)

    monkeypatch.setattr(Path, "replace", replace)


def refuse():
    raise PermissionError(13, "Permission denied")


def test_an_edit_saved_while_a_rename_puts_its_files_in_place_is_kept(linked, monkeypatch):
    before, edited = texts(linked), linked.root / "one" / "n5.md"
    on_replacement(monkeypatch, lambda path: path.name == "n1.md", lambda: edited.write_text("My edit.\n"))
    with opened(linked) as host, pytest.raises(Conflict, match=r"n5\.md"):
        host.call("kb_rename", kb_name="one", entry_id="hub", new_id="core")
    assert texts(linked) == before | {"one/n5.md": "My edit.\n"}


@pytest.mark.parametrize("failing", ["one", "two"])
@pytest.mark.slow
def test_a_rename_and_its_undo_change_both_knowledge_bases_or_neither(linked, monkeypatch, failing):
    def last_of_one(path):
        return path.parts[-2:] == (failing, "n3.md")

    before = texts(linked)
    with opened(linked) as host:
        on_replacement(monkeypatch, last_of_one, refuse)
        with pytest.raises(KernelError, match="Permission denied"):
            host.call("kb_rename", kb_name="one", entry_id="hub", new_id="core")
        assert (texts(linked), host.call("history")["calls"]) == (before, [])
        host.call("kb_rename", kb_name="one", entry_id="hub", new_id="core")
        after = texts(linked)
        on_replacement(monkeypatch, last_of_one, refuse)
        with pytest.raises(KernelError, match="Permission denied"):
            host.call("undo")
        assert texts(linked) == after
        host.call("undo")
    assert texts(linked) == before


@pytest.mark.slow
@pytest.mark.parametrize(("step", "next_writer"), [(0, "one"), (3, "two"), (10, "one")])
def test_a_killed_rename_is_shown_and_then_taken_back(linked, step, next_writer):
    before = texts(linked)
    rename = ["call", "kb_rename", "--kb-name", "one", "--entry-id", "hub", "--new-id", "core"]
    assert linked.cli(*rename, env={"DIE_AT": str(step)}).returncode == 9
    assert linked.json("history")["calls"][0]["state"] == "unfinished"
    assert "was killed while it wrote" in linked.cli("doctor").stdout
    with opened(linked) as host:
        reply = host.call("kb_create", kb_name=next_writer, entry_type="note", title="Next")
        assert "is now taken back" in json.dumps(reply["warnings"])
        assert [call.get("state") for call in host.call("history")["calls"]] == [None, "taken_back"]
    assert {name: text for name, text in texts(linked).items() if "next" not in name} == before
    assert "killed" not in linked.cli("doctor").stdout


def put(host, name, body):
    host.call("put", pages=[{"name": name, "body": body}])
    return host.call("history")["calls"][0]["id"]


def journal_of(place):
    (path,) = (place.home / "data" / "journal").glob("*.db")
    return path


@pytest.mark.parametrize(
    ("table", "column"),
    [
        ("changes", "before"),
        ("changes", "after"),
        ("changes", "path"),
        ("changes", "folder"),
        ("calls", "scopes"),
    ],
)
def test_a_damaged_journal_row_is_named_as_lost_and_the_others_undo(host, place, table, column):
    put(host, "a", "one")
    damaged, other = put(host, "a", "two"), put(host, "b", "new")
    with closing(sqlite3.connect(journal_of(place))) as db, db:
        row = f"{'id' if table == 'calls' else 'call'} = '{damaged}'"
        (value,) = db.execute(f"SELECT CAST({column} AS BLOB) FROM {table} WHERE {row}").fetchone()
        db.execute(f"UPDATE {table} SET {column} = ? WHERE {row}", [value[:-1] + bytes([value[-1] ^ 1])])
    assert [call.get("state") for call in host.call("history")["calls"]] == [None, "lost", None]
    with pytest.raises(KernelError, match=f"{damaged} is damaged, so that call is lost"):
        host.call("undo", id=damaged)
    host.call("undo", id=other)
    assert {path.name: path.read_text() for path in (place.root / "pages").iterdir()} == {"a": "two"}


def test_a_small_change_to_a_large_file_costs_the_journal_little_and_undoes_exactly(host, place):
    chance, file = random.Random(7), place.root / "big" / "list.txt"
    lines = [f"{chance.getrandbits(256):x}\n" for _ in range(10_000)]
    file.parent.mkdir()
    file.write_text("".join(lines))
    versions = []

    def save(_):
        with transaction(file.parent) as files:
            files.write(file.name, "".join(lines).encode())

    for _ in range(20):
        versions.append(file.read_text())
        for _ in range(chance.randint(1, 4)):
            at = chance.choice([0, len(lines), chance.randrange(len(lines))])
            lines[at : at + chance.randint(0, 3)] = [f"{chance.random()}{chance.choice([os.linesep, ''])}"]
        host.run(save, tier="write")
    with closing(sqlite3.connect(journal_of(place))) as db:
        assert db.execute("SELECT max(size) FROM calls").fetchone()[0] < 5000
    for call in host.call("history", limit=20)["calls"]:
        host.call("undo", id=call["id"])
        assert file.read_text() == versions.pop()
    assert versions == []


@pytest.mark.slow
def test_a_journal_of_format_2_opens(place):
    place.json("call", "--tier", "admin", "publish", "--json")
    path = journal_of(place)
    for file in path.parent.iterdir():
        file.unlink()
    with closing(sqlite3.connect(path)) as db:
        db.executescript((CHECKOUT / "tests" / "fixtures" / "journal-2.sql").read_text("utf-8"))
    calls = place.json("history")["calls"]
    assert [(call["tool"], call.get("state")) for call in calls] == [("put", None), ("put", "taken_back")]
    assert (
        "@@ -19999,2 +19999,3 @@\n line\n line\n+more\n"
        in place.json("call", "history", "--id", calls[0]["id"])["body"]
    )


def test_a_file_that_windows_reports_as_open_is_tried_again(host, place, monkeypatch):
    def in_use():
        error = PermissionError(13, "The process cannot access the file")
        error.winerror = 32
        raise error

    put(host, "a", "one")
    on_replacement(monkeypatch, lambda path: path.name == "a", in_use)
    put(host, "a", "two")
    assert (place.root / "pages" / "a").read_text() == "two"


def test_the_journal_on_a_network_disk_uses_no_shared_memory(host, place, monkeypatch):
    psutil = pytest.importorskip("psutil")
    mount = psutil.disk_partitions(all=True)[0]._replace(mountpoint=str(place.home), fstype="nfs4")
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: [mount])
    put(host, "a", "one")
    with closing(sqlite3.connect(journal_of(place))) as db:
        assert db.execute("PRAGMA journal_mode").fetchone() == ("delete",)
