"""Filtering, sorting, counting and searching by any field."""

import random

import pytest
from pyrite_support import Project, found, ids, refused

from kernel import Caller

FILMS = {
    "alien": 'Director: ["[[Ridley Scott]]"]\nrating: 8\nseen: 3 Feb 2024\nyear: 1979\nrelease: 1.10\ntags: [sf/old]',
    "blade": 'director: "[[people/Ridley Scott|Sir Ridley]]"\nrating: "6"\nseen: 2024-02-03T22:00:00Z\nrelease: 1.1',
    "dune": "director: [Denis Villeneuve, Kim]\nrating: 10\nseen: 2025-01-01\nreview: {state: Waiting}\ncode: 007",
    "heat": "director: michael mann\nrating: high\nseen: 01/02/2025\ndraft: yes\ncode: 7\nstatus: In Progress",
    "legend": 'director: "[[rs]]"\nrating:\ncompany: Zanzibar Freight\ndate: 1985\nlifecycle: active',
}


@pytest.fixture(scope="module")
def films(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("films"))
    for name, fields in FILMS.items():
        folder = "Films/Old" if name == "alien" else "Films" if name < "h" else "Films and more"
        project.write(f"{folder}/{name}.md", f"---\n{fields}\n---\nA picture.\n")
    project.write("people/Ridley Scott.md", "---\nid: rs\n---\n")
    with project.host(kbs=[project.kb]) as host:
        yield host


def listed(host, **arguments):
    return host.call("kb_list_entries", fields=["title"], **arguments)


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ({"director": "ridley scott"}, "alien blade legend"),
        ({"DIRECTOR": "[[Ridley Scott]]", "rating": {"gte": 6}}, "alien blade"),
        ({"director": "Sir Ridley"}, "blade"),
        ({"director": "Ridley"}, ""),
        ({"director": ["kim", "Michael Mann"]}, "dune heat"),
        ({"director": {"in": []}}, ""),
        ({"director": {"not": "Ridley Scott", "exists": True}}, "dune heat"),
        ({"director": {"not": {"in": ["Kim", "Ridley Scott"]}}}, "heat rs"),
        ({"rating": 6}, "blade"),
        ({"rating": {"gt": "6", "lte": 10}}, "alien dune"),
        ({"rating": {"lt": 8}}, "blade"),
        ({"rating": {"exists": False}}, "legend rs"),
        ({"rating": None}, "legend rs"),
        ({"seen": "2024-02-03"}, "alien blade"),
        ({"seen": {"lte": "February 3, 2024"}}, "alien blade"),
        ({"seen": {"gt": "2024-02-03"}}, "dune"),
        ({"seen": {"gte": "2024-02-03T23:00:00+02:00", "lt": 2025}}, "blade"),
        ({"seen": "2024-02"}, "alien blade"),
        ({"date": {"gte": "1980-01-01"}}, "legend"),
        ({"year": {"lt": "1980"}}, "alien"),
        ({"release": "1.10"}, "alien"),
        ({"code": "007"}, "dune"),
        ({"code": 7}, "heat"),
        ({"draft": True}, "heat"),
        ({"status": "in-progress"}, "heat"),
        ({"review.state": "waiting"}, "dune"),
        ({"review": {"exists": True}}, "dune"),
        ({"tags": "#SF/old", "entry_type": "note"}, "alien"),
        ({"tags": "sf"}, ""),
        ({"importance": 5, "lifecycle": "active", "rating": 8.0}, "alien"),
        ({"importance": {"exists": True}}, ""),
        ({"director": "x' OR 1=1 --%"}, ""),
    ],
)
def test_a_list_and_a_search_give_the_entries_that_meet_the_conditions(films, where, expected):
    assert sorted(ids(listed(films, where=where))) == expected.split()
    assert sorted(found(films, "*", where=where)) == expected.split()


@pytest.mark.parametrize(
    "wanted",
    [
        {"above": 3},
        {},
        {"gte": "high"},
        {"gte": "01/02/2025"},
        {"gte": 3, "lt": "2025-01-01"},
        {"exists": 3},
        [None],
        [[1]],
        list(range(201)),
        {"not": {"not": 1}},
        {"not": {"gte": 1, "exists": True}},
    ],
)
def test_a_condition_that_makes_no_sense_is_refused(films, wanted):
    with refused("VALIDATION_FAILED") as caught:
        listed(films, where={"rating": wanted})
    assert caught.value.details["field"] == "where"


def test_what_cannot_match_is_explained(films):
    for arguments in (
        {"where": {"directer": {"not": "Kim"}}},
        {"sort_by": "directer"},
        {"count_by": "directer"},
    ):
        assert listed(films, **arguments)["warnings"] == [
            "No entry has a field 'directer'. Did you mean director?"
        ]
    assert "Did you mean Films" in listed(films, folder="flims")["warnings"][0]
    assert listed(films, where={"seen": {"gte": "2025-01-01"}})["warnings"] == [
        "1 left out for a seen that cannot be compared with dates."
    ]
    assert "warnings" not in listed(films, where={"director": "Nobody"})


def test_a_folder_takes_in_those_below_it(films):
    assert sorted(ids(listed(films, folder="./films/"))) == ["alien", "blade", "dune"]
    assert found(films, "picture", folder="Films\\Old") == ["alien"]


