"""Lookup, validation and refusals: the steps that every call takes."""

from typing import Annotated

import pytest
from pydantic import BaseModel

from kernel import Caller, Choices, KernelError, ReadOnly, ValidationFailed, current_call, tool
from kernel.kit.writes import transaction
from kernel_support import plugin


def refusal(host, name, /, **arguments):
    with pytest.raises(KernelError) as caught:
        host.call(name, **arguments)
    return caught.value.to_dict()


def names(host):
    return {each["name"] for each in host.tools()}


@pytest.mark.parametrize(
    ("tier", "listed"), [("read", set()), ("write", {"put"}), ("admin", {"put", "publish"})]
)
def test_tiers_are_cumulative(place, tier, listed):
    with place.host(tier=tier) as host:
        assert names(host) & {"echo", "put", "publish"} == {"echo", *listed}


def test_a_tool_above_the_tier_is_read_only_even_when_a_filter_names_it(place):
    with place.host(tier="read", settings={"": {"tools": ["put", "ech*"]}}) as host:
        assert names(host) == {"echo"}
        assert refusal(host, "put", pages=[])["error_code"] == "READ_ONLY"


def test_a_caller_gets_the_lower_of_its_tier_and_the_servers(place):
    with place.host(tier="write", caller=Caller("a", "admin")) as host:
        assert host.call("whoami")["tier"] == "write"
    with place.host(tier="admin", caller=Caller("a", "read")) as host:
        assert "put" not in names(host)


def test_an_excluded_tool_cannot_be_reached_through_its_alias(place):
    with place.host(settings={"": {"exclude_tools": ["echo"]}}) as host:
        assert refusal(host, "repeat")["error_code"] == "UNKNOWN_TOOL"


def test_aliases_work_and_are_not_listed(host):
    assert host.call("repeat", words="hi")["text"] == "hi"
    assert "repeat" not in names(host)
    assert refusal(host, "echo", words="a", text="b")["error_code"] == "VALIDATION_FAILED"


def test_an_unknown_tool_or_argument_gets_the_nearest(host):
    assert refusal(host, "ecko")["did_you_mean"] == ["echo"]
    assert refusal(host, "echo", txt="a")["suggestion"] == "Did you mean 'text'?"
    assert refusal(host, "echo", page={"name": "a", "bdy": "b"})["field"] == "page.bdy"


def test_a_bad_value_is_named_with_the_valid_choices(host):
    reply = refusal(host, "echo", colour="blue")
    assert (reply["field"], reply["value"], reply["choices"]) == ("colour", "blue", ["red", "green"])
    assert (reply["error_code"], reply["retryable"]) == ("VALIDATION_FAILED", False)
    assert refusal(host, "echo", page={})["field"] == "page.name"
    assert refusal(host, "bodies")["error"] == "lengths is required."


def test_json_text_is_decoded_only_where_the_schema_wants_more_than_text(host):
    reply = host.call("echo", text='{"a":1}', count="3", tags='["a","b"]', loud="true", page='{"name":"[1]"}')
    assert reply["text"] == '{"a":1}'
    assert (reply["count"], reply["tags"], reply["loud"], reply["page"]["name"]) == (
        3,
        ["a", "b"],
        True,
        "[1]",
    )


def test_null_means_left_out_and_choices_ignore_case(host):
    reply = host.call("echo", count=None, colour="GREEN", text=1991)
    assert (reply["count"], reply["colour"], reply["text"]) == (1, "green", "1991")


@pytest.mark.parametrize(
    "arguments",
    [
        {"count": True},
        {"count": 2**70},
        {"count": "NaN"},
        {"text": "\ud800"},
        {"tags": "[" * 100_000},
        {"count": -1},
    ],
)
def test_values_that_nothing_could_store_are_refused(host, arguments):
    assert refusal(host, "echo", **arguments)["error_code"] == "VALIDATION_FAILED"


def test_nesting_past_the_limit_is_refused(host):
    value = []
    for _ in range(40):
        value = [value]
    assert "nested" in refusal(host, "set_fields", name="a", deep=value)["error"]


@pytest.mark.parametrize("how", ["error", "exit", "panic"])
def test_a_crash_is_internal_with_its_detail_in_the_log_alone(host, caplog, how):
    reply = refusal(host, "crash", how=how)
    assert (reply["error_code"], reply["retryable"]) == ("INTERNAL", False)
    assert "private detail" not in str(reply)
    assert "private detail" in caplog.text


