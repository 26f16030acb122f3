import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from loader_server import ticket
from loader_support import warned

from kernel_loader.mirror.rich_text import to_markdown


def node(kind, *content, **attrs):
    members = [{"type": "text", "text": each} if isinstance(each, str) else each for each in content]
    return {"type": kind, "attrs": attrs, "content": members}


def marked(text, mark, **attrs):
    return {"type": "text", "text": text, "marks": [{"type": mark, "attrs": attrs}]}


def item(*content):
    return node("listItem", node("paragraph", content[0]), *content[1:])


def test_jira_description_and_comments_arrive_as_markdown(site):
    text = node("doc", node("paragraph", "See ", marked("src/tax_rate.py", "code")))
    raw = ticket(1, fields={"description": text, "comments": [{"by": "kim", "body": text}], "steps": text})
    sections = {"Comments": {"path": "fields.comments", "heading": "by"}, "Steps": "fields.steps"}
    assert "warnings" not in site.mirror(raw, item={"body": "fields.description", "sections": sections})
    line = "See `src/tax_rate.py`"
    assert (
        site.documents()["T-1.md"].body == f"{line}\n\n## Comments\n\n### kim\n\n{line}\n\n## Steps\n\n{line}"
    )


@pytest.mark.parametrize(
    ("block", "markdown"),
    [
        (node("heading", "Steps", level=2), "## Steps"),
        (
            node("paragraph", marked("a", "strong"), " ", marked("b", "link", href="/c?d&e")),
            "**a** [b](/c?d&e)",
        ),
        (node("paragraph", "a <b> & my_file", node("hardBreak"), "c"), "a <b> & my_file  \nc"),
        (node("orderedList", item("a", node("bulletList", item("b"))), order=3), "3. a\n\n   - b"),
        (node("codeBlock", "if a < b:\n    ```", language="python"), "````python\nif a < b:\n    ```\n````"),
        (node("taskList", node("taskItem", "a", state="DONE"), node("taskItem", "b")), "- [x] a\n- [ ] b"),
        (node("panel", node("paragraph", "Careful"), panelType="warning"), "> Careful"),
        (node("expand", node("paragraph", "a"), title="More"), "**More**\n\na"),
        (
            node("paragraph", node("mention", text="@Kim"), " ", node("date", timestamp="1709283600000")),
            "@Kim 2024-03-01",
        ),
        (node("paragraph", node("inlineCard", url="https://a.example/b")), "<https://a.example/b>"),
        (node("mediaSingle", node("media", id="7", alt="shot.png")), "[attachment: shot.png]"),
        (node("paragraph", "10", marked("2", "subsup", type="sup")), "10<sup>2</sup>"),
        (
            node("table", node("tableRow", node("tableCell", "a", rowspan=2, colspan=1))),
            '<table><tr><td rowspan="2">a</td></tr></table>',
        ),
        (node("ofNextYear", node("paragraph", "Kept")), "Kept"),
        (
            node(
                "table",
                *(
                    node("tableRow", node(kind, node("paragraph", "a|b")))
                    for kind in ("tableHeader", "tableCell")
                ),
            ),
            "| a\\|b |\n| --- |\n| a\\|b |",
        ),
    ],
)
def test_each_kind_of_jira_node_becomes_markdown(block, markdown):
    document = node("doc", block)
    assert to_markdown(document, "auto") == to_markdown(json.dumps(document), "auto") == markdown


