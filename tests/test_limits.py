"""Input far past a limit is refused or named by a server whose memory is capped, and the server goes on."""

import json
import os
import re
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from loader_server import Tracker, running, text_result, ticket
from sample_project import FILES, PACKS, TASK, Sample
from web_ui_support import Reader

from kernel import KernelError
from kernel.kit.frontmatter import Document
from kernel_support import CHECKOUT, git, wait_for

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="it caps another process")]
CAP, HUGE = 700 * 2**20, 4 * 2**30
LONG = "a/" * 2_000_000
PAGE = (CHECKOUT / "docs" / "reference" / "errors-and-limits.md").read_text("utf-8")


def cap(process):
    """The cap holds for the git that it starts, too."""
    import resource

    resource.prlimit(process.pid, resource.RLIMIT_DATA, (CAP, CAP))


@contextmanager
def capped(sample):
    with sample.serve("--packs", ",".join(PACKS), "--tier", "admin") as server:
        cap(server.process)
        yield server
        assert server.call("kb_get", entry_id="a")["entry"]["title"] == "A"
        assert "MemoryError" not in server.stderr


def said(server, tool, **arguments):
    try:
        return json.dumps(server.call(tool, **arguments))
    except KernelError as refusal:
        assert refusal.code != "INTERNAL", server.stderr[-3000:]
        return str(refusal)


def in_table(what, number):
    return any(what in row and number in row for row in PAGE.split("\n") if row.startswith("|"))


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with capped(Sample(tmp_path_factory.mktemp("limits")).write(FILES)) as started:
        yield started


@pytest.mark.xdist_group("limits")
@pytest.mark.parametrize(
    ("tool", "arguments", "what", "number"),
    [
        ("project_brief", lambda: {"paths": [LONG]}, "A path", "4,096"),
        ("project_brief", lambda: {"topic": LONG}, "A topic", "200,000"),
        ("search_all", lambda: {"query": LONG}, "search_all", "1,000"),
        ("code_search", lambda: {"query": LONG}, "code_search", "200,000"),
        ("code_search", lambda: {"query": "pay", "path": LONG}, "A path", "4,096"),
        ("code_symbol", lambda: {"name": LONG}, "code_symbol", "200"),
        ("kb_rename", lambda: {"kb_name": "kb", "entry_id": "a", "folder": LONG}, "A path", "4,096"),
        ("kb_list_entries", lambda: {"where": {f"f{n}": 1 for n in range(100_000)}}, "`where`", "20"),
        ("kb_list_entries", lambda: {"where": {"f": [1] * 200_000}}, "`where`", "200"),
        (
            "kb_list_entries",
            lambda: {"where": json.loads('{"not":' * 150 + "1" + "}" * 150)},
            "Nesting",
            "32",
        ),
        ("remember", lambda: {"text": LONG}, "A memory", "4,000"),
        ("remember", lambda: {"text": "So.", "paths": ["a"] * 200_000}, "A memory", "50"),
        ("remember", lambda: {"text": "So.", "paths": ["a::" * 1_000_000 + "!"]}, "A memory", "1,000"),
        ("remember", lambda: {"text": "So.", "kind": LONG}, "`kind`", "50"),
        ("work_claim", lambda: {"assignee": LONG}, "holder", "1,000"),
        ("work_update", lambda: {"id": "b", "action": "log", "text": LONG}, "work_update", "20,000"),
        ("sw_new_adr", lambda: {"title": LONG}, "title", "1,000"),
        ("sw_new_adr", lambda: {"title": "So", "paths": ["a"] * 200_000}, "deciders", "10,000"),
    ],
)
def test_an_argument_is_refused_with_the_number_in_the_table(server, tool, arguments, what, number):
    with pytest.raises(KernelError) as caught:
        server.call(tool, **arguments())
    assert caught.value.code == "VALIDATION_FAILED" and len(str(caught.value)) < 1000
    assert re.search(rf"\b{number.replace(',', ',?')}\b", caught.value.message) and in_table(what, number)


