import json
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest
from loader_server import LATER, text_result, ticket, tickets
from loader_support import MARK, counts, snapshot, warned


def all_ids(tracker):
    return {item["id"] for item in tracker.items}


@pytest.mark.parametrize(("era", "version"), [("modern", "2026-07-28"), ("handshake", "2025-11-25")])
def test_url_alone_mirrors_every_page_in_either_era(site, tracker, era, version):
    tracker.era, tracker.items = era, tickets(205)
    report = site.sync()
    assert tracker.calls == [{"limit": 100}, {"limit": 100, "cursor": "100"}, {"limit": 100, "cursor": "200"}]
    assert (tracker.tool, tracker.requests[-1]["mcp-protocol-version"]) == ("list_items", version)
    assert (counts(report), report["changed"], report["metadata"]["truncated"]) == ((205, 0, 0), True, False)
    assert "warnings" not in report
    assert site.ids() == all_ids(tracker)
    assert (tracker.requests[-1]["method"] == "DELETE") == (era == "handshake")


def test_newest_stamp_is_the_floor_of_every_page_of_the_next_sync(site, tracker):
    site.configure(limit=2)
    tracker.items = tickets(5)
    mark = site.sync()["revision"]
    stored = (
        f'{{\n  "url": "{tracker.url}",\n  "tool": "list_items",\n  "since": "2024-01-01T05:00:00Z"\n}}\n'
    )
    assert (site.folder / MARK).read_text() == stored
    tracker.items[:3] = [ticket(number, body="New", updatedAt=LATER) for number in (1, 2, 6)]
    assert counts(site.sync()) == (1, 2, 0)
    assert [call["since"] for call in tracker.calls] == [mark, mark]
    assert site.mark() == LATER


@pytest.mark.parametrize("full", [False, True])
def test_sync_that_finds_nothing_new_touches_no_file(site, tracker, full):
    tracker.items = tickets(3)
    site.sync()
    before = snapshot(site.folder)
    assert site.sync(full=full)["changed"] is False
    assert snapshot(site.folder) == before


def test_every_name_may_be_a_dotted_path_and_fixed_arguments_are_sent(site, tracker):
    site.configure(
        tool="search_issues",
        arguments={"since": "filter.after", "cursor": "page.token", "limit": None},
        extraArguments={"filter": {"project": "PAY"}},
        response={"items": "data.records", "cursor": "data.next"},
        item={"id": "key", "title": "fields.summary", "body": "notes.0", "updatedAt": "fields.touched"},
    )

    def answer(arguments):
        record = {"key": len(arguments), "fields": {"summary": "Sum", "touched": LATER}, "notes": ["Note"]}
        return {"data": {"records": [record], "next": None if "page" in arguments else "b"}}

    tracker.answer = answer
    site.sync()
    assert (
        site.folder / "2.md"
    ).read_text() == f'---\nid: "2"\nkey: 2\ntitle: Sum\nupdatedAt: {LATER}\n---\n\nNote\n'
    site.sync()
    assert tracker.calls[1] == {"filter": {"project": "PAY", "after": LATER}, "page": {"token": "b"}}


@pytest.mark.parametrize("last", [None, 0, "0", "", False])
def test_number_cursor_is_followed_to_the_end(site, tracker, last):
    def answer(arguments):
        at = int(arguments.get("cursor", 0))
        return {"items": [ticket(at)], "nextCursor": at + 1 if at < 2 else last}

    tracker.answer = answer
    report = site.sync()
    assert (counts(report), report["metadata"]["truncated"]) == ((3, 0, 0), False)
    assert tracker.calls[1]["cursor"] == 1


@pytest.mark.parametrize(
    ("stamps", "newest"),
    [
        ([999_999_999, 1_700_000_000], 1_700_000_000),
        ([1_700_000_000_123, 1_600_000_000_000], 1_700_000_000_123),
        (["9", "10"], "10"),
        (["2024-03-01T10:00:00+05:00", "2024-03-01T08:00:00Z"], "2024-03-01T08:00:00Z"),
        (["2024-03-01T08:00:00.500Z", "2024-03-01T08:00:00Z"], "2024-03-01T08:00:00.500Z"),
        (["2024-03-01T09:00:00.000+0200", "2024-03-01 08:00:00 UTC"], "2024-03-01 08:00:00 UTC"),
        (["Wed, 03 Jan 2024 10:00:00 GMT", "Fri, 02 Feb 2024 10:00:00 GMT"], "Fri, 02 Feb 2024 10:00:00 GMT"),
    ],
)
@pytest.mark.slow
def test_mark_is_the_latest_instant_in_the_servers_own_spelling(site, tracker, stamps, newest):
    site.mirror(*(ticket(number, updatedAt=stamp) for number, stamp in enumerate(stamps)))
    site.sync()
    assert tracker.calls[0]["since"] == newest


