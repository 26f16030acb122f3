"""The project index: it builds itself, follows the files, is shared, and is never half an answer."""

import random
import shutil
import subprocess
import sys
import threading

import pytest
import tree_sitter_python
from notes_support import FEES, LIBRARY, Project, paths, refused

from kernel import Caller, hookimpl
from kernel.testing import open_host
from kernel_notes.api import Language, Links
from kernel_notes.index import refresh
from kernel_notes.source.parts import MOST_LINES, parts_of
from kernel_notes.source.syntax.base import Symbol
from kernel_support import wait_for


def found(host, query, **more):
    reply = host.call("code_search", query=query, **more)
    return [each.get("path") or each["subject"] for each in reply["results"]]


@pytest.fixture
def parsed(monkeypatch):
    """The text of each file that is parsed from now on."""
    texts, real = [], refresh.read_facts
    monkeypatch.setattr(refresh, "read_facts", lambda *given: texts.append(given[1]) or real(*given))
    return texts


def test_at_the_read_tier_it_builds_itself_and_adds_no_file(project):
    project.write(LIBRARY).commit()
    before = project.bytes(".")
    with project.host("read") as host:
        assert found(host, "late fine")[0] == FEES
        assert paths(host.call("get_impact", path=FEES)["dependents"]) == [
            "src/core/loans.ts",
            "src/web/desk.ts",
        ]
    assert project.bytes(".") == before


def test_the_tools_answer_without_stored_notes_as_they_do_with_them(project):
    project.write(LIBRARY | {"ARCHITECTURE.md": "# Rules\n- `src/gone/` holds nothing\n"}).commit()
    calls = [("get_file_note", {"path": FEES}), ("get_impact", {"path": FEES}), ("search", {"query": "fine"})]
    calls += [(name, {}) for name in ("get_index", "get_architecture_context", "get_divergences")]
    calls += [("get_domain", {"domain": "src"}), ("search_by_criticality", {"threshold": 0})]

    def timeless(value):
        if isinstance(value, dict):
            return {
                key: timeless(each)
                for key, each in value.items()
                if key not in ("generatedAt", "graphSource")
            }
        return list(map(timeless, value)) if isinstance(value, list) else value

    with project.host() as host:
        live = [timeless(host.call(tool, **arguments)) for tool, arguments in calls]
        host.call("notes_generate")
        assert live == [timeless(host.call(tool, **arguments)) for tool, arguments in calls]


def test_an_annotation_needs_no_folder_of_notes_and_comes_back_everywhere(project):
    with project.write(LIBRARY).host() as host:
        assert host.call("search", query="zeppelin")["results"] == []
        host.call("notes_annotate", path=FEES, section="invariants", text="Zeppelin days are whole.")
        assert not (project.root / ".ai-notes").exists()
        assert paths(host.call("search", query="zeppelin")["results"]) == [FEES]
        assert [each["id"] for each in host.call("search_all", query="zeppelin")["results"]] == [FEES]
        assert "Zeppelin" in str(host.call("project_brief", paths=[FEES])["impact"])
        host.call("notes_generate")
    assert project.stored(FEES)["invariants"]["inferred"] == ["Zeppelin days are whole."]


def test_it_follows_edits_new_files_commits_and_a_switch_of_branch(project, parsed):
    project.write({"a.py": "def apple(): ...", "b.py": "import a"}).commit("Plant the orchard")
    with project.host() as host:
        assert found(host, "apple") == ["a.py"]
        project.git("checkout", "-b", "work")
        project.write({"a.py": "def melon(): ...", "c.py": "import a"}).commit("Grow something wetter")
        assert (found(host, "apple"), found(host, "melon")) == ([], ["a.py"])
        assert found(host, "wetter", kind="commit") == ["Grow something wetter"]
        assert sorted(paths(host.call("get_impact", path="a.py")["dependents"])) == ["b.py", "c.py"]
        project.git("checkout", "-")
        assert (found(host, "apple"), found(host, "melon")) == (["a.py"], [])
        assert found(host, "wetter", kind="commit") == []
        assert paths(host.call("get_impact", path="a.py")["dependents"]) == ["b.py"]
    assert sorted(parsed) == ["def apple(): ...", "def melon(): ...", "import a"]