def test_each_huge_file_is_named(tmp_path):
    record = next(name for name in FILES if "/.work/" in name)
    told_by = {
        "kb_qa_validate": [
            TASK,
            "doc/adr/0003-log.md",
            ".beads/issues.jsonl",
            "wiki/Ada.md",
            "wiki/Board.canvas",
        ],
        "work_list": ["backlog/config.yml", ".adr-dir", ".log4brains.yml", record],
        "kb_list": ["wiki/.obsidian/app.json"],
        "project_brief": ["AGENTS.md", ".cursor/rules/py.mdc"],
        "loader_sources": ["sources.yaml"],
    }
    sample = Sample(tmp_path).write(FILES | {".adr-dir": "", ".log4brains.yml": ""})
    for name in (name for names in told_by.values() for name in names):
        os.truncate(sample.root / name, HUGE)  # sparse, so it takes no disk
    with capped(sample) as server:
        for tool, names in told_by.items():
            reply = said(server, tool)
            assert [
                name for name in names if f"{name.rpartition('/')[2]} has {HUGE:,} bytes" not in reply
            ] == []
        assert "AGENTS.md" in said(server, "search_all", query="zeppelin")


def test_small_files_that_would_take_much_memory_or_time_are_named(tmp_path):
    files = {
        ".beads/issues.jsonl": "x\n" * 20_000_000,
        "wiki/.obsidian/daily-notes.json": '{"format": [' + "1," * 7_000_000 + "1]}",
        "wiki/.obsidian/app.json": json.dumps({"userIgnoreFilters": [f"/{n}/" for n in range(50_000)]}),
        "backlog/config.yml": f"statuses: {list(range(50_000))}",
        ".cursor/rules/py.mdc": "---\nglobs: src/+(+(?))x\n---\nNo any.\n",
        "kb/kb.yaml": FILES["kb/kb.yaml"] + f"exclude: ['{'*a' * 40}b']\n",
        f"kb/{'a' * 100}.md": "It would take for ever to match.\n",
    }
    with capped(Sample(tmp_path).write(FILES | files)) as server:
        reply = said(server, "kb_list") + said(server, "kb_qa_validate")
        reply += said(server, "project_brief", paths=[f"src/{'a' * 80}.py"])
    for words, what, number in [
        ("over 200,000 lines", "beads", "200,000"),
        ("the limit is 1,048,576", "Obsidian", "1 MiB"),
        ("over 1,000 excluded", "Obsidian", "1,000"),
        ("over 8 stars", "`exclude`", "8"),
        ("over 100 statuses", "Backlog.md", "100"),
        ("py.mdc are left out", "glob", "10"),
    ]:
        assert words in reply and in_table(what, number), words


def test_a_reply_says_where_reading_stopped(tmp_path):
    paths = [f"src/f{n}.py" for n in range(50_000)]
    files = {f"docs/{n}.md": f"Step {n}. See @{n + 1}.md\n" for n in range(1, 7)}
    files |= {f".claude/rules/{n}/empty.txt": "" for n in range(210)}
    files |= {"AGENTS.md": "See @docs/1.md\n", "kb/many.md": " ".join(paths), "wiki/Board.canvas": "{"}
    sample = Sample(tmp_path).write(FILES | files | {"wiki/.obsidian/app.json": "{"}).commit()
    for number in range(21):
        sample.write({"kb/a.md": f"Draft {number}."})
        git(sample.root, "stash")
    with capped(sample) as server:
        for tool, arguments, *warnings in [
            ("project_brief", {"paths": paths}, "first 1,000 of the 50,000 paths"),
            ("project_brief", {"paths": ["src/pay.py"]}, "docs/5.md is left out", "over 200 folders"),
            ("code_search", {"query": " ".join(paths[:600])}, "first 500 paths"),
            ("kb_get", {"entry_id": "many"}, "first 500 paths"),
            ("kb_search", {"query": "(" * 30 + "pay OR tax"}, "over 20 levels"),
            ("work_list", {}, "latest 20 stashes"),
            ("kb_get", {"entry_id": "ada"}, "Board.canvas", "app.json"),
            ("kb_backlinks", {"entry_id": "ada", "kb_name": "wiki"}, "Board.canvas", "app.json"),
        ]:
            told = str(server.call(tool, **arguments).get("warnings"))
            assert [each for each in warnings if each not in told] == [], (tool, told)
        assert "first 500 paths" in said(server, "kb_qa_validate", kb_name="kb")
        assert "warnings" not in server.call("kb_backlinks", entry_id="a", kb_name="kb")