@pytest.mark.parametrize(
    ("stamp", "reason"), [("2999-01-01T00:00:00Z", "future"), ("01/02/2024", "no sure order")]
)
def test_stamp_that_could_hide_later_changes_sets_no_mark(site, stamp, reason):
    report = site.mirror(ticket(1), ticket(2, updatedAt=stamp))
    assert site.mark() == ticket(1)["updatedAt"]
    assert warned(report, reason)


def test_item_that_changes_behind_a_running_walk_comes_with_the_next_sync(site, tracker):
    site.configure(limit=1)
    tracker.items = tickets(2)

    def answer(arguments):
        if "cursor" in arguments:
            tracker.items = [ticket(n, body="New", updatedAt=datetime.now(UTC).isoformat()) for n in (1, 2)]
        return tracker.page(arguments)

    tracker.answer = answer
    site.sync()
    tracker.answer = tracker.page
    site.sync()
    assert site.documents()["T-1.md"].body == "New"


@pytest.mark.parametrize("newest_first", [False, True])
def test_truncated_walk_sets_no_mark_and_later_syncs_finish_it(site, tracker, newest_first):
    site.configure(limit=2, maxPages=2)
    tracker.items = tickets(11)[:: -1 if newest_first else 1]
    report = site.sync()
    assert (report["metadata"]["truncated"], len(tracker.calls), site.mark()) == (True, 2, None)
    assert site.call("loader_sources")["sources"][0]["unfinished"]
    assert [site.sync()["metadata"]["truncated"] for _ in range(2)] == [True, False]
    assert site.ids() == all_ids(tracker)
    assert site.mark() == ticket(11)["updatedAt"]


@pytest.mark.slow
@pytest.mark.parametrize("meanwhile", ["deleted", "edited", "expired"])
def test_paused_walk_skips_nothing_whatever_happens_meanwhile(site, tracker, meanwhile):
    site.configure(limit=2, maxPages=2)
    tracker.items = tickets(10)[::-1]
    site.sync()
    if meanwhile == "deleted":
        del tracker.items[:3]
    elif meanwhile == "edited":
        tracker.items[0] = ticket(10, body="New", updatedAt="2024-05-01T00:00:00Z")
        tracker.items[-1] = ticket(1, body="New", updatedAt=LATER)
    else:
        failures = [text_result("The cursor has expired", is_error=True)]
        tracker.answer = lambda arguments: failures.pop() if failures else tracker.page(arguments)
    for _ in range(5):
        site.sync()
    held = {document.fields["id"]: document.body for document in site.documents().values()}
    assert held.items() >= {item["id"]: item["body"] for item in tracker.items}.items()


def test_failed_walk_keeps_its_pages_and_the_old_mark(site, tracker):
    site.configure(limit=2)
    tracker.items = tickets(1)
    mark = site.sync()["revision"]
    tracker.items = tickets(8)[::-1]
    broken = text_result("Upstream is down", is_error=True, structured_content={"items": []})
    tracker.answer = lambda arguments: broken if arguments.get("cursor") == "4" else tracker.page(arguments)
    error = site.failure()
    assert "list_items failed: Upstream is down" in error.message
    assert (error.details["before_failure"]["added"], site.mark()) == (4, mark)
    tracker.answer = tracker.page
    site.sync()
    assert site.ids() == all_ids(tracker)


def test_page_is_on_disk_before_the_next_is_asked_for(site, tracker):
    site.configure(limit=2)
    tracker.items, seen = tickets(6), []
    tracker.answer = lambda arguments: seen.append(len(site.ids())) or tracker.page(arguments)
    site.sync()
    assert seen == [0, 2, 4]


@pytest.mark.parametrize("cursors", [["a", "a"], ["a", "b", "a"], [7, 7], [{"at": 1}, {"at": 1}]])
def test_repeated_cursor_is_a_failure(site, tracker, cursors):
    tracker.answer = lambda _: {"items": tickets(1), "nextCursor": cursors[len(tracker.calls) - 1]}
    assert "repeated the cursor" in site.failure().message
    assert site.mark() is None


