"""What the pages show and write, through a real `kernel ui`."""

from urllib.parse import parse_qs, urldefrag, urlsplit

import pytest
from web_ui_sample import agent_in
from web_ui_support import Reader, running_ui

from kernel_support import Place, install, wait_for

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("web-ui")]
PAYMENTS = "/ui/entry?kb=team&id=payments"


def editor_of(site, name, text):
    path, address = site.note(name, text)
    return path, site.reader.get(address.replace("entry", "edit"))


def test_no_link_is_dead(site):
    """Of links that differ only in their values, three are followed."""
    waiting, followed = ["/ui", PAYMENTS, "/ui/search?q=charge"], {}
    while waiting:
        address = waiting.pop()
        kind = followed.setdefault(
            (urlsplit(address).path, *sorted(parse_qs(urlsplit(address).query))[:3]), []
        )
        if address in kind or len(kind) == 3:
            continue
        kind.append(address)
        page = site.reader.get(address)
        assert page.status == 200, (address, page.words())
        for each in page.select("[href], [src]"):
            target, fragment = urldefrag(each.get("href") or each["src"])
            assert target or page.find(id=fragment), (address, fragment)
            waiting += [target] if target.startswith("/") else []
    assert {"/ui/item", "/ui/source", "/ui/symbol", "/ui/graph", "/ui/write", "/ui/new"} <= {
        each[0] for each in followed
    }


def test_an_entry_has_its_links_image_table_code_outline_and_backlinks(site):
    page = site.reader.get(PAYMENTS)
    assert {each.get_text(): each["href"] for each in page.select("article a")} == {
        "Refunds": "/ui/entry?kb=team&id=refunds",
        "the limits": "/ui/entry?kb=team&id=refunds#h-limits",
        "Refund": "/ui/entry?kb=team&id=refunds",
        "Chargebacks": "/ui/new?kb=team&title=Chargebacks",
    }
    assert site.reader.get("/ui/entry?kb=team&id=refunds").find(id="h-limits")
    image = site.reader.http.get(site.reader.origin + page.select_one("article img")["src"])
    assert image.text.startswith("<svg") and "sandbox" in image.headers["content-security-policy"]
    assert (page.words("td.to-right"), page.words("pre .hl-k")) == ("30", "def return")
    assert page.words("aside h2, aside li").startswith("Outline Steps Example Backlinks 1 Refunds")


def test_each_field_leads_to_its_own_link(site):
    fields = 'up: "[[refunds]]"\nplain: <b>x</b>\nnext: "[[Payouts]]"\n'
    path, address = site.note("fields", f"---\n{fields}---\n")
    page = site.reader.get(address)
    path.unlink()
    assert page.words(".fields dd").startswith("Refunds <b>x</b> Payouts")
    assert [each["href"] for each in page.select(".fields a")] == [
        "/ui/entry?kb=team&id=refunds",
        "/ui/new?kb=team&title=Payouts",
    ]


@pytest.mark.parametrize("path", ["../shop/pay.py", "kb.yaml", "payments.md", "/etc/hostname", "link.png"])
def test_only_attachments_are_served_as_files(site, path):
    if path == "link.png":
        (site.place.root / "kb" / path).symlink_to(site.place.root / "shop" / "pay.py")
    assert site.reader.get(f"/ui/file?kb=team&path={path}").status in (400, 404)


def test_users_text_stays_text(site):
    title = '<img src=x onerror=go()> {{ 7*7 }} & *so* | "q" 100% #1'
    body = (
        "<script>go()</script><a href='javascript:go()' id='main' class='top' style='x:y'>a</a>\n\n"
        "[b](javascript:go()) ![c](https://example.invalid/c.png) <form action=/ui/delete><button>d</button></form>"
    )
    made = site.agent.call(
        "kb_create", kb_name="team", entry_type="note", title=title, body=body, tags=["<b>&"]
    )
    _, linking = site.note("linking", f"[[{made['entry_id']}]]")
    page = site.reader.get(f"/ui/entry?kb=team&id={made['entry_id']}")
    assert (page.words("h1"), page.words("a.tag")) == (title, "<b>&")
    assert not page.select("article :is(script, form, button, img, [style], #main, .top, [href^=javascript])")
    assert site.reader.get(linking).words("article a") == title
    assert site.reader.get(page.select_one("a.tag")["href"]).words("td.lead") == title
    assert not site.reader.get("/ui/search?q=onerror&scope=entries").select("main img, main script")


