"""What a release offered still works. No command writes 0.1.json: it was taken once, from commit 89bdaf9."""

import hashlib
import json
from pathlib import Path

import pytest
from released.describe import describe
from released.replies import CALLS, replies

FROZEN = Path(__file__).with_name("0.1.json")
RELEASED = json.loads(FROZEN.read_text("utf-8"))
LOWER_BOUNDS = ("minimum", "exclusiveMinimum", "minLength", "minItems")
UPPER_BOUNDS = ("maximum", "exclusiveMaximum", "maxLength", "maxItems")


def breaks(released, now):
    """All that a program written against `released` could trip over."""
    found = [f"{name} is gone" for name in released if name not in now]
    for name, facts in now.items():
        if name in released:
            keys = released[name].keys() | facts.keys()
            found += [
                f"{name}: {key}" for key in keys if not holds(key, released[name].get(key), facts.get(key))
            ]
        elif facts.get("required") and name.rpartition(" > ")[0] in released:
            found.append(f"{name} is new and required")
    return found


def holds(key, was, now):
    if key in ("required", "user_only"):
        return was or not now
    if key in ("open", "multiple"):
        return now or not was
    if key in ("names", "passes"):
        return set(was) <= set(now)
    if key == "enum":
        return now is None or (was is not None and set(was) <= set(now))
    if key in LOWER_BOUNDS + UPPER_BOUNDS:
        return now is None or (was is not None and (now <= was if key in LOWER_BOUNDS else now >= was))
    return was == now or (key in ("default", "position") and was is None)


def test_the_record_of_the_release_has_not_been_edited():
    assert hashlib.sha256(FROZEN.read_bytes()).hexdigest()[:16] == "828e4266753e69e8"


def test_nothing_released_is_gone_or_asks_for_more():
    assert breaks(RELEASED["surface"], describe()) == []


@pytest.mark.slow
def test_every_released_tool_still_replies_with_its_keys(tmp_path):
    tools = {name.split()[1] for name in RELEASED["surface"] if name.startswith("tool ")}
    assert tools - {tool for tool, _ in CALLS} == {"sw_create_adr", "sw_component"}  # two aliases
    assert breaks(RELEASED["replies"], replies(tmp_path)) == []


@pytest.mark.parametrize(
    ("name", "facts"),
    [
        ("tool kb_get > kb_name", None),
        ("tool kb_get > kb_name", {"required": True}),
        ("tool kb_get > section", {"required": True}),
        ("tool kb_get > entry_id", {"maxLength": 10}),
        ("tool kb_get", {"tier": "write"}),
        ("tool kb_search > mode", {"enum": ["keyword"]}),
        ("settings kernel > tier", {"names": ["--tier"]}),
        ("command kernel mcp > --http", None),
        ("python kernel.kit.paging.page > limit", {"position": 3}),
        ("fixture tests/fixtures/journal-1.sql", {"sha256": "other"}),
    ],
)
def test_each_kind_of_break_is_noticed(name, facts):
    released = RELEASED["surface"]
    now = {key: value for key, value in released.items() if key != name}
    if facts:
        now[name] = released.get(name, {}) | facts
    assert [each for each in breaks(released, now) if each.startswith(name)]
