"""A project with one software knowledge base, for the pack's tests."""

import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from kernel import KernelError
from kernel.testing import open_host, run_cli, serve

DATA = Path(__file__).resolve().parents[4] / "shared" / "data"
PACKS = ("software-kb", "pyrite-kb", "builtin")


class Team:
    def __init__(self, folder):
        self.root, self.home = folder / "project", folder / "home"
        self.kb = self.root / "kb"
        self.write("kb.yaml", "name: main\nkb_type: software\n")

    def write(self, path, content):
        file = self.kb / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return file

    def entry(self, entry_type, entry_id, body="", *, folder=".", **fields):
        """An entry whose fields are written as they are given, without quoting."""
        fields = {"id": entry_id, "title": entry_id, "type": entry_type} | fields
        lines = "".join(f"{name}: {value}\n" for name, value in fields.items())
        return self.write(Path(folder) / f"{entry_id}.md", f"---\n{lines}---\n\n{body}\n")

    def item(self, entry_id, status="accepted", **fields):
        return self.entry("backlog_item", entry_id, **{"status": status, "effort": "S"} | fields)

    def host(self, *, kbs=None, root=None, **options):
        settings = {"pyrite-kb": {"kbs": [str(each) for each in kbs]}} if kbs else {}
        return open_host(*PACKS, root=root or self.root, home=self.home, settings=settings, **options)

    def serve(self, *args, home=None, root=None):
        return serve("--packs", "software-kb", *args, cwd=root or self.root, home=home or self.home)

    def cli(self, *args, **options):
        return run_cli(*args, cwd=self.root, home=self.home, **options)

    def git(self, folder, *args):
        who = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
        subprocess.run(["git", *who, *args], cwd=folder, check=True, capture_output=True)

    def commit(self, folder, message="work"):
        self.git(folder, "add", "-A")
        self.git(folder, "commit", "-m", message)

    def worktree(self):
        """Commit everything, and give a second worktree."""
        self.git(self.root, "init")
        self.commit(self.root, "start")
        self.git(self.root, "worktree", "add", other := self.root.parent / "second")
        return other

    def files(self):
        return {path: path.read_bytes() for path in self.kb.rglob("*") if path.is_file()}


@pytest.fixture
def team(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "user"))  # the developer's own ~/.pyrite must not be served
    return Team(tmp_path)


@contextmanager
def refused(code, match=None):
    with pytest.raises(KernelError, match=match) as caught:
        yield caught
    assert caught.value.code == code, caught.value


def link(*pairs):
    """`links` as YAML, from texts such as "blocks other-item"."""
    items = (pair.split() for pair in pairs)
    return f"[{', '.join(f'{{relation: {relation}, target: {target}}}' for relation, target in items)}]"


def ids(rows):
    return [each["id"] for each in rows]