def test_imports_are_followed_again_only_after_an_edit_that_can_move_one(project, monkeypatch):
    project.write({"app/run.py": "from shelf import stack", "extra/shelf.py": "def pile(): ...", "a.py": ""})
    made, link = [], refresh.Linked
    monkeypatch.setattr(refresh, "Linked", lambda *given: made.append(given) or link(*given))

    def dependents(host):
        return paths(host.call("get_impact", path="extra/shelf.py")["dependents"])

    with project.host() as host:
        assert dependents(host) == []
        project.append("a.py", "def apple(): ...\n")
        assert found(host, "apple") == ["a.py"] and len(made) == 1
        project.append("extra/shelf.py", "\ndef stack(): ...\n")
        assert dependents(host) == ["app/run.py"]


def test_the_line_shown_holds_the_word_in_any_form(project):
    forms = {
        "dying": "die",
        "skies": "sky",
        "POSSIBILITY": "possible",
        "lateFines": "fine",
        "Crèmes": "creme",
    }
    project.write({"a.txt": "\n".join(["nothing", *forms])})
    with project.host() as host:
        lines = [host.call("code_search", query=word)["results"][0]["line"] for word in forms.values()]
    assert lines == [2, 3, 4, 5, 6]


def test_a_worktree_parses_only_what_differs(project, parsed, tmp_path):
    project.write(LIBRARY).commit()
    project.call("code_search", query="fine")
    project.git("worktree", "add", str(tmp_path / "other"))
    other = Project(tmp_path / "other", project.home).write({FEES: "export const waiver = 1"})
    parsed.clear()
    with other.host() as there, project.host() as here:
        assert (found(there, "waiver"), found(here, "waiver")) == ([FEES], [])
        assert FEES in found(here, "exceeds") and found(there, "exceeds") == []
    assert parsed == ["export const waiver = 1"]


def test_old_versions_of_a_file_are_not_kept_without_end(project):
    with project.host() as host:
        for number in [*range(8), 0]:
            project.write({"a.py": f"def step{number}(): ..."})
            assert found(host, f"step{number}") == ["a.py"]
        with host.run(lambda repos: repos.pick("").index.current()).cache.files.searching() as searcher:
            assert searcher.num_docs <= 5


def test_an_old_version_that_comes_back_beside_a_new_file_is_found(project):
    with project.host() as host:
        for word in ("walrus", "heron", "otter", "badger", "stoat"):
            project.write({"a.md": word})
            assert found(host, word) == ["a.md"]
        project.write({"a.md": "walrus", "b.md": "marten"})
        assert sorted(found(host, "walrus marten")) == ["a.md", "b.md"]


def test_search_all_finds_an_annotation_under_the_files_new_name(project):
    project.write(LIBRARY).commit()
    project.call("notes_annotate", path=FEES, text="Holidays are free.")
    project.git("mv", FEES, "fines.ts")
    project.commit()
    assert [each["id"] for each in project.call("search_all", query="holidays")["results"]] == ["fines.ts"]


def test_an_annotation_outlives_git_init(project):
    project.write(LIBRARY).call("notes_annotate", path=FEES, text="Holidays are free.")
    project.commit()
    assert project.call("get_file_note", path=FEES)["purpose"]["inferred"] == ["Holidays are free."]


def test_exported_notes_carry_annotations_to_a_moved_repository(project, tmp_path):
    project.write(LIBRARY).commit()
    project.call("notes_annotate", path=FEES, text="Holidays are free.")
    moved = Project(project.root.rename(tmp_path / "moved"), project.home)
    assert moved.call("get_file_note", path=FEES)["purpose"]["inferred"] == []
    moved.root.rename(project.root)
    project.call("notes_generate")
    project.root.rename(moved.root)
    assert moved.call("get_file_note", path=FEES)["purpose"]["inferred"] == ["Holidays are free."]
    shutil.rmtree(moved.root / ".ai-notes")
    assert moved.call("get_file_note", path=FEES)["purpose"]["inferred"] == ["Holidays are free."]


