"""A write of several files changes all or none."""

import json
from pathlib import Path

import pytest

from kernel import Conflict, KernelError
from kernel.testing import open_host
from kernel_support import Place, files_of, install, put

LINKERS = 12
DIES = """
import os, pathlib
from kernel import hookimpl

@hookimpl
def kernel_instructions():
    return "Dies in the middle of a write."

real, left = pathlib.Path.replace, int(os.environ.get("DIE_AT", -1))

def replace(self, target):
    global left
    if self.name.startswith(".kernel-") and "project" in self.parts:
        if not left:
            os._exit(9)
        left -= 1
    return real(self, target)

pathlib.Path.replace = replace
"""


@pytest.fixture
def linked(tmp_path):
    """Two knowledge bases whose entries all link to one."""
    place = Place(tmp_path, {"KERNEL_PACKS": "builtin,pyrite-kb,dies"})
    install(place.site, "dies", DIES)
    for name in ("one", "two"):
        (place.root / name).mkdir()
        (place.root / name / "kb.yaml").write_text(f"name: {name}\n")
        for number in range(LINKERS // 2):
            (place.root / name / f"n{number}.md").write_text("See [[one:hub]].\n")
    (place.root / "one" / "hub.md").write_text("---\nid: hub\ntitle: The centre\n---\n")
    return place


def opened(place):
    return open_host("builtin", "pyrite-kb", root=place.root, home=place.home)


def on_replacement(monkeypatch, when, act):
    """Call `act` just before a file for which `when` holds is first replaced."""
    real = Path.replace

    def replace(self, target):
        if when(Path(target)):
            monkeypatch.setattr(Path, "replace", real)
            act()
        return real(self, target)

    monkeypatch.setattr(Path, "replace", replace)


def refuse():
    raise PermissionError(13, "Permission denied")


def test_an_edit_saved_while_a_rename_puts_its_files_in_place_is_kept(linked, monkeypatch):
    before, edited = files_of(linked.root), linked.root / "one" / "n5.md"
    on_replacement(monkeypatch, lambda path: path.name == "n1.md", lambda: edited.write_text("My edit.\n"))
    with opened(linked) as host, pytest.raises(Conflict, match=r"n5\.md"):
        host.call("kb_rename", kb_name="one", entry_id="hub", new_id="core")
    assert files_of(linked.root) == before | {"one/n5.md": b"My edit.\n"}


@pytest.mark.parametrize("failing", ["one", "two"])
@pytest.mark.slow
def test_a_rename_and_its_undo_change_both_knowledge_bases_or_neither(linked, monkeypatch, failing):
    def last_of_one(path):
        return path.parts[-2:] == (failing, "n3.md")

    before = files_of(linked.root)
    with opened(linked) as host:
        on_replacement(monkeypatch, last_of_one, refuse)
        with pytest.raises(KernelError, match="Permission denied"):
            host.call("kb_rename", kb_name="one", entry_id="hub", new_id="core")
        assert (files_of(linked.root), host.call("history")["calls"]) == (before, [])
        host.call("kb_rename", kb_name="one", entry_id="hub", new_id="core")
        after = files_of(linked.root)
        on_replacement(monkeypatch, last_of_one, refuse)
        with pytest.raises(KernelError, match="Permission denied"):
            host.call("undo")
        assert files_of(linked.root) == after
        host.call("undo")
    assert files_of(linked.root) == before


@pytest.mark.slow
@pytest.mark.parametrize(("step", "next_writer"), [(0, "one"), (3, "two"), (10, "one")])
def test_a_killed_rename_is_shown_and_then_taken_back(linked, step, next_writer):
    before = files_of(linked.root)
    rename = ["call", "kb_rename", "--kb-name", "one", "--entry-id", "hub", "--new-id", "core"]
    assert linked.cli(*rename, env={"DIE_AT": str(step)}).returncode == 9
    assert linked.json("history")["calls"][0]["state"] == "unfinished"
    assert "was killed while it wrote" in linked.cli("doctor").stdout
    with opened(linked) as host:
        reply = host.call("kb_create", kb_name=next_writer, entry_type="note", title="Next")
        assert "is now taken back" in json.dumps(reply["warnings"])
        assert [call.get("state") for call in host.call("history")["calls"]] == [None, "taken_back"]
    assert {name: text for name, text in files_of(linked.root).items() if "next" not in name} == before
    assert "killed" not in linked.cli("doctor").stdout


def test_a_file_that_windows_reports_as_open_is_tried_again(host, place, monkeypatch):
    def in_use():
        error = PermissionError(13, "The process cannot access the file")
        error.winerror = 32
        raise error

    put(host, a="one")
    on_replacement(monkeypatch, lambda path: path.name == "a", in_use)
    put(host, a="two")
    assert (place.root / "pages" / "a").read_text() == "two"
