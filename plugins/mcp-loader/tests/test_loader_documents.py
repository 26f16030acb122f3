import json
import shutil
from pathlib import Path

import pytest
import yaml
from hypothesis import example, given, settings
from hypothesis import strategies as st
from loader_server import ticket, tickets
from loader_support import FIXTURES, MARK, counts, snapshot, warned

from kernel import ValidationFailed
from kernel.kit.frontmatter import Document
from kernel_loader.mirror import items, scalars, timestamps
from kernel_loader.sources import json_path
from kernel_loader.sources.config import ItemPaths

VECTORS = Path(__file__).parents[3].parent / "shared/data/formats/mcp-loader/yaml-scalars.json"
seeded = settings(derandomize=True, deadline=None, max_examples=300, database=None)
awkward = st.text(" \t\n\r:#-?'\"\\|>&*a0.e~\x00\x85\u2028\ufeff é😀", max_size=50) | st.text(max_size=20)
keys = st.text("ab0*.\\", max_size=3)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | awkward,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=3),
    max_leaves=10,
)


def test_document_has_every_scalar_and_the_canonical_names(site):
    raw = {"key": 7, "summary": "Bug: tax", "text": "Steps \n\n", "at": "2024-03-01T08:00:00Z", "paid": False}
    raw |= {"cost": 2.0, "due": None, "labels": ["x"]}
    report = site.mirror(raw, item={"id": "key", "title": "summary", "body": "text", "updatedAt": "at"})
    assert (site.folder / "7.md").read_text() == (
        '---\nat: 2024-03-01T08:00:00Z\ncost: 2\ndue: null\nid: "7"\nkey: 7\npaid: false\nsummary: "Bug: tax"\n'
        'title: "Bug: tax"\nupdatedAt: 2024-03-01T08:00:00Z\n---\n\nSteps\n'
    )
    assert warned(report, "left out: labels")


def test_item_without_a_body_ends_at_the_fence_and_the_empty_paths_are_named(site):
    report = site.mirror({"id": "a"})
    assert (site.folder / "a.md").read_text() == "---\nid: a\n---\n"
    assert warned(report, "item.body")
    assert warned(report, "Every sync will read everything")


def test_labels_people_and_comments_can_be_kept(site):
    raw = ticket(
        1, labels=[{"name": "bug"}, {"name": "ui"}], who={"name": "kim"}, talk=[{"by": "a", "text": "Hi"}]
    )
    mapping = {"fields": {"tags": "labels.*.name", "assignee": "who.name"}, "sections": {"Comments": "talk"}}
    assert "warnings" not in site.mirror(raw, item=mapping)
    document = site.documents()["T-1.md"]
    assert (document.fields["tags"], document.fields["assignee"]) == (["bug", "ui"], "kim")
    assert document.body == "Text\n\n## Comments\n\n- by: a\n- text: Hi"


def test_two_ids_never_share_a_file_and_each_keeps_its_own(site):
    ids = [
        "a/b",
        "a b",
        "a-b",
        "A-B",
        "任务",
        "задача",
        "item",
        "../x",
        "x",
        "CON",
        "README",
        "y" * 130,
        "y" * 131,
    ]
    site.mirror(*(ticket(1, id=each) for each in ids))
    names = {document.fields["id"]: name for name, document in site.documents().items()}
    assert names.keys() == set(ids)
    assert len({name.lower() for name in names.values()}) == len(ids)
    assert [names[each] for each in ("a/b", "任务", "../x", "y" * 130)] == [
        "a-b.md",
        "item.md",
        "x.md",
        "y" * 120 + ".md",
    ]
    assert counts(site.mirror(*(ticket(1, id=each, body=each) for each in reversed(ids)))) == (0, len(ids), 0)
    assert {document.body: name for name, document in site.documents().items()} == names
    assert site.call("loader_read", id="a b")["body"] == "a b"


def test_someone_elses_file_or_link_is_never_written_over(site, tmp_path):
    site.folder.mkdir()
    (site.folder / "T-1.md").write_text("My own notes")
    (outside := tmp_path / "outside.md").write_text("---\nid: T-2\n---\nPrivate")
    (site.folder / "T-2.md").symlink_to(outside)
    (site.folder / "T-3.md").write_text("---\nid: T-3\n---\nBy hand")
    assert site.mirror(*tickets(3))["added"] == 3
    assert (site.folder / "T-3.md").read_text().endswith("By hand")
    assert (site.folder / "T-1.md").read_text() == "My own notes"
    assert outside.read_text().endswith("Private")
    assert site.call("loader_read", id="T-2")["body"] == "Text"


def test_bad_items_are_named_and_cost_only_themselves(site):
    deep = json.loads("[" * 45 + "]" * 45)
    report = site.mirror(
        ticket(1), "text", {"id": True}, ticket(2, a=deep), ticket(3, note="x" * 1_000_000), ticket(4)
    )
    assert site.ids() == {"T-1", "T-4"}
    assert [each["item"] for each in report["skipped"]] == [2, 3, 4, 5]
    assert report["skipped"][3]["id"] == "T-3"


