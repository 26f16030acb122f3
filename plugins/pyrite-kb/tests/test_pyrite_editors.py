"""Folders that Obsidian, Logseq or basic-memory keep: their settings, their syntax, and their other files."""

import json
import time

import pytest
from pyrite_support import create, found, get, ids, on_entry, refused, snapshot

CANVAS = """{
\t"nodes":[
\t\t{"id":"1","type":"file","file":"in/Plan.md","x":0},
\t\t{"id":"2","type":"text","text":"Say \\"file\\":\\"in/Plan.md\\" and [[Plan#Goal|it]], \\u00e9"},
\t\t{"id":"3","type":"file","file":"media/clip.ogg"}
\t],
\t"edges":[]
}"""


@pytest.fixture
def vault(project):
    project.write(".obsidian/app.json", "{}")
    return project


def listed(host, **arguments):
    return sorted(ids(host.call("kb_list_entries", **arguments)))


def broken(host):
    return [
        each["message"] for each in host.call("kb_qa_validate")["issues"] if each["rule"] == "broken_link"
    ]


def test_tags_in_the_text_count_in_a_vault_alone(project):
    text = '#Work/Email, **#идея** #1984 a#b `#code` [[x #y]] <i style="color: #fff">\n\n# Head\n\n    #indented\n'
    project.write("Day.md", f"---\ntags: [plain]\n---\n{text}")
    with project.host() as host:
        assert get(host, "day")["tags"] == ["plain"]
        project.write("kb.yaml", "name: main\nvault: yes\n")
        create(host, "Other")  # a write reads kb.yaml afresh
        assert get(host, "day")["tags"] == ["plain", "Work/Email", "идея"]
        assert listed(host, tag="#work") == listed(host, where={"tags": "work"}) == ["day"]
        assert found(host, "*", tags=["work"]) == ["day"] and listed(host, tag="wor") == []
        reply = on_entry(host, "kb_update", "day", tags=["plain", "Work/Email", "new"])
        assert "still has #идея" in reply["warnings"][0]
        assert project.text("Day.md") == f"---\ntags: [plain, new]\n---\n{text}"


def test_daily_notes_have_dates_and_open_items_are_listed(vault):
    vault.write(".obsidian/daily-notes.json", '{"format": "YYYY/MM/[Day] DD-MM-YYYY"}')
    vault.write("2025/02/Day 01-02-2025.md", "## Do\n- [ ] Buy clay\n- [x] Done\n\n```\n- [ ] Code\n```\n")
    vault.write("2025-01-31 Friday.md", "> 1. [ ] Quoted\r\n")
    vault.write("2025-03-01.md", "---\ndate: 2020-01-01\n---\n- [x] Done")
    vault.write("2025-13-45.md", "")
    with vault.host() as host:
        assert [each["date"] for each in host.call("kb_timeline")["events"]] == [
            "2020-01-01",
            "2025-01-31",
            "2025-02-01",
        ]
        entries = host.call("kb_list_entries", open_items=True, sort_by="date")["entries"]
        assert [each["open_items"] for each in entries] == [
            [{"text": "Buy clay", "section": "Do"}],
            [{"text": "Quoted"}],
        ]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_obsidians_exclusions_and_kb_yamls_are_honoured(vault, encoding):
    filters = ["archive/", "/\\.draft\\.md$/", "/(?<=x)y/"]
    vault.write(".obsidian/app.json", json.dumps({"userIgnoreFilters": filters}).encode(encoding))
    vault.write(".obsidian/templates.json", '{"folder": "/Meta/Templates"}')
    vault.write("kb.yaml", "name: main\nexclude: ['*.tmp.md', 'build/', '!keep.tmp.md']\n")
    for path in ("Archive/Old.md", "a.draft.md", "x/b.tmp.md", "x/build/c.md", "keep.tmp.md", "Archived.md"):
        vault.write(path, "Text")
    vault.write("Meta/Templates/Day.md", "---\ndate: {{date}}\n: [\n---\n[[Home]]")
    vault.write("Home.md", "[[Old]]")
    with vault.host() as host:
        reply = host.call("kb_list_entries")
        assert sorted(ids(reply)) == ["archived", "home", "keep-tmp"] and "skipped" not in reply
        assert "look-around" in reply["warnings"][0]
        assert host.call("kb_stats")["not_entries"]["count"] == 5 and broken(host) == []
        with refused("VALIDATION_FAILED", "cannot be kept"):
            create(host, "New", folder="Archive")
        assert ids(on_entry(host, "kb_rename", "home", new_id="Start"), "not_rewritten") == [
            "Meta/Templates/Day.md"
        ]
        vault.write(".obsidian/app.json", '{"userIgnoreFilters": ["Start"]')
        assert "app.json is ignored" in str(create(host, "New")["warnings"])
        assert "old" in listed(host)
        vault.write(".obsidian/app.json", '{"userIgnoreFilters": ["Start"]}')
        create(host, "Newer")
        assert "start" not in listed(host)


