"""No reply is cut without saying so."""

import json

import pytest
from pydantic import BaseModel, Field

from kernel import Body, KernelError, NotConfigured, tool
from kernel.kit.paging import page
from kernel_support import plugin


def marks(entry):
    return len(entry["body"]), entry.get("body_truncated"), entry.get("body_length"), entry.get("body_offset")


def returned(place, value):
    @tool(tier="read")
    def give(_):
        """Gives the value."""
        return value

    with place.host({"p": plugin(kernel_tools=[give])}) as host:
        return host.call("give")


@pytest.mark.parametrize(
    ("length", "arguments", "expected"),
    [
        (0, {}, (0, None, None, None)),
        (8000, {}, (8000, None, None, None)),
        (8001, {}, (8000, True, 8001, 0)),
        (50_000, {"limit": 10**6}, (20_000, True, 50_000, 0)),
        (100, {"limit": -1}, (0, True, 100, 0)),
        (100, {"offset": -5}, (100, None, None, None)),
        (100, {"offset": 90}, (10, True, 100, 90)),
        (100, {"offset": 500}, (0, True, 100, 500)),
    ],
)
def test_one_body_is_cut_by_characters(host, length, arguments, expected):
    assert marks(host.call("bodies", lengths=[length], **arguments)["entries"][0]) == expected


def test_entry_past_the_budget_keeps_its_place_and_true_length(host):
    entries = host.call("bodies", lengths=[25_000, 15_000, 9000, 70, 0], limit=20_000)["entries"]
    assert [len(each["body"]) for each in entries] == [20_000, 15_000, 5000, 0, 0]
    assert entries[3] == {
        "id": 3, "body": "", "body_truncated": True, "body_length": 70, "body_offset": 0, "body_chunk_size": 0,
    }  # fmt: skip


def test_a_plain_body_is_cut_and_a_users_field_of_that_name_is_not(place):
    reply = returned(place, {"body": "x" * 9000, "metadata": {"body": "y" * 9000}})
    assert (marks(reply), reply["metadata"]) == ((8000, True, 9000, 0), {"body": "y" * 9000})


def test_a_paged_body_always_states_its_position(place):
    assert returned(place, {"body": Body("abc", paged=True)}) == {
        "body": "abc", "body_length": 3, "body_offset": 0, "body_chunk_size": 3, "has_more": False,
    }  # fmt: skip


def test_prompts_and_resources_are_budgeted_too(host):
    assert marks(json.loads(host.prompt("read_aloud", size="90000").split("\n\n")[1])) == (
        8000,
        True,
        90_000,
        0,
    )
    assert marks(host.resource("sample://pages/a%20b")) == (8000, True, 30_000, 0)


def test_long_text_ends_with_a_notice(place):
    assert returned(place, "x" * 90_000) == "x" * 40_000 + (
        "\n[Cut short: 40,000 of 90,000 characters shown. Ask for less at a time.]"
    )


def test_an_oversized_page_stays_valid_and_can_be_continued(place):
    reply = returned(place, page("rows", [{"n": n, "text": "x" * 1000} for n in range(900)], 900))
    assert len(json.dumps(reply, separators=(",", ":"))) <= 600_000
    assert 500 < reply["count"] == len(reply["rows"]) == reply["reply_truncated"]["cut"]["rows"]["kept"]
    assert (reply["has_more"], reply["total"]) == (True, 900)


def test_a_full_page_of_ordinary_items_comes_whole(place):
    reply = returned(place, page("rows", [{"n": n, "text": "x" * 2000} for n in range(200)], 200))
    assert (len(reply["rows"]), reply["has_more"], "reply_truncated" in reply) == (200, False, False)


@pytest.mark.parametrize("value", ["text", [], [1]])
def test_a_reply_with_nothing_left_to_cut_is_refused(place, value):
    with pytest.raises(KernelError, match="The reply is over 100,000 characters"):
        returned(place, {"k" * 200_000: value})


def test_a_text_that_is_cut_twice_keeps_one_true_notice(place):
    text = "\x01" * 30_000 + "x" * 30_000  # the start takes six times the room of the end
    reply = returned(place, {"text": text})
    kept = reply["reply_truncated"]["cut"]["text"]["kept"]
    assert 16_000 < kept < 16_700
    assert (
        reply["text"]
        == f"{text[:kept]}[Cut short: {kept:,} of 60,000 characters shown. Ask for less at a time.]"
    )


def test_one_huge_value_is_cut_and_its_neighbours_stay(place):
    rows = [{"summary": "short"}, {"body": "x" * 500_000}, {"summary": '"' * 300_000}, {"summary": "last"}]
    reply = returned(place, {"rows": rows})
    assert len(json.dumps(reply, separators=(",", ":"))) <= 100_000
    first, body, summary, last = reply["rows"]
    assert (first, last) == (rows[0], rows[3])
    assert (body["body_truncated"], body["body_length"]) == (True, 500_000)
    assert summary["summary"].endswith("of 300,000 characters shown. Ask for less at a time.]")


@pytest.mark.parametrize("prefix", ["KERNEL", "PYRITE"])
def test_the_variables_set_the_limits_and_descriptions_quote_them(place, prefix):
    env = {
        f"{prefix}_BODY_CHUNK_DEFAULT": "10",
        f"{prefix}_BODY_CHUNK_MAX": "20",
        f"{prefix}_BODY_RESPONSE_BUDGET": "25",
    }
    with place.host(env=env) as host:
        assert [len(each["body"]) for each in host.call("bodies", lengths=[99] * 4)["entries"]] == [
            10,
            10,
            5,
            0,
        ]
        assert "at most 20 characters" in next(
            t["description"] for t in host.tools() if t["name"] == "bodies"
        )


@pytest.mark.parametrize("value", ["", "many", "0", "-3", "1.5", "20001"])
def test_a_bad_limit_stops_the_server_and_names_the_variable(place, value):
    with (
        pytest.raises(NotConfigured, match="PYRITE_BODY_CHUNK_DEFAULT"),
        place.host(env={"PYRITE_BODY_CHUNK_DEFAULT": value}),
    ):
        pass


def test_a_body_inside_a_pydantic_model_is_cut_like_any_other(place):
    class Hit(BaseModel):
        body: Body

    class Hits(BaseModel):
        hits: list[Hit] = Field(serialization_alias="results")

    (hit,) = returned(place, Hits(hits=[Hit(body=Body("x" * 30_000, offset=5))]))["results"]
    assert marks(hit) == (8000, True, 30_000, 5)
