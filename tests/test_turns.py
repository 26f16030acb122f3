"""The order in which a team server runs the calls that wait."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from types import SimpleNamespace

import pytest

from kernel.transport.team import turns
from kernel_support import wait_for


class Office:
    """Each call runs until it is ended. Its name begins with its tier."""

    def __init__(self, pool):
        self._pool, self._turns, self._ends = pool, turns.Turns(), {}
        self.started = []

    def call(self, name):
        self._ends[name] = threading.Event()
        self._pool.submit(self._run, name)
        line = self._turns._reads if name.startswith("read") else self._turns._writes
        wait_for(lambda: name in self.started or line.first_arrived < float("inf"))

    def end(self, *names):
        for name in names or self._ends:
            self._ends[name].set()

    def _run(self, name):
        wrapper = self._turns.kernel_call(SimpleNamespace(id=name, tier=name.split()[0]))
        next(wrapper)
        self.started.append(name)
        self._ends[name].wait()
        with suppress(StopIteration):
            next(wrapper)


@pytest.fixture
def office(monkeypatch):
    monkeypatch.setattr(turns, "_TURN_SECONDS", 600)
    monkeypatch.setattr(turns, "_IDLE_SHARE", 0)
    with ThreadPoolExecutor(8) as pool:
        yield (office := Office(pool))
        office.end()


@pytest.mark.parametrize(
    ("arrivals", "order"),
    [
        (["read 1", "write 1", "read 2"], ["read 1", "write 1", "read 2"]),
        (["read 1", "read 2", "write 1"], ["read 1", "read 2", "write 1"]),
        (["write 1", "write 2", "read 1"], ["write 1", "read 1", "write 2"]),
    ],
)
def test_calls_run_alone_and_in_order_but_a_read_passes_a_second_write(office, arrivals, order):
    for name in arrivals:
        office.call(name)
    for count, name in enumerate(order, 1):
        wait_for(lambda count=count: len(office.started) >= count)
        assert office.started == order[:count]
        office.end(name)


def test_calls_that_only_wait_let_others_start_up_to_two_of_a_line(office, monkeypatch):
    monkeypatch.setattr(turns, "_IDLE_SHARE", 1000)
    for name in ("write 1", "write 2", "write 3", "read 1"):
        office.call(name)
        wait_for(lambda name=name: name in office.started or name == "write 3")
    assert office.started == ["write 1", "write 2", "read 1"]
    office.end("write 1")
    wait_for(lambda: "write 3" in office.started)
