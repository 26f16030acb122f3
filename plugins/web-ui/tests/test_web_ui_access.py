"""Who gets in, what they may do, and pages from other packs."""

import json
import re
import sys

import pytest
from web_ui_support import Reader, running_ui

from kernel_support import CHECKOUT, GUARDED, Place, install, wait_for
from kernel_web_ui.api import url

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("web-ui")]
GLOSSARY = """
from kernel import Route, hookimpl, tool

TERMS = []


@tool(tier="read")
def glossary_list(_):
    "The terms."
    return {"terms": TERMS}


@tool(tier="write", destructive=False, idempotent=False)
def glossary_add(_, term: str):
    "Add a term."
    TERMS.append(term)
    return {}


@hookimpl
def kernel_tools():
    return [glossary_list, glossary_add]


@hookimpl
def kernel_routes():
    return [Route("/add", lambda _, request: request.state.session.call("glossary_add", term="by route"), "POST")]

"""
BROKEN = "from kernel import hookimpl\n@hookimpl\ndef web_ui_pages():\n    raise ValueError\n"


def with_glossary(place):
    """The manual's own example."""
    example = re.search(
        r"```python\n(.*?)```", (CHECKOUT / "docs/extending/adding-a-page.md").read_text("utf-8"), re.DOTALL
    )
    install(place.site, "glossary", GLOSSARY + example[1])
    return place


def test_without_the_key_there_is_nothing(site):
    stranger = Reader(site.address)
    for path in ("/", "/ui", "/ui?key=wrong", "/ui?key=é", "/ui/stamp", "/ui/file?kb=team&path=flow.svg"):
        assert stranger.get(path).status == 401
    assert stranger.post("/ui/new", {"title": "No"}).status == 401
    assert stranger.post("/mcp", {}).status == 404


def test_the_key_becomes_a_cookie_and_leaves_the_address(site):
    reader = Reader(site.address)
    response = reader.http.get(site.address)
    assert (
        str(response.url) == f"{reader.origin}/ui" and "HttpOnly" in response.history[0].headers["set-cookie"]
    )
    policy = response.headers["content-security-policy"]
    assert "default-src 'none'" in policy and "unsafe" not in policy
    assert reader.http.get(response.url, headers={"Host": "other.invalid"}).status_code == 421


@pytest.mark.parametrize("origin", [None, "null", "https://other.invalid", "http://127.0.0.1:1"])
def test_a_form_from_anywhere_else_is_refused(site, origin):
    fields = {"kb": "team", "type": "note", "title": "Forged"}
    sent = site.reader.http.post(
        f"{site.reader.origin}/ui/new", data=fields, headers=origin and {"Origin": origin}
    )
    assert sent.status_code == 403 and not list(site.place.root.rglob("forged.md"))


def test_no_link_writes_through_an_alias_or_compact_mode(site):
    direct = {"tool": "sw_new_adr", "arguments": json.dumps({"title": "By link"})}
    wrapped = {"name": "sw_new_adr", "arguments": {"title": "By link"}}
    with running_ui(site.place, "--no-open", "--compact") as address:
        reader = Reader(address)
        reader.get(address)
        statuses = [
            reader.get(url("reply", **direct | {"tool": "sw_create_adr"})).status,
            reader.get(url("reply", tool="call_write_tool", arguments=json.dumps(wrapped))).status,
            reader.post(url("reply", **direct), {"any": "form"}).status,
        ]
    assert statuses == [403, 403, 404] and not list(site.place.root.rglob("*by-link*"))


def test_the_read_tier_has_no_control_that_writes(site):
    with running_ui(site.place, "--no-open", "--tier", "read") as address:
        reader = Reader(address)
        menu = [each["href"] for each in reader.get(address).select(".menu li a")]
        write = reader.get("/ui/history").select_one(".rows a")["href"]
        for page in map(
            reader.get,
            [*menu, write, "/ui/entry?id=payments", "/ui/memories", "/ui/item?id=retry-failed-charges"],
        ):
            assert page.status == 200
            assert not page.select("[method=post], [href^='/ui/new'], [href^='/ui/edit'], [draggable=true]")
        assert reader.post("/ui/new", {"kb": "team", "type": "note", "title": "No"}).status == 403


@pytest.mark.skipif(sys.platform == "win32", reason="needs sh")
def test_the_browser_gets_a_key_that_works_once_and_another_pack_adds_a_page(tmp_path):
    place, opened, browser = with_glossary(Place(tmp_path)), tmp_path / "opened", tmp_path / "browser"
    install(place.site, "broken", BROKEN)
    browser.write_text(f'#!/bin/sh\necho "$1" > "{opened}"\n')
    browser.chmod(0o755)
    with running_ui(place, "--packs", "glossary,broken", env={"BROWSER": str(browser)}) as address:
        given, reader = wait_for(lambda: opened.exists() and opened.read_text().strip()), Reader(address)
        home = reader.get(given)
        assert Reader(address).get(given).status == 401
        assert home.words(".menu li") == "Home Search History Glossary"
        assert "The pages of broken are left out" in home.words("#warnings")
        added = reader.send(reader.get("/ui/glossary"), "#add", {"term": "<i>lease</i>"})
        assert (added.words(".rows"), added.words("#said p:first-child")) == ("<i>lease</i>", "Added.")


def test_a_team_server_has_no_pages_unless_asked_and_a_route_calls_tools_as_its_caller(tmp_path):
    place = with_glossary(Place(tmp_path))
    with place.http("--packs", "glossary,web-ui", env=GUARDED | {"KERNEL_RATE_LIMIT": "2"}) as team:
        for tier, status in (("read", 403), ("write", 200)):
            token = place.cli("token", "--sub", tier, "--tier", tier, env=GUARDED).stdout.strip()
            reader = Reader(team.url, headers={"Authorization": f"Bearer {token}"})
            assert [reader.post("/add", {}).status for _ in range(3)] == [status, status, 429]
        assert reader.get("/ui").status == reader.get("/ui/static/frame.css").status == 404


def test_a_token_signs_in_with_its_name_and_scopes(tmp_path):
    place = Place(tmp_path)
    for name in ("handbook", "payroll"):
        (place.root / name).mkdir()
        (place.root / name / "first.md").write_text(f"# In {name}\n\n[[payroll:first]] ![[a.png]]\n")
        (place.root / name / "a.png").write_bytes(b"png")
    token = place.cli("token", "--sub", "editor", "--tier", "write", "--kb", "handbook", env=GUARDED).stdout
    with place.http("--ui", "--kb", "handbook", "--kb", "payroll", env=GUARDED) as team:
        reader = Reader(team.url)
        asked = reader.get("/ui/entries")
        assert asked.status == reader.send(asked, "form", {"token": "wrong"}).status == 401
        assert reader.send(asked, "form", {"token": token}).words("td.lead") == "In handbook"
        assert "In payroll" not in reader.get("/ui/entry?kb=handbook&id=first").words()
        assert [reader.get(f"/ui/file?kb={kb}&path=a.png").status for kb in ("handbook", "payroll")] == [
            200,
            404,
        ]
        for path in ("/ui", "/ui/search?q=first", "/ui/code", "/ui/tags"):
            assert "payroll/" not in str(page := reader.get(path)) and "In payroll" not in page.words()
        reader.send(reader.get("/ui/new"), "#editor", {"title": "Mine"})
        history = reader.get("/ui/history")
        assert "editor" in history.words(".rows")
        assert reader.post("/mcp", {}).status == 401
        assert reader.send(history, ".who form").status == 401
