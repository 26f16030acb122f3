"""Generation writes what the source and its history say, and only what changed."""

import json
import shutil

import pytest
from notes_support import FEES, FIXTURES, LIBRARY, Project, problems, refused


def test_a_note_has_braitos_fields_in_order(library):
    note = library.stored(FEES)
    assert " ".join(note) == (
        "schemaVersion filePath purpose invariants sensitiveDependencies importantDecisions knownPitfalls "
        "impactValidation recentChanges criticalityScore debugSignals generatedAt model"
    )
    assert note["purpose"]["observed"] == [
        "Export: lateFine(days: number): number — Works out the fine for a late book."
    ]
    assert note["invariants"]["observed"] == ["INVARIANT: a fine never exceeds the book's price"]
    assert note["impactValidation"]["observed"] == ["src/core/loans.ts", "src/core/fees.test.ts"]


def test_tests_are_in_the_graph_but_not_the_index_and_add_no_criticality(library):
    assert library.imports("src/core/fees.test.ts") == {FEES}
    assert library.indexed() == [FEES, "src/core/loans.ts", "src/web/app.ts", "src/web/desk.ts"]
    assert (
        library.stored(FEES)["criticalityScore"],
        library.stored("src/core/loans.ts")["criticalityScore"],
    ) == (0.1, 0.25)


def test_nothing_is_rewritten_after_a_move_a_lost_cache_or_force(library, tmp_path):
    before = library.bytes()
    moved = Project(library.root.rename(library.root.with_name("moved")), tmp_path / "other-home")
    assert json.loads(moved.cli("notes", "generate", "--force").stdout)["written"] == 0
    assert moved.bytes() == before
    assert moved.call("get_file_note", path=FEES)["filePath"] == str(moved.root / FEES)


def test_a_new_importer_changes_the_imported_note_and_no_other(library):
    before = library.bytes()
    assert library.generate({"src/new.ts": "import './core/fees'"})["written"] == 2
    assert library.stored(FEES)["debugSignals"]["reverseDepCount"] == 2
    assert library.bytes()["src/web/desk.ts.json"] == before["src/web/desk.ts.json"]


def test_a_deleted_file_leaves_the_index_the_graph_and_the_folder(library):
    shutil.rmtree(library.root / "src/web")
    assert library.generate()["removed"] == 2
    assert not (library.root / ".ai-notes/src/web").exists()
    assert "src/web/" not in json.dumps([library.stored("index"), library.stored("graph")])


def test_a_deleted_folder_of_notes_or_a_corrupt_cache_is_made_again(library):
    shutil.rmtree(library.root / ".ai-notes")
    assert library.generate()["written"] == 4
    [cache] = library.home.rglob("settled.json")
    cache.write_text("[{")
    assert library.generate()["edges"] == 5


@pytest.mark.parametrize("with_git", [False, True])
def test_gitignore_is_honoured_with_or_without_git(project, with_git):
    project.write({".gitignore": "gen/\n*.out.py\n!keep.out.py\n[\n", "pkg/.gitignore": "/local.py"})
    kept = ["keep.out.py", "local.py", "pkg/a.py", "coverage/__init__.py"]
    dropped = [
        "gen/a.py",
        "x.out.py",
        "pkg/local.py",
        "a/node_modules/m.js",
        ".hidden/a.py",
        "dist/a.js",
        "env/a.py",
    ]
    project.write(dict.fromkeys([*kept, *dropped, "env/pyvenv.cfg"], ""))
    if with_git:
        project.commit()
    project.generate()
    assert project.indexed() == sorted(kept)


def test_a_root_that_its_repository_ignores_is_still_read(project):
    project.write({".gitignore": "third/\n", "third/lib/a.py": ""}).commit()
    assert Project(project.root / "third/lib", project.home).generate()["notes"] == 1


def test_history_follows_renames_and_counts_authors_and_files_that_change_together(project):
    project.write({"old.py": "x = 1\n" * 30, "b.py": ""}).commit("start", "Author 0")
    for number in (1, 2, 3):
        project.append("old.py", f"# {number}\n")
        project.append("b.py", f"# {number}\n")
        project.commit("poll instead of push", f"Author {number}")
    project.generate()
    project.git("mv", "old.py", "név.py")
    project.commit("rename")
    project.generate()
    note = project.stored("név.py")
    signals = note["debugSignals"]
    assert (signals["churnScore"], signals["authorCount"]) == (5, 5)
    assert signals["coChangedFiles"] == [{"path": "b.py", "count": 3}]
    assert note["criticalityScore"] == 0.30
    assert note["importantDecisions"]["observed"] == ['Commit: "poll instead of push"']
    assert [change["message"] for change in note["recentChanges"]][::4] == ["rename", "start"]
    assert json.loads(project.cli("notes", "generate", "--force").stdout)["written"] == 0


