"""Each preset against a stand-in for its server, and against the real server where a variable names its program."""

import json
import os
from contextlib import ExitStack
from datetime import timedelta
from pathlib import Path

import pytest
from loader_atlassian import Confluence, Jira
from loader_github import GitHub
from loader_notion import Notion, page_id
from loader_services import rest_api
from loader_support import counts, warned

from kernel_loader.sources import presets
from kernel_loader.sources.catalog import parse_config

CLOUD, SERVER = "https://acme.atlassian.net", "https://jira.example"
# The service, the whole configuration, the id of a record, and the most comments that the server gives.
PRESETS = {
    "github-issues": (GitHub, {"repository": "acme/shop"}, str, None),
    "github-pulls": (GitHub, {"repository": "https://github.com/acme/shop.git"}, str, None),
    "jira server": (Jira, {"site": SERVER, "project": "PAY"}, "PAY-{}".format, 100),
    "jira cloud": (Jira, {"site": CLOUD, "project": "PAY"}, "PAY-{}".format, 100),
    "confluence": (Confluence, {"site": SERVER, "space": "ENG"}, str, 25),
    "notion": (Notion, {}, page_id, None),
}
PROGRAMS = {Jira: "TEST_MCP_ATLASSIAN", Confluence: "TEST_MCP_ATLASSIAN", Notion: "TEST_NOTION_MCP_SERVER"}
# mcp-atlassian takes an address on loopback for Server.
AS_CLOUD = "import mcp_atlassian as m, mcp_atlassian.jira.config as c; c.JiraConfig.is_cloud = True; m.main()"


@pytest.fixture
def mirror_of(site, tracker, monkeypatch):
    """Declare the preset's source, and give its service."""

    def declare(name, count, *, real=False, service=None, **more):
        kind, config = PRESETS[name][:2]
        service = service or kind(count)
        service.cloud = name == "jira cloud"
        place = {"url": tracker.url}
        tracker.answer = lambda given: service.tool(tracker.tool, given)
        if real:
            if not (program := os.environ.get(PROGRAMS[kind])):
                pytest.skip(f"{PROGRAMS[kind]} does not name the server's program")
            address = stack.enter_context(rest_api(service))
            place = {"command": [program]} | (
                {"env": {"BASE_URL": address}} if kind is Notion else {"site": address}
            )
            if service.cloud:
                place |= {
                    "command": [str(Path(program).with_name("python")), "-c", AS_CLOUD],
                    "variant": "cloud",
                }
        source = {"preset": name.split()[0], "path": "issues", "callsPerMinute": None}
        site.declare(source | config | place | more)
        if real:
            site.cli("loader", "allow", site.file, "--yes")
        return service

    for name in (
        "JIRA_USERNAME",
        "JIRA_API_TOKEN",
        "JIRA_PERSONAL_TOKEN",
        "CONFLUENCE_PERSONAL_TOKEN",
        "NOTION_TOKEN",
    ):
        monkeypatch.setenv(name, "not-a-real-one")
    with ExitStack() as stack:
        yield declare


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "real"),
    [
        (name, real)
        for name, each in PRESETS.items()
        for real in (False, True)
        if each[0] in PROGRAMS or not real
    ],
)
def test_first_sync_then_a_change_then_a_deletion(site, mirror_of, name, real):
    service, (id_of, cap) = mirror_of(name, 230, real=real), PRESETS[name][2:]
    service.records[3].comments = ["It's the tax"]
    service.records[4].comments = [f"Comment {n}" for n in range(130)]

    def document(number):
        return site.documents()[f"{id_of(number)}.md"]

    report = site.sync()
    assert (counts(report), report["metadata"]["truncated"]) == ((230, 0, 0), False)
    assert site.ids() == set(map(id_of, service.records))
    assert (document(3).fields["title"], document(1).body) == ("Don't round 3 <twice>", "Text of 1")
    assert (
        document(3).body.startswith("Text of 3\n\n## Comments\n\n### ") and "It's the tax" in document(3).body
    )
    assert document(4).body.count("Comment ") == (cap or 130)
    is_cut = bool(cap) or name == "github-pulls"
    assert ["incomplete" in document(n).fields for n in (3, 4)] == [False, is_cut]
    assert ["1 of the items lack a part" in each for each in report.get("warnings", [])] == [True] * is_cut

    site.sync()  # a thread that fell short is asked for once more
    service.edit(7, "Edited").comments = ["New"]
    service.edit(231, "Added").comments = ["First"]
    service.opened.clear()
    report = site.sync()
    assert (counts(report)[:2], service.opened) == ((1, 1), {7, 231})
    assert report["metadata"]["since"] and report["unchanged"] < 30 and "warnings" not in report
    assert document(7).body.startswith("Edited") and "New" in document(7).body

    del service.records[100]
    service.opened.clear()
    report = site.sync(prune=True)
    assert (report["prunedFiles"], counts(report), service.opened) == (
        [f"{id_of(100)}.md"],
        (0, 0, 230),
        set(),
    )


