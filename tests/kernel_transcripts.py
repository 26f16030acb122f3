"""Run the commands of a page of the manual on a terminal, and compare what they print with what it shows.

docs/extending/contributing.md gives the conventions, under "Examples in the manual".
"""

import os
import re
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import click

from kernel_support import CHECKOUT, Place, git

SAMPLE = CHECKOUT / "docs/sample-project.sh"
BLOCK = re.compile(r"^```(sh|console)\n(.*?)^```", re.DOTALL | re.MULTILINE)
PROMPT = re.compile(r"^\$ ((?:.*\\\n)*.*\n)((?:(?!\$ ).*\n)*)", re.MULTILINE)
END = "\x1e"
# Wide, so that no line wraps where a temporary folder has a long path.
TERMINAL = {"TERM": "dumb", "COLUMNS": "240", "LINES": "50", "GIT_PAGER": "cat"}


@dataclass(frozen=True)
class Step:
    command: str
    shown: str | None = None
    """None for a `sh` block, which only has to succeed."""

    @property
    def script(self):
        if self.shown is None:
            return f"{self.command}printf '{END}'\n"
        return f"{{ {self.command}}} || echo \"[exit $?]\"\nprintf '{END}'\n"

    def difference(self, printed):
        if self.shown is None or matches(self.shown, printed):
            return None
        return f"$ {self.command}The page shows:\n{self.shown}It prints:\n{printed}"


def lines_of(text):
    return [" ".join(line.split()) for line in text.splitlines() if line.strip()]


def matches(shown, printed):
    """`...` is any lines if it stands alone, and else any text within its line. It never hides a failure."""
    pattern = "".join(
        r"(?:(?!\[exit \d+\]\n).*\n)*"
        if line == "..."
        else ".*".join(map(re.escape, line.split("..."))) + "\n"
        for line in lines_of(shown)
    )
    return re.fullmatch(pattern, "".join(f"{line}\n" for line in lines_of(printed))) is not None


def steps_of(text):
    steps = []
    for kind, block in BLOCK.findall(text):
        if kind == "sh":
            steps.append(Step(block))
        elif any(shown for _, shown in PROMPT.findall(block)):
            steps += [Step(*each) for each in PROMPT.findall(block)]
    return steps


def run_on_a_terminal(script, folder, env):
    screen, terminal = os.openpty()
    command = ["timeout", "600", "bash", "-eo", "pipefail", "-c", script]
    printed = b""
    with subprocess.Popen(
        command, cwd=folder, env=env | TERMINAL, stdin=subprocess.DEVNULL, stdout=terminal, stderr=terminal
    ) as shell:
        os.close(terminal)
        with os.fdopen(screen, "rb", buffering=0) as reader, suppress(OSError):  # how Linux reports the end
            while chunk := reader.read(65536):
                printed += chunk
    text = click.unstyle(printed.decode()).replace("\r\n", "\n")
    assert shell.returncode == 0, text[-3000:]
    return text


def run(steps, folder, env):
    """What each step prints."""
    return run_on_a_terminal("".join(step.script for step in steps), folder, env).split(END)[:-1]


def differences(steps, folder, env):
    pairs = zip(steps, run(steps, folder, env), strict=True)
    return [found for step, printed in pairs if (found := step.difference(printed))]


def new_project(base, text):
    """The folder and the environment that a page starts in: the sample project if it links to that."""
    place = Place(base)
    (place.home / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.invalid\n")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    inherited = place.environment({"PATH": path})
    env = {name: value for name, value in inherited.items() if not name.startswith(("XDG_", "CODEX_"))}
    if f"{SAMPLE.name})" in text:
        subprocess.run(["sh", SAMPLE], cwd=base, env=env, check=True)
        return base / "shop", env
    git(place.root, "init", "-b", "main")
    return place.root, env