def test_the_table_filters_and_sorts_on_any_field(site):
    page = site.reader.get("/ui/entries?tag=payments&field=rating&operator=gte&value=2&sort=rating")
    assert [row.get_text(strip=True) for row in page.select("td.lead")] == ["Refunds", "How payments work"]
    assert site.reader.get(page.address + "&where=lte:rating%3D5").words("td.lead") == "Refunds"
    assert site.reader.get("/ui/timeline").words(".year :is(h2, a)").startswith("2025 Refunds 2026 How")


@pytest.mark.parametrize("scope", ["", "entries"])
def test_a_half_typed_word_is_found(site, scope):
    assert "How payments work" in site.reader.get(f"/ui/search?q=paym&scope={scope}").words("#results a")


def test_the_last_page_of_a_search_says_that_there_is_more(tmp_path):
    place = Place(tmp_path)
    source = "from kernel import hookimpl\nfrom kernel.kit.findings import Finding\n@hookimpl\n"
    source += "def kernel_search(limit): return [Finding(str(n), 'a', 'page', 'none') for n in range(limit)]"
    install(place.site, "endless", source)
    with running_ui(place, "--no-open", "--packs", "endless") as address:
        reader = Reader(address)
        reader.get(address)
        last = reader.get(reader.get("/ui/search?q=a&offset=120").select_one("[rel=next]")["href"])
    assert "more matches" in last.words("#warnings") and not last.select("[rel=next]")


def test_a_file_shows_its_dependents_tests_symbols_and_decisions(site):
    page = site.reader.get("/ui/source?path=shop/pay.py")
    assert page.words(".picture a text") == "shop/pay.py shop/cart.py shop/web.py"
    assert "tests/test_pay.py" in page.words("aside")
    assert "def charge(card, amount)" in page.words("table") and "Three attempts at most" in page.words()


def test_a_save_changes_only_what_was_changed(site):
    text = "\ufeff---\r\ntitle: Kept   # why\r\nrating: 7\r\nzip: '0123'\r\nwho: [a, 'b, c']\r\n"
    text += "old: x\r\n---\r\n\r\nOne\r\n"
    path, editor = editor_of(site, "kept", text)
    assert site.reader.send(editor, "#editor").words("#said") == "Nothing was changed."
    assert path.read_bytes() == text.encode()
    changes = {
        "field:rating": "8",
        "field:old": "",
        "body": "One\r\nTwo",
        "new_name": "dry_run",
        "new_value": "x",
    }
    assert site.reader.send(editor, "#editor", changes).words("#said p:first-child") == "Saved."
    saved = path.read_bytes().decode()
    assert saved.startswith(
        "\ufeff---\r\ntitle: Kept   # why\r\nrating: 8\r\nzip: '0123'\r\nwho: [a, 'b, c']\r\n"
    )
    assert "dry_run: x" in saved and "old:" not in saved and saved.endswith("One\r\nTwo\r\n")


def test_a_new_line_in_a_list_leaves_the_types_of_the_others(site):
    path, editor = editor_of(site, "mixed", "---\ntitle: Mixed\ncodes: [1, '2', true]\n---\n")
    site.reader.send(editor, "#editor", {"field:codes": "1\r\n2\r\ntrue\r\n4"})
    assert "codes: [1, '2', true, 4]" in path.read_text()


