"""The `team` suite's calls on one, two and three replicas of a real PostgreSQL, and its share of a write."""

import secrets
import shutil
import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil
from collection import generate
from driving import KERNEL, environment, print_table
from team import MIX, Member, lost, percentiles, serving, wait_until_indexed, work

sys.path.append(str(Path(__file__).resolve().parents[2] / "plugins" / "postgres" / "tests"))
from postgres_cluster import find_programs, running_cluster

CLIENTS, CALLS_EACH, WRITES_EACH, LONE_WRITES = 30, 25, 4, 100
SECRET = secrets.token_hex(32)


class Server:
    def __init__(self, process, port, root, seconds):
        self.process, self.port, self.root, self.seconds = process, port, root, seconds

    def member(self, name):
        return Member(self.port, SECRET, name)


@contextmanager
def replica(root, kbs, *options):
    """A server that has its files and its index."""
    env = environment(root.with_name(f"{root.name}-home"), KERNEL_JWT_SECRET=SECRET, KERNEL_PACKS="pyrite-kb")
    root.mkdir(exist_ok=True)
    began = time.perf_counter()
    with serving([*KERNEL, "mcp", *(f"--kb={kb}={kb}" for kb in kbs), *options], root, env) as (
        process,
        port,
    ):
        wait_until_indexed(port, SECRET)
        yield Server(process, port, root, time.perf_counter() - began)


def processor_seconds(processes):
    """With their children, those that have ended too."""
    family = [each for process in processes for each in (process, *process.children())]
    return sum(sum(each.cpu_times()[:4]) for each in family if each.is_running())


def in_parallel(servers, label, job):
    """The clients' calls, and how many were made in a second."""
    members = [servers[number % len(servers)].member(f"{label}{number}") for number in range(CLIENTS)]
    began = time.perf_counter()
    with ThreadPoolExecutor(CLIENTS) as pool:
        done = [call for calls in pool.map(job, members) for call in calls]
    return done, len(done) / (time.perf_counter() - began)


def only_writes(member):
    for turn in range(WRITES_EACH):
        member.call("kb_update", kb_name="team", entry_id="lone", body=f"{member.name} {turn}")
    return range(WRITES_EACH)


def load(servers, database, collection, label):
    groups = [each.process for each in servers], database
    before = [*map(processor_seconds, groups)]
    done, rate = in_parallel(servers, label, lambda member: work(member, collection, CALLS_EACH))
    costs = [(processor_seconds(group) - was) / len(done) for group, was in zip(groups, before, strict=True)]
    _, write_rate = in_parallel(servers, label, only_writes)
    for each in servers:
        each.member("last").call("kb_list")
    return [
        f"{rate:,.0f}",
        percentiles(done, MIX),
        *(f"{cost * 1000:.1f} ms" for cost in costs),
        f"{write_rate:,.0f}",
        sum(lost(done, each.root / "team") for each in servers),
        f"{servers[-1].seconds:.0f} s",
    ]


def lone_write(server, database):
    """One client's update: the median time, and the database's processor time, in ms."""
    member, times, before = server.member("lone"), [], processor_seconds(database)
    for turn in range(LONE_WRITES):
        began = time.perf_counter()
        member.call("kb_update", kb_name="team", entry_id="lone", body=f"Turn {turn}.")
        times.append(time.perf_counter() - began)
    return statistics.median(times) * 1000, (processor_seconds(database) - before) / LONE_WRITES * 1000


def run(scratch, options):
    if not find_programs():
        print("\nreplicas: skipped, since PostgreSQL's server is not installed.")
        return
    collection = generate(seed := scratch / "replica-1", options.entries[0])
    (seed / "team").mkdir()
    (seed / "team" / "kb.yaml").write_text("name: team\n")
    for name in ("shared", "lone"):
        (seed / "team" / f"{name}.md").write_text(f"---\ntitle: {name}\n---\n")
    kbs = sorted(each.parent.name for each in seed.glob("*/kb.yaml"))
    with replica(shutil.copytree(seed, scratch / "alone"), kbs) as server:
        alone, _ = lone_write(server, [])
        columns = {"No database": load([server], [], collection, "alone")}
    with running_cluster() as cluster, ExitStack() as stack:
        database = [psutil.Process(int((cluster.folder / "data" / "postmaster.pid").read_text().split()[0]))]
        servers = []
        for count in (1, 2, 3):
            root = scratch / f"replica-{count}"
            servers.append(stack.enter_context(replica(root, kbs, "--database", cluster.url("postgres"))))
            if count == 1:
                shared, spent = lone_write(servers[0], database)
            columns[f"{count} replica{'s' * (count > 1)}"] = load(servers, database, collection, f"r{count}c")
    labels = [
        "Calls a second, 30% of them writes",
        "Median / 95th percentile",
        "The servers' processor time a call",
        "PostgreSQL's processor time a call",
        "Writes a second to one folder, with no reads",
        "Writes lost",
        "From its start until it is seeded or filled, and indexed",
    ]
    title = f"{CLIENTS} clients over HTTP and {options.entries[0]:,} entries, with everything on this machine"
    print_table(title, ["", *columns], zip(labels, *columns.values(), strict=True))
    print_table(
        "One client's update, as the median",
        ["No database", "One replica", "The database's share", "PostgreSQL's own processor time"],
        [[f"{alone:.1f} ms", f"{shared:.1f} ms", f"{(shared - alone) / shared:.0%}", f"{spent:.1f} ms"]],
    )
