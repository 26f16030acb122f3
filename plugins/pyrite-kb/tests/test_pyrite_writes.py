"""Creating, updating, editing, linking, renaming and deleting entries."""

import difflib

import pytest
from pyrite_support import create, found, get, ids, on_entry, refused, snapshot

SCHEMA = """name: main
types:
  book:
    subdirectory: books/{genre}
    required: [title, author]
    fields:
      genre: {type: select, values: [novel, science fiction]}
      shelf: {type: select, options: [a, b], allow_other: true, default: a}
      pages: {type: number, min: 1}
"""


def changed_lines(before, after):
    return [line for line in difflib.ndiff(before.splitlines(), after.splitlines()) if line[0] in "+-"]


def test_a_new_entry_is_a_file_and_searchable_at_once(host, project):
    reply = create(
        host, "Plan: phase two", body="Wombats first.", tags=["a"], metadata={"n": 0, "title": "x"}, odd=False
    )
    assert reply["file_path"] == str(project.kb / "notes" / "plan-phase-two.md")
    entry = get(host, "plan-phase-two")
    assert (entry["title"], entry["version"]) == ("Plan: phase two", reply["version"])
    assert entry["metadata"] == {"n": 0, "odd": False, "title": "x"}
    assert found(host, "wombat") == ["plan-phase-two"]


def test_create_never_overwrites_an_entry_or_an_unreadable_file(host, project):
    create(host, "Daily log", body="first")
    project.write("notes/broken.md", "---\nid: broken\nassignee: [@kim]\n---\n")
    before = snapshot(project.kb)
    for title in ("Daily log", "DAILY  log!", "Broken"):
        with refused("ENTRY_EXISTS"):
            create(host, title, body="second")
    with refused("INVALID_FRONTMATTER", "line 3"):
        on_entry(host, "kb_update", "broken", status="x")
    assert snapshot(project.kb) == before


def test_titles_of_any_script_get_distinct_portable_files_inside_the_folder(host, project):
    titles = [
        "C++",
        "C#",
        "План 2",
        "Отчёт 2",
        "数据库",
        "🎉",
        "../../up",
        "CON",
        "README",
        "Q3: goals",
        "x" * 900,
        "2025-01-31",
    ]
    made = [create(host, title)["entry_id"] for title in titles]
    assert [get(host, each)["title"] for each in made] == titles
    names = [path.name for path in (project.kb / "notes").iterdir()]
    assert len(names) == len(titles) and all(name.isascii() and ":" not in name for name in names)
    assert not {"con.md", "readme.md"} & set(names)


def test_no_id_type_folder_or_symlink_leads_a_write_outside(host, project, tmp_path):
    create(host, "Safe")
    (outside := tmp_path / "outside").mkdir()
    (project.kb / "people").symlink_to(outside)
    project.write(
        "kb.yaml",
        "name: main\ntypes: {up: {subdirectory: ../..}, hid: {subdirectory: .git}, person: {}, note: {}}",
    )
    for fields in (
        {"id": "../x"},
        {"entry_type": "../x"},
        *({"entry_type": kind} for kind in ("up", "hid", "person")),
    ):
        with refused("VALIDATION_FAILED"):
            create(host, "Out", **fields)
    for arguments in (
        {"folder": ".."},
        {"folder": "people"},
        {"folder": str(outside)},
        {"new_id": "a/b"},
        {"folder": "a:b"},
    ):
        with refused("VALIDATION_FAILED"):
            on_entry(host, "kb_rename", "safe", **arguments)
    for entry_id in ("*", "notes/safe", "Safe", "saf", "../kb.yaml"):
        with refused("NOT_FOUND"):
            on_entry(host, "kb_delete", entry_id)
    assert not list(outside.iterdir()) and get(host, "safe")


def test_kb_yaml_decides_types_folders_defaults_and_enums(host, project):
    project.write("kb.yaml", SCHEMA)
    with refused("UNDECLARED_TYPE") as caught:
        create(host, "A note")
    assert caught.value.details["declared_types"] == ["book"]
    assert create(host, "A note", allow_undeclared=True)["created"]
    assert host.call("task_create", kb_name="main", title="Tasks need no declaration")["created"]
    with refused("SCHEMA_VIOLATION", "one of novel, science fiction"):
        create(host, "Odd", entry_type="book", genre="poem")
    reply = create(host, "Dune", entry_type="book", genre="science fiction", pages=0)
    assert reply["file_path"].endswith("books/science-fiction/dune.md")
    assert [(each["field"], each["rule"]) for each in reply["warnings"]] == [
        ("author", "required"),
        ("pages", "range"),
    ]
    assert get(host, "dune")["metadata"]["shelf"] == "a"
    assert on_entry(host, "kb_update", "dune", shelf="z")["warnings"][0]["rule"] == "enum"
    project.write("kb.yaml", SCHEMA + "validation: {enforce: yes}\n")
    with refused("SCHEMA_VIOLATION", "author is required"):
        create(host, "Anonymous", entry_type="book")
    project.note("old", type="book", genre="poem")
    assert on_entry(host, "kb_update", "old", pages=3)["changed"]


