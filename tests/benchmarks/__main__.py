"""Measure real servers and print the tables of docs/reference/benchmarks.md: python tests/benchmarks [SUITE]..."""

import argparse
import importlib
import os
import platform
import tempfile
from pathlib import Path

from collection import ENTRIES

SUITES = [
    "speed",
    "growth",
    "fields",
    "shapes",
    "quality",
    "brief",
    "team",
    "replicas",
    "pages",
    "replay",
    "indexing",
    "compare_definitions",
]
"""Each is a module here, with `run(scratch, options)`."""


def main():
    parser = argparse.ArgumentParser(prog="python tests/benchmarks", description=__doc__)
    add = parser.add_argument
    add("suites", nargs="*", metavar="SUITE", help=f"Of {', '.join(SUITES)}. Default: all.")
    add("--entries", type=int, nargs="+", default=[ENTRIES, 10 * ENTRIES], help="The collections' sizes.")
    add("--pyrite", type=Path, metavar="PROGRAM", help="Measure this Pyrite too, on a copy.")
    add("--basic-memory", type=Path, metavar="PROGRAM", help="Measure this basic-memory too, on a copy.")
    add(
        "--rival-timeout",
        type=int,
        default=1200,
        metavar="SECONDS",
        help="How long either may take to index.",
    )
    data = Path(__file__).resolve().parents[3] / "shared" / "data"
    add("--data", type=Path, default=data, metavar="DIR", help="The folder that holds cranfield/ and kbs/.")
    add(
        "--clones", type=Path, metavar="DIR", help="A folder of git clones, each under its repository's name."
    )
    add("--codegraph", type=Path, metavar="PROGRAM", help="Measure this codegraph too, on a copy.")
    add(
        "--release",
        type=Path,
        metavar="PROGRAM",
        help="In the suites speed and team, measure this installed kernel too.",
    )
    options = parser.parse_args()
    options.release = options.release and options.release.absolute()
    if unknown := set(options.suites) - set(SUITES):
        parser.error(f"there is no suite {unknown.pop()!r}")
    options.data = options.data.absolute()
    options.pyrite = options.pyrite and options.pyrite.absolute()
    options.basic_memory = options.basic_memory and options.basic_memory.absolute()
    options.clones = options.clones and options.clones.absolute()
    options.codegraph = options.codegraph and options.codegraph.absolute()
    print(
        f"Python {platform.python_version()}, {platform.system()} {platform.machine()}, {os.cpu_count()} cores"
    )
    with tempfile.TemporaryDirectory(prefix="kernel-benchmark-") as scratch:
        for suite in options.suites or SUITES:
            importlib.import_module(suite).run(Path(scratch), options)


if __name__ == "__main__":
    main()
