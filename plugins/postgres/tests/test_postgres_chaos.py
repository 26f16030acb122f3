"""Three replicas and thirty clients, while replicas are killed, the database crashes and connections are cut."""

import itertools
import random
import threading
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest
from postgres_cluster import Line
from postgres_support import files_in

from kernel.kit.frontmatter import Document
from kernel_support import signed, wait_for

CLIENTS, TASKS, WRITES_BETWEEN_FAULTS = 30, 40, 12
START = {"kb.yaml": "name: team\n", "shared.md": "---\ntitle: Shared\n---\n"} | {
    f"tasks/job-{number}.md": f"---\ntitle: Job {number}\ntype: task\nstatus: open\n---\n"
    for number in range(TASKS)
}
EXPECTED_REFUSALS = {"DATABASE_DOWN", "OUTCOME_UNKNOWN", "BUSY", "NO_ANSWER"}


class Team:
    """The clients, and all that was acknowledged to them."""

    def __init__(self, servers):
        self.servers, self.stopping = servers, threading.Event()
        self.fields, self.notes, self.claims = [], [], defaultdict(list)
        self.outcomes, self.stale = Counter(), []

    def work(self, name):
        chance, bearer = random.Random(name), signed(sub=name)

        def call(tool, **arguments):
            try:
                reply = chance.choice(self.servers).call(bearer, tool, kb_name="team", **arguments)
            except ConnectionError:
                reply = {"error_code": "NO_ANSWER"}
            code = reply.get("error_code", "ok")
            if code == "NOT_FOUND" and reply["retryable"]:  # the replica said that it may be behind
                code = "DATABASE_DOWN"
            self.outcomes[code] += 1
            if code in EXPECTED_REFUSALS:
                time.sleep(0.2)
            return None if "error_code" in reply else reply

        for turn in itertools.takewhile(lambda _: not self.stopping.is_set(), itertools.count()):
            chance.choice([self.set_field, self.add_note, self.claim, self.read])(
                call, f"{name}-{turn}", chance
            )

    def set_field(self, call, key, _):
        if call("kb_update", entry_id="shared", metadata={key: 1}):
            self.fields.append(key)

    def add_note(self, call, key, chance):
        """A rename changes two files at once. If it gets no answer, either name will do."""
        if call("kb_create", entry_type="note", title=key, body=f"Text of {key}."):
            self.notes.append(key)
            if chance.random() < 0.5:
                call("kb_rename", entry_id=key, new_id=f"moved-{key}")

    def claim(self, call, key, chance):
        task = f"job-{(len(self.claims) + chance.randrange(4)) % TASKS}"
        if call("task_claim", task_id=task, assignee=key):
            self.claims[task].append(key)

    def read(self, call, *_):
        latest = self.fields[-1:]
        reply = call("kb_get", entry_id="shared")
        if reply and latest and "warnings" not in reply and f"'{latest[0]}'" not in str(reply):
            self.stale.append(latest)

    def carries_on(self):
        goal = len(self.fields) + len(self.notes) + WRITES_BETWEEN_FAULTS
        wait_for(lambda: len(self.fields) + len(self.notes) >= goal)


def at_next_commit(line, action):
    done = threading.Event()
    line.on_commit = lambda send: (action(send), done.set())
    wait_for(done.is_set)


def cause_faults(team, lines, cluster):
    servers = team.servers

    def kill_before_the_commit(number):
        at_next_commit(lines[number], lambda send: servers[number].kill())

    def kill_after_the_commit(number):
        at_next_commit(lines[number], lambda send: (servers[number].kill(), send()))

    def kill_as_files_change(number):
        wait_for(lambda: any(servers[number].kb.glob(".kernel-*")))
        servers[number].kill()

    for number, kill in enumerate([kill_before_the_commit, kill_after_the_commit, kill_as_files_change]):
        team.carries_on()
        kill(number)
        team.carries_on()
        servers[number].start().ready()
        at_next_commit(lines[number - 1], lambda send: send())
        at_next_commit(lines[number], lambda send: None)
        for line in lines:
            line.cut()
        team.carries_on()
        if number:
            at_next_commit(lines[number], lambda send: (send(), cluster.stop()))
            cluster.start()
    team.carries_on()


@pytest.mark.slow
def test_nothing_acknowledged_is_lost_no_task_is_claimed_twice_and_all_folders_agree(server, cluster):
    with ExitStack() as stack:
        lines = [stack.enter_context(closing(Line(cluster.port))) for _ in range(3)]
        servers = [
            server(files=START, line=lines[0]).start(),
            server("--workers", "2", line=lines[1]).start(),
            server(line=lines[2]).start(),
        ]
        team = Team([each.ready() for each in servers])
        with ThreadPoolExecutor(CLIENTS) as pool:
            try:
                clients = [pool.submit(team.work, f"agent{number}") for number in range(CLIENTS)]
                cause_faults(team, lines, cluster)
            finally:
                team.stopping.set()
        for each in clients:
            each.result()
        for each in servers:
            wait_for(lambda each=each: "warnings" not in each.call(signed(sub="last"), "kb_list"))
        files, *others = [files_in(each.kb) for each in servers]

    print(team.outcomes, len(team.fields), "fields,", len(team.notes), "notes,", len(team.claims), "claims")
    assert others == [files, files]
    assert [name for name in files if ".conflict-" in name or ".kernel" in name] == []
    fields = Document.parse(files["shared.md"]).fields
    assert set(team.fields) <= {*fields, *fields.get("metadata", ())}
    everything = b"".join(files.values())
    assert [key for key in team.notes if everything.count(f"Text of {key}.".encode()) != 1] == []
    holders = {task: [Document.parse(files[f"tasks/{task}.md"]).fields["assignee"]] for task in team.claims}
    assert team.claims == holders and team.claims
    assert team.stale == []
    assert team.outcomes.keys() <= EXPECTED_REFUSALS | {"ok", "CONFLICT"}
    assert all(team.outcomes[code] for code in ("NO_ANSWER", "DATABASE_DOWN", "CONFLICT"))
    assert not any("Traceback" in each.log.read_text() for each in servers)
