import os
import shutil
import signal
import subprocess
import sys
import time
from datetime import UTC, datetime
from functools import partial
from itertools import pairwise

import anyio
import pytest
from loader_server import LATER, text_result, ticket, tickets
from loader_support import FIXTURES, counts, warned
from mcp import MCPError
from mcp_types import CallToolResult, TextContent
from starlette.responses import PlainTextResponse

from kernel_loader.client.failures import tool_failure
from kernel_support import wait_for

MAPPING = {
    "details": {"talk": {"tool": "get_comments"}},
    "item": {"sections": {"Comments": {"path": "talk", "heading": "by", "count": "comments"}}},
}


@pytest.fixture
def serving(site, tracker):
    """Serve `count` tickets, and `comments(id)` for the further call. Gives the ids that it was asked about."""

    def serve(count, comments=lambda _: [{"by": "kim", "body": "Hi"}], **more):
        tracker.items = tickets(count)
        tracker.answer = lambda given: comments(given["id"]) if "id" in given else tracker.page(given)
        site.configure(**MAPPING | more)
        return lambda: sorted(call["id"] for call in tracker.calls if "id" in call)

    return serve


def test_only_new_and_changed_items_get_the_further_call(site, tracker, serving):
    asked = serving(3, arguments={"since": None})
    site.sync()
    assert site.documents()["T-1.md"].body == "Text\n\n## Comments\n\n### kim\n\nHi"
    tracker.items[1:2] = [ticket(2, updatedAt=LATER), ticket(4)]
    (site.folder / "T-3.md").write_text((site.folder / "T-3.md").read_text() + "By hand")
    report = site.sync()
    assert (counts(report), asked()) == ((1, 2, 1), ["T-2", "T-3", "T-4"])
    assert not warned(report, "No item has")
    site.sync(full=True)
    assert len(asked()) == 4


@pytest.mark.slow
@pytest.mark.parametrize("stamp", [None, "now"])
def test_item_whose_time_cannot_show_a_change_is_asked_about_again(site, tracker, serving, stamp):
    asked = serving(0, arguments={"since": None})
    tracker.items = [ticket(1, updatedAt=stamp and datetime.now(UTC).strftime("%Y-%m-%dT%H:%MZ"))]
    site.sync()
    site.sync()
    assert asked() == ["T-1"]


def test_stored_mirror_knows_which_items_have_their_details(site, tracker, serving, constant_url):
    shutil.copytree(FIXTURES / "mirror-with-details", site.folder)
    asked = serving(2, url=constant_url)
    assert site.call("loader_sources")["sources"][0]["unfinished"]
    assert (counts(site.sync()), asked()) == ((1, 0, 1), ["T-2"])


@pytest.mark.slow
def test_calls_run_a_few_at_a_time(site, serving):
    running, seen = set(), []

    async def comments(item_id):
        running.add(item_id)
        while len(running) < 2 and not seen:
            await anyio.sleep(0.005)
        await anyio.sleep(0.01)
        seen.append(len(running))
        running.remove(item_id)
        return []

    serving(6, comments, concurrency=2, timeout=10)
    assert (site.sync()["added"], max(seen)) == (6, 2)


@pytest.mark.slow
def test_calls_keep_to_the_rate_and_all_wait_out_a_limit(site, serving):
    refusals, times = [text_result("API rate limit exceeded. Retry after 3s.", is_error=True)], []

    def comments(_):
        times.append(time.monotonic())
        return refusals.pop() if refusals else []

    serving(5, comments, callsPerMinute=120, retries=1)
    began = time.monotonic()
    assert site.sync()["added"] == 5
    assert max(second - first for first, second in pairwise(times)) >= 2 and times[-1] - began >= 5


@pytest.mark.slow
def test_http_refusal_of_one_call_is_not_taken_for_that_of_another(site, tracker, serving):
    serving(8, retries=2)
    failures = [PlainTextResponse("No", 503), PlainTextResponse("No", 429, {"Retry-After": "1"})]
    tracker.gate = lambda request: request.get("mcp-name") == "get_comments" and failures and failures.pop()
    report = site.sync()
    assert (report["added"], "skipped" in report, failures) == (8, False, [])


