"""Whose work an item is, and in which worktree, when calls come from several checkouts and servers."""

import pytest

pytestmark = pytest.mark.slow


@pytest.fixture
def call(project, tmp_path):
    """Each call has a new server, in the checkout that it names."""
    project.note("job", type="task", status="open")
    project.commit()
    roots = {"main": project.root}
    for name in ("author", "other"):
        roots[name] = tmp_path / name
        project.git("worktree", "add", "-q", "-b", name, roots[name])

    def called(place, tool, **arguments):
        with project.host(root=roots[place]) as host:
            return host.call(tool, **arguments)

    return called


@pytest.mark.parametrize(("claimed_in", "submitted_in"), [("author", "main"), ("main", "author")])
def test_work_keeps_its_worktree_when_the_main_one_claims_or_submits_it(call, claimed_in, submitted_in):
    call(claimed_in, "work_claim", id="job", assignee="kim")
    assert "warnings" not in call(submitted_in, "work_update", id="job", action="submit", by="kim")
    assert call("main", "work_list", id="job")["item"]["changes"]["branch"] == "author"
    call("main", "work_update", id="job", action="approve", by="lee")
    assert [each["branch"] for each in call("main", "work_list")["to_merge"]] == ["author"]


def test_only_the_holder_takes_work_to_another_linked_worktree_and_is_told(call):
    call("author", "work_claim", id="job", assignee="kim")
    for status, by, place in (("blocked", "lee", "other"), ("in_progress", "kim", "main")):
        moved = call(place, "work_update", id="job", action="move", status=status, by=by, text="Why.")
        assert moved["branch"] == "author"
    assert (
        "undo and submit there"
        in call("other", "work_update", id="job", action="submit", by="kim")["warnings"][0]
    )


def test_a_new_claim_in_the_main_worktree_takes_the_work_there(call):
    call("author", "work_claim", id="job", assignee="kim")
    call("author", "work_update", id="job", action="release")
    call("main", "work_claim", id="job", assignee="kim")
    assert call("other", "work_list", id="job")["item"]["branch"] == "main"


def test_a_holder_in_their_own_worktree_is_still_known_after_a_restart(call):
    lease = call("author", "work_claim", id="job", assignee="kim", lease_minutes=5)["lease_expires_at"]
    assert call("author", "work_update", id="job", action="log", text="Half.")["lease_expires_at"] > lease
    assert "warnings" not in call("author", "work_update", id="job", action="submit")
    call("author", "work_update", id="job", action="approve")
    *before, approval = call("main", "work_list", id="job")["item"]["log"]
    assert {each["by"] for each in before} == {"kim"} and approval["by"] != "kim"


@pytest.mark.parametrize(("place", "visitor"), [("main", ""), ("author", "lee")])
def test_a_call_without_a_name_is_not_the_holders_in_a_checkout_that_others_use(call, place, visitor):
    call(place, "work_claim", id="job", assignee="kim")
    if visitor:
        call(place, "work_update", id="job", action="log", text="Seen.", by=visitor)
    assert "does not show" in call(place, "work_update", id="job", action="submit")["warnings"][0]
