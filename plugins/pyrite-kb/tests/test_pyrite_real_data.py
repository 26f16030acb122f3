"""Real knowledge bases, and the replies that Pyrite gave for one of them."""

import json

import pytest
from pyrite_support import DATA, ids, needs_data, snapshot

from kernel.testing import open_host, serve

pytestmark = needs_data


@pytest.fixture(scope="module")
def replay(tmp_path_factory):
    settings = {"pyrite-kb": {"kbs": [str(DATA / "kbs" / "boyd")]}}
    with open_host("pyrite-kb", root=tmp_path_factory.mktemp("root"), settings=settings) as session:

        def both(number, **changes):
            (file,) = (DATA / "formats" / "pyrite-replies").glob(f"{number:02}-*.json")
            record = json.loads(file.read_text("utf-8").replace("<KBS>", (DATA / "kbs").as_posix()))
            return session.call(record["tool"], **record["arguments"] | changes), record["reply"]

        yield both


@pytest.mark.slow
def test_every_real_file_is_an_entry_and_reading_changes_none(tmp_path):
    before = snapshot(DATA / "kbs")
    files = {str(path) for path in before if path.suffix == ".md" and path.name != "README.md"}
    with serve(
        "--tier", "read", "--packs", "pyrite-kb", "--kb", DATA / "kbs", cwd=tmp_path, home=tmp_path
    ) as server:
        pages = [
            server.call("kb_list_entries", fields=["file_path"], limit=200, offset=n)
            for n in range(0, 1000, 200)
        ]
        assert server.call("kb_qa_status")["total_entries"] == len(files)
        assert len(server.call("kb_list")["knowledge_bases"]) == 13
        hits = server.request(
            "tools/call", {"name": "kb_search", "arguments": {"query": "the theory of systems"}}
        )
        assert 4000 < len(hits["result"]["content"][0]["text"].encode()) < 10_000
    assert sorted(entry["file_path"] for page in pages for entry in page["entries"]) == sorted(files)
    assert snapshot(DATA / "kbs") == before


@pytest.mark.parametrize("number", [11, 12, 13, 14])
def test_an_entry_reads_as_in_pyrite(replay, number):
    ours, theirs = (reply["entry"] for reply in replay(number))
    for key, value in theirs.items():
        if key in ("links", "outlinks", "backlinks"):
            name = "target_id" if key == "links" else "id"
            assert sorted(link[name] for link in ours[key]) == sorted(link[name] for link in value)
        elif key == "tags":
            assert sorted(ours[key]) == sorted(value)
        elif key == "metadata":
            assert ours[key] == {name: item for name, item in value.items() if name not in ours}
        elif value not in (None, "") and not key.endswith("_at"):
            assert ours[key] == value, key


@pytest.mark.parametrize(
    ("number", "key"),
    [(7, "results"), (8, "results"), (10, "results"), (17, "entries"), (18, "entries"), (19, "entries"),
     (21, "events"), (24, "backlinks")],
)  # fmt: skip
def test_a_list_holds_the_same_entries_as_in_pyrite(replay, number, key):
    ours, theirs = replay(number)
    assert sorted(ids(ours, key)) == sorted(ids(theirs, key))


@pytest.mark.parametrize("number", [5, 6, 9])
def test_pyrites_best_hits_are_among_ours(replay, number):
    ours, theirs = replay(number)
    assert set(ids(theirs, "results")[:3]) <= set(ids(ours, "results"))


def test_counts_chunks_and_issues_agree_with_pyrite(replay):
    for number, keys in (
        (3, ["kb", "kb_type", "total_entries", "read_only"]),
        (16, ["body", "body_length", "body_offset", "body_chunk_size", "has_more"]),
        (22, ["tag_count", "has_more"]),
        (25, ["count", "truncated"]),
        (26, ["total_entries", "total_issues", "issues_by_severity", "issues_by_rule", "coverage"]),
        (30, ["edge_types", "total"]),
        (31, ["count", "tasks"]),
    ):
        ours, theirs = replay(number)
        assert {key: ours[key] for key in keys} == {key: theirs[key] for key in keys}
    ours, theirs = replay(23)
    assert sorted(map(str, ours["tags"])) == sorted(map(str, theirs["tags"]))
    for number in (28, 29):
        ours, theirs = replay(number, limit=50)
        assert set(ids(theirs)) <= set(ids(ours))
