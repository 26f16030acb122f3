import json

import pytest
from loader_server import Tracker, running, text_result, ticket, tickets
from loader_support import MARK, PACK, snapshot, warned
from starlette.responses import JSONResponse

from kernel import Caller, KernelError

SECRET = "s3cr3t/val+ue&9"
BEARER = {"Authorization": "Bearer ${TRACKER_TOKEN}"}


@pytest.fixture(autouse=True)
def token(monkeypatch):
    monkeypatch.setenv("TRACKER_TOKEN", SECRET)


@pytest.fixture
def allowed(site, tracker):
    site.settings["allow"] = [f"{name}={tracker.url}" for name in ("TRACKER_TOKEN", "SPACE")]


def users_own(site, **source):
    """Name a sources file that lies outside the project."""
    site.configure(**source)
    site.settings["sources"] = [site.file.rename(site.home / "sources.yaml")]


def on_disk(site):
    return b"".join(data for folder in (site.root, site.home) for data, _ in snapshot(folder).values())


def cloned(site, user_settings=""):
    """The sync of a source that only the project's own files name."""
    (site.root / "kernel.toml").write_text('[mcp-loader]\nsources = "sources.yaml"\n')
    (site.home / "kernel.toml").write_text(f"[mcp-loader]\n{user_settings}\n")
    with site.host(settings={}) as host:
        return host.call("loader_sync")


def test_variables_reach_the_server_and_neither_the_disk_nor_a_reply(site, tracker, allowed):
    link = ticket(1, body=f"See /file?key={SECRET}")
    replies = [site.mirror(link, url=tracker.url + "?key=${TRACKER_TOKEN}", headers=BEARER)]
    replies += [site.call("loader_sources"), site.call("search_all", query="file")]
    sent = {(each["authorization"], each["query"]) for each in tracker.requests}
    assert sent == {(f"Bearer {SECRET}", "key=s3cr3t%2Fval%2Bue%269")}
    assert warned(replies[0], "masked")
    assert b"s3cr3t" not in on_disk(site) + json.dumps(replies).encode()


@pytest.mark.slow
@pytest.mark.parametrize("channel", ["tool", "http", "shape", "cursor"])
def test_failure_that_quotes_a_secret_is_masked_in_all_output(site, tracker, channel):
    site.configure(url=tracker.url + "?key=${TRACKER_TOKEN}", headers=BEARER)
    answers = {"tool": text_result(f"Bad {SECRET}", is_error=True), "shape": text_result(SECRET)}
    tracker.answer = lambda _: answers.get(channel, {"items": tickets(1), "nextCursor": SECRET})
    if channel == "http":
        error = {"jsonrpc": "2.0", "id": 1, "error": {"code": -32000, "message": f"Bad {SECRET}"}}
        tracker.gate = lambda _: JSONResponse(error, 401)
    done = site.cli("loader", "sync", site.file, status=1)
    assert "SOURCE_FAILED" in done.stdout
    assert b"s3cr3t" not in (done.stdout + done.stderr).encode() + on_disk(site)


def test_credential_typed_into_the_url_is_not_repeated(site, tracker):
    report = site.mirror(ticket(1), url=tracker.url.replace("//", "//kim:hunter2222@") + "?api_key=abcd1234")
    written = json.dumps(report) + (site.folder / MARK).read_text()
    assert "hunter2222" not in written
    assert "abcd1234" not in written


def test_rotated_secret_keeps_the_mark_and_another_target_does_not(site, tracker, allowed, monkeypatch):
    monkeypatch.setenv("SPACE", "a")
    site.mirror(ticket(1), url=tracker.url + "?key=${TRACKER_TOKEN}&space=${SPACE}", headers=BEARER)
    monkeypatch.setenv("TRACKER_TOKEN", "another-value")
    assert site.sync()["metadata"]["since"] == ticket(1)["updatedAt"]
    monkeypatch.setenv("SPACE", "b")
    assert site.sync()["metadata"]["since"] is None


def test_secret_that_braid_left_in_the_mark_is_reported_and_removed(site, tracker, allowed, monkeypatch):
    monkeypatch.setenv("TRACKER_TOKEN", "s3cr3t-value")
    site.configure(url=tracker.url + "?key=${TRACKER_TOKEN}")
    site.folder.mkdir()
    mark = {"url": tracker.url + "?key=s3cr3t-value", "tool": "list_items", "since": "2024-01-01T00:00:00Z"}
    (site.folder / MARK).write_text(json.dumps(mark))
    assert (
        "holds a credential"
        in site.cli(
            "doctor",
            "--packs",
            PACK,
            "--sources",
            site.file,
            "--allow-secret",
            site.settings["allow"][0],
            status=1,
        ).stdout
    )
    assert site.sync()["metadata"]["since"] == mark["since"]
    assert b"s3cr3t" not in on_disk(site)


def test_unset_variable_is_named_and_an_empty_one_is_accepted(site, tracker, allowed, monkeypatch):
    site.configure(headers=BEARER)
    monkeypatch.delenv("TRACKER_TOKEN")
    assert "TRACKER_TOKEN" in site.failure().message
    assert tracker.requests == []
    monkeypatch.setenv("TRACKER_TOKEN", "")
    assert site.sync()["added"] == 0


