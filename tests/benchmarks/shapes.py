"""Knowledge bases of awkward shapes, on which a slow algorithm shows, and how soon an outside edit is seen."""

import time

import psutil
from driving import KERNEL, environment, print_table, seconds, started


def chain(write):
    for n in range(1000):
        write(f"t{n}", f"type: task\nstatus: open\n{f'parent: t{n - 1}' if n else ''}")
    return "task_next", {"assignee": "kim"}, "t999"


def hub(write):
    write("hub", "type: note")
    for n in range(5000):
        write(f"n{n}", "type: note", "See [[hub]].")
    return "kb_rename", {"entry_id": "hub", "new_id": "center"}, "center"


def backlog(write):
    for n in range(5000):
        write(f"b{n}", f"type: backlog_item\nstatus: accepted\n{f'blocked_by: b{n - 1}' if n else ''}")
    return "sw_pull_next", {}, "b0"


SHAPES = {
    "task_next on a chain of 1,000 parents": chain,
    "kb_rename with 5,000 files that link to it": hub,
    "sw_pull_next on 5,000 items that block each other": backlog,
}


def run(scratch, options):
    rows = []
    for label, shape in SHAPES.items():
        kb = scratch / shape.__name__ / "kb"
        kb.mkdir(parents=True)
        (kb / "kb.yaml").write_text("name: main\n")

        def write(name, fields, body="", kb=kb):
            (kb / f"{name}.md").write_text(f"---\nid: {name}\ntitle: {name}\n{fields}\n---\n{body}\n")

        tool, arguments, expected = shape(write)
        with started([*KERNEL, "mcp"], kb.parent, environment(kb.parent / "home")) as client:
            client.call("kb_stats")
            began = time.perf_counter()
            reply = client.text(tool, kb_name="main", **arguments)
            rows.append([label, f"{time.perf_counter() - began:.2f} s"])
            if f'"{expected}"' not in reply:
                raise AssertionError(f"{tool} did not give {expected}.")
            if shape is backlog:
                rows += _outside_edits(client, write)
    print_table("One call each", ["", "kernel"], rows)


def _outside_edits(client, write):
    def wait_for(word):
        while not client.call("kb_search", query=word, mode="keyword")["results"]:
            time.sleep(0.02)

    time.sleep(5)
    server = psutil.Process().children()[-1]
    before = sum(server.cpu_times()[:2])
    time.sleep(10)
    idle = (sum(server.cpu_times()[:2]) - before) / 10
    delays = []
    for word in ("walrus", "penguin", "narwhal", "albatross", "manatee"):
        write("b7", "type: note", word)
        delays.append(seconds(wait_for, word))
        time.sleep(0.7)
    return [
        ["An outside edit is found, among 5,000 files: the slowest of 5", f"{max(delays):.2f} s"],
        ["CPU at rest, of one core", f"{idle:.1%}"],
    ]
