"""Random histories of work, memories and merges in two worktrees, against one plain model of both.

PYRITE_MODEL_RUNS=100 runs it long.
"""

import os
import random
from contextlib import ExitStack
from dataclasses import dataclass, field

import pytest
from pyrite_support import refused

from kernel import KernelError
from kernel.testing import open_host

NAMES = "main", "side"
"""Of each worktree, its branch and its agent."""
MOVES = {
    "open": {"claim": "in_progress"},
    "in_progress": {"submit": "review", "release": "open"},
    "review": {"approve": "done", "request_changes": "in_progress"},
    "done": {},
}
ACTIONS = [action for moves in MOVES.values() for action in moves]


@dataclass
class Item:
    status: str = "open"
    holder: str | None = None
    logs: list = field(default_factory=list)
    ticked: set = field(default_factory=set)
    question: str | None = None


class History:
    def __init__(self, project, stack, chance):
        self.project, self.stack, self.chance, self.texts = project, stack, chance, 0
        self.spare = [f"job{n}" for n in range(15)]
        for name in self.spare:
            project.note(name, "- [ ] One\n- [ ] Two\n- [ ] Three", type="task", status="open")
        self.items, self.memories = {self.spare.pop(): Item() for _ in range(2)}, {}
        self.superseded = {name: set() for name in NAMES}
        (project.root / "pay.py").write_text("LIMIT = 5\n")
        project.commit()
        self.roots = {"main": project.root, "side": project.root.parent / "side"}
        project.git("worktree", "add", "-q", self.roots["side"])
        self.restart()

    def step(self):
        """Most steps are allowed moves, or few histories would get as far as a review."""
        steps = {self.move: 6, self.wrong_move: 1, self.log: 1, self.ask_or_answer: 1, self.remember: 2}
        steps |= {self.commit: 1, self.merge: 3, self.restart: 0.5, self.undone_move: 1}
        (step,) = self.chance.choices([*steps], [*steps.values()])
        self.where, self.name = self.chance.choice(NAMES), self.chance.choice([*self.items])
        self.host, self.item = self.hosts[self.where], self.items[self.name]
        print(step.__name__, self.where, self.name, self.item)
        step()

    def text(self):
        self.texts += 1
        return f"Text number {self.texts}."

    def act(self, action, **more):
        if action == "claim":
            return self.host.call("work_claim", id=self.name, assignee=self.where, lease_minutes=60)
        by = self.item.holder if action in ("submit", "release") else "reviewer"
        return self.host.call("work_update", id=self.name, action=action, by=by, text=self.text(), **more)

    def move(self):
        if not (moves := MOVES[self.item.status]):
            del self.items[self.name]
            self.items[self.spare.pop()] = Item()
            return
        print(action := self.chance.choice([*moves]))
        if action == "claim":
            self.act(action)
        else:
            self.act_and_tick(action, self.chance.randint(1, 3))
        self.item.status = moves[action]
        self.item.holder = {"claim": self.where, "release": None}.get(action, self.item.holder)

    def act_and_tick(self, action, number):
        """Only a worktree with the newest copy can tick."""
        try:
            self.act(action, tick=[number])
        except KernelError as refusal:
            assert "newest copy" in refusal.message
            self.act(action)
        else:
            self.item.ticked.add(number)

    def wrong_move(self):
        with refused("CONFLICT"):
            self.act(self.chance.choice([each for each in ACTIONS if each not in MOVES[self.item.status]]))

    def undone_move(self):
        if moves := MOVES[self.item.status]:
            self.act(self.chance.choice([*moves]))
            self.host.call("undo")

    def log(self):
        self.item.logs.append(text := self.text())
        self.host.call("work_update", id=self.name, action="log", text=text)

    def ask_or_answer(self):
        reply = self.act("answer" if self.item.question else "ask")
        self.item.question = None if self.item.question else reply["question"]

    def remember(self):
        current = [
            name for name in self.memories if not any(name in each for each in self.superseded.values())
        ]
        old = self.chance.sample(current, self.chance.randint(0, 1)) if current else []
        reply = self.host.call("remember", text=(text := self.text()), paths=["pay.py"], supersedes=old)
        self.memories[reply["id"]] = text
        self.superseded[self.where].update(old)

    def commit(self, where=None):
        root = self.roots[where or self.where]
        self.project.git("add", "-A", cwd=root)
        self.project.git("commit", "-qm", "Work", "--allow-empty", cwd=root)

    def merge(self):
        """It fails on a conflict."""
        (other,) = set(NAMES) - {self.where}
        for where in NAMES:
            self.commit(where)
        self.project.git("merge", "--no-edit", other, cwd=self.roots[self.where])
        self.superseded[self.where] |= self.superseded[other]
        self.host.call("kb_index_sync")  # in place of waiting two seconds

    def restart(self):
        self.stack.close()
        self.hosts = {
            name: self.stack.enter_context(
                open_host("pyrite-kb", "builtin", root=root, home=self.project.home)
            )
            for name, root in self.roots.items()
        }

    def check(self):
        for where, host in self.hosts.items():
            for name, item in self.items.items():
                seen = host.call("work_list", id=name, limit=100)["item"]
                assert (seen["status"], seen.get("assignee")) == (item.status, item.holder), (where, name)
                assert {each["number"] for each in seen["criteria"] if each["done"]} == item.ticked
                logs = [each["text"] for each in seen.get("log", ()) if each["kind"] == "log"]
                assert sorted(logs) == sorted(item.logs)
                waiting = [each["id"] for each in seen.get("questions", ()) if "answer" not in each]
                assert waiting == [item.question] * bool(item.question)
            rules = host.call("project_brief", paths=["pay.py"], budget=30_000).get("rules", ())
            current = {each["id"]: each["text"] for each in rules if "Superseded by" not in each["text"]}
            assert current.keys() == self.memories.keys() - set().union(*self.superseded.values()), where
            assert all(self.memories[name] in text for name, text in current.items())
            assert not self.superseded[where] & {each["id"] for each in rules}


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(int(os.environ.get("PYRITE_MODEL_RUNS", "2"))))
def test_a_random_history(project, seed):
    with ExitStack() as stack:
        history = History(project, stack, random.Random(seed))
        for _ in range(40):
            history.step()
            history.check()
