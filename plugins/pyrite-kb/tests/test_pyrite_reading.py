"""Files as people save them, links, listings, QA, prompts and resources."""

import json
import os
import sys
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyrite_support import found, get, ids, refused

from kernel.testing import check_pack
from kernel_pyrite.model.links import body_links

CLEAN = "---\nid: a\ntitle: Café\ntype: event\ndate: 2025-01-31\ntags: [x, 1991]\nanswer: no\n---\n"
CLEAN += "\nSee [[b]].\nMore.\n"


def issues(host, **arguments):
    return [
        (each["rule"], each.get("entry_id")) for each in host.call("kb_qa_validate", **arguments)["issues"]
    ]


def test_the_pack_meets_the_rules_and_has_its_tools_in_their_tiers(project):
    check_pack("pyrite-kb")
    counts = []
    for tier in ("read", "write", "admin"):
        with project.host(tier=tier) as host:
            counts.append(
                sum(each["name"].startswith(("kb_", "task_", "list_edge")) for each in host.tools())
            )
    assert counts == [29, 29 + 11 + 4, 29 + 11 + 4 + 8]


@pytest.mark.parametrize(
    "saved",
    [
        *(CLEAN.encode(encoding) for encoding in ("utf-8", "utf-8-sig", "utf-16", "cp1252")),
        CLEAN.replace("\n", "\r\n"),
        "\n\n" + CLEAN,
        CLEAN.replace("no\n---", "no---"),
        CLEAN.replace("id: a", "id: z\nid: a"),
        CLEAN.replace("[x, 1991]", "x, 1991"),
        CLEAN.replace("tags: [x, 1991]\nanswer: no", "tags: &t ['#x', 1991]\nmetadata: {answer: no}"),
        CLEAN.replace("title", "Title").replace("type: event", "TYPE: Event").replace("tags", "Tags"),
        CLEAN.replace("2025-01-31", "31 January 2025"),
    ],
)
@pytest.mark.slow
def test_a_file_reads_the_same_however_it_was_saved(project, saved):
    project.write("a.MD", saved)
    with project.host() as host:
        entry = get(host, "a")
        assert ids(host.call("kb_timeline", date_from="2025-01-31", date_to="2025-01"), "events") == ["a"]
    assert (entry["title"], entry["entry_type"], entry["tags"]) == ("Café", "event", ["x", "1991"])
    assert (entry["body"], entry["metadata"], ids(entry, "outlinks")) == (
        "See [[b]].\nMore.",
        {"answer": "no"},
        ["b"],
    )


def test_every_file_is_an_entry_or_named_with_its_cause(project):
    bomb = "a: &a [x, x]\n" + "".join(
        f"{b}: &{b} [{', '.join([f'*{a}'] * 9)}]\n" for a, b in zip("abcdefgh", "bcdefghi", strict=True)
    )
    project.note("fine", "A form\ffeed and an \x1b.")
    project.write("colon.md", "---\nid: colon\ntitle: Plan: phase two\n---\n")
    project.write("bomb.md", f"---\n{bomb}---\n")
    project.write("binary.md", bytes(range(256)) + bytes(999))
    project.write("huge.md", b"x" * (16 * 1024 * 1024 + 1))
    (project.kb / "loop").symlink_to(project.kb)
    (project.kb / "self.md").symlink_to("self.md")
    for passed_over in ("README.md", "_templates/t.md", ".obsidian/x.md", "node_modules/p/x.md"):
        project.write(passed_over, "text")
    bad = {"colon.md", "bomb.md", "binary.md", "huge.md", "loop", "self.md"}
    if sys.platform == "linux":
        os.mkfifo(project.kb / "pipe.md")
        project.write(os.fsdecode(b"caf\xe9.md"), "text")
        bad |= {"pipe.md", "caf\\udce9.md"}
    with project.host() as host:
        listed = host.call("kb_list_entries")
        assert (ids(listed), listed["skipped"]) == (["fine"], len(bad))
        assert listed["entries"][0]["body"] == "A form\ffeed and an \x1b."
        assert host.call("kb_stats")["not_entries"]["paths"] == ["main:README.md", "main:_templates/t.md"]
        first = host.call("kb_qa_validate")["issues"][: len(bad)]
        assert {(each["rule"], each["severity"]) for each in first} == {("unreadable_file", "error")}
        assert {each["path"] for each in first} == bad
        assert next(each["line"] for each in first if each["path"] == "colon.md") == 3
        assert (
            host.call("task_list")["skipped"]
            == host.call("kb_search", query="x", mode="keyword")["skipped"]
            == len(bad)
        )
        missing = host.call("kb_batch_read", entries=[{"entry_id": "colon", "kb_name": "main"}])["not_found"]
        assert missing[0]["error_code"] == "INVALID_FRONTMATTER"


