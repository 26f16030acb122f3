from contextlib import suppress

import pytest
from berbotu_support import lines, titles
from hypothesis import given, settings
from hypothesis import strategies as st

from kernel import ValidationFailed
from kernel.kit.frontmatter import Document
from kernel_berbotu.demos import new_demo
from kernel_berbotu.listing import line
from kernel_berbotu.records import comparable, read_record
from kernel_berbotu.settings import Settings

CLEAN = "---\nartist: Zoë\ntitle: Glass\nstage: Listening\nscore: 7\nreceived: 2025-03-21\n---\n\nNotes\n"
LINE = "[Listening] Zoë — Glass ⭐7 (received 2025-03-21)"
SAVED = {
    "bom": CLEAN.encode("utf-8-sig"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "utf-16": CLEAN.encode("utf-16"),
    "blank lines": "\n" + CLEAN.replace("\n", "\n\n"),
    "tabs": CLEAN.replace(": ", ":\t"),
    "capitals": CLEAN.replace("artist", "Artist").replace("stage: Listening", "STATUS: LISTENING"),
    "other keys": CLEAN.replace("title", "track")
    .replace("score", "rating")
    .replace("received", "receivedDate"),
    "spaced keys": CLEAN.replace("received", "Date Received"),
    "quoted link": CLEAN.replace("Zoë", '"[[Artists/zoe|Zoë]]"'),
    "bare link": CLEAN.replace("Zoë", "[[Zoë]]"),
    "list": CLEAN.replace(": Listening", ":\n  - Listening"),
    "empty first spelling": CLEAN.replace("title: Glass", "title:\ntrack: Glass"),
    "last of two cases": CLEAN.replace("stage:", "Stage: New\nstage:"),
} | {
    day: CLEAN.replace("2025-03-21", day)
    for day in (
        "21/03/2025",
        "3/21/2025",
        "21.3.2025",
        "March 21st, 2025",
        "20250321",
        "2025-03-21T23:10:00Z",
    )
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_a_record_reads_the_same_however_it_was_saved(label, content):
    label.write("demos/a.md", content)
    assert label.call("list_demos") == LINE


def test_a_windows_code_page_is_read_and_named(label):
    label.write("demos/a.md", CLEAN.encode("cp1252"))
    reply = label.call("list_demos")
    assert lines(reply) == [LINE]
    assert "Windows-1252" in reply


def test_values_stay_the_text_that_was_written(label):
    label.record("demos/a.md", artist="No", title="12:30", score="4.50", received="2026-02-30")
    label.record("demos/b.md", artist="[Kiko, 808]", title="007")
    reply = label.call("list_demos")
    assert lines(reply) == [
        "[no stage] Kiko, 808 — 007 (no date)",
        "[no stage] No — 12:30 ⭐4.50 (received 2026-02-30)",
    ]
    assert "Check demos/a.md: Its date '2026-02-30' is not a full, real date." in reply


def test_a_record_with_unknown_keys_is_listed_and_named(label):
    label.write("demos/a.md", "---\nkünstler: Kiko\n---\n")
    reply = label.call("list_demos")
    assert lines(reply) == ["[no stage] Unknown artist — a (no date)"]
    assert "keys setting" in reply


def test_an_ambiguous_date_is_named_even_past_the_limit_until_a_setting_decides(label):
    label.record("demos/unsure.md", received="04/02/2025")
    label.record("demos/march.md", received="1 Mar 2025")
    reply = label.call("list_demos", limit=1)
    assert titles(reply) == ["march"]
    assert (
        "demos/unsure.md: Its date '04/02/2025' is ambiguous: it could be 2025-02-04 or 2025-04-02" in reply
    )
    label.settings["date_order"] = "month-first"
    assert label.call("list_demos").startswith("[no stage] Kiko — unsure (received 2025-04-02)")
    label.settings["date_order"] = "day-first"
    assert label.call("list_demos").endswith("[no stage] Kiko — unsure (received 2025-02-04)")


_VALUES = st.recursive(st.none() | st.booleans() | st.integers(-9, 10**9) | st.text("[]|a1/-. \n"), st.lists)
_KEYS = st.sampled_from(["artist", "Title", "stage", "score", "date", "released", "type", "genre"])


@pytest.mark.slow
@settings(derandomize=True, database=None, deadline=None, max_examples=150)
@given(st.dictionaries(_KEYS, _VALUES, min_size=1), st.sampled_from(["demo", "release"]))
def test_any_frontmatter_gives_one_line(fields, kind):
    data = Document.new(fields).to_bytes()
    assert len(line(read_record(Settings(date_order="day-first"), kind, "x.md", data)).splitlines()) == 1


_NAMES = st.text("aA -/.:#'\"é曲?", min_size=1, max_size=6) | st.text(min_size=1, max_size=200)


@pytest.mark.slow
@settings(derandomize=True, database=None, deadline=None, max_examples=200)
@given(st.lists(st.tuples(_NAMES, _NAMES), min_size=2, max_size=4))
def test_any_names_read_back_and_distinct_demos_never_share_a_file(pairs):
    owners = {}
    for artist, track in [("a", "a"), *pairs]:
        with suppress(ValidationFailed):
            demo = new_demo(Settings(), artist, track, "", "2025-01-01", "---\nartist: other\n---")
            fields = Document.parse(demo.content).fields
            assert (fields["artist"], fields["title"]) == (artist.strip(), track.strip())
            assert len(demo.file_name.encode()) < 200 and not set(demo.file_name) & set('/\\:?*"<>|')
            identity = comparable(artist), comparable(track)
            assert owners.setdefault(demo.file_name, identity) == identity
    assert owners


@pytest.mark.parametrize(
    "arguments",
    [
        ("", "t", "", "", ""),
        ("a", "t" * 201, "", "", ""),
        ("a", "t", "Soon", "", ""),
        ("a", "t", "", "", "n" * 20_001),
    ],
)
def test_a_new_demo_checks_again_what_the_schema_checked(arguments):
    with pytest.raises(ValidationFailed):
        new_demo(Settings(), *arguments)
