"""The one write path, under races, kills and a disk that refuses."""

import os
import random
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import pytest

from kernel import Busy, Conflict, KernelError, ReadOnly, ValidationFailed
from kernel.kit.frontmatter import Document
from kernel.kit.writes import folder_lock, folder_stamp, is_locked, transaction
from kernel_support import files_of, install


@pytest.fixture
def pages(place):
    (folder := place.root / "pages").mkdir()
    (folder / "a.md").write_text("---\ntitle: A\n---\nText.\n")
    return folder


@pytest.mark.slow
def test_servers_with_different_homes_lose_no_edit(place, pages):
    def edit(number):
        with place.serve(env={"KERNEL_HOME": str(place.base / f"home-{number % 2}")}) as server:
            for turn in range(15):
                server.call("set_fields", name="a.md", **{f"key_{number}_{turn}": turn})

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(edit, range(4)))
    assert len(Document.parse((pages / "a.md").read_bytes()).fields) == 1 + 4 * 15


@pytest.mark.slow
def test_after_a_kill_each_file_is_whole_and_the_next_server_writes(place, pages):
    chance, bodies = random.Random(1), [letter * 300_000 for letter in "xy"]
    for _ in range(4):
        with place.serve() as server:
            server.call("put", pages=[{"name": "big.md", "body": bodies[0]}])
            for turn in range(1, 12):
                params = {
                    "name": "put",
                    "arguments": {"pages": [{"name": "big.md", "body": bodies[turn % 2]}]},
                }
                server.send({"jsonrpc": "2.0", "id": f"w{turn}", "method": "tools/call", "params": params})
            time.sleep(chance.uniform(0, 0.02))
            server.process.kill()
        assert (pages / "big.md").read_text() in bodies
    place.json("call", "put", "--pages", '[{"name":"big.md","body":"last"}]')
    assert sorted(files_of(pages)) == ["a.md", "big.md"]


def test_a_no_op_writes_nothing_and_an_edit_keeps_the_mode(host, pages):
    path = pages / "a.md"
    path.chmod(0o640)
    before, stamp = path.stat(), folder_stamp(pages)
    host.call("set_fields", name="a.md", title="A")
    assert (path.stat().st_ino, folder_stamp(pages), host.call("history")["total"]) == (
        before.st_ino,
        stamp,
        0,
    )
    host.call("set_fields", name="a.md", title="B")
    assert (path.stat().st_mode, folder_stamp(pages) > stamp) == (before.st_mode, True)


@pytest.mark.parametrize("name", ["../out.md", "link/out.md", "link.md"])
def test_no_name_or_symlink_leads_a_write_outside(host, place, pages, name):
    (pages / "link").symlink_to(place.root)
    (pages / "link.md").symlink_to(place.root / "out.md")
    with pytest.raises(ValidationFailed):
        host.call("put", pages=[{"name": name, "body": "x"}])
    assert not (place.root / "out.md").exists()


@pytest.mark.parametrize("locked", ["a.md", "."])
def test_a_read_only_file_or_folder_stops_the_whole_call(host, pages, locked, ordinary_user):
    before = files_of(pages)
    (pages / locked).chmod(0o555)
    with pytest.raises(ReadOnly, match="writable"):
        host.call("put", pages=[{"name": "new/b.md", "body": "x"}, {"name": "a.md", "body": "x"}])
    assert (files_of(pages), (pages / "new").exists(), host.call("history")["total"]) == (before, False, 0)


@pytest.mark.skipif(sys.platform == "win32" or os.geteuid() != 0, reason="needs root")
def test_root_writes_a_read_only_file_keeps_its_mode_and_is_told(host, pages):
    (pages / "a.md").chmod(0o444)
    assert "read-only" in host.call("put", pages=[{"name": "a.md", "body": "x"}])["warnings"][0]
    assert (files_of(pages), (pages / "a.md").stat().st_mode & 0o777) == ({"a.md": b"x"}, 0o444)


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
@pytest.mark.slow
def test_a_disk_that_takes_no_more_costs_nothing_and_the_call_can_be_repeated(place, pages):
    import resource

    before, wanted = files_of(pages), [{"name": "b.md", "body": "x"}, {"name": "a.md", "body": "y" * 500_000}]
    with place.serve() as server:
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (200_000, resource.RLIM_INFINITY))
        with pytest.raises(KernelError, match="disk space") as refusal:
            server.call("put", pages=wanted)
        assert (refusal.value.code, refusal.value.retryable, files_of(pages)) == (
            "STORAGE_ERROR",
            True,
            before,
        )
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        assert server.call("put", pages=wanted) == {"results": ["ok", "ok"]}


