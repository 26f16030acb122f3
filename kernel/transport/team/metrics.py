"""Prometheus metrics, summed over the workers. A `kernel_call` wrapper counts, and a `Route` serves."""

import bisect
import itertools
import json
import time
from collections import defaultdict
from collections.abc import Generator, Iterator
from typing import Any

from starlette.requests import Request
from starlette.responses import PlainTextResponse

from kernel.declare import Route
from kernel.errors import ReadOnly
from kernel.hookspecs import hookimpl
from kernel.pipeline import compact
from kernel.pipeline.calls import Call
from kernel.pipeline.host import Host
from kernel.transport.team.calls import timed
from kernel.transport.team.shared_numbers import SharedNumbers
from kernel.transport.tokens import caller_of

_BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)
_UNEVEN_CALLS = 5
_KINDS = {
    "calls_total": ("counter", "Calls that have ended, by tool and by ok or their error code."),
    "call_seconds": ("histogram", "How long calls took, with their wait for a turn."),
    "calls_running": ("gauge", "Calls that are running or waiting for a turn."),
    "refused_tokens_total": ("counter", "Requests whose token was wrong, expired or revoked."),
    "workers": ("gauge", "The value of --workers."),
    "worker_deaths_total": ("counter", "Workers that ended and were replaced."),
    "start_time_seconds": ("gauge", "When the server started, in seconds since 1970."),
}


class Metrics:
    """Make it before the workers are forked."""

    def __init__(self, host: Host, numbers: SharedNumbers, workers: int) -> None:
        self.worker = 0
        self.route = Route("/metrics", self._serve)
        self._numbers, self._workers, self._started = numbers, workers, time.time()
        # Only names that are declared become labels. A caller could make up any number of others.
        self._names = {compact.find_tools.name, *compact.CALLERS, "GET /metrics"}
        for pack in host.registry.packs:
            self._names |= {each.name for each in (*pack.tools, *pack.prompts, *pack.resources)}
            self._names |= {f"{each.method} {each.path}" for each in pack.routes}

    @hookimpl(wrapper=True, tryfirst=True)
    def kernel_call(self, call: Call) -> Generator[None, Any, Any]:
        with self._numbers as numbers:
            numbers[f"running\t{self.worker}"] += 1
        return (yield from timed(call, self._count))

    def _count(self, call: Call, outcome: str, seconds: float) -> None:
        name = call.name[:100] if call.name in self._names else "unknown"
        with self._numbers as numbers:
            numbers[f"running\t{self.worker}"] -= 1
            numbers[f"calls\t{name}\t{outcome}"] += 1
            numbers[f"bucket\t{name}\t{bisect.bisect_left(_BUCKETS, seconds)}"] += 1
            numbers[f"seconds\t{name}"] += seconds

    def is_much_busier(self) -> bool:
        """Whether this worker has several calls more than another."""
        with self._numbers as numbers:
            running = [numbers[f"running\t{each}"] for each in range(self._workers)]
        return running[self.worker] > min(running) + _UNEVEN_CALLS

    def count_refused_token(self) -> None:
        with self._numbers as numbers:
            numbers["refused tokens"] += 1

    def count_death(self, worker: int) -> None:
        with self._numbers as numbers:
            numbers["deaths"] += 1
            numbers[f"running\t{worker}"] = 0

    def _serve(self, _: None, request: Request) -> PlainTextResponse:
        # The token's own tier counts, so that no server has to offer the admin tools for the sake of its metrics.
        caller = caller_of(request.scope)
        if caller and not caller.reaches("admin"):
            raise ReadOnly(
                f"/metrics needs an admin token, and this one has the {caller.tier} tier.",
                suggestion="Make one with `kernel token --sub prometheus --tier admin`.",
            )
        with self._numbers as numbers:
            counted = dict(numbers.items())
        lines = []
        for name, samples in self._samples(counted).items():
            lines += [f"# HELP kernel_{name} {_KINDS[name][1]}", f"# TYPE kernel_{name} {_KINDS[name][0]}"]
            lines += [f"kernel_{name}{sample}" for sample in samples]
        return PlainTextResponse("\n".join([*lines, ""]), media_type="text/plain; version=0.0.4")

    def _samples(self, counted: dict[str, float]) -> dict[str, list[str]]:
        rows: dict[str, list[tuple[list[str], float]]] = defaultdict(list)
        for name, value in sorted(counted.items()):
            kind, *labels = name.split("\t")
            rows[kind].append((labels, value))
        return {
            "calls_total": [_sample(value, tool=tool, outcome=end) for (tool, end), value in rows["calls"]],
            "call_seconds": [line for (tool,), _ in rows["seconds"] for line in _histogram(tool, counted)],
            "calls_running": [_sample(sum(value for _, value in rows["running"]))],
            "refused_tokens_total": [_sample(counted.get("refused tokens", 0))],
            "workers": [_sample(self._workers)],
            "worker_deaths_total": [_sample(counted.get("deaths", 0))],
            "start_time_seconds": [_sample(round(self._started))],
        }


def _histogram(tool: str, counted: dict[str, float]) -> Iterator[str]:
    bounds = [*map(str, _BUCKETS), "+Inf"]
    counts = list(itertools.accumulate(counted.get(f"bucket\t{tool}\t{n}", 0) for n in range(len(bounds))))
    for bound, count in zip(bounds, counts, strict=True):
        yield f"_bucket{_sample(count, tool=tool, le=bound)}"
    yield "_sum" + _sample(counted[f"seconds\t{tool}"], tool=tool)
    yield "_count" + _sample(counts[-1], tool=tool)


def _sample(value: float, **labels: str) -> str:
    pairs = ",".join(f"{name}={json.dumps(text, ensure_ascii=False)}" for name, text in labels.items())
    return f"{{{pairs}}} {value:.15g}" if pairs else f" {value:.15g}"
