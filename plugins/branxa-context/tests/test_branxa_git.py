import json
import os
import subprocess
import sys

import pytest
from branxa_support import Repo, entry, fields

from kernel import NotConfigured


def test_outside_a_repository_each_tool_says_so(tmp_path):
    folder = Repo(tmp_path, tmp_path / "home")
    for action, arguments in {"save": {"message": "m"}, "resume": {}, "log": {}}.items():
        with pytest.raises(NotConfigured, match=f"Branxa {action} requires a git repository. Run `git init`"):
            folder.call(f"branxa_{action}", **arguments)


def test_a_save_before_the_first_commit_resumes_and_counts_that_commit(unborn):
    unborn.write("new.py")
    unborn.save("Begin")
    assert (fields(unborn.resume())["Files Changed"], fields(unborn.resume())["Recent Commits"]) == (
        "new.py",
        "(none)",
    )
    first = unborn.commit("first")
    assert fields(unborn.resume())["Commits Since Save"] == first


def test_changed_files_have_their_real_names(repo):
    repo.git("mv", "a.py", "größe 1.py")
    repo.write("dir/inner.py")
    repo.write('日本"語.txt')
    repo.save("m")
    assert repo.stored()[0]["filesChanged"] == ["größe 1.py", "dir/", '日本"語.txt']
    assert repo.stored()[0]["filesStaged"] == ["größe 1.py"]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_file_name_that_is_not_utf8_leaves_valid_json(repo):
    repo.write(os.fsdecode(b"caf\xe9"))
    repo.save("m")
    assert repo.stored()[0]["filesChanged"] == ["caf\udce9"]
    assert fields(repo.resume())["Task"] == "m"


def test_a_branch_name_too_long_for_a_file_still_saves(repo):
    for last in "ab":
        repo.git("switch", "-c", "語" * 60 + last)
        repo.save(last)
    assert fields(repo.resume(branch="語" * 60 + "a"))["Task"] == "a"
    assert "History Entries" not in repo.resume()


def test_a_subdirectory_and_a_linked_worktree_use_the_main_checkouts_store(repo):
    repo.write("src/b.py")
    repo.at("src").save("from below")
    linked = repo.worktree("linked", "-b", "feat")
    linked.write("only-here.py")
    linked.save("from beside")
    assert [repo.stored()[0]["task"], repo.stored("feat")[0]["task"]] == ["from below", "from beside"]
    assert repo.stored("feat")[0]["filesChanged"] == ["only-here.py"]
    assert fields(linked.resume(branch="main"))["Task"] == "from below"
    assert not (linked.path / ".branxa").exists()
    assert not (repo.path / "src/.branxa").exists()


def test_a_store_that_branxa_made_in_a_worktree_or_a_subdirectory_is_still_read(repo):
    linked = repo.worktree("linked", "-b", "feat")
    linked.write(".branxa/branches/feat.json", json.dumps([entry("old", branch="feat", goal="kept")]))
    linked.save("new")
    assert (fields(linked.resume())["Goal"], fields(linked.resume())["History Entries"]) == ("kept", "2")
    repo.write("pkg/.branxa/branches/main.json", json.dumps([entry("old")]))
    repo.at("pkg").save("new")
    assert [each["task"] for each in repo.at("pkg").stored()] == ["old", "new"]


def test_a_store_shared_through_git_counts_each_entry_once_and_not_as_a_change(repo):
    repo.save("one")
    repo.write(".branxa/.gitignore", "config.json\n")
    repo.git("add", ".branxa")
    repo.commit("share")
    assert repo.worktree("linked").call("branxa_log", all=True).startswith("Showing 1 context entry.")
    repo.save("two")
    repo.save("three")
    assert repo.stored()[2]["filesChanged"] == []


def test_the_worktrees_of_a_bare_repository_share_a_store(repo):
    repo.git("clone", "--bare", ".", "../bare.git")
    bare = repo.at("../bare.git")
    bare.worktree("one", "-b", "one").save("first")
    assert fields(bare.worktree("two", "-b", "two").resume(branch="one"))["Task"] == "first"


def test_a_submodule_has_its_own_store(repo):
    repo.git("clone", ".", "../library")
    repo.git("-c", "protocol.file.allow=always", "submodule", "add", str(repo.path.parent / "library"), "lib")
    repo.at("lib").save("inner")
    assert repo.at("lib").stored()[0]["task"] == "inner"
    assert repo.resume() == "No saved context found for branch 'main'."


def test_a_tag_named_like_the_branch_hides_nothing(repo):
    repo.write(
        ".branxa/branches/heads%2Fmain.json", json.dumps([entry("old", branch="heads/main", goal="kept")])
    )
    repo.git("tag", "main")
    assert repo.save("new") == "Saved context for branch 'main'."
    commit = repo.commit("second")
    assert (fields(repo.resume())["Goal"], fields(repo.resume())["Commits Since Save"]) == ("kept", commit)