def test_an_event_needs_a_date_and_an_entry_a_title(host):
    for fields in ({"entry_type": "event"}, {"entry_type": "event", "date": "2025-13-45"}, {"title": " "}):
        with refused("VALIDATION_FAILED"):
            create(host, **{"title": "Launch"} | fields)
    assert create(host, "Vague", date="soon")["warnings"][0]["field"] == "date"


def test_a_read_only_or_misconfigured_knowledge_base_takes_no_write(host, project):
    project.note("a")
    for config, code in (
        ("name: main\nread_only: yes\n", "READ_ONLY"),
        ("name: main\ntypes: [\n", "INVALID_FILE"),
    ):
        project.write("kb.yaml", config)
        with refused(code):
            create(host, "New")
        with refused(code):
            on_entry(host, "kb_delete", "a")
        assert get(host, "a")["kb_name"] == "main"


def test_bulk_create_refuses_item_by_item(host):
    entries = [
        {"title": "One", "extra": 1},
        {"title": "One"},
        {"title": "Cut", "body": "x", "body_truncated": True},
        {},
        {"title": "Two"},
    ]
    reply = host.call("kb_bulk_create", kb_name="main", entries=entries)
    codes = [result.get("error_code") for result in reply["results"]]
    assert codes == [None, "ENTRY_EXISTS", "VALIDATION_FAILED", "VALIDATION_FAILED", None]
    assert (reply["created"], reply["failed"], get(host, "one")["metadata"]) == (2, 3, {"extra": 1})
    with refused("VALIDATION_FAILED"):
        host.call("kb_bulk_create", kb_name="main", entries=[{"title": f"n{n}"} for n in range(51)])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_an_update_changes_its_own_line_and_no_other_byte(host, project, encoding):
    text = "---\r\nid: a\r\nTitle: 'Crème'\r\ndue: 2025-01-31  # firm\r\nrank: 0\r\n"
    text += "Status: old\r\nmetadata:\r\n  deep: one\r\n---\r\nBody"
    file = project.write("a.md", text.encode(encoding))
    file.chmod(0o640)
    on_entry(host, "kb_update", "a", status="new", deep="two")
    assert file.read_bytes() == text.replace("old", "new").replace("one", "two").encode(encoding)
    assert file.stat().st_mode & 0o777 == 0o640


def test_sending_a_read_back_writes_nothing(host, project):
    project.note("b")
    file = project.note(
        "a", "See [[b]].", type="event", date="2020-01-01", tags="x, 7", metadata="{k: [1]}", fips=12
    )
    before, entry = file.stat(), get(host, "a")
    reply = host.call("kb_update", entry_id="a", **entry)
    assert not reply["changed"] and {"links", "file_path", "id"} <= set(reply["ignored"])
    assert {"tags", "status", "importance", "body", "k"} <= set(reply["unchanged"])
    assert (file.stat().st_ino, file.stat().st_mtime_ns) == (before.st_ino, before.st_mtime_ns)


def test_retitling_keeps_the_id_and_unset_removes_a_field(host, project):
    project.write("x.md", "---\ntitle: First name\nold: 1\n---\n")
    on_entry(host, "kb_update", "first-name", title="Second name", unset=["old"])
    assert (get(host, "first-name")["title"], get(host, "first-name")["metadata"]) == ("Second name", {})


def test_a_stale_version_is_a_conflict(host, project):
    version = create(host, "A")["version"]
    project.write("notes/a.md", project.text("notes/a.md") + "By hand.\n")
    for tool, arguments in (
        ("kb_update", {"status": "x"}),
        ("kb_delete", {}),
        ("kb_rename", {"new_id": "b"}),
    ):
        with refused("CONFLICT"):
            on_entry(host, tool, "a", version=version, **arguments)
    assert on_entry(host, "kb_update", "a", status="x", version=get(host, "a")["version"])["changed"]


def test_a_long_body_that_was_read_in_part_cannot_be_written_back(host):
    body = " ".join(f"word{n}" for n in range(1100))
    create(host, "Long", body=body)
    part = get(host, "long")
    for arguments in ({"body_truncated": True, "allow_shrink": True}, {}):
        with refused("VALIDATION_FAILED"):
            on_entry(host, "kb_update", "long", body=part["body"], **arguments)
    with refused("VALIDATION_FAILED", "kb_edit"):
        on_entry(host, "kb_update", "long", body=part["body"] + " and a long new ending" * 100)
    assert on_entry(host, "kb_update", "long", body=body + " more")["changed"]
    assert on_entry(host, "kb_update", "long", body="short", allow_shrink=True)["changed"]