def test_a_long_list_is_cut_and_the_rest_is_counted(tmp_path):
    part = "---\ntype: task\nstatus: open\nparent: b\ndependencies: [c]\n---\n"
    files = {f"kb/part-{n}.md": part for n in range(60)} | {
        f"src/f{n}.py": "import pay\n" for n in range(130)
    }
    files["kb/long.md"] = "".join(f"## Part {n}\n\n- [ ] Do it. ^b{n}\n\n" for n in range(20_000))
    with capped(Sample(tmp_path).write(FILES | files)) as server:
        reply = server.call("kb_get", entry_id="long", outline=True)
        assert [len(reply["entry"][key]) for key in ("outline", "blocks")] == [300, 300]
        assert "Of 20000 headings and 20000 blocks" in str(reply["warnings"]) and in_table("outline", "300")
        listed = server.call("kb_list_entries", kb_name="kb", entry_type="note", open_items=True)["entries"]
        (entry,) = (each for each in listed if each["id"] == "long")
        assert (len(entry["open_items"]), entry["open_item_count"]) == (100, 20_000)
        for name, key in (("b", "children"), ("c", "dependents")):
            item = server.call("work_list", id=name)["item"]
            assert (len(item[key]), item[f"more_{key}"]) == (50, 10)
        brief = server.call("project_brief", paths=[name for name in files if name.startswith("src/")])
        assert brief["focus"]["not_examined"] == 30
        memory = server.call("remember", text=" ".join(f"src/f{n}.py" for n in range(130)))
        versions = Document.parse(Path(memory["file_path"]).read_bytes()).fields["file_versions"]
        assert in_table("code_moved", f"first {len(versions)} files")
        folder = "/".join(["é" * 50] * 11)
        refusal = said(server, "kb_rename", kb_name="kb", entry_id="long", folder=folder)
        assert "the limit is 1,000" in refusal and in_table("a new file's path", "1,000 bytes")
        hits = server.call("code_search", query="pay", limit=10**9)
        assert (hits["count"], hits["has_more"]) == (50, True) and "at most 50" in str(hits["warnings"])


def add_commits(root, count, last_message):
    """On the new branch `side`, each to one of 250 entries."""
    script = "reset refs/heads/side\nfrom refs/heads/main\n"
    for n in range(count):
        script += f"commit refs/heads/side\ncommitter A <a@example.invalid> {2_000_000_000 + n} +0000\n"
        script += f"data <<END\n{last_message if n == count - 1 else 'Step'}\nEND\n"
        script += f"M 644 inline kb/steps/{n % 250}.md\ndata <<END\n{n}\nEND\n"
    subprocess.run(["git", "fast-import", "--quiet"], cwd=root, input=script.encode(), check=True)


def test_a_reply_says_how_much_of_a_long_history_was_read(tmp_path):
    sample = Sample(tmp_path).write(FILES).commit()
    add_commits(sample.root, 10_100, "Airships\n\n" + "word " * 500_000)
    with capped(sample) as server:
        assert "latest 5,000 unmerged commits" in said(server, "work_list")
        git(sample.root, "switch", "side")
        assert "last 500 commits" in said(server, "project_brief")
        assert "read for 5,000 commits" in said(server, "kb_get", entry_id="a")
        found = server.call("code_search", query="airships", kind="commit")
        assert "10,000" in str(found["warnings"]) and "Airships" in str(found["results"])
        server.call("work_claim", id="b", assignee="ana")
        sample.write({"big.txt": "a\n" * 100_001})
        changes = server.call("work_list", id="b", diff=True)["item"]["changes"]
        end = server.call("work_list", id="b", diff=True, offset=20_000)["item"]["changes"]
    assert (len(changes["commits"]), changes["more_commits"]) == (50, 10_050)
    assert (len(changes["files"]), changes["more_files"]) == (200, 52)
    assert "big.txt\nnew file, not yet added\nThe file is not shown" in end["diff"]


def test_a_diff_of_many_large_files_names_them_and_shows_the_small_ones(tmp_path):
    names = [f"data/{n}.txt" for n in range(190)]
    sample = Sample(tmp_path).write(FILES | dict.fromkeys(names, "")).commit()
    git(sample.root, "switch", "-c", "side")
    sample.write(dict.fromkeys(names, ("a" * 99 + "\n") * 10_000) | {"src/pay.py": "LIMIT = 6\n"})
    with capped(sample) as server:
        server.call("work_claim", id="b", assignee="ana")
        for _ in ("uncommitted", "committed"):
            reply = server.call("work_list", id="b", diff=True, offset=15_000)
            assert "only names those of 1,000,000" in str(reply["warnings"]) and in_table("`diff`", "32 MiB")
            diff = reply["item"]["changes"]["diff"]
            assert "data/99.txt differ" in diff and "+LIMIT = 6" in diff
            git(sample.root, "commit", "-am", "Data", "--allow-empty")


