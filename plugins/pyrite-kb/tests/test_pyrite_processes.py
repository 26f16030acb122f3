"""Several real servers on one folder, kills, and faults of the disk."""

import difflib
import random
import shutil
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import pytest
from pyrite_support import DATA, found, ids, needs_data, refused, snapshot

from kernel import KernelError
from kernel.kit.frontmatter import Document

SERVERS = 8
MAIN = {"kb_name": "main"}


def attempt(server, tool, **arguments):
    try:
        return server.call(tool, **MAIN, **arguments)
    except KernelError as error:
        return error.code


@pytest.mark.slow
def test_eight_racing_servers_lose_no_edit_and_share_no_claim_or_id(project, tmp_path):
    project.note("shared")
    for n in range(24):
        project.note(f"job{n}", type="task", status="open")
    start = threading.Barrier(SERVERS)

    def race(number):
        # Half of them share one new index, and the others have a home each.
        with project.serve(home=tmp_path / f"home{number % 2 and number}") as server:
            start.wait(120)
            assert server.call("kb_list")["knowledge_bases"][0]["entry_count"] >= 25
            start.wait(120)
            claims = [
                attempt(server, "task_claim", task_id=f"job{n}", assignee=f"a{number}") for n in range(6)
            ]
            creates = [
                attempt(server, "kb_create", entry_type=f"t{number}" if n % 2 else "note", title=f"New {n}")
                for n in range(4)
            ]
            for n in range(6):
                server.call("kb_update", **MAIN, entry_id="shared", **{f"key_{number}_{n}": n})
                server.call("kb_edit", **MAIN, entry_id="shared", action="append", text=f"line{number}x{n}")
            while (reply := server.call("task_next", **MAIN, assignee=f"a{number}"))["claimed"]:
                claims.append(reply)
            start.wait(120)
            assert all(found(server, f"line{other}x5") == ["shared"] for other in range(SERVERS))
            return claims, creates

    with ThreadPoolExecutor(SERVERS) as pool:
        claims, creates = (
            [each for part in parts for each in part]
            for parts in zip(*pool.map(race, range(SERVERS)), strict=True)
        )
    won = [each for each in claims if each != "CONFLICT"]
    assert sorted(each["task_id"] for each in won) == sorted(f"job{n}" for n in range(24))
    assert all(f"assignee: {each['assignee']}\n" in project.text(f"{each['task_id']}.md") for each in won)
    assert sorted(each["entry_id"] for each in creates if each != "ENTRY_EXISTS") == [
        f"new-{n}" for n in range(4)
    ]
    shared = Document.parse(project.text("shared.md").encode())
    assert len(shared.fields) - 2 == len(shared.body.split()) == SERVERS * 6


@pytest.mark.slow
def test_servers_in_separate_worktrees_never_take_the_same_task(project, tmp_path):
    for n in range(15):
        project.note(f"job{n}", type="task")
    project.commit()
    roots = [project.root, tmp_path / "second", tmp_path / "third"]
    for root in roots[1:]:
        project.git("worktree", "add", "-q", root)

    def drain(server):
        return list(iter(lambda: server.call("task_next", **MAIN, assignee="agent").get("task_id"), None))

    with ExitStack() as stack, ThreadPoolExecutor(3) as pool:
        servers = [stack.enter_context(project.serve(root=root)) for root in roots]
        list(pool.map(lambda server: server.call("kb_list"), servers))
        taken = [each for part in pool.map(drain, servers) for each in part]
    assert sorted(taken) == sorted(f"job{n}" for n in range(15))


@pytest.mark.slow
def test_after_a_kill_the_file_is_the_old_or_the_new_and_the_next_start_agrees(project):
    def body(n):
        return f"mark{n}x " * 20_000 + "end"

    project.note("a", body(100), n=100)
    chance, acknowledged = random.Random(1), 100
    for round_number in range(6):
        with project.serve() as server:
            document = Document.parse((project.kb / "a.md").read_bytes())
            n = document.fields["n"]
            assert n in (acknowledged, acknowledged + 1) and document.body == body(n)
            assert (found(server, f"mark{n}x"), found(server, f"mark{n - 1}x")) == (["a"], [])
            assert server.call("kb_list_entries", fields=["n"])["entries"] == [
                {"id": "a", "kb_name": "main", "n": n}
            ]
            killer = None
            with suppress(OSError):
                while round_number < 5:
                    server.call("kb_update", **MAIN, entry_id="a", n=n + 1, body=body(n + 1))
                    acknowledged = n = n + 1
                    if not killer:
                        killer = threading.Timer(chance.uniform(0.01, 0.15), server.process.kill)
                        killer.start()
                    if n % 3 == 0:
                        found(server, "end")
    assert acknowledged >= 105