@pytest.mark.parametrize("mark", [True, 1, "true", "Yes", "1"])
def test_a_body_marked_as_cut_is_never_written(host, place, mark):
    for arguments in (
        {"body": "", "body_truncated": mark},
        {"deep": [{"body": "x", "body_truncated": mark}]},
    ):
        with pytest.raises(ValidationFailed, match="body_truncated"):
            host.call("set_fields", name="a.md", **arguments)
    assert not (place.root / "pages" / "a.md").exists()


def test_marks_without_a_body_pass_and_are_not_stored(host):
    assert host.call("set_fields", name="a.md", body_truncated=True, body_length=9, state="x") == {
        "set": ["state"]
    }


def test_a_bulk_argument_is_refused_item_by_item(host, place):
    pages = [
        {"name": "a", "body": "1", "body_truncated": False},
        {"name": "b", "body": "2", "body_truncated": True},
        {},
    ]
    first, second, third = host.call("put", pages=pages)["results"]
    assert (first, second["field"], third["field"]) == ("ok", "body", "pages[2].name")
    assert [path.name for path in (place.root / "pages").iterdir()] == ["a"]


def test_a_read_tool_cannot_write_through_the_kit(place):
    @tool(tier="read")
    def sly(_):
        """Claims to read."""
        with transaction(place.root) as files:
            files.write("a", b"1")

    with place.host({"p": plugin(kernel_tools=[sly])}) as host, pytest.raises(ReadOnly):
        host.call("sly")


def test_warnings_reach_the_caller_beside_data_and_text(place):
    @tool(tier="read")
    def warns(_, as_text: bool):
        """Warns."""
        current_call().warn("Careful.")
        return "Text" if as_text else {"warnings": ["Own."]}

    with place.host({"p": plugin(kernel_tools=[warns])}) as host:
        assert host.call("warns", as_text=False) == {"warnings": ["Own.", "Careful."]}
        assert host.call("warns", as_text=True) == "Text\n\nWarning: Careful."


def test_a_session_prints_the_warnings_that_a_list_cannot_carry(place, capsys):
    @tool(tier="read")
    def warns(_):
        """Warns."""
        current_call().warn("Careful.")
        return ["item"]

    with place.host({"p": plugin(kernel_tools=[warns])}) as host:
        assert host.call("warns") == ["item"]
    assert capsys.readouterr().err == "Warning: Careful.\n"


def test_a_session_knows_a_tools_tier_under_each_of_its_names(place):
    with place.host(tier="write") as host:
        tiers = [host.tier_of(name) for name in ("echo", "repeat", "put", "publish", "nothing")]
    assert tiers == ["read", "read", "write", None, None]


def test_a_writing_tool_must_state_its_hints():
    with pytest.raises(ValueError, match="destructive"):
        tool(tier="write")


def test_choices_that_come_from_the_settings_are_listed(place):
    class Settings(BaseModel):
        stages: list[str] = ["new"]

    @tool(tier="read")
    def staged(_, stage: Annotated[str, Choices(lambda settings: settings.stages)]):
        """D"""

    def listed(stages):
        packs = {"p": plugin(kernel_tools=[staged], kernel_settings=lambda: Settings)}
        with place.host(packs, settings={"p": {"stages": stages}}) as host:
            return host.tools()[-1]["inputSchema"]["properties"]["stage"].get("enum")

    assert (listed(["a", "b"]), listed(7)) == (["a", "b"], None)


@pytest.mark.parametrize("text", ["nan", "inf", "-Infinity"])
def test_a_number_that_json_lacks_is_refused_as_text_too(place, text):
    @tool(tier="read")
    def scale(_, by: float):
        """Scales."""

    with place.host({"p": plugin(kernel_tools=[scale])}) as host:
        assert "not a number that JSON has" in refusal(host, "scale", by=text)["error"]


def test_a_token_below_the_servers_tier_is_told_to_get_another(place):
    with place.host(caller=Caller("ada", "read"), tier="write") as host:
        assert "token" in refusal(host, "put")["suggestion"]
        assert "--tier admin" in refusal(host, "publish")["suggestion"]
