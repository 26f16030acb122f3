"""Take in what was done to a folder outside the server, as by an editor or `git pull`. Seeding is the first case."""

import logging
from collections.abc import Collection, Iterator

from kernel import Unreadable, current_call
from kernel.kit.storage import Change, tidy_copy, write_copy
from kernel_postgres.folders import outside_record
from kernel_postgres.local.copy import Copy, Survey
from kernel_postgres.local.known import KnownFile
from kernel_postgres.model import FileChange, in_batches, version_of
from kernel_postgres.shared import log
from kernel_postgres.writing import Write

_QUIET_SECONDS = 0.2
_QUIET_SECONDS_AFTER_A_DELETION = 1.0
_MOST_LOOKS = 10
_RESTORED_AT_ONCE = 50
_log = logging.getLogger("kernel.postgres")


def wait_until_quiet(copy: Copy) -> set[bytes]:
    """Let `git pull` or `rm -r` finish, so that half of one is not taken in. Returns the files that stay missing."""
    last = copy.survey()
    for _ in range(_MOST_LOOKS):
        current_call().sleep(_QUIET_SECONDS_AFTER_A_DELETION if last.missing else _QUIET_SECONDS)
        before, last = last, copy.survey()
        if (before.edited, before.missing) == (last.edited, last.missing):
            return last.missing
    return set()


def distrust_if_replaced(copy: Copy) -> None:
    if copy.known.head() and copy.survey().is_replaced:
        _log.warning(
            "%s has been replaced as a whole, so its differences are not taken for edits.", copy.root
        )
        copy.known.forget()


def take_in(write: Write, copy: Copy, deletions: Collection[bytes] | None) -> None:
    """Commit the folder's outside edits as one write. Files count as deleted only if all are among `deletions`."""
    write.lock([copy])
    copy.is_edited = False
    write.catch_up()
    survey = copy.survey()
    if survey.is_replaced:  # just now
        copy.is_edited = True
        return
    tidy_copy(copy.root, survey.listing.directories)
    if survey.is_mostly_gone:
        _restore(write, copy, survey.missing)
        survey.missing = set()
    elif deletions is not None and not survey.missing <= set(deletions):
        copy.is_edited, survey.missing = True, set()
    _commit(write, copy, survey)


def _commit(write: Write, copy: Copy, survey: Survey) -> None:
    # The seed gets no record, since undoing it would delete everything.
    record = outside_record() if write.head(copy).position else None
    taken: dict[bytes, KnownFile] = {}
    for batch in in_batches(_read(copy, survey), lambda change: change.size):
        if record:
            stored = log.contents(write.connection, copy.name, [each.path for each in batch])
            batch[:] = [each._replace(before=stored.get(each.path)) for each in batch]
        write.append(copy, batch, record)
        taken |= {e.path: KnownFile(version_of(e.after), None, survey.edited.get(e.path, 0)) for e in batch}
        current_call().progress(len(taken), len(survey.paths), "Copying to the database")
    write.finish()
    copy.known.note(taken, write.head(copy))
    copy.head = write.head(copy)
    if taken:
        _log.info("Took in %s of %s.", "1 file" if len(taken) == 1 else f"{len(taken):,} files", copy.root)


def _read(copy: Copy, survey: Survey) -> Iterator[FileChange]:
    for path in sorted(survey.edited):
        try:
            if (data := copy.files.read(path)) is not None:
                yield FileChange(copy.name, path, None, data)
        except Unreadable:  # doctor names it
            continue
    yield from (FileChange(copy.name, path, None, None) for path in sorted(survey.missing))


def _restore(write: Write, copy: Copy, missing: Collection[bytes]) -> None:
    _log.warning(
        "%s has lost most of its files (%d), which are restored from the database.", copy.root, len(missing)
    )
    paths = sorted(missing)
    for start in range(0, len(paths), _RESTORED_AT_ONCE):
        stored = log.contents(write.connection, copy.name, paths[start : start + _RESTORED_AT_ONCE])
        for path in stored:
            copy.files.make_way(path)
        write_copy([Change(copy.root, copy.files.place(path), None, data) for path, data in stored.items()])
        copy.known.note({path: copy.in_place(path, version_of(data)) for path, data in stored.items()})
