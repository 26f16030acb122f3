"""Where rate limits and revoked tokens are kept: on this machine, and in the store that a pack may add."""

import hashlib
import logging
import re
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager

from kernel.declare import TeamStore
from kernel.errors import KernelError, NotConfigured, as_refusal
from kernel.kit.files import storage_errors
from kernel.pipeline.calls import Project
from kernel.pipeline.host import Host
from kernel.transport.team.shared_numbers import SharedNumbers

COPY_SECONDS = 0.5
TOKEN_ID = re.compile(r"[0-9a-f]{16}")
_log = logging.getLogger(__name__)


class MachineStore:
    """The default. Calls are counted in the workers' shared memory, and a revoked token is an empty file."""

    def __init__(self, project: Project, numbers: SharedNumbers) -> None:
        self.folder = project.data_dir / "revoked-tokens"
        self._numbers = numbers

    def count_call(self, caller: str, calls_a_minute: int) -> float:
        """Each call puts off the time at which the caller's allowance is whole again, up to a minute ahead."""
        name = f"rate {hashlib.sha256(caller.encode(errors='backslashreplace')).hexdigest()}"
        with self._numbers as numbers:
            now = time.monotonic()
            owed = max(numbers[name] - now, 0) + 60 / calls_a_minute
            if owed > 60:
                return owed - 60
            numbers[name] = now + owed
        return 0

    def revoke(self, token_id: str) -> None:
        with storage_errors(self.folder):
            self.folder.mkdir(parents=True, exist_ok=True)
            (self.folder / token_id).touch()

    def revoked(self) -> list[str]:
        return [each.name for each in self.folder.glob("*") if TOKEN_ID.fullmatch(each.name)]

    def is_revoked(self, token_id: str) -> bool:
        try:
            (self.folder / token_id).stat()
        except FileNotFoundError:
            return False
        return True

    def close(self) -> None:
        pass


class _Replica:
    """A pack's store, with this machine's as its copy and its stand-in."""

    def __init__(self, shared: TeamStore, machine: MachineStore) -> None:
        self._shared, self._machine = shared, machine
        self.revoke, self.revoked = machine.revoke, machine.revoked
        self._closing, self._is_failing = threading.Event(), False
        self._copy()
        self._copier = threading.Thread(target=self._keep_copying, name="revoked tokens", daemon=True)
        self._copier.start()

    def count_call(self, caller: str, calls_a_minute: int) -> float:
        try:
            return self._shared.count_call(caller, calls_a_minute)
        except KernelError:
            return self._machine.count_call(caller, calls_a_minute)

    def close(self) -> None:
        self._closing.set()
        self._copier.join(1)
        self._shared.close()

    def _keep_copying(self) -> None:
        while not self._closing.wait(COPY_SECONDS):
            self._copy()

    def _copy(self) -> None:
        try:
            ours = set(self._machine.revoked())
            theirs = set(filter(TOKEN_ID.fullmatch, self._shared.revoked()))
            for token_id in theirs - ours:
                self._machine.revoke(token_id)
            for token_id in ours - theirs:
                self._shared.revoke(token_id)
        except Exception as error:  # noqa: BLE001 (a pack's code, and the copying must go on)
            if not self._is_failing:
                cause = as_refusal(error, "The team store")
                _log.warning("Tokens that are revoked elsewhere are unknown here for now. %s", cause)
            self._is_failing = True
        else:
            self._is_failing = False


def shared_store(host: Host) -> TeamStore | None:
    stores: dict[str, TeamStore] = host.lifecycle.ask_before_opening("kernel_team_store")
    if len(stores) > 1:
        raise NotConfigured(
            f"{' and '.join(stores)} each offer a team store.", suggestion="Configure only one of them."
        )
    return next(iter(stores.values()), None)


@contextmanager
def team_store(host: Host, machine: MachineStore) -> Iterator[TeamStore]:
    shared = shared_store(host)
    store: TeamStore = _Replica(shared, machine) if shared else machine
    with closing(store):
        yield store
