"""Each tool and argument that the last release lacked works, and no odd value of it crashes its tool.

Random arguments seldom get past a tool's first checks. So here a call that works is changed in one place.
"""

import json
import random

import pytest
from sample_project import FILES, Sample
from test_every_tool import AWKWARD, NUMBERS

from kernel import KernelError
from kernel_support import CHECKOUT

RELEASED = json.loads((CHECKOUT / "tests" / "released" / "0.1.json").read_text("utf-8"))["surface"]
KILN = {"kb_name": "wiki", "entry_id": "kiln"}
WORKING = [
    (
        "code_search",
        {"query": "pay", "kind": "code", "path": "src", "limit": 5, "offset": 0, "repo": "project"},
    ),
    ("code_symbol", {"name": "pay", "path": "src", "limit": 5, "offset": 0, "repo": "project"}),
    ("code_symbol", {"path": "AGENTS.md", "body_offset": 0}),
    ("remember", {"text": "So.", "paths": ["src/pay.py::pay"], "kind": "gotcha", "supersedes": ["cents"]}),
    ("work_list", {"status": "all", "assignee": "kim", "kind": "task", "label": "pay", "epic": "task-1"}),
    ("work_list", {"id": "task-2", "diff": True, "limit": 5, "offset": 0}),
    ("work_claim", {"assignee": "ana", "id": "c", "lease_minutes": 5}),
    (
        "work_update",
        {"id": "task-1", "action": "move", "status": "Review", "by": "ana", "text": "So.", "tick": [1]},
    ),
    (
        "work_update",
        {"id": "b", "action": "answer", "text": "Twice.", "question": "20250131T093000-question-aaaaaa"},
    ),
    ("kb_search", {"query": "film", "mode": "keyword", "where": {"rating": {"gt": 7}}, "folder": "."}),
    ("kb_list_entries", {"where": {"rating": 8}, "folder": ".", "count_by": "rating", "open_items": True}),
    ("kb_list_entries", {"sort_by": "rating"}),
    ("kb_get", KILN | {"section": "Heat", "outline": True}),
    ("kb_read_body", KILN | {"section": "Heat"}),
    ("kb_edit", KILN | {"action": "append", "text": "More.", "section": "Heat"}),
    ("kb_link", {"source_id": "c", "source_kb": "kb", "target_id": "a", "remove": True}),
    ("kb_create", {"kb_name": "wiki", "entry_type": "note", "title": "Glaze", "folder": "Notes"}),
    ("kb_rename", {"kb_name": "wiki", "entry_id": "Board.canvas", "new_id": "Wall", "folder": "Notes"}),
    ("sw_new_adr", {"title": "Anew", "deciders": ["ana"], "paths": ["src"], "supersedes": ["0002-retry"]}),
    ("project_brief", {"paths": ["src/pay.py"], "topic": "retry", "budget": 2000}),
]


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    with Sample(tmp_path_factory.mktemp("arguments")).write(FILES).commit().open() as session:
        yield session


def odd_values(schema):
    kind = schema["type"]
    if kind == "array":
        return [[], *([each] for each in odd_values(schema["items"]))]
    if kind == "object":
        anything = [*AWKWARD, *NUMBERS, 1e308, None, [], [[]], {}]
        operators = [{name: each} for name in ("gt", "lte", "in", "not", "exists") for each in anything]
        return [{each: 1} for each in AWKWARD] + [{"rating": each} for each in (*anything, *operators)]
    return schema.get("enum") or {"string": AWKWARD, "boolean": [True, False]}.get(
        kind, [*NUMBERS, 0.5, 1e308]
    )


def call_and_undo(host, tool, arguments):
    latest = host.call("history", limit=1)
    assert "INTERNAL" not in str(host.call(tool, **arguments))
    if host.call("history", limit=1) != latest:
        host.call("undo")


@pytest.mark.xdist_group("every argument")
def test_no_new_argument_is_left_out(host):
    declared = {(tool["name"], name) for tool in host.tools() for name in tool["inputSchema"]["properties"]}
    new = {(tool, name) for tool, name in declared if f"tool {tool} > {name}" not in RELEASED}
    assert new and new - {(tool, name) for tool, arguments in WORKING for name in arguments} == set()


@pytest.mark.slow
@pytest.mark.xdist_group("every argument")
@pytest.mark.parametrize(("tool", "working"), WORKING, ids=[tool for tool, _ in WORKING])
def test_one_odd_argument_gets_an_answer_or_a_refusal(host, tool, working, examples):
    call_and_undo(host, tool, working)
    schemas = next(each for each in host.tools() if each["name"] == tool)["inputSchema"]["properties"]
    for name in working:
        values = odd_values(schemas[name])
        for value in random.Random(f"{tool} {name}").sample(values, min(len(values), examples // 6)):
            try:
                call_and_undo(host, tool, working | {name: value})
            except KernelError as refusal:
                assert refusal.code != "INTERNAL" and refusal.message, (name, value)
