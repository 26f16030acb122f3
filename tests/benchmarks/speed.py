"""Start-up, indexing, reads, writes and memory, beside the floor."""

import random
import subprocess
import time
from collections import defaultdict
from statistics import median, quantiles

import rival
from collection import generate
from driving import FLOOR, KERNEL, environment, print_table, seconds, started

STARTS = 7
BODY = "A decision, its reasons, and what was tried before it. " * 20
ROWS = {
    # A figure's name: its label, its unit, and the floor's figure that it is a multiple of.
    "start": ("Spawn to tools/list, all packs", "s", "start"),
    "restart": ("Restart to first search result", "s", "start"),
    "index": ("First index", "s", "start"),
    "shell": ("`kernel kb search` from a shell", "s", "start"),
    "search": ("kb_search, keyword", "ms", "echo"),
    "search95": ("kb_search, keyword, 95th percentile", "ms", "echo"),
    "get": ("kb_get", "ms", "echo"),
    "create": ("kb_create", "ms", "echo"),
    "update": ("kb_update", "ms", "echo"),
    "fresh": ("kb_search right after a write", "ms", "echo"),
    "paused": ("kb_get after a pause of 0.3 s", "ms", "paused"),
    "memory": ("Memory at rest, without the model", "MB", "memory"),
    "peak": ("Most memory during the first index", "MB", "memory"),
}


def run(scratch, options):
    for count in options.entries:
        collection = generate(scratch / f"speed-{count}" / "project", count)
        ours, floor = measure(collection, environment(scratch / f"speed-{count}" / "home"))
        rows = [
            [label, _shown(ours[name], unit), _shown(floor[base], unit), _ratio(ours[name], floor[base])]
            for name, (label, unit, base) in ROWS.items()
        ]
        print_table(f"{count:,} entries, medians", ["", "kernel", "Floor", "Ratio"], rows)
        for other, theirs in rival.measured(scratch, count, options):
            rows = [
                [
                    label,
                    _shown(ours[name], unit),
                    _shown(theirs[name], unit),
                    _ratio(theirs[name], ours[name]),
                ]
                for name, (label, unit, _) in ROWS.items()
                if name in theirs
            ]
            print_table(f"Beside {other}", [f"{count:,} entries", "kernel", other, "Multiple of ours"], rows)


def measure(collection, env):
    """Our figures and the floor's. The two take turns, so that other load on the machine falls on both."""
    ours, floor = defaultdict(list), defaultdict(list)
    server, query = [*KERNEL, "mcp"], collection.word
    with started(server, collection.root, env) as client:
        _search(client, query)
        ours["index"].append(client.age())
        ours["peak"].append(client.megabytes(peak=True))
        if (indexed := client.call("kb_stats")["total_entries"]) != len(collection.entries):
            raise AssertionError(f"Only {indexed} entries were indexed.")
    for _ in range(STARTS):
        with started(FLOOR, collection.root, env) as client:
            floor["start"].append(client.age())
        with started(server, collection.root, env) as client:
            ours["start"].append(client.age())
            _search(client, query)
            ours["restart"].append(client.age())
        shell = [*KERNEL, "kb", "search", "--mode", "keyword", query]
        ours["shell"].append(
            seconds(subprocess.run, shell, cwd=collection.root, env=env, check=True, capture_output=True)
        )
    with started(server, collection.root, env) as client, started(FLOOR, collection.root, env) as bare:
        _calls(collection, client, bare, ours, floor)
        time.sleep(3)
        ours["memory"].append(client.megabytes())
        floor["memory"].append(bare.megabytes())
    ours["search95"].append(quantiles(ours["search"], n=20)[-1])
    return (
        {name: None if None in all_ else median(all_) for name, all_ in side.items()}
        for side in (ours, floor)
    )


def _search(client, query):
    if not client.call("kb_search", query=query, mode="keyword")["results"]:
        raise AssertionError(f"Nothing was found for {query!r}.")


def _calls(collection, client, bare, ours, floor):
    chance = random.Random(0)

    def timed(name, tool, calls):
        for number, arguments in enumerate(calls):
            ours[name].append(seconds(client.text, tool, **arguments))
            if number % 20 == 0:
                floor["echo"] += [seconds(bare.text, "echo", text="hello") for _ in range(20)]

    def some(count, **more):
        return [
            {"kb_name": kb, "entry_id": each, **more}
            for kb, each in chance.choices(collection.entries, k=count)
        ]

    _search(client, collection.word)
    timed("search", "kb_search", [{"query": query, "mode": "keyword"} for query in collection.queries])
    timed("get", "kb_get", some(300))
    new = {"kb_name": collection.entries[0][0], "entry_type": "note", "body": BODY, "tags": ["benchmark"]}
    timed("create", "kb_create", [new | {"title": f"New note {number}"} for number in range(100)])
    timed("update", "kb_update", [each | {"summary": f"Changed {n}"} for n, each in enumerate(some(100))])
    for number in range(20):
        client.text("kb_create", **new, title=f"Fresh{number}")
        ours["fresh"].append(seconds(_search, client, f"fresh{number}"))
    for arguments in some(20):
        time.sleep(0.15)
        floor["paused"].append(seconds(bare.text, "echo", text="hello"))
        time.sleep(0.15)
        ours["paused"].append(seconds(client.text, "kb_get", **arguments))


def _shown(value, unit):
    if value is None or isinstance(value, str):
        return value or ""
    value *= 1000 if unit == "ms" else 1
    return f"{value:.{0 if value >= 100 or unit == 'MB' else 1 if value >= 10 else 2}f} {unit}"


def _ratio(value, base):
    return f"{value / base:.2f}" if isinstance(value, float) and base else ""
