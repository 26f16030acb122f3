"""The kernel's small stored formats open from their fixtures. The journal's are in test_journal."""

import hashlib
import json
import os
import shutil
import sqlite3
from contextlib import closing

import jwt
import pytest

from kernel.testing import open_host
from kernel_support import CHECKOUT, GUARDED, SECRET, git, post

FIXTURES = CHECKOUT / "tests" / "fixtures"


@pytest.mark.slow
def test_a_stored_revocation_still_refuses_its_token(place):
    def token(sub):
        return jwt.encode({"sub": sub, "tier": "write", "exp": 4102444800, "aud": "kernel"}, SECRET)

    shutil.copytree(FIXTURES / "revoked-tokens", place.home / "data" / "revoked-tokens")
    with place.http(env=GUARDED) as team:
        assert [post(team.url, "whoami", token=token(sub)).status_code for sub in ("ada", "bo")] == [401, 200]


def test_a_stored_plan_of_a_killed_write_is_taken_back(place):
    kb = shutil.copytree(FIXTURES / "killed-write-1", place.root / "kb").resolve()
    # A plan holds only where it was written: it names its folder and its inode, and spare files the folder's depth.
    for spare in list(kb.glob(".kernel-6-*")):
        spare.rename(kb / spare.name.replace("-6-", f"-{len(kb.parts)}-"))
    plan = kb / ".kernel-write.json"
    here = {"folders": [str(kb)], "inode": plan.stat().st_ino}
    plan.write_text(json.dumps(json.loads(plan.read_text()) | here) + "\n")
    with open_host("builtin", "pyrite-kb", root=place.root, home=place.home) as host:
        reply = host.call("kb_create", kb_name="kb", entry_type="note", title="Next")
    assert "is now taken back" in json.dumps(reply["warnings"])
    assert sorted(each.name for each in kb.iterdir()) == ["a.md", "b.md", "hub.md", "kb.yaml", "notes"]
    assert (kb / "a.md").read_text() == (kb / "b.md").read_text() == "See [[hub]].\n"


def test_a_stored_signpost_leads_to_the_history_of_a_removed_worktree(place):
    def name(path):
        return hashlib.sha256(os.fsencode(path)).hexdigest()[:16]

    git(place.root, "init")
    data, removed = place.home / "data", name("/removed/worktree")
    signposts = data / "worktrees" / name(place.root.resolve() / ".git")
    for folder in (signposts, data / "journal"):
        folder.mkdir(parents=True)
    shutil.copy(FIXTURES / "worktree-signpost", signposts / removed)
    with closing(sqlite3.connect(data / "journal" / f"{removed}.db")) as db:
        db.executescript((FIXTURES / "journal-3.sql").read_text("utf-8"))
    with open_host("builtin", root=place.root, home=place.home) as host:
        assert [call["tool"] for call in host.call("history")["calls"]] == ["work_claim"]
