"""A folder of notes as Obsidian writes them."""

import time

import pytest
from pyrite_support import ids, refused


def links(host, entry_id, key="outlinks"):
    return ids(host.call("kb_get", entry_id=entry_id)["entry"], key)


def rename(host, entry_id, **arguments):
    return host.call("kb_rename", kb_name="main", entry_id=entry_id, **arguments)


@pytest.mark.parametrize(
    ("written", "rewritten"),
    [
        ("[[Green Tea]]", "[[sencha]]"),
        ("[[drinks/Green Tea#Heat|it]]", "[[japan/sencha#Heat|it]]"),
        ('---\nlinks: ["[[Green Tea#Green Tea]]"]\n---\n', '---\nlinks: ["[[sencha#Green Tea]]"]\n---\n'),
        ("[[../food/drinks/Green Tea]]", "[[japan/sencha]]"),
        ('---\nup: "[[Green Tea|tea, green]]"\n---\n', '---\nup: "[[sencha|tea, green]]"\n---\n'),
        ('---\nsee:\n  - "[[green-tea]]"\n  - 7\n---\n', '---\nsee:\n  - "[[sencha]]"\n  - 7\n---\n'),
    ],
)
def test_each_form_of_link_is_followed_and_rewritten(project, written, rewritten):
    project.write("food/drinks/Green Tea.md", "Text")
    project.write("daily/Monday.md", written)
    with project.host() as host:
        assert links(host, "green-tea", "backlinks") == ["monday"]
        rename(host, "green-tea", new_id="sencha", folder="japan")
        assert project.text("daily/Monday.md") == rewritten
        assert links(host, "monday") == ["sencha"]


def test_moving_a_note_keeps_links_in_a_form_that_its_editor_follows(host, project):
    project.write("in/Big Idea.md", "[[./Small]] [[Home]]")
    project.write("in/Small.md", "Text")
    project.write("Home.md", "[[Big Idea]] [[in/Big Idea|it]]")
    rename(host, "big-idea", folder="out")
    assert project.text("out/Big Idea.md") == "[[in/Small]] [[Home]]"
    assert project.text("Home.md") == "[[Big Idea]] [[out/Big Idea|it]]"


def test_file_names_that_differ_only_in_what_a_slug_drops_get_ids_of_their_own(project):
    for name in ("Глава 1", "Урок 1", "C++", "C", "Crème"):
        project.write(f"{name}.md", "Text")
    with project.host() as host:
        assert host.call("kb_qa_validate", severity="error")["issues"] == []
        assert {"c", "creme"} < set(ids(host.call("kb_list_entries")))


def test_a_note_that_was_just_added_or_fixed_is_read_at_once(project):
    project.write("deep/er/Broken.md", "---\n[\n---\n")
    time.sleep(0.05)  # so that the first scan is surely later than the folders' times
    with project.host() as host:
        with refused("INVALID_FRONTMATTER"):
            links(host, "broken")
        project.write("deep/er/Broken.md", "[[New]]")
        assert links(host, "broken") == ["New"]
        project.write("deep/er/New.md", "Text")
        assert links(host, "new", "backlinks") == ["broken"]
