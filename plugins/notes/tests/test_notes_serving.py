"""The tools answer from the folder, and say how far they can be trusted."""

import json
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from notes_support import FEES, LIBRARY, Project, paths, refused

from kernel_support import wait_for


@pytest.mark.parametrize("name", ["path", "file_path"])
def test_a_path_is_taken_under_either_name_and_in_any_spelling(library, name):
    with library.host() as host:
        for given in (FEES, f"./{FEES}", FEES.replace("/", "\\"), str(library.root / FEES)):
            assert host.call("get_impact", **{name: given})["file"] == FEES
            assert host.call("get_business_rules", **{name: given})["path"] == FEES
            assert host.call("get_file_note", **{name: given})["criticalityScore"] == 0.1


def test_impact_gives_levels_tests_and_what_lies_beyond(library):
    reply = library.call("get_impact", path=FEES)
    assert [(each["relativePath"], each["level"]) for each in reply["dependents"]] == [
        ("src/core/loans.ts", 1),
        ("src/web/desk.ts", 2),
    ]
    assert reply["tests"] == ["src/core/fees.test.ts", "tests/desk.spec.ts"]
    assert (reply["totalAffected"], reply["beyondDepth"], reply["unresolvedImports"]) == (2, 1, 0)
    shallow = library.call("get_impact", path=FEES, depth=0, include_notes=True)
    assert (shallow["tests"], shallow["dependents"][0]["note"]["model"]) == (
        ["src/core/fees.test.ts"],
        "static",
    )


def test_tests_are_found_by_name_and_through_helpers(project):
    project.generate(
        {
            "app/core.py": "",
            "tests/helper.py": "import app.core",
            "tests/test_core.py": "",
            "tests/test_helped.py": "import helper",
            "tests/test_unrelated.py": "",
            "tests/db/conftest.py": "import app.core",
            "tests/db/test_db.py": "",
        }
    )
    reply = project.call("get_impact", path="app/core.py")
    assert reply["testHelpers"] == ["tests/db/conftest.py", "tests/helper.py"]
    assert reply["tests"] == ["tests/test_core.py", "tests/test_helped.py", "tests/db/test_db.py"]


def test_a_packages_init_file_warns_that_its_modules_importers_are_not_listed(project):
    project.generate({"app/__init__.py": "", "app/db.py": "", "main.py": "import app.db"})
    reply = project.call("get_impact", path="app/__init__.py")
    assert (reply["totalAffected"], "also runs it" in reply["warnings"][0]) == (0, True)


def test_an_unresolved_import_that_may_mean_the_file_is_shown_first(library):
    library.generate(
        {f"src/a{n}.ts": "import './gone'" for n in range(6)} | {"src/z.ts": "import '@/core/fees'"}
    )
    reply = library.call("get_impact", path=FEES)
    assert (reply["unresolvedImports"], reply["unresolved"][0]) == (
        7,
        {"from": "src/z.ts", "import": "@/core/fees"},
    )


@pytest.mark.parametrize("tool", ["get_impact", "get_file_note", "get_business_rules"])
def test_an_unknown_path_is_not_found_and_one_outside_is_refused(library, tool):
    (library.root / "out.ts").symlink_to(library.home)
    with library.host() as host:
        for typo in ("src/core/fee.ts", "fees.ts", "SRC/core/Fees.js"):
            with refused("NOT_FOUND", FEES):
                host.call(tool, path=typo)
        with refused("NOT_FOUND"):
            host.call(tool, path="x" * 4000)
        for path in ("x" * 5000, "../x.ts", str(library.home), "out.ts", "a\0.ts", " "):
            with refused("VALIDATION_FAILED"):
                host.call(tool, path=path)


@pytest.mark.parametrize(
    ("path", "why"),
    [
        ("src", "is a folder"),
        ("a.md", "is not source"),
        ("new.ts", "not in the notes yet"),
        ("dist/a.js", "left out"),
        ("tests/desk.spec.ts", "a test file"),
    ],
)
def test_a_file_with_no_note_says_why(library, path, why):
    with refused("NOT_FOUND", why):
        library.write(dict.fromkeys(["a.md", "new.ts", "dist/a.js"], "")).call("get_file_note", path=path)


def test_long_lists_are_paged(project):
    files = {f"src/m{n}.ts": "import '../core'" for n in range(60)}
    project.generate(files | {f"t{n}.test.ts": "import './core'" for n in range(55)} | {"core.ts": ""})
    with project.host() as host:
        first, second = (host.call("get_impact", path="core.ts", offset=n, tests_offset=n) for n in (0, 50))
        assert sorted(paths(first["dependents"] + second["dependents"])) == sorted(files)
        assert (first["has_more"], second["has_more"], first["next_tests_offset"]) == (True, False, 50)
        assert len({*first["tests"], *second["tests"]}) == first["totalTests"] == 55
        index = host.call("get_index")
        assert (index["count"], index["total"], index["entries"][0]["totalDependents"]) == (50, 61, 60)
        assert host.call("get_domain", domain="src", offset=55)["count"] == 5
        assert host.call("search", query="src", limit=7)["total"] == 61
        assert len(host.call("search_by_criticality", threshold=0.05, offset=50)) == 11


