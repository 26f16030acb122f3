import sys
from pathlib import Path

import mcp_types as types
import pytest
import yaml
from loader_server import tickets

from kernel_loader.probe import guesses

pytestmark = pytest.mark.slow


def tool(name, required=(), **takes):
    properties = {key: {"type": kind} for key, kind in takes.items()}
    return types.Tool(
        name=name, input_schema={"type": "object", "properties": properties, "required": [*required]}
    )


def test_proposal_for_a_tracker_of_another_shape_mirrors_it_whole(site, tracker):
    text = {"type": "doc", "content": [{"type": "text", "text": "Steps"}]}
    fields = {"summary": "Tax", "description": text, "updated": "2024-03-01T08:00:00.000+0100", "points": 3}
    fields |= {
        "status": {"name": "Open"},
        "comment": {"comments": [{"author": {"name": "kim"}, "body": "Hi"}]},
    }
    rows = [{"id": n, "key": f"PAY-{n}", "fields": fields} for n in range(12)]
    tracker.tools = [
        tool(
            "search_issues",
            ["project"],
            project="string",
            board="integer",
            startAt="integer",
            maxResults="integer",
        ),
        tool("delete_list"),
    ]
    tracker.answer = lambda given: {"total": 12, "issues": rows[given.get("startAt", 0) :][:5]}
    secret = ("--header", "Authorization: Bearer typed-secret")
    done = site.cli(
        "loader", "probe", tracker.url, "--argument", "project=007", "--argument", "board=7", *secret
    )
    assert tracker.calls == [{"project": "007", "board": 7, "maxResults": 5}]
    assert "typed-secret" not in done.stdout and "# The tool takes no time to start from" in done.stdout
    site.file.write_text(done.stdout.replace("./search_issues", "./issues"))
    report = site.sync()
    assert (report["added"], report["metadata"]["truncated"], "warnings" in report) == (12, False, False)
    document = site.documents()["PAY-3.md"]
    assert (document.fields["status"], document.fields["points"]) == ("Open", 3)
    assert document.body == "Steps\n\n## Comment\n\n### kim\n\nHi"


@pytest.mark.parametrize(
    ("tools", "words", "cause"),
    [
        ([tool("list_a"), tool("list_b")], [], "--tool"),
        ([tool("delete_all")], [], "--tool"),
        ([tool("list_a", ["owner"], owner="string")], [], "--argument owner=VALUE"),
        ([tool("list_a")], ["--tool", "list_aa"], "no tool 'list_aa'"),
    ],
)
def test_no_tool_is_called_on_a_guess(site, tracker, tools, words, cause):
    tracker.tools = tools
    assert cause in site.cli("loader", "probe", tracker.url, *words, status=1).stderr
    assert tracker.calls == []


def test_typed_command_is_probed_and_its_variable_is_not_printed(site, tmp_path):
    words = [
        sys.executable,
        str(Path(__file__).with_name("loader_stdio_server.py")),
        "behaves",
        str(tmp_path / "log"),
    ]
    done = site.cli("loader", "probe", "--env", "TOKEN", "--", *words, env={"TOKEN": "s3cr3t-value"})
    proposal = yaml.safe_load(done.stdout)
    assert (proposal["command"], proposal["env"]) == (words, {"TOKEN": "${TOKEN}"})
    assert "only one page can be read" in done.stdout and "item.updatedAt" in done.stdout


def test_cursor_is_preferred_and_the_servers_own_counts_are_mapped():
    info = {"startCursor": "a", "endCursor": "b", "hasNextPage": True}
    payload = {"data": {"nodes": tickets(2), "totalCount": 9, "pageInfo": info}, "errors": []}
    found = guesses.mapping(
        {"after": {}, "page": {}, "first": {"maximum": 50}, "updated_after": {}}, payload, []
    )
    assert (found["paging"], found["limit"]) == ("cursor", 50)
    assert found["arguments"] == {"since": "updated_after", "cursor": "after", "limit": "first"}
    paths = ["data.nodes", "data.pageInfo.endCursor", "data.totalCount", "data.pageInfo.hasNextPage"]
    assert list(found["response"].values()) == paths


def test_a_list_of_tools_that_never_ends_is_refused(site, tracker):
    tracker.more_tools = "next"
    assert "over 100 pages" in site.cli("loader", "probe", tracker.url, status=1).stderr