def test_a_list_sorts_by_any_field_with_texts_and_then_the_rest_last(films):
    assert ids(listed(films, sort_by="rating"))[:4] == ["dune", "alien", "blade", "heat"]
    assert ids(listed(films, sort_by="seen", sort_order="asc"))[:4] == ["alien", "blade", "dune", "heat"]
    pages = [listed(films, sort_by="rating", limit=2, offset=offset) for offset in (0, 2, 4, 6)]
    assert len({each for page in pages for each in ids(page)}) == pages[0]["total"] == 6


def test_a_list_counts_by_a_field(films):
    reply = listed(films, count_by="director", folder="Films")
    counts = {each["value"]: each["count"] for each in reply["counts"]}
    assert counts == {"Ridley Scott": 2, "Denis Villeneuve": 1, "Kim": 1}
    reply = listed(films, count_by="rating")
    assert [each["value"] for each in reply["counts"]] == [6, 8, 10, "high"]
    assert (reply["total_entries"], reply["without_value"]) == (6, 2)


def test_every_fields_text_is_searched_and_the_snippet_names_the_field(films):
    [hit] = films.call("kb_search", query="zanzibar", mode="keyword")["results"]
    assert (hit["id"], hit["snippet"]) == ("legend", "company: <mark>Zanzibar</mark> Freight")
    assert found(films, "waiting") == ["dune"]


def test_a_write_shows_at_once_and_a_token_learns_no_hidden_field(project):
    project.write("../secret/kb.yaml", "name: secret\n")
    project.write("../secret/plan.md", "---\nsalary: 9\n---\n")
    project.note("open", size=1)
    with project.host() as host:
        host.call("kb_update", kb_name="main", entry_id="open", size=2)
        assert [ids(listed(host, where={"size": n})) for n in (1, 2)] == [[], ["open"]]
    with project.host(caller=Caller("guest", "read", {"kb": frozenset({"main"})})) as host:
        assert listed(host, where={"salar": 9})["warnings"] == ["No entry has a field 'salar'."]
        assert listed(host, count_by="salary")["counts"] == []
        assert ids(listed(host, where={"salary": {"not": 1}})) == ["open"]


@pytest.mark.slow
def test_pages_of_many_entries_agree_with_a_plain_sort(project):
    chance = random.Random(0)
    sizes = {f"n{n}": size for n, size in enumerate(chance.sample(range(5000), 2400))}
    for name, size in sizes.items():
        project.note(name, size=size, weight=-size)
    with project.host() as host:
        for low, high, offset, limit in (
            (0, 5000, 1100, 200),
            (0, 2000, 0, 1),
            (100, 900, 50, 20),
            (0, 1500, 3, 5),
        ):
            wanted = sorted(
                (name for name in sizes if low <= sizes[name] < high), key=sizes.get, reverse=True
            )
            page = {"offset": offset, "limit": limit, "sort_by": "weight", "sort_order": "asc"}
            reply = listed(host, where={"size": {"gte": low, "lt": high}}, **page)
            assert (ids(reply), reply["total"]) == (wanted[offset : offset + limit], len(wanted))
            for where in ({"size": {"gte": low, "lt": high}}, {"size": {"not": {"gte": high}, "gte": low}}):
                hits = host.call("kb_search", query="note", mode="keyword", where=where, limit=200)
                assert set(ids(hits, "results")) <= set(wanted) and hits["total"] == len(wanted)
        for limit in (100, 4000):
            where, above = {"size": {"not": {"lt": limit}}}, sum(size >= limit for size in sizes.values())
            assert listed(host, where=where)["total"] == above
            assert host.call("kb_search", query="*", mode="keyword", where=where)["total"] == above


def test_the_script_or_kb_yaml_chooses_the_stemmer(project):
    project.note("one", "Новая заметка о красной машине, and running.")
    project.note("two", "Заметки: красный автомобиль. Οι άνθρωποι.")
    project.note("english", "Kinder")
    project.write("../de/kb.yaml", "name: de\nlanguage: de-CH\n")
    project.write("../de/haus.md", "Die Häuser der Kinder")
    with project.host() as host:
        for query in ("заметка", "заметки", "красная", "заме*"):
            assert sorted(found(host, query)) == ["one", "two"]
        assert (found(host, '"новые заметки"'), found(host, "runs"), found(host, "ανθρώπων")) == (
            ["one"],
            ["one"],
            ["two"],
        )
        assert found(host, "Haus Kindern") == found(host, "hauser") == ["haus"]
        hits = host.call("kb_search", query="Häusern машины", mode="keyword")["results"]
        assert "<mark>Häuser</mark>" in str(hits) and "<mark>машине</mark>" in str(hits)
    project.write("kb.yaml", "name: main\nlanguage: German\n")
    with project.host() as host:
        assert sorted(found(host, "Kindern")) == ["english", "haus"]
    project.write("kb.yaml", "name: main\nlanguage: elvish\n")
    with project.host() as host:
        assert "no stemmer" in host.call("kb_search", query="Kinder", mode="keyword")["warnings"][0]


def test_a_field_of_objects_says_why_it_finds_and_counts_nothing(project):
    project.note("a", review="{state: done}", cast="[Kim, Lee, '[[Kim|K]]']")
    project.note("b")
    with project.host() as host:
        for asked in ({"where": {"review": "done"}}, {"count_by": "review"}, {"sort_by": "review"}):
            assert "such as review.state" in host.call("kb_list_entries", **asked)["warnings"][0]
        assert "warnings" not in host.call("kb_list_entries", where={"id": "b", "review": {"exists": True}})
        counted = host.call("kb_list_entries", count_by="cast")
        assert ([each["count"] for each in counted["counts"]], counted["without_value"]) == ([1, 1], 1)