def test_a_domain_is_found_by_name_or_by_part_of_a_path(library):
    counts = [
        library.call("get_domain", domain=name)["fileCount"] for name in ("src", "core", "src/web/", "Fees")
    ]
    assert counts == [4, 2, 2, 1]
    with refused("NOT_FOUND", '"choices": ["src"]'):
        library.call("get_domain", domain="billing")


@pytest.mark.parametrize(
    "query",
    [
        "fine",
        "lateFine",
        "late_fine",
        "latefine",
        "exce",
        "exceads",
        "what is the FINE?",
        "fees.ts",
        "price AND (",
    ],
)
def test_search_finds_words_parts_prefixes_and_near_spellings(library, query):
    assert paths(library.call("search", query=query)["results"])[0] == FEES


def test_search_folds_accents_reads_cjk_and_follows_the_notes(library):
    with library.host() as host:
        assert host.call("search", query="creme")["results"] == []
        library.generate({"a.py": "# NOTE: crème 今天更新数据库配置\ndef parse_http_header(): ...\n"})
        for query in ("creme", "数据库", "parseHttpHeader"):
            assert paths(host.call("search", query=query)["results"]) == ["a.py"]
        assert host.call("search", query="head")["results"][0]["matchedFields"] == ["header"]
        (library.root / "a.py").unlink()
        library.generate()
        assert host.call("search", query="creme")["results"] == []


@pytest.mark.slow
def test_without_auto_generate_nothing_is_written_and_a_change_is_called_stale(library):
    library.append(FEES, "// more\n")
    library.write({"src/new.ts": "import './core/loans'"})
    before = library.bytes(".")
    with library.serve() as server:
        assert server.call("get_file_note", path=FEES)["stale"] is True
        assert "stale" not in server.call("get_file_note", path="src/core/loans.ts")
        assert "src/new.ts" in server.call("get_impact", path="src/core/loans.ts")["warnings"][0]
        assert server.call("get_architecture_context")["summary"]["staleNotes"] == 1
        assert server.call("search", query="fine")["results"][0]["stale"] is True
    assert library.bytes(".") == before


@pytest.mark.slow
def test_with_auto_generate_the_folder_follows_edits_commits_and_its_own_removal(project):
    project.write(LIBRARY).commit()
    with project.serve("--auto-generate") as server:
        assert server.call("get_impact", path=FEES)["totalAffected"] == 2
        project.write({"src/new.ts": "import '@/core/fees'"})
        wait_for(lambda: "src/new.ts" in project.indexed())
        project.write({"tsconfig.json": {"compilerOptions": {"paths": {"@/*": ["./src/*"]}}}})
        wait_for(lambda: project.imports("src/new.ts") == {FEES})
        project.git("add", "src")
        project.git("commit", "-m", "add")
        wait_for(lambda: project.stored("src/new.ts")["recentChanges"])
        project.write({"ai-notes.config.ts": "export default {"})
        with refused("INVALID_FILE", "syntax error"):
            server.call("get_index")
        shutil.rmtree(project.root / ".ai-notes")
        (project.root / "ai-notes.config.ts").unlink()
        assert server.call("get_impact", path=FEES)["totalAffected"] == 3
        assert "Traceback" not in server.stderr


def test_a_projects_own_settings_cannot_make_a_read_tier_server_write(project):
    project.write(LIBRARY | {"kernel.toml": "[notes]\nauto_generate = true\n"})
    with project.host("read") as host:
        assert "read tier" in host.call("list_repos")["warnings"][0]
    assert not (project.root / ".ai-notes").exists()


@pytest.mark.slow
def test_with_several_roots_repo_is_required_and_the_aliases_are_listed(library, tmp_path):
    other = Project(tmp_path / "web", library.home)
    other.generate({"a.py": ""})
    with library.serve("--roots", f"api={library.root}, {other.root},gone={tmp_path / 'no'}") as server:
        assert [each["alias"] for each in server.call("list_repos")["repos"]] == ["api", "web", "gone"]
        assert [server.call("get_index", repo=name)["totalFiles"] for name in ("api", "web")] == [4, 1]
        with refused("VALIDATION_FAILED", "api, web"):
            server.call("get_index")
        with refused("NOT_FOUND", "api, web"):
            server.call("get_index", repo="app")
        with refused("NOT_CONFIGURED", "not a folder"):
            server.call("get_index", repo="gone")
    assert "two repositories are named 'a'" in library.cli("notes", "generate", "--roots", "a=.,a=..").stderr


