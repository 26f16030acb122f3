"""Start-up, indexing, reads, writes and memory, beside the floor."""

import random
import shutil
import subprocess
import time
from collections import defaultdict
from statistics import median, quantiles

import psutil
import rival
from collection import generate
from driving import FLOOR, KERNEL, environment, print_table, seconds, started
from rival import BODY

STARTS, PAUSES, TURN = 7, 7, 10
LINKS, IDLE_SECONDS, LIGHT_ROUNDS = 40, 10, 3
ROWS = {
    # A figure's name: its label, its unit, and the floor's figure that it is a multiple of.
    "start": ("Spawn to tools/list, all packs", "s", "start"),
    "restart": ("Restart to first search result", "s", "start"),
    "index": ("First index", "s", "start"),
    "second": ("First index of a second worktree", "s", "start"),
    "shell": ("`kernel kb search` from a shell", "s", "start"),
    "search": ("kb_search, keyword", "ms", "search"),
    "search95": ("kb_search, keyword, 95th percentile", "ms", "search"),
    "get": ("kb_get", "ms", "get"),
    "create": ("kb_create", "ms", "create"),
    "update": ("kb_update", "ms", "update"),
    "links": ("kb_update, with 40 links in the frontmatter", "ms", "links"),
    "fresh": ("kb_search right after a write", "ms", "fresh"),
    "paused": ("kb_get after a pause of 0.3 s", "ms", "paused"),
    "search_beside": ("kb_search after a pause of 2 s, beside two other worktrees", "ms", "paused"),
    "get_beside": ("kb_get, the same", "ms", "paused"),
    "memory": ("Memory at rest, after searches and reads", "MB", "memory"),
    "written": ("Memory at rest, after writes too", "MB", "memory"),
    "peak": ("Most memory during the first index", "MB", "memory"),
    "light": ("Share of a core, at a call every 3 s", "%", "light"),
    "idle": ("Share of a core, idle", "%", "idle"),
}


def run(scratch, options):
    for count in options.entries:
        ours = _against_floor(scratch / f"speed-{count}", count, "kernel", KERNEL)
        if options.release:
            _against_floor(scratch / f"release-{count}", count, "The release", [options.release])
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


def _against_floor(place, count, title, kernel):
    ours, floor = measure(generate(place / "project", count), environment(place / "home"), kernel)
    shutil.rmtree(place)
    rows = [
        [label, _shown(ours[name], unit), _shown(floor.get(base), unit), _ratio(ours[name], floor.get(base))]
        for name, (label, unit, base) in ROWS.items()
    ]
    print_table(f"{count:,} entries, medians", ["", title, "Floor", "Ratio"], rows)
    return ours