@pytest.mark.slow
@needs_data
def test_a_one_field_update_of_every_real_entry_is_a_one_line_diff(project):
    shutil.copytree(DATA / "kbs", project.root, dirs_exist_ok=True, copy_function=shutil.copyfile)
    for folder in (project.root, *filter(lambda path: path.is_dir(), project.root.rglob("*"))):
        folder.chmod(0o755)
    before = snapshot(project.root)
    with project.host() as host:
        pages = [
            host.call("kb_list_entries", fields=["importance"], limit=200, offset=n)
            for n in range(0, 1000, 200)
        ]
        entries = [entry for page in pages for entry in page["entries"]]
        for entry in entries:
            host.call(
                "kb_update",
                entry_id=entry["id"],
                kb_name=entry["kb_name"],
                importance=entry["importance"] % 10 + 1,
            )
    changed = {path: data for path, data in snapshot(project.root).items() if data != before[path]}
    assert len(changed) == len(entries) > 850
    for path, data in changed.items():
        diff = list(
            difflib.diff_bytes(
                difflib.unified_diff, before[path].splitlines(True), data.splitlines(True), n=0
            )
        )[3:]
        assert len(diff) <= 2 and all(line[1:].startswith(b"importance: ") for line in diff), path


def index_files(project):
    return [path for path in next(project.home.rglob("indexes")).rglob("*") if path.is_file()]


def overwrite(files, garbage):
    for file in files:
        with suppress(FileNotFoundError):
            file.write_bytes(garbage(file))


@pytest.mark.slow
def test_a_running_server_recovers_from_any_damage_to_its_index(project):
    noise = random.Random(2).randbytes
    damages = [
        lambda files: shutil.rmtree(project.home, ignore_errors=True),
        lambda files: [file.unlink(missing_ok=True) for file in files if file.name == "catalog.db"],
        lambda files: [file.unlink(missing_ok=True) for file in files if file.parent.name == "text"],
        lambda files: overwrite(files, lambda file: b""),
        lambda files: overwrite(files, lambda file: b"garbage"),
        lambda files: overwrite(files, lambda file: noise(file.stat().st_size)),
        lambda files: overwrite(
            [each for each in files if each.suffix in (".idx", ".term")], lambda file: b"x"
        ),
    ]
    with project.serve() as server:
        for n, damage in enumerate(damages):
            server.call("kb_create", **MAIN, entry_type="note", title=f"Wombat {n}")
            assert len(found(server, "wombat")) == n + 1
            damage(index_files(project))
            assert len(found(server, "wombat")) == server.call("kb_list_entries")["total"] == n + 1
        assert "Traceback" not in server.stderr
    overwrite(index_files(project), lambda file: b"garbage" * 1000)
    with project.host() as host:
        assert len(found(host, "wombat")) == len(damages)


def test_a_vanished_or_read_only_folder_is_named_and_comes_back_by_itself(project, tmp_path, ordinary_user):
    project.note("a", "wombat")
    with project.host(kbs=[project.kb]) as host:
        assert found(host, "wombat") == ["a"]
        project.kb.rename(tmp_path / "away")
        with refused("STORAGE_ERROR", "is missing"):
            host.call("kb_list_entries")
        with refused("STORAGE_ERROR", "is missing"):
            host.call("kb_create", **MAIN, entry_type="note", title="B")
        assert not project.kb.exists()
        (tmp_path / "away").rename(project.kb)
        project.kb.chmod(0o555)
        with refused("READ_ONLY"):
            host.call("kb_update", **MAIN, entry_id="a", status="x")
        project.kb.chmod(0o755)
        assert (
            found(host, "wombat") == ["a"]
            and host.call("kb_update", **MAIN, entry_id="a", status="x")["changed"]
        )


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="it needs prlimit")
def test_a_disk_that_takes_no_more_is_a_clear_error_and_loses_nothing(project):
    import resource

    project.note("a", "old")
    with project.serve() as server:
        server.call("kb_update", **MAIN, entry_id="a", n=1)
        before = snapshot(project.kb)
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (2000, resource.RLIM_INFINITY))
        with refused("STORAGE_ERROR", "disk space"):
            server.call("kb_update", **MAIN, entry_id="a", body="new " * 1000)
        assert snapshot(project.kb) == before
        project.note("b", "wombat")
        with refused("STORAGE_ERROR", "disk space"):
            found(server, "wombat")
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        assert (found(server, "old"), found(server, "wombat")) == (["a"], ["b"])


@pytest.mark.slow
def test_a_checkout_that_swaps_a_thousand_files_under_running_calls_does_no_harm(project):
    for n in range(1000):
        project.note(f"old{n}", "walrus", folder=f"f{n % 7}")
    project.commit()
    project.git("checkout", "-qb", "other")
    for n in range(1000):
        (project.kb / f"f{n % 7}" / f"old{n}.md").unlink()
        project.note(f"new{n}", "narwal", folder=f"g{n % 5}")
    project.commit()
    with project.serve() as server, ThreadPoolExecutor(1) as pool:
        assert len(found(server, "narwal")) == 20
        swaps = pool.submit(
            lambda: [project.git("checkout", "-q", name) for name in ("main", "other", "main")]
        )
        while not swaps.done():
            found(server, "walrus OR narwal")
            ids(server.call("kb_list_entries", limit=5))
        swaps.result()
        time.sleep(2)
        totals = [
            server.call("kb_search", query=word, mode="keyword")["total"] for word in ("walrus", "narwal")
        ]
        assert totals == [1000, 0] and "skipped" not in server.call("kb_list")
