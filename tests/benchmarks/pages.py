"""The web pages: on the smallest collection, and on a board of 5,000 items."""

import subprocess
from contextlib import contextmanager
from statistics import median

import httpx2
import psutil
from collection import generate
from driving import KERNEL, environment, print_table, seconds

LOADS, ITEMS = 15, 5000
HEADER = ["", "Time", "The server's CPU time"]


def run(scratch, options):
    collection = generate(scratch / "pages" / "project", count := min(options.entries))
    with serving(collection.root, scratch / "pages" / "home") as measure:
        print_table(f"Pages on {count:,} entries, medians", HEADER, entry_rows(measure, collection))
    with serving(backlog(scratch / "pages" / "board"), scratch / "pages" / "home") as measure:
        print_table(f"Pages on {ITEMS:,} items of work, medians", HEADER, work_rows(measure))


def entry_rows(measure, collection):
    def entries(page):
        return [f"/{page}?kb={kb}&id={name}" for kb, name in collection.entries[:LOADS]]

    return [
        measure("Home", [""] * LOADS),
        measure("Search", [f"/search?q={query}" for query in collection.queries[:LOADS]]),
        measure("The table", ["/entries"] * LOADS),
        measure("The table, filtered and sorted", ["/entries?where=gte:importance=6&sort=date"] * LOADS),
        measure("An entry", entries("entry")),
        measure("Its editor", entries("edit")),
        measure("Its graph", entries("graph")),
        measure("Tags", ["/tags"] * LOADS),
        measure("The timeline", ["/timeline"] * LOADS),
        measure("Decisions", ["/decisions"] * LOADS),
        measure("An open page's check for changes", ["/stamp"] * LOADS),
    ]


def work_rows(measure):
    return [
        measure("Home", [""] * LOADS),
        measure("The board", ["/board"] * LOADS),
        measure("The board, by a label", ["/board?label=area-7"] * LOADS),
        measure("An item", [f"/item?id=task-{number}" for number in range(LOADS)]),
    ]


def backlog(root):
    """Half are done, most of the rest are open, and one in ten waits for another."""
    (folder := root / "kb").mkdir(parents=True)
    (folder / "kb.yaml").write_text("name: team\n")
    statuses = ["done"] * 25 + ["open"] * 20 + ["in_progress"] * 3 + ["review", "blocked"]
    for number in range(ITEMS):
        status = statuses[number % len(statuses)]
        fields = [f"title: Task {number}", "type: task", f"status: {status}", f"tags: [area-{number % 21}]"]
        fields += [f"assignee: agent-{number % 7}"] * (status != "open")
        fields += [f"dependencies: [task-{number - 1}]"] * (number % 10 == 9)
        (folder / f"task-{number}.md").write_text("\n".join(["---", *fields, "---", "What to do.", ""]))
    return root


@contextmanager
def serving(root, home):
    command, env = [*KERNEL, "ui", "--no-open"], environment(home, PYRITE_SEARCH_MODE="keyword")
    with subprocess.Popen(command, cwd=root, env=env, stdout=subprocess.PIPE, text=True) as process:
        try:
            client = httpx2.Client(follow_redirects=True, trust_env=False, timeout=600)
            base = str(client.get(process.stdout.readline().strip()).url)
            while client.get(f"{base}/search?q=first&scope=entries").status_code == 503:
                pass

            def measure(label, paths):
                def load(path):
                    client.get(base + path).raise_for_status()

                load(paths[0])
                before = sum(psutil.Process(process.pid).cpu_times()[:2])
                time = median(seconds(load, path) for path in paths)
                cpu = (sum(psutil.Process(process.pid).cpu_times()[:2]) - before) / len(paths)
                return [label, f"{time * 1000:.0f} ms", f"{cpu * 1000:.0f} ms"]

            yield measure
        finally:
            process.kill()