def test_a_new_note_is_named_by_its_title_and_goes_where_obsidian_puts_it(vault):
    vault.write(".obsidian/app.json", '{"newFileLocation": "folder", "newFileFolderPath": "Inbox"}')
    names = {
        "Ada Quill": "Ada Quill",
        "Заметка 1": "Заметка 1",
        "設計メモ": "設計メモ",
        "Q3: a/b [C#]?": "Q3 a-b C",
    }
    with vault.host() as host:
        for title, name in names.items():
            reply = create(host, title, entry_type="person")
            assert (reply["file_path"], reply["link"]) == (str(vault.kb / f"Inbox/{name}.md"), f"[[{name}]]")
            assert get(host, reply["entry_id"])["title"] == title
        assert "id:" not in vault.text("Inbox/Ada Quill.md") and "title:" not in vault.text(
            "Inbox/Ada Quill.md"
        )
        reply = create(host, "Bo", folder="People/New", body="# Someone")
        assert reply["file_path"] == str(vault.kb / "People/New/Bo.md") and "custom_fields" not in reply
        assert "folder" not in get(host, "bo")["metadata"] and get(host, "bo")["title"] == "Bo"
        host.call("task_create", kb_name="main", title="Fire it")
        assert (vault.kb / "tasks/Fire it.md").exists()
        assert host.call("kb_qa_validate", severity="error")["issues"] == []
        before = snapshot(vault.root)
        with refused("ENTRY_EXISTS"):
            create(host, "ada quill")
        for folder in ("../out", "/tmp", ".obsidian", "x" * 300, "x/" * 3000, ["a"]):
            with refused("VALIDATION_FAILED"):
                create(host, "Cy", folder=folder)
        assert snapshot(vault.root) == before


def test_any_other_knowledge_base_keeps_its_slugs_and_folder_is_a_field(vault):
    vault.write("kb.yaml", "name: main\nvault: false\n")
    with vault.host() as host:
        assert create(host, "Ada Quill", folder="People")["file_path"] == str(vault.kb / "notes/ada-quill.md")
        assert get(host, "ada-quill")["metadata"] == {"folder": "People"}


def test_a_renamed_note_is_named_by_its_title_and_so_are_its_links(vault):
    vault.write("Parks.md", "---\naliases: [Greens]\n---\nText")
    links = '---\ntype: ["[[{0}]]", Shrine]\nstatus: "[[{0}]]"\na: {{up: "[[{0}|p]]"}}\n---\n[[{0}#Top]] [[Greens]]\n'
    vault.write("Fushimi.md", links.format("Parks"))
    with vault.host() as host:
        entry = get(host, "fushimi")
        assert (entry["entry_type"], entry["status"], ids(entry, "outlinks")) == ("parks", "Parks", ["parks"])
        assert entry["entry_types"] == ["parks", "shrine"]
        assert listed(host, entry_type="shrine") == found(host, "*", entry_type="shrine") == ["fushimi"]
        assert not on_entry(
            host, "kb_update", "fushimi", **{k: v for k, v in entry.items() if k != "kb_name"}
        )["changed"]
        reply = on_entry(host, "kb_rename", "parks", new_id="Городские парки")
        assert vault.text("Городские парки.md") == "---\naliases: [Greens]\n---\nText"
        assert vault.text("Fushimi.md") == links.format("Городские парки")
        reply = on_entry(host, "kb_update", reply["entry_id"], title="City Parks")
        assert "kb_rename" in reply["warnings"][0]
        assert on_entry(host, "kb_rename", reply["entry_id"], new_id="city-parks")["file_path"].endswith(
            "City Parks.md"
        )
        assert vault.text("Fushimi.md") == links.format("City Parks")
        assert ids(get(host, "city-parks"), "backlinks") == ["fushimi"]
        vault.write("Zoo.md", "---\nid: 20250101-a\n---\n")
        assert on_entry(host, "kb_rename", "20250101-a", title="Wild Park")["entry_id"] == "20250101-a"
        assert vault.text("Wild Park.md") == "---\nid: 20250101-a\n---\n"


