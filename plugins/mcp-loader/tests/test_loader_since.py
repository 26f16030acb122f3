import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from loader_server import ticket
from loader_support import warned

from kernel_loader.sources import query
from kernel_loader.sources.config import Since
from kernel_loader.sync import since

MINUTES = "%Y-%m-%d %H:%M"


def test_mark_goes_into_the_query_in_the_servers_format_and_zone(site, tracker):
    settings = {
        "query": 'a = b [[AND updated >= "{since}"]] ORDER BY c',
        "format": MINUTES,
        "zone": "Asia/Tokyo",
    }
    site.mirror(ticket(1, updatedAt="2024-03-01 10:00:30 CET"), arguments={"since": "jql"}, since=settings)
    assert (tracker.calls[0]["jql"], site.mark()) == ("a = b  ORDER BY c", "2024-03-01 10:00:30 CET")
    site.sync()
    assert tracker.calls[0]["jql"] == 'a = b AND updated >= "2024-03-01 18:00" ORDER BY c'


@pytest.mark.slow
def test_zone_that_is_ambiguous_sets_no_mark_and_says_so(site):
    assert (
        warned(site.mirror(ticket(1, updatedAt="2024-03-01 10:00:30 IST")), "TZ=UTC") and site.mark() is None
    )


@pytest.mark.parametrize(
    ("mark", "keys", "sent"),
    [
        ("2024-03-01T10:00:00+01:00", {"format": "iso", "overlap": 60}, "2024-03-01T08:59:00Z"),
        ("2024-03-01T09:00:00Z", {"format": "Milliseconds"}, 1_709_283_600_000),
        (1_709_283_600_123, {"format": "seconds"}, 1_709_283_600),
        ("2024-03-01T09:00:00Z", {"format": "%Y%m%d %H%M%z"}, "20240301 0900+0000"),
        # Early enough for a server in any zone.
        ("2024-03-01T09:00:00Z", {"format": MINUTES}, "2024-02-29 21:00"),
        ("2024-03-01 09:00", {"format": "iso"}, "2024-02-29T19:00:00Z"),
        ("2024-03-01 09:00", {"format": MINUTES, "zone": "asia/tokyo"}, "2024-03-01 09:00"),
        # 02:30 comes twice that night.
        ("2024-10-27T00:30:00Z", {"format": MINUTES, "zone": "Europe/Berlin"}, "2024-10-27 01:30"),
        ("2024-10-27T01:30:00Z", {"format": MINUTES, "zone": "Europe/Berlin"}, "2024-10-27 02:30"),
    ],
)
def test_mark_is_never_spelled_later_than_it_is(mark, keys, sent):
    assert since.argument(mark, Since.model_validate(keys)) == sent


@pytest.mark.slow
@settings(derandomize=True, deadline=None, max_examples=100, database=None)
@given(st.text("\"'\\ []{}since0O,)", min_size=1, max_size=12), st.sampled_from(['"{since}"', "{since}"]))
def test_any_value_stays_one_value_in_the_query(value, place):
    filled = query.fill(f"""a = "it's \\" b" [[AND c > {place}]] AND d""", {"since": [value]})
    literal = re.fullmatch(r"""a = "it's \\" b" AND c > ("(?:[^"\\]|\\.)*"|0+) AND d""", filled)[1]
    assert value in (literal, literal[0] == '"' and json.loads(literal))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"since": {"query": "updated >= {since}"}}, "in [[ ]]"),
        ({"since": {"query": "project = A"}}, "needs {since}"),
        ({"since": {"format": "yyyy-MM-dd"}}, "%Y, %m and %d"),
        ({"since": {"format": "iso", "zone": "../Mars"}}, "Europe/Berlin"),
        ({"since": {"query": "[[" * 100_000}}, "over 10,000"),
        ({"since": {"overlap": 60}}, "needs since.format"),
        ({"paging": "time"}, "{seen}"),
        ({"paging": "pages"}, "'cursor', 'offset', 'page'"),
        ({"paging": "offset", "arguments": {"cursor": None}}, "needs arguments.cursor"),
    ],
)
def test_wrong_setting_is_refused_with_its_fix(site, keys, cause):
    site.configure(**keys)
    assert cause in site.failure().message