def test_an_editors_save_during_a_call_is_not_overwritten(host, pages):
    def work(_):
        with transaction(pages) as files:
            files.write("a.md", b"ours")
            (pages / "a.md").write_text("the editor's")

    with pytest.raises(Conflict):
        host.run(work, tier="write")
    assert (files_of(pages), host.call("history")["total"]) == ({"a.md": b"the editor's"}, 0)


def test_a_failed_block_writes_nothing_and_a_dry_run_shows_its_diff(host, pages):
    def work(_):
        with suppress(Conflict), transaction(pages) as files:
            files.write("b.md", b"new")
            files.create("a.md", b"again")
        with transaction(pages) as files:
            files.write("a.md", files.read("a.md").replace(b"title: A", b"title: B"))
            diff = files.diff()
            files.discard()
        return diff

    before = files_of(pages)
    assert "-title: A\n+title: B\n" in host.run(work, tier="write")
    assert files_of(pages) == before


def test_a_held_lock_is_busy_and_adds_no_file(pages):
    def attempt():
        with folder_lock(pages, 0.05):
            return [path.name for path in pages.iterdir()]

    with ThreadPoolExecutor(1) as pool, ExitStack() as held:
        held.enter_context(folder_lock(pages))
        assert isinstance(pool.submit(attempt).exception(), Busy)
        held.close()
        assert pool.submit(attempt).result() == ["a.md"]


DIES = """
import os, pathlib
from kernel import hookimpl, tool
from kernel.kit.writes import transaction

@tool(tier="write", destructive=False, idempotent=False)
def dies(_, step: str):
    "Dies at the third of five files."
    owner, turns = os if step == "fsync" else pathlib.Path, iter(range(5))
    real = getattr(owner, step)
    setattr(owner, step, lambda *args: os._exit(9) if next(turns) == 2 else real(*args))
    with transaction(pathlib.Path("pages")) as files:
        for number in range(5):
            files.create(f"{number}.md", b"x")

@hookimpl
def kernel_tools():
    return [dies]
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("step", "then"),
    [("fsync", ["call", "set_fields", "--name", "a.md", "--title", "B"]), ("replace", ["undo"])],
)
def test_the_next_write_clears_every_draft_of_a_killed_one(place, pages, step, then):
    install(place.site, "dies", DIES)
    assert place.cli("call", "--packs", "dies", "dies", "--step", step).returncode == 9
    assert list(pages.glob(".kernel-*.tmp"))
    place.json(*then)
    assert list(files_of(pages)) == ["a.md"]


@pytest.mark.parametrize("step", [("delete", "link.md"), ("move", "link.md", "b.md")])
def test_removing_or_renaming_a_symlink_never_takes_the_file_behind_it(host, pages, step):
    (pages / "link.md").symlink_to("a.md")

    def change(_):
        with transaction(pages) as files:
            getattr(files, step[0])(*step[1:])

    with pytest.raises(Conflict, match="symlink"):
        host.run(change, tier="write")
    assert sorted(files_of(pages)) == ["a.md", "link.md"]


@pytest.mark.skipif(sys.platform == "win32", reason="there the lock is a file, and is polled")
def test_many_tries_at_a_lock_of_another_process_leave_one_waiter(tmp_path):
    import fcntl

    before = set(threading.enumerate())
    fcntl.flock(holder := os.open(tmp_path, os.O_RDONLY), fcntl.LOCK_EX)
    for _ in range(20):
        with pytest.raises(Busy), folder_lock(tmp_path, 0.001):
            pass
    assert [each.name for each in set(threading.enumerate()) - before].count("lock") == 1
    threading.Timer(0.05, os.close, [holder]).start()
    with folder_lock(tmp_path, 60):
        assert is_locked(tmp_path)
    with folder_lock(tmp_path, 60):  # no waiter has kept it
        pass
