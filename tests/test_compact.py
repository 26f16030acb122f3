"""Compact mode."""

import json

import pytest

from kernel import KernelError, ValidationFailed
from kernel.packs.discovery import Packs
from kernel.testing import open_host
from kernel_support import Place


@pytest.fixture
def compact(place):
    with place.host(settings={"": {"compact": True, "exclude_tools": ["crash"]}}, tier="write") as session:
        yield session


@pytest.mark.slow
def test_all_packs_together_list_at_most_twelve_tools_in_under_8_kb(tmp_path):
    with Place(tmp_path).serve("--compact", "--tier", "admin") as server:
        tools = server.request("tools/list")["result"]["tools"]
    names = {tool["name"] for tool in tools}
    assert len(tools) <= 12 and len(json.dumps(tools, separators=(",", ":")).encode()) < 8000
    assert {"project_brief", "search_all", "kb_search", "kb_get", "find_tools", "call_write_tool"} < names


def test_every_essential_tool_fits_in_the_essential_list(tmp_path):
    declared = {tool.name for pack in Packs().loaded() for tool in pack.tools if tool.essential}
    with open_host(root=tmp_path, home=tmp_path, settings={"": {"essential": True}}, tier="write") as session:
        tools = session.tools()
    assert {tool["name"] for tool in tools} == declared | {"find_tools", "call_read_tool", "call_write_tool"}
    assert {"project_brief", "search_all", "kb_get", "code_symbol"} <= declared
    assert len(tools) <= 12 and len(json.dumps(tools, separators=(",", ":")).encode()) < 8000


def test_an_unlisted_tool_is_found_with_its_schema_and_called(compact):
    found = compact.call("find_tools", query="setting frontmatter keys")["tools"][0]
    assert (found["name"], found["inputSchema"]["required"]) == ("set_fields", ["name"])
    reply = compact.call(found["call_with"], name="set_fields", arguments={"name": "a.md", "owner": "ada"})
    assert reply == {"set": ["owner"]}
    assert compact.call("history")["calls"][0]["tool"] == "set_fields"


def test_the_caller_for_reads_cannot_write(compact, place):
    with pytest.raises(ValidationFailed, match="call_write_tool"):
        compact.call("call_read_tool", name="put", arguments={"pages": [{"name": "a", "body": "x"}]})
    assert not (place.root / "pages").exists()


@pytest.mark.parametrize(
    ("caller", "name", "arguments", "code"),
    [
        ("call_write_tool", "publish", {}, "READ_ONLY"),
        ("call_read_tool", "crash", {}, "UNKNOWN_TOOL"),
        (
            "call_write_tool",
            "set_fields",
            {"name": "a", "body": "x", "body_truncated": True},
            "VALIDATION_FAILED",
        ),
    ],
)
def test_tiers_filters_and_guards_hold_through_the_callers(compact, caller, name, arguments, code):
    with pytest.raises(KernelError) as refusal:
        compact.call(caller, name=name, arguments=arguments)
    assert refusal.value.code == code


def test_what_cannot_be_called_is_not_offered(place):
    with place.host(settings={"": {"compact": True}}, tier="read") as session:
        assert list(session.call("find_tools")) == ["call_read_tool"]
        assert "call_write_tool" not in [tool["name"] for tool in session.tools()]


def test_an_argument_beside_the_name_is_shown_its_place(compact):
    with pytest.raises(ValidationFailed, match="own arguments inside"):
        compact.call("call_read_tool", name="echo", text="hello")


def test_the_words_for_making_work_find_the_tool_among_those_of_every_pack(tmp_path):
    with open_host(root=tmp_path, home=tmp_path, settings={"": {"essential": True}}, tier="write") as session:
        for query in ("add a task", "new task", "add work item"):
            assert session.call("find_tools", query=query)["tools"][0]["name"] == "task_create"