def test_a_damaged_graph_falls_back_to_the_index_and_says_so(library):
    reply = library.write({".ai-notes/graph.json": "{"}).call("get_impact", path=FEES)
    assert (reply["graphSource"], reply["totalAffected"]) == ("index (shallow)", 2)
    assert "graph.json" in reply["warnings"][0]


def test_an_annotation_survives_regeneration_and_is_flagged_once_the_code_moves(library):
    text = "Holidays are not charged."
    with library.host() as host:
        host.call("notes_annotate", path=FEES, text=text)
        assert host.call("get_domain", domain="fees")["files"][0]["purpose"] == text
        assert paths(host.call("search", query="holidays")["results"]) == [FEES]
        assert host.call("notes_generate")["written"] == 0
        assert "staleInferred" not in host.call("get_file_note", path=FEES)
        library.append(FEES, "export const GRACE = 2\n")
        host.call("notes_generate")
        note = host.call("get_file_note", path=FEES)
        assert (note["purpose"]["inferred"], note["staleInferred"]) == (
            [text],
            [{"section": "purpose", "text": text}],
        )
        assert host.call("notes_annotate", path=FEES, text=text)["inferred"] == [text]
        assert "staleInferred" not in host.call("get_file_note", path=FEES)
        with refused("NOT_FOUND", text):
            host.call("notes_annotate", path=FEES, remove=["Holidays are not charged"])
        assert host.call("notes_annotate", path=FEES, remove=[text])["inferred"] == []


def test_a_models_line_that_was_removed_stays_removed_when_the_old_note_comes_back(library):
    note = library.stored(FEES)
    note["purpose"]["inferred"] = ["Wrong."]
    committed = {f".ai-notes/{FEES}.json": note}
    library.write(committed).call("notes_annotate", path=FEES, remove=["Wrong."])
    assert library.write(committed).call("get_file_note", path=FEES)["purpose"]["inferred"] == []


def test_with_auto_generate_the_first_commit_of_a_new_repository_reaches_the_notes(project):
    with project.write(LIBRARY).host(auto_generate=True) as host:
        assert host.call("get_file_note", path=FEES)["recentChanges"] == []
        project.commit("Start")
        assert [each["message"] for each in host.call("get_file_note", path=FEES)["recentChanges"]] == [
            "Start"
        ]


def test_an_annotation_can_be_undone_and_needs_the_write_tier(library):
    before = library.bytes()
    library.call("notes_annotate", path=FEES, text="Wrong.")
    library.cli("undo").check_returncode()
    assert library.bytes() == before
    with library.host("read") as host, refused("READ_ONLY"):
        host.call("notes_annotate", path=FEES, text="No.")
    for text in (" ", "x" * 2001):
        with refused("VALIDATION_FAILED"):
            library.call("notes_annotate", path=FEES, text=text)


def test_an_undo_says_that_an_annotation_of_release_0_1_stays(library):
    library.call("notes_annotate", path=FEES, text="New.")
    assert "warnings" not in library.call("undo")
    library.call("notes_annotate", path=FEES, text="Old.")
    [file] = library.home.rglob("journal*/*.db")
    with closing(sqlite3.connect(file)) as journal, journal:  # 0.1 wrote only into .ai-notes/
        journal.execute("DELETE FROM changes WHERE instr(CAST(path AS TEXT), '.ai-notes') = 0")
        journal.execute(
            "UPDATE calls SET change_count = (SELECT count(*) FROM changes WHERE call = calls.id)"
        )
    [warning] = library.call("undo")["warnings"]
    assert "give its text as remove" in warning
    library.call("notes_annotate", path=FEES, remove=["Old."])
    assert "Old." not in str(library.call("get_file_note", path=FEES))


def test_inferred_text_follows_a_rename_and_outlives_a_deletion(library):
    library.call("notes_annotate", path=FEES, section="invariants", text="Kept.")
    (library.root / FEES).rename(library.root / "fines.ts")
    library.generate()
    assert library.stored("fines.ts")["invariants"]["inferred"] == ["Kept."]
    assert f"{FEES}.json" not in library.bytes()
    (library.root / "fines.ts").unlink()
    assert library.generate()["keptForInferredText"] == ["fines.ts"]
    assert "fines.ts" not in library.indexed()
    library.generate({"fines.ts": ""})
    assert library.stored("fines.ts")["invariants"]["inferred"] == ["Kept."]


