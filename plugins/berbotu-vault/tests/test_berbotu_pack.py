import json
import os
import platform

import pytest
from berbotu_support import DEMO

from kernel import KernelError
from kernel_berbotu.settings import Settings


def test_add_demo_has_the_originals_annotations(label):
    with label.host() as host:
        tools = {each["name"]: each for each in host.tools()}
    hints = {"readOnlyHint": False, "destructiveHint": True, "idempotentHint": False, "openWorldHint": True}
    assert tools["add_demo"]["annotations"] == hints
    assert tools["add_demo"]["inputSchema"]["required"] == ["artist", "track"]
    assert all(tools[name]["annotations"]["readOnlyHint"] for name in ("ping", "list_demos", "list_releases"))


@pytest.mark.slow
def test_a_read_only_server_pings_and_lists_but_cannot_add(clone, github):
    with clone.serve("--tier", "read") as server:
        reply = server.call("ping")
        assert f"vault: {clone.path}\npid: {server.process.pid}\npython: {platform.python_version()}" in reply
        assert server.call("list_releases") == "[Released] 2024-06-01 · Kiko — Debut (single)"
        with pytest.raises(KernelError) as caught:
            server.call("add_demo", **DEMO)
    assert caught.value.code == "READ_ONLY" and not github.requests


@pytest.mark.parametrize("name", ["api_url", "repo", "token"])
def test_a_projects_file_cannot_say_where_the_token_goes(label, name):
    label.write("kernel.toml", f'[berbotu-vault]\n{name} = "{label.github.url}"\n')
    with label.host(env={}) as host, pytest.raises(KernelError, match="may not be set by a project"):
        host.call("ping")


@pytest.mark.parametrize(
    "wrong",
    [
        {"api_url": "http://example.invalid"},
        {"api_url": "https://example.invalid:port"},
        {"api_url": "example.invalid"},
        {"demo_folders": ["../elsewhere"]},
        {"demo_folders": ["/abs"]},
        {"demo_folders": [".git/hooks"]},
        {"demo_stages": []},
        {"keys": {"artist": "name", "title": "Name"}},
    ],
)
def test_an_unsafe_or_senseless_setting_is_refused(wrong):
    with pytest.raises(ValueError, match=next(iter(wrong))):
        Settings(**wrong)


@pytest.mark.slow
def test_doctor_passes_a_valid_vault_and_an_unused_pack(clone, github):
    assert clone.cli("doctor").returncode == 0
    clone.env = {"BERBOTU_VAULT_PATH": ""}
    assert clone.cli("doctor").returncode == 0
    assert not github.requests


def test_doctor_names_each_problem_with_its_fix(clone):
    clone.add()
    os.utime(next(clone.home.rglob("pending/*/*.json")), (1, 1))
    clone.write("demos/bad.md", "---\nartist: [\n---\n")
    clone.record("demos/odd.md", stage="Promising", received="01/02/2025")
    clone.git("rm", "-r", "releases")
    clone.git("remote", "remove", "origin")
    done = clone.cli("doctor")
    problems = json.loads(done.stdout)["problems"]
    wanted = [
        "demos/bad.md",
        "ambiguous",
        "'Promising'",
        "over a day ago",
        "no folder named releases",
        "VAULT_REPO",
    ]
    assert done.returncode == 1 and all(each["fix"] for each in problems)
    assert [words in each["problem"] for words, each in zip(wanted, problems, strict=True)] == [True] * 6


def test_search_finds_records_by_name_field_or_note_and_its_call_reads_more(clone):
    clone.add(notes="A hypnotic bassline.")
    clone.record("releases/x.md", "Remix of Low Tide.", title="Undertow", genre="Dubstep")
    clone.write("demos/bad.md", "")
    found = clone.call("search_all", query="low tide")
    assert [each["kind"] for each in found["results"]] == ["demo", "release"]
    assert "demos/bad.md" in found["warnings"][0]
    more = found["results"][0]["more"]
    assert clone.call(more["tool"], **more["arguments"]).endswith("A hypnotic bassline.")
    assert [each["id"] for each in clone.call("search_all", query="dubstep")["results"]] == ["releases/x.md"]


def test_the_brief_holds_the_records_among_its_paths_or_on_its_topic_and_no_others(clone):
    def ids(**arguments):
        return [each["id"] for each in clone.call("project_brief", **arguments).get("related", [])]

    assert ids(paths=["demos/first.md"]) == ids(paths=["demos"]) == ["demos/first.md"]
    assert ids(topic="debut") == ["releases/debut.md"]
    assert ids(topic="debut payment retries") == ids(paths=["src/app.py"]) == []


def test_with_no_vault_the_pack_stays_out_of_searches_and_briefs(label):
    label.env["BERBOTU_VAULT_PATH"] = ""
    assert "unanswered" not in label.call("search_all", query="x") | label.call("project_brief", topic="x")
