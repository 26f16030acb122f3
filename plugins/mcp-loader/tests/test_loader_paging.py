import random

import pytest
from loader_server import LATER, ticket, tickets
from loader_support import PACK, warned


def counting(tracker, paging, *, cap=3, first=1, total=False, between=lambda: None):
    """A server whose counter is `at`, and which gives `cap` items at most. `between` runs after each page."""

    def answer(given):
        start = given.get("at", 0) if paging == "offset" else (given.get("at", first) - first) * cap
        reply = {"items": tracker.items[start : start + cap]} | (
            {"total": len(tracker.items)} if total else {}
        )
        between()
        return reply

    tracker.answer = answer


def by_counter(site, paging, **more):
    site.configure(paging=paging, arguments={"cursor": "at", "since": None}, **more)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("paging", "first", "stated"), [("offset", 0, None), ("page", 0, None), ("page", 1, None), ("Page", 1, 1)]
)
def test_counter_reads_every_page_though_the_server_caps_them(site, tracker, paging, first, stated):
    tracker.items = tickets(7)
    counting(tracker, paging, first=first)
    by_counter(site, paging, firstPage=stated)
    report = site.sync()
    assert (report["added"], report["metadata"]["truncated"], "warnings" in report) == (7, False, False)
    assert site.mark() == ticket(7)["updatedAt"]


def test_total_that_is_named_saves_the_empty_page(site, tracker):
    tracker.items = tickets(2)
    counting(tracker, "offset", total=True)
    by_counter(site, "offset", response={"total": "total"})
    assert (site.sync()["added"], tracker.calls) == (2, [{"limit": 100}])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("envelope", "cause"),
    [
        ({"total": 230, "start_at": 0}, "Only 3 came of the 230"),
        ({"nextCursor": None, "meta": {"total_count": "230"}}, "Only 3 came of the 230"),
        ({"pageInfo": {"hasNextPage": True}}, "says that there is more"),
        ({"isLast": False}, "says that there is more"),
        ({"cut": "yes"}, "left something out"),
    ],
)
def test_walk_that_falls_short_of_the_servers_word_is_not_complete_and_prunes_nothing(
    site, tracker, envelope, cause
):
    site.mirror(*tickets(5), response={"truncated": "cut"})
    changed = ticket(1, updatedAt=LATER)
    tracker.answer = lambda _: {"items": [ticket(2), ticket(3), changed]} | envelope
    report = site.sync(prune=True)
    assert report["metadata"]["truncated"] and warned(report, cause) and warned(report, "Nothing was pruned")
    assert (len(site.ids()), site.mark()) == (5, None)
    assert site.call("loader_sources")["sources"][0]["unfinished"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("paging", "first", "last", "cause"),
    [
        ("offset", {}, {"error": "The backend timed out"}, "left something out (error)"),
        ("offset", {"incomplete_results": True}, {}, "left something out (incomplete_results)"),
        ("offset", {"found": 3}, {"found": 0}, "Only 2 came of the 3"),
        ("cursor", {"meta": {"truncated": True}}, {}, "left something out (meta.truncated)"),
        ("cursor", {"total_pages": 2}, {}, "has a value at 'total_pages'"),
    ],
)
def test_list_that_breaks_off_prunes_nothing(site, tracker, paging, first, last, cause):
    site.mirror(*tickets(3))
    tracker.answer = lambda given: {"items": []} | last if "at" in given else {"items": tickets(2)} | first
    by_counter(site, paging, response={"total": "found"})
    report = site.sync(prune=True)
    assert report["metadata"]["truncated"] and warned(report, cause) and len(site.ids()) == 3


@pytest.mark.slow
def test_flag_that_means_something_else_is_no_doubt(site, tracker):
    tracker.items = tickets(3)
    tracker.answer = lambda given: (page := tracker.page(given)) | {"isTruncated": bool(page["nextCursor"])}
    site.configure(limit=2)
    assert not site.sync()["metadata"]["truncated"]
    tracker.answer = lambda given: tracker.page(given) | {"errors": ["No avatar"]}
    site.configure(response={"truncated": None})
    assert not site.sync()["metadata"]["truncated"]


@pytest.mark.slow
def test_total_that_counts_only_the_page_does_not_end_the_walk(site, tracker):
    def answer(given):
        page = tickets(5)[given.get("at", 0) :][:2]
        return {"items": page, "total": len(page)}

    tracker.answer = answer
    by_counter(site, "offset", limit=2, response={"total": "total"})
    assert site.sync()["added"] == 5


@pytest.mark.slow
def test_total_that_is_named_but_absent_draws_a_warning(site):
    assert warned(site.mirror(ticket(1), response={"total": "totl"}), "nothing at 'totl'")


