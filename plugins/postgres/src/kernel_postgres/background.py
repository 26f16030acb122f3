"""What a replica does between calls: follow the log, see the database come back, take in outside edits, compact."""

import logging
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

from sqlalchemy import Connection

from kernel import Context, KernelError, current_call
from kernel.kit.watch import Watcher
from kernel_postgres.local.copy import Copy
from kernel_postgres.outside import wait_until_quiet
from kernel_postgres.replica import Replica
from kernel_postgres.shared import history, log, team
from kernel_postgres.shared.database import DatabaseDown

COMPACT_SECONDS = 10
_PAUSE_SECONDS = 0.25
_log = logging.getLogger("kernel.postgres")


def start_background_work(context: Context, replica: Replica) -> None:
    context.spawn(partial(_follow, replica), name="follow")
    context.spawn(_OutsideEdits(context, replica).run, name="outside edits")


def _follow(replica: Replica) -> None:
    call, compacted = current_call(), time.monotonic()
    told: set[str] = set()
    while True:
        call.sleep(_PAUSE_SECONDS)
        if not replica.database.recover():
            continue
        try:
            errors = [error for _, error in replica.follow()]
            if time.monotonic() - compacted > COMPACT_SECONDS:
                compacted = time.monotonic()
                replica.database.run(_compact)
        except KernelError as error:
            errors = [error]
        call.sleep(0)
        messages = {str(error) for error in errors if not isinstance(error, DatabaseDown)}
        for message in messages - told:
            _log.warning("This replica is not up to date. %s", message)
        told = messages


def _compact(connection: Connection) -> None:
    log.compact(connection)
    history.trim(connection)
    team.forget_idle_callers(connection)


class _OutsideEdits:
    def __init__(self, context: Context, replica: Replica) -> None:
        self._replica = replica
        self._watcher = Watcher(context, self._scan, self._update)
        self._watched: list[Copy] = []

    def run(self) -> None:
        call = current_call()
        while True:
            call.sleep(_PAUSE_SECONDS)
            with suppress(KernelError):  # the watcher scans again
                started = [copy for copy in self._replica.folders.copies.values() if copy.is_started]
                if started != self._watched:
                    self._watched = started
                    self._watcher.rescan()
                self._watcher.catch_up()
            for copy in self._watched:
                if copy.is_edited and not self._replica.database.failure:
                    self._take_in(copy)

    def _take_in(self, copy: Copy) -> None:
        try:
            self._replica.take_in(copy, wait_until_quiet(copy))
            copy.problem = None
            self._watcher.rescan()  # for the folders that were restored
        except KernelError as error:
            current_call().sleep(0)  # which raises if the server is stopping
            if not isinstance(error, DatabaseDown) and str(error) != str(copy.problem):
                _log.warning("The outside edits of %s are not shared yet. %s", copy.root, error)
            copy.problem = error
            current_call().sleep(1)

    def _scan(self) -> list[str]:
        directories = []
        for copy in self._watched:
            survey = copy.survey()
            directories += survey.listing.directories
            if copy.differs_at(survey.paths):
                copy.is_edited = True
        return directories

    def _update(self, changed: set[str]) -> None:
        paths: dict[Copy, list[bytes]] = {}
        for file in map(Path, changed):
            if (copy := self._replica.folders.owner(file)) and (path := copy.files.path_of(file)):
                paths.setdefault(copy, []).append(path)
        for copy, own in paths.items():
            if copy.differs_at(own):
                copy.is_edited = True