def test_files_that_share_an_id_stay_distinct_and_are_reported(project):
    for path in ("a b.md", "a-b.md", "a_b.md", "Work/x.md", "work/y.md"):
        project.write(path, path)
    with project.host() as host:
        listed = host.call("kb_list_entries")["entries"]
        assert all(entry["file_path"].endswith(get(host, entry["id"])["body"]) for entry in listed)
        assert len(listed) == 5 and get(host, "a-b")["body"] == "a-b.md"
        assert "share the id" in host.call("kb_get", entry_id="a-b")["warnings"][0]
        assert issues(host)[0] == ("id_clash", "a-b")


def test_an_obsidian_vault_links_by_title_alias_file_name_and_path(project):
    project.write("Ideas/Big Idea.md", "# The big one\n\nText")
    project.write("План.md", "---\naliases: [The Plan]\n---\nText")
    project.write("Q3.md", "---\ntitle: 'Q3: goals'\n---\nText")
    project.write("deep/Other note.md", "Text")
    links = "[[big idea|x]] ![[The Plan#a]] [[Q3: goals]] [o](deep/Other%20note.md) ![[pic.png]] [[no/such]] [[Gone]]"
    project.write("Home.md", f"{links} [[Ideas/Big Idea]] [[Home]] `[[code]]`\n\n```\n[[fenced]]\n```\n")
    (project.kb / "kb.yaml").unlink()
    with project.host(kbs=[project.kb]) as host:
        assert [(each.get("title"), each["relation"]) for each in get(host, "home")["outlinks"]] == [
            ("The big one", "wikilink"),
            ("План", "transclusion"),
            ("Q3: goals", "wikilink"),
            (None, "transclusion"),
            (None, "wikilink"),
            ("Other note", "markdown_link"),
        ]
        assert ids(host.call("kb_backlinks", entry_id="big-idea", kb_name="kb"), "backlinks") == ["home"]
        assert get(host, "The big one")["id"] == "big-idea"


@settings(max_examples=500, derandomize=True, deadline=None, database=None)
@given(
    st.lists(
        st.sampled_from([*"[]|#^!`\n :\\()<>", "[[", "]]", "```", "~~~", "a", "kb:", "é", "](", ".md"]),
        max_size=40,
    )
)
@pytest.mark.slow
def test_a_wikilinks_span_is_its_target_in_any_text(pieces):
    body = "".join(pieces)
    for link in body_links(body, "folder/x.md"):
        assert link.relation == "markdown_link" or body[slice(*link.span)] == link.target
    assert [link.target for link in body_links(f"[[first]]\n\n{body}", "x.md")][:1] == ["first"]


