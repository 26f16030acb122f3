"""A vault on disk, and the pack served on it. Every way in points GITHUB_API_URL at the loopback server."""

import os
import threading
from dataclasses import dataclass, field
from datetime import date, timedelta
from pathlib import Path

import pytest
from berbotu_github import REPO, TOKEN, GitHub

from kernel import KernelError
from kernel.testing import open_host, run_cli, serve
from kernel_support import git

PACK = "berbotu-vault"


@dataclass
class Label:
    path: Path
    home: Path
    github: GitHub
    env: dict = field(default_factory=dict)
    settings: dict = field(default_factory=dict)

    @property
    def variables(self):
        blank = dict.fromkeys(("VAULT_WRITE_PAT", "VAULT_REPO", "VAULT_BRANCH", "VAULT_LOCAL_COMMITS"), "")
        return blank | {"BERBOTU_VAULT_PATH": str(self.path), "GITHUB_API_URL": self.github.url} | self.env

    def write(self, name, content):
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def record(self, name, body="", **fields):
        head = "".join(f"{key}: {value}\n" for key, value in ({"artist": "Kiko"} | fields).items())
        return self.write(name, f"---\n{head}---\n{body}")

    def git(self, *args):
        return git(self.path, *args)

    def pull(self):
        self.git("pull", "--ff-only", str(self.github.bare), "main")

    def push(self, branch="main"):
        self.git("push", str(self.github.bare), f"HEAD:refs/heads/{branch}")

    def commit(self):
        self.git("add", "-A")
        self.git("commit", "-m", "by hand")

    def host(self, **options):
        given = {"env": self.variables, "settings": {PACK: self.settings}} | options
        return open_host(PACK, "builtin", root=self.path, home=self.home, **given)

    def serve(self, *args, home=None):
        return serve("--packs", PACK, *args, cwd=self.path, home=home or self.home, env=self.variables)

    def cli(self, *args):
        return run_cli(*args, "--packs", PACK, cwd=self.path, home=self.home, env=self.variables)

    def call(self, tool, /, **arguments):
        with self.host() as host:
            return host.call(tool, **arguments)

    def refusal(self, tool, /, **arguments):
        with pytest.raises(KernelError) as caught:
            self.call(tool, **arguments)
        assert caught.value.code != "INTERNAL"
        assert TOKEN not in str(caught.value.to_dict())
        return caught.value

    def add(self, **arguments):
        return self.call("add_demo", **DEMO | arguments)

    def refused_add(self, **arguments):
        return self.refusal("add_demo", **DEMO | arguments)


DEMO = {"artist": "Mira Vale", "track": "Low Tide", "receivedDate": "2025-03-09"}
DEMO_FILE = "demos/mira-vale--low-tide.md"
DEMO_LINE = "[Listening] Mira Vale — Low Tide (received 2025-03-09)"


def lines(reply):
    return [each for each in reply.split("\n") if each.startswith("[")]


def titles(reply):
    return [each.split(" — ")[1].split(" (")[0] for each in lines(reply)]


def in_days(days):
    return (date.today() + timedelta(days)).isoformat()


@pytest.fixture
def github(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_NAME", "Tester")
        monkeypatch.setenv(f"GIT_{role}_EMAIL", "tester@example.invalid")
    with GitHub(tmp_path / "remote.git") as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.stopping.set()
        server.shutdown()
    assert not [each for each in server.requests if "sha" in each["body"]]


@pytest.fixture
def label(tmp_path, github):
    """An empty folder that is no git repository, with no token."""
    label = Label(tmp_path.resolve() / "vault", tmp_path / "home", github)
    label.path.mkdir()
    return label


@pytest.fixture
def clone(label):
    """A clone of the server's repository, with one demo, one release and the token."""
    label.record("demos/first.md", title="First", stage="Passed", received="2025-01-05")
    label.record("releases/debut.md", title="Debut", stage="Released", release_date="2024-06-01")
    label.git("init", "-b", "main")
    label.git("remote", "add", "origin", f"git@github.com:{REPO}.git")
    label.commit()
    label.push()
    label.env["VAULT_WRITE_PAT"] = TOKEN
    return label
