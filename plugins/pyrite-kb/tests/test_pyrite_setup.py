"""Finding knowledge bases, the commands, the admin tools, and other packs' extensions."""

import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
from pyrite_support import found, ids, refused, snapshot

from kernel_pyrite import api
from kernel_support import plugin, wait_for


def names(host):
    return [kb["name"] for kb in host.call("kb_list")["knowledge_bases"]]


def test_with_nothing_to_serve_the_first_write_makes_a_default_outside_the_project(project):
    shutil.rmtree(project.kb)
    with project.host() as host:
        assert names(host) == ["default"]
        reply = host.call("kb_create", kb_name="default", entry_type="note", title="First")
        path = reply["file_path"]
        assert "outside git" in reply["warnings"][0]
        assert found(host, "first") == ["first"]
    assert Path(path).is_relative_to(project.home) and not snapshot(project.root)


def test_a_pyrite_config_works_as_it_is_but_a_cloned_one_stays_in_its_tree(project, tmp_path):
    project.write("../../elsewhere/far.md", "[[m:near]]")
    project.note("near")
    listing = f"knowledge_bases:\n- {{name: far, path: {tmp_path / 'elsewhere'}, read_only: true}}\n"
    config = project.write(
        "../.pyrite/config.yaml", listing + "- {name: mine, path: kb, shortname: m}\nsettings: {}\n"
    )
    with project.host() as host:
        assert names(host) == ["mine"] and "outside its own tree" in host.call("kb_list")["warnings"][0]
    with project.host(env={"PYRITE_CONFIG_DIR": str(config.parent)}) as host:
        assert names(host) == ["far", "mine"]
        assert ids(host.call("kb_get", entry_id="near", kb_name="m")["entry"], "backlinks") == ["far"]
        with refused("READ_ONLY"):
            host.call("kb_delete", entry_id="far", kb_name="far")


def test_flags_name_folders_and_mistakes_are_named(project, tmp_path):
    project.note("same")
    project.write("inner/same.md", "text")
    with project.host(kbs=[project.kb, f"two={project.kb / 'inner'}", tmp_path / "typo"]) as host:
        listed = host.call("kb_list")
        assert [(kb["name"], kb["entry_count"]) for kb in listed["knowledge_bases"]] == [
            ("main", 1),
            ("two", 1),
            ("typo", 0),
        ]
        assert "typo, is missing" in listed["warnings"][0]
        with refused("AMBIGUOUS") as ambiguous:
            host.call("kb_get", entry_id="same")
        with refused("KB_NOT_FOUND") as unknown:
            host.call("kb_orient", kb_name="mian")
    assert (ambiguous.value.details["candidate_kbs"], unknown.value.details["did_you_mean"]) == (
        ["main", "two"],
        ["main"],
    )
    with project.host(kbs=[project.kb, f"main={tmp_path}"]) as host, refused("NOT_CONFIGURED", "clash"):
        names(host)


@pytest.mark.slow
def test_the_commands_start_search_read_and_check_a_knowledge_base(project):
    (project.kb / "kb.yaml").unlink()
    project.write("README.md", "Mine.")
    project.note("wombat", "Digs burrows.")
    assert json.loads(project.cli("kb", "init").stdout)["files"] == ["kb.yaml"]
    assert project.cli("kb", "init").returncode and project.text("README.md") == "Mine."
    assert ids(json.loads(project.cli("kb", "search", "burrow", "--mode", "keyword").stdout), "results") == [
        "wombat"
    ]
    assert json.loads(project.cli("kb", "get", "wombat").stdout)["entry"]["kb_name"] == "project"
    assert ids(json.loads(project.cli("kb", "list", "project").stdout)) == ["wombat"]
    project.write("bad.md", "---\na: [\n---\n")
    doctor = project.cli("doctor", "--packs", "pyrite-kb")
    assert doctor.returncode == 1 and "bad.md" in doctor.stdout


