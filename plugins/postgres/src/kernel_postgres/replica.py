"""This server as one replica of many: the pack's state, and the storage under the kernel's write path."""

import logging
import threading
import time
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from kernel import Busy, Context, KernelError, StorageError, current_call
from kernel.kit.storage import Change, Record
from kernel.kit.writes import folder_stamp
from kernel_postgres.folders import Folders
from kernel_postgres.local.copy import Copy
from kernel_postgres.model import Head
from kernel_postgres.outside import distrust_if_replaced, take_in
from kernel_postgres.pull import pull_latest
from kernel_postgres.shared import history, log
from kernel_postgres.shared.database import LOCK_SECONDS, QUICK_SECONDS, Database, DatabaseDown
from kernel_postgres.writing import Write

_CONNECTIONS = 4
"""Those that stay open. A writer holds one while it waits, so more are opened when many folders are written."""
_MAY_BE_OLD = "so this reply may lack what other replicas have written"

_log = logging.getLogger("kernel.postgres")


class Replica:
    def __init__(self, context: Context, url: str) -> None:
        self.database, self.folders = Database(url, _CONNECTIONS), Folders(context)
        self._writing, self._told = threading.local(), set[str]()

    def check(self) -> None:
        self.database.check()

    def problem(self) -> KernelError | None:
        return DatabaseDown() if self.database.failure else None

    def catch_up(self) -> None:
        call = current_call()
        for copy, error in self.follow():
            if isinstance(error, DatabaseDown):
                call.warn(f"The database cannot be reached, {_MAY_BE_OLD}.")
            elif not call.caller.scopes:
                call.warn(f"This replica is not up to date, {_MAY_BE_OLD}. {error.message}")
            elif not copy or call.may_see(copy.root):
                call.warn(f"This replica is not up to date, {_MAY_BE_OLD}.")

    def follow(self) -> list[tuple[Copy | None, KernelError]]:
        """Bring each folder up to the latest write, and return what stood in the way."""
        failures: list[tuple[Copy | None, KernelError]] = [(None, each) for each in self.folders.refresh()]
        # Ours are read first. One that is then ahead of the database's shows that the database has gone back.
        ours = {copy: copy.head for copy in self.folders.copies.values()}
        try:
            heads = self.database.run(log.heads, QUICK_SECONDS)
        except KernelError as error:
            return [*failures, (None, error)]
        written = {name for name, head in heads.items() if head.position}
        for name in written - self.folders.copies.keys() - self._told:
            self._told.add(name)
            _log.warning("Other replicas share %s, and this one has no folder of that name.", name)
        for copy, head in ours.items():
            try:
                if not copy.is_started or copy.name not in heads:
                    self._start(copy, again=bool(head) and copy.name not in heads)
                elif head != heads[copy.name] or self._is_emptied(copy):
                    self._reach(copy, head, heads[copy.name])
            except KernelError as error:
                current_call().sleep(0)  # which raises if the call was cancelled
                failures.append((copy, error))
        return failures

    @contextmanager
    def lock(self, folders: Collection[Path]) -> Iterator[Write | None]:
        if errors := self.folders.refresh():
            raise errors[0]  # that pack's folders may be among these, and nobody else would get the write
        if not (copies := self.folders.reached_from(folders)):
            yield None
            return
        is_nested = hasattr(self._writing, "write")
        for copy in copies:
            if not (copy.is_started or is_nested):
                self._start(copy)
        with self._write() as write:
            write.lock(copies)
            write.catch_up()
            yield write

    def take_in(self, copy: Copy, deletions: Collection[bytes] | None = None) -> None:
        try:
            with copy.lock():  # a long copy is made before the other replicas are locked out
                distrust_if_replaced(copy)
                self.database.run(lambda connection: pull_latest(connection, copy))
            with self._write() as write:
                take_in(write, copy, deletions)
        except BaseException:
            copy.is_edited = True
            raise

    def records(self) -> list[Record]:
        return self.database.run(lambda connection: history.records(connection, self.folders.copies))

    def changes(self, call_id: str) -> list[Change]:
        stored, copies = self.database.run(lambda each: history.changes(each, call_id)), self.folders.copies
        if not stored or any(each.folder not in copies for each in stored):
            raise StorageError(f"The changes of call {call_id} are no longer kept.")
        return [
            Change(copies[folder].root, copies[folder].files.place(path), before, after, mode)
            for folder, path, before, after, mode in stored
        ]

    def close(self) -> None:
        self.folders.close()
        self.database.close()

    @contextmanager
    def _write(self) -> Iterator[Write]:
        """A transaction inside another shares its locks."""
        if outer := getattr(self._writing, "write", None):
            yield outer
            return
        with ExitStack() as stack:
            self._writing.write = Write(self.database, self.folders, stack)
            stack.callback(delattr, self._writing, "write")
            yield self._writing.write

    def _start(self, copy: Copy, *, again: bool = False) -> None:
        """Seed or fill the folder, and take in what was done to it while no server ran."""
        _wait_for(copy.starting)
        try:
            if again or not copy.is_started:
                self.take_in(copy)
                copy.is_started = True
        finally:
            copy.starting.release()

    def _is_emptied(self, copy: Copy) -> bool:
        """It costs one stat, unless the folder has changed."""
        if (stamp := folder_stamp(copy.root)) == copy.stamp:
            return False
        if copy.is_emptied():
            return True
        copy.stamp = stamp
        return False

    def _reach(self, copy: Copy, ours: Head | None, wanted: Head) -> None:
        """Catch up, or see a writer do so: a reader does not stand in line for the folder's lock."""
        deadline, is_behind = time.monotonic() + LOCK_SECONDS, not ours or ours.position < wanted.position

        def is_reached(now: Head | None) -> bool:
            if not (is_behind and now and now.id == wanted.id):
                return False
            return now == wanted or now.position > wanted.position

        with ExitStack() as stack:
            _wait_for(copy.readers)  # one looks for all
            stack.callback(copy.readers.release)
            while not is_reached(copy.head):
                if is_reached(now := copy.known.head()):  # by another process on this folder
                    copy.head = now
                    return
                try:
                    stack.enter_context(copy.lock(0.005))
                except Busy:
                    if time.monotonic() > deadline:
                        raise
                else:
                    self.database.run(lambda connection: pull_latest(connection, copy))
                    return


def _wait_for(lock: threading.Lock) -> None:
    call, began = current_call(), time.monotonic()
    while not lock.acquire(timeout=0.5):
        call.progress(0, None, "Copying a shared folder")
        if call.open_timeout is not None and time.monotonic() - began > call.open_timeout:
            raise Busy("A shared folder is still being copied.", suggestion="Call again.")
