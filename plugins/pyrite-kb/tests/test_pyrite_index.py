"""However an index came about, by helpers, as a copy or change by change, it answers like a new one."""

import os
import random
import shutil
import sqlite3
import sys
import threading
from contextlib import closing

import psutil
import pytest
from pyrite_support import Project, found

from kernel.errors import Cancelled
from kernel.kit.caches import Damaged
from kernel_pyrite.index import synchronizer
from kernel_pyrite.index.building import workers
from kernel_pyrite.index.building.rows import TABLES
from kernel_pyrite.search import service
from kernel_pyrite.search.keyword import Filters
from kernel_support import plugin

MAIN = {"kb_name": "main"}
WORDS = [
    f"{start}{end}"
    for start in ("ka", "lo", "mi", "ne", "su", "tra")
    for end in ("bor", "ding", "vel", "xes")
]


def fill(project, count, seed=0):
    chance = random.Random(seed)
    for n in range(count):
        words = chance.choices(
            WORDS, [1 / rank for rank in range(1, len(WORDS) + 1)], k=chance.randint(5, 200)
        )
        body = f"# Part {n}\n\n{' '.join(words)} [[note{chance.randrange(count)}]] `src/file{n % 7}.py`"
        stated = {"created_at": "2024-01-02"} if n % 3 else {}
        project.note(
            f"note{n}", body, title=" ".join(chance.choices(WORDS, k=3)), tags=f"[t{n % 5}]", **stated
        )


def catalogs(home):
    return sorted(home.rglob("g-*/catalog.db"), key=lambda path: path.parent.parent.stat().st_ctime_ns)


def rows(catalog):
    """All that the catalog says of the files, but for signatures, which depend on when each was read."""
    with closing(sqlite3.connect(catalog)) as connection:
        return {
            table: sorted(connection.execute(f"SELECT {columns} FROM {table}"), key=repr)
            for table, (identity, others) in TABLES.items()
            if (columns := ", ".join(name for name in (*identity, *others) if name != "signature"))
        }


def rows_of_a_new_index(project, tmp_path):
    home = tmp_path / f"new{random.random()}"
    with project.host(home=home) as host:
        host.call("kb_list")
    return rows(*catalogs(home))


@pytest.fixture
def helpers(monkeypatch):
    """Two helping processes for a few files. The server waits for their first result, and then the list has it."""
    monkeypatch.setattr(workers, "FILES_A_HELPER", 10)
    monkeypatch.setattr(workers, "_BATCH_BYTES", 5000)
    monkeypatch.setattr(workers, "_cores", lambda: 3)
    sent, has_begun, send, read = [], threading.Event(), workers.send, workers.read

    def sending(batch, pipe):
        send(batch, pipe)
        sent.append(batch)
        has_begun.set()

    monkeypatch.setattr(workers, "send", sending)
    monkeypatch.setattr(workers, "read", lambda *given: has_begun.wait(120) and read(*given))
    return sent


def test_a_first_index_made_with_helpers_is_the_same(project, tmp_path, request):
    fill(project, 160)
    project.write("broken.md", "---\ntitle: [\n---\n")
    project.write("twin.md", "---\nid: note1\n---\nThe same id in another batch.\n")
    alone = rows_of_a_new_index(project, tmp_path)
    sent = request.getfixturevalue("helpers")
    with project.host() as host:
        assert host.call("kb_search", query="*", mode="keyword")["total"] == 161
    assert sent
    assert rows(*catalogs(project.home)) == alone


@pytest.mark.skipif(sys.platform == "win32", reason="the stand-in for Python is a shell script")
@pytest.mark.parametrize("script", ["exit 1", "printf '\\200\\004N.'; head -c 1 >/dev/null", None])
def test_a_helper_that_fails_costs_no_entry(project, tmp_path, monkeypatch, script):
    fill(project, 160)
    monkeypatch.setattr(workers, "FILES_A_HELPER", 10)
    monkeypatch.setattr(workers, "_cores", lambda: 2)
    monkeypatch.setattr(sys, "executable", str(program := tmp_path / "python"))
    if script:
        program.write_text(f"#!/bin/sh\n{script}\n")
        program.chmod(0o755)
    with project.host() as host:
        assert host.call("kb_search", query="*", mode="keyword")["total"] == 160


def test_edits_and_new_times_leave_the_rows_of_a_new_index(project, tmp_path):
    fill(project, 30)
    project.write("empty.md", "")
    with project.host() as host:
        host.call("kb_update", **MAIN, entry_id="note1", tags=["other"], title="Renamed", rank=3)
        host.call("kb_update", **MAIN, entry_id="note2", body="No heading, and [[note3]].", allow_shrink=True)
        host.call("kb_create", **MAIN, entry_type="note", title="Added", links=["note4"], body="See a/b.py.")
        host.call("kb_update", **MAIN, entry_id="added", unset=["tags"], aliases=["Second name"])
        project.write("note5.md", "---\ntitle: [\n---\n")
        project.write("a.md", "---\nid: note6\n---\n")
        for name in ("note7.md", "note9.md", "note6.md", "empty.md"):
            os.utime(project.kb / name, (10**9, 10**9))
        assert host.call("kb_index_sync", **MAIN)["updated"] == 1
        assert host.call("kb_get", entry_id="note9")["entry"]["created_at"].startswith("2001-")
        assert host.call("kb_get", entry_id="note7")["entry"]["created_at"] == "2024-01-02"
    assert rows(*catalogs(project.home)) == rows_of_a_new_index(project, tmp_path)


