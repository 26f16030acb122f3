"""No reply is longer than its client takes."""

import json

import pytest

from kernel import tool
from kernel.pipeline.calls import Channel
from kernel_support import Place, hello, plugin

ENTRIES = 120


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    place = Place(tmp_path_factory.mktemp("library"), {"KERNEL_PACKS": "builtin,pyrite-kb"})
    (place.root / "kb").mkdir()
    (place.root / "kb" / "kb.yaml").write_text("name: main\n")
    for number in range(ENTRIES):
        head = f"---\nid: n{number}\ntitle: Note {number}\nsummary: {'A long summary. ' * 20}\n---\n"
        (place.root / "kb" / f"n{number}.md").write_text(head + 'Said "é" here.\n' * 600, "utf-8")
    for number in range(8):
        (place.root / "kb" / f"broken{number}.md").write_text("---\n[\n---\n")
    return place


def text_of(server, tool, **arguments):
    return server.request("tools/call", {"name": tool, "arguments": arguments})["result"]["content"][0][
        "text"
    ]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("client", "limit"),
    [("gemini-cli-mcp-client", 36_000), ("codex-mcp-client", 30_000), ("claude-code", 45_000)],
)
def test_a_known_client_gets_whole_pages_under_its_cap_and_misses_no_entry(library, client, limit):
    with library.serve(handshake=False) as server:
        server.request("initialize", hello(client))
        server.send({"jsonrpc": "2.0", "method": "notifications/initialized"})
        seen, page = [], {"has_more": True}
        while page["has_more"]:
            text = text_of(server, "kb_list_entries", offset=len(seen))
            page = json.loads(text)
            assert len(text) <= limit
            assert page["count"] == len(page["entries"]) and (
                page["limit"] == page["count"] or not page["has_more"]
            )
            assert all(each.get("body_truncated") for each in page["entries"] if len(each["body"]) < 8000)
            seen += [each["id"] for each in page["entries"]]
    assert sorted(seen) == sorted(f"n{number}" for number in range(ENTRIES))


@pytest.mark.slow
def test_another_client_gets_the_page_that_it_asked_for_and_one_skipped_file(library):
    with library.serve() as server:
        page = server.call("kb_list_entries")
    assert (page["count"], page["skipped"], len(page["skipped_files"])) == (50, 8, 1)
    assert "kb_qa_validate" in page["warnings"][0]


@pytest.mark.slow
def test_the_setting_holds_for_every_kind_of_reply(library):
    batch = [{"entry_id": f"n{number}", "kb_name": "main"} for number in range(50)]
    with library.serve("--reply-limit", "4000") as server:
        replies = {
            "get": text_of(server, "kb_get", entry_id="n1"),
            "batch": text_of(server, "kb_batch_read", entries=batch),
            "search": text_of(
                server, "kb_search", query="said", limit=100, include_body=True, mode="keyword"
            ),
            "orient": text_of(server, "kb_orient", kb_name="main"),
        }
        body = ""
        while (part := server.call("kb_read_body", entry_id="n1", body_offset=len(body)))["body"]:
            body += part["body"]
    assert {name: len(text) for name, text in replies.items() if len(text) > 4000} == {}
    assert all("truncated" in text and json.loads(text) for text in replies.values())
    assert body == ('Said "é" here.\n' * 600).strip()


@pytest.mark.parametrize("character", ["😀", "\udc80"], ids=["four bytes", "a byte that is not UTF-8"])
@pytest.mark.parametrize("shape", [str, lambda text: {"names": [text[:50]] * 3000}], ids=["text", "data"])
def test_the_limit_holds_for_characters_that_take_more_room_when_sent(place, character, shape):
    @tool(tier="read")
    def give(_):
        """Gives a long value."""
        return shape(character * 100_000)

    with place.host({"p": plugin(kernel_tools=[give])}) as session:
        reply = session._host.call("give", {}, Channel(client="codex-mcp-client"))
    assert 15_000 < len(reply.text.encode()) <= 30_000
