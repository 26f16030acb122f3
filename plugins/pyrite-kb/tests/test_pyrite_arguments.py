"""What callers send that the tools do not list: other spellings, options of other tools, and fields."""

import pytest
from pyrite_support import create, ids, refused


def call(host, tool, **arguments):
    return host.call(tool, kb_name="main", **arguments)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ({"status": "x", "dryRun": True}, "dry_run"),
        ({"body": "More", "append": True}, "kb_edit"),
        ({"body": "More", "mode": "append"}, "kb_edit"),
        ({"body": "More", "section": "Risks"}, "kb_edit"),
        ({"title": "B", "if_version": "0"}, "version"),
        ({"add_tags": ["x"]}, "tags"),
        ({"content": "More"}, "body"),
    ],
)
def test_an_option_that_update_lacks_does_not_become_a_field(host, project, arguments, advice):
    before = project.note("a", "Text").read_text()
    with refused("VALIDATION_FAILED", advice):
        call(host, "kb_update", entry_id="a", **arguments)
    assert project.text("a.md") == before


def test_a_field_with_an_options_name_is_set_if_it_is_declared_held_or_under_metadata(host, project):
    project.write("kb.yaml", "name: main\ntypes: {note: {fields: {content: text}}}")
    assert "custom_fields" not in create(host, "A", content="x", metadata={"section": "1"})
    reply = call(host, "kb_update", entry_id="a", body="Text", section="2", colour="red")
    assert reply["custom_fields"] == ["colour"]
    assert host.call("kb_get", entry_id="a")["entry"]["metadata"] == {
        "content": "x",
        "section": "2",
        "colour": "red",
    }


def test_metadata_is_kept_whatever_its_keys_are_called_and_however_empty(host):
    metadata = {"version": "1.0", "entry_id": "other", "entry_type": "task", "text": "", "list": []}
    create(host, "A", metadata=metadata)
    call(host, "kb_update", entry_id="a", metadata={"version": "2.0", "entry_type": "adr", "more": ""})
    entry = host.call("kb_get", entry_id="a")["entry"]
    assert entry["metadata"] == metadata | {"version": "2.0", "entry_type": "adr", "more": ""}
    assert entry["entry_type"] == "note"


def test_a_bulk_item_gets_its_type_and_links_or_is_refused(host, project):
    project.note("a")
    items = [
        {
            "title": "B",
            "type": "person",
            "links": [{"target_id": "a", "target_kb": "main", "relation": "owns"}],
        },
        {"title": "C", "dry_run": True},
        {"title": "D", "kb_name": "other"},
        {"title": "E", "links": [{"relation": "owns"}]},
    ]
    results = call(host, "kb_bulk_create", entries=items)["results"]
    assert [each.get("field") for each in results] == [None, "dry_run", "kb_name", "links"]
    entry = host.call("kb_get", entry_id="b")["entry"]
    assert (entry["entry_type"], ids(entry, "outlinks")) == ("person", ["a"])


@pytest.mark.parametrize(
    "arguments",
    [
        {"old_text": "one", "new_text": "two"},
        {"old_string": "one", "new_string": "two"},
        {"operation": "replace_section", "heading": "Part", "content": "two"},
    ],
)
def test_an_edit_takes_the_usual_spellings(host, project, arguments):
    project.note("a", "## Part\n\none")
    call(host, "kb_edit", entry_id="a", **arguments)
    assert project.text("a.md").endswith("## Part\n\ntwo\n")


def test_an_edit_does_not_guess_between_appending_and_replacing(host, project):
    before = project.note("a", "## Part\n\none").read_text()
    with refused("VALIDATION_FAILED", "action is required"):
        call(host, "kb_edit", entry_id="a", section="Part", append="two")
    assert project.text("a.md") == before


def test_links_renames_and_claims_take_the_usual_spellings(host, project):
    project.note("a", type="task")
    call(host, "task_decompose", parent_id="a", children=[{"title": "B", "tags": ["db"]}])
    assert call(host, "task_next", agent="kim", tag="db")["assignee"] == "kim"
    assert call(host, "kb_link", source_id="b", target_id="a")["created"]
    assert call(host, "kb_rename", old_id="a", new_folder="old")["file_path"].endswith("old/a.md")


def test_null_clears_a_field_of_the_type_and_no_other(host, project):
    project.note("a", type="person", role="chair", due_date="2020-01-01", colour="red")
    reply = call(host, "kb_update", entry_id="a", role=None, due_date=None, colour=None)
    assert reply["ignored"] == ["colour"]
    assert project.text("a.md").startswith("---\nid: a\ntitle: a\ntype: person\ncolour: red\n---")


def test_adding_a_tag_leaves_the_others_as_they_are_written(host, project):
    project.note("a", tags='["#x", 7]')
    tags = host.call("kb_get", entry_id="a")["entry"]["tags"]
    call(host, "kb_update", entry_id="a", tags=[*tags, "y"])
    assert 'tags: ["#x", 7, y]' in project.text("a.md")
