"""Random histories of work, leases, memories, merges and rebases in two worktrees, against one plain model of both.

PYRITE_MODEL_RUNS=100 runs it long.
"""

import os
import random
import time
from collections import Counter
from contextlib import ExitStack
from copy import deepcopy
from dataclasses import dataclass, field
from types import SimpleNamespace

import pytest
from pyrite_support import refused
from sample_project import Sample

from kernel import KernelError
from kernel.testing import open_host
from kernel_pyrite.model import workflow
from kernel_pyrite.work.actions import sync
from kernel_support import git

NAMES = "main", "side"
"""Of each worktree, its branch and its agent."""
MOVES = {
    "open": {"claim": "in_progress"},
    "in_progress": {"submit": "review", "release": "open"},
    "review": {"approve": "done", "request_changes": "in_progress"},
    "blocked": {},
    "done": {},
}
ACTIONS = [action for moves in MOVES.values() for action in moves]
KINDS = {
    "task": ("kb", "type: task\nstatus: open", {}),
    "backlog item": ("kb", "type: backlog_item\nkind: bug\nstatus: accepted", {}),
    "Backlog.md": (
        "backlog/tasks",
        "status: To Do\nassignee: []",
        {"backlog/config.yml": "project_name: A\n"},
    ),
    "Backlog.md with a review": (
        "backlog/tasks",
        "status: To Do\nassignee: []",
        {"backlog/config.yml": "statuses: [To Do, In Progress, Review, Done]\n"},
    ),
}
"""The items' folder and fields, and what else the project needs."""
BODY = "## Acceptance Criteria\n\n- [ ] One\n- [ ] Two\n- [ ] Three\n"
LEASE_MINUTES = 60
STOP_AT_ONCE = 'sequence.editor=f() { echo break | cat - "$1" > "$1.new" && mv "$1.new" "$1"; }; f'


@dataclass
class Item:
    status: str = "open"
    holder: str | None = None
    logs: list = field(default_factory=list)
    ticked: set = field(default_factory=set)
    question: str | None = None
    lease: str | None = None
    """None, "running" or "lapsed"."""

    def is_free(self):
        return self.status == "open" or self.lease == "lapsed"


@dataclass
class Model:
    items: dict
    memories: dict = field(default_factory=dict)
    superseded: dict = field(default_factory=lambda: {name: set() for name in NAMES})
    """By the worktree whose own files say so."""

    def current(self):
        return sorted(self.memories.keys() - set().union(*self.superseded.values()), key=self.memories.get)


