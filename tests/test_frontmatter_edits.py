"""An edit changes the lines that it means to, and no others."""

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from kernel import KernelError
from kernel.kit.frontmatter import Document


def edited(head, changes, remove=()):
    document = Document.parse(f"---\n{head}---\nBody\n".encode())
    text = document.with_fields(changes, remove=remove).to_bytes().decode()
    return text.removeprefix("---\n").removesuffix("---\nBody\n")


@pytest.mark.parametrize(
    ("before", "changes", "after"),
    [
        ("due: 2025-01-31  # firm\nn: 1\n", {"n": 2}, "due: 2025-01-31  # firm\nn: 2\n"),
        ("due: 2025-01-31  # firm\n", {"due": "2025-02-01"}, "due: 2025-02-01  # firm\n"),
        ("a: 'x'\nb: \"y\"\n", {"a": "it's", "b": "z"}, "a: 'it''s'\nb: \"z\"\n"),
        ("a:\nb: 1\n", {"a": "x"}, "a: x\nb: 1\n"),
        ("a: # why\nb: 1\n", {"a": "x"}, "a: x # why\nb: 1\n"),
        ("a: 1\na: 2\n", {"a": 3}, "a: 1\na: 3\n"),
        ("a: 1\n# end\n", {"b": 0, "c": False}, "a: 1\nb: 0\nc: false\n# end\n"),
        ("a: 1\n", {"t": "Plan: two", "u": "no", "v": "007"}, 'a: 1\nt: "Plan: two"\nu: "no"\nv: "007"\n'),
        ("tags: [a, 7]\n", {"tags": ["a", 7, "b"]}, "tags: [a, 7, b]\n"),
        ("tags: [a, b, c]\n", {"tags": ["b"]}, "tags: [b]\n"),
        ("tags: []\n", {"tags": ["a"]}, "tags:\n- a\n"),
        (
            "t:\n  - a  # one\n  # two\n  - b\n",
            {"t": ["a", "b", "c"]},
            "t:\n  - a  # one\n  # two\n  - b\n  - c\n",
        ),
        ("t:\n- a\n- b # kept\nn: 1\n", {"t": ["b"]}, "t:\n- b # kept\nn: 1\n"),
        ("t: # why\n- a\nn: 1\n", {"t": []}, "t: [] # why\nn: 1\n"),
        (
            "m:\n  a: 1  # one\n  b: 2\n",
            {"m": {"a": 1, "b": 3, "c": 4}},
            "m:\n  a: 1  # one\n  b: 3\n  c: 4\n",
        ),
        ("l:\n- to: a\n  n: x # c\n", {"l": [{"to": "b", "n": "x"}]}, "l:\n- to: b\n  n: x # c\n"),
        ("s: |\n  one\n  two\n\nn: 1\n", {"s": "x"}, "s: x\n\nn: 1\n"),
        ("t: &i [a]\nm: {t: *i}\n", {"t": ["a", "b"]}, "t: &i [a, b]\nm: {t: [a]}\n"),
        ("t: &i [a]\nm: *i\nn: 1\n", {"n": 2}, "t: &i [a]\nm: *i\nn: 2\n"),
        ("t: &i [a]\nm: *i\n", {"m": "x"}, "t: &i [a]\nm: x\n"),
        ("e: 😀\nn: 1\n", {"n": 2}, "e: 😀\nn: 2\n"),
    ],
)
def test_only_the_value_asked_for_changes(before, changes, after):
    assert edited(before, changes) == after


def test_removing_a_key_removes_each_repeat_of_it():
    assert edited("a: 1\nb:\n- x\n# note\na: 2\n", {}, remove=["a"]) == "b:\n- x\n# note\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_encoding_and_line_ends_survive(encoding, newline):
    def saved(text):
        return text.replace("\n", newline).encode(encoding)

    document = Document.parse(saved("---\ntitle: Crème\n---\n\nOne\nTwo\n\n"))
    result = document.with_fields({"tags": ["é"]}).with_body("One\nThree")
    assert result.to_bytes() == saved("---\ntitle: Crème\ntags:\n- é\n---\n\nOne\nThree\n\n")


def test_text_that_the_code_page_lacks_is_refused():
    document = Document.parse("---\ntitle: Crème\n---\n".encode("cp1252")).with_body("план")
    with pytest.raises(KernelError, match="Save the file as UTF-8"):
        document.to_bytes()


def test_mixed_line_ends_stay_on_the_lines_that_stay():
    document = Document.parse(b"---\na: 1\n---\none\r\ntwo\nthree\r\nfour\n")
    assert (
        document.with_body("one\n2\nthree\nfour").to_bytes() == b"---\na: 1\n---\none\r\n2\nthree\r\nfour\n"
    )


