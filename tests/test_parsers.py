"""What each of our own parsers must keep true for any input. FUZZ_EXAMPLES=3000 runs it long."""

import operator
import os
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sample_project import Sample
from test_markdown import PIECES

from kernel.cli.clients.events import Message
from kernel.kit.git import log, status
from kernel.kit.markdown import Markdown
from kernel_loader.mirror.rich_text import to_markdown
from kernel_notes.governance.agent_rules import read_rule
from kernel_pyrite.model import sections
from kernel_pyrite.model.errors import Ambiguous
from kernel_pyrite.model.formats import adr, backlog
from kernel_pyrite.workflow.progress import criteria_in
from kernel_support import git

seeded = settings(
    max_examples=3 * int(os.environ.get("FUZZ_EXAMPLES", "30")),
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)


def soup(*pieces):
    return st.lists(st.sampled_from(pieces), max_size=15).map("".join)


PROSE = soup(
    *PIECES, "\n# a\n", "\n## b\n", "\n## a\n", "\n## Criteria\n", "\n- [ ] c\n", "\n- [x] d\n", " ^e\n"
)


@seeded
@given(PROSE)
def test_the_name_of_a_section_leads_to_it_and_never_to_another(body):
    page = Markdown(body)
    for name, section in sections.named(page):
        assert page.section(section.heading).end == section.end
        with suppress(Ambiguous):
            assert not section.heading.text.isalpha() or sections.find(page, name) == section


@seeded
@given(PROSE)
def test_ticking_a_criterion_changes_no_other(body):
    before = criteria_in(body)
    assert [each.place for each in before] == sorted({each.place for each in before})
    for ticked in before:
        after = criteria_in(f"{body[: ticked.place]}x{body[ticked.place + 1 :]}")
        assert after == [each._replace(done=each.done or each is ticked) for each in before]


@seeded
@given(
    PROSE,
    st.sampled_from(["## Status\n\n{}", "- Status: {}", "**STATUS:** {}"]),
    st.sampled_from(["Accepted", "REJECTED"]),
)
def test_a_records_status_does_not_depend_on_its_later_sections(rest, layout, word):
    fields = adr.fields_of("0007-a.md", {}, f"# 7. A\n\n{layout.format(word)}\n\n## Context\n\n{rest}")
    assert (fields["status"], fields["title"], fields["adr_number"]) == (word.lower(), "A", 7)


