"""The host's link to the pack that shares its folders with other replicas. It exists only with `--database`."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any

from kernel.errors import KernelError, NotConfigured, NotFound
from kernel.packs.discovery import Packs
from kernel.packs.lifecycle import Lifecycle
from kernel.pipeline.calls import Call

HOOK = "kernel_storage"


def storage_pack(packs: Packs) -> str:
    """Without one, the server would take writes that no other replica sees. So it does not start."""
    names = [pack.name for pack in packs.loaded() if packs.implementation(pack, HOOK)]
    if len(names) > 1:
        raise NotConfigured(f"{' and '.join(names)} each offer storage.", suggestion="Uninstall all but one.")
    if not names:
        broken = "".join(
            f" The pack {p.name} is broken: {p.failure}." for p in packs.all.values() if p.failure
        )
        raise NotConfigured(
            f"A database is set, and no working pack stores folders in one.{broken}",
            suggestion="Install such a pack, or leave out --database and KERNEL_DATABASE_URL.",
        )
    return names[0]


class StorageLink:
    def __init__(self, lifecycle: Lifecycle) -> None:
        self._lifecycle = lifecycle
        self._storage: Any = None
        self._committed: set[str] = set()
        """The running calls that have committed something to the storage, or may have."""
        self.is_balanced = False
        """Whether one client's calls may go to any replica, as they do over HTTP."""

    def get(self) -> Any:
        """The pack's `kit.storage.Storage`. The running call waits for the pack to open."""
        if self._storage is None:
            (answer,) = self._lifecycle.ask(HOOK, {}, None)
            if answer.error:
                raise answer.error
            if answer.value is None:
                raise NotConfigured(f"The pack {answer.pack} offers no storage for this database.")
            self._storage = answer.value
        return self._storage

    def after_catching_up(self, work: Callable[..., Any], call: Call, **arguments: Any) -> Any:
        """Run `work`. What a replica that is behind cannot find is retryable, and no failure after a commit is."""
        storage = self.get()
        earlier = len(call._warnings)
        storage.catch_up()
        why_behind = call._warnings[earlier:]
        try:
            return work(call, **arguments)
        except KernelError as error:
            if why_behind and isinstance(error, NotFound):  # another replica may have it
                error.retryable, error.details["warnings"] = True, why_behind
            if not (error.retryable and call.id in self._committed):
                raise
            raise KernelError(
                f"This call failed after it had sent a change to the database. {error.message}",
                suggestion="Read what you changed or call history, before you repeat it.",
            ) from None
        finally:
            self._committed.discard(call.id)

    @contextmanager
    def committing(self, call: Call, commit: AbstractContextManager[None]) -> Iterator[None]:
        """Enter the storage's `commit`. Only a retryable refusal means for sure that it saved nothing."""
        with ExitStack() as stack:
            try:
                stack.enter_context(commit)
            except BaseException as error:
                if not (isinstance(error, KernelError) and error.retryable):
                    self._committed.add(call.id)
                raise
            self._committed.add(call.id)
            yield

    def problem(self) -> KernelError | None:
        """Why writes are refused just now, if they are."""
        problem: KernelError | None = self._storage.problem() if self._storage else None
        return problem