def test_a_search_of_stored_notes_finds_what_another_worktree_has_just_written(library, tmp_path):
    library.commit()
    library.git("worktree", "add", str(tmp_path / "other"))
    with library.host() as host:
        assert host.call("search", query="holidays")["results"] == []
        Project(tmp_path / "other", library.home).call("notes_annotate", path=FEES, text="Holidays are free.")
        assert paths(host.call("search", query="holidays")["results"]) == [FEES]


def test_the_systems_list_of_media_types_hides_no_source(project):
    script = (
        "import mimetypes, pathlib, kernel.testing\n"
        "mimetypes.add_type('video/x-nim', '.nim')\n"
        "with kernel.testing.open_host('notes', root=pathlib.Path.cwd()) as host:\n"
        "    print(host.call('code_search', query='walrus')['total'])"
    )
    root = project.write({"a.nim": "proc walrus()"}).root
    assert subprocess.check_output([sys.executable, "-c", script], cwd=root, text=True) == "1\n"


@pytest.mark.parametrize("harm", ["index.db", "files/meta.json", "parts/*.idx", "commits", ""])
def test_a_damaged_index_is_made_again_under_a_running_server(project, harm):
    project.write(LIBRARY).commit("Add the fine")
    with project.host() as host, project.host() as second:
        before = found(host, "fine")
        assert found(second, "fine") == before
        [folder] = {path.parent for path in project.home.rglob("index.db")}
        for path in list(folder.rglob(harm)) if harm else [folder]:
            if path.is_dir():
                shutil.rmtree(path)
            else:  # not cut in place, which would kill a thread of tantivy's that is still opening it
                path.unlink()
                path.touch()
        assert found(host, "fine") == found(second, "fine") == before != []


@pytest.mark.slow
def test_while_it_is_built_calls_are_busy_with_the_progress_and_it_carries_on(project, monkeypatch):
    began, go, real = threading.Event(), threading.Event(), refresh.read_facts
    monkeypatch.setattr(refresh, "read_facts", lambda *given: began.set() or (go.wait(120) and real(*given)))
    monkeypatch.setattr("kernel.builtin.gather.TIMEOUT_SECONDS", 0.6)
    with project.write(LIBRARY).host() as host:
        monkeypatch.setattr("kernel.Call.open_timeout", 1.0)
        # A busy machine takes over a second to get to the first file.
        wait_for(lambda: host.call("search_all", query="fine")["unanswered"] and began.is_set())
        for tool, arguments in (("code_symbol", {"name": "lateFine"}), ("get_impact", {"path": FEES})):
            with refused("BUSY", "Indexing files: 0 of 6"):
                host.call(tool, **arguments)
        for reply in (host.call("project_brief", topic="fine"), host.call("search_all", query="fine")):
            [late] = reply["unanswered"]
            assert (late["pack"], "0 of 6" in late["error"], "code" in reply) == ("notes", True, False)
            assert "Nothing on record" not in str(reply)
        go.set()
        monkeypatch.setattr("kernel.Call.open_timeout", None)
        assert found(host, "exceeds") == [FEES]


def test_dot_files_are_indexed_only_once_git_tracks_them(project):
    project.write({".github/workflows/ci.yml": "run: quokka", "a.py": ""}).commit()
    project.write({".env": "TOKEN=quokka", ".cache/x.txt": "quokka", "new.cfg": "quokka"})
    with project.host() as host:
        assert sorted(found(host, "quokka")) == [".github/workflows/ci.yml", "new.cfg"]


def test_a_file_that_cannot_be_searched_is_named_but_a_binary_is_not(project):
    project.write(
        {"a.py": "x = 1", "big.sql": "x " * 1_100_000, "blob.dat": bytes(range(256)), "logo.png": b"\x89PNG"}
    )
    [warning] = project.call("code_search", query="x")["warnings"]
    assert warning.startswith("Not searched: big.sql.") and "limit" in warning


