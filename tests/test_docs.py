"""The manual's commands run, its links lead somewhere, and it covers every hook."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from kernel.packs.discovery import Packs
from kernel_support import CHECKOUT, Place, git, shell_blocks

PAGES = sorted([*(CHECKOUT / "docs").rglob("*.md"), *CHECKOUT.glob("plugins/*/README.md")])
# These install packages, so test_install.py runs them in an environment of their own.
INSTALLING = ("installing.md", "writing-a-pack.md")
RUNNABLE = [page for page in PAGES if page.name not in INSTALLING and shell_blocks(page)]
HOOKS = sorted(name for name, caller in vars(Packs().manager.hook).items() if caller.has_spec())


def name_of(page):
    return page.relative_to(CHECKOUT).as_posix()


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs bash")
@pytest.mark.parametrize("page", RUNNABLE, ids=name_of)
def test_a_pages_commands_run_in_order_in_a_new_repository(page, tmp_path):
    place = Place(tmp_path)
    git(place.root, "init", "-b", "main")
    (place.home / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.invalid\n")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    inherited = place.environment({"PATH": path})
    done = subprocess.run(
        ["bash", "-exo", "pipefail", "-c", "".join(shell_blocks(page))],
        cwd=place.root,
        env={name: value for name, value in inherited.items() if not name.startswith(("XDG_", "CODEX_"))},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=600,
        check=False,
    )
    assert done.returncode == 0, done.stderr[-3000:]


@pytest.mark.parametrize("page", [CHECKOUT / "README.md", *PAGES], ids=name_of)
def test_every_link_leads_to_a_file_and_a_heading(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.DOTALL)
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)", prose):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]


def test_the_readme_leads_to_every_page():
    readme = (CHECKOUT / "README.md").read_text("utf-8")
    assert [
        name for page in (CHECKOUT / "docs").rglob("*.md") if f"({(name := name_of(page))})" not in readme
    ] == []


@pytest.mark.parametrize("hook", HOOKS)
def test_every_hook_is_documented_and_implemented_in_a_test(hook):
    manual = "".join(page.read_text("utf-8") for page in (CHECKOUT / "docs").rglob("*.md"))
    tests = [*CHECKOUT.glob("tests/**/*.py"), *CHECKOUT.glob("plugins/*/tests/**/*.py")]
    assert re.search(rf"^(#+|\|) `{hook}\b", manual, re.MULTILINE), "it needs a heading or a row in docs/"
    assert any(re.search(rf"def {hook}\(|\b{hook}=", path.read_text("utf-8")) for path in tests), (
        "it needs a test"
    )