def test_a_file_without_frontmatter_gains_a_block_above_its_text():
    assert Document.parse(b"# Hi\r\n").with_fields({"a": 1}).to_bytes() == b"---\r\na: 1\r\n---\r\n# Hi\r\n"


def test_a_body_that_looks_like_frontmatter_stays_body():
    again = Document.parse(Document.parse(b"plain\n").with_body("---\nid: x\n---\ntext").to_bytes())
    assert (again.fields, again.body) == ({}, "---\nid: x\n---\ntext")


def test_a_glued_fence_can_be_edited():
    document = Document.parse(b"---\na: 1\nstatus: partial---\n\nText\n")
    assert document.with_fields({"a": 2}).to_bytes() == b"---\na: 2\nstatus: partial---\n\nText\n"
    assert document.with_fields({"b": 2}).to_bytes() == b"---\na: 1\nstatus: partial\nb: 2\n---\n\nText\n"


TEXT = st.text(st.sampled_from("ab1.0 :#-'\"\n[]{},&*|>é😀\t\\\x1b"), max_size=8) | st.sampled_from(
    ["no", "null", "2025-01-31", "1e3", "true", "~", "---", "a long line " * 9]
)
KEYS = st.sampled_from(["a", "b", "c", "tags", "no", "x y", "1"])
VALUES = st.recursive(
    TEXT | st.integers(-5, 5000) | st.booleans() | st.none() | st.sampled_from([0.5, -2.25]),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=8,
)
STYLES = st.fixed_dictionaries(
    {
        "default_flow_style": st.sampled_from([False, None]),
        "default_style": st.sampled_from([None, None, "'", '"', "|"]),
        "indent": st.sampled_from([2, 4]),
        "width": st.sampled_from([20, 80]),
        "allow_unicode": st.booleans(),
    }
)


def written(key, value, style):
    lines = yaml.safe_dump({"KEY": value, "END": [[]]}, sort_keys=False, **style)
    head = lines[: max(lines.rfind("\nEND:"), lines.rfind('\n"END":'), lines.rfind("\n'END':")) + 1]
    return head.replace("KEY", key, 1)


@pytest.mark.slow
@settings(max_examples=600, derandomize=True, deadline=None)
@given(
    st.dictionaries(KEYS, st.tuples(VALUES, STYLES), max_size=4), KEYS, VALUES, st.booleans(), st.booleans()
)
def test_any_edit_of_any_frontmatter_changes_that_key_alone(fields, key, value, remove, crlf):
    newline = "\r\n" if crlf else "\n"
    pieces = {
        k: f"{written(k, v, style)}# after {k}\n".replace("\n", newline) for k, (v, style) in fields.items()
    }
    before = Document.parse(f"---{newline}{''.join(pieces.values())}---{newline}Body".encode())

    after = before.with_fields({}, remove=[key]) if remove else before.with_fields({key: value})

    others = {k: v for k, v in before.fields.items() if k != key}
    again = Document.parse(after.to_bytes())
    assert again.fields == (others if remove else others | {key: value})
    assert again.body == "Body"
    text = after.to_bytes().decode()
    for name, piece in pieces.items():
        assert f"# after {name}" in text
        assert name == key or piece.removesuffix(f"# after {name}{newline}") in text


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.dictionaries(KEYS, VALUES, max_size=4))
@pytest.mark.slow
def test_what_we_write_reads_the_same_in_a_yaml_1_1_parser(fields):
    text = Document.new(fields).to_bytes().decode()
    assert (yaml.safe_load(text.removeprefix("---\n").removesuffix("---\n")) or {}) == fields


@pytest.mark.slow
@settings(max_examples=400, derandomize=True, deadline=None)
@given(st.lists(VALUES, min_size=1, max_size=3), st.data(), STYLES)
def test_an_edit_beside_anchors_keeps_every_other_value(shared, data, style):
    picks = st.sampled_from(shared)
    fields = data.draw(st.dictionaries(KEYS, picks | st.lists(picks, max_size=3), min_size=1))
    before = Document.parse_yaml(yaml.safe_dump(fields, **style).encode())
    key = data.draw(st.sampled_from(sorted(fields)))
    old = before.fields[key]
    value = data.draw(st.just([*old[1:], "new"]) | VALUES if isinstance(old, list) else VALUES)
    assert Document.parse_yaml(before.with_fields({key: value}).to_bytes()).fields == {
        **before.fields,
        key: value,
    }


def test_an_append_leaves_the_old_last_line_its_trailing_spaces():
    document = Document.parse(b"---\na: 1\n---\nold  \n")
    assert document.with_body(f"{document.body}\nnew").to_bytes() == b"---\na: 1\n---\nold  \nnew\n"
