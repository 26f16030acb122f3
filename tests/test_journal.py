"""The journal's file is private and small, survives damage, and opens in each of its formats."""

import os
import random
import shutil
import sqlite3
from contextlib import closing

import psutil
import pytest

from kernel import KernelError, StorageError
from kernel.kit.writes import transaction
from kernel_support import CHECKOUT, files_of, put


def journal_of(place):
    (path,) = (place.home / "data" / "journal").glob("*.db")
    return path


def test_the_journal_is_private_and_bounded(host, place):
    for number in range(1002):
        host.call("publish") if number else put(host, a="one")
    assert host.call("history")["total"] == 1000
    with closing(sqlite3.connect(journal_of(place))) as db:
        assert db.execute("SELECT count(*) FROM changes").fetchone() == (0,)
    assert (journal_of(place).stat().st_mode & 0o77, journal_of(place).parent.stat().st_mode & 0o77) == (0, 0)


def test_a_damaged_journal_stops_writes_and_says_what_to_do(place):
    place.json("call", "put", "--pages", '[{"name":"a","body":"one"}]')
    for path in journal_of(place).parent.iterdir():
        path.write_bytes(b"not a database" * 1000)
    with place.host() as host:
        with pytest.raises(StorageError, match="Move it away"):
            put(host, a="two")
        assert files_of(place.root / "pages") == {"a": b"one"}
        shutil.rmtree(journal_of(place).parent)
        put(host, a="two")
    assert files_of(place.root / "pages") == {"a": b"two"}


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
    put(host, a="one")
    damaged, other = put(host, a="two"), put(host, b="new")
    with closing(sqlite3.connect(journal_of(place))) as db, db:
        row = f"{'id' if table == 'calls' else 'call'} = '{damaged}'"
        (value,) = db.execute(f"SELECT CAST({column} AS BLOB) FROM {table} WHERE {row}").fetchone()
        db.execute(f"UPDATE {table} SET {column} = ? WHERE {row}", [value[:-1] + bytes([value[-1] ^ 1])])
    assert [call.get("state") for call in host.call("history")["calls"]] == [None, "lost", None]
    with pytest.raises(KernelError, match=f"{damaged} is damaged, so that call is lost"):
        host.call("undo", id=damaged)
    host.call("undo", id=other)
    assert files_of(place.root / "pages") == {"a": b"two"}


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


def test_the_journal_on_a_network_disk_uses_no_shared_memory(host, place, monkeypatch):
    mount = psutil.disk_partitions(all=True)[0]._replace(mountpoint=str(place.home), fstype="nfs4")
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: [mount])
    put(host, a="one")
    with closing(sqlite3.connect(journal_of(place))) as db:
        assert db.execute("PRAGMA journal_mode").fetchone() == ("delete",)


def store_fixture(place, number, root="/project"):
    """Put the journal of this format where the project's own is."""
    place.json("call", "--tier", "admin", "publish", "--json")
    path = journal_of(place)
    shutil.rmtree(path.parent)
    path.parent.mkdir()
    script = (CHECKOUT / "tests" / "fixtures" / f"journal-{number}.sql").read_text("utf-8")
    with closing(sqlite3.connect(path)) as db:
        db.executescript(script.replace("/project", str(root)))


@pytest.mark.slow
def test_a_journal_of_format_1_opens(place):
    store_fixture(place.write({"pages/a": "two\n"}), 1, place.root)
    assert [call["tool"] for call in place.json("history")["calls"]] == ["put", "publish"]
    place.json("undo")
    assert files_of(place.root / "pages") == {"a": b"one\n"}


def test_a_journal_of_format_2_opens(place):
    store_fixture(place, 2)
    with place.host() as host:
        calls = host.call("history")["calls"]
        diff = host.call("history", id=calls[0]["id"])["body"]
    assert [(call["tool"], call.get("state")) for call in calls] == [("put", None), ("put", "taken_back")]
    assert "@@ -19999,2 +19999,3 @@\n line\n line\n+more\n" in diff


def test_a_journal_of_format_3_opens(place):
    store_fixture(place, 3)
    with place.host() as host:
        (call,) = host.call("history")["calls"]
    assert (call["who"], call["client"], call["agent"]) == ("ada", "claude-code", "ana")
