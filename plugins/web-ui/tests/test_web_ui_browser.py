"""The main flows in Chromium, and axe's serious rules on every page."""

import os
import sys
from pathlib import Path

import pytest
from web_ui_support import OFFLINE, find_chromium

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("web-ui")]
AXE = Path(sys.prefix) / "node_modules" / "axe-core" / "axe.min.js"
PAGES = [
    *("/board", "/item?id=retry-failed-charges", "/new-item", "/decisions", "/memories"),
    *("", "/search?q=charge", "/search?q=charge&scope=entries", "/entries", "/tags", "/timeline", "/new"),
    *(f"/{name}?kb=team&id=payments" for name in ("entry", "graph", "edit", "rename")),
    *("/code", "/source?path=shop/pay.py", "/symbol?name=charge", "/history"),
]


def missing(reason):
    (pytest.fail if os.environ.get("TESTS_NEED_BROWSER") else pytest.skip)(reason)


@pytest.fixture(scope="module")
def browser():
    if not (program := find_chromium()):
        missing("needs Chromium on the path")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=OFFLINE)


@pytest.fixture
def page(browser, site):
    """A test fails on any error of a script, breach of the content security policy or request to another host."""
    faults = []
    with browser.new_context(base_url=site.reader.origin, viewport={"width": 1400, "height": 900}) as context:
        context.set_default_timeout(60_000)
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda said: "Content Security Policy" in said.text and faults.append(said.text))
        page.on(
            "request", lambda sent: sent.url.startswith((site.reader.origin, "data:")) or faults.append(sent)
        )
        page.goto(site.address)
        yield page
    assert faults == []


def test_every_page_passes_axe_and_fits_a_phone(page, site):
    if not AXE.exists():
        missing("needs axe: npm install --no-save --prefix .venv axe-core")
    page.add_init_script(path=AXE)
    write = site.reader.get("/ui/history").select_one(".rows a")["href"]
    faults = []
    for address in [write, *(f"/ui{each}" for each in PAGES)]:
        page.goto(address)
        for scheme, width, rules in (("light", 1400, None), ("dark", 380, ["color-contrast"])):
            page.emulate_media(color_scheme=scheme)
            page.set_viewport_size({"width": width, "height": 900})
            options = {"resultTypes": ["violations"], "preload": False} | (
                {"runOnly": rules} if rules else {}
            )
            found = page.evaluate("options => axe.run(options).then(all => all.violations)", options)
            serious = [each for each in found if each["impact"] in ("serious", "critical")]
            faults += [(address, scheme, each["id"], each["nodes"][0]["html"]) for each in serious]
        if page.evaluate("document.documentElement.scrollWidth > innerWidth"):
            faults.append((address, "is wider than a phone"))
    assert faults == []


def test_search_by_keyboard_alone(page):
    page.keyboard.press("/")
    page.keyboard.type("refunds")
    page.locator("#suggestions li:first-child", has_text="Refunds").wait_for()
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    page.wait_for_url("**/ui/entry?kb=team&id=refunds")
    page.goto("/ui/search?scope=code")
    page.locator("#search input:focus").wait_for()
    page.keyboard.type("check_out")
    page.locator("#results").get_by_role("link", name="shop/cart.py").wait_for()
    assert page.url.endswith("?q=check_out&scope=code")


def test_an_agents_write_shows_and_leaves_typing_alone(page, site):
    page.goto("/ui/entries")
    page.get_by_label("Value").press_sequentially("half a wo")
    site.agent.call("kb_create", kb_name="team", entry_type="note", title="Written meanwhile")
    page.get_by_role("link", name="Written meanwhile").wait_for(timeout=20_000)
    page.keyboard.type("rd")
    assert page.get_by_label("Value").input_value() == "half a word"


def test_edit_with_a_preview_while_someone_else_saves(page, site):
    path, address = site.note("draft", "---\ntitle: Draft\n---\nStart\n")
    page.goto(address)
    page.get_by_role("link", name="Edit").click()
    page.get_by_label("Text, in markdown").fill("Start\n\n**Mine**, see [[refunds]]")
    page.locator("#preview").get_by_role("link", name="Refunds").wait_for()
    with page.expect_response(lambda response: "x-refresh" in response.request.headers):
        site.agent.call("kb_edit", entry_id="draft", kb_name="team", action="append", text="Theirs")
    page.keyboard.press("Control+Enter")
    page.get_by_role("button", name="Put both texts in the editor").click()
    page.get_by_role("button", name="Save", exact=True).click()
    page.locator("#said", has_text="Saved.").wait_for()
    assert path.read_text().endswith("Start\n\nTheirs\n**Mine**, see [[refunds]]\n")


def card(page, lane, title):
    return page.locator(f"#lane-{lane} .card", has_text=title)


def test_move_a_card_by_dragging_by_its_menu_and_by_keyboard(page, site):
    page.goto("/ui/board")
    card(page, "open", "coupon").drag_to(page.locator("#lane-in_progress h2"))
    card(page, "in_progress", "coupon").locator("summary").click()
    card(page, "in_progress", "coupon").get_by_role("button", name="Review").click()
    card(page, "review", "coupon").wait_for()
    page.keyboard.press("5")
    card(page, "done", "coupon").wait_for()
    assert site.agent.call("work_list", id="drop-the-old-coupon-table")["item"]["status"] == "done"


def test_a_refused_move_says_why_and_asks_for_the_reason(page, site):
    page.goto("/ui/board")
    card(page, "open", "currency").get_by_role("link").focus()
    page.keyboard.press("3")
    assert "review" in page.locator("#refusal").inner_text() and card(page, "open", "currency").is_visible()
    # To reach the middle of a lane, the page would scroll another card under the pointer.
    card(page, "in_progress", "Round tax").drag_to(page.locator("#lane-open h2"))
    page.get_by_label("Reason").fill("Wait for the tax office")
    page.keyboard.press("Enter")
    card(page, "open", "Round tax").wait_for()
    log = site.agent.call("work_list", id="round-tax-per-line-not-per-order")["item"]["log"]
    assert log[-1]["text"] == "Wait for the tax office" and not page.locator("#refusal").count()


def test_answer_a_question_while_the_page_changes_around_it(page, site):
    page.get_by_label("Your answer").press_sequentially("Half to")
    site.agent.call("work_update", id="renew-the-gateway-certificate", action="ask", text="Which account?")
    page.get_by_role("link", name="Which account?").wait_for(timeout=20_000)
    page.keyboard.type(" even")
    page.keyboard.press("Control+Enter")
    page.locator("#said", has_text="Answered.").wait_for()
    [question] = site.agent.call("work_list", id="round-tax-per-line-not-per-order")["item"]["questions"]
    assert question["answer"] == "Half to even"
