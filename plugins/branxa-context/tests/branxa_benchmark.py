"""Time a real server's calls on a generated history: `python branxa_benchmark.py`."""

import json
import statistics
import tempfile
import time
from pathlib import Path

from branxa_support import Repo, entry

from kernel.testing import serve

CALLS = {
    "branxa_resume": {},
    "branxa_log": {},
    "project_brief": {},
    "search_all": {"query": "rounding 17"},
    "branxa_save": {"message": "Timed", "nextSteps": "a;;b"},
}


def measure(repo, count):
    repo.git("init", "-b", "main")
    repo.git(
        "-c", "user.name=T", "-c", "user.email=t@example.invalid", "commit", "--allow-empty", "-m", "first"
    )
    commits = [repo.git("log", "--format=%h %s")] * 5
    saves = [
        entry(f"Step {n}", decisions=[f"Rounding rule {n}"], recentCommits=commits) for n in range(count)
    ]
    repo.write(".branxa/branches/main.json", json.dumps(saves, indent=2))
    print(f"{count} saves")
    with serve("--packs", "branxa-context,builtin", cwd=repo.path, home=repo.home) as server:
        for tool, arguments in CALLS.items():
            times = []
            for _ in range(15):
                began = time.perf_counter()
                server.call(tool, **arguments)
                times.append((time.perf_counter() - began) * 1000)
            print(f"  {tool}: {statistics.median(times):.0f} ms")


if __name__ == "__main__":
    for count in (50, 2000):
        with tempfile.TemporaryDirectory() as project, tempfile.TemporaryDirectory() as home:
            measure(Repo(Path(project), Path(home)), count)