@pytest.mark.parametrize("value", ["2025", "[a, 1]", "{a: 1}", "true"])
def test_a_field_of_any_type_crashes_no_page(site, value):
    names = ("date", "status", "updated_at", "summary", "location", "supersedes", "kind", "paths", "priority")
    fields = "".join(f"{name}: {value}\n" for name in (*names, "assignee", "tags", "title"))
    paths = [
        site.note(f"odd-{kind}", f"---\ntype: {kind}\n{fields}---\n")[0] for kind in ("adr", "memory", "task")
    ]
    try:
        wait_for(lambda: site.reader.get("/ui/entry?id=odd-task").status != 404)
        pages = ["", "decisions", "memories", "entries", "timeline", "tags", "board", "item?id=odd-task"]
        pages += [f"{page}?id={path.stem}" for page in ("entry", "edit", "graph") for path in paths]
        assert [page for page in pages if site.reader.get(f"/ui/{page}".rstrip("/")).status != 200] == []
    finally:
        for path in paths:
            path.unlink()
        wait_for(lambda: site.reader.get("/ui/entry?id=odd-task").status == 404)


def test_a_long_entry_is_edited_whole(site):
    body = "".join(f"Line {number} of a long entry.\n\n" for number in range(9000))
    path, editor = editor_of(site, "long", f"---\ntitle: Long\n---\n{body}")
    start = site.reader.get("/ui/entry?kb=team&id=long")
    assert "Line 8999" in site.reader.get(start.find("a", string="Show all of it")["href"]).words()
    site.reader.send(editor, "#editor", {"body": editor.textarea.get_text().replace("Line 5 of", "5")})
    assert path.read_text().strip().endswith(body.replace("Line 5 of", "5").strip())
    path.unlink()


def test_a_save_over_anothers_change_shows_both_and_loses_neither(site):
    path, editor = editor_of(site, "shared", "---\ntitle: Shared\n---\nFirst\n\nLast\n")
    site.agent.call("kb_update", entry_id="shared", kb_name="team", body="First\n\nTheirs", tags=["new"])
    refused = site.reader.send(editor, "#editor", {"body": "First\n\nMine", "title": "Ours"})
    assert (refused.status, refused.words(".removed"), refused.words(".added")) == (409, "3-Theirs", "3+Mine")
    assert "Mine" not in path.read_text()
    site.reader.send(site.reader.send(refused, "#editor", {"do": "combine"}), "#editor")
    entry = site.agent.call("kb_get", entry_id="shared")["entry"]
    assert (entry["title"], entry["tags"], entry["body"].strip()) == (
        "Ours",
        ["new"],
        "First\n\nTheirs\nMine",
    )


def test_text_for_an_entry_that_was_deleted_is_handed_back(site):
    path, editor = editor_of(site, "going", "Old\n")
    path.unlink()
    refused = site.reader.send(editor, "#editor", {"body": "An hour of work"})
    assert refused.status == 404 and refused.words("textarea[name=body]") == "An hour of work"


def test_a_link_follows_its_note_through_create_rename_delete_and_undo(site):
    _, address = site.note("asks", "See [[Disputes]].\n")
    form = site.reader.get(site.reader.get(address).select_one("article a.unwritten")["href"])
    assert site.reader.send(form, "#editor", {"body": "Contested charges."}).words("h1") == "Disputes"
    again = site.reader.send(form, "#editor", {"body": "Typed twice"})
    assert again.select("#refusal") and again.words("textarea[name=body]") == "Typed twice"
    site.reader.send(site.reader.get("/ui/rename?kb=team&id=disputes"), "#rename", {"new_id": "claims"})
    assert site.reader.get(address).select_one("article a")["href"] == "/ui/entry?kb=team&id=claims"
    site.reader.send(site.reader.get("/ui/delete?kb=team&id=claims"), "#delete")
    assert site.reader.get("/ui/entry?kb=team&id=claims").status == 404
    write = site.reader.get(site.reader.get("/ui/history").select_one(".rows a")["href"])
    assert write.words("h1") == "kb_delete" and "-Contested charges." in write.words(".removed")
    assert "This was undone" in site.reader.send(write, "#undo").words()
    assert site.reader.get("/ui/entry?kb=team&id=claims").words("article") == "Contested charges."