@pytest.mark.slow
def test_declaring_the_tools_and_a_warm_read_import_no_slow_engine(project):
    project.note("a", "text")
    time.sleep(0.05)
    script = (
        "import sys, pathlib, kernel_pyrite.api\n"
        "print([name for name in ('yaml', 'tantivy', 'sqlalchemy') if name in sys.modules])\n"
        "from kernel.testing import open_host\n"
        f"with open_host('pyrite-kb', root=pathlib.Path({str(project.root)!r}), home={str(project.home)!r}) as host:\n"
        "    host.call('kb_search', query='text', mode='keyword'); host.call('kb_get', entry_id='a')\n"
        "print('sqlalchemy' in sys.modules)\n"
    )
    runs = [
        subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout
        for _ in range(2)
    ]
    assert runs == ["[]\nTrue\n", "[]\nFalse\n"]


def test_a_sync_counts_edits_by_hand_in_the_foreground_or_as_a_job(project):
    for name in "ab":
        project.note(name)
    with project.host() as host:
        names(host)
        project.note("a", "changed")
        project.note("c")
        (project.kb / "b.md").unlink()
        assert host.call("kb_index_sync") == {"synced": True, "added": 1, "updated": 1, "removed": 1}
        project.note("d")
        job_id = host.call("kb_index_sync", kb_name="main", background=True)["job_id"]
        wait_for(lambda: host.call("kb_index_job_status", job_id=job_id)["status"] != "running")
        job = host.call("kb_index_job_status", job_id=job_id)
        assert (job["status"], job["added"], job["updated"]) == ("completed", 1, 0)


def test_the_registry_outlives_the_index_and_keeps_the_files(project, tmp_path):
    note = project.write("../../extra/note.md", "wombat")
    with project.host() as host:
        assert host.call("kb_registry_add", name="extra", path=str(note.parent))["entries"] == 1
        for name, path in (("extra", "other"), ("again", "kb")):
            with refused("CONFLICT"):
                host.call("kb_registry_add", name=name, path=path)
    shutil.rmtree(next(project.home.rglob("indexes")))
    with project.host() as host:
        assert found(host, "wombat") == ["note"] and host.call("kb_registry_health", name="extra")["healthy"]
        project.write("../../extra/bad.md", "---\n[\n---\n")
        assert host.call("kb_registry_reindex", name="extra")["skipped"] == 1
        assert not host.call("kb_registry_health", name="extra")["healthy"]
        with refused("PROTECTED"):
            host.call("kb_registry_remove", name="main")
        host.call("kb_registry_remove", name="extra")
        assert names(host) == ["main"] and note.exists()


def test_a_registry_item_with_a_path_typed_by_hand_can_be_removed(host, tmp_path):
    host.call("kb_registry_add", name="extra", path="~/extra")
    (registry,) = tmp_path.glob("home/**/registries/*.yaml")
    registry.write_text("knowledge_bases:\n- {name: extra, path: ~/extra}\n")
    host.call("kb_registry_remove", name="extra")
    assert names(host) == ["main"]


def test_a_usual_folder_that_cannot_be_listed_is_left_alone(project, ordinary_user):
    shutil.rmtree(project.kb)
    project.kb.mkdir(mode=0)
    with project.host() as host:
        assert not Path(host.call("task_create", title="Job")["file_path"]).is_relative_to(project.kb)


def test_a_required_field_is_found_however_it_is_spelled(project):
    project.write("kb.yaml", "name: main\ntypes: {book: {required: [author, Page-Count]}}\n")
    project.note("whole", type="book", Author="Kim", page_count=3)
    project.note("half", type="book", author="Kim")
    with project.host() as host:
        issues = host.call("kb_qa_validate")["issues"]
    violations = [(each["entry_id"], each["field"]) for each in issues if each["rule"] == "schema_violation"]
    assert violations == [("half", "Page-Count")]


