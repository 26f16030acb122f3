"""The brief and the search that every pack answers."""

import json
import threading
import time

import pytest

from kernel import NotConfigured, ValidationFailed, current_call
from kernel.kit.findings import Finding
from kernel_support import git, plugin


def finding(name, **more):
    return Finding(name, more.pop("title", name), "page", "echo", {"text": name}, **more)


def naming_the_focus(focus):
    return [finding(path, section="impact", why="changed") for path in focus.paths]


def focus_of(place, **arguments):
    with place.host({"focus": plugin(kernel_brief=naming_the_focus)}) as host:
        return sorted(item["id"] for item in host.call("project_brief", **arguments).get("impact", ()))


def commit(place, name):
    (place.root / name).write_text(name)
    git(place.root, "add", name)
    git(place.root, "commit", "-m", name)


def test_the_focus_is_what_changed_on_the_branch_and_in_the_work_tree(place):
    git(place.root, "init", "-b", "main")
    commit(place, "old.py")
    assert focus_of(place) == ["old.py"]
    git(place.root, "checkout", "-b", "work")
    commit(place, "committed é.py")
    git(place.root, "checkout", "main")
    commit(place, "on main.py")
    git(place.root, "checkout", "work")
    (place.root / "new file.py").touch()
    (place.root / ".output").mkdir()
    (place.root / ".output" / "generated.json").touch()
    assert focus_of(place) == ["committed é.py", "new file.py"]
    assert focus_of(place, paths=[str(place.root / "old.py"), ".\\gone.py"]) == ["gone.py", "old.py"]
    with pytest.raises(ValidationFailed):
        focus_of(place, paths=["../outside"])


def test_without_git_or_findings_the_brief_says_so(host):
    brief = host.call("project_brief")
    assert "not a git repository" in brief["focus"]["basis"] and "Nothing on record" in brief["note"]


@pytest.mark.parametrize("budget", [1000, 8000])
def test_the_brief_keeps_to_its_budget_and_counts_what_it_cut(place, budget):
    rules = [finding(f"rule-{n}", section="rules", text="words " * 200, weight=0.9) for n in range(100)]
    work = [finding("task", section="work", why="names a.py", weight=0.8)]
    with place.host({"one": plugin(kernel_brief=rules), "two": plugin(kernel_brief=work)}) as host:
        brief = host.call("project_brief", topic="anything", budget=budget)
    assert len(json.dumps(brief, ensure_ascii=False, separators=(",", ":"))) <= budget
    assert len(brief["rules"]) + brief["cut"]["rules"] == 100
    more = {"tool": "echo", "arguments": {"text": "task"}}
    assert brief["work"] == [{"id": "task", "kind": "page", "why": "names a.py", "more": more}]


@pytest.mark.slow
def test_a_pack_that_fails_or_is_slow_is_named_and_spoils_nothing(place, monkeypatch):
    monkeypatch.setattr("kernel.builtin.gather.TIMEOUT_SECONDS", 2)
    release = threading.Event()

    def refusing():
        raise NotConfigured("No folder.")

    answers = {"good": [finding("a")], "slow": lambda: release.wait(60), "crashes": lambda: 1 / 0}
    answers |= {"refuses": refusing, "muddled": ["text"]}
    with place.host({name: plugin(kernel_search=answer) for name, answer in answers.items()}) as host:
        reply = host.call("search_all", query="a")
        release.set()
    assert [hit["id"] for hit in reply["results"]] == ["a"]
    codes = {each["pack"]: each["error_code"] for each in reply["unanswered"]}
    assert codes == {
        "slow": "BUSY",
        "crashes": "INTERNAL",
        "refuses": "NOT_CONFIGURED",
        "muddled": "INTERNAL",
    }


def test_packs_hits_are_fused_by_how_well_they_match_and_a_file_shows_once(place):
    weak = [finding("w1", text="a refund"), finding("w2", text="refund", source="/same")]
    strong = [finding("s1", title="Refund retries"), finding("s2", text="retry a refund", source="/same")]
    with place.host({"weak": plugin(kernel_search=weak), "strong": plugin(kernel_search=strong)}) as host:
        pages = [host.call("search_all", query="refund retry", limit=2, offset=offset) for offset in (0, 2)]
    assert [[hit["id"] for hit in page["results"]] for page in pages] == [["s1", "s2"], ["w1"]]


def test_the_brief_is_also_a_prompt_and_a_command(place):
    with place.host({"focus": plugin(kernel_brief=naming_the_focus)}) as host:
        assert '- page a.py (changed)\n  more: echo {"text": "a.py"}' in host.prompt(
            "project_brief", paths="a.py"
        )
    assert place.json("brief", "--topic", "refunds")["focus"] == {"topic": "refunds"}
    assert place.json("search", "two", "words")["query"] == "two words"


def test_hundreds_of_new_files_in_one_folder_do_not_crowd_out_the_work(place):
    git(place.root, "init")
    for name in [*(f"mirror/{number}.md" for number in range(300)), "src/pay.py"]:
        (place.root / name).parent.mkdir(exist_ok=True)
        (place.root / name).touch()
    assert "src/pay.py" in focus_of(place, budget=40_000)


@pytest.mark.parametrize("budget", [500, 1000, 4000])
def test_warnings_and_a_long_focus_count_against_the_budget(place, budget):
    def warning():
        current_call().warn("w" * (budget // 5))
        return [finding(f"rule-{n}", section="rules") for n in range(100)]

    paths = ["long/" * 800, *(f"gone-{n}" for n in range(500))] if budget > 1000 else []
    with place.host({"one": plugin(kernel_brief=warning)}) as host:
        brief = host.call("project_brief", paths=paths, topic="t" * 1000, budget=budget)
    assert len(json.dumps(brief, ensure_ascii=False, separators=(",", ":"))) <= budget
    assert len(brief.get("rules", ())) + brief["cut"]["rules"] == 100
    assert not paths or "gone-0, gone-1 and 498 more" in brief["warnings"][0]


def test_one_path_needs_no_list_and_a_blank_one_is_not_the_whole_project(place):
    assert focus_of(place, paths="a, b.py") == focus_of(place, paths=["a, b.py", ""]) == ["a, b.py"]


def test_a_search_for_too_large_a_page_gets_the_largest_and_a_warning(place):
    with place.host({"many": plugin(kernel_search=[finding(f"a{n}") for n in range(60)])}) as host:
        reply = host.call("search_all", query="a", limit=100)
    assert (reply["count"], reply["limit"], reply["has_more"]) == (50, 50, True)
    assert "at most 50" in reply["warnings"][0]


@pytest.mark.slow
def test_a_command_waits_for_a_pack_that_is_making_progress_with_its_index(place, monkeypatch):
    monkeypatch.setattr("kernel.builtin.gather.TIMEOUT_SECONDS", 2)

    def indexing():
        for step in range(30):
            current_call().progress(step, 30)
            time.sleep(0.1)
        yield "a"

    with place.host(
        {"big": plugin(kernel_open=indexing, kernel_search=lambda state: [finding(state)])}
    ) as host:
        assert [hit["id"] for hit in host.call("search_all", query="a")["results"]] == ["a"]


def test_a_finding_with_an_empty_id_or_kind_is_still_shown_as_text(place):
    with place.host({"odd": plugin(kernel_brief=[Finding("", "Nameless", "", "echo")])}) as host:
        assert "Nameless" in host.prompt("project_brief", topic="any")