@pytest.mark.parametrize("link", ["[[late-fees]]", "[fees](terms/early-fees.md)"])
def test_the_note_that_a_link_offers_is_found_by_it_under_any_title(site, link):
    _, address = site.note("offers", f"See {link}.\n")
    form = site.reader.get(site.reader.get(address).select_one("article a.unwritten")["href"])
    title = f"Another title, {len(link)}"
    assert site.reader.send(form, "#editor", {"title": title}).words("#said") == "Created."
    assert site.reader.get(site.reader.get(address).select_one("article a")["href"]).words("h1") == title


def test_a_file_that_cannot_be_read_is_named(site):
    path, _ = site.note("broken", "---\ntitle: [\n---\n")
    wait_for(lambda: "broken.md is left out" in site.reader.get("/ui/entries").words("#warnings"))
    path.unlink()
    wait_for(lambda: not site.reader.get("/ui/entries").select("#warnings"))


@pytest.mark.parametrize(
    "address",
    [
        *("/ui/nowhere", "/ui/entry", "/ui/entries?where=x", "/ui/entries?order=up"),
        "/ui/timeline?from=03/04/05",
        *("/ui/write?id=%00", "/ui/symbol", "/ui/reply?tool=history&arguments=1", "/ui/entries?kb=none"),
        "/ui/reply?tool=undo",
    ],
)
def test_a_wrong_address_says_why(site, address):
    page = site.reader.get(address)
    assert 400 <= page.status < 500 and page.words("#failure") and "crashed" not in page.words()


def test_home_shows_what_needs_a_person_and_who_works_where(site):
    home = site.reader.get("/ui")
    assert home.words("#needs .badge") == "question review claim lapsed blocked code moved"
    assert "agent-2 in retries on retry-charges" in home.words("#working")
    released = site.reader.send(home, "#needs form:has([value=release])", {"do": "release"})
    assert "claim lapsed" not in released.words("#needs")
    assert "no problems" in site.reader.get(home.select_one("#problems a")["href"]).words()


def test_the_board_filters_and_creates(site):
    first_of_each = site.agent.call("work_list", status="each", limit=1)["items"]
    assert [each["status"] for each in first_of_each] == ["review", "in_progress", "open", "blocked", "done"]
    assert site.reader.get("/ui/board?label=payments&assignee=agent-2").words("#lanes h2") == (
        "Open 0 In progress 1 Review 1 Blocked 0 Done 0"
    )
    form = site.reader.get("/ui/new-item")
    assert site.reader.send(form, "#new", {"title": "Gift cards", "kind": "epic"}).words("h1") == "Gift cards"
    site.reader.send(form, "#new", {"title": "Sell one", "epic": "gift-cards"})
    assert "Sell one" in site.reader.get("/ui/board?epic=gift-cards").words("#lane-open")
    site.reader.send(form, "#new", {"title": "Tidy up", "kind": "task", "labels": "a, b"})
    assert site.reader.get("/ui/board?kind=task&label=b").words(".card > a") == "Tidy up"


def test_a_person_can_make_an_item_one_that_agents_claim(site):
    form = site.reader.get("/ui/new-item")
    site.reader.send(form, "#new", {"title": "At once"})
    assert site.agent.call("work_list", id="at-once")["item"]["ready"]
    page = site.reader.send(form, "#new", {"title": "Later", "start": "proposed"})
    site.reader.send(form, "#new", {"title": "Dragged", "start": "proposed"})
    assert "proposed" in site.reader.get("/ui/board").words("[id='card-team:later']")
    assert "Wont do" in page.words("#act option")
    assert (
        site.reader.send(page, "#accept", {"status": "accepted"}).words("#said")
        == "Moved “Later” to accepted."
    )
    refused = site.reader.post("/ui/board", {"id": "team:dragged", "status": "in_progress"})
    assert refused.words("#instead button") == "Planned Accepted Deferred Wont do"
    site.reader.send(refused, "#instead", {"status": "deferred"})
    assert site.agent.call("work_list", id="dragged")["item"]["own_status"] == "deferred"
    assert "Dragged" not in site.reader.get("/ui").words("#needs")
    site.agent.call("work_update", id="later", action="log", text="Soon.")
    assert site.reader.get("/ui/history").select_one(".rows a").get_text() == "later: log"