def measure(collection, env, kernel=KERNEL):
    """Our figures and the floor's. The two take turns, so that other load on the machine falls on both."""
    ours, floor = defaultdict(list), defaultdict(list)
    server, query = [*kernel, "mcp"], collection.word
    with started(server, collection.root, env) as client:
        _search(client, query)
        ours["index"].append(client.age())
        ours["peak"].append(client.megabytes(peak=True))
        if (indexed := client.call("kb_stats")["total_entries"]) != len(collection.entries):
            raise AssertionError(f"Only {indexed} entries were indexed.")
    # As in a checkout, the files get new times.
    second = shutil.copytree(collection.root, collection.root.with_name("second"), copy_function=shutil.copy)
    with started(server, second, env) as client:
        _search(client, query)
        ours["second"].append(client.age())
    for _ in range(STARTS):
        with started(FLOOR, collection.root, env) as client:
            floor["start"].append(client.age())
        with started(server, collection.root, env) as client:
            ours["start"].append(client.age())
            _search(client, query)
            ours["restart"].append(client.age())
        shell = [*kernel, "kb", "search", "--mode", "keyword", query]
        ours["shell"].append(
            seconds(subprocess.run, shell, cwd=collection.root, env=env, check=True, capture_output=True)
        )
    with started(server, collection.root, env) as client, started(FLOOR, collection.root, env) as bare:
        _calls(collection, client, bare, ours, floor)
        ours["written"].append(client.megabytes())
        floor["memory"].append(bare.megabytes())
    _beside_worktrees(collection, second, server, env, ours)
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

    def note(name, taken):
        """Each row has its own floor, since the machine's speed changes within seconds."""
        ours[name].append(taken)
        if len(ours[name]) % TURN == 0:
            floor[name] += [seconds(bare.text, "echo", text="hello") for _ in range(TURN)]

    def timed(name, tool, calls):
        for arguments in calls:
            note(name, seconds(client.text, tool, **arguments))

    def some(count, **more):
        return [
            {"kb_name": kb, "entry_id": each, **more}
            for kb, each in chance.choices(collection.entries, k=count)
        ]

    _search(client, collection.word)
    timed("search", "kb_search", [{"query": query, "mode": "keyword"} for query in collection.queries])
    timed("get", "kb_get", some(300))
    ours["idle"].append(_share_of_a_core(client, lambda: time.sleep(IDLE_SECONDS)))
    ours["memory"].append(client.megabytes())
    new = {"kb_name": collection.entries[0][0], "entry_type": "note", "body": BODY, "tags": ["benchmark"]}
    timed("create", "kb_create", [new | {"title": f"New note {number}"} for number in range(100)])
    timed("update", "kb_update", [each | {"summary": f"Changed {n}"} for n, each in enumerate(some(100))])
    hubs = []
    for number in range(30):
        links = [
            {"target": each["entry_id"], "relation": "related_to", "note": BODY[:50]} for each in some(LINKS)
        ]
        hubs.append(client.call("kb_create", **new, title=f"Hub {number}", links=links)["entry_id"])
    timed(
        "links",
        "kb_update",
        [{"kb_name": new["kb_name"], "entry_id": each, "summary": "New"} for each in hubs],
    )
    for number in range(20):
        client.text("kb_create", **new, title=f"Fresh{number}")
        note("fresh", seconds(_search, client, f"fresh{number}"))
    for arguments in some(20):
        time.sleep(0.15)
        floor["paused"].append(seconds(bare.text, "echo", text="hello"))
        time.sleep(0.15)
        ours["paused"].append(seconds(client.text, "kb_get", **arguments))

    def use_lightly():
        for arguments, query in zip(some(LIGHT_ROUNDS), collection.queries, strict=False):
            calls = {"kb_search": {"query": query, "mode": "keyword"}, "kb_get": arguments}
            for tool, given in (calls | {"kb_update": arguments | {"summary": query}}).items():
                time.sleep(3)
                client.text(tool, **given)

    ours["light"].append(_share_of_a_core(client, use_lightly))


def _beside_worktrees(collection, root, server, env, ours):
    """As agents call: now and then, in a git repository where others have their own worktrees."""
    identity = ["-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.invalid"]
    for words in ("init", "add -A", "commit -m All", "worktree add ../third", "worktree add ../fourth"):
        subprocess.run(["git", *identity, *words.split()], cwd=root, env=env, capture_output=True, check=True)
    with started(server, root, env) as client:
        _search(client, collection.word)
        for query, (kb, entry_id) in zip(collection.queries[:PAUSES], collection.entries, strict=False):
            time.sleep(2)
            ours["search_beside"].append(seconds(client.text, "kb_search", query=query, mode="keyword"))
            time.sleep(2)
            ours["get_beside"].append(seconds(client.text, "kb_get", kb_name=kb, entry_id=entry_id))


def _share_of_a_core(client, work):
    """In percent, while `work` runs."""
    server = psutil.Process(client.process.pid)
    server.cpu_percent()
    work()
    return server.cpu_percent()


def _shown(value, unit):
    if value is None or isinstance(value, str):
        return value or ""
    value *= 1000 if unit == "ms" else 1
    return f"{value:.{0 if value >= 100 or unit == 'MB' else 1 if value >= 10 else 2}f} {unit}"


def _ratio(value, base):
    return f"{value / base:.2f}" if isinstance(value, float) and base else ""
