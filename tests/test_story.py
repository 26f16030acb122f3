"""Two agents in two worktrees, each with a real server, on one change."""

import pytest

from kernel import KernelError
from kernel.testing import open_host
from kernel_support import Place, git, wait_for

FILES = {
    ".gitignore": ".ai-notes/\n",
    "shop/pay.py": 'def charge(cents):\n    assert cents > 0, "a charge must be positive"\n',
    "shop/cart.py": "from shop.pay import charge\n",
    "shop/logo.py": "COLOUR = 'red'\n",
    "tests/test_pay.py": "from shop.pay import charge\n",
    "kb/kb.yaml": "name: team\nkb_type: software\n",
    "kb/cents.md": "---\nid: cents\ntitle: Whole cents\ntype: standard\n---\nNever a float in `shop/pay.py`.\n",
    "kb/brand.md": "---\nid: brand\ntitle: Brand\ntype: standard\n---\nKeep `shop/logo.py` red.\n",
    "kb/retry.md": "---\nid: retry\ntitle: Retry charges\ntype: task\nstatus: open\n---\nIn `shop/pay.py`.\n",
}


def texts(brief, section):
    return {item["id"]: item.get("text", "") for item in brief.get(section, ())}


@pytest.fixture
def agents(tmp_path):
    place = Place(tmp_path).write(FILES).commit()
    git(place.root, "worktree", "add", "../ana", "-b", "retries")
    git(place.root, "worktree", "add", "../bo")
    with (
        place.serve("--root", tmp_path / "ana", "--auto-generate") as ana,
        place.serve("--root", tmp_path / "bo", "--auto-generate") as bo,
    ):
        yield ana, bo


def answered(agent, **arguments):
    """The brief, once every pack is open."""
    return wait_for(lambda: "unanswered" not in (brief := agent.call("project_brief", **arguments)) and brief)


@pytest.mark.slow
def test_one_agent_begins_a_change_and_another_resumes_it(agents, tmp_path):
    (ana, bo), task = agents, {"kb_name": "team", "task_id": "retry"}
    brief = answered(ana, paths=["shop/pay.py"])
    assert (list(texts(brief, "rules")), list(texts(brief, "work"))) == (["cents"], ["retry"])
    for fact in ("shop/cart.py", "tests/test_pay.py", "a charge must be positive"):
        assert fact in str(texts(brief, "impact"))

    ana.call("task_claim", **task, assignee="ana")
    with pytest.raises(KernelError, match="ana"):
        bo.call("task_claim", **task, assignee="bo")
    assert "ana" in texts(answered(bo, paths=["shop/pay.py"]), "work")["retry"]

    with (tmp_path / "ana/shop/pay.py").open("a") as source:
        source.write("ATTEMPTS = 3\n")
    adr = ana.call(
        "sw_new_adr", title="Three attempts", decision="No fourth.", status="accepted", paths=["shop/pay.py"]
    )
    ana.call("branxa_save", message="Half done", goal="Retry charges", nextSteps="Add the backoff")

    decision = tmp_path / "ana/kb" / adr["filename"]
    written = decision.read_bytes()
    ana.call("kb_delete", kb_name="team", entry_id=adr["id"])
    assert not decision.exists()
    assert ana.call("undo")["tool"] == "kb_delete"
    assert decision.read_bytes() == written
    assert ana.call("search_all", query="three attempts")["results"][0]["id"] == adr["id"]

    ana.call("task_release", **task)
    git(tmp_path / "ana", "add", ".")
    git(tmp_path / "ana", "commit", "-m", "Limit the attempts")
    git(tmp_path / "ana", "switch", "--detach")
    git(tmp_path / "bo", "switch", "retries")

    brief = wait_for(lambda: adr["id"] in texts(brief := answered(bo), "rules") and brief)
    assert "Add the backoff" in str(texts(brief, "branch")) and "brand" not in texts(brief, "rules")
    assert "has changed since" in texts(brief, "rules")["cents"]
    for item in (item for section in ("branch", "impact", "rules", "work") for item in brief[section]):
        assert bo.call(item["more"]["tool"], **item["more"]["arguments"])
    assert bo.call("task_next", kb_name="team", assignee="bo")["task_id"] == "retry"


def test_a_memory_of_a_symbol_is_tied_to_the_file_that_defines_it(place):
    (pay := place.root / "pay.py").write_text(
        "class Card:\n    def charge(self): ...\n\n\ndef check(): ...\n"
    )
    for name in ("one.py", "two.py"):
        (place.root / name).write_text("def load_config(): ...\n")
    with open_host("builtin", "pyrite-kb", "notes", root=place.root, home=place.home) as host:
        host.call("code_symbol", path="pay.py")
        assert host.call("remember", text="`Card.charge` is not safe to repeat.")["paths"] == ["pay.py"]
        assert host.call("remember", text="It is slow.", paths="check")["paths"] == ["pay.py"]
        assert "paths" not in host.call("remember", text="Run `check`, and never `load_config`.")
        pay.write_text(pay.read_text().replace("(self)", "(self, key)"))
        told = [each["text"] for each in host.call("project_brief", paths=["pay.py"])["rules"]]
    assert sum("pay.py has changed" in each for each in told) == 2
