"""Bring other replicas' writes into this machine's copy. Where both sides changed a file, both versions are kept."""

import logging
from collections.abc import Mapping, Sequence

from sqlalchemy import Connection

from kernel import current_call
from kernel.kit.storage import Change, write_copy
from kernel_postgres.local.copy import Copy
from kernel_postgres.local.files import conflict_name
from kernel_postgres.local.known import KnownFile
from kernel_postgres.model import Head, SharedFile, in_batches, version_of
from kernel_postgres.shared import log

_log = logging.getLogger("kernel.postgres")


def pull(connection: Connection, copy: Copy, head: Head) -> None:
    """The caller holds the copy's lock, and either the folder's lock in the database or a snapshot taken since."""
    if copy.is_emptied():
        _log.warning("%s has lost its files, and is filled again from the database.", copy.root)
        copy.known.forget()
    if (ours := copy.known.head()) != head:
        since = _common_position(connection, copy, ours, head)
        if since is None:
            copy.known.forget()
        files = log.changed_since(connection, copy.name, since or 0)
        known = copy.known.files([each.path for each in files] if since else None)
        if not since:  # their deletion is compacted away
            files += [SharedFile(path, None) for path in known.keys() - {each.path for each in files}]
        if since is None:
            copy.known.note(known := _stubs(connection, copy, files))
        news = [
            each for each in files if each.path not in known or known[each.path][:2] != (each.version, None)
        ]
        with copy.copying([each.path for each in news]):
            _apply(connection, copy, news, known)
        copy.known.note({}, head)
    copy.head = head


def pull_latest(connection: Connection, copy: Copy) -> None:
    """The same with only the copy's lock, so that no other replica waits."""
    connection.exec_driver_sql("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
    if head := log.heads(connection).get(copy.name):
        pull(connection, copy, head)


def _common_position(connection: Connection, copy: Copy, ours: Head | None, head: Head) -> int | None:
    """Where to go on from. 0 compares every file, and None also distrusts what is known of them."""
    if ours is None or ours.position == 0:
        return None
    if ours.id == head.id:
        floor, mark = log.floor_and_mark(connection, copy.name, ours.position)
        if mark == ours.mark:
            return ours.position
        if ours.position < floor:
            return 0
    _log.warning(
        "The database lacks writes that %s has, so the folder joins it anew and keeps them.", copy.root
    )
    return None


def _stubs(connection: Connection, copy: Copy, files: Sequence[SharedFile]) -> dict[bytes, KnownFile]:
    """A lone kb.yaml that only gives the name is in no conflict with the whole one, whichever side has it."""
    ours_is_bare = copy.files.count_if_bare() == 1
    theirs_is_bare = len(files) == 1 and not files[0].earlier
    if not (ours_is_bare or theirs_is_bare):
        return {}
    path = next(iter(copy.files.list().files), b"") if ours_is_bare else files[0].path
    theirs = log.contents(connection, copy.name, [path]).get(path)
    if theirs is None or (ours := copy.files.read(path)) is None:
        return {}
    if ours_is_bare and _lines(ours) <= _lines(theirs):
        return {path: KnownFile(version_of(ours))}
    if theirs_is_bare and _lines(theirs) <= _lines(ours):
        return {path: KnownFile(version_of(theirs))}
    return {}


def _lines(data: bytes) -> set[bytes]:
    return {line.rstrip() for line in data.removeprefix(b"\xef\xbb\xbf").splitlines()} - {b""}


def _apply(
    connection: Connection, copy: Copy, news: Sequence[SharedFile], known: Mapping[bytes, KnownFile]
) -> None:
    done = 0
    # Deletions come first, since a file may have given its name to a folder.
    for group in ([each for each in news if not each.version], [each for each in news if each.version]):
        for batch in in_batches(group, lambda file: file.size):
            contents = log.contents(connection, copy.name, [each.path for each in batch if each.version])
            changes, coming = [], {}
            for file in batch:
                if file.version and (aside := copy.files.make_way(file.path)):
                    _warn_of_conflict(copy, aside)
                ours, before = copy.files.read(file.path), known.get(file.path, KnownFile())
                changes += _merge(copy, file, contents.get(file.path), ours, before)
                # Our own edit must not pass for a shared version if its copy is never written.
                is_shared = version_of(ours) in before[:2]
                coming[file.path] = KnownFile(version_of(ours) if is_shared else before.version, file.version)
            copy.known.note(coming)
            write_copy(changes)
            copy.known.note({each.path: copy.in_place(each.path, each.version) for each in batch})
            if (done := done + len(batch)) < len(news):
                current_call().progress(done, len(news), "Copying from the database")


def _merge(
    copy: Copy, file: SharedFile, theirs: bytes | None, ours: bytes | None, known: KnownFile
) -> list[Change]:
    place, version = copy.files.place(file.path), version_of(ours)
    if version == file.version:
        return []
    replacement = Change(
        copy.root, place, ours, theirs, None if ours is None else place.stat().st_mode & 0o7777
    )
    if version is None:
        if known.version:
            _log.warning("%s was deleted here and changed on another replica, so it is back.", place)
        return [replacement]
    if version in (known.version, known.coming, *file.versions_since(known.version)):
        return [replacement]
    aside = conflict_name(place, version.hex())
    _warn_of_conflict(copy, aside)
    kept = [] if aside.exists() and aside.read_bytes() == ours else [Change(copy.root, aside, None, ours)]
    return [*kept, replacement]


def _warn_of_conflict(copy: Copy, aside: object) -> None:
    _log.warning("A file changed both here and on another replica. This one's version is kept as %s.", aside)
    copy.is_edited = True
