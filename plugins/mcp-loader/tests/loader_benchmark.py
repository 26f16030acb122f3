"""Time and peak memory of a sync, and the time of a search and a brief: python loader_benchmark.py [ITEMS]"""

import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from itertools import accumulate
from pathlib import Path

from loader_server import Tracker, running
from loader_support import Site

WORDS = [f"word{number}" for number in range(20_000)]
SHARES = list(accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))
# A child's peak starts from its parent's, so a small process stands between this one and the sync.
MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(f"{used.ru_utime + used.ru_stime:.1f} s of CPU, peak {used.ru_maxrss / 1024:.0f} MB")
"""


def item(number):
    text = random.Random(number).choices(WORDS, cum_weights=SHARES, k=130)
    body = f"{' '.join(text[6:])} in src/part{number % 50}/file{number % 2000}.py"
    fields = {
        "id": f"T-{number}",
        "title": " ".join(text[:6]),
        "body": body,
        "updatedAt": 1_600_000_000 + number,
    }
    return fields | {"status": "closed" if number % 7 else "open", "assignee": "kim"}


def page(arguments, total):
    start = int(arguments.get("cursor", total if "since" in arguments else 0))
    end = min(start + arguments["limit"], total)
    return {
        "items": [item(number) for number in range(start, end)],
        "nextCursor": end if end < total else None,
    }


def measure_sync(site, label, *options):
    command = [
        sys.executable,
        "-c",
        MEASURE,
        sys.executable,
        "-m",
        "kernel",
        "loader",
        "sync",
        site.file,
        *options,
    ]
    began = time.monotonic()
    usage = subprocess.check_output(command, env=os.environ | {"KERNEL_HOME": str(site.home)}, text=True)
    print(f"{label}: {time.monotonic() - began:.1f} s, {usage.strip()}", flush=True)


def measure_call(host, tool, **arguments):
    times = []
    for _ in range(30):
        began = time.monotonic()
        reply = host.call(tool, **arguments)
        times.append(time.monotonic() - began)
    assert reply.get("results") or reply.get("work"), reply
    print(f"{tool} {json.dumps(arguments):.60}: median {statistics.median(times) * 1000:.1f} ms", flush=True)


def main(total):
    with running(Tracker()) as tracker, tempfile.TemporaryDirectory() as scratch:
        site = Site(Path(scratch).resolve(), Path(scratch) / "home", tracker)
        site.configure(limit=500)
        tracker.answer = lambda arguments: page(arguments, total)
        measure_sync(site, "first sync")
        measure_sync(site, "full sync, nothing changed", "--full")
        measure_sync(site, "incremental sync")
        with site.host() as host:
            began = time.monotonic()
            while "unanswered" in host.call("search_all", query="word1"):
                pass
            print(f"first search, which builds the index: {time.monotonic() - began:.1f} s")
            measure_call(host, "search_all", query="word500 word900")
            measure_call(host, "project_brief", paths=[f"src/part{n}/file{n}.py" for n in range(20)])
            measure_call(host, "project_brief", topic="word50 word90")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 100_000)