@pytest.mark.slow
def test_servers_that_annotate_and_regenerate_at_once_lose_nothing(library):
    def work(name):
        with library.serve("--auto-generate") as server:
            for number in range(8):
                library.write({f"src/{name}{number}.ts": "import './core/fees'"})
                server.call("notes_annotate", path=FEES, text=f"{name}{number}")

    with ThreadPoolExecutor() as pool:
        list(pool.map(work, "ab"))
    assert len(library.stored(FEES)["purpose"]["inferred"]) == 16


@pytest.mark.slow
def test_the_graph_command_draws_domains_or_dependents(library):
    assert library.cli("notes", "graph").stdout.split("\n")[:4] == [
        "flowchart LR",
        '  n0["src/core (2 files)"]',
        '  n1["src/web (2 files)"]',
        "  n1 -->|1| n0",
    ]
    library.generate({'src/a"b.ts': "import './core/fees'"})
    picture = library.cli("notes", "graph", FEES, "--depth", "1").stdout
    assert ('n1["src/a#34;b.ts"]' in picture, picture.count("--> n0"), "desk" in picture) == (True, 3, False)


def test_the_brief_gives_dependents_tests_and_invariants_of_the_changed_file(library):
    library.call("notes_annotate", path=FEES, section="invariants", text="Days are whole.")
    library.commit()
    library.append(FEES, "// edited\n")
    impact, invariants = library.call("project_brief")["impact"]
    assert "Imported by src/core/loans.ts" in impact["text"] and "src/core/fees.test.ts" in impact["text"]
    assert "never exceeds" in invariants["text"] and "Days are whole. (written before" in invariants["text"]
    assert library.call(impact["more"]["tool"], **impact["more"]["arguments"])["file"] == FEES


def test_the_brief_takes_folders_and_topics_and_leaves_out_the_unrelated(library):
    assert {
        each["id"].partition("#")[0] for each in library.call("project_brief", paths=["src/core"])["impact"]
    } == {
        FEES,
        "src/core/loans.ts",
    }
    assert library.call("project_brief", topic="late fine")["code"][0]["id"] == FEES
    assert "impact" not in library.write({"README.md": ""}).call("project_brief", paths=["README.md"])


def test_the_brief_says_where_a_dependent_may_be_missing(library):
    library.generate({"src/z.ts": "import '@/core/fees'"})
    library.write({"src/new.ts": "import './core/fees'"})
    text = library.call("project_brief", paths=[FEES])["impact"][0]["text"]
    assert "unresolved import in src/z.ts" in text and "src/new.ts" in text


def test_stored_notes_that_match_are_given_as_release_0_1_gave_them(library):
    library.commit("Add the late fine")
    read_note = {"tool": "get_file_note", "arguments": {"file_path": FEES}}
    first = library.call("project_brief", topic="late fine")["related"][0]
    assert (first["id"], first["kind"], first["more"]) == (FEES, "file", read_note)
    assert "the fine for a late book" in first["text"]
    assert library.call("search_all", query="late fine")["results"][0]["more"] == read_note
    [by_prefix] = library.call("search_all", query="clos")["results"]
    assert (by_prefix["id"], by_prefix["text"]) == ("src/core/loans.ts", "Export: closeLoan()")


def test_without_stored_notes_a_file_that_matches_is_only_under_code(project):
    project.write(LIBRARY).commit("Add the late fine")
    brief = project.call("project_brief", topic="late fine")
    assert (brief["code"][0]["id"], [each["kind"] for each in brief["related"]]) == (FEES, ["commit"])


def test_search_all_shows_the_line_that_matched(library):
    [hit] = library.call("search_all", query="exceeds")["results"]
    assert (hit["id"], hit["text"]) == (FEES, "(line 1): // INVARIANT: a fine never exceeds the book's price")


@pytest.mark.slow
def test_doctor_names_what_is_damaged_and_nothing_else(library):
    def faults():
        return [
            each["problem"]
            for each in json.loads(library.cli("doctor", "--packs", "notes").stdout)["problems"]
        ]

    assert faults() == []
    library.generate({"tsconfig.json": "{", "bad.py": "def (", "ai-notes.config.ts": "export default make()"})
    (library.root / f".ai-notes/{FEES}.json").unlink()
    found = faults()
    assert [
        word in fault for word, fault in zip(("default export", FEES, "tsconfig.json"), found, strict=True)
    ] == [True] * 3


@pytest.mark.parametrize("name", ["tsconfig.json", "web/package.json", "docs/adr/0001.md", "ARCHITECTURE.md"])
@pytest.mark.slow
def test_a_manifest_or_document_that_comes_or_changes_makes_the_lists_say_they_are_stale(library, name):
    for content in ("{}", '{"a": 1}'):
        library.write({name: content})
        assert name in str(library.call("get_divergences")["warnings"])
        library.generate()
        assert "warnings" not in library.call("get_divergences")
