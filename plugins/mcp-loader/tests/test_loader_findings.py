import shutil
from dataclasses import replace

import pytest
from loader_server import LATER, ticket, tickets
from loader_support import snapshot, warned

from kernel_support import wait_for


def found(host, query):
    return [each["id"] for each in host.call("search_all", query=query)["results"]]


def test_hit_has_the_passage_and_the_call_that_reads_it(site):
    site.mirror(ticket(1, body="Filler. " * 50 + "Refunds round down.", status="Open"), ticket(2))
    before = snapshot(site.root)
    [hit] = site.call("search_all", query="refund rounding")["results"]
    assert "Refunds round down." in hit["text"]
    item = site.call(hit["more"]["tool"], **hit["more"]["arguments"])
    assert (item["id"], item["fields"]["status"], item["body"][:7]) == ("T-1", "Open", "Filler.")
    assert snapshot(site.root) == before


@pytest.mark.slow
@pytest.mark.parametrize(
    "query", ["数据库", "creme", "C++", "can't load", "src/app", "parse header", "kim", 'app" OR (', "T-1"]
)
def test_any_typed_query_is_words_to_find(site, query):
    body = "今天更新数据库配置 Crème in C++ can't load src/app parseHeader"
    site.mirror(ticket(1, body=body, assignee="kim"), ticket(2, body="Vitamin C, as T-1 says: T-1, T-1"))
    with site.host() as host:
        assert found(host, query)[0] == "T-1"
        assert found(host, "*\0") == []


def test_search_follows_syncs_edits_and_a_lost_or_damaged_index(site, tracker):
    tracker.items = tickets(2)
    with site.host() as host:
        assert warned(host.call("search_all", query="walrus"), "until loader_sync")
        host.call("loader_sync")
        assert found(host, "walrus") == []
        tracker.items[0] = ticket(1, body="A walrus", updatedAt=LATER)
        host.call("loader_sync")
        assert found(host, "walrus") == ["T-1"]
        [index] = site.home.rglob("index.db")
        index.write_bytes(b"damaged" * 1000)
        assert found(host, "walrus") == ["T-1"]
        shutil.rmtree(index.parent)
        assert found(host, "walrus") == ["T-1"]
        with (site.folder / "T-2.md").open("a") as file:
            file.write("Another walrus")
        (site.folder / "T-1.md").unlink()
        assert found(host, "walrus") == ["T-2"]


@pytest.mark.slow
def test_edit_in_place_is_noticed(site):
    site.mirror(*tickets(2))
    with site.host() as host:
        assert found(host, "walrus") == []
        with (site.folder / "T-2.md").open("a") as file:
            file.write("A walrus")
        wait_for(lambda: found(host, "walrus") == ["T-2"])


def test_what_cannot_be_searched_is_named_and_spoils_nothing(site):
    site.mirror(*tickets(2))
    (site.folder / "T-1.md").write_text("---\nid: [\n---\n")
    site.declare([site.source(), {"id": "typo"}])
    reply = site.call("search_all", query="ticket")
    assert [each["id"] for each in reply["results"]] == ["T-2"]
    assert warned(reply, "T-1.md cannot be read")
    assert warned(reply, "source typo")


def test_with_no_source_the_pack_adds_nothing(site):
    with site.host(settings={}) as host:
        assert host.call("search_all", query="x").keys().isdisjoint({"warnings", "unanswered"})


