"""The kit's small tools: names, paths, dates, words, paging and git."""

import os
import sys
from datetime import UTC, date, datetime, timedelta, timezone

import pytest

from kernel import Unreadable, ValidationFailed
from kernel.kit import git as kit_git
from kernel.kit.dates import parse_date, parse_time
from kernel.kit.files import inside, portable_name, read_bytes, replace_file
from kernel.kit.paging import page, without_unset
from kernel.kit.text import excerpt, rank, split_identifiers, words
from kernel_support import git


@pytest.mark.parametrize(
    ("title", "name"),
    [
        ("Q3: goals", "Q3- goals.md"),
        ("../../etc", "etc.md"),
        ("CON", "CON_.md"),
        ("план", "план.md"),
        ("???", "untitled.md"),
        ("数" * 100, "数" * 66 + ".md"),
    ],
)
def test_any_title_makes_one_portable_name(title, name):
    assert portable_name(title, ".md") == name


@pytest.mark.parametrize("path", ["../x", "/etc/passwd", "link/x", "a\0b"])
def test_no_path_leads_out_of_its_folder(tmp_path, path):
    (folder := tmp_path / "folder").mkdir()
    (folder / "link").symlink_to(tmp_path)
    with pytest.raises(ValidationFailed):
        inside(folder, path)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a named pipe")
def test_a_pipe_a_loop_and_a_huge_file_are_refused_without_reading(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "loop").symlink_to("loop")
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(2**33)
    for name, cause in [("pipe", "regular file"), ("loop", "symbolic links"), ("huge", "16,777,216")]:
        with pytest.raises(Unreadable, match=cause):
            read_bytes(tmp_path / name)


def test_replacing_a_file_keeps_its_mode_and_skips_equal_content(tmp_path):
    path = tmp_path / "new" / "file"
    assert replace_file(path, b"one")
    path.chmod(0o640)
    assert not replace_file(path, b"one")
    assert replace_file(path, b"two")
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (b"two", 0o640)
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize(
    "typed",
    [
        "2025-01-31",
        "2025/1/31",
        "20250131",
        "31.1.2025",
        "31/01/2025",
        "1/31/2025",
        "31 Jan 2025",
        "31-JAN-2025",
        "Friday, January 31st, 2025",
        "2025-01-31T10:00:00+02:00",
        " 2025-01-31 9:30 pm ",
        "2025年1月31日",
        "2025-01-31 09:30:00 CET",
    ],
)
def test_a_date_is_read_however_it_is_spelled(typed):
    assert parse_date(typed) == date(2025, 1, 31)


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("01/02/2025", "2025-01-02 or 2025-02-01"),
        ("2025-02-30", "real date"),
        ("1/2/25", "full"),
        ("soon", "full"),
    ],
)
def test_a_doubtful_date_is_never_guessed(typed, cause):
    with pytest.raises(ValidationFailed, match=cause):
        parse_date(typed)


@pytest.mark.parametrize(
    "typed",
    [
        "2025-01-31 10:30:00 CET",
        "2025-01-31 11:30 cest",
        "2025-01-31T09:30:00.000UTC",
        "2025-01-31 12:30:00 +03",
        "2025/01/31 04:30:00 EST",
        "Fri, 31 Jan 2025 10:30:00 CET",
        "Fri, 31 Jan 2025 01:30:00 PST",
        "31 Jan 2025 11:30 +02:00",
        "31 Jan 2025 11:30 +02",
        "Friday, 31-Jan-25 09:30:00 GMT",
        "Fri Jan 31 2025 11:30:00 GMT+0200",
        "Fri Jan 31 2025 11:30:00 GMT+0200 (Eastern European Standard Time)",
        "Fri, 31 Jan 2025 11:30:00 +0200 (EET)",
        "Fri Jan 31 10:30:00 CET 2025",
        "Fri Jan 31 11:30:00 2025 +0200",
        "Jan 31, 2025 6:30 PM JST",
        "2025-01-31 6:30 pm JST",
        "2025-01-31 12:30 AM -09:00",
        "2025-01-31 11:30 UTC+2",
    ],
)
def test_a_zones_name_counts(typed):
    assert parse_time(typed) == datetime(2025, 1, 31, 9, 30, tzinfo=UTC)


