"""The kit's readers of prose: markdown, named paths and words."""

from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kernel.kit import fulltext, text
from kernel.kit.markdown import Markdown
from kernel.kit.mentions import mentioned_paths

PIECES = [
    *(
        "[[a]]",
        "[[é|b]]",
        "![[c#d]]",
        "[e](f.md)",
        "[g][h]",
        "[h]: i.md",
        '<img src="j.png">',
        '<a href="',
        '">',
    ),
    *("`", "```", "%%", "<!--", "-->", "<div>", "# ", "===", "    ", "> ", "- ", "\t- ", "!!! note\n\n    "),
    *("\n", "\r\n", "\r", "\n\n", "數", "😀", "\ud83d", "\\", "|", "["),
]


@settings(derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join))
def test_each_place_is_that_of_the_text_whatever_comes_before_it(body):
    page = Markdown(body)
    assert all(body[slice(*link.span)] == link.target for link in page.links)
    assert all(one.span.end <= other.span.start for one, other in pairwise(page.links))
    assert all(heading.text in body[heading.start : heading.end] for heading in page.headings)
    assert all(body.startswith(each.text, each.start) for each in page.paragraphs())


def test_headings_are_those_that_a_reader_sees():
    body = "One\n===\n\n## Two ##\n\n```\n# code\n```\n\n<!--\n# note\n-->\n\n> # quote\n\n%%\n# mine\n%%\n\n#tag\n"
    assert [(each.level, each.text) for each in Markdown(body).headings] == [(1, "One"), (2, "Two")]


@pytest.mark.parametrize(
    ("prose", "paths"),
    [
        ("See ./src/a.py:12, or src\\b.py.", ["src/a.py", "src/b.py"]),
        ("In app/[id]/page.tsx and [this](docs/x.md).", ["app/[id]/page.tsx", "docs/x.md"]),
        ("The Makefile, e.g. in tools/.", ["tools", "Makefile"]),
        ("Update clients/*/README.md, and all of `src/**/*.ts`.", ["src"]),
        ("At https://example.org/src/a.py", []),
    ],
)
def test_paths_are_found_in_prose(prose, paths):
    assert mentioned_paths(prose) == paths


@pytest.mark.parametrize("word", ["running", "caches", "generously", "dying", "Crème", "STRASSE"])
def test_small_collections_and_the_full_text_index_stem_alike(word):
    assert [*map(text.stem, text.words(word))] == [*map(fulltext.stem, fulltext.tokens(word))]


def test_a_word_covers_its_other_forms_and_the_parts_of_an_identifier():
    assert text.coverage("run invoice", "running refreshInvoiceCache") == 1