@pytest.mark.parametrize(
    "result",
    [
        text_result(json.dumps({"items": tickets(2)})),
        text_result(json.dumps(tickets(2))),
        text_result("Two tickets", structured_content={"items": tickets(2)}),
        text_result("", structured_content={"result": json.dumps({"items": tickets(2)})}),
        text_result(json.dumps(ticket(1)), structured_content={"result": tickets(2)}),
    ],
)
def test_payload_is_the_structured_content_or_else_the_text(site, tracker, result):
    tracker.answer = lambda _: result
    assert site.sync()["added"] == 2


@pytest.mark.parametrize(
    ("result", "cause"),
    [
        (text_result("<html>"), "not JSON"),
        (text_result("[" * 100_000), "not JSON"),
        ({"records": []}, "nothing at 'items'. Its keys are records"),
        ({"items": {"a": 1}}, "no list at 'items'"),
        ({"items": [], "nextCursor": True}, "no cursor"),
        ({"items": [{"key": 1}]}, "no id at 'id'; its keys are key"),
    ],
)
def test_reply_of_another_shape_is_a_failure_that_names_the_path(site, tracker, result, cause):
    tracker.answer = lambda _: result
    assert cause in site.failure().message


@pytest.mark.parametrize("envelope", [{}, {"nextCursor": None}])
def test_full_page_of_the_newest_earns_a_mark_only_if_it_says_that_it_is_the_last(site, tracker, envelope):
    site.configure(limit=2)
    tracker.answer = lambda _: {"items": tickets(2)[::-1]} | envelope
    assert warned(site.sync(), "The only page is full") == (not envelope)
    assert bool(site.mark()) == bool(envelope)


def test_cursor_under_another_name_is_not_quietly_taken_for_the_end(site, tracker):
    tracker.answer = lambda _: {"items": tickets(2), "paging": {"next_page": "2"}}
    assert warned(site.sync(), "'paging.next_page'")
    assert site.mark() is None


@pytest.mark.parametrize(
    "change", [{"tool": "other"}, {"item": {"title": "body"}}, {"extraArguments": {"project": "B"}}, "url"]
)
@pytest.mark.slow
def test_changed_target_or_mapping_reads_everything_again(site, tracker, change):
    tracker.items = tickets(2)
    site.sync()
    site.configure(**({"url": tracker.url + "?space=b"} if change == "url" else change))
    report = site.sync()
    assert "since" not in tracker.calls[0]
    assert report["updated"] == (2 if "item" in change else 0)


@pytest.mark.parametrize("damage", ["mark", "state", "document"])
def test_damaged_mirror_is_read_again_and_says_why(site, tracker, damage):
    tracker.items = tickets(2)
    site.sync()
    if damage == "document":
        (site.folder / "T-1.md").unlink()
    else:
        (site.folder / (MARK if damage == "mark" else ".kernel-loader/state.json")).write_text("<<<<<<< HEAD")
    assert warned(site.sync(), "Reading from the start")
    assert (site.ids(), site.mark()) == (all_ids(tracker), ticket(2)["updatedAt"])


def test_syncs_at_once_take_turns(site, tracker):
    site.configure(limit=5)
    tracker.items = tickets(20)
    with ThreadPoolExecutor(3) as pool:
        added = sorted(pool.map(lambda _: site.call("loader_sync")["added"], range(3)))
    assert (added, site.ids()) == ([0, 0, 20], all_ids(tracker))


def test_prune_deletes_only_what_a_sync_wrote_and_can_be_undone(site, tracker):
    tracker.items = tickets(3)
    site.sync()
    (site.folder / "mine.md").write_text("---\nid: mine\n---\n")
    del tracker.items[0]
    assert "pruned" not in site.sync(full=True)
    report = site.sync(prune=True)
    assert (report["prunedFiles"], report["changed"]) == (["T-1.md"], True)
    assert site.ids() == {"T-2", "T-3", "mine"}
    site.call("undo")
    assert "T-1" in site.ids()


def test_prune_setting_acts_on_full_reads_alone(site, tracker):
    site.configure(prune=True)
    tracker.items = tickets(3)
    site.sync()
    del tracker.items[0]
    site.sync()
    assert len(site.ids()) == 3
    assert site.sync(full=True)["pruned"] == 1


@pytest.mark.parametrize(
    "page",
    [
        {"items": []},
        {"items": [ticket(1), {"title": "No id"}]},
        {"items": [ticket(1)], "nextCursor": "more"},
        {"items": [ticket(1)], "hasMore": True},
    ],
)
def test_nothing_is_pruned_after_a_read_that_may_be_incomplete(site, tracker, page):
    site.mirror(*tickets(3), maxPages=1)
    tracker.answer = lambda _: page
    assert warned(site.sync(prune=True), "Nothing was pruned")
    assert len(site.ids()) == 3