def test_a_dry_run_shows_the_diff_and_writes_nothing(host, project):
    project.note("a", "text")
    project.note("b", "[[a]]")
    before, one = snapshot(project.kb), {"kb_name": "main", "entry_id": "a"}
    for tool, arguments, line in (
        ("kb_create", {"kb_name": "main", "entry_type": "note", "title": "C"}, "+title: C"),
        ("kb_bulk_create", {"kb_name": "main", "entries": [{"title": "C"}]}, "+title: C"),
        ("kb_update", one | {"status": "new"}, "+status: new"),
        ("kb_edit", one | {"action": "append", "text": "more"}, "+more"),
        ("kb_rename", one | {"new_id": "z"}, "+[[z]]"),
        ("kb_delete", one, "-text"),
        ("kb_link", {"source_id": "a", "source_kb": "main", "target_id": "b"}, "+- target: b"),
    ):
        assert line in host.call(tool, dry_run=True, **arguments)["diff"].splitlines()
    assert snapshot(project.kb) == before


BODY = "Intro\n\n## Todo #home\n\n- one\n\n```\n## Risks\n```\n\n"
BODY += "## Risks\n\nFire.\n\n### Small\n\nMice.\n\n## End\n\nFire again."


@pytest.mark.parametrize(
    ("arguments", "old", "new"),
    [
        ({"action": "replace", "old_text": "Mice", "text": "Rats"}, "Mice", "Rats"),
        (
            {"action": "replace", "old_text": "Fire", "text": "Ice", "section": "end"},
            "Fire again",
            "Ice again",
        ),
        ({"action": "append", "text": "Last."}, "again.", "again.\n\nLast."),
        ({"action": "append", "text": "Flood.", "section": "## Risks"}, "Mice.", "Mice.\n\nFlood."),
        (
            {"action": "replace_section", "text": "None.", "section": "Risks"},
            "Fire.\n\n### Small\n\nMice.",
            "None.",
        ),
        ({"action": "replace_section", "text": "### Small\nAnts.", "section": "Small"}, "Mice.", "Ants."),
    ],
)
def test_an_edit_changes_only_its_passage(host, project, arguments, old, new):
    before = project.note("a", BODY).read_text()
    on_entry(host, "kb_edit", "a", **arguments)
    assert project.text("a.md") == before.replace(old, new)


@pytest.mark.parametrize(
    ("arguments", "code", "candidate"),
    [
        ({"action": "replace_section", "section": "## Todo"}, "NOT_FOUND", "## Todo #home"),
        ({"action": "replace", "old_text": "Fire"}, "AMBIGUOUS", "Fire again"),
        ({"action": "replace", "old_text": "fire  again"}, "NOT_FOUND", "Fire again"),
    ],
)
def test_an_edit_with_no_match_or_several_shows_the_candidates(host, project, arguments, code, candidate):
    before = project.note("a", BODY).read_text()
    with refused(code) as caught:
        on_entry(host, "kb_edit", "a", text="x", **arguments)
    assert candidate in str(caught.value.details["candidates"]) and project.text("a.md") == before


def test_a_link_is_added_once_and_a_delete_reports_what_dangles(host, project):
    before = project.note("a", links="[old]").read_text()
    project.note("b")
    project.note("t", type="task", dependencies="[b]")
    link = {"source_id": "a", "source_kb": "main", "relation": "supports"}
    assert [host.call("kb_link", target_id="b", **link)["created"] for _ in range(2)] == [True, False]
    assert len(changed_lines(before, project.text("a.md"))) == 2
    assert [(each["id"], each["relation"]) for each in get(host, "b")["backlinks"]] == [("a", "supported_by")]
    with refused("NOT_FOUND"):
        host.call("kb_link", target_id="later", **link)
    assert not host.call("kb_link", target_id="later", allow_dangling=True, **link)["resolved"]
    assert ids(on_entry(host, "kb_delete", "b"), "dangling_links") == ["a", "t"]
    assert not (project.kb / "b.md").exists()


