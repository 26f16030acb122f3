"""What the project index costs on mypy, and on ten times as much source."""

import os
import re
import resource
import shutil
import signal
import statistics
import subprocess
import time
from contextlib import suppress

from driving import KERNEL, PATIENCE_SECONDS, Refused, environment, print_table, seconds, started
from replay import CLONES, changes, check_out

EDITED = ["checker.py", "semanal.py", "nodes.py", "typeops.py", "meet.py", "options.py", "subtypes.py"]


def cpu_seconds(command, cwd, env):
    """Of a command and all that it starts. It has a process group of its own, which ends with it."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL}
    with subprocess.Popen(command, cwd=cwd, env=env, start_new_session=True, **quiet) as process:
        try:
            if status := process.wait(PATIENCE_SECONDS):
                raise subprocess.CalledProcessError(status, command)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def multiply(root, times):
    """Add renamed copies of the packages. Each file differs from its original, so that no work is shared."""
    originals = [
        path for path in root.rglob("*") if path.is_file() and "/." not in str(path.relative_to(root.parent))
    ]
    for number in range(1, times):
        for path in originals:
            name = str(path.relative_to(root))
            copy = root / (
                re.sub(r"^mypyc?(?=/)", rf"\g<0>{number}", name)
                if name.startswith("mypy") and "/" in name
                else f"copy{number}/{name}"
            )
            copy.parent.mkdir(parents=True, exist_ok=True)
            text = re.sub(rb"\bmypyc?\b", rb"\g<0>%d" % number, path.read_bytes())
            copy.write_bytes(text + b"\n" * number)


def measure(root, home, topics):
    env, command = environment(home), [*KERNEL, "mcp", "--tier", "read"]
    with started(command, root, env) as client:
        while late := client.call("project_brief", topic=topics[0]).get("unanswered"):
            if any(each["error_code"] != "BUSY" for each in late) or client.age() > PATIENCE_SECONDS:
                raise Refused(late)
        cold = client.age()
        time.sleep(3)  # the watcher starts
        warm = [seconds(client.call, "project_brief", topic=topic) for topic in topics]
        report = seconds(client.call, "project_brief", topic="\n".join(topics * 20)[:60_000])
        edits = []
        for number, name in enumerate(EDITED):
            with (root / "mypy" / name).open("a") as file:
                file.write(f"\ndef quokka{number}(): ...\n")
            began = time.perf_counter()
            hit = client.call("code_search", query=f"quokka{number}")["results"][0]
            edits.append(time.perf_counter() - began)
            assert hit["path"] == f"mypy/{name}", hit
            time.sleep(0.5)
        memory = client.megabytes(peak=True)
    with started(command, root, env) as client:
        client.call("project_brief", topic=topics[0])
        restart = client.age()
    size = sum(path.stat().st_size for path in (home / "cache" / "notes").rglob("*") if path.is_file())
    return {
        "First brief, cold, from the server's start": f"{cold:.1f} s",
        "First brief after a restart": f"{restart:.1f} s",
        "A warm brief with a topic: median, 95th percentile": (
            f"{statistics.median(warm) * 1000:.0f} ms, {statistics.quantiles(warm, n=20)[-1] * 1000:.0f} ms"
        ),
        "A warm brief with a text of 60,000 characters": f"{report * 1000:.0f} ms",
        "An edit seen by the next search: median, slowest": (
            f"{statistics.median(edits) * 1000:.0f} ms, {max(edits) * 1000:.0f} ms"
        ),
        "Peak memory": f"{memory:.0f} MB",
        "The index on disk": f"{size / 1e6:.0f} MB",
    }


def run(scratch, options):
    if not options.clones:
        print("\nindexing needs --clones.")
        return
    clone, (last, back) = options.clones / "mypy", CLONES["mypy"]
    topics = [each.subject for each in changes(clone, f"{last}~{back}", last)][:60]
    root, columns = check_out(clone, f"{last}~{back}", scratch / "indexing" / "mypy"), []
    search = [*KERNEL, "call", "code_search", "--query", "start"]
    costs = [["kernel", f"{cpu_seconds(search, root, environment(scratch / 'cpu-home')):.1f} s"]]
    if options.codegraph:
        copy = shutil.copytree(root, scratch / "indexing" / "codegraph")
        quiet = {"DO_NOT_TRACK": "1", "CODEGRAPH_NO_DOWNLOAD": "1", "CODEGRAPH_NO_DAEMON": "1"}
        env = environment(scratch / "codegraph-home", **quiet)
        costs.append(["codegraph", f"{cpu_seconds([options.codegraph, 'init'], copy, env):.1f} s"])
        assert (copy / ".codegraph").is_dir()
    print_table("Indexing mypy", ["Program", "CPU"], costs)
    for times in (1, 10):
        multiply(root, times)
        columns.append(measure(root, scratch / f"indexing-home-{times}", topics))
    rows = [[label, *(each[label] for each in columns)] for label in columns[0]]
    print_table("The project index", ["", "mypy", "Ten times mypy"], rows)