@pytest.mark.parametrize(
    "encode", [lambda t: t.replace("\n", "\r\n").encode("utf-8-sig"), lambda t: t.encode("utf-16")]
)
def test_a_file_as_windows_saves_it_reads_the_same(project, encode):
    files = {"a.py": "\n\ndef café():\n    return 1\n", "A.MD": "# Top\n\n## Café hours\nLate.\n"}
    clean = project.write(files).call("code_search", query="cafe")
    assert (
        project.write({name: encode(text) for name, text in files.items()}).call("code_search", query="cafe")
        == clean
    )
    assert {each["symbol"] for each in clean["results"]} == {"café", "Café hours"}


def test_a_shallow_clone_gains_its_history_when_it_is_deepened(project, tmp_path):
    for word in ("walrus", "heron", "otter"):
        project.write({f"{word}.py": ""}).commit(f"Feed the {word}")
    project.git("clone", "--depth=2", project.root.as_uri(), str(tmp_path / "clone"))
    clone = Project(tmp_path / "clone", project.home)
    with clone.host() as host:
        reply = host.call("code_search", query="feed", kind="commit")
        assert (reply["total"], "shallow" in reply["warnings"][0]) == (1, True)
        clone.git("fetch", "--unshallow")
        assert len(found(host, "feed", kind="commit")) == 3


def test_a_limited_token_learns_nothing_of_a_hidden_folder(project):
    class Guard:
        @hookimpl
        def kernel_scopes(self):
            return {"kb": "Knowledge bases"}

        @hookimpl
        def kernel_scoped_folders(self, state):
            return {project.root / "vault": False}

    project.write(
        {"pay.py": "def charge(): ...", "app.py": "import pay", "README.md": "Takes a charge from each card."}
    ).commit("Add charge")
    for number in range(3):
        hidden = {
            "vault/plan.md": f"charge pay.py {number}",
            "vault/test_pay.py": f"import pay\npay.charge({number})",
        }
        project.write(hidden | {"vault/x.py": "import pay\ndef charge(): ..."}).append("pay.py", "\n")
        project.commit("Secret charge")
    caller = Caller("guest", "read", {"kb": frozenset()})
    with open_host("notes", "builtin", root=project.root, plugins={"guard": Guard()}, caller=caller) as host:
        replies = [
            *(host.call("project_brief", **each) for each in ({}, {"topic": "charge"}, {"paths": ["."]})),
            *(host.call("code_search", query="charge", kind=kind) for kind in (None, "commit")),
            *(host.call("search_all", query="charge"), host.call("code_symbol", name="charge")),
            *(host.call(tool, path="pay.py") for tool in ("get_impact", "get_file_note")),
        ]
        assert host.call("search", query="vaul")["results"] == []
        assert "code" not in host.call("project_brief", topic="secret")
        with refused("NOT_FOUND", "There is no file"):
            host.call("code_symbol", path="vault/x.py")
    assert [reply for reply in replies if "pay.py" not in str(reply)] == []
    assert [reply for reply in replies if "vault" in str(reply)] == []
    assert [reply for reply in replies[:-1] if "Secret" in str(reply)] == []


def test_a_pack_adds_a_language_and_a_broken_one_costs_only_itself(project):
    class Starlark:
        def __init__(self, query):
            self.query = query

        @hookimpl
        def notes_languages(self):
            return [Language("Starlark", (".bzl",), tree_sitter_python.language, self.query)]

    project.write({"rules.bzl": "def build_all():\n    pass\n\nbuild_all()\n"})
    good = Starlark("(function_definition name: (identifier) @name) @definition.function")
    with open_host("notes", root=project.root, plugins={"good": good, "bad": Starlark("(nonsense")}) as host:
        reply = host.call("code_symbol", name="build_all")
    assert [each["line"] for each in reply["definitions"] + reply["references"]] == [1, 4]
    assert "The languages of bad are not used" in reply["warnings"][0]


