"""The seam under the write path, with a storage that only takes notes. plugins/postgres tests a real one."""

from contextlib import contextmanager, nullcontext
from dataclasses import replace

import pytest

from kernel import Busy, KernelError, NotConfigured, NotFound, StorageError, current_call, tool
from kernel.kit.storage import Change, lock_copy, write_copy
from kernel.kit.writes import folder_stamp, transaction
from kernel.packs.discovery import Packs
from kernel.pipeline.host import Host
from kernel.settings.model import find_project
from kernel.settings.sources import Sources
from kernel_support import plugin

URL = "notes://user:hunter2@db/memory"


class Notes:
    def __init__(self):
        self.steps, self.calls, self.refusal = [], {}, None

    def catch_up(self):
        self.steps.append("catch up")

    @contextmanager
    def lock(self, folders):
        self.steps.append("lock")
        yield self
        self.steps.append("unlock")

    @contextmanager
    def commit(self, record, changes):
        if self.refusal:
            raise self.refusal
        self.calls[record.id] = record, changes
        self.steps.append([change.path.exists() for change in changes])
        yield
        self.steps.append([change.path.exists() for change in changes])

    def records(self):
        return [record for record, _ in reversed(self.calls.values())]

    def changes(self, call_id):
        return self.calls[call_id][1]


@pytest.fixture
def notes():
    return Notes()


@pytest.fixture
def host(place, notes, monkeypatch):
    @tool(tier="write", destructive=False, idempotent=True)
    def put(state, names: list[str]) -> dict:
        """Write some files."""
        with transaction(place.root) as files:
            for name in names:
                files.write(name, b"new")
        return {}

    # An installed pack may offer a storage too.
    monkeypatch.setattr("kernel.testing.local.Packs", without_other_storage)
    pack = plugin(kernel_tools=[put], kernel_storage=notes, kernel_shared_folders={"all": place.root})
    with place.host({"notes-storage": pack}, env={"KERNEL_DATABASE_URL": URL}) as session:
        yield session


def without_other_storage(plugins):
    return Packs({"postgres": plugin(), **plugins})


@pytest.mark.parametrize("names", [["a"], ["a", "b"]])
def test_the_storage_commits_under_its_lock_and_before_any_file_changes(host, notes, names):
    host.call("put", names=names)
    assert notes.steps == ["catch up", "lock", [False] * len(names), [True] * len(names), "unlock"]


@pytest.mark.parametrize("names", [["a"], ["a", "b"]])
def test_a_write_that_the_storage_refuses_leaves_no_file_and_no_history(place, host, notes, names):
    notes.refusal = Busy("Not now.")
    with pytest.raises(Busy):
        host.call("put", names=names)
    assert list(place.root.iterdir()) == []
    assert host.call("history")["calls"] == []


@pytest.mark.parametrize("names", [["a"], ["a", "b"]])
@pytest.mark.parametrize("doubt", [None, KernelError("It may be saved.")])
def test_a_full_disk_after_the_storages_commit_is_not_retryable(host, notes, monkeypatch, names, doubt):
    def fail(*_):
        raise StorageError("The disk is full.", retryable=True)

    notes.refusal = doubt
    monkeypatch.setattr("kernel.kit._writes.commit.rename_file", fail)
    monkeypatch.setattr("kernel.kit._writes.journal.Journal.retract", fail)
    with pytest.raises(KernelError, match=r"after it had sent a change.*disk is full") as raised:
        host.call("put", names=names)
    assert not raised.value.retryable


def test_a_call_that_is_refused_after_a_commit_is_not_retryable(host, place):
    def write_and_fail(_):
        with transaction(place.root) as files:
            files.write("a", b"new")
        raise Busy("Not now.", suggestion="Call again.")

    with pytest.raises(KernelError, match="before you repeat it") as raised:
        host.run(write_and_fail, tier="write")
    assert not raised.value.retryable


def test_another_replicas_call_is_in_the_history_and_undoes(place, host, notes):
    host.call("put", names=["a"])
    ((record, _),) = notes.calls.values()
    change = Change(place.root, place.root / "deep" / "b", None, b"theirs")
    notes.calls["0123456789"] = replace(record, id="0123456789"), [change]
    stamp = folder_stamp(place.root)

    def copy(_):
        with lock_copy(place.root):
            write_copy([change])

    host.run(copy)
    assert change.path.read_bytes() == b"theirs" and folder_stamp(place.root) > stamp
    assert [each["files"] for each in host.call("history")["calls"]] == [["deep/b"], ["a"]]
    assert host.call("undo", id="0123456789")["restored"] == ["deep/b"]
    assert not change.path.exists()


def test_with_a_database_and_no_pack_for_it_nothing_is_served(place):
    project = find_project(place.root, {"KERNEL_HOME": str(place.home)})
    with pytest.raises(NotConfigured, match="no working pack") as refused:
        Host(Packs(installed=False), Sources(project, {"KERNEL_DATABASE_URL": URL}))
    assert "hunter2" not in str(refused.value)


def test_an_empty_flag_is_not_taken_for_no_database(place):
    done = place.cli("mcp", "--database", "")
    assert done.returncode and "--database is wrong" in done.stderr


def test_a_clone_cannot_name_a_database(place):
    (place.root / "kernel.toml").write_text(f'database = "{URL}"\n')
    done = place.cli("mcp")
    assert done.returncode and "may not be set by a project" in done.stderr and "hunter2" not in done.stderr


def test_a_warning_from_the_storages_opening_does_not_mean_that_it_is_behind(place, notes, monkeypatch):
    def look(_):
        raise NotFound("There is no such page.")

    monkeypatch.setattr("kernel.testing.local.Packs", without_other_storage)
    pack = plugin(kernel_open=lambda: nullcontext(current_call().warn("It is slow.")), kernel_storage=notes)
    with (
        place.host({"notes-storage": pack}, env={"KERNEL_DATABASE_URL": URL}) as host,
        pytest.raises(NotFound) as raised,
    ):
        host.run(look)
    assert not raised.value.retryable
