"""The documented ways to install, run as written, outside the checkout, with pip, uv and pipx."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from kernel_support import CHECKOUT, git
from kernel_transcripts import differences, steps_of

pytestmark = [
    pytest.mark.xdist_group("install"),
    pytest.mark.skipif(sys.platform == "win32", reason="needs bash"),
]
PACKS = sorted(path.name for path in (CHECKOUT / "plugins").iterdir() if path.is_dir())
LIST_TOOLS = '{"kind":"tool","tool":"kb_list"}\n'


def shell_blocks(page):
    return [step.command for step in steps_of((CHECKOUT / page).read_text("utf-8")) if step.shown is None]


GUIDE = shell_blocks("docs/guides/installing.md")


class Machine:
    """A clone, and the environment that the README's first command makes in it."""

    def __init__(self, base):
        self.clone, self.elsewhere = base / "clone", base / "elsewhere"
        self.elsewhere.mkdir()
        shutil.copytree(CHECKOUT, self.clone, ignore=shutil.ignore_patterns(".*", "__pycache__", "dist"))
        git(self.clone, "init")
        git(self.clone, "add", ".")
        git(self.clone, "commit", "-m", "A clone")
        (base / "bin").mkdir()
        (base / "bin" / "python3").symlink_to(Path(sys.executable).resolve())
        path = os.pathsep.join([str(self.clone / ".venv" / "bin"), str(base / "bin"), os.environ["PATH"]])
        self.env = {k: v for k, v in os.environ.items() if not k.startswith(("KERNEL_", "PYTHON", "CLAUDE_"))}
        self.env |= {"PATH": path, "KERNEL_HOME": str(base / "home"), "URL": f"file://localhost{self.clone}"}
        self.first_reply = self.run(shell_blocks("README.md")[0], self.clone, LIST_TOOLS)

    def run(self, script, folder=None, stdin=""):
        done = subprocess.run(
            ["bash", "-ec", script],
            cwd=folder or self.elsewhere,
            env=self.env,
            input=stdin,
            capture_output=True,
            text=True,
            check=False,
        )
        assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
        return done.stdout

    def install(self, script):
        self.run(
            f"pip uninstall -qy mcp-kernel {' '.join(f'mcp-kernel-{name}' for name in [*PACKS, 'glossary'])}"
        )
        self.run(script, self.clone)


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    return Machine(tmp_path_factory.mktemp("machine"))


@pytest.mark.slow
def test_the_readmes_first_command_runs_the_server(machine):
    assert "knowledge_bases" in json.loads(machine.first_reply)["content"][0]["text"]


@pytest.mark.slow
def test_the_tutorial_works_as_written_from_installed_wheels(machine):
    steps = steps_of((CHECKOUT / "docs/extending/writing-a-pack.md").read_text("utf-8"))
    assert differences(steps, machine.elsewhere, machine.env) == []
    assert list((machine.elsewhere / "dist").glob("mcp_kernel_glossary-*.whl"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("block", "packs"),
    [(2, ["pyrite-kb"]), (3, PACKS), (4, ["pyrite-kb", "software-kb"])],
    ids=["clone", "wheels", "git URL"],
)
def test_each_way_to_install_serves_the_packs_chosen(machine, block, packs):
    machine.install(GUIDE[block])
    listed = {each["name"]: each["status"] for each in json.loads(machine.run("kernel packs"))}
    assert listed == dict.fromkeys(["builtin", *packs], "ok")
    machine.run(f"kernel kb init kb-{block}")
    reply = json.loads(machine.run(f"kernel mcp --tier read --kb kb-{block}", stdin=LIST_TOOLS))
    assert f'"kb-{block}"' in reply["content"][0]["text"]
    typed = machine.run("python -c 'import kernel; print(kernel.__path__[0])'").strip()
    assert (
        Path(typed, "py.typed").is_relative_to(machine.clone / ".venv") and Path(typed, "py.typed").exists()
    )


@pytest.mark.slow
@pytest.mark.parametrize("line", "".join(GUIDE[:2]).splitlines())
def test_one_line_installs_every_pack_and_takes_none_from_an_index(machine, line, tmp_path):
    installers = Path(sys.executable).parent
    folders = f"UV_TOOL_DIR={tmp_path}/venvs PIPX_HOME={tmp_path} PIPX_MAN_DIR={tmp_path}/man"
    links = f"UV_TOOL_BIN_DIR={tmp_path}/bin PIPX_BIN_DIR={tmp_path}/bin"
    machine.run(f'export {folders} {links} PATH="$PATH:{installers}"; {line}', machine.clone)
    listed = {
        each["name"]: each["status"] for each in json.loads(machine.run(f"{tmp_path}/bin/kernel packs"))
    }
    assert listed == dict.fromkeys(["builtin", *PACKS], "ok")
    # An installer writes this file only for what it did not get from an index.
    origins = list(tmp_path.glob("venvs/mcp-kernel/lib/*/site-packages/mcp_kernel*/direct_url.json"))
    assert len(origins) == len(listed)
    assert all(str(machine.clone) in path.read_text("utf-8") for path in origins)


@pytest.mark.slow
def test_the_example_packs_install_and_serve_their_tools(machine):
    machine.run(
        "pip install -q --no-deps ./docs/examples/cascade ./docs/examples/zettelkasten", machine.clone
    )
    assert json.loads(machine.run("kernel call zettel_inbox"))["inbox"] == []
    assert json.loads(machine.run("kernel call cascade_timeline"))["events"] == []
    machine.run("pip uninstall -qy mcp-kernel-cascade mcp-kernel-zettelkasten")
