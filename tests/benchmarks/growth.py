"""The same calls to a small and a large collection. The two servers take turns, so load falls on both alike."""

import random
from collections import defaultdict
from contextlib import ExitStack
from statistics import median

from collection import generate
from driving import KERNEL, environment, print_table, seconds, started
from rival import BODY, wait_until_idle
from speed import TURN


def run(scratch, options):
    counts, sides = (min(options.entries), max(options.entries)), []
    with ExitStack() as stack:
        for number, count in enumerate(counts):
            place = scratch / f"growth-{number}"
            collection = generate(place / "project", count)
            client = stack.enter_context(
                started([*KERNEL, "mcp"], collection.root, environment(place / "home"))
            )
            client.call("kb_search", query=collection.word, mode="keyword")
            wait_until_idle(client, 600)
            sides.append((client, calls_to(collection)))
        rows = [
            [f"`{tool}`", f"{small * 1000:.2f} ms", f"{large * 1000:.2f} ms", f"{large / small:.2f}"]
            for tool, (small, large) in measure(sides).items()
        ]
    print_table("Medians, in turns", ["", *(f"{count:,} entries" for count in counts), "Multiple"], rows)


def calls_to(collection):
    chosen = random.Random(0).choices(collection.entries, k=300)
    entries = [{"kb_name": kb, "entry_id": each} for kb, each in chosen]
    new = {"kb_name": chosen[0][0], "entry_type": "note", "body": BODY}
    return {
        "kb_search": [{"query": query, "mode": "keyword"} for query in collection.queries],
        "kb_get": entries,
        "kb_create": [new | {"title": f"New note {number}"} for number in range(100)],
        "kb_update": [each | {"summary": f"Changed {number}"} for number, each in enumerate(entries[:100])],
    }


def measure(sides):
    """By tool, the median time of each side. A side is a client and its calls."""
    times = defaultdict(lambda: [[] for _ in sides])
    for tool, first in sides[0][1].items():
        for start in range(0, len(first), TURN):
            for taken, (client, calls) in zip(times[tool], sides, strict=True):
                taken += [seconds(client.text, tool, **each) for each in calls[tool][start : start + TURN]]
    return {tool: [*map(median, each)] for tool, each in times.items()}
