"""Each kind of file reads the same however it was saved or spelled, and an edit keeps its form."""

import json
import re

import pytest
from sample_project import FILES, TASK, Sample

BOM = b"\xef\xbb\xbf"
_STATUSES = r"\b(To Do|In Progress|in_progress|open|accepted|proposed|Superseded by|tombstone|blocks)\b"
_KEY = r"(?m)^(?:- )?\w+(?=:(?::? |$))|(?<=[{ ]\")[a-z_]+(?=\": )"
_FOLDERS = r"^(?:backlog/\w+|doc/adr/(?:template)?)"


def texts(change, only=r"\.(md|mdc|ya?ml|jsonl)$"):
    return lambda name, text: (name, change(text) if re.search(only, name) else text)


def spelled(pattern, case):
    return texts(lambda text: re.sub(pattern, lambda found: case(found[0]), text))


def dated(spelling):
    return texts(lambda text: re.sub("2025-01-31(?!T)", spelling, text))


FORMS = {
    "a BOM and CRLF": texts(lambda text: BOM + text.replace("\n", "\r\n").encode(), "."),
    "UTF-16": texts(lambda text: text.encode("utf-16")),
    "spaces at line ends": texts(lambda text: text.replace("\n", " \n").rstrip()),
    "keys in capitals": spelled(_KEY, str.upper),
    "headings in capitals": spelled(r"(?m)^#+ .*|<!-- AC.*", str.swapcase),
    "statuses in capitals": spelled(_STATUSES, str.upper),
    "endings in capitals": lambda name, text: (re.sub(r"\.mdc?$", lambda end: end[0].upper(), name), text),
    "folders in capitals": lambda name, text: (re.sub(_FOLDERS, lambda start: start[0].title(), name), text),
    "31 Jan 2025": dated("31 Jan 2025"),
    "31.01.2025": dated("31.01.2025"),
    "1/31/2025": dated("1/31/2025"),
}


def saved(form):
    """Records are ours alone, and an import names its file exactly."""
    kept = {name: text for name, text in FILES.items() if name.startswith(("kb/.work/", "docs/"))}
    return kept | dict(FORMS[form](name, text) for name, text in FILES.items() if name not in kept)


def rows(found, *keys):
    return sorted(" ".join(json.dumps([each.get(key) for key in keys]).lower().split()) for each in found)


def reading(host):
    """What the files mean, in lower case, since a reply spells things as its file does."""
    call = host.call
    brief = call("project_brief", paths=["src/pay.py", "src/shop.py"], budget=30_000)
    work, entries = call("work_list", status="all"), call("kb_list_entries", limit=100)
    found = {
        "work": rows(
            work["items"], "id", "status", "kind", "priority", "assignee", "labels", "epic", "blocked_by"
        ),
        "questions": rows(work.get("questions", ()), "item", "by", "text"),
        "criteria": rows(call("work_list", id="task-1")["item"]["criteria"], "text", "done"),
        "adrs": rows(call("sw_adrs")["adrs"], "id", "title", "adr_number", "status", "superseded_by"),
        "entries": rows(entries["entries"], "id", "kb_name", "entry_type", "title", "tags"),
        "brief": rows([*brief["rules"], *brief["work"]], "id", "why"),
        "memories": rows(call("search_all", query="zeppelin")["results"], "id"),
        "links": rows(call("kb_get", entry_id="Quill")["entry"]["outlinks"], "id", "relation", "note"),
        "backlinks": rows(call("kb_get", entry_id="Kiln")["entry"]["backlinks"], "id", "sections"),
        "sources": rows(call("loader_sources")["sources"], "id", "preset", "tool", "url"),
        "said": [
            each[key] for each in (brief, work, entries) for key in each.keys() & {"warnings", "skipped"}
        ],
    }
    day = {"gte": "2025-01-31", "lte": "2025-01-31"}
    for name, wanted in (("date", day), ("created_at", day), ("seen", day), ("rating", 8)):
        found[name] = rows(call("kb_list_entries", where={name: wanted})["entries"], "id")
    return found


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    with Sample(tmp_path_factory.mktemp("clean")).write(FILES).commit().open() as host:
        found = reading(host)
    assert all(found.values()) and found["said"] == [
        ["The mirror github-issues is empty until loader_sync is called."]
    ]
    return found


@pytest.mark.slow
@pytest.mark.xdist_group("saved forms")
@pytest.mark.parametrize("form", FORMS)
def test_files_read_the_same_in_each_form(tmp_path, clean, form):
    assert saved(form) != FILES
    with Sample(tmp_path).write(saved(form)).commit().open() as host:
        assert reading(host) == clean


def lines_of(data):
    text = data.decode("utf-16" if data.startswith(b"\xff\xfe") else "utf-8")
    return text.splitlines(keepends=True)


@pytest.mark.slow
@pytest.mark.parametrize("form", list(FORMS)[:8])
def test_an_edit_changes_only_its_own_lines(tmp_path, form):
    sample = Sample(tmp_path).write(saved(form))
    before = {path: path.read_bytes() for path in sample.root.rglob("*") if path.is_file()}
    with sample.open() as host:
        host.call("work_claim", id="task-1", assignee="ana")
        host.call("work_update", id="task-1", action="log", text="Half done.", tick=[1])
        host.call("kb_update", kb_name="wiki", entry_id="kiln", metadata={"rating": 9})
        for number, old in enumerate(("0002-retry", "0003-log"), 4):
            new = host.call("sw_new_adr", kb_name="adrs", title="Anew", status="accepted", supersedes=[old])
            assert new["adr_number"] == number and "## Decision Outcome" in new["body"]
        assert [each["status"] for each in host.call("sw_adrs", kb_name="adrs")["adrs"]] == [
            *["superseded"] * 3,
            *["accepted"] * 2,
        ]
    lost = {}
    for path, data in before.items():
        old, new = lines_of(data), lines_of(path.read_bytes())
        if new != old:
            assert new[0] == old[0] and all(line.endswith("\r\n") == (b"\r" in data) for line in new[:-1])
            kept = [line.rstrip() for line in new]
            gone = [line for line in old if line.rstrip() not in kept]
            lost[path.stem.lower()] = [re.findall(r"\w+", line.lower())[0] for line in gone]
            assert "".join(new).lower().count("## implementation notes") == (path.stem in TASK)
    assert lost == {
        "task-1 - retry": ["status", "assignee", "updated_date", "1"],
        "kiln": ["rating"],
        "0002-retry": ["status"],
        "0003-log": ["status"],
    }
