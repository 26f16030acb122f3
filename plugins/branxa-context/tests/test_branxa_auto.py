import json
import shutil

import pytest
from branxa_support import SAMPLES, needs_samples
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

KEYS = ("task", "goal", "approaches", "decisions", "currentState", "nextSteps", "blockers")


def saved(repo):
    return [repo.stored()[-1][key] for key in KEYS]


@needs_samples
@pytest.mark.parametrize("editor", ["claude", "antigravity"])
def test_auto_extracts_what_branxa_did(repo, editor):
    shutil.copytree(SAMPLES / "auto-inputs" / editor, repo.path, dirs_exist_ok=True)
    repo.save("", auto=True)
    [expected] = json.loads((SAMPLES / f".branxa/branches/auto%2F{editor}.json").read_bytes())
    assert saved(repo) == [expected[key] for key in KEYS]


def test_arguments_win_field_by_field_and_claude_is_used_alone(repo):
    repo.write(
        ".claude/memory.json", json.dumps({"task": "t", "goal": "g", "decisions": ["d"], "state": "s"})
    )
    repo.write(".antigravity/walkthrough.md", "Blocker: unused")
    repo.save("mine", decisions="my own", auto=True)
    assert saved(repo) == ["mine", "g", [], ["my own"], "s", [], []]


def test_a_transcript_is_read_in_each_of_its_shapes(repo):
    blocks = [
        {"type": "tool_result", "text": "Decision: no"},
        {"type": "text", "text": "**Decision:** blocks"},
    ]
    lines = [{"text": "# Fix tax"}, {"message": {"content": blocks}}, {"content": "DECISION: upper"}, [1], 5]
    repo.write(".claude/session.jsonl", "\n")
    repo.write(".claude/sessions/latest.jsonl", "\n".join(map(json.dumps, lines)) + "\nCurrent state: plain")
    repo.save("", auto=True)
    assert saved(repo) == ["Fix tax", "", [], ["blocks", "upper"], "plain", [], []]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_antigravitys_two_folders_are_merged_however_they_were_saved(repo, encoding, newline):
    files = {
        ".antigravity/task.md": "# Café\n\ngoal: old\n",
        ".antigravity/implementation_plan.md": "- [x] one\n2) two\n- Decision: A4\n---\nNext step: font\n",
        "antigravity/task.md": "Task: Café menu\nGoal: print\n",
        "antigravity/implementation_plan.md": "* one\nApproach: three\n",
    }
    for name, text in files.items():
        repo.write(name, text.replace("\n", newline).encode(encoding))
    repo.save("", auto=True)
    assert saved(repo) == [
        "Café menu",
        "print",
        ["one", "two", "three"],
        ["A4"],
        "(not specified)",
        ["font"],
        [],
    ]


def test_a_broken_file_is_named_and_the_next_is_used(repo):
    repo.write(".claude/branxa-memory.json", "{oops")
    repo.write(".claude/memory.json", '{"goal": "g"}')
    assert "branxa-memory.json is not valid JSON" in repo.save("m", auto=True)
    assert repo.stored()[0]["goal"] == "g"


def test_a_link_out_of_the_project_is_not_read_and_finding_nothing_is_said(repo, tmp_path):
    (tmp_path / "private.txt").write_text("private words")
    (repo.path / ".claude").mkdir()
    (repo.path / ".claude/session.jsonl").symlink_to(tmp_path / "private.txt")
    reply = repo.save("", auto=True)
    assert "not inside" in reply
    assert "auto found nothing" in reply
    assert repo.stored()[0]["task"] == "Context update"


_PIECES = [
    "task:",
    "Decision: ",
    "**",
    "- ",
    "1. ",
    "x",
    "\n",
    "\r",
    "{",
    "}",
    "[",
    "]",
    '"content":',
    '"\\ud800"',
    "null",
]


@pytest.mark.slow
@settings(
    derandomize=True, database=None, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
@given(
    st.sampled_from([".claude/memory.json", ".claude/session.jsonl", "antigravity/implementation_plan.md"]),
    st.lists(st.sampled_from(_PIECES)).map("".join) | st.binary(),
)
def test_whatever_an_editors_file_holds_the_save_is_made(repo, name, content):
    path = repo.write(name, content)
    assert repo.save("mine", auto=True).startswith("Saved context")
    assert repo.stored()[-1]["task"] == "mine"
    path.unlink()
