"""The folders that the packs share, by name."""

import os
import secrets
import threading
import time
from collections.abc import Collection
from pathlib import Path

from kernel import Context, KernelError, NotConfigured, current_call
from kernel.kit.journal import THIS_SERVER
from kernel.kit.storage import Record
from kernel_postgres.local.copy import Copy

OUTSIDE = "outside edit"


class Folders:
    def __init__(self, context: Context) -> None:
        self._context, self._lock = context, threading.Lock()
        self._answers: dict[str, dict[str, Path]] = {}
        self.copies: dict[str, Copy] = {}
        """Replaced as a whole, so that any thread may loop over it."""

    def refresh(self) -> list[KernelError]:
        """Ask the packs. One that fails keeps the folders that it had, and its error is returned."""
        answers = self._context.ask("kernel_shared_folders")
        given = self._answers | {each.pack: dict(each.value or {}) for each in answers if not each.error}
        if given != self._answers:
            with self._lock:
                self._adopt(given)
        return [each.error for each in answers if each.error]

    def owner(self, file: Path) -> Copy | None:
        """The innermost shared folder that is or holds `file`."""
        roots = {copy.root: copy for copy in self.copies.values()}
        return next((roots[each] for each in (file, *file.parents) if each in roots), None)

    def reached_from(self, folders: Collection[Path]) -> list[Copy]:
        """Those in which a transaction on `folders` could change a shared file."""
        reached = [copy for copy in self.copies.values() if any(map(copy.root.is_relative_to, folders))]
        for folder in folders:
            if (copy := self.owner(folder)) and copy.files.path_of(folder):
                reached.append(copy)
        return reached

    def close(self) -> None:
        for copy in self.copies.values():
            copy.known.close()

    def _adopt(self, given: dict[str, dict[str, Path]]) -> None:
        named: dict[Path, str] = {}
        for pack, folders in given.items():
            for name, folder in folders.items():
                if (root := Path(os.path.realpath(folder))) in named:
                    raise NotConfigured(f"{root} is shared twice, as {named[root]} and as {pack}/{name}.")
                named[root] = f"{pack}/{name}"
        # A folder that loses its kb.yaml gets another name from its pack, or none. It must keep ours to be filled.
        kept = [copy for copy in self.copies.values() if copy.root in named]
        emptied = [
            copy
            for copy in self.copies.values()
            if copy.root not in named and copy.name not in named.values() and copy.is_emptied()
        ]
        copies = {copy.name: copy for copy in (*kept, *emptied)}
        for root in named.keys() - {copy.root for copy in kept}:
            copies.setdefault(named[root], Copy(named[root], root, self._context))
        own = current_call().project  # KERNEL_HOME may lie in a shared folder
        others = (own.config_dir, own.data_dir, own.cache_dir, *(each.root for each in copies.values()))
        for copy in copies.values():
            copy.files.others = {*map(os.fsencode, others)}
        self.copies, self._answers = copies, given


def outside_record() -> Record:
    """No caller has this name, so only `kernel undo` takes such an edit back."""
    return Record(secrets.token_hex(5), time.time(), OUTSIDE, {}, THIS_SERVER, OUTSIDE, "admin")