def test_a_rename_rewrites_every_kind_of_link_in_every_knowledge_base(project):
    project.write("pic.png", "")
    project.note(
        "old", "Me: [[old#top]] ![p](pic.png) [u](user.md) [w](https://example.org/a.md)", title="The Thing"
    )
    prose = (
        "[[old]] [[old|label]] ![[old^b]] [[main:old]] [t](old.md#x) [[The Thing]] `[[old]]` [[older]] old"
    )
    project.note(
        "user", prose, links="[old, {to: old, type: owns}]", references="main:old", parent="old", kind="old"
    )
    project.write("../other/kb.yaml", "name: other")
    project.write(
        "../other/far.md", "---\nlinks:\n- target: old  # why\n  kb: main\n---\n[[main:old]] [[old]]\n"
    )
    project.write("../shut/kb.yaml", "read_only: true")
    project.write("../shut/stuck.md", "[[main:old]]")
    with project.host() as host:
        reply = on_entry(host, "kb_rename", "old", new_id="new", folder="deep/er")
        assert sorted(ids(get(host, "new"), "backlinks")) == ["far", "user", "user", "user"]
        assert (
            get(host, "new")["body"]
            == "Me: [[new#top]] ![p](../../pic.png) [u](../../user.md) [w](https://example.org/a.md)"
        )
    assert (ids(reply, "rewritten"), ids(reply, "not_rewritten")) == (["user", "far"], ["stuck", "user"])
    assert project.text("user.md") == (
        "---\nid: user\ntitle: user\nlinks: [new, {to: new, type: owns}]\nreferences: main:new\n"
        "parent: new\nkind: old\n---\n\n"
        "[[new]] [[new|label]] ![[new^b]] [[main:new]] [t](deep/er/new.md#x) [[The Thing]] `[[old]]` [[older]] old\n"
    )
    assert (
        project.text("../other/far.md")
        == "---\nlinks:\n- target: new  # why\n  kb: main\n---\n[[main:new]] [[old]]\n"
    )
    assert not (project.kb / "old.md").exists()


def test_a_contested_id_takes_no_write_until_a_rename_settles_it(host, project):
    project.note("queues", "A decision.", folder="a")
    project.note("queues", "A task.", folder="b")
    with refused("AMBIGUOUS") as caught:
        on_entry(host, "kb_delete", "queues")
    first, second = (each["id"] for each in caught.value.details["candidates"])
    on_entry(host, "kb_update", first, status="kept")
    on_entry(host, "kb_rename", second, new_id="queues-task")
    assert (get(host, "queues")["status"], get(host, "queues-task")["body"]) == ("kept", "A task.")
    with refused("ENTRY_EXISTS"):
        on_entry(host, "kb_rename", "queues", new_id="queues-task")


def test_an_assessment_is_an_entry_and_says_that_no_model_took_part(host, project):
    project.write("kb.yaml", SCHEMA)
    project.note("bad", type="event")
    project.note("good", "[[bad]]", tags="[a]")
    reply = on_entry(host, "kb_qa_assess", "bad", tier=2, create_tasks=True)
    assert (reply["qa_status"], reply["llm_available"]) == ("fail", False)
    assert get(host, reply["assessment_id"])["metadata"]["target_entry"] == "bad"
    assert on_entry(host, "kb_qa_assess", "bad", create_tasks=True)["task_id"] == reply["task_id"]
    everything = host.call("kb_qa_assess", kb_name="main")
    assert (everything["assessed"], everything["skipped"]) == (2, 1)
    assert host.call("kb_qa_status", kb_name="main")["coverage"]["by_status"] == {"fail": 1, "pass": 2}


def test_text_that_would_not_read_back_is_refused(host, project):
    before = project.write("a.md", "Crème".encode("cp1252")).read_bytes()
    with refused("VALIDATION_FAILED", "read back"):
        on_entry(host, "kb_update", "a", body="Ã©tÃ© Ã\xa0 NÃ®mes")  # these bytes are valid UTF-8
    with refused("VALIDATION_FAILED", "read back"):
        create(host, "B", body="x\0" * 3000)
    assert (project.kb / "a.md").read_bytes() == before


def test_no_key_under_metadata_changes_what_an_entry_is(host):
    create(host, "A", metadata={"ID": "b", "type": "task"})
    assert (get(host, "a")["entry_type"], get(host, "a")["metadata"]) == ("note", {"ID": "b", "type": "task"})


def test_a_field_that_a_file_holds_twice_is_reported_and_set_in_both_places(host, project):
    project.write("a.md", "---\nstatus: done\nmetadata:\n  status: open\n  ids: &i [x]\nids: *i\n---\nText\n")
    assert get(host, "a")["status"] == "open" and "which wins" in str(
        on_entry(host, "kb_qa_validate", "a")["issues"]
    )
    on_entry(host, "kb_update", "a", status="new", ids=["y"])
    assert project.text("a.md").count("status: new") == 2 and get(host, "a")["metadata"] == {"ids": ["y"]}
    assert "which wins" not in str(on_entry(host, "kb_qa_validate", "a")["issues"])