def test_items_nested_too_deeply_at_the_same_place_of_two_pages_are_both_named(site, tracker):
    deep = json.loads("[" * 45 + "]" * 45)
    tracker.items = [{"id": "a"}, {"id": "b", "deep": deep}, {"id": "c"}, {"id": "d", "deep": deep}]
    site.configure(limit=2)
    assert [(each["page"], each["item"]) for each in site.sync()["skipped"]] == [(1, 2), (2, 2)]


def test_id_that_comes_twice_with_other_content_is_reported(site):
    assert warned(site.mirror(ticket(1), ticket(1, body="Other")), "came twice")


def test_line_ends_that_git_changed_are_no_change(site):
    site.mirror(ticket(1, body="One\nTwo"))
    path = site.folder / "T-1.md"
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert counts(site.sync(full=True)) == (0, 0, 1)


def test_braids_folder_is_taken_over_without_a_rewrite(site, tracker):
    shutil.copytree(FIXTURES / "braid", site.folder)
    tracker.items = json.loads((FIXTURES / "items.json").read_text("utf-8"))
    (site.folder / "mine.md").write_text("---\nid: mine\n---\n")
    before = snapshot(site.folder)
    mark = {"url": tracker.url, "tool": "list_items", "since": "2024-03-02T00:00:00Z"}
    (site.folder / MARK).write_text(json.dumps(mark))
    assert counts(site.sync()) == (0, 0, 1)
    assert tracker.calls[0]["since"] == mark["since"]
    assert counts(site.sync(full=True)) == (0, 0, 3)
    assert snapshot(site.folder).items() >= before.items()
    del tracker.items[0]
    assert site.sync(prune=True)["prunedFiles"] == ["12.md"]


def test_mirror_of_the_first_release_carries_on_where_it_stopped(site, tracker, constant_url):
    shutil.copytree(FIXTURES / "mirror", site.folder)
    tracker.items = tickets(3)
    site.configure(url=constant_url, limit=1)
    assert counts(site.sync()) == (1, 0, 1)
    assert tracker.calls[0] == {"limit": 1, "since": ticket(1)["updatedAt"]}
    assert site.mark() == ticket(3)["updatedAt"]


def test_stored_plan_of_a_killed_sync_says_which_files_it_wrote(site, tracker):
    shutil.copytree(FIXTURES / "killed-sync", site.folder)
    tracker.items = [ticket(3)]
    assert site.sync(prune=True)["prunedFiles"] == ["T-1.md"]
    assert (site.folder / "T-2.md").exists()


@pytest.mark.skipif(not VECTORS.is_file(), reason="the output of Braid's YAML library is not at hand")
def test_scalars_and_keys_are_spelled_as_by_braids_library():
    vectors = json.loads(VECTORS.read_text("utf-8"))
    for each in vectors["scalars"]:
        assert scalars.frontmatter({"k": each["value"], "z": 1}) == each["line"] + "z: 1"
    written = scalars.frontmatter(dict.fromkeys(sorted(vectors["keyOrder"]), 1))
    assert list(yaml.load(written, yaml.BaseLoader)) == vectors["keyOrder"]


@seeded
@given(st.dictionaries(awkward, awkward, max_size=4), awkward.filter(bool))
@example({"\ufeff": "", "<<": "a", "---": "a"}, "a")
def test_any_text_reads_back_as_it_came(fields, item_id):
    # Braid trims the end of the frontmatter, so the last field is one that has nothing to lose.
    raw = fields | {"id": item_id, "\U0010fffd": 1}
    assert Document.parse(items.render(raw, ItemPaths()).content).fields == raw


@pytest.mark.slow
@seeded
@given(st.dictionaries(awkward | st.sampled_from(["id", "title", "body", "updatedAt"]), values, max_size=5))
def test_any_item_is_a_readable_document_or_a_clear_refusal(raw):
    paths = ItemPaths(fields={"kept": "body"}, sections={"More": "title"})
    try:
        item = items.render({"id": "a"} | raw, paths)
    except ValidationFailed as refusal:
        assert "no id" in refusal.message or ("read back" in refusal.message and "u0000" in json.dumps(raw))
    else:
        assert Document.parse(item.content).fields["id"] == item.id
        assert timestamps.later(item.stamp, 5) == 5 or timestamps.position(item.stamp) >= 5


@pytest.mark.parametrize(
    ("path", "found"),
    [
        ("a.1.b", 2),
        ("a.*.b", [1, 2]),
        ("a.2.b", None),
        ("a.-1", None),
        ("a.b", None),
        (r"@odata\.next", "n"),
        ("0", 0),
    ],
)
def test_dotted_path_gives_its_value_or_none(path, found):
    assert json_path.read({"a": [{"b": 1}, {"b": 2}], "@odata.next": "n", "0": 0}, path) == found


@seeded
@given(st.text("ab0*.\\²", max_size=9), st.dictionaries(keys, values, max_size=3))
@pytest.mark.slow
def test_any_path_is_placed_where_it_is_read_or_is_refused(path, holder):
    json_path.read(holder, path)
    try:
        json_path.place(holder, path, "placed")
    except ValueError as refusal:
        assert "has a value of its own" in str(refusal)
    else:
        assert json_path.read(holder, path) == "placed"


@seeded
@given(st.lists(st.text("ab0*. é", min_size=1, max_size=4), min_size=1, max_size=5))
def test_escaped_names_are_steps_of_their_own(names):
    assert json_path.steps(".".join(name.replace(".", "\\.") for name in names)) == tuple(names)