class History:
    def __init__(self, sample, kind, stack, chance):
        self.home, self.stack, self.chance, self.texts = sample.home, stack, chance, 0
        self.clock = SimpleNamespace(time=time.time)
        self.model = Model({f"job-{n}": Item() for n in range(1, 7)})
        folder, fields, files = KINDS[kind]
        self.can_block = kind == "task"
        self.free_status = "accepted" if kind == "backlog item" else "open"
        for name in self.model.items:
            sample.write({f"{folder}/{name}.md": f"---\nid: {name}\ntitle: A job\n{fields}\n---\n\n{BODY}"})
        sample.write(files | {"kb/kb.yaml": "name: main\n", "pay.py": "LIMIT = 5\n"}).commit()
        self.roots = {"main": sample.root, "side": sample.base / "side"}
        git(sample.root, "worktree", "add", "-q", self.roots["side"])
        self.restart()

    def step(self):
        """Most steps are allowed moves of two items, or few histories would get as far as a review."""
        leases = {name: item.lease for name, item in self.model.items.items() if item.lease}
        writes = {self.move: 6, self.claim_next: 1, self.log: 1, self.ask_or_answer: 1, self.remember: 2}
        writes |= {self.block_or_resume: 3 * self.can_block, self.renew: 2 * bool(leases)}
        writes |= {self.take_over: 6 * ("lapsed" in leases.values())}
        steps = writes | {self.wrong_move: 1, self.supersede_again: 0.5, self.sync: 1}
        steps |= {self.commit: 1, self.merge: 2, self.squash: 0.7, self.rebase: 0.7, self.restart: 0.5}
        steps |= {self.lapse: 9 * ("running" in leases.values())}
        (step,) = self.chance.choices([*steps], [*steps.values()])
        unfinished = [name for name, item in self.model.items.items() if item.status != "done"]
        self.where, self.name = self.chance.choice(NAMES), self.chance.choice(unfinished[:2] or ["job-1"])
        if step in (self.renew, self.take_over):
            self.name = self.chance.choice([n for n in leases if step == self.renew or leases[n] == "lapsed"])
        self.host, self.item = self.hosts[self.where], self.model.items[self.name]
        print(step.__name__, self.where, self.name, self.item)
        before, is_undone = deepcopy(self.model), self.chance.random() < 0.2
        step()
        if step in writes and is_undone and self.model != before:
            print("undo")
            self.host.call("undo")
            self.model = before

    def text(self):
        self.texts += 1
        self.last_text = f"Text number {self.texts:03}."
        return self.last_text

    def act(self, action, named=None, **more):
        if action == "claim" and not named:
            return self.host.call("work_claim", id=self.name, assignee=self.where, **more)
        by = {"claim": self.where, "submit": self.item.holder, "release": self.item.holder}.get(action)
        how = {"action": "move", "status": named} if named else {"action": action}
        return self.host.call(
            "work_update", id=self.name, by=by or "reviewer", text=self.text(), **how, **more
        )

    def move(self):
        """By the action's own name, or by naming the status that it leads to."""
        if not (moves := MOVES[self.item.status]):
            return
        action, by_status = self.chance.choice([*moves]), self.chance.random() < 0.3
        print(action, by_status)
        named = {"release": self.free_status}.get(action, moves[action]) if by_status else None
        self.item.lease = None
        if action == "claim" and named:
            self.act(action, named)
            self.item.logs.append(self.last_text)  # a claim has no reason, so its text is a log
        elif action == "claim":
            self.claim(id=self.name)
        else:
            self.act_and_tick(action, named, self.chance.randint(1, 3))
        self.item.status = moves[action]
        self.item.holder = {"claim": self.where, "release": None}.get(action, self.item.holder)

    def act_and_tick(self, action, named, number):
        """Only a worktree with the newest copy can tick."""
        try:
            self.act(action, named, tick=[number])
        except KernelError as refusal:
            assert "newest copy" in refusal.message
            self.act(action, named)
        else:
            self.item.ticked.add(number)

    def block_or_resume(self):
        if status := {"in_progress": "blocked", "blocked": "in_progress"}.get(self.item.status):
            by = self.item.holder
            self.host.call("work_update", id=self.name, action="move", status=status, by=by, text=self.text())
            self.item.status, self.item.lease = status, None

    def ready(self):
        return {name for name, item in self.model.items.items() if item.is_free() and not item.question}

    def claim(self, **which):
        """The id of the item that it got, if any."""
        lease = {"lease_minutes": LEASE_MINUTES} if self.chance.random() < 0.7 else {}
        reply = self.host.call("work_claim", assignee=self.where, **which, **lease)
        if not reply["claimed"]:
            return None
        item = self.model.items[reply["id"]]
        item.status, item.holder, item.lease = "in_progress", self.where, "running" if lease else None
        return reply["id"]

    def claim_next(self):
        ready = self.ready()
        assert self.claim() in (ready or [None])

    def lapse(self):
        """Stop the clock that leases are read by at the end of every lease so far. Later ones end after that."""
        end = time.time() + LEASE_MINUTES * 60
        self.clock.time = lambda: end
        time.sleep(0.02)  # so that the clock has ticked before the next lease starts
        for item in self.model.items.values():
            item.lease = item.lease and "lapsed"

    def renew(self):
        self.log(self.item.holder)
        self.item.lease = "running"

    def take_over(self):
        """The other agent does, and then the first can neither hand it in nor log."""
        first = self.item.holder
        (self.where,) = set(NAMES) - {first}
        self.host = self.hosts[self.where]
        assert self.claim(id=self.name) == self.name
        for action in ("submit", "log"):
            with refused("CONFLICT", f"held by {self.where!r}"):
                self.hosts[first].call("work_update", id=self.name, action=action, by=first, text="Late.")

    def wrong_move(self):
        allowed = [*MOVES[self.item.status], *["claim"] * self.item.is_free()]
        action = self.chance.choice([each for each in ACTIONS if each not in allowed])
        self.where = "another" if action == "claim" else self.where
        with refused("CONFLICT"):
            self.act(action)

    def log(self, by="reviewer"):
        self.item.logs.append(text := self.text())
        self.host.call("work_update", id=self.name, action="log", by=by, text=text)

    def ask_or_answer(self):
        reply = self.act("answer" if self.item.question else "ask")
        self.item.question = None if self.item.question else reply["question"]

    def remember(self):
        current = self.model.current()
        old = self.chance.sample(current, self.chance.randint(0, min(len(current), 2)))
        reply = self.host.call("remember", text=(text := self.text()), paths=["pay.py"], supersedes=old)
        self.model.memories[reply["id"]] = text
        self.model.superseded[self.where].update(old)

    def supersede_again(self):
        for old in sorted(set().union(*self.model.superseded.values()), key=self.model.memories.get)[-1:]:
            with refused("CONFLICT", "already superseded"):
                self.host.call("remember", text=self.text(), supersedes=[old])

    def sync(self):
        self.host.run(sync, tier="write")

    def commit(self, where=None):
        root = self.roots[where or self.where]
        git(root, "add", "-A")
        git(root, "commit", "-qm", "Work", "--allow-empty")

    def merge(self):
        """It fails on a conflict."""
        (other,) = set(NAMES) - {self.where}
        for where in NAMES:
            self.commit(where)
        git(self.roots[self.where], "merge", "--no-edit", other)
        self.model.superseded[self.where] |= self.model.superseded[other]
        self.host.call("kb_index_sync")  # in place of waiting two seconds

    def squash(self):
        """As a forge does: the branch stays a while with no commit merged, and then starts again from the trunk."""
        main, side = self.roots.values()
        for where in NAMES:
            self.commit(where)
        git(main, "merge", "--squash", "side")
        self.commit("main")
        self.hosts["main"].call("kb_index_sync")
        for host in self.hosts.values():
            self.check_work(host)
        git(side, "reset", "--hard", "main")
        self.hosts["side"].call("kb_index_sync")
        both = set().union(*self.model.superseded.values())
        self.model.superseded = {name: set(both) for name in NAMES}

    def rebase(self):
        """It fails on a conflict. Half way, the side's work is in no worktree, and only its branch has it."""
        for where in NAMES:
            self.commit(where)
        git(self.roots["side"], "-c", STOP_AT_ONCE, "rebase", "--interactive", "main")
        self.hosts["side"].call("kb_index_sync")
        for host in self.hosts.values():
            self.check_work(host)
        git(self.roots["side"], "rebase", "--continue")
        self.hosts["side"].call("kb_index_sync")
        self.model.superseded["side"] |= self.model.superseded["main"]

    def restart(self):
        self.stack.close()
        self.hosts = {
            name: self.stack.enter_context(
                open_host("pyrite-kb", "software-kb", "builtin", root=root, home=self.home)
            )
            for name, root in self.roots.items()
        }

    def check_work(self, host):
        listed, items = host.call("work_list", status="all"), self.model.items
        seen = {each["id"]: (each["status"], each.get("assignee")) for each in listed["items"]}
        assert seen == {name: (item.status, item.holder) for name, item in items.items()}
        leases = {
            each["id"]: "lapsed" if each.get("lease_expired") else "running"
            for each in listed["items"]
            if "lease_expires_at" in each
        }
        assert leases == {name: item.lease for name, item in items.items() if item.lease}
        assert Counter(listed["counts"]) == Counter(item.status for item in items.values())
        assert {each["id"] for each in listed["items"] if each.get("ready")} == self.ready()
        whole = host.call("work_list", id=self.name, limit=100)["item"]
        item = items[self.name]
        assert {each["number"] for each in whole["criteria"] if each["done"]} == item.ticked
        assert [each["text"] for each in whole.get("log", ()) if each["kind"] == "log"] == item.logs
        waiting = [each["id"] for each in whole.get("questions", ()) if "answer" not in each]
        assert waiting == [item.question] * bool(item.question)

    def check_memories(self, where, host):
        rules = host.call("project_brief", paths=["pay.py"], budget=30_000).get("rules", ())
        current = {each["id"]: each["text"] for each in rules if "Superseded by" not in each["text"]}
        assert current.keys() == set(self.model.current())
        assert all(self.model.memories[name] in text for name, text in current.items())
        assert not self.model.superseded[where] & {each["id"] for each in rules}


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(int(os.environ.get("PYRITE_MODEL_RUNS", "1"))))
def test_both_worktrees_agree_with_the_model_after_each_step(tmp_path, monkeypatch, kind, seed):
    with ExitStack() as stack:
        history = History(Sample(tmp_path), kind, stack, random.Random(f"{kind} {seed}"))
        monkeypatch.setattr(workflow, "time", history.clock)
        for _ in range(30):
            history.step()
            for where, host in history.hosts.items():
                print("  seen from", where)
                history.check_work(host)
                history.check_memories(where, host)
