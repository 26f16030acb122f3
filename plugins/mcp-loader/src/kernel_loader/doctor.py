"""What `kernel doctor` can tell about the sources without calling their servers."""

import os
from collections.abc import Iterator

from kernel import KernelError, NotConfigured, Unreadable
from kernel_loader.mirrors import Mirrors
from kernel_loader.sources.catalog import Source
from kernel_loader.sources.endpoint import resolve
from kernel_loader.sync.report import MAX_LISTED
from kernel_loader.sync.state import MARK_FILE, SyncState, stored_state


def problems(mirrors: Mirrors) -> Iterator[KernelError]:
    catalog = mirrors.catalog()
    yield from catalog.problems
    yield from (NotConfigured(warning, suggestion="Correct that file.") for warning in catalog.warnings)
    for source in catalog.sources.values():
        for warning in source.warnings:
            yield NotConfigured(f"The source {source.id}: {warning}", suggestion=f"Correct {source.file}.")
        for check in (_folder(mirrors, source), _sync_state(source)):
            try:
                yield from check
            except KernelError as error:
                yield error


def _folder(mirrors: Mirrors, source: Source) -> Iterator[KernelError]:
    nearest = next(place for place in (source.folder, *source.folder.parents) if os.path.lexists(place))
    if not (os.path.isdir(nearest) and os.access(nearest, os.W_OK)):  # noqa: PTH112
        yield NotConfigured(
            f"The source {source.id} cannot be mirrored, as {nearest} is not a writable folder.",
            suggestion=f"Make it one, or change path in {source.file}.",
        )
    elif nearest == source.folder:
        unreadable = mirrors.index(source).unreadable()
        fix = f"Fix it, or delete it and run `kernel loader sync --source {source.id} --full`."
        for name in list(unreadable)[:MAX_LISTED]:
            yield Unreadable(f"{source.folder / name}: {unreadable[name]}", suggestion=fix)
        if len(unreadable) > MAX_LISTED:
            more = len(unreadable) - MAX_LISTED
            yield Unreadable(f"{more:,} more files in {source.folder} cannot be read.", suggestion=fix)


def _sync_state(source: Source) -> Iterator[KernelError]:
    state = SyncState(source, resolve(source))
    fix = f"Run `kernel loader sync --source {source.id}`."
    if state.exposes_a_secret:
        message = f"{source.folder / MARK_FILE} holds a credential in its url."
        yield KernelError(message, suggestion=f"{fix} If the file was ever committed, rotate the credential.")
    if state.reset_reason:
        yield KernelError(f"The mirror {source.id} is out of date, as {state.reset_reason}.", suggestion=fix)
    elif state.doubt:
        yield KernelError(f"The mirror {source.id} may lack items. {state.doubt}", suggestion=fix)
    elif stored_state(source.folder).get("unfinished"):
        yield KernelError(f"The last sync of {source.id} stopped before the last page.", suggestion=fix)