@pytest.mark.slow
def test_doctor_names_a_shortfall_until_a_sync_is_whole(site, tracker):
    tracker.items = tickets(7)
    counting(tracker, "offset", total=True)
    site.sync()
    doctor = ("doctor", "--packs", PACK, "--sources", site.file)
    assert "Only 3 came of the 7" in site.cli(*doctor, status=1).stdout
    by_counter(site, "offset")
    assert site.sync()["added"] == 4
    site.cli(*doctor)


@pytest.mark.slow
def test_total_of_all_items_is_not_held_against_a_sync_of_the_changes(site, tracker):
    tracker.items = tickets(3)
    tracker.answer = lambda given: tracker.page(given) | {"total": 3}
    site.sync()
    tracker.items[0] = ticket(1, updatedAt=LATER)
    assert (site.sync()["metadata"]["truncated"], site.mark()) == (False, LATER)


@pytest.mark.slow
def test_server_that_ignores_the_counter_is_not_taken_to_have_ended(site, tracker):
    by_counter(site, "offset")
    tracker.answer = lambda _: tickets(3)
    assert warned(site.sync(), "the same page twice") and site.mark() is None


@pytest.mark.slow
def test_only_page_of_a_usual_size_is_doubted_unless_pages_are_known_to_be_full(site):
    assert warned(site.mirror(*tickets(20)), "may be the server's limit")
    assert not site.mirror(*tickets(20), fullPages=True)["metadata"]["truncated"]


@pytest.mark.parametrize("paging", ["offset", "page"])
def test_item_that_shifts_to_a_page_already_read_is_not_lost(site, tracker, paging):
    tracker.items = tickets(7)

    def replace_one():  # which leaves the total as it was
        if len(tracker.calls) == 1:
            tracker.items = tickets(8)[1:]

    counting(tracker, paging, total=True, between=replace_one)
    by_counter(site, paging, firstPage=1, response={"total": "total"})
    report = site.sync()
    assert (len(site.ids()), report["metadata"]["truncated"]) == (8, False)


@pytest.mark.slow
def test_item_that_moves_behind_a_cursor_is_not_pruned(site, tracker):
    site.configure(limit=2)
    tracker.items = tickets(5)
    site.sync()

    def answer(given):
        if len(tracker.calls) == 2:
            del tracker.items[0]
        return tracker.page(given)

    tracker.answer = answer
    assert (site.sync(prune=True)["pruned"], len(site.ids())) == (0, 5)


@pytest.mark.slow
def test_list_that_never_holds_still_is_not_called_complete(site, tracker):
    tracker.items = tickets(24)
    counting(tracker, "offset", cap=9, between=lambda: tracker.items.pop(0))
    by_counter(site, "offset")
    report = site.sync(prune=True)
    assert warned(report, "kept changing") and warned(report, "Nothing was pruned") and site.mark() is None


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(12))
def test_whatever_shifts_a_complete_walk_has_every_item_that_stayed(site, tracker, seed):
    chance, tracker.items = random.Random(seed), tickets(14)
    paging = chance.choice(["offset", "page"])

    def shift():
        if chance.random() < 0.2:
            item = tracker.items.pop(chance.randrange(len(tracker.items)))
            tracker.items[:0] = chance.choice([[], [item]])

    counting(tracker, paging, total=chance.random() < 0.5, between=shift)
    by_counter(site, paging, maxPages=chance.choice([3, 200]))
    assert any(not site.sync()["metadata"]["truncated"] for _ in range(20))
    assert site.ids() >= {item["id"] for item in tracker.items}


@pytest.mark.slow
def test_paused_walk_counts_its_earlier_pages_towards_the_total(site, tracker):
    site.configure(limit=2, maxPages=2, response={"total": "total"}, arguments={"since": None})
    tracker.items = tickets(7)
    tracker.answer = lambda given: tracker.page(given) | {"total": 7}
    assert [site.sync()["metadata"]["truncated"] for _ in range(2)] == [True, False]
    assert [call.get("cursor") for call in tracker.calls] == ["2", "4", "6"]


@pytest.mark.slow
@pytest.mark.parametrize(("is_sorted", "calls"), [(True, 1), (False, 3)])
def test_list_with_the_newest_first_is_read_down_to_the_mark(site, tracker, is_sorted, calls):
    site.configure(limit=3, arguments={"since": None}, since={"newestFirst": True})
    tracker.items = tickets(7)[::-1]
    site.sync()
    tracker.items[0 if is_sorted else 1] = ticket(9, updatedAt=LATER)
    report = site.sync()
    assert (report["added"], len(tracker.calls), site.mark()) == (1, calls, LATER)
    assert warned(report, "do not come newest first") != is_sorted


@pytest.mark.slow
def test_paging_by_time_notices_a_server_that_gives_the_newest_first(site, tracker):
    since = {"query": "[[after {since}]] [[not {seen}]]", "format": "iso"}
    site.configure(paging="time", since=since)
    tracker.answer = lambda given: [] if given["since"] else tickets(3)[::-1]
    assert warned(site.sync(), "does not give the oldest first") and site.mark() is None