def test_detached_commits_have_their_own_histories_which_follow_new_commits(repo):
    repo.commit("second")
    repo.git("switch", "--detach", "main~1")
    name = "HEAD@" + repo.git("rev-parse", "HEAD")[:12]
    assert repo.save("At the first", goal="bisect") == f"Saved context for branch '{name}'."
    repo.git("switch", "--detach", "main")
    assert repo.resume().startswith("No saved context found for branch 'HEAD@")
    assert "bisect" not in repo.resume()
    repo.git("switch", "--detach", "main~1")
    commit = repo.commit("a fix")
    assert fields(repo.resume())["Commits Since Save"] == commit
    repo.save("Fixed")
    assert (fields(repo.resume())["Task"], fields(repo.resume())["Goal"]) == ("Fixed", "bisect")
    repo.git("switch", "-c", "keep")
    assert fields(repo.resume())["Task"] == "Fixed"


def test_of_branxas_one_detached_history_only_this_commits_saves_show(repo):
    here = entry("here", branch="HEAD", recentCommits=[repo.git("log", "--format=%h %s")])
    there = entry("there", "2025-03-02T10:00:00.000Z", branch="HEAD", recentCommits=["0000000 other"])
    repo.write(".branxa/branches/HEAD.json", json.dumps([here, there]))
    repo.git("switch", "--detach")
    assert fields(repo.resume())["Task"] == "here"
    assert fields(repo.resume(branch="HEAD"))["Task"] == "there"


def test_a_save_during_a_rebase_belongs_to_the_branch(repo):
    repo.git("switch", "-c", "feat")
    repo.commit("second")
    subprocess.run(["git", "rebase", "--exec", "false", "main"], cwd=repo.path, capture_output=True)
    assert repo.git("branch", "--show-current") == ""
    assert repo.save("mid-rebase") == "Saved context for branch 'feat'."


def test_a_renamed_branch_keeps_its_history_until_the_old_name_is_used_again(repo):
    repo.save("Begin", goal="kept")
    repo.git("branch", "-m", "interim")
    repo.git("branch", "-m", "trunk")
    repo.save("Renamed")
    assert (fields(repo.resume())["Goal"], fields(repo.resume())["History Entries"]) == ("kept", "2")
    repo.git("branch", "main")
    assert "kept" not in repo.resume()


@pytest.mark.slow
def test_started_in_a_subdirectory_it_finds_the_store_and_the_editors_files_there(repo):
    repo.write("pkg/.branxa/branches/main.json", json.dumps([entry("old", goal="kept")]))
    repo.write("pkg/.claude/memory.json", '{"Task": "From memory", "next_steps": ["ship"]}')
    repo.at("pkg").cli("save", "--auto")
    shown = fields(repo.at("pkg").cli("resume"))
    assert (shown["Task"], shown["Goal"], shown["Next Steps"]) == ("From memory", "kept", "ship")
    assert not (repo.path / ".branxa").exists()


class TestANewBranch:
    @pytest.fixture(autouse=True)
    def family(self, repo):
        repo.save("On main")
        repo.git("switch", "-c", "sibling")
        repo.save("On sibling")
        repo.git("switch", "-c", "base", "main")
        repo.commit("base work")
        repo.save("On base", nextSteps="go on")

    @pytest.mark.parametrize(
        ("command", "task"),
        [
            ("switch -c new", "On base"),
            ("switch -c new main", "On main"),
            ("switch -c new sibling", "On sibling"),
        ],
    )
    def test_offers_its_parents_context(self, repo, command, task):
        repo.git(*command.split())
        text = repo.resume()
        assert text.startswith("No saved context found for branch 'new'.\n\nIt was made from")
        assert fields(text)["Task"] == task

    def test_offers_it_under_a_trunks_name_too(self, repo):
        repo.git("switch", "-c", "develop", "main")
        assert fields(repo.resume())["Task"] == "On main"

    def test_is_not_made_up_from_a_revision(self, repo):
        for name in ("base~1", "base@{0}"):
            assert "It was made from" not in repo.resume(branch=name)

    def test_finds_its_parent_without_a_reflog(self, repo):
        repo.git("switch", "-c", "new")
        repo.git("reflog", "expire", "--expire=all", "--all")
        assert fields(repo.resume())["Task"] == "On base"

    def test_in_a_worktree_offers_the_main_checkouts_branch(self, repo):
        assert fields(repo.worktree("linked", "-b", "new").resume())["Task"] == "On base"

    def test_passes_over_a_parent_with_nothing_to_say(self, repo):
        repo.git("switch", "-c", "middle")
        repo.git("switch", "-c", "new")
        commit = repo.commit("new work")
        repo.save("Auto-save after commit")
        assert (fields(repo.resume())["Task"], fields(repo.resume())["Commits Since Save"]) == (
            "On base",
            commit,
        )
        repo.save("Its own")
        assert "On base" not in repo.resume()

    def test_never_takes_a_sibling_for_its_parent(self, repo):
        (repo.path / ".branxa/branches/main.json").unlink()
        repo.git("switch", "-c", "new", "main")
        repo.git("reflog", "expire", "--expire=all", "--all")
        assert repo.resume() == "No saved context found for branch 'new'."
