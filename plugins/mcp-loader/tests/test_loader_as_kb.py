import pytest
from loader_server import LATER, ticket, tickets
from loader_support import snapshot

from kernel.testing import serve
from kernel_support import wait_for

pytest.importorskip("kernel_pyrite")


def served(site):
    options = ("--packs", "mcp-loader,pyrite-kb", "--sources", site.file, "--kb", site.folder)
    return serve(*options, cwd=site.root, home=site.home)


@pytest.mark.slow
def test_change_in_the_source_is_found_by_kb_search_after_a_sync(site, tracker):
    site.configure(limit=2)
    tracker.items = tickets(5)
    site.cli("loader", "sync", site.file)
    with served(site) as server:
        assert server.call("kb_search", query="walrus")["results"] == []
        tracker.items[2] = ticket(3, body="A walrus blocks the till.", updatedAt=LATER)
        assert server.call("loader_sync")["updated"] == 1
        wait_for(lambda: server.call("kb_search", query="walrus")["results"])
        assert [each["id"] for each in server.call("kb_search", query="walrus")["results"]] == ["T-3"]
        assert server.call("search_all", query="walrus")["count"] == 1


@pytest.mark.slow
def test_every_mirrored_item_is_an_entry_whatever_its_id_and_fields(site):
    ids = ["12", "a/b", "a b", "任务", "README", "index", "_draft"]
    odd = {
        "type": "Bug",
        "status": "In Progress",
        "tags": "a, b",
        "importance": "high",
        "links": 3,
        "date": None,
    }
    site.mirror(*(ticket(1, id=each, **odd) for each in ids))
    before = snapshot(site.folder)
    with served(site) as server:
        assert {each["id"] for each in server.call("kb_search", query="ticket")["results"]} == set(ids)
    assert snapshot(site.folder) == before
