"""Random histories against a plain model. PYRITE_MODEL_RUNS=400 runs it long."""

import copy
import os
import shutil
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule
from pyrite_support import Project, found, ids, refused

from kernel.kit.frontmatter import Document

IDS = st.sampled_from(["a", "b", "c", "d"])
WORDS = ("walrus", "narwal", "wombat")
VALUES = st.sampled_from([0, False, "no", "2025-01-31", "a: b", "é #x", ["x", 7], {"k": None}]) | st.text(
    min_size=1, max_size=5
)


@dataclass
class Item:
    kind: str
    words: list
    """Plain words and [[links]]."""
    links: list = field(default_factory=list)
    value: object = None
    holder: str | None = None


class Machine(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp())
        self.project, self.stack = Project(self.folder), ExitStack()
        self.model, self.undone = {}, None
        self.restart()

    def teardown(self):
        self.stack.close()
        shutil.rmtree(self.folder)

    def write(self, tool, refusal, **arguments):
        """Whether it was done. It must be refused exactly when the model says so."""
        if refusal:
            with refused(refusal):
                self.host.call(tool, **arguments)
            return False
        files = self.files()
        self.host.call(tool, **arguments)
        if files != self.files():
            self.undone = copy.deepcopy(self.model)
        return True

    def change(self, tool, name, refusal=None, **arguments):
        key = "task_id" if tool.startswith("task") else "entry_id"
        return self.write(
            tool, refusal if name in self.model else "NOT_FOUND", kb_name="main", **{key: name}, **arguments
        )

    def files(self):
        return {path: path.read_bytes() for path in self.project.kb.rglob("*.md")}

    @rule(name=IDS, kind=st.sampled_from(["note", "task"]), word=st.sampled_from(WORDS), other=IDS)
    def create(self, name, kind, word, other):
        arguments = {"entry_type": kind, "title": "Some title", "id": name, "body": f"{word} [[{other}]]"}
        if self.write("kb_create", name in self.model and "ENTRY_EXISTS", kb_name="main", **arguments):
            self.model[name] = Item(kind, [word, f"[[{other}]]"])

    @rule(name=IDS, value=VALUES)
    def update(self, name, value):
        if self.change("kb_update", name, value=value):
            self.model[name].value = value

    @rule(name=IDS, word=st.sampled_from(WORDS))
    def append(self, name, word):
        if self.change("kb_edit", name, action="append", text=word):
            self.model[name].words.append(word)

    @rule(name=IDS, new=IDS, folder=st.sampled_from([None, "", "x/y"]))
    def rename(self, name, new, folder):
        if self.change(
            "kb_rename", name, new != name and new in self.model and "ENTRY_EXISTS", new_id=new, folder=folder
        ):
            self.model[new] = self.model.pop(name)
            for item in self.model.values():
                item.words = [f"[[{new}]]" if word == f"[[{name}]]" else word for word in item.words]
                item.links = [new if link == name else link for link in item.links]

    @rule(name=IDS, other=IDS)
    def link(self, name, other):
        refusal = "NOT_FOUND" if {name, other} - self.model.keys() else name == other and "VALIDATION_FAILED"
        if self.write("kb_link", refusal, source_id=name, source_kb="main", target_id=other):
            self.model[name].links.append(other)

    @rule(name=IDS, who=st.sampled_from(["kim", "lee", None]))
    def claim_or_release(self, name, who):
        item = self.model.get(name)
        refusal = item and (
            "NOT_FOUND" if item.kind != "task" else bool(item.holder) == bool(who) and "CONFLICT"
        )
        if self.change("task_claim" if who else "task_release", name, refusal, assignee=who):
            item.holder = who

    @rule(name=IDS)
    def delete(self, name):
        if self.change("kb_delete", name):
            del self.model[name]

    @precondition(lambda self: self.undone is not None)
    @rule()
    def undo(self):
        self.host.call("undo")
        self.model, self.undone = self.undone, self.model

    @rule(name=IDS, word=st.sampled_from([*WORDS, None]))
    def edit_by_hand(self, name, word):
        file = next(
            (path for path, data in self.files().items() if Document.parse(data).fields["id"] == name), None
        )
        if file and word:
            file.write_bytes(file.read_bytes() + f"{word}\n".encode())
            self.model[name].words.append(word)
        elif file:
            file.unlink()
            del self.model[name]
        elif word:
            self.project.note(name, word, folder="by-hand", title="Some title")
            self.model[name] = Item("note", [word])
        self.undone = None
        self.host.call("kb_index_sync")  # in place of waiting two seconds

    @rule()
    def restart(self):
        self.stack.close()
        self.host = self.stack.enter_context(self.project.host(kbs=[self.project.kb]))
        self.host.call("kb_list")

    @rule()
    def delete_the_index(self):
        shutil.rmtree(next(self.project.home.rglob("indexes")), ignore_errors=True)

    def targets(self, name):
        item = self.model[name]
        return {*item.links, *(word[2:-2] for word in item.words if word[0] == "[")} - {name}

    def observe(self, host):
        listed = host.call("kb_list_entries")["entries"]
        assert sorted(entry["id"] for entry in listed) == sorted(self.model)
        for word in WORDS:
            assert set(found(host, word)) == {name for name, item in self.model.items() if word in item.words}
        for name, item in self.model.items():
            entry = host.call("kb_get", entry_id=name)["entry"]
            seen = entry["body"].split(), entry["metadata"].get("value"), entry.get("assignee")
            assert repr(seen) == repr((item.words, item.value, item.holder))
            assert set(ids(entry, "outlinks")) == self.targets(name)
            assert set(ids(entry, "backlinks")) == {
                other for other in self.model if name in self.targets(other)
            }
        return listed, host.call("kb_qa_validate", severity="info")

    @invariant()
    def the_tools_agree_with_the_model_and_with_a_fresh_index(self):
        with (
            tempfile.TemporaryDirectory() as home,
            self.project.host(kbs=[self.project.kb], home=Path(home)) as fresh,
        ):
            assert self.observe(self.host) == self.observe(fresh)


TestRandomHistories = pytest.mark.slow(Machine.TestCase)
TestRandomHistories.settings = settings(
    max_examples=int(os.environ.get("PYRITE_MODEL_RUNS", "8")),
    stateful_step_count=25,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
