"""A project with one software knowledge base, for the pack's tests."""

import pytest
from pyrite_support import Project

from kernel.testing import open_host, serve

PACKS = ("software-kb", "pyrite-kb", "builtin")


class Team(Project):
    def __init__(self, folder):
        super().__init__(folder)
        self.write("kb.yaml", "name: main\nkb_type: software\n")

    def entry(self, entry_type, entry_id, body="", *, folder=".", **fields):
        return self.note(entry_id, body, folder=folder, **{"type": entry_type} | fields)

    def item(self, entry_id, status="accepted", **fields):
        return self.entry("backlog_item", entry_id, **{"status": status, "effort": "S"} | fields)

    def host(self, *, kbs=None, root=None, **options):
        settings = {"pyrite-kb": {"kbs": [str(each) for each in kbs]}} if kbs else {}
        return open_host(*PACKS, root=root or self.root, home=self.home, settings=settings, **options)

    def serve(self, *args, home=None, root=None):
        return serve("--packs", "software-kb", *args, cwd=root or self.root, home=home or self.home)

    def worktree(self):
        """Commit everything, and give a second worktree."""
        self.commit("start")
        self.git("worktree", "add", other := self.root.parent / "second")
        return other

    def files(self):
        return {path: path.read_bytes() for path in self.kb.rglob("*") if path.is_file()}


@pytest.fixture
def team(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "user"))  # the developer's own ~/.pyrite must not be served
    return Team(tmp_path)


def link(*pairs):
    """`links` as YAML, from texts such as "blocks other-item"."""
    items = (pair.split() for pair in pairs)
    return f"[{', '.join(f'{{relation: {relation}, target: {target}}}' for relation, target in items)}]"


def ids(rows):
    return [each["id"] for each in rows]
