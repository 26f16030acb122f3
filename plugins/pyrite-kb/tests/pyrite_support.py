"""A project with one knowledge base, for the pack's tests."""

import os
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from kernel import KernelError
from kernel.testing import open_host, run_cli, serve
from kernel_support import REAL_DATA

DATA = REAL_DATA.resolve()
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="the real knowledge bases are not here")


class Project:
    def __init__(self, folder, name="project"):
        self.root, self.home = folder / name, folder / "home"
        self.kb = self.root / "kb"
        self.write("kb.yaml", "name: main\n")

    def write(self, path, content):
        file = Path(os.path.normpath(self.kb / path))
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return file

    def note(self, entry_id, body="", *, folder="", **fields):
        """An entry whose fields are written as they are given, without quoting."""
        lines = "".join(f"{k}: {v}\n" for k, v in ({"id": entry_id, "title": entry_id} | fields).items())
        return self.write(Path(folder) / f"{entry_id}.md", f"---\n{lines}---\n\n{body}\n")

    def text(self, path):
        return (self.kb / path).read_text("utf-8")

    def host(self, *, kbs=None, home=None, root=None, **options):
        settings = {"pyrite-kb": {"kbs": [str(each) for each in kbs]}} if kbs else {}
        return open_host(
            "pyrite-kb", root=root or self.root, home=home or self.home, settings=settings, **options
        )

    def serve(self, *args, home=None, root=None, **options):
        return serve("--packs", "pyrite-kb", *args, cwd=root or self.root, home=home or self.home, **options)

    def cli(self, *args, **options):
        return run_cli(*args, cwd=self.root, home=self.home, **options)

    def git(self, *args, cwd=None):
        command = ["git", "-c", "commit.gpgsign=false", *map(str, args)]
        return subprocess.run(
            command, cwd=cwd or self.root, check=True, capture_output=True, text=True
        ).stdout

    def commit(self, message="work", cwd=None):
        if not (self.root / ".git").exists():
            self.git("init", "-q", "-b", "main")
            self.git("config", "user.name", "Test")
            self.git("config", "user.email", "test@example.invalid")
        self.git("add", "-A", cwd=cwd)
        self.git("commit", "-qm", message, "--allow-empty", cwd=cwd)


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "user"))  # the developer's own ~/.pyrite must not be served
    return Project(tmp_path)


@pytest.fixture
def host(project):
    with project.host() as session:
        yield session


@contextmanager
def refused(code, match=None):
    with pytest.raises(KernelError, match=match) as caught:
        yield caught
    assert caught.value.code == code, caught.value


def ids(reply, key="entries"):
    return [each["id"] for each in reply[key]]


def get(host, entry_id, **arguments):
    return host.call("kb_get", entry_id=entry_id, **arguments)["entry"]


def create(host, title, **arguments):
    return host.call("kb_create", **{"kb_name": "main", "entry_type": "note", "title": title} | arguments)


def on_entry(host, tool, entry_id, **arguments):
    return host.call(tool, kb_name="main", entry_id=entry_id, **arguments)


def found(host, query, **arguments):
    return ids(host.call("kb_search", query=query, mode="keyword", **arguments), "results")


def snapshot(folder):
    return {path: path.read_bytes() if path.is_file() else None for path in folder.rglob("*")}
