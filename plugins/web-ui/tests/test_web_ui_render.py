"""Markdown and diffs as HTML, at their edges."""

import pytest

from kernel_web_ui.render import diffs, markdown


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("`[[code]]`", "<code>[[code]]</code>"),
        ("> [!tip]- Folded\n> Text", '<blockquote class="callout"><p><strong>Folded</strong></p><p>Text</p>'),
        ("> [!NOTE]\n> Text", "<strong>Note</strong></p><p>Text</p>"),
        ("# A\n\n# A", '<h2 id="h-a">A</h2>\n<h2 id="h-a-1">A</h2>'),
        ("[up](#Two-words) [[#Two words]]", 'href="#h-two-words" rel="noopener noreferrer">Two words</a>'),
        ("a[^1]\n\n[^1]: b", 'id="h-1"'),
        ("%%\nhidden [[x]]\n%%\nshown", "<p>shown</p>"),
        ("```nothing-known\n<b>\n```", "<code>&lt;b&gt;\n</code>"),
        ("![a](https://example.invalid/a.png)", 'rel="noopener noreferrer">Image: a</a>'),
        ("[a](data:text/html,x)", '<a rel="noopener noreferrer">a</a>'),
    ],
)
def test_each_form_of_markdown_becomes_its_safe_html(text, expected):
    assert expected in markdown.render(text).html


def test_the_links_of_many_texts_are_resolved_in_one_request():
    asked = []

    def resolve(written):
        asked.append(written)
        return [markdown.Target(f"/{each.strip('[]')}") for each in written]

    first, second = markdown.render_each(["[[a]]", "[[b]] [[a]]"], resolve)
    assert asked == [["[[a]]", "[[b]]"]] and 'href="/a"' in first and 'href="/b"' in second


def test_a_removed_line_that_looks_like_a_header_stays_in_its_file():
    text = "--- a/one.sql\n+++ b/one.sql\n@@ -4,2 +4 @@\n--- note\n keep\n--- /dev/null\n+++ b/two\n@@ -0,0 +1 @@\n+x\n"
    one, two = diffs.files_in(text)
    assert (one.name, two.name, two.count("added")) == ("one.sql", "two", 1)
    assert one.lines[1:] == [("removed", "--- note", 4, ""), ("same", " keep", 5, 4)]


def test_gits_two_headers_are_one_file():
    text = "diff --git a/a.png b/a.png\nBinary files differ\ndiff --git a/b b/b\nnew file, not yet added\n"
    files = diffs.files_in(f"{text}--- /dev/null\n+++ b/b\n@@ -0,0 +1 @@\n+x\n")
    assert [(each.name, each.count("added")) for each in files] == [("a.png", 0), ("b", 1)]
    assert len(diffs.files_in("--- a/a\n+++ b/a\nBinary content differs\n--- a/b\n+++ b/b\n")) == 2


@pytest.mark.parametrize("opening", [">", "<div>", "<DIV></x>", "- "])
def test_text_that_is_nested_too_deeply_is_shown_plainly(opening):
    shown = markdown.render(opening * 10_000 + " <script>End").html
    assert "shown as plain text" in shown and shown.endswith(" &lt;script&gt;End</pre>")
    assert "plain text" not in markdown.render("- [ ] a<br>\n" * 1000 + "\n" + opening * 50 + " End").html


def test_unclosed_tags_are_not_repeated_in_thousands_of_paragraphs():
    unclosed = "".join(f"<p><b id={n}></p>" for n in range(100))
    assert "shown as plain text" in markdown.render(unclosed + "<p>x</p>" * 7000).html
    assert "plain text" not in markdown.render("<ul>" + "<li>x" * 7000).html
