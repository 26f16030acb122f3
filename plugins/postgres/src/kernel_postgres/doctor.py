"""What `kernel doctor` says of a replica."""

import os
from collections.abc import Iterator

from kernel import Conflict, KernelError, NotConfigured
from kernel_postgres.local.copy import Copy
from kernel_postgres.local.files import CONFLICT
from kernel_postgres.replica import Replica
from kernel_postgres.shared import log

_MOST_NAMED = 20


def problems(replica: Replica) -> Iterator[KernelError]:
    try:
        replica.check()
        yield from (error for _, error in replica.follow())
        shared = replica.database.run(log.folders_with_files)
    except KernelError as error:
        yield error
        shared = []
    for name in sorted(set(shared) - replica.folders.copies.keys()):
        yield NotConfigured(
            f"The database has the folder {name}, which this replica does not serve.",
            suggestion="Serve a folder under that name, as with --kb NAME=DIR. An empty one is filled.",
        )
    for copy in replica.folders.copies.values():
        yield from _of_copy(copy)


def _of_copy(copy: Copy) -> Iterator[KernelError]:
    listing = copy.survey().listing
    directories = (copy.files.path_of(copy.root / each) or b"" for each in listing.directories)
    for path in sorted({*listing.files, *listing.left_out, *directories}):
        if found := CONFLICT.fullmatch(path):
            yield Conflict(
                f"{copy.root / os.fsdecode(found[1])} changed on two replicas at once. "
                f"The other version is {copy.root / os.fsdecode(path)}.",
                suggestion="Move what you need into the first, and delete the second, on any one replica.",
            )
    named = [f"{os.fsdecode(path)}: {reason}" for path, reason in sorted(listing.left_out.items())]
    if named:
        more = f"; and {len(named) - _MOST_NAMED:,} more" * (len(named) > _MOST_NAMED)
        yield KernelError(
            f"In {copy.root}, these reach no other replica: {'; '.join(named[:_MOST_NAMED])}{more}.",
            suggestion="Put a plain file in each one's place, or move it out of the folder.",
        )
