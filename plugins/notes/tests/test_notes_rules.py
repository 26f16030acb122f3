"""Agents' instruction files in the brief, and with their memories in search."""

import json

import pytest
from notes_support import Project, refused

from kernel import Caller
from kernel.testing import open_host
from kernel_notes.governance.agent_rules import read_rule

LONG = "".join(f"- General advice number {n}.\n" for n in range(400))
FILES = {
    "AGENTS.md": f"# Rules\n<!-- draft -->\n{LONG}- Never round in `api/pay.ts`.\n"
    "See @docs/style.md, @.env, `@docs/no.md`.\n",
    "docs/style.md": "Short lines. @../AGENTS.md\n",
    "docs/no.md": "Not imported.\n",
    "api/CLAUDE.md": "Validate every request.\n",
    "api/AGENTS.md": "Validate every request.\n",
    "api/pay.ts": "export function charge() {}\n",
    "api/.cursor/rules/near.mdc": "---\nglobs: ./*.ts\n---\nNear.\n",
    "web/app.css": "a {}\n",
    "web/AGENTS.md": "No inline styles.\n",
    ".claude/rules/db/sql.md": '---\npaths:\n  - "db/**/*.{sql,py}"\n---\nMigrations only add.\n',
    ".cursor/rules/ts.mdc": "---\ndescription: Types: strict\nglobs: **/*.{ts,tsx}\nalwaysApply: false\n---\nNo any.\n",
    ".cursor/rules/forms.mdc": "---\ndescription: Building forms\nglobs:\nalwaysApply: false\n---\nUse zod.\n",
    ".serena/memories/deploy/steps.md": "Deploys go through the zeppelin queue.\n",
    ".claude/memory/flaky.md": "---\nname: flaky\ntype: project\n---\nThe walrus test is flaky.\n",
    ".gitignore": ".env\nCLAUDE.local.md\n",
    ".env": "KEY=hunter2\n",
    "CLAUDE.local.md": "My own port is 4001.\n",
}


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    base = tmp_path_factory.mktemp("rules").resolve()
    project = Project(base / "project", base / "home").write(FILES)
    (project.root / "CLAUDE.md").symlink_to("AGENTS.md")
    project.commit()
    project.write(
        {".claude/rules/new.md": "Uncommitted quokka rule.\n", ".claude/memory/mine.md": "My ocelot.\n"}
    )
    with project.host() as host:
        yield project, host


def rules(host, *paths, **arguments):
    brief = host.call("project_brief", paths=list(paths), **arguments)
    return {each["id"]: each for each in brief["rules"]}


def test_a_file_gets_the_rules_that_govern_it_the_most_particular_first(team):
    found = rules(team[1], "api/pay.ts")
    everywhere = {"AGENTS.md", "docs/style.md", ".claude/rules/new.md", "CLAUDE.local.md"}
    assert set(list(found)[:3]) == {".cursor/rules/ts.mdc", "api/.cursor/rules/near.mdc", "api/AGENTS.md"}
    assert set(list(found)[3:]) == everywhere
    assert (
        found["AGENTS.md"]["text"].startswith("- Never round") and "draft" not in found["AGENTS.md"]["text"]
    )
    assert set(rules(team[1], "web")) == everywhere | {"web/AGENTS.md"}
    assert set(rules(team[1], "db/new/one.sql")) == everywhere | {".claude/rules/db/sql.md"}


def test_a_topic_brings_the_rules_of_its_code_and_those_described_like_it(team):
    assert "api/AGENTS.md" in rules(team[1], topic="charge")
    assert ".cursor/rules/forms.mdc" in rules(team[1], topic="build a form")


def test_a_rules_call_reads_its_whole_file_and_no_call_reads_a_secret(team):
    project, host = team
    for path, item in rules(host, "api/pay.ts").items():
        reply = host.call(item["more"]["tool"], **item["more"]["arguments"])
        rest = host.call("code_symbol", path=path, body_offset=len(reply["body"]))
        assert reply["body"] + rest["body"] == (project.root / path).read_text()
    with refused("NOT_FOUND", "not in the index"):
        host.call("code_symbol", path=".env", body_offset=0)