@pytest.mark.parametrize(
    ("config", "what", "number"),
    [
        ({"since": {"query": "a" * 500_000}}, "since.query", "10,000"),
        ({"details": {f"d{n}": {"tool": "get"} for n in range(5000)}}, "details", "10"),
        ({"concurrency": 10**6}, "concurrency", "16"),
    ],
)
def test_a_sources_setting_is_refused_with_the_number_in_the_table(tmp_path, config, what, number):
    sources = FILES["sources.yaml"] + "".join(
        f"{key}: {json.dumps(value)}\n" for key, value in config.items()
    )
    with capped(Sample(tmp_path).write(FILES | {"sources.yaml": sources})) as server:
        reply = said(server, "loader_sources")
    assert re.search(rf"{what}.*\b{number}\b", reply) and len(reply) < 2000 and in_table(what, number)


def test_the_pages_say_what_they_leave_out(tmp_path):
    memory = FILES["kb/memories/floats.md"].replace("id: floats\n", "")
    files = {f"kb/memories/m{n}.md": memory for n in range(210)}
    files["kb/code.md"] = "".join(f"```python\n{'x = 1;' * count}\n```\n" for count in (3000, 4000))
    files["kb/deep.md"] = "<div>" * 200_000
    files["kb/long.md"] = "Word. " * 100_000 + "End."
    with Sample(tmp_path).write(FILES | files).http("--ui", "--packs", ",".join([*PACKS, "web-ui"])) as team:
        cap(team.process)
        address = wait_for(lambda: re.search(r"pages are at (\S+)\n", team.log.read_text()))[1]
        (reader := Reader(address)).get(address)
        assert "Only the latest 200 memories" in reader.get("/ui").words()
        blocks = reader.get("/ui/entry?kb=kb&id=code").select("main pre")
        assert [bool(each.select("span")) for each in blocks] == [True, False]
        assert "shown as plain text" in reader.get("/ui/entry?kb=kb&id=deep").words()
        editor = reader.get("/ui/edit?kb=kb&id=long")
        assert "Preview of the start" in editor.words() and editor.words("textarea").endswith("End.")
        assert editor.words("#preview").count("Word.") == 10_000
        assert reader.send(editor, "#editor", {"body": "a" * 5 * 2**20}).status == 413
        assert "MemoryError" not in team.log.read_text()


def test_a_long_decision_record_is_read_to_its_end(tmp_path):
    filler = "Some words <!-- on it.\n\n" * 20_000
    text = f"# Long\n\n## Context\n\n{filler}## Status\n\nRejected\n\n## Decision\n\nNo zeppelins in `src/pay.py`.\n\n"
    files = {"doc/adr/0004-long.md": f"{text}## Links\n\n{filler}- Amends [Log](0003-log.md)\n"}
    with capped(Sample(tmp_path).write(FILES | files)) as server:
        entry = server.call("kb_get", entry_id="0004-long")["entry"]
        assert entry["status"] == "rejected" and "amends" in json.dumps(entry)


def test_long_lines_and_runs_of_one_mark_are_read(tmp_path):
    """Each once took time by the square of its length, which the server's time-out would show."""
    gap, many = " " * 400_000, 30_000
    files = {
        "kb/b.md": FILES["kb/b.md"] + "## Criteria\n- [ ] It\n" * many,
        "kb/odd.md": f"---\npaths: a{'::a' * 150_000}!\n---\n" + "%% <!-- a --> %%\n" * many + "[[a]]",
        "doc/adr/0004-odd.md": "---\nstatus: |\n  accepted\n" + "  !\n" * 150_000 + "---\n",
        TASK: FILES[TASK].replace("reporter: @pat", f"reporter: @pat\nlinks:\n  -{gap}a")
        + "\n" * 400_000
        + "End.",
        "backlog/tasks/odd.md": f"---\nid: {'1' * 400_000}x\ndependencies: [9]\n---\n",
        ".cursor/rules/py.mdc": f"---\ndescription: a{gap}b\nglobs: **/*.py\n---\nNo any.\n",
        "ARCHITECTURE.md": ">" * 150_000 + " Deep.",
    }
    with capped(Sample(tmp_path).write(FILES | files)) as server:
        assert "No any." in said(server, "project_brief", paths=["src/pay.py"])
        assert server.call("work_list", id="b")["item"]["criteria"][0]["text"] == "It works"
        assert server.call("work_update", id="task-1", action="log", text="So.")["updated"]
        assert server.call("kb_get", entry_id="0004-odd")["entry"]["status"] == "accepted"
        assert "ARCHITECTURE.md" in said(server, "get_governance_context")


