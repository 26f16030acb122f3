"""The share of each file's lines that tests ran, from an lcov or Istanbul report."""

import re
from collections.abc import Iterator, Set

from kernel_notes.source.languages.manifests import load, table
from kernel_notes.source.tree import Tree

MAX_BYTES = 64 * 1024 * 1024


def read_coverage(tree: Tree, files: Set[str]) -> dict[str, float]:
    shares = {}
    for name, covered, total in list(_lcov(tree)) or _summary(tree):
        # Reports hold the paths of the machine that ran the tests.
        parts = name.replace("\\", "/").split("/")
        path = next((each for n in range(len(parts)) if (each := "/".join(parts[n:])) in files), None)
        if path and 0 <= covered <= total > 0:
            shares[path] = round(covered / total, 4)
    return shares


def _lcov(tree: Tree) -> Iterator[tuple[str, int, int]]:
    for record in (tree.text("coverage/lcov.info", MAX_BYTES) or "").split("end_of_record"):
        fields = dict(re.findall(r"^(SF|LF|LH):(.*)", record, re.MULTILINE))
        counts = [fields.get(key, "").strip()[:12] for key in ("LH", "LF")]
        if "SF" in fields and all(count.isdecimal() for count in counts):
            yield fields["SF"].strip(), int(counts[0]), int(counts[1])
        elif "SF" in fields:
            hits = re.findall(r"^DA:\d+,(\d+)", record, re.MULTILINE)
            yield fields["SF"].strip(), sum(hit != "0" for hit in hits), len(hits)


def _summary(tree: Tree) -> Iterator[tuple[str, float, float]]:
    for name, totals in load(tree, "coverage/coverage-summary.json").items():
        if isinstance(percent := table(table(totals).get("lines")).get("pct"), int | float):
            yield name, percent, 100
