"""One write: take the folders' locks in the database, catch up, commit there, and only then change the files."""

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress

from sqlalchemy import Connection

from kernel import Busy, KernelError
from kernel.kit.storage import Change, Record
from kernel_postgres.folders import Folders, outside_record
from kernel_postgres.local.copy import Copy
from kernel_postgres.local.known import KnownFile
from kernel_postgres.model import FileChange, Head, in_batches, version_of
from kernel_postgres.pull import pull
from kernel_postgres.shared import history, log
from kernel_postgres.shared.database import LOCK_SECONDS, QUICK_SECONDS, Database, DatabaseDown

_DOUBT_SECONDS = 10


class OutcomeUnknown(KernelError):
    code = "OUTCOME_UNKNOWN"


class Write:
    """The locks are taken in one order everywhere: this process's, the database's, then the folder's own."""

    def __init__(self, database: Database, folders: Folders, stack: ExitStack) -> None:
        self._database, self._folders, self._stack = database, folders, stack
        self._heads: dict[Copy, Head] = {}
        self._last: log.Appended | None = None
        self._is_locked = False
        self.connection: Connection

    def lock(self, copies: Iterable[Copy]) -> None:
        """Lock those that this write does not hold yet. It does not catch up."""
        if not (new := sorted({*copies} - self._heads.keys(), key=lambda each: each.name)):
            return
        for copy in new:  # so that the writers of one process wait with one connection between them
            if not copy.writers.acquire(timeout=LOCK_SECONDS):
                raise Busy(
                    f"Other writers have held {copy.root} for over {LOCK_SECONDS} s.",
                    suggestion="Call again.",
                )
            self._stack.callback(copy.writers.release)
        if self._heads:
            self._lock_again()
            with self._database.refusals():
                self._heads |= {copy: log.lock(self.connection, copy.name) for copy in new}
        else:
            try:
                self._begin(new)
            except DatabaseDown:  # the connection may have been cut while it lay idle
                self._begin(new)
        for copy in new:
            self._stack.enter_context(copy.lock())

    def catch_up(self) -> None:
        if self._is_locked:
            with self._database.refusals():
                for copy, head in self._heads.items():
                    pull(self.connection, copy, head)

    def head(self, copy: Copy) -> Head:
        return self._heads[copy]

    def append(self, copy: Copy, changes: Sequence[FileChange], record: Record | None) -> None:
        """Add changes to the log, and to the history under `record`. They count once `finish` has returned."""
        with self._database.refusals():
            files = {change.path: change.after for change in changes}
            self._last = log.append(self.connection, copy.name, self._heads[copy], files)
            self._heads[copy] = self._last.head
            if record:
                history.add(self.connection, record, changes)

    def finish(self) -> None:
        """Commit, which frees the database's locks."""
        self._is_locked = False
        try:
            with self._database.refusals():
                self.connection.commit()
        except DatabaseDown:
            if not (self._last and self._has_committed(self._last)):
                raise

    @contextmanager
    def commit(self, record: Record, changes: Sequence[Change]) -> Iterator[None]:
        shared = self._by_copy(changes)
        if not shared:
            yield
            return
        self._lock_again()
        for copy, own in shared.items():
            self._record_outside_edits(copy, own)
            for batch in in_batches(own, lambda change: change.size):
                self.append(copy, batch, record)
        self.finish()
        versions = {
            copy: {each.path: KnownFile(version_of(each.before), version_of(each.after)) for each in own}
            for copy, own in shared.items()
        }
        try:
            for copy, files in versions.items():
                copy.known.note(files)
            yield
        except KernelError as error:
            raise KernelError(
                f"The change is saved in the database, but not yet in this replica's files. {error.message}",
                suggestion="Do not repeat it. The next call brings it in.",
                saved=True,
            ) from None
        for copy, files in versions.items():
            with suppress(KernelError):  # the write is made, and the next catch-up notes it
                placed = {path: copy.in_place(path, file.coming) for path, file in files.items()}
                copy.known.note(placed, self._heads[copy])
                copy.head = self._heads[copy]

    def _begin(self, copies: Sequence[Copy]) -> None:
        with ExitStack() as attempt:
            self.connection = attempt.enter_context(self._database.connect())
            self.connection.exec_driver_sql("BEGIN")
            self._heads = {copy: log.lock(self.connection, copy.name) for copy in copies}
            self._is_locked = True
            self._stack.push(attempt.pop_all())

    def _lock_again(self) -> None:
        """After a commit. It must not wait: whoever has the database's lock may be waiting for the folder's."""
        if self._is_locked:
            return
        with self._database.refusals():
            self.connection.exec_driver_sql("BEGIN")
            heads = {copy: log.lock(self.connection, copy.name, wait=False) for copy in self._heads}
        if heads != self._heads:
            raise Busy("Another replica wrote between two commits of this call.", suggestion="Call again.")
        self._is_locked = True

    def _by_copy(self, changes: Sequence[Change]) -> dict[Copy, list[FileChange]]:
        shared: dict[Copy, list[FileChange]] = {}
        for change in changes:
            copy = self._folders.owner(change.path)
            if copy and copy in self._heads and (path := copy.files.path_of(change.path)):
                own = FileChange(copy.name, path, change.before, change.after, change.mode)
                shared.setdefault(copy, []).append(own)
        return shared

    def _record_outside_edits(self, copy: Copy, changes: Sequence[FileChange]) -> None:
        """A write may build on an edit that was not taken in yet. That edit gets its own place in the history."""
        known = copy.known.files(change.path for change in changes)
        edited = [
            each for each in changes if version_of(each.before) != known.get(each.path, KnownFile()).version
        ]
        if not edited:
            return
        if (survey := copy.survey()).is_replaced or survey.is_mostly_gone:
            copy.is_edited = True
            raise Busy(
                f"{copy.root} is being restored from the database.", suggestion="Call again in a moment."
            )
        with self._database.refusals():
            stored = log.contents(self.connection, copy.name, [each.path for each in edited])
            outside = [
                FileChange(copy.name, each.path, stored.get(each.path), each.before) for each in edited
            ]
            history.add(self.connection, outside_record(), outside)

    def _has_committed(self, write: log.Appended) -> bool:
        """The connection broke during the commit, so ask through another."""
        deadline = time.monotonic() + _DOUBT_SECONDS
        while time.monotonic() < deadline:
            with suppress(KernelError):
                if self._database.recover():
                    answer = self._database.run(lambda each: log.has_committed(each, write), QUICK_SECONDS)
                    if answer is not None:
                        return answer
            time.sleep(0.1)
        raise OutcomeUnknown(
            "The database went away as it committed this write, so it may or may not be saved.",
            suggestion="Once writes work again, read what you changed or call history, before you repeat it.",
        )