def test_a_review_shows_commits_and_diff_and_takes_feedback(site):
    review = site.reader.get("/ui/item?id=retry-failed-charges")
    assert "Try a charge three times" in review.words("#changes .rows")
    assert review.words(".diff[open] .path") == "shop/pay.py" and "range(3)" in review.words(".added")
    refusal = site.reader.send(review, "#act", {"do": "request_changes"}).words("#refusal")
    assert "Say what must change." in refusal and "Give it in the box below." in refusal
    sent_back = site.reader.send(review, "#act", {"do": "request_changes", "text": "Add the wait."})
    assert "asked for changes" in sent_back.words("#log") and "Add the wait." in sent_back.words("#log")
    with agent_in(site.place, site.place.base / "retries") as author:
        author.call("work_update", id="retry-failed-charges", action="submit", by="agent-2")
    assert site.reader.send(review, "#act", {"do": "approve"}).words("aside .badge").startswith("done")
    assert "on retry-charges" in site.reader.get("/ui").words("#needs li:has(.good)")


@pytest.mark.parametrize("query", ["", "?type=memory", "?where=is:status=done", "?offset=1"])
def test_the_table_is_followed_by_the_entries_of_other_worktrees(site, query):
    (link,) = site.reader.get(f"/ui/entries{query}").select("#unmerged a")
    assert "Not yet merged" in site.reader.get(link["href"]).words(".notice")


def test_decisions_and_memories_say_what_supersedes_what(site):
    assert "Superseded by Three attempts at most" in site.reader.get("/ui/decisions").words(".over")
    memories = site.reader.get("/ui/memories")
    assert memories.words(".rows p .badge") == "not merged code moved"
    still_true = memories.select_one("[name=confirm]")["value"]
    confirmed = site.reader.send(memories, ".rows form", {"confirm": still_true})
    assert confirmed.words(".rows p .badge") == "not merged" and not confirmed.select(".over")
    unmerged, own = confirmed.find_all("a", string="Correct")
    for link, text in ((own, "The total is in euros."), (unmerged, "It takes a repeat now.")):
        corrected = site.reader.send(site.reader.get(link["href"]), "form.form", {"text": text})
        assert f"Superseded by {text}" in corrected.words(".over")


def test_a_decision_that_another_worktree_has_changed_says_so(site):
    with agent_in(site.place, site.place.base / "retries") as other:
        other.call("kb_update", kb_name="team", entry_id="adr-0002", status="deprecated")
    for page in ("decisions", "entry?id=adr-0002", "edit?id=adr-0002"):
        shown = site.reader.get(f"/ui/{page}")
        assert "Changed to deprecated in retries on retry-charges, not yet merged." in shown.words()
        assert not shown.select("[name*=unmerged]")


def test_the_pages_say_what_only_backlog_md_can_do(tmp_path):
    place = Place(tmp_path)
    (tasks := place.root / "backlog" / "tasks").mkdir(parents=True)
    (tasks.parent / "config.yml").write_text("statuses: [To Do, Done]\n")
    (tasks / "task-1 - Pay.md").write_text("---\nid: TASK-1\ntitle: Pay\nstatus: To Do\n---\n")
    with running_ui(place, "--no-open", "--packs", "pyrite-kb,web-ui") as address:
        reader = Reader(address)
        wait_for(lambda: "Open" in reader.get(address).words(".tiles"))
        assert "backlog task edit TASK-1" in reader.get("/ui/item?id=task-1").words("aside")
        assert "backlog task create" in reader.get("/ui/new-item").words("#warnings")