@pytest.mark.parametrize(
    ("said", "pause"),
    [
        ("GitHub API rate limit exceeded. Retry after 1h2m3s.", 3723),
        ("403 API rate limit exceeded [rate reset in 43m02s]", 2582),
        ("rate limit hit (429). Server requested Retry-After: 30 seconds.", 30),
        ("Too Many Requests. Try again in 2 minutes", 120),
        ("Rate limit reached. Please try again in 500ms.", 0.5),
        ("Too many requests, retry after 1m1.5s", 61.5),
        ("You have been rate limited. Please try again in a few minutes.", 0),
        ("Issue PAY-429 not found", None),
    ],
)
def test_rate_limit_is_read_from_a_tools_words(said, pause):
    assert tool_failure("tool", said).pause == pause


@pytest.mark.slow
def test_long_rate_limit_keeps_what_is_whole_and_the_next_sync_asks_for_the_rest(site, serving):
    def comments(item_id):
        if item_id == "T-3":
            raise MCPError(-32603, "403 API rate limit exceeded [rate reset in 43m02s]")
        return []

    serving(4, comments, concurrency=1, retries=3)
    error = site.failure()
    assert (error.retryable, site.ids(), site.mark()) == (True, {"T-1", "T-2"}, None)
    asked = serving(4)
    assert (site.sync()["added"], asked()) == (2, ["T-3", "T-4"])


@pytest.mark.slow
def test_item_whose_call_fails_keeps_its_file_and_holds_the_mark(site, tracker, serving):
    serving(2)
    mark, before = site.sync()["revision"], site.documents()["T-1.md"].body
    changed = [ticket(1, body="New", updatedAt="2024-05-01T00:00:00Z"), ticket(2, updatedAt=LATER)]
    serving(0, lambda item_id: text_result("Forbidden", is_error=True) if item_id == "T-1" else [])
    tracker.items = changed
    assert "Forbidden" in site.sync()["skipped"][0]["reason"]
    assert (site.documents()["T-1.md"].body, site.mark()) == (before, mark)
    asked = serving(0)
    tracker.items = changed
    assert (site.sync()["updated"], asked(), site.mark()) == (1, ["T-1"], LATER)


@pytest.mark.slow
def test_fewer_comments_than_counted_are_marked_and_asked_for_once_more(site, tracker, serving):
    asked = serving(0)
    tracker.items = [ticket(1, comments=3)]
    assert warned(site.sync(), "T-1.md (Comments: only 1 of 3 came)") and site.mark() is None
    assert site.documents()["T-1.md"].fields["incomplete"] == "Comments: only 1 of 3 came"
    site.sync()
    assert (asked(), site.mark()) == (["T-1"], ticket(1)["updatedAt"])


@pytest.mark.slow
def test_further_list_that_has_more_pages_than_were_read_says_so(site, serving):
    serving(1, lambda _: {"items": [{"text": "Hi"}], "hasMore": True})
    report = site.sync()
    assert warned(report, "says that there is more") and warned(report, "item.sections.Comments.body")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("blocks", "body"),
    [
        (["# Page"], "# Page"),
        (["42"], "42"),
        (["One", "Two"], "One\n\nTwo"),
        (['{"body": "One"}', '{"body": "Two"}'], "One\n\nTwo"),
    ],
)
def test_further_reply_may_be_plain_text_or_several_blocks(site, serving, blocks, body):
    result = CallToolResult(content=[TextContent(text=each) for each in blocks])
    serving(1, lambda _: result, item={"sections": {"More": {"path": "talk"}}})
    site.sync()
    assert site.documents()["T-1.md"].body == f"Text\n\n## More\n\n{body}"


@pytest.mark.slow
def test_ctrl_c_does_not_wait_for_the_calls_under_way(site, serving):
    asked = serving(9, lambda _: anyio.sleep(60), timeout=600)
    words, env = (
        [sys.executable, "-m", "kernel", "loader", "sync", site.file],
        {"KERNEL_HOME": str(site.home)},
    )
    # A test run in the background has the signal ignored, and would hand that on.
    listen = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    options = {"env": os.environ | env, "stderr": subprocess.DEVNULL, "preexec_fn": listen}
    with subprocess.Popen(words, cwd=site.root, **options) as process:
        try:
            wait_for(lambda: len(asked()) == 4)
            process.send_signal(signal.SIGINT)
            assert process.wait(30)
        finally:
            process.kill()
    assert (len(asked()), site.mark()) == (4, None)


@pytest.mark.slow
def test_wrong_tool_fails_at_the_first_page(site, tracker, serving):
    serving(30, lambda _: text_result("Unknown tool", is_error=True), limit=10)
    assert "get_comments failed: Unknown tool" in site.failure().message
    assert len(tracker.calls) == 11
