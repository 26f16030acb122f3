import pytest

import kernel_cascade
from kernel import ValidationFailed
from kernel.testing import check_pack, open_host

ENTRIES = [
    {
        "entry_type": "actor",
        "title": "Harbor Board",
        "aliases": ["The Board"],
        "era": "Late period",
        "importance": 9,
    },
    {"entry_type": "actor", "title": "Dock Union", "capture_lanes": ["Labor"]},
    {
        "entry_type": "timeline_event",
        "title": "Sale",
        "date": "3 May 2021",
        "actors": ["the board", "Nobody"],
    },
    {
        "entry_type": "timeline_event",
        "title": "Vote",
        "date": "2020-01-01",
        "capture_lanes": ["labor", "Courts"],
    },
    {"entry_type": "solidarity_event", "title": "Strike", "date": "2021-06-01", "actors": ["[[dock-union]]"]}
    | {"infrastructure_types": ["strike fund"]},
]


@pytest.fixture
def host(tmp_path):
    (tmp_path / "kb.yaml").write_text("name: port\n")
    settings = {"pyrite-kb": {"kbs": [str(tmp_path)]}}
    with open_host(root=tmp_path, settings=settings, plugins={"cascade": kernel_cascade}) as session:
        assert session.call("kb_bulk_create", kb_name="port", entries=ENTRIES)["failed"] == 0
        yield session


def ids(reply, key):
    return [each["id"] for each in reply[key]]


def test_the_pack_meets_the_rules():
    check_pack("cascade", kernel_cascade)


def test_actors_and_events_are_filtered_sorted_and_counted(host):
    for tool, key, arguments, expected in [
        ("cascade_actors", "actors", {}, ["harbor-board", "dock-union"]),
        ("cascade_actors", "actors", {"capture_lane": "labor"}, ["dock-union"]),
        ("cascade_actors", "actors", {"era": "late", "min_importance": 9}, ["harbor-board"]),
        ("cascade_timeline", "events", {}, ["vote", "sale"]),
        ("cascade_timeline", "events", {"limit": 1}, ["vote"]),
        (
            "cascade_timeline",
            "events",
            {"from_date": "2021", "to_date": "2021-05-03", "actor": "BOARD"},
            ["sale"],
        ),
        ("cascade_timeline", "events", {"capture_lane": "courts", "min_importance": 5}, ["vote"]),
        ("solidarity_timeline", "events", {"infrastructure_type": "fund"}, ["strike"]),
        ("solidarity_timeline", "events", {"to_date": "2021-05-31"}, []),
    ]:
        assert ids(host.call(tool, **arguments), key) == expected
    assert host.call("cascade_capture_lanes")["lanes"] == [
        {"lane": "Labor", "count": 2},
        {"lane": "Courts", "count": 1},
    ]
    assert host.call("solidarity_infrastructure_types")["infrastructure_types"] == [
        {"type": "strike fund", "count": 1}
    ]
    with pytest.raises(ValidationFailed, match="ambiguous"):
        host.call("cascade_timeline", from_date="01/02/2021")


def test_a_saved_event_links_to_the_actors_that_it_names(host):
    def network(entry_id):
        return host.call("cascade_network", entry_id=entry_id, kb_name="port")

    assert [(each["id"], each["relation"]) for each in network("harbor-board")["backlinks"]] == [
        ("sale", "has_actor")
    ]
    assert [each["relation"] for each in network("strike")["outlinks"]] == ["actor_reference"]
    host.call("kb_rename", kb_name="port", entry_id="harbor-board", new_id="board")
    assert ids(network("sale"), "outlinks") == ["board"]
    host.call("kb_update", kb_name="port", entry_id="sale", actors=["Dock Union"])
    assert ids(network("sale"), "outlinks") == ["dock-union"]
