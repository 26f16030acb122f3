"""The manual's commands print what it shows, its links lead somewhere, and it covers every hook."""

import os
import re
import sys

import pytest

from kernel.packs.discovery import Packs
from kernel_support import CHECKOUT
from kernel_transcripts import differences, new_project, steps_of

README, INDEX = CHECKOUT / "README.md", CHECKOUT / "docs/README.md"
PAGES = sorted([README, *(CHECKOUT / "docs").rglob("*.md"), *CHECKOUT.glob("plugins/*/README.md")])
# These install packages, as do the README's sh blocks, so test_install.py runs them in an environment of their own.
INSTALLING = ("installing.md", "writing-a-pack.md")
RUNNABLE = [page for page in PAGES if page.name not in INSTALLING and steps_of(page.read_text("utf-8"))]
HOOKS = sorted(name for name, caller in vars(Packs().manager.hook).items() if caller.has_spec())
needs_a_terminal = pytest.mark.skipif(sys.platform == "win32", reason="needs bash on a terminal")


def name_of(page):
    return page.relative_to(CHECKOUT).as_posix()


@pytest.mark.slow
@needs_a_terminal
@pytest.mark.parametrize("page", RUNNABLE, ids=name_of)
def test_a_pages_commands_print_what_it_shows(page, tmp_path):
    text = page.read_text("utf-8")
    steps = [step for step in steps_of(text) if page != README or step.shown is not None]
    found = differences(steps, *new_project(tmp_path, text))
    assert not found, "\n".join(found)


@needs_a_terminal
@pytest.mark.parametrize(
    ("block", "is_true"),
    [
        ("$ seq 3\n1\n2\n3", True),
        ("$ seq 3\n1\n2\n4", False),
        ("$ seq 3\n1\n2", False),
        ("$ seq 3\n...\n2\n...", True),
        ("$ seq 3\n3\n...\n1", False),
        ("$ seq 3\n1...3", False),
        ("$ echo id 7f3a  done\nid ...   done", True),
        ("$ echo a\n.", False),
        ("$ echo a; echo warning >&2\na", False),
        ("$ echo a\n$ echo a\na", False),
        ("$ echo a; false\na\n...", False),
        ("$ echo a; false\na\n[exit 1]", True),
        ("$ echo a\na\n[exit 1]", False),
        ("$ test -t 1 && \\\n  echo terminal\nterminal", True),
    ],
)
def test_only_true_output_passes(block, is_true, tmp_path):
    steps = steps_of(f"```console\n{block}\n```")
    assert (differences(steps, tmp_path, dict(os.environ)) == []) is is_true


@needs_a_terminal
def test_a_failure_in_a_block_without_output_fails_the_page(tmp_path):
    with pytest.raises(AssertionError, match="missing"):
        differences(steps_of("```sh\ncat missing | cat\ntrue\n```"), tmp_path, dict(os.environ))


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_no_output_is_shown_where_it_would_not_be_checked(page):
    text = page.read_text("utf-8")
    for kind, block in re.findall(r"^```(\w*)\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        is_configuration = kind == "json" and '"mcpServers"' in block
        assert is_configuration or kind not in ("", "text", "json"), block
        assert block.startswith("$ ") == (kind == "console"), block
    assert [step.command for step in steps_of(text) if step.shown == "...\n"] == []


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_every_link_leads_to_a_file_and_a_heading(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.DOTALL)
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)", prose):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]


def test_the_index_leads_to_every_page():
    linked = {INDEX.parent / target for target in re.findall(r"\]\((.*?)\)", INDEX.read_text("utf-8"))}
    assert set(INDEX.parent.rglob("*.md")) - linked == {INDEX}


def test_the_readmes_one_line_install_is_one_that_is_tested():
    (line,) = re.findall(r"`(uv tool install .*?)`", README.read_text("utf-8"))
    assert line in (CHECKOUT / "docs/guides/installing.md").read_text("utf-8").splitlines()


@pytest.mark.parametrize("hook", HOOKS)
def test_every_hook_is_documented_and_implemented_in_a_test(hook):
    manual = "".join(page.read_text("utf-8") for page in (CHECKOUT / "docs").rglob("*.md"))
    tests = [*CHECKOUT.glob("tests/**/*.py"), *CHECKOUT.glob("plugins/*/tests/**/*.py")]
    assert re.search(rf"^(#+|\|) `{hook}\b", manual, re.MULTILINE), "it needs a heading or a row in docs/"
    assert any(re.search(rf"def {hook}\(|\b{hook}=", path.read_text("utf-8")) for path in tests), (
        "it needs a test"
    )