def test_managing_types_keeps_the_rest_of_kb_yaml(host, project):
    before = project.write("kb.yaml", "name: main  # ours\ntypes:\n  a: {}  # first\n").read_text()

    def manage(action, **arguments):
        return host.call("kb_manage", action=action, kb_name="main", **arguments)

    manage("add_type", type_name="b", type_def={"subdirectory": "bees"})
    assert host.call("kb_create", kb_name="main", entry_type="b", title="B")["file_path"].endswith(
        "bees/b.md"
    )
    manage("remove_type", type_name="b")
    assert project.text("kb.yaml") == before
    with refused("MISSING_PARAMETER"):
        manage("add_type", type_name="c")
    with refused("VALIDATION_FAILED"):
        manage("set_schema", schema={"types": "many"})
    assert manage("set_schema", schema={"validation": {"enforce": True}})["type_count"] == 1
    assert manage("show_schema")["validation"] == {"enforce": True} and manage("validate")["valid"]
    assert manage("discover")["kbs"] == [{"name": "main", "path": str(project.kb)}]


def test_a_commit_holds_only_the_knowledge_bases_changes_and_can_be_pushed(host, project, tmp_path):
    for name in ("gone", "staged-gone", "kept"):
        project.note(name)
    project.commit()
    project.write("../code.py", "staged")
    project.write(".env", "secret")
    project.git("add", "code.py")
    project.git("rm", "-q", "kb/staged-gone.md")
    host.call("kb_delete", kb_name="main", entry_id="gone")
    project.write("new [1] é.md", "text")
    project.note("kept", "changed")
    assert host.call("kb_commit", kb="main", message="--amend", paths=["kept.md"])["files"] == ["kept.md"]
    reply = host.call("kb_commit", kb="main", message="The rest", sign_off=True)
    assert sorted(reply["files"]) == ["gone.md", "new [1] é.md", "staged-gone.md"]
    assert project.git("status", "--porcelain").splitlines() == ["A  code.py", "?? kb/.env"]
    assert project.git("log", "--format=%s").splitlines() == ["The rest", "--amend", "work"]
    assert not host.call("kb_commit", kb="main", message="Nothing")["success"]
    project.git("init", "-q", "--bare", tmp_path / "remote")
    project.git("remote", "add", "origin", tmp_path / "remote")
    for arguments in ({"remote": str(tmp_path / "remote")}, {"branch": "--force"}, {"branch": "main:other"}):
        with refused("VALIDATION_FAILED"):
            host.call("kb_push", kb="main", **arguments)
    host.call("kb_push", kb="main")
    assert project.git("rev-parse", "main", cwd=tmp_path / "remote").strip() == reply["commit_hash"]


def test_a_commit_that_a_hook_refuses_leaves_nothing_staged(host, project):
    project.commit()
    project.write("../.git/hooks/pre-commit", "#!/bin/sh\necho Not today >&2; exit 1\n").chmod(0o755)
    project.note("new")
    with refused("OPERATION_FAILED", "Not today"):
        host.call("kb_commit", kb="main", message="Try")
    assert project.git("status", "--porcelain") == "?? kb/new.md\n"


def test_another_pack_adds_types_relations_checkers_and_an_orient_block(project):
    rubric = [{"text": "It is quick", "checker": "quick"}]
    recipes = plugin(
        kernel_requires=lambda: ["pyrite-kb"],
        pyrite_entry_types=lambda: [
            api.EntryType("recipe", "A dish.", "recipes", managed=["votes"], rubric=rubric)
        ],
        pyrite_relations=lambda: [api.Relation("goes_with", "side_of")],
        pyrite_checkers=lambda: [
            api.Checker("quick", lambda reader, entry, params: "Slow." * (entry.number("hours") > 1))
        ],
        pyrite_orient=lambda reader, kb: {"recipes": len(reader.entries(kb.name, entry_type="recipe"))},
    )
    rival = plugin(
        pyrite_entry_types=lambda: [api.EntryType("note", "Mine.")], pyrite_orient=lambda reader, kb: 1 / 0
    )
    project.note("rice")
    with project.host(plugins={"recipes": recipes, "rival": rival}) as host:
        stew = host.call(
            "kb_create", kb_name="main", entry_type="recipe", title="Stew", hours=3, validate=True
        )
        assert stew["file_path"].endswith("recipes/stew.md") and "Slow." in str(stew["qa_issues"])
        assert host.call("kb_update", kb_name="main", entry_id="stew", votes=9)["ignored"] == ["votes"]
        host.call("kb_link", source_id="stew", source_kb="main", target_id="rice", relation="goes_with")
        assert host.call("kb_get", entry_id="rice")["entry"]["backlinks"][0]["relation"] == "side_of"
        orient = host.call("kb_orient", kb_name="main")
    assert (
        orient["recipes"] == 1 and [("rival" in warning) for warning in orient["warnings"]].count(True) == 2
    )