def test_brief_gives_open_tickets_on_the_files_and_who_holds_each(site):
    named = "Crash in `src/pay/tax.py:12`."
    site.mirror(
        ticket(1, body=named, status="In Progress", assignee="kim"),
        ticket(2, body=named, State="open"),
        ticket(3, body=named, status="Won't Fix"),
        ticket(4, body=named, status="Shipped"),
        ticket(5, body="About src/pay/syntax.py", status="open"),
        ticket(6, body=named),
        ticket(7, body=named, open=True, people=[{"login": "ana"}, {"login": "li"}]),
        closedStatuses=["shipped"],
        item={"fields": {"assignees": "people"}},
    )
    brief = site.call("project_brief", paths=["src/pay/tax.py"])
    assert [(each["id"], each["text"], each["why"]) for each in brief["work"]] == [
        ("T-7", "open, held by ana, li", "names src/pay/tax.py"),
        ("T-2", "open, no assignee on record", "names src/pay/tax.py"),
        ("T-1", "In Progress, held by kim", "names src/pay/tax.py"),
    ]
    assert [each["id"] for each in brief["related"]] == ["T-6"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "path", "tied"),
    [
        ("See ./src/pay/tax.py.", "src/pay/tax.py", True),
        ("[src/pay/tax.py](x)", "src/pay/tax.py", True),
        (r"at C:\work\src\pay\tax.py line 3", "src/pay/tax.py", True),
        ("https://example.invalid/shop/blob/main/src/pay/tax.py#L3", "src/pay/tax.py", True),
        ("tax.py is slow", "src/pay/tax.py", True),
        ("all of src/pay/", "src/pay/tax.py", True),
        ("src/pay/tax.py", "src/pay", True),
        ("the Dockerfile", "Dockerfile", True),
        ("app/[id]/page.tsx", "app/[id]/page.tsx", True),
        ("src/payroll/tax.py", "src/pay", False),
        ("lib/tax.py", "src/pay/tax.py", False),
        ("old/src/pay/tax.py", "src/pay/tax.py", False),
        ("index.ts", "src/pay/index.ts", False),
        ("docs/README.md", "README.md", False),
        ("somewhere in src/", "src/pay/tax.py", False),
    ],
)
def test_ticket_touches_a_file_only_if_it_names_that_file(site, text, path, tied):
    (site.root / "old/src/pay").mkdir(parents=True)
    (site.root / "old/src/pay/tax.py").touch()
    site.mirror(ticket(1, body=text, status="open"))
    assert ("work" in site.call("project_brief", paths=[path])) == tied


def test_brief_on_a_topic_leaves_out_the_closed_and_the_barely_related(site):
    site.mirror(
        ticket(1, title="Refunds round down", status="open"),
        ticket(2, title="Refund rounding", status="Done"),
        ticket(3, title="Round the buttons", status="open"),
    )
    assert [each["id"] for each in site.call("project_brief", topic="refund rounding")["work"]] == ["T-1"]


def test_tickets_past_the_cap_are_counted(site):
    site.mirror(*(ticket(number, body="a.py", status="open") for number in range(30)))
    assert warned(site.call("project_brief", paths=["a.py"]), "5 more open items")


def test_long_item_is_read_in_parts_and_an_id_is_never_a_path(site):
    site.mirror(ticket(1, body="x" * 50_000 + "end"))
    assert site.call("loader_read", id="T-1")["body_truncated"]
    assert site.call("loader_read", id="T-1", body_offset=50_000)["body"] == "end"
    assert site.failure("loader_read", id="t-1").details["did_you_mean"] == ["T-1"]
    assert {site.failure("loader_read", id=each).code for each in ("../T-1", "*", "", "\0")} == {"NOT_FOUND"}


def test_brief_names_a_ticket_with_more_paths_than_are_noted(site):
    site.mirror(ticket(1, body=" ".join(f"src/f{n}.py" for n in range(600))), ticket(2, body="src/f1.py"))
    assert warned(site.call("project_brief", paths=["src/f599.py"]), "In T-1 of issues, only the first 500")


def test_pages_of_equal_hits_fit_together_whichever_index_gives_them(site, tmp_path):
    items, other = tickets(200), replace(site, home=tmp_path / "other")
    site.mirror(*items[100:])
    with site.host() as first, other.host() as second:
        assert found(first, "text")
        site.mirror(*items)
        pages = [
            host.call("search_all", query="text", limit=10, offset=10 * number)["results"]
            for number, host in enumerate([first, second] * 2)
        ]
    assert [hit["id"] for page in pages for hit in page] == [item["id"] for item in items[::-1][:40]]