@pytest.fixture
def clone(project, tmp_path):
    fill(project, 220)
    with project.host() as host:
        host.call("kb_create", **MAIN, entry_type="note", title="Still pending")
    clone = Project(tmp_path, "clone")
    shutil.copytree(project.kb, clone.kb, dirs_exist_ok=True, copy_function=shutil.copy)
    return clone


@pytest.mark.parametrize(
    "change",
    [
        {"summary": "Plain, in `src/a.py`."},
        {"summary": "See [[note1]]."},
        {"references": ["note2"]},
        {"unset": ["references"]},
        {"metadata": {"review": {"by": "[[note2]]"}}},
        {"unset": ["review"]},
        {"metadata": {"review": {"state": 1}, "Review.By": True, "a\0b": "c", "Links": "x"}},
        {"metadata": {"rank": True}, "importance": 3, "lifecycle": "archived", "title": "Other"},
        {"metadata": {f"field{number}": number for number in range(600)}},
        {"body": "# Other\n\n[[note1]]"},
    ],
    ids=lambda change: ascii(change)[:60],
)
@pytest.mark.parametrize("is_edited_outside", [False, True])
def test_the_rows_that_an_update_leaves_alone_are_those_of_a_new_index(
    project, tmp_path, change, is_edited_outside
):
    fill(project, 3)
    stated = {"references": "[note0]", "review": "{by: '[[note1]]'}", "links": "[note2]", "rank": 1}
    project.note("hub", "# Hub\n\n[[note0]]", **stated)
    with project.host() as host:
        host.call("kb_list")
        if is_edited_outside:
            project.note("hub", "## Edited\n\n[[note2]]", **stated)
        assert host.call("kb_update", **MAIN, entry_id="hub", **change)["changed"]
        assert rows(*catalogs(project.home)) == rows_of_a_new_index(project, tmp_path)


def test_a_clone_copies_the_index_and_reads_only_what_differs(project, clone, tmp_path, monkeypatch):
    clone.note("note0", "Changed in the clone: zebra.")
    clone.note("extra", "zebra")
    (clone.kb / "note1.md").unlink()
    with monkeypatch.context() as patch:
        patch.delattr(workers, "read_all")
        with clone.host() as host:
            assert sorted(found(host, "zebra")) == ["extra", "note0"]
            assert found(host, "pending") == ["still-pending"]
            assert host.call("kb_search", query="*", mode="keyword")["total"] == 221
    copied = next(each for each in catalogs(project.home) if "zebra" in str(rows(each)["text"]))
    assert rows(copied) == rows_of_a_new_index(clone, tmp_path)
    with project.host() as host:
        assert found(host, "zebra") == []


@pytest.mark.parametrize("damaged", ["catalog.db", "text/meta.json", "text/*.idx"])
def test_a_clone_does_without_a_damaged_index(project, clone, damaged):
    for file in catalogs(project.home)[0].parent.glob(damaged):
        file.write_bytes(file.read_bytes()[:50])
    with clone.host() as host:
        assert found(host, "pending") == ["still-pending"]
        assert host.call("kb_search", query="*", mode="keyword")["total"] == 221


def test_a_clone_that_is_read_in_another_language_gets_an_index_of_its_own(project, clone):
    clone.write("kb.yaml", "name: main\nlanguage: german\n")
    with clone.host() as host:
        assert found(host, "kaborungen")  # which only German takes for a form of kabor


def test_recent_changes_rank_as_they_will_once_they_are_on_disk(project):
    fill(project, 400)
    chance = random.Random(1)
    queries = [
        *WORDS[::5],
        "kabor tradin*",
        "sudding",
        '"kabor kading"',
        "loxes NOT mivel",
        "newword kabor",
        "*",
    ]
    queries += [" ".join(chance.sample(WORDS, 2)) for _ in range(6)]

    def results(library):
        catalog = library.read().catalog
        assert (len(catalog.searching(list)) == 2) == is_recent
        found = [service.search(catalog, query, Filters(["main"]), 500) for query in queries]
        return [(each.total, each.complete, {hit.entry.id: hit.score for hit in each.hits}) for each in found]

    with project.host() as host:
        host.call("kb_delete", **MAIN, entry_id="note3")
        for n, length in enumerate((3, 40, 900, 60)):
            body = " ".join(chance.choices(WORDS, k=length))
            host.call("kb_create", **MAIN, entry_type="note", title=f"{WORDS[n]} {n}", body=body)
            host.call("kb_update", **MAIN, entry_id="note1", body=f"{body} only{n}", allow_shrink=True)
            assert [found(host, f"only{each}") for each in range(n + 1)] == [[]] * n + [["note1"]]
        is_recent = True
        before = host.run(results)
        host.call("kb_index_sync", **MAIN)
        is_recent = False
        after = host.run(results)
    for query, (*counts, scores), (*later_counts, later) in zip(queries, before, after, strict=True):
        assert counts == later_counts, query
        assert scores == pytest.approx(later, rel=0.06, abs=0.02), query


