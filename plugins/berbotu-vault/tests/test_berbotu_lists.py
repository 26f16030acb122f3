import os
import shutil

import pytest
from berbotu_support import in_days, lines, titles

from kernel.kit.watch import is_recent
from kernel_support import wait_for


def test_demos_list_newest_first_in_the_originals_line(label):
    label.record("demos/a.md", title="Old", stage="Passed", score=3, received="2025-01-05")
    label.record("demos/b.md", track="New", stage="listening", score=8.5, received="2025-03-01")
    label.record("demos/c.md", title="Zero", stage="Listening", score=0, received="2025-02-01")
    label.record("demos/Bare.md")
    assert label.call("list_demos").split("\n") == [
        "[Listening] Kiko — New ⭐8.5 (received 2025-03-01)",
        "[Listening] Kiko — Zero ⭐0 (received 2025-02-01)",
        "[Passed] Kiko — Old ⭐3 (received 2025-01-05)",
        "[no stage] Kiko — Bare (no date)",
    ]


def test_scheduled_with_limit_one_is_the_next_release(label):
    for title, days in {"Far": 90, "Next": 0, "Late": -9, "Later": -3, "Soon": 5}.items():
        label.record(f"releases/{title}.md", stage="Scheduled", release_date=in_days(days), genre="Dub")
    label.record("releases/Out.md", stage="Released", release_date=in_days(-1))
    label.record("releases/Debut.md", stage="Released", release_date=in_days(-400))
    label.record("releases/Someday.md", stage="Scheduled", release_date="TBD")
    reply = label.call("list_releases", stage="Scheduled", limit=1)
    assert lines(reply) == [f"[Scheduled] {in_days(0)} · Kiko — Next (single · Dub)"]
    assert "Showing 1 of 6 releases. For more, give offset 1." in reply
    assert "Overdue releases/Late.md" in reply
    assert titles(label.call("list_releases")) == [
        "Next",
        "Soon",
        "Far",
        "Late",
        "Later",
        "Out",
        "Debut",
        "Someday",
    ]


def test_twelve_releases_with_repeated_keys_list_as_twelve_and_the_last_wins(label):
    head = "artist: Kiko\nstage: Idea\nig_posted: true\nig_posted: true\nstage: Released\n"
    for month in range(1, 13):
        label.write(f"releases/{month}.md", f"---\n{head}release_date: 2024-{month:02}-01\n---\n")
    reply = label.call("list_releases", stage="Released")
    assert reply.split("\n") == [f"[Released] 2024-{n:02}-01 · Kiko — {n} (single)" for n in range(12, 0, -1)]


def test_eps_and_singles_can_each_be_left_out(label):
    label.record("releases/a.md", type="E.P.")
    label.record("releases/EPs/b.md", type="release")
    label.record("releases/c.md", type="release", format="Single")
    label.record("releases/d.md", type="Album")
    assert [each.split(" (")[1] for each in lines(label.call("list_releases"))] == [
        "EP)",
        "EP)",
        "single)",
        "Album)",
    ]
    assert titles(label.call("list_releases", includeEps=False)) == ["c", "d"]
    assert titles(label.call("list_releases", includeTracks="false")) == ["a", "b", "d"]


def test_folders_are_found_at_any_depth_and_the_nearest_decides(label):
    for name in ("Label/DEMOS/2025/a.MD", "releases/demos/b.markdown", "demos/Releases/c.md", "state.md"):
        label.record(name)
    for name in (".trash/demos/gone.md", "demos/.hidden.md", "my-demos/x.md", "demos/cover.png"):
        label.record(name)
    label.write("demos/README.md", "# What goes here\n")
    assert label.call("list_demos") == "[no stage] Kiko — a (no date)\n[no stage] Kiko — b (no date)"
    assert titles(label.call("list_releases")) == ["c"]


def test_folders_keys_and_stages_are_settings(label):
    label.write(
        "kernel.toml",
        '[berbotu-vault]\ndemo_folders = "A&R/Inbox"\ndemo_stages = ["Fresh", "On hold"]\n'
        'keys = { artist = "name", stage = "phase" }\n',
    )
    label.write("a&r/inbox/x.md", "---\nname: Kiko\nphase: on_hold\nstatus: draft\n---\n")
    assert label.call("list_demos", stage="ON HOLD") == "[On hold] Kiko — x (no date)"
    with label.host() as host:
        schemas = {each["name"]: each["inputSchema"]["properties"] for each in host.tools()}
    assert (
        schemas["list_demos"]["stage"]["enum"] == schemas["add_demo"]["stage"]["enum"] == ["Fresh", "On hold"]
    )
    assert "Scheduled" in schemas["list_releases"]["stage"]["enum"]


def test_a_wrong_stage_is_refused_with_the_valid_ones_and_one_in_use_is_valid(label):
    label.record("demos/a.md", stage="Promising")
    error = label.refusal("list_demos", stage="Listenin")
    assert error.code == "VALIDATION_FAILED"
    assert {"Listening", "Promising"} <= set(error.details["choices"])
    assert titles(label.call("list_demos", stage="promising")) == ["a"]


