"""A real repository, and the pack served on it."""

import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

from kernel.testing import open_host, run_cli

PACK = "branxa-context"
MAIN = ".branxa/branches/main.json"
SAMPLES = Path(__file__).parents[3].parent / "shared/data/formats/branxa"
needs_samples = pytest.mark.skipif(not SAMPLES.is_dir(), reason="Branxa's own output is not at hand")


@dataclass
class Repo:
    path: Path
    home: Path

    def git(self, *args, **env):
        variables = os.environ | {"KERNEL_HOME": str(self.home)} | env
        done = subprocess.run(["git", *args], cwd=self.path, env=variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def write(self, name, content="x"):
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def commit(self, subject, **env):
        self.git("commit", "--allow-empty", "-m", subject, **env)
        return self.git("log", "-1", "--format=%h %s")

    def at(self, path):
        return Repo(self.path / path, self.home)

    def worktree(self, name, *options):
        self.git("worktree", "add", *options, f"../{name}")
        return Repo(self.path.parent / name, self.home)

    def host(self, **options):
        return open_host(PACK, root=self.path, home=self.home, **options)

    def call(self, tool, /, **arguments):
        with self.host() as host:
            return host.call(tool, **arguments)

    def save(self, message, **arguments):
        return self.call("branxa_save", message=message, **arguments)

    def resume(self, **arguments):
        return self.call("branxa_resume", **arguments)

    def cli(self, *args, status=0):
        done = run_cli("branxa", *args, cwd=self.path, home=self.home)
        assert done.returncode == status, done.stderr
        return done.stderr if status else done.stdout

    def stored(self, name="main"):
        return json.loads((self.path / f".branxa/branches/{name}.json").read_text("utf-8"))


@pytest.fixture
def unborn(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    repo = Repo(tmp_path.resolve() / "shop", tmp_path / "home")
    repo.path.mkdir()
    repo.git("init", "-b", "main")
    repo.git("config", "user.name", "Tester")
    repo.git("config", "user.email", "tester@example.invalid")
    return repo


@pytest.fixture
def repo(unborn):
    unborn.write("a.py")
    unborn.git("add", "a.py")
    unborn.commit("first")
    return unborn


def fields(text):
    return dict(line.split(": ", 1) for line in text.split("\n") if ": " in line)


def entry(task, timestamp="2025-03-01T10:00:00.000Z", **more):
    lists = (
        "approaches",
        "decisions",
        "nextSteps",
        "blockers",
        "filesChanged",
        "filesStaged",
        "recentCommits",
    )
    base = {"id": task, "timestamp": timestamp, "branch": "main", "repo": "shop", "author": "Tester"}
    return (
        base | {"task": task, "goal": "", "currentState": "(not specified)"} | {k: [] for k in lists} | more
    )