def test_another_pack_adds_a_template(project):
    from kernel_pyrite.registry.scaffold import start

    folder = project.write("../../template/kb.yaml", "description: About {{name}}\n").parent
    plain = plugin(pyrite_templates=lambda: [api.Template("plain", folder)])
    with project.host(plugins={"plain": plain}) as host:
        host.run(lambda library: start(library.read(), project.root / "2025", None, "plain"), tier="write")
    assert project.text("../2025/kb.yaml") == 'description: About 2025\nname: "2025"\n'


def test_an_edit_through_the_api_saves_all_its_changes_or_none(host, project):
    def work(library, last_title):
        with library.edit("main") as edit:
            first = edit.create("adr", "First", fields={"number": len(edit.entries("adr")) + 1})
            edit.create("adr", last_title, fields={"number": len(edit.entries("adr")) + 1})
            edit.update(first.id, {"status": "superseded"})
        return [
            (each.id, each.number("number"), each.status) for each in library.read().entries(entry_type="adr")
        ]

    before = snapshot(project.kb)
    with refused("ENTRY_EXISTS"):
        host.run(lambda library: work(library, "First"), tier="write")
    with refused("READ_ONLY"):
        host.run(lambda library: work(library, "Second"))
    assert snapshot(project.kb) == before
    assert host.run(lambda library: work(library, "Second"), tier="write") == [
        ("first", 1, "superseded"),
        ("second", 2, ""),
    ]


def test_files_as_the_first_release_wrote_them_still_open(project):
    from kernel_pyrite.registry.discovery import registry_file

    fixtures = Path(__file__).parent / "fixtures"
    with project.host(kbs=[fixtures / "kb"]) as host:
        task = host.call("task_status", task_id="add-retries")
        assert (task["assignee"], task["agent_context"]["confidence"]) == ("agent-1", 0.6)
        assert task["lease_expires_at"] and task["evidence"] == ["retry-policy"]
        assert host.call("kb_get", entry_id="retry-policy")["entry"]["links"][0]["note"] == "The work"
        assert host.call("kb_qa_status", kb_name="sample")["coverage"]["by_status"] == {"pass": 1}
        registry = host.run(lambda library: registry_file(library.context))
        registry.parent.mkdir(parents=True)
        shutil.copyfile(fixtures / "registry.yaml", registry)
        assert host.call("kb_registry_health", name="extra")["description"] == "More notes"


def test_the_manuals_settings_and_kb_yaml_do_what_it_says(project):
    manual = (Path(__file__).parents[3] / "docs/packs/pyrite-kb.md").read_text("utf-8")
    for kind, path in (("toml", "../kernel.toml"), ("yaml", "kb.yaml")):
        project.write(path, manual.split(f"```{kind}\n")[1].split("```")[0])
    project.write("../docs/handbook/page.md", "Text")
    decision = {"kb_name": "team", "entry_type": "decision", "title": "Use queues", "date": "2025-01-31"}
    with project.host() as host:
        with refused("SCHEMA_VIOLATION", "at most 8"):
            host.call("kb_create", effort=9, **decision)
        reply = host.call("kb_create", **decision)
        with refused("READ_ONLY"):
            host.call("kb_delete", kb_name="handbook", entry_id="page")
    assert reply["file_path"] == str(project.kb / "decisions" / "proposed" / "2025-01-31-use-queues.md")
    assert "no section 'Decision'" in str(reply["qa_issues"])