@pytest.mark.parametrize(
    ("path", "source"),
    [
        ("a.ts", "import 'x'\n// TODO: y\nfetch('https://u:p@h.example/v?key=1', process.env.KEY)"),
        ("a.py", "import requests\n# TODO: y\nrequests.get('https://h.example/v', os.environ['KEY'])"),
        (
            "a.go",
            'package a\nimport "os"\n// TODO: y\nvar x = http.Get("https://h.example/v", os.Getenv("KEY"))\n',
        ),
        (
            "a.rs",
            'use std::env;\n// TODO: y\nfn f() { reqwest::get("https://h.example/v"); env::var("KEY"); }',
        ),
        (
            "A.java",
            'import j.U;\n// TODO: y\nclass A { int x = f(URI.create("https://h.example/v"), System.getenv("KEY")); }',
        ),
    ],
)
def test_todos_environment_variables_and_urls_are_noted_in_each_language(project, path, source):
    project.generate({path: source})
    note = project.stored(path)
    assert note["criticalityScore"] == 0.40
    assert note["knownPitfalls"]["observed"] == ["TODO: y"]
    assert "Reads environment variables: KEY" in note["invariants"]["observed"]
    assert "Calls https://h.example/v" in note["sensitiveDependencies"]["observed"]


@pytest.mark.parametrize(
    ("path", "source", "purpose"),
    [
        ("a.py", 'def pay(n: int) -> str:\n    """Pays. More."""\n', "Export: pay(n: int) -> str — Pays."),
        ("a.js", "/** Pays. */\nfunction pay(n) {}\nmodule.exports = { pay }", "Export: pay(n) — Pays."),
        ("a.tsx", "export const useCart = (id: string) => 1", "Hook: useCart(id: string)"),
        (
            "a.go",
            "package a\n// Pay pays.\nfunc (c *Cart) Pay() error {}\n",
            "Export: Cart.Pay() error — Pay pays.",
        ),
        ("a.rs", "/// Pays.\n#[inline]\npub fn pay(n: u8) -> u8 { n }", "Export: pay(n: u8) -> u8 — Pays."),
        ("A.java", "/**\n * Pays.\n * @see B\n */\npublic class A {}", "Type: class A — Pays."),
        ("a.rs", "//! # shop\n//!\n//! Sells pots.\n", "Sells pots."),
        ("sse.go", "package a\nfunc WithLogger() {}\nfunc Start() {}\n", ""),
        ("gift_card.go", "package a\nfunc New() {}\ntype GiftCard struct{}\n", "Type: type GiftCard"),
        ("a.go", "// Package a pays.\npackage a\nfunc A() {}\nfunc B() {}\n", "Package a pays."),
    ],
)
def test_the_purpose_is_the_only_export_or_the_one_with_the_files_name(project, path, source, purpose):
    project.generate({path: source})
    assert project.stored("index")["entries"][0]["purpose"] == purpose


@pytest.mark.parametrize(
    ("path", "source", "check"),
    [
        ("a.py", 'def f(n):\n    assert n > 0, "too low"', 'assert n > 0, "too low"'),
        (
            "a.py",
            'if n < 1:\n    raise ValueError("too low")\nif n:\n    go()',
            'Refuses when n < 1: "too low"',
        ),
        ("a.ts", "if (n < 1) throw new Error(`too low`)", 'Refuses when n < 1: "too low"'),
        ("a.js", "assert(n > 0, 'too low');", "assert(n > 0, 'too low')"),
        ("a.go", 'package a\nfunc f() { if n < 1 { panic("too low") } }\n', 'Refuses when n < 1: "too low"'),
        ("a.rs", "fn f() { assert!(n > 0); }\n#[test]\nfn t() { assert!(f()); }", "assert!(n > 0)"),
        ("A.java", "class A { void f() { if (n < 1) throw new E(); } }", "Refuses when n < 1"),
    ],
)
def test_assertions_and_guards_are_invariants_in_the_note_and_the_brief(project, path, source, check):
    project.generate({path: source})
    assert project.stored(path)["invariants"]["observed"] == [f"Check: {check}"]
    assert check in [each["text"] for each in project.call("project_brief", paths=[path])["impact"]]