@pytest.mark.parametrize(
    "typed",
    [
        "2025-01-31 09:30:00 IST",
        "2025-01-31 09:30 CST",
        "31 Jan 2025 09:30 XYZ",
        "31 Jan 2025 09:30 Europe/Oslo",
        "Fri Jan 31 09:30:00 IST 2025",
    ],
)
def test_a_doubtful_zone_is_never_guessed(typed):
    assert parse_time(typed) is None


@pytest.mark.parametrize(
    ("typed", "hour"),
    [
        ("31 Jan 2025 9:30 PM", 21),
        ("2025-01-31 9:30 p.m.", 21),
        ("2025-01-31 12:30PM", 12),
        ("2025-01-31 9:30", 9),
    ],
)
def test_a_twelve_hour_clock_is_read(typed, hour):
    assert parse_time(typed) == datetime(2025, 1, 31, hour, 30, tzinfo=UTC)


def test_only_a_time_that_names_no_zone_takes_the_one_given():
    east = timezone(timedelta(hours=2))
    assert [parse_time(each, east).hour for each in ("2025-01-31 09:30", "2025-01-31 09:30Z")] == [7, 9]


def test_words_fold_accents_and_keep_symbols_and_every_script():
    assert words("Crème C++ C# План 数据库") == ["creme", "c++", "c#", "план", "数据", "据库"]
    assert split_identifiers("parseHTTPReply_now") == "parse HTTP Reply now"


def test_texts_with_all_the_words_rank_first():
    texts = ["refund refund refund", "nothing here", "a long note on refunds and their retries and much else"]
    assert rank("retrying the refund", texts) == [2, 0]


def test_an_excerpt_shows_the_match_and_marks_its_cuts():
    shown = excerpt("filler " * 100 + "needle " + "filler " * 100, "needles", 60)
    assert shown.startswith("…filler") and shown.endswith("…") and "needle" in shown


def test_a_page_states_its_place_and_falsy_values_are_set():
    expected = {"count": 2, "total": 5, "limit": 2, "offset": 2, "has_more": True, "items": ["c", "d"]}
    assert page("items", "abcde", 2, 2) == expected
    assert without_unset({"a": 0, "b": False, "c": None, "d": [], "e": ""}) == {"a": 0, "b": False}


def test_git_is_asked_about_the_folder_given_and_takes_names_literally(tmp_path, monkeypatch):
    git(tmp_path, "init", "-b", "main")
    for name in ("*", "é b.md"):
        (tmp_path / name).write_text("x")
    monkeypatch.setenv("GIT_DIR", str(tmp_path / "elsewhere"))
    assert (kit_git.top_level(tmp_path), kit_git.current_branch(tmp_path)) == (tmp_path, "main")
    assert kit_git.common_dir(tmp_path) == tmp_path / ".git"
    assert kit_git.changed_paths(tmp_path) == ["*", "é b.md"]
    kit_git.git(tmp_path, "add", "--", "*")
    assert kit_git.git(tmp_path, "ls-files") == "*"
    with pytest.raises(kit_git.GitError, match="git log failed"):
        kit_git.git(tmp_path, "log")


@pytest.mark.parametrize(
    ("typed", "moment"),
    [
        ("2025-01-31 09:30:00.123456 PM +01:00", datetime(2025, 1, 31, 20, 30, 0, 123456, UTC)),
        ("2025-01-31 09:30:00.123456 PM Z", datetime(2025, 1, 31, 21, 30, 0, 123456, UTC)),
        ("20250131T0930 +0100", datetime(2025, 1, 31, 8, 30, tzinfo=UTC)),
        ("2025-01-31 09:30P+01:00", None),
        ("2025-01-31 09:30:00.123456 EST Z", None),
    ],
)
def test_no_word_before_a_times_offset_is_ignored(typed, moment):
    assert parse_time(typed) == moment