@seeded
@given(
    st.sampled_from(["@pat", "[@pat, @o b]", '["x, @y"]', "\n  - @pat\n  - '@lee'", "@o'neil"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from(["\n", "\r\n", "\r"]),
    soup("a", "\n", "- @b", "\n---\n", "## Implementation Notes\n", "\n## Z\n", "<!-- SECTION:NOTES:END -->"),
)
def test_an_edit_of_a_backlog_task_keeps_all_else(reporter, encoding, newline, body):
    head = f"---\nreporter: {reporter}\n".replace(" \n", "\n").replace("\n", newline)
    data = f"{head}status: To Do{newline}---{newline}{body.replace(chr(10), newline)}".encode(encoding)
    old = backlog.document_of(data)
    edited = backlog.edited(data, {"status": "Done"}, backlog.with_note(old.body, "Noted."))
    new = backlog.document_of(edited)
    assert edited.startswith(head.encode(encoding)) and new.fields == old.fields | {"status": "Done"}
    words = iter(new.body.replace("<", " <").split())
    assert "Noted." in new.body and all(word in words for word in old.body.replace("<", " <").split())


@seeded
@given(
    st.lists(
        st.sampled_from(["To Do", "Ideas", "Doing", "Review", "On Hold", "Done", "X"]),
        min_size=3,
        unique=True,
    )
)
def test_backlogs_first_status_is_open_and_its_last_is_done(words):
    statuses = backlog.statuses_of({"statuses": words})
    assert sorted(word for word, _ in statuses) == sorted(words)
    assert [backlog.own_status(statuses, each) for each in ("open", "done")] == [words[0], words[-1]]


@seeded
@given(
    st.lists(st.sampled_from(["**/*.ts", "*.{a,b}", "src/**", "a b/[id].c", "!x/*"]), min_size=1, max_size=3),
    st.sampled_from(["{}", "[{}]", "list"]),
    st.sampled_from(["", '"']),
)
def test_a_rules_globs_read_the_same_however_they_are_listed(globs, layout, quote):
    written = [f"{quote}{each}{quote}" for each in globs]
    value = (
        "".join(f"\n  - {each}" for each in written)
        if layout == "list"
        else layout.format(", ".join(written))
    )
    assert read_rule("a.md", f"---\ndescription: A: b\nglobs: {value}\n---\nText.").globs == tuple(globs)


@seeded
@given(
    soup(
        *(
            "<table>",
            "<tr>",
            "<td>",
            '<td colspan="²">',
            "</table>",
            '<ol start="x">',
            "<li>",
            "<pre>",
            "<code>",
        ),
        *(
            '<a href="b">',
            "<h1>",
            "<ac:link>",
            '<ri:page ri:content-title="c">',
            "<iframe src=d></iframe>",
            "</p>",
        ),
        *('<input type="checkbox">', "<dl><dt>", "|", "&#0;", " word ", " word "),
    )
)
def test_html_loses_no_word(html):
    assert to_markdown(html, "html").count("word") == html.count("word")


@seeded
@given(
    st.fixed_dictionaries(
        {
            "hook_event_name": st.sampled_from(["PreToolUse", "postToolUse", "Stop"]),
            "tool_name": st.just("Edit"),
        },
        optional=dict.fromkeys(
            ("cwd", "workspace_roots", "tool_input", "session_id", "text"),
            st.recursive(
                st.sampled_from([None, 1, "a.py", "../b", ".git/c", "\0", "\ud83d", "*** Add File: d \r\n"]),
                lambda inner: (
                    st.lists(inner) | st.dictionaries(st.sampled_from(["file_path", "command"]), inner)
                ),
                max_leaves=3,
            ),
        ),
    )
)
def test_a_clients_event_names_only_files_of_the_project(event):
    message = Message(event)
    for path in message.event(message.root(None)).paths:
        assert not {"..", ".git", ""} & set(path.split("/"))


def test_where_agrees_with_plain_comparisons(tmp_path):
    ratings = {f"n{number}": value for number, value in enumerate([-2, 0, 0.5, 1, 7, 7, 1982, None])}
    files = {
        f"kb/{name}.md": f"---\nrating: {'' if value is None else value}\n---\n"
        for name, value in ratings.items()
    }
    tests = {"gt": operator.gt, "gte": operator.ge, "lt": operator.lt, "lte": operator.le, "in": operator.eq}

    def fits(value, name, bound):
        return value != bound if name == "not" else value is not None and tests[name](value, bound)

    with Sample(tmp_path).write(files | {"kb/kb.yaml": "name: kb\n"}).open() as host:

        @seeded
        @given(
            st.dictionaries(
                st.sampled_from([*tests, "not"]), st.sampled_from([-3, 0, 0.5, 7, 1982]), min_size=1
            )
        )
        def check(wanted):
            found = host.call("kb_list_entries", where={"Rating": wanted})["entries"]
            expected = [
                name for name, value in ratings.items() if all(fits(value, *each) for each in wanted.items())
            ]
            assert sorted(each["id"] for each in found) == expected

        check()


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such names")
def test_gits_output_is_read_whatever_the_names_and_messages(tmp_path):
    names = sorted(["R", " a ", "b\nc", '"d"', "-e", "é", "\x01f", ":g", "h -> i", "R100", "j\tk"])
    sample = Sample(tmp_path).write(dict.fromkeys(names, "one\n")).commit()
    message = f"\x01{'a' * 40}\n\nR100\n\x01{'b' * 40}"
    sample.write(dict.fromkeys(names, "two\n"))
    assert sorted(each.path for each in status(sample.root)) == names
    git(sample.root, "commit", "-am", message)
    last, first = log(sample.root, "HEAD", limit=5, renames=True)
    assert f"{last.subject}\n\n{last.body}" == message and last.parents == [first.hash]
    assert sorted(last.changes) == sorted(first.changes) == [(name, name) for name in names]
