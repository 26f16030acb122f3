"""The markdown files in other worktrees' copies of a folder, listed again only once something has changed there."""

import os
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from kernel import Context
from kernel.kit.markdown import SUFFIXES
from kernel.kit.watch import Watcher, is_recent, signature
from kernel.kit.writes import folder_stamp

Files = frozenset[tuple[str, int]]
"""Each file's path in the folder, with a number that changes when the file does."""


class _Listing(NamedTuple):
    state: object
    files: Files
    folders: list[str]


class Listings:
    """A write of ours or a commit shows at once, and an editor's save within two seconds."""

    def __init__(self, context: Context) -> None:
        self._known: dict[Path, _Listing] = {}
        self._lock = threading.Lock()
        self._watcher = Watcher(context, self._forget_all, self._forget)

    def files(self, top: Path, prefix: str, heads: int) -> Files:
        """Those of the folder `prefix` in the worktree `top`. `heads` changes with each commit."""
        with self._lock:
            self._watcher.catch_up()
            folder = top / prefix
            listing, state = self._known.get(folder), (heads, folder_stamp(folder))
            if not listing or listing.state != state:
                self._known[folder] = listing = _Listing(state, *list_files(top, prefix))
                self._watcher.follow(self._folders())
            return listing.files

    def _forget(self, changed: set[str]) -> None:
        """Their folders are listed again when a call next asks for them."""
        parents = {parent for path in changed for parent in Path(path).parents}
        for folder in parents & self._known.keys():
            self._known[folder] = self._known[folder]._replace(state=None)

    def _forget_all(self) -> list[str]:
        self._known = {
            folder: listing._replace(state=None) for folder, listing in self._known.items() if folder.is_dir()
        }
        return self._folders()

    def _folders(self) -> list[str]:
        listed = (folder for listing in self._known.values() for folder in listing.folders)
        return [*filter(os.path.isdir, listed)]


def list_files(top: Path, prefix: str) -> tuple[Files, list[str]]:
    """The files, and the folders to watch for a change to them. A symbolic link out of `top` is not followed."""
    start = str(top / prefix)
    if not Path(os.path.realpath(start)).is_relative_to(top):
        return frozenset(), []
    files, entered = [], []
    for folder, folders, names in os.walk(start):
        entered.append(folder)
        folders[:] = [
            each for each in folders if each == ".work" or not (each[0] == "." or each == "node_modules")
        ]
        for file in (f"{folder}{os.sep}{name}" for name in names if name.lower().endswith(SUFFIXES)):
            with suppress(OSError):
                status = os.lstat(file)
                mark = time.monotonic_ns() if is_recent(status) else signature(status)
                files.append((file[len(start) + 1 :].replace(os.sep, "/"), mark))
    return frozenset(files), entered
