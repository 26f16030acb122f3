"""Changes on disk are reported by the system, and found by a scan where it cannot watch."""

import os
import shutil
import time
from contextlib import contextmanager

import pytest
import watchfiles

from kernel import tool
from kernel.kit import watch
from kernel_support import Place, plugin, wait_for

pytestmark = pytest.mark.slow


class Copy:
    """The text of each file under a folder, as far as a watcher has told of it."""

    def __init__(self, context):
        self.root, self.texts, self.scans = context.root, {}, 0
        self.watcher = watch.Watcher(context, self.scan, self.update)

    def scan(self):
        self.scans += 1
        self.texts = {path.name: path.read_text() for path in self.root.rglob("*.md")}
        return [folder for folder, _, _ in os.walk(self.root)]

    def update(self, paths):
        self.texts |= {path.name: path.read_text() for path in self.root.rglob("*.md") if str(path) in paths}

    def has(self, **texts):
        self.watcher.catch_up()
        return self.texts == {f"{name}.md": text for name, text in texts.items()}


@tool(tier="read")
def touch(state) -> str:
    """Open the pack."""
    return "open"


@contextmanager
def copy_of(place):
    copies = []

    def open_pack(context):
        copies.append(Copy(context))
        yield None

    (place.root / "a.md").write_text("one")
    with place.host({"copy": plugin(kernel_open=open_pack, kernel_tools=[touch])}) as host:
        host.call("touch")
        yield copies[0]


def wait_until_watching(copy):
    wait_for(lambda: copy.watcher.catch_up() or (copy.watcher._watching and not copy.watcher._must_scan))


def test_an_edit_is_seen_without_any_scan_while_the_system_watches(tmp_path, monkeypatch):
    with copy_of(place := Place(tmp_path)) as copy:
        wait_until_watching(copy)
        monkeypatch.setattr(watch, "STALE_SECONDS", 0)
        scans = copy.scans
        (place.root / "a.md").write_text("two")
        wait_for(lambda: copy.has(a="two"))
        assert copy.scans == scans


def test_a_folder_that_is_new_or_replaced_is_watched_too(tmp_path):
    with copy_of(place := Place(tmp_path)) as copy:
        for _ in range(2):
            wait_until_watching(copy)
            shutil.rmtree(place.root / "deep", ignore_errors=True)
            (place.root / "deep").mkdir()
            (place.root / "deep" / "b.md").write_text("new")
            wait_for(lambda: copy.has(a="one", b="new"))
            wait_until_watching(copy)
            (place.root / "deep" / "b.md").write_text("edited")
            wait_for(lambda: copy.has(a="one", b="edited"))


@pytest.mark.parametrize("obstacle", ["no watches left", "network disk"])
def test_a_scan_finds_the_edit_where_the_system_cannot_watch(tmp_path, monkeypatch, obstacle):
    met = []

    def no_watches(*folders, **options):
        met.append(obstacle)
        raise OSError("OS file watch limit reached")

    if obstacle == "network disk":
        monkeypatch.setattr(watch, "is_network_disk", lambda path: met.append(obstacle) or True)
    else:
        monkeypatch.setattr(watchfiles, "watch", no_watches)
    with copy_of(place := Place(tmp_path)) as copy:
        wait_for(lambda: copy.has(a="one") and met)
        (place.root / "a.md").write_text("two")
        wait_for(lambda: copy.has(a="two"))
        assert not copy.watcher._watching


def test_a_folder_that_has_gone_is_watched_again_only_after_a_scan(tmp_path, monkeypatch):
    """Or an idle server would try it ten times a second."""
    with copy_of(place := Place(tmp_path)) as copy:
        (place.root / "sub").mkdir()
        wait_until_watching(copy)
        tries, real = [], watchfiles.watch
        monkeypatch.setattr(watchfiles, "watch", lambda *paths, **how: tries.append(1) or real(*paths, **how))
        (place.root / "sub").rmdir()
        wait_for(lambda: tries)
        time.sleep(0.6)
        assert len(tries) == 1
        (place.root / "sub").mkdir()
        wait_until_watching(copy)
        (place.root / "sub" / "b.md").write_text("two")
        wait_for(lambda: copy.has(a="one", b="two"))
