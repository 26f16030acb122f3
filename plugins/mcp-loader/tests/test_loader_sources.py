import json
import os
import pty
import subprocess
import sys

import pytest
from loader_server import text_result, ticket, tickets
from loader_support import PACK, counts, warned

SOURCE = """\
# Tâches
kind: filesystem
id: issues
role: intent
path: ./issues
loader:
  kind: mcp
  config:
    url: URL
    maxPages: 1
    limit: 2
    extraArguments:
      team: Crème
"""
SAVED_AS = {
    "bom and crlf": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "code page": lambda text: text.encode("cp1252"),
    "blank lines": lambda text: ("\n\n" + text.replace("\n", "  \n\n")).encode(),
    "letter case": lambda text: text.replace("maxPages", "Max_Pages").replace("path", "PATH").encode(),
    "windows path": lambda text: text.replace("./", ".\\").encode(),
    "quoted number": lambda text: text.replace(": 2", ': "2"').encode(),
}


def test_declaring_the_pack_loads_no_engine():
    code = (
        "import sys, kernel_loader; print(*{'yaml', 'mcp', 'httpx2', 'sqlite3', 'rich'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""


@pytest.mark.parametrize("form", SAVED_AS)
def test_file_reads_the_same_however_it_was_saved(site, tracker, form):
    site.file.write_bytes(SAVED_AS[form](SOURCE.replace("URL", tracker.url)))
    tracker.items = tickets(3)
    assert site.sync()["metadata"]["truncated"]
    assert (tracker.calls, site.ids()) == ([{"team": "Crème", "limit": 2}], {"T-1", "T-2"})


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("  kind: mcp", "\tkind: mcp", "line 7 cannot be read: it is indented with a tab"),
        ("limit: 2", "limit: 1001", "config.limit is wrong"),
        ("limit: 2", "limit: true", "config.limit is wrong"),
        ("maxPages: 1", "maxPages: 0", "config.maxPages is wrong"),
        ("url: URL", "tool: x", "config.url is missing"),
        ("url: URL", "url: npx some-server", "not an http or https address"),
        ("limit: 2", "item: {id: a..b}", "both sides of each dot"),
        ("limit: 2", "arguments: {since: team.after}", "has a value of its own"),
        ("limit: 2", "headers: Authorization Bearer", "config.headers is wrong"),
        ("path: ./issues", "", "needs `path`"),
        ("path: ./issues", "path: sources.yaml", "cannot be written"),
        ("kind: mcp", "kind: github", "its loader is github"),
        (SOURCE, "", "declares no source"),
        (SOURCE, "just words", "has no config"),
        (SOURCE, "- a\n" * 101, "the limit is 100"),
        (SOURCE, "#" * 1_100_000, "the limit is 1,048,576"),
    ],
    ids=lambda text: text[:30],
)
def test_wrong_file_is_refused_with_its_cause(site, tracker, old, new, cause):
    site.file.write_text(SOURCE.replace(old, new).replace("URL", tracker.url), "utf-8")
    assert cause in site.failure().message
    assert tracker.requests == []


def test_misspelt_or_repeated_key_is_named_by_the_sync(site, tracker):
    site.file.write_text(SOURCE.replace("URL", tracker.url) + "    maxPage: 3\n    limit: 5\n", "utf-8")
    report = site.sync()
    assert warned(report, "maxPage is unknown and was ignored. Did you mean maxPages?")
    assert warned(report, "repeats the key 'limit'")


def test_two_sources_cannot_share_an_id_or_a_folder(site):
    site.declare([site.source(), site.source(path="other"), site.source("b", path="issues/")])
    reply = site.call("loader_sources")
    assert [each["id"] for each in reply["sources"]] == ["issues"]
    assert ["already has that id" in reply["problems"][0], "same path" in reply["problems"][1]] == [
        True,
        True,
    ]


def test_call_must_choose_among_several_sources(site):
    site.declare([site.source("a"), site.source("b")])
    assert site.failure().details["choices"] == ["a", "b"]
    assert site.sync(source="B")["source"] == "b"


def test_sources_are_listed_without_calling_their_servers(site, tracker):
    site.mirror(*tickets(2))
    tracker.requests.clear()
    row = {"id": "issues", "path": str(site.folder), "url": tracker.url, "tool": "list_items", "files": 2}
    assert site.call("loader_sources") == {"sources": [row | {"revision": ticket(2)["updatedAt"]}]}
    assert tracker.requests == []


@pytest.mark.slow
def test_command_takes_path_from_the_file_not_the_working_directory(site, tracker, tmp_path):
    tracker.items = tickets(2)
    done = site.cli("loader", "sync", "shop/sources.yaml", cwd=tmp_path)
    assert (counts(json.loads(done.stdout)), done.stderr, site.ids()) == ((2, 0, 0), "", {"T-1", "T-2"})


@pytest.mark.slow
def test_command_syncs_the_rest_of_a_list_and_exits_non_zero(site, tracker):
    site.declare([site.source("bad", extraArguments={"bad": 1}), {"id": "typo"}, site.source()])
    tracker.answer = lambda given: (
        text_result("No", is_error=True) if "bad" in given else {"items": tickets(2)}
    )
    done = site.cli("loader", "sync", site.file, status=1)
    reply = json.loads(done.stdout)
    assert (reply["added"], reply["failed"], site.ids()) == (2, 2, {"T-1", "T-2"})
    assert "list_items failed: No" in done.stderr


@pytest.mark.slow
def test_command_reads_a_manifest_and_speaks_plainly_to_a_terminal(site, tracker):
    site.declare(
        {"name": "Shop", "sources": [{"kind": "filesystem", "id": "code", "path": "src"}, site.source()]}
    )
    (site.root / "PRODUCT.md").write_text(f"---\n{site.file.read_text()}---\n# Shop\n")
    tracker.items = tickets(2)
    screen, terminal = pty.openpty()
    command = [sys.executable, "-m", "kernel", "loader", "sync", "PRODUCT.md"]
    env = os.environ | {"KERNEL_HOME": str(site.home)}
    subprocess.run(command, cwd=site.root, env=env, stdout=terminal, stderr=terminal, check=True)
    os.close(terminal)
    shown = os.read(screen, 10_000).decode()
    os.close(screen)
    assert f"issues: 2 added, 0 updated, 0 unchanged in {site.folder}" in shown
    assert "code was passed over" in shown


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere, file names are always Unicode")
def test_path_that_the_locale_cannot_spell_is_named(site):
    site.configure(path="tâches")
    env = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert "locale" in site.cli("loader", "sources", site.file, env=env, status=1).stderr


@pytest.mark.slow
def test_doctor_passes_a_valid_mirror_and_names_each_fault(site, tracker):
    site.mirror(*tickets(2))
    doctor = ("doctor", "--packs", PACK, "--sources", site.file)
    site.cli(*doctor)
    (site.folder / "T-1.md").write_text("---\nid: [\n---\n")
    sources = [site.source(tool="other", limt=5), site.source("b", headers={"X": "${NOT_SET_ANYWHERE}"})]
    site.declare([*sources, site.source("c", path="sources.yaml/c")])
    problems = json.loads(site.cli(*doctor, status=1).stdout)["problems"]
    causes = ["limt", "T-1.md", "out of date", "NOT_SET_ANYWHERE", "not a writable folder"]
    assert [cause for cause in causes if any(cause in each["problem"] for each in problems)] == causes
    assert all(each["fix"] for each in problems)
