"""Time the reads of a real server on a generated vault: `python berbotu_benchmark.py`."""

import statistics
import tempfile
import time
from pathlib import Path

from kernel.testing import serve

CALLS = [("list_demos", {}), ("list_demos", {"stage": "Listening"}), ("search_all", {"query": "artist 77"})]


def milliseconds(server, tool, arguments):
    began = time.perf_counter()
    server.call(tool, **arguments)
    return (time.perf_counter() - began) * 1000


def measure(folder, count):
    (folder / "demos").mkdir()
    for n in range(count):
        head = f"artist: Artist {n}\ntitle: Track {n}\nstage: Listening\nreceived: 2025-03-{n % 28 + 1}"
        file = folder / f"demos/{n}.md"
        file.write_text(f"---\n{head}\n---\n{'Warm bass and a long intro. ' * 10}\n")
    with serve(
        "--packs", "berbotu-vault,builtin", "--vault", folder, cwd=folder, home=folder / ".home"
    ) as server:
        print(f"{count} demos, first list: {milliseconds(server, *CALLS[0]):.0f} ms")
        for call in CALLS:
            print(f"  {call}: {statistics.median(milliseconds(server, *call) for _ in range(15)):.0f} ms")


if __name__ == "__main__":
    for count in (200, 5000):
        with tempfile.TemporaryDirectory() as scratch:
            measure(Path(scratch), count)
