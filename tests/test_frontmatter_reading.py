"""Markdown and YAML files read as their authors meant them."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kernel import KernelError, Unreadable
from kernel.kit.frontmatter import Document, as_list, load_yaml

CLEAN = "---\ntitle: Crème brûlée\ntags: [a, b]\n---\n\nFirst line.\n\nSecond line.\n"


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
)
def test_a_file_reads_the_same_however_it_was_saved(encoding, newline):
    data = CLEAN.replace("\n", newline).encode(encoding)
    document = Document.parse(data)
    assert document.fields == {"title": "Crème brûlée", "tags": ["a", "b"]}
    assert document.body == "First line.\n\nSecond line."
    assert bool(document.warnings) == (encoding in ("cp1252", "utf-16-le", "utf-16-be"))
    assert document.to_bytes() == data


@pytest.mark.parametrize(
    "text", ["\n\n---\na: 1\n---\n", "--- \na: 1\n---\t\n", "---\na: 1\n---", "---\na: 1\n...\n"]
)
def test_fences_may_be_untidy(text):
    assert Document.parse(text.encode()).fields == {"a": 1}


@pytest.mark.parametrize(
    "written", ["no", "on", "1:30", "007", "1.10", "2025-01-31", "2024-13-45", "1e3", "0x1F"]
)
def test_what_only_looks_like_another_type_stays_the_text_written(written):
    assert load_yaml(f"key: {written}".encode()) == {"key": written}


def test_numbers_booleans_and_null_are_what_they_look_like():
    assert load_yaml(b"[0, -3, 2.5, true, False, ~]") == [0, -3, 2.5, True, False, None]


def test_of_a_repeated_key_the_last_wins_and_the_reader_is_told():
    warnings = []
    assert load_yaml(b"a: 1\nb: 2\na: 3\n", warnings) == {"a": 3, "b": 2}
    assert warnings == ["Line 3 repeats the key 'a'; the last value wins."]


def test_aliases_and_merges_are_read():
    assert load_yaml(b"a: &x {k: [1]}\nb: *x\nc: {<<: *x, j: 2}")["c"] == {"k": [1], "j": 2}


@pytest.mark.parametrize(
    ("value", "items"), [("alpha", ["alpha"]), ("a, b", ["a", "b"]), ([1991], ["1991"]), (None, [])]
)
def test_one_tag_is_a_list_of_one(value, items):
    assert as_list(value) == items


@pytest.mark.parametrize(
    ("data", "line", "cause"),
    [
        (b'---\na: 1\nx: "open\ny: 1\n---\n', 3, "quote"),
        (b"---\ntitle: Plan: phase two\n---\n", 2, "quotes"),
        (b"---\na:\n\t- b\n---\n", 3, "tab"),
        (b"---\na: 1\n<<<<<<< HEAD\nb: 1\n=======\nb: 2\n>>>>>>> x\n---\n", 3, "merge conflict"),
        ("---\na:\xa01\nb: 2\n---\n".encode(), 3, "no-break space"),
        (b"---\n```yaml\na: 1\n```\n---\n", 2, "code fence"),
        (b"---\na: 1\nno end", 1, "never closed"),
        (b"---\n- a list\n---\n", 2, "key: value"),
        (b"---\na: \x1b\n---\n", 2, "U+001B"),
        ("---\ntitle: 計画と予定、そして結果\n---\n".encode("shift_jis"), 2, "UTF-8"),
    ],
)
def test_what_cannot_be_read_is_named_with_its_line_and_cause(data, line, cause):
    with pytest.raises(Unreadable) as refusal:
        Document.parse(data)
    assert refusal.value.line == line
    assert cause in str(refusal.value)


def test_another_code_page_is_read_with_a_warning_and_keeps_its_bytes():
    data = "---\ntitle: План\n---\n".encode("cp1251")
    document = Document.parse(data)
    assert "Windows-1252" in document.warnings[0]
    assert document.with_fields({"a": 1}).to_bytes() == data.replace(b"\n---", b"\na: 1\n---")


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(30))


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        (BOMB, "200,000"),
        ("[" * 100_000, "50 levels"),
        ("a: " + "x" * 1_000_000, "1,000,000"),
        ("a: &x [*x]", "anchor"),
    ],
    ids=["aliases", "depth", "size", "cycle"],
)
def test_yaml_past_a_limit_is_refused(text, limit):
    with pytest.raises(Unreadable, match=limit):
        load_yaml(text.encode())


PIECES = [
    "---",
    "...",
    "\n",
    "\r\n",
    " ",
    "  ",
    "\t",
    "a",
    "b",
    ": ",
    ":",
    "- ",
    "? ",
    "[",
    "]",
    "{",
    "}",
    ",",
    '"',
    "'",
]
PIECES += [
    "&x ",
    "*x",
    "<<",
    "|",
    ">-",
    "#",
    "!!str ",
    "!t ",
    "%",
    "\\",
    "é",
    "\x85",
    "\u2028",
    "\ufeff",
    "😀",
    "1",
]


@pytest.mark.slow
@settings(max_examples=1500, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES), max_size=25), st.sampled_from(["a", "new"]))
def test_any_text_is_read_and_edited_rightly_or_refused(pieces, key):
    data = f"---\na: {''.join(pieces)}\n---\nBody.\n".encode()
    try:
        document = Document.parse(data)
        assert document.to_bytes() == data
        edited = Document.parse(document.with_fields({key: "value"}).to_bytes())
    except KernelError as refusal:
        assert refusal.code == "INVALID_FILE"
    else:
        assert (edited.fields, edited.body) == ({**document.fields, key: "value"}, document.body)
