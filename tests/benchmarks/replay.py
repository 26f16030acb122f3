"""Does the brief name the files that a real commit changed, given only that commit's words?"""

import json
import re
import subprocess
from dataclasses import dataclass
from statistics import mean

from driving import KERNEL, environment, print_table, started

# Each clone's folder, its last commit, and how many first parents before that the replay starts.
TUNED_ON = {
    "llm": ("f3f4f29", 300),
    "fastify": ("83e69762a", 500),
    "rack": ("8bf4eb07", 250),
    "tmux": ("c1f947a3c", 300),
    "mypy": ("8b3e7d8b9f", 250),
    "cobra": ("adbc881", 300),
}
HELD_OUT = {"axum": ("3d78036d", 300), "gson": ("9835b6f90", 300)}
CLONES = TUNED_ON | HELD_OUT

# These are the benchmark's own, so that the product cannot change what counts.
SUFFIXES = "py ts tsx js jsx mjs go rs java rb c h cc cpp cs kt php swift vue svelte"
TEST_FOLDERS = {"test", "tests", "testing", "__tests__", "spec", "e2e", "features"}
ROUTINE_OPENINGS = r"release|bump|merge|revert|chore|build|ci|style|doc|docs|v?\d+\.\d+"
ROUTINE_WORDS = "typo|typos|lint|ruff|black|pre-commit"
TICKET = re.compile(r",? *\(?(?:(?:closes|fixes|refs) )?#\d+\)?")


@dataclass
class Change:
    subject: str
    body: str
    sources: set
    tests: set


def git(folder, *words):
    done = subprocess.run(["git", *words], cwd=folder, capture_output=True, check=True)
    return done.stdout.decode(errors="replace")


def is_code(path):
    return "." in path and path.rpartition(".")[2] in SUFFIXES.split()


def is_test(path):
    *folders, name = path.split("/")
    by_name = name.startswith(("test_", "conftest")) or name.endswith("_test.go")
    return (
        by_name or name.split(".")[1:][-2:-1] in (["test"], ["spec"]) or not TEST_FOLDERS.isdisjoint(folders)
    )


def is_routine(subject):
    return (
        re.search(rf"(?i)^(?:{ROUTINE_OPENINGS})\b|\b(?:{ROUTINE_WORDS})\b", subject)
        or len(subject.split()) < 4
    )


def check_out(clone, commit, folder):
    """A repository that ends at `commit`, and so holds nothing of the answers."""
    folder.mkdir(parents=True)
    git(folder, "init", "-b", "main")
    git(folder, "fetch", "--no-tags", str(clone), git(clone, "rev-parse", commit).strip())
    git(folder, "reset", "--hard", "FETCH_HEAD")
    return folder


def changes(clone, first, last):
    """The commits after `first` that changed one to four source files, all of which `first` has."""
    existing = set(git(clone, "ls-tree", "-r", "--name-only", first).splitlines())
    layout = "--format=%x01%s%x02%b%x02"
    for entry in git(
        clone, "log", "--no-merges", "--no-renames", "--name-only", layout, f"{first}..{last}"
    ).split("\1")[1:]:
        subject, body, names = entry.split("\2")
        code = set(filter(is_code, names.splitlines()))
        tests, subject = set(filter(is_test, code)), TICKET.sub("", subject).strip()
        if len(sources := code - tests) in range(1, 5) and sources <= existing and not is_routine(subject):
            yield Change(subject, body.strip(), sources, tests & existing)


def recall(brief, change):
    named = [each["id"] for each in brief.get("code", ()) if is_code(each["id"]) and not is_test(each["id"])]
    return len(change.sources.intersection(named[:5])) / len(change.sources)


def replay(name, scratch, clones):
    last, back = CLONES[name]
    root = check_out(clones / name, f"{last}~{back}", scratch / "replay" / name)
    work = list(changes(clones / name, f"{last}~{back}", last))
    with started([*KERNEL, "mcp", "--tier", "read"], root, environment(scratch / "replay-home")) as client:
        client.call("code_search", query="start")  # which waits for the index
        briefs = [(client.call("project_brief", topic=each.subject), each) for each in work]
        long = [each for each in work if len(each.body) > 200]
        whole = [
            recall(client.call("project_brief", topic=f"{each.subject}\n\n{each.body}"), each)
            for each in long
        ]
    assert not any("unanswered" in brief for brief, _ in briefs)
    tested = [any(test in json.dumps(brief) for test in each.tests) for brief, each in briefs if each.tests]
    return [recall(*each) for each in briefs], tested, whole


def run(scratch, options):
    if not options.clones:
        print("\nreplay needs --clones.")
        return
    results = {name: replay(name, scratch, options.clones) for name in CLONES}

    def row(label, names):
        columns = [[results[name][column] for name in names if results[name][column]] for column in range(3)]
        return [
            label,
            *(f"{mean(map(mean, each)):.3f} of {sum(map(len, each))}" if each else "" for each in columns),
        ]

    rows = [row(name + " (held out)" * (name in HELD_OUT), [name]) for name in CLONES]
    rows += [row("Mean, tuned on", TUNED_ON), row("Mean, held out", HELD_OUT), row("Mean", CLONES)]
    header = ["Repository", "Recall@5", "A changed test is named", "Recall@5, with a long message"]
    print_table("Replayed commits", header, rows)