def test_a_remark_is_read_to_its_end_and_only_from_comments(project):
    project.generate(
        {"a.py": "# Invariant: the ledger\n# always balances.\n# Other words.\nx = 'TODO: no'\n"}
    )
    note = project.stored("a.py")
    assert note["invariants"]["observed"] == ["Invariant: the ledger always balances."]
    assert not note["debugSignals"]["hasTodoComments"]


def test_cycles_and_coverage_are_noted(project):
    lcov = "SF:/ci/work/a.ts\nLF:4\nLH:3\nend_of_record\n"
    project.generate(
        {"a.ts": "import './b'", "b.ts": "import './a'", "c.ts": "import './a'", "coverage/lcov.info": lcov}
    )
    assert "Part of an import cycle, through b.ts" in project.stored("a.ts")["knownPitfalls"]["observed"]
    assert project.stored("c.ts")["knownPitfalls"]["observed"] == []
    assert project.stored("a.ts")["debugSignals"]["coveragePct"] == 0.75
    (project.root / "coverage/lcov.info").unlink()
    project.generate({"coverage/coverage-summary.json": {"C:\\ci\\b.ts": {"lines": {"pct": 50}}}})
    assert project.stored("b.ts")["debugSignals"]["coveragePct"] == 0.5


def test_a_file_that_cannot_be_parsed_is_named_and_stops_nothing(library):
    files = {
        "bad.py": "x = 1\ndef (:\n",
        "big.js": "x\n" * 1_100_000,
        "blob.ts": bytes(range(256)) + bytes(256),
        "Deep.java": "a<" * 50_000,
        f"{'n' * 250}.py": "",
    }
    russian = "// привет мир\nimport './src/core/fees'".encode("cp1251")
    found = problems(library.generate(files | {"russian.ts": russian}))
    assert found.keys() == files.keys()
    assert "Line 2" in found["bad.py"] and "limit" in found["big.js"]
    assert library.imports("russian.ts") == {FEES}
    assert library.call("get_impact", path=FEES)["unparsedFiles"] == 4


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_files_read_the_same_however_they_are_saved(project, encoding):
    files = {
        "tsconfig.json": '{\n\t// é\n"compilerOptions": {"paths": {"@/*": ["./src/*"]}}}\n',
        "ai-notes.config.ts": "// é\nexport default {\nexclude: ['old'] }\n",
        ".gitignore": "# é\ngen\n",
        "ARCHITECTURE.md": "# Café\n\n## Rules\n\n- `src/a.ts` must not import `src/b.ts`\n",
        "src/a.ts": "// INVARIANT: café\nimport '@/b'\n",
        **dict.fromkeys(["src/b.ts", "old/c.ts", "gen/d.ts"], "let x\n"),
    }
    assert project.generate(files)["divergences"] == 1
    before = project.bytes()
    project.generate({name: text.replace("\n", "\r\n").encode(encoding) for name, text in files.items()})
    assert project.bytes() == before


def test_a_note_with_a_merge_conflict_is_set_aside_and_not_lost(library):
    library.write({f".ai-notes/{FEES}.json": "<<<<<<< ours\npaid for\n"})
    with refused("INVALID_FILE", "merge conflict"):
        library.call("get_file_note", path=FEES)
    assert f"{FEES}.broken" in problems(library.generate())[FEES]
    assert b"paid for" in library.bytes()[f"{FEES}.broken"]
    assert library.call("get_file_note", path=FEES)["criticalityScore"] == 0.1


def test_nothing_is_read_written_or_removed_through_a_symlink_that_leads_out(project, tmp_path):
    outside = Project(tmp_path / "outside", project.home).write({"secret.py": "", "x.ts.json": {}})
    entry = {"relativePath": "../../outside/x.ts", "domain": ".", "criticalityScore": 1}
    project.write({"src/a.py": "", ".ai-notes/index.json": {"entries": [entry]}})
    for name in ("linked", ".ai-notes/src"):
        (project.root / name).symlink_to(outside.root)
    (project.root / "loop").symlink_to("loop")
    assert problems(project.generate()).keys() == {"src/a.py", entry["relativePath"]}
    assert outside.bytes(".").keys() == {"secret.py", "x.ts.json"}