@pytest.mark.parametrize(
    ("text", "form", "markdown"),
    [
        (
            "<h1>Tax</h1>\r\n\r\n<p>Use <b>my_rate</b> &amp; round</p>",
            "auto",
            "# Tax\n\nUse **my_rate** & round",
        ),
        ("Use <b>this</b>", "html", "Use **this**"),
        ("<p>As it is</p>", "text", None),
        ("<p>10<sup>2</sup> <strike>kg</strike></p>", "auto", "10<sup>2</sup> ~~kg~~"),
        (
            "<ul><li><input type=checkbox checked> a</li><li><input type=checkbox>b</li></ul>",
            "html",
            "- [x] a\n- [ ] b",
        ),
        ('<p><iframe src="https://a.example/v"></iframe></p>', "auto", "<https://a.example/v>"),
        ('<p><a href="https://a.example/b"></a></p>', "auto", "<https://a.example/b>"),
        ('<p><code><a href="/b">a</a></code></p>', "auto", "`a (/b)`"),
        ('<p>Tested <ac:emoticon ac:name="cross" /></p>', "auto", "Tested :cross:"),
        (
            '<table><tr><td><span><img src="a.png"></span></td></tr></table>',
            "auto",
            "| ![](a.png) |\n| --- |",
        ),
        ("<table><tr><td>a</td></tr><tr><td>b</td><td>c</td></tr></table>", "auto", None),
        (
            '<table><tr><td rowspan="2"><ol><li value="7">a</li><li>b</li></ol></td></tr></table>',
            "auto",
            None,
        ),
        ("<table><tr><td><pre>a |\n  b</pre></td></tr></table>", "auto", None),
        ("<table><tr><td><table><tr><td>a|b</td></tr></table></td></tr></table>", "auto", None),
        ("<p align=center>Logo</p>\n\n# Markdown\n\n<div>End</div>", "auto", None),
        ("<div>\n\n- markdown\n- inside\n\n</div>", "auto", None),
        ("a &amp;lt; b&#39;s ?x&copy=1", "entities", "a &lt; b's ?x&copy=1"),
        ('<p><ac:link><ri:page ri:content-title="Rates" /></ac:link></p>', "auto", "Rates"),
        (
            "<ac:plain-text-body><![CDATA[a < b\n\n  c]]></ac:plain-text-body>",
            "auto",
            "```\na < b\n\n  c\n```",
        ),
    ],
)
def test_html_becomes_markdown_and_markdown_stays(text, form, markdown):
    assert to_markdown(text, form) == (markdown or text)


@pytest.mark.parametrize(
    "html",
    [
        '<ol start="²"><li>Kept</li></ol>',
        f'<table><tr><td colspan="{"9" * 5000}">Kept</td></tr></table>',
        '<time datetime="2025"><iframe src="Kept"></iframe></time>',
        "<p>" + "<a " * 100_000 + "Kept",
    ],
    ids=["start", "colspan", "embed", "unclosed"],
)
def test_odd_attributes_and_unclosed_tags_lose_no_text(html):
    assert "Kept" in to_markdown(html, "html")


def test_html_that_is_nested_too_deeply_costs_only_its_item(site):
    report = site.mirror(ticket(1), ticket(2, body="<div>" * 600 + "a" + "</div>" * 600))
    assert site.ids() == {"T-1"} and "item.format" in report["skipped"][0]["reason"]


def test_html_that_was_mirrored_as_it_came_is_not_converted_unsaid(site):
    items = [ticket(1, body="<p>Use <b>this</b></p>"), ticket(2, body="Plain")]
    site.mirror(*items, item={"format": "text"})
    assert warned(site.mirror(*items), "rich text in T-1.md is now markdown")
    assert site.documents()["T-1.md"].body == "Use **this**"
    assert "warnings" not in site.mirror(ticket(1, body="<p>Later</p>", updatedAt="2026-06-01T00:00:00Z"))
    assert site.documents()["T-1.md"].body == "Later"


def test_object_that_is_no_rich_text_is_named(site):
    assert warned(site.mirror(ticket(1, body={"blocks": ["a"]})), "left out: body")


KINDS = "paragraph heading codeBlock table tableRow tableCell orderedList listItem expand taskItem other"
odd = st.none() | st.integers() | st.text('<>"&²0 ', max_size=3) | st.lists(st.integers(), max_size=1)
attrs = st.dictionaries(
    st.sampled_from(["level", "order", "colspan", "title", "url", "language"]), odd, max_size=2
)
trees = st.recursive(
    st.fixed_dictionaries({"type": st.just("text"), "text": st.just("WORD"), "marks": odd}),
    lambda inner: st.fixed_dictionaries(
        {"type": st.sampled_from(KINDS.split()), "attrs": attrs | odd, "content": st.lists(inner, max_size=3)}
    ),
    max_leaves=6,
)


@pytest.mark.slow
@settings(derandomize=True, deadline=None, max_examples=400, database=None)
@given(trees)
def test_no_document_loses_a_word(tree):
    assert to_markdown(node("doc", tree), "auto").count("WORD") == json.dumps(tree).count("WORD")


def test_a_long_numbered_list_keeps_its_numbers():
    html = '<ol start="3">' + "<li>a</li>" * 20_000 + "<li><p>b</p><ol><li>c</li></ol></li></ol>"
    assert to_markdown(html, "html").endswith("20002. a\n20003. b\n\n       1. c")
