"""Another pack's workflow, the hooks around a save, and the reader's search and filters."""

import pytest
from pyrite_support import ids, refused, snapshot

from kernel import ValidationFailed
from kernel_pyrite.api import EntryType, Workflow
from kernel_support import plugin

FIRING = Workflow(
    moves={"queued": ["firing"], "firing": ["cooled", "queued"], "cooled": []},
    free=["queued"],
    held=["firing"],
    settled=["cooled"],
    needs_reason={("firing", "queued")},
    blocker_fields=["after"],
)
POTTERY = plugin(pyrite_entry_types=lambda: [EntryType("load", "A kiln's load.", "loads", workflow=FIRING)])


def edited(host, change):
    def work(library):
        with library.edit("main") as edit:
            return change(edit)

    return host.run(work, tier="write")


@pytest.fixture
def pottery(project):
    project.note("bisque", type="load", status="queued")
    project.note("glaze", type="load", status="queued", after="bisque")
    with project.host(plugins={"pottery": POTTERY}) as host:
        yield host


def test_another_packs_workflow_is_enforced_in_an_edit(pottery):
    with refused("VALIDATION_FAILED", "cannot become 'cooled'"):
        edited(pottery, lambda edit: edit.transition("bisque", "cooled"))
    assert edited(pottery, lambda edit: edit.claim("bisque", "ana")).status == "firing"
    with refused("CONFLICT", "ana"):
        edited(pottery, lambda edit: edit.claim("bisque", "bo"))
    with refused("CONFLICT", "ana"):
        edited(pottery, lambda edit: edit.transition("bisque", "cooled", holder="bo"))
    with refused("VALIDATION_FAILED", "needs a reason"):
        edited(pottery, lambda edit: edit.transition("bisque", "queued"))
    assert edited(pottery, lambda edit: edit.transition("bisque", "queued", reason="Power cut.")).holder == ""


def test_another_packs_workflow_holds_for_kb_update_and_for_blockers(pottery):
    def ready(library):
        work = library.read().work
        return sorted(each.id for each in work.items("main") if FIRING.is_free(each) and work.is_ready(each))

    with refused("VALIDATION_FAILED", "cannot become"):
        pottery.call("kb_update", kb_name="main", entry_id="bisque", status="cooled")
    with refused("VALIDATION_FAILED", "wait for each other"):
        pottery.call("kb_update", kb_name="main", entry_id="bisque", metadata={"after": "glaze"})
    assert pottery.run(ready) == ["bisque"]
    pottery.call("kb_update", kb_name="main", entry_id="bisque", status="firing", assignee="ana")
    pottery.call("kb_update", kb_name="main", entry_id="bisque", status="cooled")
    assert pottery.run(ready) == ["glaze"]


def test_a_workflow_that_names_an_unknown_status_is_refused():
    with pytest.raises(ValueError, match="'cold'"):
        Workflow(moves={"a": ["b"], "b": []}, free=["a"], held=["b"], settled=["cold"])


def test_edges_that_would_close_a_circle_are_refused(host):
    host.call("task_create", kb_name="main", title="Whole")
    host.call("task_create", kb_name="main", title="Part", parent="whole")
    host.call("task_create", kb_name="main", title="Next", dependencies=["whole"])
    for task, needs in (("whole", "part"), ("part", "whole"), ("whole", "next"), ("part", "next")):
        with refused("VALIDATION_FAILED", "wait for each other"):
            host.call("kb_update", kb_name="main", entry_id=task, dependencies=[needs])


@pytest.mark.slow
def test_a_circle_typed_by_hand_is_named_by_task_next_qa_and_doctor(host, project):
    project.note("a", type="task", dependencies="[b]")
    project.note("b", type="task", dependencies="[a]")
    said = (
        host.call("task_next", kb_name="main", assignee="kim"),
        host.call("kb_qa_validate", kb_name="main"),
        project.cli("doctor").stdout,
    )
    assert all("a > b > a" in str(each) or "b > a > b" in str(each) for each in said)


@pytest.mark.parametrize("harm", ["move", "merge markers"])
def test_a_claim_holds_in_other_worktrees_when_the_holders_file_moves_or_breaks(project, tmp_path, harm):
    file = project.note("job", type="task", status="open")
    project.commit()
    project.git("worktree", "add", "-q", tmp_path / "second")
    with project.host() as first, project.host(root=tmp_path / "second", home=tmp_path / "home2") as second:
        first.call("task_claim", kb_name="main", task_id="job", assignee="kim")
        if harm == "move":
            project.write("doing/renamed.md", file.read_bytes())
            file.unlink()
        else:
            file.write_text(
                file.read_text().replace("title:", "<<<<<<< HEAD\na: 1\n=======\n>>>>>>> x\ntitle:")
            )
        with refused("CONFLICT"):
            second.call("task_claim", kb_name="main", task_id="job", assignee="lee")


def test_a_hook_refuses_or_amends_a_save_on_every_route(project):
    def before_save(before, after):
        if "locked" in (before.tags if before else ()):
            raise ValidationFailed(f"{before.id} is locked.")
        return {"words": len(after.body.split())} if after else None

    project.note("law", tags="[locked]")
    with project.host(plugins={"clerk": plugin(pyrite_before_save=before_save)}) as host:
        host.call("kb_create", kb_name="main", entry_type="note", title="Memo", body="Three short words")
        assert "\nwords: 3\n" in project.text("notes/memo.md")
        files = snapshot(project.kb)
        for tool, arguments in (
            ("kb_update", {"title": "New"}),
            ("kb_edit", {"action": "append", "text": "x"}),
            ("kb_rename", {"new_id": "rule"}),
            ("kb_delete", {}),
        ):
            with refused("VALIDATION_FAILED", "law is locked"):
                host.call(tool, kb_name="main", entry_id="law", **arguments)
        assert snapshot(project.kb) == files


def test_a_hook_hears_of_each_saved_change_and_its_failure_is_a_warning(project):
    heard = []

    def after_save(reader, before, after):
        heard.append((before and before.title, after and reader.get(after.id).title))
        if not after:
            raise RuntimeError("private detail")

    with project.host(plugins={"clerk": plugin(pyrite_after_save=after_save)}) as host:
        host.call("kb_create", kb_name="main", entry_type="note", title="Memo")
        host.call("kb_update", kb_name="main", entry_id="memo", title="Dry", dry_run=True)
        host.call("kb_update", kb_name="main", entry_id="memo", title="Note")
        [warning] = host.call("kb_delete", kb_name="main", entry_id="memo")["warnings"]
        assert ids(host.call("kb_list_entries")) == []
    assert heard == [(None, "Memo"), ("Memo", "Note"), ("Note", None)]
    assert "is saved" in warning and "private detail" not in warning


def test_a_reader_searches_and_filters_on_any_field(host, project):
    project.note("mug", "Glazed.", Clay_Body="Stoneware", cones="[6, 10]")
    project.note("tile", "Glazed.", clay_body="porcelain", cones=10)
    project.note("pot", "Bare.", clay_body="stoneware")

    def asked(question):
        return sorted(each.id for each in host.run(lambda library: question(library.read())))

    assert asked(lambda reader: reader.entries(where={"clay_body": "stoneware"})) == ["mug", "pot"]
    assert asked(lambda reader: reader.entries(where={"cones": [6, 7]})) == ["mug"]
    assert asked(lambda reader: reader.search("glaze")) == ["mug", "tile"]
    assert asked(lambda reader: reader.search("glaze", where={"clay_body": "STONEWARE"})) == ["mug"]
    assert asked(lambda reader: reader.search("glaze", where={"clay_body": "none"})) == []