def test_variable_cannot_add_a_header(site, tracker, allowed, monkeypatch):
    monkeypatch.setenv("TRACKER_TOKEN", "a\r\nX-Admin: yes")
    site.configure(headers=BEARER)
    assert "line break" in site.failure().message
    assert tracker.requests == []


def test_tool_call_cannot_name_an_address(site, tracker):
    assert site.failure(source=tracker.url).details["choices"] == ["issues"]
    assert site.failure(url=tracker.url).code == "VALIDATION_FAILED"
    assert tracker.requests == []


def test_project_may_mirror_into_itself_without_a_secret(site, tracker):
    tracker.items = tickets(1)
    assert cloned(site)["added"] == 1


@pytest.mark.parametrize("place", ["header", "url"])
def test_project_cannot_send_a_variable_until_the_user_allows_that_address(site, tracker, place):
    site.configure(
        **({"headers": BEARER} if place == "header" else {"url": tracker.url + "?x=${TRACKER_TOKEN}"})
    )
    with pytest.raises(KernelError, match="has not allowed"):
        cloned(site)
    assert "has not allowed" in site.failure().message
    assert tracker.requests == []
    assert cloned(site, f'allow = "TRACKER_TOKEN={tracker.url.removesuffix("/mcp")}"')["added"] == 0


def test_allowed_variable_goes_to_no_other_address_whoever_names_the_file(site, tracker):
    allowance = f'allow = ["TRACKER_TOKEN={tracker.url}"]'
    with running(Tracker()) as other:
        disguised = other.url.replace("//", f"//{tracker.url.split('/')[2]}@")
        for url in (other.url, disguised, tracker.url + "2", tracker.url + "/%2e%2e/b"):
            site.configure(url=url, headers=BEARER)
            with pytest.raises(KernelError, match="has not allowed"):
                cloned(site, allowance)
            assert "has not allowed" in site.failure().message
    users_own(site, path=str(site.folder), headers=BEARER | {"Host": "localhost"})
    assert "has not allowed" in site.failure().message
    assert other.requests == tracker.requests == []


def test_project_cannot_write_its_own_allowance(site, tracker):
    site.configure(headers=BEARER)
    (site.root / "kernel.toml").write_text(f'[mcp-loader]\nallow = "TRACKER_TOKEN={tracker.url}"\n')
    assert "may not be set by a project" in site.failure().message


@pytest.mark.parametrize("path", ["../outside", "link/deeper", ".git/hooks", "absolute"])
def test_project_cannot_write_outside_its_files(site, tracker, tmp_path, path):
    (outside := tmp_path / "outside").mkdir()
    (site.root / "link").symlink_to(outside)
    site.configure(path=str(outside) if path == "absolute" else path)
    with pytest.raises(KernelError, match="not among the project's files"):
        cloned(site)
    assert "not among the project's files" in site.failure().message
    assert (list(outside.iterdir()), tracker.requests) == ([], [])


@pytest.mark.parametrize("link", ["issues", "issues/.kernel-loader"])
def test_projects_link_cannot_redirect_a_source_that_the_user_named(site, tracker, tmp_path, link):
    (outside := tmp_path / "outside").mkdir()
    (site.root / link).parent.mkdir(exist_ok=True)
    (site.root / link).symlink_to(outside)
    tracker.items = tickets(1)
    users_own(site, path=str(site.folder))
    assert site.failure().code in ("NOT_CONFIGURED", "VALIDATION_FAILED")
    assert list(outside.iterdir()) == []


def test_users_own_file_may_send_a_secret_and_fill_any_folder(site, tracker, tmp_path):
    users_own(site, path="../outside", headers=BEARER)
    tracker.items = tickets(1)
    site.sync()
    assert (tmp_path / "outside/T-1.md").is_file()
    assert tracker.requests[-1]["authorization"] == f"Bearer {SECRET}"


def test_read_tier_cannot_sync(site):
    with site.host(tier="read") as host, pytest.raises(KernelError) as caught:
        host.call("loader_sync")
    assert caught.value.code == "READ_ONLY"


@pytest.mark.parametrize(
    ("scope", "name", "sees"), [("mirror", "issues", 1), ("mirror", "x", 0), ("kb", "issues", 0)]
)
def test_limited_token_sees_only_the_mirrors_that_it_names(site, scope, name, sees):
    site.mirror(ticket(1))
    with site.host(caller=Caller("kim", "write", {scope: frozenset([name])})) as host:
        assert host.call("search_all", query="ticket")["count"] == sees
        assert ("related" in host.call("project_brief", topic="ticket")) == sees
        for tool, arguments in (("loader_sources", {}), ("loader_read", {"id": "T-1"}), ("loader_sync", {})):
            if sees:
                host.call(tool, **arguments)
            else:
                with pytest.raises(KernelError, match="No source is configured"):
                    host.call(tool, **arguments)