def test_literal_settings_are_read_and_the_rest_named_with_nothing_run(project):
    config = """import fs from 'fs'
    fs.writeFileSync('ran', '')
    const skipped = ['**/*.test.ts'] as const
    const config: Config = {
      include: ['src/**/*.{ts,py}'], exclude: [...skipped, 'src/old'], output: 'docs/notes',
      tsconfigPath: process.env.X, llm: { model: pick() }, inclde: [],
      analysis: { sideEffectPackages: ['mailer'], apiCallPatterns: ['rpc\\\\.call', '(a+)+$'] },
    }
    export default config"""
    files = dict.fromkeys(["src/old/b.ts", "other.ts", "src/a.test.ts"], "")
    report = project.generate(
        files | {"ai-notes.config.ts": config, "src/a.ts": "import 'mailer'\nrpc.call()"}
    )
    assert (report["notes"], report["tests"], (project.root / "ran").exists()) == (1, 1, False)
    said = "\n".join(report["warnings"])
    assert all(
        each in said for each in ("tsconfigPath (line 6)", "Did you mean include", "(a+)+$", "llm has no")
    )
    note = project.call("get_file_note", path="src/a.ts")
    assert note["invariants"]["observed"] == ["Has side effects through 'mailer'"]
    assert note["debugSignals"]["hasApiCalls"] and (project.root / "docs/notes/index.json").exists()


@pytest.mark.parametrize(
    ("config", "code", "cause"),
    [
        ("export default {\n include: [ }", "INVALID_FILE", "syntax error"),
        ("export default { output: '../out' }", "INVALID_FILE", "inside the project"),
        ("export default { output: '.git/x' }", "INVALID_FILE", "inside the project"),
        ("export default { output: 'docs' }", "CONFLICT", "docs/index.md"),
        ("export default { include: ['{1..999999}'] }", "VALIDATION_FAILED", "globs"),
    ],
)
def test_a_configuration_that_would_do_harm_is_refused(project, config, code, cause):
    before = project.write({"ai-notes.config.ts": config, "docs/index.md": "mine", "a.ts": ""}).bytes(".")
    with refused(code, cause):
        project.generate()
    assert project.bytes(".") == before


@pytest.mark.slow
def test_a_dry_run_shows_the_difference_and_a_filter_leaves_the_rest_stale(library):
    for path in (FEES, "src/web/app.ts"):
        library.append(path, "// TODO: later\n")
    before = library.bytes()
    report = json.loads(library.cli("notes", "generate", "--dry-run", "--diff").stdout)
    assert (report["diff"][FEES], library.bytes()) == (["+ knownPitfalls: TODO: later"], before)
    library.cli("notes", "generate", "--filter", "src/core/**").check_returncode()
    stale = [entry["relativePath"] for entry in library.call("get_index")["entries"] if entry["stale"]]
    assert stale == ["src/web/app.ts"]


def test_the_folder_of_release_0_1_is_served_and_left_as_it_is(project):
    shutil.copytree(FIXTURES / "notes-0.1", project.write(LIBRARY).root / ".ai-notes")
    before = project.bytes()
    impact = project.call("get_impact", path=FEES)
    assert (impact["totalAffected"], "warnings" in impact) == (2, False)
    assert project.call("get_file_note", path=FEES)["invariants"]["inferred"] == ["Days are calendar days."]
    project.generate()
    assert project.bytes() == before


def test_a_renewal_after_any_change_writes_what_one_with_no_cache_would(library):
    changes = [
        library.commit,
        lambda: library.write({"src/web/fine.ts": "import '../core/fees'", "tests/loans.spec.ts": ""}),
        lambda: library.append(FEES, "import '../web/app'\n"),
        lambda: library.write({"ARCHITECTURE.md": "# Rules\n\n- src/core must not depend on src/web\n"}),
        lambda: library.write({"coverage/lcov.info": f"SF:{FEES}\nLF:2\nLH:1\nend_of_record\n"}),
        lambda: library.write({f".ai-notes/{FEES}.json": library.stored(FEES) | {"criticalityScore": 1}}),
        lambda: (library.root / f".ai-notes/{FEES}.md").unlink(),
    ]
    for change in changes:
        change()
        before = library.bytes()
        library.generate()
        renewed = library.bytes()
        shutil.rmtree(library.home / "cache")
        library.generate()
        assert before != renewed == library.bytes()