def test_a_filter_names_the_records_that_may_belong_in_it(label):
    label.record("demos/slip.md", stage="Listenning")
    label.record("demos/none.md")
    label.record("demos/other.md", stage="Promising")
    assert label.call("list_demos", stage="Listening").split("\n") == [
        "No demos at stage Listening. The vault has 3 in all.",
        "Left out demos/none.md: It has no stage.",
        "Left out demos/slip.md: Its stage is 'Listenning'.",
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('---\nartist: "open\n---\n', "line 2"),
        ("---\nartist: Kiko\n", "never closed"),
        ("artist: Kiko\n", "no frontmatter"),
        ("", "no frontmatter"),
        ("---\n<<<<<<< HEAD\nstage: New\n=======\nstage: Passed\n>>>>>>> b\n---\n", "merge conflict"),
        ("---\nartist: Kiko\n---\n" + "x" * 2**20, "the limit is 1,048,576"),
        (bytes(range(256)) * 4, "UTF-8"),
    ],
    ids=lambda each: str(each)[:20],
)
def test_a_file_that_cannot_be_read_is_named_and_costs_only_itself(label, content, cause):
    label.record("demos/good.md", stage="New")
    label.write("demos/bad.md", content)
    reply = label.call("list_demos", stage="New", limit=1)
    assert titles(reply) == ["good"]
    assert cause in reply.partition("Skipped demos/bad.md: ")[2]
    assert cause in label.refusal("list_demos", file="demos/bad.md").message


def test_links_and_pipes_neither_hang_repeat_nor_lead_out(label, tmp_path):
    label.record("demos/good.md")
    (tmp_path / "private.md").write_text("---\nartist: Secret\n---\n")
    for name, target in {"out.md": tmp_path / "private.md", "loop": ".", "self.md": "self.md"}.items():
        (label.path / "demos" / name).symlink_to(target)
    os.mkfifo(label.path / "demos/pipe.md")
    reply = label.call("list_demos")
    assert titles(reply) == ["good"]
    assert all(f"Skipped demos/{name}.md" in reply for name in ("out", "self", "pipe"))


def test_a_missing_variable_vault_or_folder_is_an_error_and_not_an_empty_list(label):
    assert "demo_folders" in label.refusal("list_demos").suggestion
    (label.path / "demos").mkdir()
    assert label.call("list_demos") == "No demos."
    label.env["BERBOTU_VAULT_PATH"] = str(label.path / "nowhere")
    assert "nowhere is not there" in label.refusal("list_demos").message
    label.env["BERBOTU_VAULT_PATH"] = ""
    assert label.refusal("list_releases").message == "BERBOTU_VAULT_PATH is not set."
    assert label.refused_add().message == "BERBOTU_VAULT_PATH is not set."


def test_outside_edits_show_at_once_and_a_vanished_vault_comes_back(label):
    file = label.record("demos/a.md", score=1)
    wait_for(lambda: not is_recent(file.stat()))  # only then is what was parsed used again
    with label.host() as host:
        assert "⭐1" in host.call("list_demos")
        label.record("demos/a.md", score=2)
        assert "⭐2" in host.call("list_demos")
        shutil.rmtree(label.path)
        assert "is not there" in host.call("ping")
        label.record("demos/b.md")
        assert titles(host.call("list_demos")) == ["b"]


def test_a_long_list_pages_to_its_end_and_keeps_its_notes(label):
    for number in range(300):
        label.record(f"demos/{number}.md", title=f"{number:03}{'x' * 300}")
    label.write("demos/zz.md", "")
    seen = []
    with label.host() as host:
        while "No demos at offset" not in (reply := host.call("list_demos", limit=10**6, offset=len(seen))):
            assert "Skipped demos/zz.md" in reply and "Cut short" not in reply
            seen += titles(reply)
    assert seen == [f"{number:03}{'x' * 197}…" for number in range(300)]


def test_too_many_faulty_files_to_name_are_counted(label):
    for number in range(200):
        label.write(f"demos/{number}.md", "")
    reply = label.call("list_demos")
    assert reply.startswith("No demos that can be read.")
    assert f"And {200 - reply.count('Skipped')} more notes" in reply


def test_file_shows_one_record_in_full_and_is_never_a_path_on_disk(label):
    label.record("demos/a.md", "Warm bass.\n", contact="kiko@example.invalid")
    label.record("state.md")
    assert label.call("list_demos", file="demos/a.md").endswith("contact: kiko@example.invalid\n\nWarm bass.")
    assert label.refusal("list_demos", file="demos/../state.md").code == "NOT_FOUND"
    assert label.refusal("list_demos", file="a.md").details["did_you_mean"] == ["demos/a.md"]


def test_a_record_is_found_by_its_frontmatter_and_not_by_three_dashes(label):
    label.write("demos/bundle/index.md", '+++\nartist = "Kiko"\ntitle = "Toml"\n+++\n')
    label.record("demos/other.mdx", title="Mdx")
    label.write("demos/README.md", "| File | Use |\n|---|---|\n")
    reply = label.call("list_demos")
    assert titles(reply) == ["Mdx", "Toml"] and "README" not in reply