def test_a_packs_resolver_links_files_and_runs_again_when_its_manifest_changes(project):
    def resolver(sources):
        folder = sources.text("ROOT")
        return lambda path: Links(
            {f"{folder}/{each.spec}" for each in sources.imports(path)} & {*sources.files}
        )

    class Starlark:
        @hookimpl
        def notes_languages(self):
            query = "(call arguments: (argument_list . (string) @import))"
            return [Language("Starlark", (".bzl",), tree_sitter_python.language, query, resolver=resolver)]

    project.write({"main.bzl": 'load("x.bzl")\n', "a/x.bzl": "A = 1\n", "b/x.bzl": "B = 1\n"})
    with open_host("notes", root=project.root, home=project.home, plugins={"p": Starlark()}) as host:
        for folder in ("a", "b"):
            project.write({"ROOT": folder})
            reached = {name: host.call("get_impact", path=f"{name}/x.bzl")["total"] for name in "ab"}
            assert reached == {"a": 0, "b": 0, folder: 1}


def test_parts_cover_every_line_once():
    chance = random.Random(15)
    for _ in range(300):
        lines = chance.choices(["", "# note", "code"], k=chance.randint(1, 300))
        starts = sorted(chance.choices(range(1, len(lines) + 1), k=chance.randint(0, 12)))
        symbols = [Symbol("s", "function", at, at, chance.randint(at, len(lines))) for at in starts]
        parts = list(parts_of(lines, symbols))
        assert [n for part in parts for n in range(part.start, part.end + 1)] == list(
            range(1, len(lines) + 1)
        )
        assert max(part.end - part.start for part in parts) < MOST_LINES


def test_a_large_knowledge_base_is_left_to_its_own_pack_and_a_search_says_so(project, monkeypatch):
    monkeypatch.setattr(refresh, "_MANY_PAGES", 1)
    project.write({"kb/kb.yaml": "name: team", "kb/a.md": "walrus", "b.md": "walrus"})
    with open_host("notes", "pyrite-kb", "builtin", root=project.root) as host:
        reply = host.call("code_search", query="walrus")
        assert (reply["total"], "search_all" in reply["warnings"][0]) == (1, True)
        assert host.call("search_all", query="walrus")["count"] == 2


@pytest.mark.slow
def test_a_pack_that_is_too_slow_to_claim_its_pages_is_named(project):
    answered = threading.Event()

    class Slow:
        @hookimpl
        def kernel_scoped_folders(self, state):
            answered.wait(60)
            return {project.root / "kb": True}

    project.write({"kb/a.md": "walrus"})
    with open_host("notes", "builtin", root=project.root, plugins={"wiki": Slow()}) as host:
        host.call("code_search", query="walrus")
        reply = host.call("search_all", query="walrus")
        answered.set()
    assert "wiki was slow to answer" in reply["warnings"][0]


def test_a_brief_does_not_index_the_home_folder(project, monkeypatch):
    monkeypatch.setenv("HOME", str(project.write(LIBRARY).root))
    assert "code" not in project.call("project_brief", topic="late fine")


@pytest.mark.slow
def test_a_brief_that_stops_waiting_for_the_index_still_has_the_rule_files(project, monkeypatch):
    go, real = threading.Event(), refresh.read_facts
    monkeypatch.setattr(refresh, "read_facts", lambda *given: go.wait(120) and real(*given))
    monkeypatch.setattr("kernel.builtin.gather.TIMEOUT_SECONDS", 0.6)
    with project.write(LIBRARY | {"AGENTS.md": "Never round.\n"}).host() as host:
        monkeypatch.setattr("kernel.Call.open_timeout", 45)
        # The pack may still be opening.
        brief = wait_for(lambda: "rules" in (reply := host.call("project_brief", paths=[FEES])) and reply)
        go.set()
        assert (brief["rules"][0]["text"], brief["unanswered"][0]["pack"]) == ("Never round.", "notes")
