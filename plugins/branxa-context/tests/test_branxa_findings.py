from branxa_support import Repo, fields

import kernel_branxa


def problems(repo):
    with repo.host() as host:
        return [each.message for each in host.run(lambda state: list(kernel_branxa.kernel_doctor(state)))]


def test_with_nothing_saved_the_hooks_are_quiet(repo, tmp_path):
    (tmp_path / "plain").mkdir()
    for place in (repo, Repo(tmp_path / "plain", repo.home)):
        assert problems(place) == []
        assert not place.call("project_brief", topic="tax").keys() & {"branch", "related", "unanswered"}
        found = place.call("search_all", query="tax")
        assert (found["count"], found.get("unanswered")) == (0, None)


def test_the_brief_says_where_the_branch_left_off(repo):
    repo.save("Add refunds", goal="Money back", nextSteps="write it;;test it", blockers="tax unclear")
    repo.cli("handoff", "reviewer", "Mind the yen")
    commit = repo.commit("second")
    repo.save("Auto-save after commit")
    context, handoff, commits = repo.call("project_brief")["branch"]
    assert context["title"] == "Add refunds"
    assert context["text"] == "Goal: Money back\nNext steps: write it; test it\nBlockers: tax unclear"
    assert (handoff["title"], handoff["text"]) == ("Handed to reviewer", "Mind the yen")
    assert (commits["title"], commits["text"]) == ("1 commit since that save", commit)
    repo.git("switch", "-c", "new")
    assert "the parent of new" in repo.call("project_brief")["branch"][0]["why"]


def test_other_branches_are_in_the_brief_only_on_their_topic(repo):
    repo.git("switch", "-c", "coupons")
    repo.save("Coupons", decisions="expiry is UTC")
    repo.git("switch", "main")
    assert "related" not in repo.call("project_brief", topic="invoices")
    [related] = repo.call("project_brief", topic="expiry")["related"]
    assert related["title"].startswith("Coupons (coupons, ")


def test_search_finds_an_old_save_once_and_its_id_reads_it(repo):
    for _ in range(2):
        repo.save("Rounding", decisions="bankers round in Zürich")
    repo.save("Auto-save after commit")
    repo.save("Invoices", decisions="A4")
    [found] = repo.call("search_all", query="zurich banker")["results"]
    assert found["id"] == repo.stored()[1]["id"]
    assert fields(repo.resume(entry=found["id"]))["Decisions"] == "bankers round in Zürich"
    assert repo.call("search_all", query="auto-save commit")["count"] == 0


def test_the_doctor_names_each_damaged_file(repo):
    repo.save("m")
    assert problems(repo) == []
    repo.write(".branxa/branches/other.json", "<<<<<<< HEAD")
    repo.write(".branxa/config.json", "{")
    history, config = problems(repo)
    assert "other.json holds the markers" in history
    assert "config.json is not valid JSON" in config