@pytest.mark.slow
def test_text_made_to_slow_the_link_parsers_down_is_still_read(project):
    for number, piece in enumerate(
        ["[[", "`", "` ``", "](", "[[a|", "```\n", " " * 999 + "\n", "a.py", "a/", "](a.md"]
    ):
        project.note(f"n{number}", piece * (200_000 // len(piece)) + " x.md [[n0]]")
    with project.host() as host:
        assert host.call("kb_qa_status")["total_entries"] == 10


@pytest.mark.slow
def test_an_edit_by_hand_is_seen_within_two_seconds(host, project):
    project.note("old", "walrus")
    assert get(host, "old")["body"] == "walrus"
    project.note("new", "walrus", folder="notes")
    assert get(host, "new")
    project.note("new", "narwal", folder="notes")
    (project.kb / "old.md").unlink()
    project.write("kb.yaml", "name: main\ndescription: Changed\n")
    time.sleep(2)
    assert (found(host, "walrus"), found(host, "narwal")) == ([], ["new"])
    assert host.call("kb_list")["knowledge_bases"][0]["description"] == "Changed"


def test_bodies_share_a_budget_on_every_route(project):
    for name in "abcdefg":
        project.note(name, "word " * 6000, status="big")
    with project.host() as host:
        wanted = [{"entry_id": name, "kb_name": "main"} for name in "abc"]
        batch = host.call("kb_batch_read", entries=wanted, body_limit=99_999, fields=["body"])["entries"]
        assert [(len(each["body"]), each["body_length"]) for each in batch] == [(20_000, 29_999)] * 2 + [
            (0, 29_999)
        ]
        for rows in (
            host.call("kb_find_by_status", status="BIG")["entries"],
            host.call("kb_recent")["entries"],
            host.call("kb_search", query="word", mode="keyword", include_body=True)["results"],
        ):
            assert [len(each["body"]) for each in rows] == [8000] * 5 + [0] * 2
        assert host.resource("pyrite://entries/a")["body_truncated"]
        assert '"body_truncated":true' in host.prompt("summarize_entry", entry_id="a")
        last = host.call("kb_read_body", entry_id="a", body_offset=29_990)
        assert (last["body"], last["has_more"]) == ("word word", False)


def test_listings_filter_sort_and_page_alike(project):
    project.note(
        "a",
        tags="[lang/py, x]",
        assignee="Kim",
        due_date="2020-01-02",
        location="Köln",
        updated_at="2020-01-01",
    )
    project.note(
        "b",
        tags="lang/go",
        due_date="1 Jan 2020",
        status="In Progress",
        updated_at="2021-01-01T10:00:00+02:00",
    )
    project.note("c", tags="X", due_date="2020-01-01", status="Done", updated_at="2019-01-01")
    project.note("d", due_date="01/02/2020", updated_at="2018-01-01")
    project.write("shelf/__collection.yaml", "title: Shelf\nupdated_at: 2001-01-01\n")
    with project.host() as host:
        page = host.call("kb_list_entries", limit=2, offset=1, fields=["title"])
        assert page == {"count": 2, "total": 5, "limit": 2, "offset": 1, "has_more": True} | {
            "entries": [{"id": name, "kb_name": "main", "title": name} for name in "ac"]
        }
        assert ids(host.call("kb_list_entries", entry_type="collection")) == ["collection-shelf"]
        assert ids(host.call("kb_list_entries", tag="x")) == ["a", "c"]
        assert ids(host.call("kb_recent", since="2021-01-01T08:00:00Z")) == ["b"]
        assert ids(host.call("kb_find_by_status", status="in_progress")) == ["b"]
        assert (
            ids(host.call("kb_find_by_assignee", assignee="kim"))
            == ids(host.call("kb_find_by_location", location="KÖL"))
            == ["a"]
        )
        overdue = host.call("kb_find_overdue")
        assert ids(overdue) == ["b", "a"] and "1 left out" in overdue["warnings"][0]
        (lang,) = host.call("kb_tags", tree=True, prefix="lang")["tree"]
        assert [child["full_path"] for child in lang["children"]] == ["lang/go", "lang/py"]
        assert "titel" in host.call("kb_recent", fields=["titel"])["warnings"][0]
        with refused("VALIDATION_FAILED", "ambiguous"):
            host.call("kb_timeline", date_from="01/02/2020")


def test_qa_applies_the_rules_and_the_rubrics_of_kb_yaml(project):
    project.write(
        "kb.yaml",
        "name: main\nvalidation: {rules: [{field: size, range: [1, 3]}]}\ntypes:\n  owns: {edge_type: true}\n  adr:\n"
        "    evaluation_rubric:\n    - {checker: body_has_section, params: {heading: Decision}}\n"
        "    - {checker: body_has_pattern, params: {pattern: '(a+)+$'}}\n    - {checker: nonesuch}\n",
    )
    project.note("good", "## Decision\n[[bad]] aaa", type="adr", tags="[t]", size=2)
    project.note(
        "bad", f"[[gone]] {'a' * 50}!", type="adr", tags="[t]", size=9, importance=11, date="2024-13-45"
    )
    project.note("alone", title="Untitled", tags="[t]")
    with project.host() as host:
        assert issues(host, entry_id="good") == [("config_error", None)]
        assert [rule for rule, name in issues(host) if name == "bad"] == [
            "invalid_date",
            "importance_range",
            "schema_violation",
            "broken_link",
            "rubric_violation",
            "rubric_violation",
        ]
        assert {rule for rule, _ in issues(host, entry_id="alone", severity="info")} == {
            "empty_body",
            "rubric_violation",
            "orphan_entry",
        }
        assert issues(host, entry_id="nope") == [("entry_not_found", "nope")]
        assert host.call("list_edge_types")["edge_types"] == [{"type": "owns", "kb_name": "main", "count": 0}]
        assert "evaluation_rubric" not in json.dumps(host.call("kb_orient", kb_name="main", detail="brief"))


@pytest.mark.slow
def test_prompts_resources_and_completion_work_over_the_protocol(project):
    project.note("alpha", "First.", date=time.strftime("%Y-%m-%d"))
    project.note("old-alpha", date="2001-01-01")
    with project.serve("--tier", "read") as server:

        def prompt(name, **arguments):
            return json.dumps(
                server.request("prompts/get", {"name": name, "arguments": arguments})["result"]["messages"]
            )

        def read(uri):
            return json.loads(server.request("resources/read", {"uri": uri})["result"]["contents"][0]["text"])

        assert "wombats" in prompt("research_topic", topic="wombats")
        connections = prompt("find_connections", entry_a="alpha", entry_b="nope")
        assert "First." in connections and "not found" in connections
        assert "alpha" in prompt("daily_briefing", days="3") and "old-alpha" not in prompt("daily_briefing")
        assert [(kb["name"], kb["entries"]) for kb in read("pyrite://kbs")] == [("main", 2)]
        assert len(read("pyrite://kbs/main/entries")) == 2
        assert read("pyrite://entries/alpha") == read("pyrite://entries/main:alpha")
        assert "error" in server.request("resources/read", {"uri": "pyrite://entries/nope"})
        asked = {
            "ref": {"type": "ref/prompt", "name": "summarize_entry"},
            "argument": {"name": "entry_id", "value": "al"},
        }
        assert server.request("completion/complete", asked)["result"]["completion"]["values"] == [
            "alpha",
            "old-alpha",
        ]
