"""Replicas that keep their folders the same through PostgreSQL. Without `--database`, nothing more is imported."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import TYPE_CHECKING

from kernel import Context, KernelError, TeamStore, hookimpl

if TYPE_CHECKING:
    from kernel_postgres.replica import Replica


@hookimpl
def kernel_open(context: Context) -> Iterator[Replica | None]:
    if not context.database:
        yield None
        return
    from kernel_postgres.background import start_background_work
    from kernel_postgres.replica import Replica

    with closing(Replica(context, context.database)) as replica:
        if not context.is_hurried:
            start_background_work(context, replica)
        yield replica


@hookimpl
def kernel_storage(state: Replica | None) -> Replica | None:
    return state


@hookimpl
def kernel_team_store(context: Context) -> TeamStore | None:
    if not context.database:
        return None
    from kernel_postgres.shared.team import SharedTeamStore

    return SharedTeamStore(context.database)


@hookimpl
def kernel_doctor(state: Replica | None) -> Iterable[KernelError]:
    if not state:
        return ()
    from kernel_postgres.doctor import problems

    return list(problems(state))
