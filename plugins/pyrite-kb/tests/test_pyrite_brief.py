"""What the pack adds to the brief and to search_all, and entries that know when their code moved."""

import pytest
from pyrite_support import ids


def code_moved(host, entry_id):
    return host.call("kb_get", entry_id=entry_id)["entry"].get("code_moved")


def test_the_brief_has_what_governs_the_files_and_who_works_on_them(project):
    project.write("../src/pay/card.py", "")
    project.note("payments", "Takes money. [[adr-1]] [[lunch]]", type="component", path="src/pay/")
    project.note("adr-1", "## Context\nLong ago.\n## Decision\nUse cents.", type="adr", status="accepted")
    project.note("adr-0", "About src/pay/card.py.", type="adr", status="superseded")
    project.note("style", "In `pay/card.py`, never log numbers.", type="standard")
    project.note("fix", "Fix src/pay/card.py:12.", type="task", status="claimed", assignee="kim")
    project.note("old-fix", "Fix src/pay/card.py.", type="task", status="done")
    project.note("search", "See https://example.org/src/pay/card.py", type="component", path="src/payroll")
    project.note("lunch", "Wombats eat grass.")
    with project.host() as host:
        brief = host.call("project_brief", paths=["src/pay/card.py"])
        assert (sorted(ids(brief, "rules")), ids(brief, "work")) == (["adr-1", "payments", "style"], ["fix"])
        assert "related" not in brief and "held by kim" in brief["work"][0]["text"]
        adr = next(item for item in brief["rules"] if item["id"] == "adr-1")
        assert "payments links to it" in adr["why"] and adr["text"] == "[accepted] Use cents."
        assert host.call(adr["more"]["tool"], **adr["more"]["arguments"])["entry"]["id"] == "adr-1"
        assert ids(host.call("project_brief", topic="wombat"), "related") == ["lunch"]
        assert ids(host.call("search_all", query="grass"), "results") == ["lunch"]


def test_reads_the_brief_and_qa_say_when_named_files_changed_or_went(project, tmp_path):
    for name in ("a", "b", "c"):
        project.write(f"../src/{name}.py", name)
    project.note("design", "`src/a.py`, src/b.py and src/c.py, unlike Node.js or src/never.py.", type="adr")
    project.note("part", type="component", path="src")
    project.commit()
    with project.host() as host:
        assert code_moved(host, "design") is None
        project.write("../src/a.py", "changed")
        assert (code_moved(host, "design"), code_moved(host, "part")) == (
            {"changed": ["src/a.py"]},
            {"changed": ["src"]},
        )
        (project.root / "src" / "b.py").unlink()
        project.commit()
        moved = {"changed": ["src/a.py"], "gone": ["src/b.py"]}
        assert code_moved(host, "design") == moved
        assert "src/b.py has gone" in host.call("project_brief", paths=["src/c.py"])["rules"][0]["text"]
        assert host.call("kb_qa_status")["issues_by_rule"]["code_moved"] == 2
        project.git("clone", "-q", project.root, tmp_path / "clone")
        host.call("kb_edit", kb_name="main", entry_id="design", action="append", text="Still true.")
        assert code_moved(host, "design") is None
    with project.host(root=tmp_path / "clone") as host:
        assert code_moved(host, "design") == moved


@pytest.mark.parametrize("name", ["guide.md", "guide.MD"])
def test_another_entry_is_not_code_that_moves(project, name):
    project.write(name, "Old.")
    project.note("design", f"See kb/{name}.", type="adr")
    project.commit()
    project.write(name, "New.")
    with project.host() as host:
        assert code_moved(host, "design") is None
