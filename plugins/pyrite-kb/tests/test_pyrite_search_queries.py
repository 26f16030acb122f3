"""Queries that broke other search engines."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyrite_support import Project, found, refused

BODIES = {
    "ticket": "Closed OPS-0042 in src/app today; we can't reopen it.",
    "other-ticket": "OPS has 0042 reasons.",
    "chinese": "今天更新数据库配置",
    "french": "Une crème brûlée, et план работы.",
    "cpp": "Written in C++ and C# for .NET, see example.net.",
    "vitamin": "Take vitamin C for a net gain.",
    "kanban": "Kanban limits production. A foo and a bar-baz.",
    "lean": "Products flow. Lean limits waste, and waste, and waste. A foo.",
}


@pytest.fixture(scope="module")
def shelf(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("queries"))
    for number, (name, body) in enumerate(BODIES.items()):
        project.note(
            name, body, title=f"Entry number{number}", date=f"202{number}-01-01", tags=f"[t{number % 2}, all]"
        )
    project.note("archived", "Kanban", lifecycle="archived")
    with project.host(kbs=[project.kb]) as session:
        yield session


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        *((query, ["ticket"]) for query in ("OPS-0042", '"OPS-0042"', "src/app", "can't", "closing")),
        *((query, ["chinese"]) for query in ("数据库", "配置", "库")),
        *((query, ["french"]) for query in ("creme", "CRÈME", "План", "brûl*")),
        *((query, ["cpp"]) for query in ("C++", "c#", ".NET")),
        *(
            (query, ["kanban"])
            for query in ("foo AND bar-baz", "producti*", "limits NOT lean", "kanbna", '"limits production')
        ),
        ("(kanban OR vitamin) AND NOT gain", ["kanban"]),
        ("kanban limits foo", ["kanban", "lean"]),
        ('"production limits"', []),
        ("zzzznothing", []),
    ],
)
def test_a_query_finds_what_its_writer_meant(shelf, query, expected):
    assert found(shelf, query) == expected


def test_filters_apply_before_paging(shelf):
    assert sorted(found(shelf, "entry", tags=["all", "T1"], date_from="2022", date_to="2025")) == [
        "french",
        "vitamin",
    ]
    pages = [found(shelf, "entry", limit=3, offset=offset) for offset in (0, 3, 6, 9)]
    assert sorted(each for page in pages for each in page) == sorted(BODIES)


def test_a_hit_is_small_marks_its_words_and_says_what_was_not_done(shelf):
    reply = shelf.call("kb_search", query="creme", mode="keyword", expand=True)
    (hit,) = reply["results"]
    assert hit.keys() == {"id", "kb_name", "entry_type", "title", "date", "rank", "snippet"}
    assert "<mark>crème</mark>" in hit["snippet"] and "expand did nothing" in reply["warnings"][0]
    assert "spelt nearly" in shelf.call("kb_search", query="kanbna", mode="keyword")["warnings"][0]
    with refused("QUERY_TOO_LONG"):
        found(shelf, "a " * 501)


PIECES = st.sampled_from(
    [*'()"*-:+#\\^~ \0', " AND ", " OR ", " NOT ", "foo", "kanban", "库", "é", "ß", "İ", "(" * 40]
)


@pytest.mark.slow
@settings(max_examples=400, derandomize=True, deadline=None, database=None)
@given(st.lists(PIECES | st.text(max_size=3), max_size=20).map("".join).filter(str.strip))
def test_no_typed_query_is_an_error(shelf, query):
    assert set(found(shelf, query)) <= BODIES.keys()


@pytest.mark.parametrize(
    ("query", "marked"),
    [
        ("C++ c# .NET", "<mark>C++</mark> and <mark>C#</mark> for <mark>.NET</mark>, see example.net"),
        ("数据库", "更新<mark>数据库</mark>配置"),
        ("план brulee", "<mark>brûlée</mark>, et <mark>план</mark>"),
        ("wasted", "limits <mark>waste</mark>, and <mark>waste</mark>, and <mark>waste</mark>."),
        ("producti*", "Kanban limits <mark>production</mark>."),
    ],
)
def test_a_snippet_marks_every_form_of_the_words_and_no_other(shelf, query, marked):
    assert marked in shelf.call("kb_search", query=query, mode="keyword")["results"][0]["snippet"]


def test_a_snippet_comes_from_where_the_words_stand_in_a_long_body(project, host):
    project.note("long", "Filler — text. " * 9000 + "A Café opened. " + "More text. " * 50)
    (hit,) = host.call("kb_search", query="cafe", mode="keyword")["results"]
    assert "A <mark>Café</mark> opened" in hit["snippet"] and len(hit["snippet"]) < 200


@pytest.mark.parametrize(("word", "query"), [("Harbour", "harbour"), ("Гавань", "гавань"), ("Café", "cafe")])
def test_a_snippet_and_its_section_are_right_wherever_a_long_body_is_cut_into_pieces(
    project, host, word, query
):
    for shift in range(24):  # the first piece ends after 2,500 bytes: before the word, in it, or in a letter
        before = f"# Начало\n\n{'я' * 1225}{'.' * shift}\n\n## Порт\n\nэта"
        project.note(f"long-{shift}", f"{before} {word} есть\n\n## Конец\n\n{'я ' * 3000}")
    host.call("kb_index_sync")
    hits = host.call("kb_search", query=query, mode="keyword", limit=24)["results"]
    assert [hit["section"] for hit in hits] == ["Порт"] * 24
    assert all(f"Порт эта <mark>{word}</mark> есть ## Конец" in hit["snippet"] for hit in hits)


def test_a_snippet_is_sought_as_far_into_a_japanese_text_as_into_an_english_one(project, host):
    project.note("long", f"改善 {'日本語の文章です。' * 900} 改善 トヨタ {'日本語。' * 3000}")
    host.call("kb_get", entry_id="long")
    (hit,) = host.call("kb_search", query="改善 トヨタ", mode="keyword")["results"]
    assert "<mark>改善</mark> <mark>トヨタ</mark>" in hit["snippet"]


def test_an_entry_whose_title_tells_nothing_has_no_neighbours_by_keywords(project, host):
    project.note("the", "Some text.")
    project.note("other", "Some text.")
    assert host.call("kb_discover_neighbors", entry_id="the", kb_name="main", mode="keyword")["total"] == 0


def test_a_title_outranks_an_id_and_close_words_outrank_scattered_ones(project, host):
    project.note("jim-lee", "Jim Lee. Jim Lee.", title="Jim P. Lee")
    project.note("author", "Wrote much. " * 50, title="Jim Lee")
    project.note("a-scattered", "Batch one two three four five size.")
    project.note("b-close", "One two three batch size four five six.")
    assert found(host, "jim lee") == ["author", "jim-lee"]
    assert found(host, "batch size") == ["b-close", "a-scattered"]


@pytest.mark.parametrize("query", ["*", "invoice", "monthly invoice"])
def test_pages_of_equal_hits_fit_together_whichever_index_gives_them(project, tmp_path, query):
    """Behind a load balancer, each page may come from another replica."""
    names = [f"bill{number:03}" for number in range(150)]
    with project.host(home=tmp_path / "one") as one, project.host(home=tmp_path / "two") as two:
        for name in names[75:]:
            project.note(name, "A monthly invoice.")
        one.call("kb_index_sync")
        assert found(one, query)
        for name in names[:75]:
            project.note(name, "A monthly invoice.")
        for host in (one, two):
            host.call("kb_index_sync")
        pages = [found((one, two)[page % 2], query, limit=10, offset=10 * page) for page in range(15)]
    assert sorted(name for page in pages for name in page) == names


@pytest.mark.parametrize(
    "before",
    ["x " * 1248 + " bobcat ", "x " * 1298 + " catalog ", "Plain words here. " * 1200 + "bobcat scat " * 40],
    ids=["at the start of a piece", "at the end of a piece", "many times"],
)
def test_a_snippet_shows_the_word_and_not_another_that_holds_it(project, host, before):
    project.note("long", f"{before}{'y ' * 500}cat")
    (hit,) = host.call("kb_search", query="cat", mode="keyword")["results"]
    assert hit["snippet"].endswith("y <mark>cat</mark>")
