"""The loader replaces only what it can prove that it wrote, and knows what a killed sync wrote."""

import threading

import pytest
from loader_server import ticket, tickets
from loader_support import warned

from kernel.testing import serve
from kernel_support import wait_for


@pytest.mark.parametrize("stamp", [1700000000, "2024-01-01T00:00:00Z", None])
@pytest.mark.parametrize("more", ["", "updatedAt: 5\n"])
@pytest.mark.slow
def test_a_file_written_by_hand_is_never_replaced(site, stamp, more):
    mine = site.folder / "42.md"
    site.folder.mkdir()
    mine.write_text(text := f"---\nid: 42\n{more}---\nMy own notes.\n")
    assert warned(site.mirror({"id": 42, "title": "Theirs", "updatedAt": stamp}), "No sync wrote 42.md")
    site.sync(prune=True)
    assert mine.read_text() == text
    assert site.call("loader_read", id="42")["fields"]["title"] == "Theirs"


def test_an_edit_of_a_mirrored_file_is_replaced_with_a_warning_and_undo_brings_it_back(site):
    site.mirror(ticket(1), ticket(2))
    file = site.folder / "T-1.md"
    file.write_text(edited := file.read_text() + "\nMy remark.\n")
    assert warned(site.mirror(ticket(1, body="New"), ticket(2, body="New")), "replaced in T-1.md.")
    site.call("undo")
    assert file.read_text() == edited and "New" in (site.folder / "T-2.md").read_text()


@pytest.mark.slow
def test_what_a_killed_sync_wrote_is_pruned_once_it_has_gone_upstream(site, tracker):
    tracker.items, killed = tickets(4), threading.Event()
    site.configure(limit=2)

    def answer(arguments):
        if "cursor" in arguments:
            killed.wait(30)
        return tracker.page(arguments)

    tracker.answer = answer
    with serve("--sources", site.file, cwd=site.root, home=site.home) as server:
        server.send({"jsonrpc": "2.0", "id": 9, "method": "tools/call", "params": {"name": "loader_sync"}})
        wait_for(lambda: len(tracker.calls) == 2)
        server.process.kill()
    killed.set()
    del tracker.items[0]
    assert site.sync(prune=True)["prunedFiles"] == ["T-1.md"]
    assert site.ids() == {"T-2", "T-3", "T-4"}