def test_attachments_and_canvases_are_links_and_follow_a_move(vault):
    for path in ("media/clip.ogg", "in/map.png", "out/map.png", "media/a b.xlsx"):
        vault.write(path, b"\xff\0")
    vault.write(
        "in/Plan.md",
        "![[clip.ogg]] ![[gone.png|90]] ![[map.png]] [s](a%20b.xlsx) [[Board.canvas]] ![](no.jpg)",
    )
    vault.write("Board.canvas", CANVAS)
    vault.write("Torn.canvas", "{")
    with vault.host() as host:
        plan = get(host, "plan")
        files = [each["id"] for each in plan["outlinks"] if "resolved" not in each]
        assert files == ["media/clip.ogg", "in/map.png", "Board.canvas", "media/a b.xlsx"]
        assert [(each["id"], each["entry_type"]) for each in plan["backlinks"]] == [
            ("Board.canvas", "canvas")
        ]
        assert ["gone.png" in each or "no.jpg" in each for each in broken(host)] == [True, True]
        assert ids(on_entry(host, "kb_backlinks", "clip.ogg"), "backlinks") == ["plan", "Board.canvas"]
        assert ids(on_entry(host, "kb_delete", "plan", dry_run=True), "dangling_links") == ["Board.canvas"]
        reply = on_entry(host, "kb_rename", "plan", new_id="Aim", folder="out")
        assert (ids(reply, "rewritten"), ids(reply, "not_rewritten")) == (["Board.canvas"], ["Torn.canvas"])
        moved = (
            CANVAS.replace('"file":"in/Plan', '"file":"out/Aim')
            .replace("[[Plan", "[[Aim")
            .replace("\\u00e9", "é")
        )
        assert vault.text("Board.canvas") == moved and "![[in/map.png]]" in vault.text("out/Aim.md")
        on_entry(host, "kb_rename", "clip.ogg", new_id="song", folder="audio")
        assert vault.text("Board.canvas") == moved.replace("media/clip", "audio/song")
        assert vault.text("out/Aim.md").startswith("![[song.ogg]]") and len(broken(host)) == 2
        for name, code in (
            ("map.png", "AMBIGUOUS"),
            ("in/map.png", "ENTRY_EXISTS"),
            ("kb.yaml", "NOT_FOUND"),
        ):
            with refused(code):
                on_entry(host, "kb_rename", name, folder="out")
        host.call("undo")
        assert vault.text("Board.canvas") == moved and (vault.kb / "media/clip.ogg").read_bytes() == b"\xff\0"
        assert len(broken(host)) == 2


def test_a_vault_needs_no_kb_yaml_and_may_hold_a_knowledge_base(project):
    project.write("../.obsidian/app.json", '{"userIgnoreFilters": ["kb/old/"]}')
    project.write("old/Gone.md", "Text")
    project.write("in/Plan.md", "#tag")
    project.write("Board.canvas", CANVAS.replace('"file":"', '"file":"kb/'))
    with project.host() as host:
        assert listed(host) == listed(host, tag="tag") == ["plan"]
        on_entry(host, "kb_rename", "plan", folder="")
        assert '"file":"kb/Plan.md"' in project.text("Board.canvas")
    (project.kb / "kb.yaml").unlink()
    with project.host() as host:
        served = {kb["name"]: kb.get("vault") for kb in host.call("kb_list")["knowledge_bases"]}
        assert served == {"default": None, "project": True}


def test_basic_memorys_relations_are_kept(project):
    lines = [
        "- depends_on [[a]] (for heat)",
        '- "pairs with" [[b]]',
        "- see [[c]]",
        "- Ask [[d]]",
        "- ask [[e]] now",
    ]
    project.note("oven", "\n".join([*lines, "", "## Relations", "- Part of [[f]]", "- [[g]]"]))
    project.note("a")
    with project.host() as host:
        relations = {each["id"]: each["relation"] for each in get(host, "oven")["outlinks"]}
        assert relations == {"a": "depends_on", "b": "pairs with", "f": "Part of"} | dict.fromkeys(
            "cdeg", "wikilink"
        )
        [link] = get(host, "a")["backlinks"]
        assert (link["forward_relation"], link["note"]) == ("depends_on", "for heat")
        on_entry(host, "kb_rename", "a", new_id="fuel")
        assert "- depends_on [[fuel]] (for heat)" in project.text("oven.md")


