"""Reading an entry by any of its names, and reading part of it."""

import pytest
from pyrite_support import Project, ids, refused

GUIDE = """Opening words.

## Set-up (Linux)

Fire the kiln. ^fire

### Notes

Mind the walrus.

```sh
## Not a heading ^nor-a-block
```

## Glaze: mixing

- ash
- clay ^clay
  - red

> Stir well.

^quote

### Notes

Mind the penguin.
"""


@pytest.fixture(scope="module")
def place(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("sections"))
    head = "---\nid: guide\ntitle: The Kiln Guide\naliases: [Manual, Shared]\n---\n"
    project.write("books/Kilns.md", (head + GUIDE).replace("\n", "\r\n").encode("utf-8-sig"))
    project.note(
        "a", "[[guide#Glaze: mixing]] [[Manual#^fire|fire]] [x](books/Kilns.md#set-up-linux)", title="Shared"
    )
    project.note("b", "[[Raku Firing#Heat]] and [[books/Raku Firing]]")
    project.note("c", "[the note](Raku%20Firing.md)")
    with project.host(kbs=[project.kb]) as host:
        yield project, host


def get(place, name="guide", **arguments):
    return place[1].call("kb_get", entry_id=name, **arguments)["entry"]


def test_a_read_takes_a_title_an_alias_or_a_path_and_a_write_takes_only_the_id(place):
    project, host = place
    paths = (
        "books/Kilns.md",
        "books\\kilns",
        "kb/books/Kilns.md",
        str(project.kb / "books/Kilns.md"),
        "Kilns.md",
    )
    for name in ("the kiln guide", "Manual", "[[Manual]]", "Kilns", *paths):
        assert get(place, name)["id"] == "guide"
    with refused("AMBIGUOUS") as caught:
        get(place, "Shared")
    assert sorted(each["id"] for each in caught.value.details["candidates"]) == ["a", "guide"]
    for name in ("../Kilns.md", "other/Kilns.md", "/", ""):
        with refused("NOT_FOUND"):
            get(place, name)
    with refused("NOT_FOUND") as caught:
        host.call("kb_edit", kb_name="main", entry_id="Manual", action="append", text="More")
    assert caught.value.details["did_you_mean"][0] == "guide"


@pytest.mark.parametrize(
    ("section", "start", "end"),
    [
        ("Set-up (Linux)", "## Set-up", "block\n```"),
        ("#set-up-linux", "## Set-up", "block\n```"),
        ("## glaze mixing", "## Glaze", "penguin."),
        ("Glaze: mixing#Notes", "### Notes", "penguin."),
        ("^fire", "Fire the", "kiln. ^fire"),
        ("#^clay", "- clay", "- red"),
        ("^quote", "> Stir", "^quote"),
    ],
)
def test_a_section_or_a_block_is_read_alone(place, section, start, end):
    entry = get(place, section=section)
    assert entry["body"].startswith(start) and entry["body"].endswith(end)
    assert GUIDE[entry["section_offset"] :].startswith(entry["body"]) and "body_truncated" not in entry
    assert get(place, section=entry["section"], fields=["body"])["body"] == entry["body"]


def test_a_section_that_is_missing_or_there_twice_is_refused(place):
    for section in ("Not a heading", "^nor-a-block", "Glaze", "#", " "):
        with refused("NOT_FOUND"):
            get(place, section=section)
    with refused("AMBIGUOUS") as caught:
        get(place, section="Notes")
    assert [each["section"] for each in caught.value.details["candidates"]][1] == "Glaze: mixing#Notes"


def test_a_long_section_is_paged_and_never_saved_as_the_whole_body(place):
    host, first = place[1], get(place, section="^fire", body_limit=5)
    rest = host.call("kb_read_body", entry_id="Manual", section="^fire", body_offset=5)
    assert first["body_truncated"] and first["body"] + rest["body"] == "Fire the kiln. ^fire"
    with refused("VALIDATION_FAILED", "section"):
        host.call("kb_update", entry_id="guide", **get(place, section="^fire"))


def test_an_outline_names_each_section_as_it_can_be_asked_for(place):
    entry = get(place, outline=True)
    assert "body" not in entry and entry["blocks"] == ["^fire", "^clay", "^quote"]
    assert [each["level"] for each in entry["outline"]] == [2, 3, 2, 3]
    for each in entry["outline"]:
        text = GUIDE[each["offset"] : each["offset"] + each["length"]]
        assert get(place, section=each["section"])["body"] == text.strip()
    assert len(get(place, outline=True, section="Glaze: mixing")["outline"]) == 2


def test_links_and_hits_name_their_sections(place):
    sections = ["Glaze: mixing", "^fire", "set-up-linux"]
    assert [each["sections"] for each in (*get(place, "a")["outlinks"], *get(place)["backlinks"])] == [
        sections
    ] * 2
    for query, section in (
        ("penguin", "Glaze: mixing#Notes"),
        ("fire kiln", "Set-up (Linux)"),
        ("opening", None),
    ):
        assert place[1].call("kb_search", query=query, mode="keyword")["results"][0].get("section") == section


def test_a_note_that_is_not_written_yet_has_backlinks(place):
    reply = place[1].call("kb_backlinks", kb_name="main", entry_id="raku firing")
    assert reply["exists"] is False and sorted(set(ids(reply, "backlinks"))) == ["b", "c"]
    with refused("NOT_FOUND"):
        place[1].call("kb_backlinks", kb_name="main", entry_id="firing")
