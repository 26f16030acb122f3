"""How entries are cut into passages."""

import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kernel_pyrite.model.parsing import parse
from kernel_pyrite.search.semantic.download import on_disk
from kernel_pyrite.search.semantic.passages import LONGEST
from kernel_pyrite.search.semantic.passages import passages as cut


def entry_of(body, head="title: Title"):
    return parse("kb", "a.md", f"---\n{head}\n---\n{body}".encode(), 0).entry


def passages(entry):
    return cut(entry, lambda text: len(text.split()))


PIECES = st.sampled_from(
    ["\n", "\n\n", "## Head\n", "```\n", "word " * 90, "库" * 300, "x" * 1500, ". ", "[a](b"]
)


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(st.lists(PIECES, max_size=25).map("".join))
def test_passages_cover_the_body_without_gaps_and_none_is_too_long(body):
    entry = entry_of(body)
    pieces = [entry.body[each.start : each.end] for each in passages(entry)]
    assert pieces and "".join(pieces) == entry.body
    assert max(len(piece.encode()) for piece in pieces) <= LONGEST


def test_a_passage_begins_at_a_heading_but_not_at_a_comment_in_code_and_knows_where_it_stands():
    code = f"{'Some words. ' * 40}\n```\n# comment\n```\n"
    first, second, third = passages(entry_of(f"{code}## Setup\n\n{'Steps follow. ' * 70}\n\n{'More. ' * 60}"))
    assert first.end == len(code) and second.text.startswith("Title: Setup Steps")
    assert third.text.startswith("Title: Setup More.")


def test_an_insertion_in_a_long_text_without_headings_changes_few_passages():
    chance = random.Random(0)
    sentences = [f"Sentence {n} {'goes on ' * chance.randint(2, 12)}and ends." for n in range(2000)]
    before = {each.digest for each in passages(entry_of(" ".join(sentences)))}
    sentences.insert(10, "A new thought. " * 20)
    assert len(before) > 150 and len({e.digest for e in passages(entry_of(" ".join(sentences)))} - before) < 8


@pytest.mark.parametrize(
    "piece",
    ["x[i]=f(a,b)+1;", "| 3.14 | 2,718 |\n", "数据库", "Жизнь течёт. ", "{}", f"\n\n## {'§' * 300}\n\n"],
)
@pytest.mark.parametrize(
    "head", ["title: Title", f"title: {'题' * 300}\nsummary: {'要' * 500}"], ids=["short", "long"]
)
def test_no_passage_has_more_tokens_than_the_model_takes_and_no_text_is_left_out(model, piece, head):
    from kernel_pyrite.search.semantic.model import Model

    count = Model(on_disk(str(model), chosen=True)).count_tokens
    entry = entry_of(piece * (4000 // len(piece)), head)
    found = list(cut(entry, count))
    assert "".join(entry.body[each.start : each.end] for each in found) == entry.body
    assert 128 < max(count(each.text) for each in found) <= 256
