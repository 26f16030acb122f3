"""project_brief and search_all with every pack warm, on a branch of a large project."""

import random
import statistics
import subprocess
import time

from collection import generate
from driving import KERNEL, environment, print_table, seconds, started

MODULES, CHANGED, RUNS = 1000, 10, 40


def module(number):
    return f"app/part{number % 25}/m{number}.py"


def make_project(root, entries):
    collection, chance = generate(root, entries), random.Random(0)
    for number in range(MODULES):
        imported = [chance.randrange(number) for _ in range(min(number, 4))]
        lines = [f"import {module(each)[:-3].replace('/', '.')}" for each in imported]
        lines += [f"def step{number}(size):", "    assert size > 0, 'size must be positive'", ""]
        (root / module(number)).parent.mkdir(parents=True, exist_ok=True)
        (root / module(number)).write_text("\n".join(lines))
    for number in range(0, MODULES, 2):
        kind, status = [("adr", "accepted"), ("task", "open"), ("backlog_item", "accepted")][number % 3]
        text = (
            f"---\ntitle: About step {number}\ntype: {kind}\nstatus: {status}\n---\nSee `{module(number)}`.\n"
        )
        (root / collection.entries[0][0] / f"about-{number}.md").write_text(text)
    for words in ("init -b main", "add .", "commit -m Start", "checkout -b work"):
        identity = [
            "-c",
            "user.name=Benchmark",
            "-c",
            "user.email=benchmark@example.invalid",
            "-c",
            "gc.auto=0",
        ]
        subprocess.run(["git", *identity, *words.split()], cwd=root, capture_output=True, check=True)
    for number in range(CHANGED):
        with (root / module(number * 50)).open("a") as file:
            file.write("# changed\n")
    return collection


def run(scratch, options):
    root = scratch / "brief"
    collection, env = make_project(root, options.entries[0]), environment(scratch / "brief-home")
    subprocess.run([*KERNEL, "notes", "generate"], cwd=root, env=env, capture_output=True, check=True)
    calls = {
        f"project_brief, {CHANGED} changed files": ("project_brief", {}),
        "project_brief, one path": ("project_brief", {"paths": [module(0)]}),
        "project_brief, a topic": ("project_brief", {"topic": collection.queries[1]}),
        "search_all": ("search_all", {"query": collection.queries[1]}),
    }
    with started([*KERNEL, "mcp"], root, env) as client:
        client.text("branxa_save", message="Halfway", nextSteps="Finish")
        while "unanswered" in (brief := client.call("project_brief")):
            time.sleep(1)
        assert {"branch", "impact", "rules", "work"} <= brief.keys(), brief
        rows = []
        for label, (tool, arguments) in calls.items():
            times = [seconds(client.call, tool, **arguments) * 1000 for _ in range(RUNS)]
            rows.append(
                [
                    label,
                    f"{statistics.median(times):.0f} ms",
                    f"{statistics.quantiles(times, n=20)[-1]:.0f} ms",
                ]
            )
    title = f"All packs, {MODULES:,} source files and {options.entries[0]:,} entries"
    print_table(title, ["Call", "Median", "95th percentile"], rows)