@pytest.mark.parametrize(
    ("word", "path"),
    [
        ("zeppelin", ".serena/memories/deploy/steps.md"),
        ("walrus", ".claude/memory/flaky.md"),
        ("quokka", ".claude/rules/new.md"),
        ("zod", ".cursor/rules/forms.mdc"),
        ("inline", "web/AGENTS.md"),
    ],
)
def test_rules_and_committed_memories_are_searched(team, word, path):
    (hit,) = team[1].call("search_all", query=f"{word} ocelot")["results"]
    assert hit["id"] == path and word in team[1].call(hit["more"]["tool"], **hit["more"]["arguments"])["body"]


def test_a_tokens_holder_does_not_get_the_users_personal_rules(team):
    with open_host("notes", root=team[0].root, home=team[0].home, caller=Caller("bo", "read")) as host:
        assert "CLAUDE.local.md" not in rules(host, "api/pay.ts")
        with refused("NOT_FOUND"):
            host.call("code_symbol", path="CLAUDE.local.md", body_offset=0)


def test_a_rule_that_cannot_be_read_is_named_and_the_others_are_given(project, tmp_path):
    saved = "---\r\npaths: a.py\r\n---\r\nCafé.\r\n"
    project.write(
        {".claude/rules/ok.md": saved.encode("utf-16"), ".claude/rules/bad.md": "---\npaths: [a\n---\nx"}
    )
    project.write({"a.py": "", ".env": "hunter2", "../outside.md": "hunter2"})
    (project.root / "AGENTS.md").symlink_to(tmp_path / "outside.md")
    (project.root / "CLAUDE.md").symlink_to(".env")
    brief = project.call("project_brief", paths=["a.py"])
    assert [each["text"] for each in brief["rules"]] == ["Café."] and "hunter2" not in str(brief)
    for name in ("AGENTS.md", "CLAUDE.md", ".claude/rules/bad.md"):
        assert any(f"The rules in {name} are left out" in each for each in brief["warnings"])


@pytest.mark.parametrize(
    "globs",
    [
        "**/*.{ts,tsx}, docs/*.md",
        "*.{ts,tsx},docs/*.md",
        '"**/*.{ts,tsx}", "docs/*.md"',
        '["**/*.{ts,tsx}", "docs/*.md"]',
        "[**/*.{ts,tsx}, docs/*.md]",
        "\n  - **/*.{ts,tsx}\n  - /docs/*.md",
        "'**/*.{ts,tsx},docs/*.md'",
    ],
)
def test_globs_are_read_however_they_are_written(globs):
    rule = read_rule(".cursor/rules/a.mdc", f"---\ndescription: It's: this\nglobs: {globs}\n---\n- *Text*\n")
    assert rule.governed(["a/b.tsx", "docs/c.md", "c.md", "a.py"], "") == ["a/b.tsx", "docs/c.md"]
    assert (rule.always, rule.description, rule.body) == (False, "It's: this", "- *Text*")


def test_lines_from_far_apart_in_a_rule_file_do_not_read_as_one_passage(team):
    lines = rules(team[1], "api/pay.ts")["AGENTS.md"]["text"].splitlines()
    assert lines[:3] == ["- Never round in `api/pay.ts`.", "… # Rules", "- General advice number 0."]


def test_a_rule_file_takes_the_room_that_is_left_up_to_a_third_of_the_budget(project):
    whole = "\n".join(f'- Rule "{n}" is short.' for n in range(80))
    project.write({"a.py": "", "AGENTS.md": whole, "CLAUDE.md": LONG * 3})
    with project.host() as host:
        assert rules(host, "a.py")["AGENTS.md"]["text"] == whole
        for budget in (2000, 3000, 8000, 40_000):
            brief = host.call("project_brief", paths=["a.py"], budget=budget)
            text = brief["rules"][1]["text"]
            assert len(json.dumps(brief, ensure_ascii=False, separators=(",", ":"))) <= budget
            assert text.endswith("…") and budget / 6 < len(text) <= budget / 3


@pytest.mark.parametrize(
    "listing",
    ["```\n" + "src/a.py  # a file\n" * 300 + "```", "├── a.py\n" * 300, "```\nsrc\n|-- a.py\n```\n" * 99],
    ids=["block", "tree", "short trees"],
)
def test_a_listing_comes_after_the_rules_of_a_long_file(project, listing):
    project.write({"a.py": "", "AGENTS.md": f"# Layout\n\n{listing}\n\nAlways run:\n```\nmake\n```\n"})
    text = project.call("project_brief", paths=["a.py"])["rules"][0]["text"]
    assert text.startswith("# Layout\n… Always run:\n```\nmake\n```\n… ")