def test_pull_request_has_its_reviews_and_threads_and_no_false_flag(site, mirror_of):
    mirror_of("github-pulls", 1).records[1].comments = ["a < b"]
    site.sync()
    document = site.documents()["1.md"]
    assert document.body == (
        "Text of 1\n\n## Comments\n\n### ada, 2024-01-01T00:00:00Z\n\na < b\n\n"
        "## Reviews\n\n### ada, APPROVED, 2024-01-01T00:00:00Z\n\n"
        "## Review comments\n\n### ada, src/tax.py, 7\n\nOff by one"
    )
    assert (document.fields["head"], "merged" in document.fields) == ("fix", False)


@pytest.mark.slow
def test_notion_properties_are_plain_values(site, mirror_of):
    mirror_of("notion", 1).records[1].text = "x" * 2000
    assert warned(site.sync(), "the server cut it short")
    fields = site.documents()[f"{page_id(1)}.md"].fields
    properties = {"Name": fields["title"], "State": "To Do", "Tags": ["bug"], "Due": {"start": "2024-05-01"}}
    assert (fields["properties"], fields["parent"]) == (properties, page_id(0))


@pytest.mark.slow
@pytest.mark.parametrize("real", [False, True])
def test_notions_rate_limit_is_waited_out_though_it_is_not_flagged_as_an_error(site, mirror_of, real):
    mirror_of("notion", 2, real=real).refusals = 1
    assert site.sync()["added"] == 2


@pytest.mark.slow
def test_unassigned_jira_issue_has_no_holder_in_the_brief(site, mirror_of):
    mirror_of("jira cloud", 1)
    site.sync()
    assert "To Do, no assignee on record" in json.dumps(site.call("project_brief", topic="round twice"))


@pytest.mark.slow
@pytest.mark.parametrize(("name", "variant"), [("jira cloud", "server"), ("jira server", "cloud")])
def test_wrong_variant_is_never_called_complete(site, mirror_of, name, variant):
    mirror_of(name, 60, variant=variant)
    report = site.sync()
    assert (report["added"], report["metadata"]["truncated"], site.mark()) == (50, True, None)


@pytest.mark.slow
def test_confluence_pages_of_one_minute_all_come_and_too_many_are_reported(site, mirror_of, monkeypatch):
    mirror_of("confluence", 0, service=Confluence(120, timedelta(0)), maxPages=2)
    assert [site.sync()["metadata"]["truncated"] for _ in range(2)] == [True, False]
    assert len(site.ids()) == 120
    monkeypatch.setattr("kernel_loader.sync.time_paging.MAX_SEEN", 60)
    report = site.sync(prune=True)
    assert warned(report, "Set since.zone") and warned(report, "Nothing was pruned")


def test_preset_and_repository_are_the_whole_configuration(site):
    site.file.write_text("Preset: GitHub-Issues\nRepository: acme/shop\n")
    reply = site.call("loader_sources")
    assert [(each["id"], each["path"]) for each in reply["sources"]] == [
        ("github-issues", str(site.root / "github-issues"))
    ]
    assert (
        "GITHUB_PERSONAL_ACCESS_TOKEN" in reply["problems"][0] and "has not allowed" in reply["problems"][0]
    )


def test_presets_secret_goes_to_no_address_but_its_own():
    given = {"preset": "github-issues", "repository": "acme/shop"}
    assert parse_config(given).headers and not parse_config(given | {"url": "https://other.example"}).headers
    local = parse_config(given | {"command": "github-mcp-server stdio"})
    assert (local.url, local.headers, list(local.env)) == ("", {}, ["GITHUB_PERSONAL_ACCESS_TOKEN"])


def test_own_keys_are_laid_over_a_preset_and_null_takes_one_away():
    own = {"Extra_Arguments": {"labels": ["bug"]}, "details": None, "item": {"sections": {"comments": None}}}
    config = parse_config({"preset": "github-issues", "repository": "acme/shop"} | own)
    assert config.extra_arguments.items() >= {"labels": ["bug"], "owner": "acme"}.items()
    assert (config.details, config.item.sections, config.item.id) == ({}, {}, "number")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ({"preset": "gihub-issues"}, "Use github-issues"),
        ({"preset": "github-pulls"}, "repository: acme/shop"),
        (
            {"preset": "jira", "site": CLOUD, "project": 'PAY" OR project = "HR'},
            "project of the preset jira is wrong",
        ),
        (
            {"preset": "jira", "site": "https://x.example/${HOME}", "project": "PAY"},
            "site of the preset jira is wrong",
        ),
        ({"preset": "jira", "site": CLOUD, "project": "PAY", "variant": "moon"}, "cloud or server"),
    ],
)
def test_wrong_parameter_is_refused_with_its_fix(site, source, cause):
    site.declare(source)
    assert cause in str(site.failure())


def test_every_preset_is_valid_with_its_examples():
    for name in presets.names():
        config = parse_config({"preset": name, **presets.describe(name, whole=False)["parameters"]})
        assert list(config.unknown_keys()) == []


@pytest.mark.slow
def test_command_lists_the_presets_with_their_limits(site):
    listed = json.loads(site.cli("loader", "presets").stdout)["presets"]
    assert {each["name"] for each in listed} == {name.split()[0] for name in PRESETS}
    assert all(each["limits"] and each["needs"] for each in listed)
    assert "at most 100 comments" in presets.in_words(presets.describe("jira", whole=True))
