"""A small project on disk, and ways to look at its notes."""

import json
import os
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from kernel import KernelError
from kernel.testing import open_host, run_cli, serve

FIXTURES = Path(__file__).parent / "fixtures"
LIBRARY = {
    "src/core/fees.ts": (
        "// INVARIANT: a fine never exceeds the book's price\n"
        "/** Works out the fine for a late book. */\n"
        "export function lateFine(days: number): number { return days * 20 }\n"
    ),
    "src/core/loans.ts": "import { lateFine } from './fees.js'\nexport const closeLoan = () => lateFine(1)\n",
    "src/web/desk.ts": "import { closeLoan } from '../core/loans'\nexport function returnBook() { closeLoan() }\n",
    "src/web/app.ts": "import './desk'\n",
    "src/core/fees.test.ts": "import { lateFine } from './fees'\n",
    "tests/desk.spec.ts": "import '../src/web/desk'\n",
}
FEES = "src/core/fees.ts"


class Project:
    def __init__(self, root, home):
        self.root, self.home = root, home
        root.mkdir(exist_ok=True)

    def write(self, files):
        for name, content in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            content = json.dumps(content) if isinstance(content, dict) else content
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return self

    def append(self, name, text):
        self.write({name: (self.root / name).read_text("utf-8") + text})

    def git(self, *args, author="Test"):
        identity = ["-c", f"user.name={author}", "-c", "user.email=test@example.invalid"]
        env = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull}
        subprocess.run(["git", *identity, *args], cwd=self.root, env=env, check=True, capture_output=True)

    def commit(self, message="change", author="Test"):
        if not (self.root / ".git").exists():
            self.git("init")
        self.git("add", "-A")
        self.git("commit", "-m", message, author=author)

    def host(self, tier="admin", **settings):
        return open_host(
            "notes", "builtin", root=self.root, home=self.home, tier=tier, settings={"notes": settings}
        )

    def call(self, tool, /, **arguments):
        with self.host() as host:
            return host.call(tool, **arguments)

    def generate(self, files=None):
        return self.write(files or {}).call("notes_generate")

    def cli(self, *args):
        return run_cli(*args, cwd=self.root, home=self.home)

    def serve(self, *args):
        return serve("--packs", "notes", *args, cwd=self.root, home=self.home)

    def stored(self, name):
        return json.loads((self.root / ".ai-notes" / f"{name}.json").read_text("utf-8"))

    def imports(self, path):
        return {edge["to"] for edge in self.stored("graph")["edges"] if edge["from"] == path}

    def indexed(self):
        return sorted(entry["relativePath"] for entry in self.stored("index")["entries"])

    def unresolved(self):
        lines = (self.root / ".ai-notes/sources.jsonl").read_text("utf-8").splitlines()
        return sorted(spec for line in lines for spec in json.loads(line).get("unresolved", ()))

    def bytes(self, folder=".ai-notes"):
        files = (path for path in (self.root / folder).rglob("*") if path.is_file())
        return {path.relative_to(self.root / folder).as_posix(): path.read_bytes() for path in files}


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path.resolve() / "project", tmp_path / "home")


@pytest.fixture
def library(project):
    project.generate(LIBRARY)
    return project


@contextmanager
def refused(code, *words):
    with pytest.raises(KernelError) as caught:
        yield caught
    reply = json.dumps(caught.value.to_dict(), ensure_ascii=False)
    assert caught.value.code == code, reply
    assert [word for word in words if word not in reply] == [], reply


def paths(items):
    return [item["relativePath"] for item in items]


def problems(report):
    return {each["path"]: each["problem"] for each in report.get("problems", ())}