def test_a_sync_survives_replies_that_would_take_much_memory(tmp_path):
    html = "<p>a <b>b</b></p>" * 500_000
    with running(Tracker()) as tracker:
        loader = {"kind": "mcp", "config": {"url": tracker.url, "retries": 0}}
        source = {"kind": "filesystem", "id": "issues", "path": "./issues", "loader": loader}
        sample = Sample(tmp_path).write(FILES | {"sources.yaml": json.dumps(source)})
        with capped(sample) as server:
            tracker.answer = lambda _: text_result("[" + "{}," * 15_000_000 + "{}]")
            assert "3,000,000 values" in said(server, "loader_sync") and in_table("One reply", "3,000,000")
            tracker.answer = lambda _: text_result(json.dumps({"items": [ticket(1, body=html)]}))
            assert server.call("loader_sync")["added"] == 1
    assert f"50,000 tags, so it is kept as HTML.)\n\n{html}" in (sample.root / "issues/T-1.md").read_text(
        "utf-8"
    )


def test_a_hook_reads_no_more_of_an_endless_event_than_its_limit(tmp_path):
    sample = Sample(tmp_path)
    command = [
        "sh",
        "-c",
        f'ulimit -d {CAP // 1024}; exec "$0" -P -m kernel hook < /dev/zero',
        sys.executable,
    ]
    done = subprocess.run(
        command, cwd=sample.root, env=sample.environment(), capture_output=True, text=True, check=True
    )
    assert (
        done.stdout == "{}\n" and "over 67,108,864 bytes" in done.stderr and in_table("kernel hook", "64 MiB")
    )


def test_a_long_summary_is_kept_with_a_notice_of_its_cut(tmp_path):
    sample = Sample(tmp_path).write(FILES).commit()
    event = {"hook_event_name": "Stop", "cwd": str(sample.root), "last_assistant_message": LONG}
    sample.cli("hook", stdin=json.dumps(event))
    (kept,) = (sample.home / "data").rglob("main.json")
    assert "30,000 of 4,000,000 characters" in kept.read_text("utf-8") and in_table("summary", "30,000")


def test_a_hook_answers_though_its_event_never_ends(tmp_path):
    sample, (never_closed, writer) = Sample(tmp_path), os.pipe()
    command = [sys.executable, "-P", "-m", "kernel", "hook"]
    with os.fdopen(never_closed) as stdin, os.fdopen(writer, "w"):
        done = subprocess.run(
            command, stdin=stdin, cwd=sample.root, env=sample.environment(), capture_output=True, timeout=120
        )
    assert (done.returncode, done.stdout) == (0, b"{}\n")
    assert b"no answer within 6 s" in done.stderr and in_table("kernel hook", "6 s")


def test_a_huge_file_on_a_branch_is_not_loaded(tmp_path):
    sample, side = Sample(tmp_path).write(FILES).commit(), tmp_path / "side"
    git(sample.root, "worktree", "add", "-q", side)
    with sample.open(side) as host:
        host.call("work_claim", id="c", assignee="ana")
    (side / "kb" / "dump.md").write_bytes((b"a" * 99 + b"\n") * 2_500_000)
    git(side, "-c", "core.compression=1", "add", "-A")
    git(side, "commit", "-m", "Dump")
    git(sample.root, "worktree", "remove", "--force", side)
    with capped(sample) as server:
        item = server.call("work_list", id="c", diff=True)["item"]
    assert (item["assignee"], item["branch"]) == ("ana", "side")
    assert "b/kb/dump.md differ" in item["changes"]["diff"]
