"""Time the pack on a real project, or on 1,000 generated files with 200 commits.

    python speed.py [DIR]

DIR is copied, not changed. CPU time includes git's, and for commands the start of Python.
"""

import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from kernel.testing import open_host, run_cli, serve

FILES, COMMITS = 1000, 200


def module(number, rng):
    imports = sorted({int(number * rng.random() ** 2) for _ in range(6)} - {number})
    lines = [f"import {{ price{n}_0 }} from '../part{n % 25}/unit{n}.js'" for n in imports]
    for n in range(20):
        lines += [
            f"/** Prices order line {n} of unit {number}. */",
            f"export function price{number}_{n}(amount: number, items: string[]): number {{",
            "  // INVARIANT: the total is never negative" if n == 3 else "",
            f"  if (items.length > {n + 10}) throw new Error('too many items')",
            "  const total = items.map((item) => item.length * amount).reduce((a, b) => a + b, 0)",
            "  return Math.max(total, 0)",
            "}",
        ]
    return "\n".join(lines)


def make_project(root):
    rng = random.Random(1)
    paths = [root / f"src/part{n % 25}/unit{n}.ts" for n in range(FILES)]
    for number, path in enumerate(paths):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(module(number, rng))
    git = ["git", "-C", root, "-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.com"]
    subprocess.run([*git, "init", "-q"], check=True)
    subprocess.run([*git, "add", "."], check=True)
    for number in range(COMMITS):
        for path in rng.sample(paths, 4):
            path.write_text(f"{path.read_text()}\n// change {number}")
        subprocess.run([*git, "commit", "-qam", f"change {number}"], check=True)


def timed(label, work, repeat=1):
    spent = []
    for _ in range(repeat):
        cpu, wall = time.process_time() + sum(os.times()[2:4]), time.perf_counter()
        work()
        spent.append((time.process_time() + sum(os.times()[2:4]) - cpu, time.perf_counter() - wall))
    cpu, wall = (statistics.median(each) * 1000 for each in zip(*spent, strict=True))
    print(f"| {label} | {cpu:,.1f} | {wall:,.1f} |")


def measure(root, home):
    def generate():
        run_cli("notes", "generate", cwd=root, home=home).check_returncode()

    def edit():
        mark = f"TODO: edit {time.time_ns()}"
        with (root / core).open("a") as file:
            file.write(f"\n{'#' if core.endswith('.py') else '//'} {mark}\n")
        return mark

    def edit_and_wait():
        mark = edit()
        while mark not in (root / f".ai-notes/{core}.json").read_text("utf-8"):
            time.sleep(0.02)

    print("| Step | CPU, ms | Wall, ms |\n|---|---|---|")
    timed("`kernel notes generate`, cold", generate)
    with open_host("notes", "builtin", root=root, home=home) as host:
        index = host.call("get_index", limit=10)
        paths = [entry["relativePath"] for entry in index["entries"]]
        core = paths[0]
        timed("the same after one edit", lambda: (edit(), generate()), 3)
        host.call("notes_generate")
        timed("one edit, in a running server", lambda: (edit(), host.call("notes_generate")), 5)
        timed("first `search`", lambda: host.call("search", query="total price"))
        timed("`search`", lambda: host.call("search", query="total price"), 20)
        timed("`get_impact`", lambda: host.call("get_impact", file_path=core), 20)
        timed(
            "`project_brief` on the 10 most critical files",
            lambda: host.call("project_brief", paths=paths),
            20,
        )
    with serve("--packs", "notes", "--auto-generate", cwd=root, home=home) as server:
        server.call("list_repos")
        timed("edit to new note on disk, `--auto-generate` (wall only)", edit_and_wait, 5)
    print(f"\n{index['totalFiles']:,} notes")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        project = Path(scratch).resolve() / "project"
        if sys.argv[1:]:
            shutil.copytree(sys.argv[1], project, ignore=shutil.ignore_patterns(".ai-notes"))
        else:
            make_project(project)
        measure(project, Path(scratch) / "home")