def test_logseqs_properties_are_fields_that_are_edited_in_place(project):
    page = "type:: [[Book]]\nalias:: Arrakis, [[Sand, World]]\ntags:: sf, #old\nrating:: 7\nauthor:: [[Frank]]\n\n"
    blocks = "- A block\n  id:: 64f0\n  type:: quote\n  page:: 12\n- ```\n  code:: no\n  ```\n"
    project.write("logseq/config.edn", "{}")
    project.write("logseq/bak/pages/Dune.md", "Old")
    project.write("pages/Books___Dune.md", (page + blocks).replace("\n", "\r\n"))
    project.write("pages/Frank.md", "- Text")
    with project.host() as host:
        entry = get(host, "Books/Dune")
        assert (entry["entry_type"], entry["tags"], entry["aliases"]) == (
            "book",
            ["sf", "old"],
            ["Arrakis", "Sand, World"],
        )
        assert entry["metadata"] == {"rating": 7, "author": "[[Frank]]", "page": 12}
        assert listed(host, where={"author": "frank", "rating": {"gt": 6}}) == ["books-dune"]
        on_entry(host, "kb_update", "books-dune", rating=9, title="Dune", unset=["page"])
        on_entry(host, "kb_rename", "frank", new_id="Frank H")
        page = page.replace("7", "9").replace("[[Frank]]", "[[Frank H]]\ntitle:: Dune")
        expected = (page + blocks.replace("  page:: 12\n", "")).replace("\n", "\r\n")
        assert (project.kb / "pages/Books___Dune.md").read_bytes().decode() == expected
        on_entry(host, "kb_update", "books-dune", rating="two\nlines:: 2")
        assert get(host, "books-dune")["metadata"] == {"rating": "two\nlines:: 2", "author": "[[Frank H]]"}
        assert create(host, "New")["file_path"].endswith("pages/New.md")


@pytest.mark.parametrize(("config", "written"), [("", "target: big-oven"), ("vault: true", "[[Big Oven]]")])
def test_a_link_is_removed_and_what_still_links_is_named(project, config, written):
    project.write("kb.yaml", f"name: main\n{config}\n")
    project.write("Big Oven.md", "Text")
    original = project.note("pot", "In the [[Big Oven]].").read_text()
    link = {"source_kb": "main", "source_id": "pot", "target_id": "big-oven"}
    with project.host() as host:
        assert [host.call("kb_link", **link, relation="refines")["created"] for _ in "12"] == [True, False]
        assert written in project.text("pot.md").partition("\n---")[0]
        with refused("NOT_FOUND") as caught:
            host.call("kb_link", **link, remove=True)
        assert caught.value.details["choices"] == ["refines", "wikilink"]
        assert not host.call("kb_link", **link, relation="refines", remove=True, dry_run=True)["removed"]
        reply = host.call("kb_link", **link, relation="refines", remove=True)
        assert reply["removed"] and "still links there as wikilink" in reply["warnings"][0]
        assert project.text("pot.md") == original
        project.note("pot", links="[gone, big-oven]")
        host.call("kb_link", **link | {"target_id": "gone"}, remove=True)
        assert "links: [big-oven]" in project.text("pot.md")
        project.write("C#.md", "---\nid: sharp\n---\n")
        host.call("kb_link", **link | {"target_id": "sharp"})
        assert ids(get(host, "sharp"), "backlinks") == ["pot"]


@pytest.mark.slow
def test_a_running_server_follows_new_attachments_and_settings(vault):
    vault.write("Plan.md", "![[map.png]]")
    vault.write("Old/Draft.md", "Text")
    with vault.serve() as server:
        assert len(broken(server)) == 1
        time.sleep(2)  # so that the system reports the changes, and no first scan finds them
        vault.write("map.png", b"\xff")
        vault.write(".obsidian/app.json", '{"userIgnoreFilters": ["Old/"]}')
        time.sleep(2.5)
        assert (broken(server), listed(server)) == ([], ["plan"])
        vault.write("Old/Later.md", "Text")
        (vault.kb / "map.png").unlink()
        time.sleep(2.5)
        assert (len(broken(server)), listed(server)) == (1, ["plan"])


def test_a_vault_that_is_only_found_takes_nothing_from_default_or_the_registry(vault):
    (vault.kb / "kb.yaml").unlink()
    vault.note("plan")
    with vault.host() as host:
        assert "vault is kb" in create(host, "Aside", kb_name="default")["warnings"][0]
        assert listed(host, kb_name="kb") == ["plan"] and listed(host, kb_name="default") == ["aside"]
        host.call("kb_registry_add", name="mine", path=str(vault.kb))
        assert listed(host, kb_name="mine") == ["plan"]
        host.call("kb_registry_remove", name="mine")
        host.call("kb_registry_add", name="kb", path=str(vault.root / "other"))
        assert "other" in create(host, "There", kb_name="kb")["file_path"]
        assert listed(host) == ["aside", "plan", "there"]


@pytest.mark.slow
def test_a_new_knowledge_base_says_that_it_displaces_a_found_vault(vault):
    (vault.kb / "kb.yaml").unlink()
    vault.note("plan")
    done = vault.cli("kb", "init", "team")
    assert f"{vault.kb} are no longer served" in done.stdout + done.stderr