def test_a_read_does_not_wait_for_a_write_that_is_under_way(project):
    fill(project, 30)
    is_staged, may_end = threading.Event(), threading.Event()

    def pyrite_before_save():
        os.utime(project.kb, ns=(5, 5))  # as the writer's draft will
        is_staged.set()
        may_end.wait(60)

    with project.host(plugins={"slow": plugin(pyrite_before_save=pyrite_before_save)}) as host:
        new = {"entry_type": "note", "title": "Slow"}
        writer = threading.Thread(target=host.call, args=["kb_create"], kwargs=MAIN | new)
        writer.start()
        try:
            assert is_staged.wait(60)
            assert (
                host.run(lambda library: library._index._lacks_a_write(library._index.kbs["main"])) is False
            )
            assert found(host, "slow") == []
        finally:
            may_end.set()
            writer.join()
        assert found(host, "slow") == ["slow"]


def test_an_idle_server_does_not_index_by_the_settings_that_it_last_saw(project):
    project.note("old", "Die Wohnungen.")
    with project.host() as idle, project.host() as busy:
        assert found(idle, "wohnungen") == found(busy, "wohnungen") == ["old"]
        stale = idle.run(lambda library: library._index._generation)
        project.write("kb.yaml", "name: main\nlanguage: german\nvault: true\n")
        busy.run(lambda library: library._index.refresh())
        stale.flush()  # as its threads do between calls
        assert found(busy, '"die wohnung"') == ["old"]
        project.note("new", "A #garden.")
        stale.sync("main")
        stale.sync_files("main", ["new.md"])
        assert busy.call("kb_get", entry_id="new")["entry"]["tags"] == ["garden"]


@pytest.mark.skipif(sys.platform == "win32", reason="the stand-in for Python is a shell script")
def test_a_helper_that_hangs_costs_no_entry(project, tmp_path, monkeypatch, helpers):
    fill(project, 160)
    (program := tmp_path / "python").write_text("#!/bin/sh\nprintf '\\200\\004N.'; exec sleep 3600\n")
    program.chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(program))
    monkeypatch.setattr(workers, "_TIMEOUT_SECONDS", 0.2)
    with project.host() as host:
        assert host.call("kb_search", query="*", mode="keyword")["total"] == 160


def test_a_long_new_entry_among_short_ones_keeps_the_index_in_memory_small(project):
    for n in range(40):
        project.note(f"n{n}")
    with project.host() as host:
        host.call("kb_create", **MAIN, entry_type="note", title="Long", body="a b c d " * 10_000)
        assert found(host, "b") == ["long"]
        _, in_memory = host.run(lambda library: library.read().catalog.searching(list))
        assert in_memory.searcher.num_docs < 3000


def test_an_index_that_is_removed_just_before_a_write_counts_as_damaged(host):
    host.call("kb_list")
    generation = host.run(lambda library: library._index._generation)
    generation.discard()
    with pytest.raises(Damaged), generation.writing("main"):
        pass


def test_a_first_index_that_is_cancelled_leaves_no_helper_and_no_half(project, monkeypatch, helpers):
    fill(project, 160)

    def cancel(*_):
        raise Cancelled("The call was cancelled.")

    before = psutil.Process().children()
    with monkeypatch.context() as patch, project.host() as host:
        patch.setattr(synchronizer, "_progress", cancel)
        with pytest.raises(Cancelled):
            host.call("kb_list")
    assert helpers and set(psutil.Process().children()) <= set(before)
    with project.host() as host:
        assert host.call("kb_search", query="*", mode="keyword")["total"] == 160


@pytest.mark.parametrize(
    ("language", "written", "query"),
    [
        ("english", "Running", "runs"),
        ("english", "parse header", "parseHeader"),
        ("english", "parseHeader", "header"),
        ("english", "“Café”", "cafe"),
        ("english", "C++", "c++"),
        ("english", "東京都の天気", "東京"),
        ("english", "Книгами", "книга"),
        ("german", "Häusern", "Haus"),
        ("french", "réservée", "reservee"),
    ],
)
def test_a_recent_change_is_found_by_any_form_of_a_word_beside_older_matches(
    project, language, written, query
):
    fill(project, 40)
    project.write("kb.yaml", f"name: main\nlanguage: {language}\n")
    project.note("older", written)
    with project.host() as host:
        host.call("kb_create", **MAIN, entry_type="note", title="Newer", body=written)
        assert found(host, "kabor")
        assert len(host.run(lambda library: library.read().catalog.searching(list, ["kabor"]))) == 1
        assert sorted(found(host, query)) == ["newer", "older"]
        host.call("kb_update", **MAIN, entry_id="newer", body="Something else.")
        assert found(host, query) == ["older"]
        assert found(host, "somethng") == ["newer"]
