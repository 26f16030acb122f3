import codecs
import json
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest
from branxa_support import MAIN, PACK, SAMPLES, entry, fields, needs_samples

from kernel import Caller, ReadOnly, Unreadable, ValidationFailed
from kernel.testing import serve
from kernel_branxa import automatic

FIXTURE = Path(__file__).parent / "fixtures/store"
CONFLICT = (
    f"[\n<<<<<<< HEAD\n{json.dumps(entry('ours'))}\n=======\n{json.dumps(entry('theirs'))}\n>>>>>>> b\n]\n"
)


def test_the_first_save_makes_a_store_that_branxa_counts_as_initialised(repo):
    repo.git("switch", "-c", "feat/a+b(é)")
    assert repo.save(" Café ", nextSteps="one;; ;;two ") == "Saved context for branch 'feat/a+b(é)'."
    text = (repo.path / ".branxa/branches/feat%2Fa%2Bb(%C3%A9).json").read_text("utf-8")
    [saved] = json.loads(text)
    assert text == json.dumps([saved], indent=2, ensure_ascii=False) + "\n"
    assert " ".join(saved) == (
        "id timestamp branch repo author task goal approaches decisions currentState nextSteps blockers "
        "filesChanged filesStaged recentCommits"
    )
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z", saved["timestamp"])
    commits = [repo.git("log", "--format=%h %s")]
    assert saved == entry(
        "Café", saved["timestamp"], id=saved["id"], branch="feat/a+b(é)", nextSteps=["one", "two"]
    ) | {"recentCommits": commits}
    assert json.loads((repo.path / f".branxa/sessions/{saved['id']}.json").read_bytes()) == saved
    assert json.loads((repo.path / ".branxa/config.json").read_bytes())["defaultLogCount"] == 10
    assert repo.git("status", "--porcelain") == ""


def test_reading_makes_no_store(repo):
    assert repo.resume() == "No saved context found for branch 'main'."
    assert repo.call("branxa_log", all=True) == "No saved context entries found."
    assert not (repo.path / ".branxa").exists()


def test_a_store_as_this_pack_first_wrote_it_still_opens(repo):
    shutil.copytree(FIXTURE, repo.path / ".branxa")
    shown = fields(repo.resume())
    assert (shown["Task"], shown["Next Steps"]) == ("Round prices", "cover yen; cover dinar")
    assert shown["Handoff"].endswith("Yen has no cents")


@pytest.mark.parametrize("given", ["a;;b", ["a", " b ", ""], '["a", "b"]'])
def test_lists_come_in_any_form(repo, given):
    repo.save("m", nextSteps=given, decisions="[x] kept as text")
    assert (repo.stored()[0]["nextSteps"], repo.stored()[0]["decisions"]) == (
        ["a", "b"],
        ["[x] kept as text"],
    )


@pytest.mark.parametrize(
    "arguments", [{"goal": {"a": 1}}, {"nextSteps": [{"a": 1}]}, {"nextStep": "a"}, {"goal": "x" * 30_001}]
)
def test_a_wrong_argument_is_refused_and_not_dropped(repo, arguments):
    with pytest.raises(ValidationFailed):
        repo.save("m", **arguments)
    assert not (repo.path / ".branxa").exists()


@pytest.mark.slow
def test_twenty_saves_at_once_from_four_servers_keep_twenty_entries(repo, tmp_path):
    with ExitStack() as stack:
        homes = [tmp_path / f"home{n}" for n in range(4)]
        servers = [stack.enter_context(serve("--packs", PACK, cwd=repo.path, home=home)) for home in homes]
        for n in range(20):
            params = {"name": "branxa_save", "arguments": {"message": f"save {n}"}}
            servers[n % 4].send({"jsonrpc": "2.0", "id": 100 + n, "method": "tools/call", "params": params})
        assert not any(servers[n % 4].receive()["result"].get("isError") for n in range(20))
    assert sorted(each["task"] for each in repo.stored()) == sorted(f"save {n}" for n in range(20))
    times = [each["timestamp"] for each in repo.stored()]
    assert times == sorted(set(times))
    assert len(list((repo.path / ".branxa/sessions").iterdir())) == 20


def test_a_reader_never_sees_half_a_save(repo):
    repo.save("save 0")
    with repo.host() as host, ThreadPoolExecutor(4) as pool:
        saves = [pool.submit(host.call, "branxa_save", message=f"save {n}") for n in range(1, 10)]
        while not all(each.done() for each in saves):
            assert fields(host.call("branxa_resume"))["Task"].startswith("save ")
    assert len(repo.stored()) == 10


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CONFLICT, "merge conflict at line 2"),
        ('[\n{"task": "cut', "not valid JSON at line 2"),
        ('{"task": "a"}', "not a JSON list"),
        ("[" * 100_000, "nested too deeply"),
        (b"[\xff\xfe\xfd\xfc\x81]", "not valid UTF-8"),
    ],
    ids=["markers", "cut", "object", "deep", "bytes"],
)
@pytest.mark.slow
def test_a_damaged_history_is_named_and_never_overwritten(repo, content, cause):
    path = repo.write(MAIN, content)
    before = path.read_bytes()
    for tool, arguments in (("branxa_save", {"message": "m"}), ("branxa_resume", {}), ("branxa_log", {})):
        with pytest.raises(Unreadable, match=f"main.json.*{cause}"):
            repo.call(tool, **arguments)
    assert path.read_bytes() == before
    repo.git("switch", "-c", "other")
    repo.save("elsewhere")
    listing = repo.call("branxa_log", all=True)
    assert "task=elsewhere" in listing
    assert cause in listing


def test_two_saves_that_a_careless_merge_ran_together_are_reported_and_kept(repo):
    ours, theirs = json.dumps(entry("ours")), json.dumps(entry("theirs"))
    path = repo.write(MAIN, f"[{ours[:-1]}, {theirs[1:]}]")
    assert re.search("Entry 1 of .* a merge may have hidden a save", repo.resume())
    repo.save("m")
    assert '"task": "ours"' in path.read_text("utf-8")


def test_a_history_emptied_by_a_crash_is_reported(repo):
    repo.write(MAIN, "")
    assert "was empty" in repo.save("m")
    assert [each["task"] for each in repo.stored()] == ["m"]


@pytest.mark.parametrize(
    "encode",
    [
        lambda text: codecs.BOM_UTF8 + text.encode(),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-16"),
        lambda text: text.encode("cp1252"),
    ],
    ids=["bom", "crlf", "utf-16", "cp1252"],
)
def test_a_history_saved_by_an_editor_opens_and_is_written_as_branxa_can_read_it(repo, encode):
    old = entry("Café", goal="naïve", custom={"kept": 1.5})
    repo.write(MAIN, encode(json.dumps([old], indent=2, ensure_ascii=False)))
    assert fields(repo.resume())["Goal"] == "naïve"
    repo.save("next\u2028line")
    assert repo.stored()[0] == old
    assert repo.stored()[1]["task"] == "next\u2028line"


def test_entries_edited_by_hand_are_read_as_far_as_they_can_be(repo):
    records = [entry("one", "2025-03-01 12:00:00+02:00"), 7, {"task": "two", "nextSteps": "a;;b", "goal": 3}]
    repo.write(MAIN, json.dumps(records))
    text = repo.resume()
    assert (fields(text)["Task"], fields(text)["Goal"], fields(text)["Next Steps"]) == ("two", "3", "a; b")
    assert re.search("Entry 2 of .* is skipped", text)
    assert re.search("Entry 3 of .* has no ISO timestamp", text)
    repo.save("three")
    assert repo.stored()[:3] == records


def test_a_save_is_the_newest_even_after_one_from_a_clock_that_ran_ahead(repo):
    repo.write(MAIN, json.dumps([entry("ahead", "2999-01-01T00:00:00.000Z")]))
    assert "dated 2999-01-01" in repo.save("now")
    assert fields(repo.resume())["Task"] == "now"


def test_config_is_honoured_and_its_key_is_never_shown_staged_or_committed(repo):
    config = (
        '{"autoGitCapture": false, "defaultLogCount": "2", "recentCommitCount": 5.0, "aiApiKey": "sk-secret"}'
    )
    repo.write(".branxa/config.json", config)
    repo.write("staged.py")
    repo.git("add", "staged.py")
    replies = [repo.save(f"save {n}") for n in range(3)] + [repo.resume(), repo.call("branxa_log")]
    assert replies[-1].startswith("Showing 2 context entries.")
    assert replies[0] == "Saved context for branch 'main'."
    assert "sk-secret" not in "".join(replies)
    assert repo.stored()[0]["filesStaged"] == repo.stored()[0]["recentCommits"] == []
    assert (repo.path / ".branxa/config.json").read_text() == config
    assert repo.git("status", "--porcelain") == "A  staged.py"
    assert repo.git("rev-list", "--count", "HEAD") == "1"


@pytest.mark.parametrize("config", ["{", "[]", '{"recentCommitCount": -1}', '{"autoGitCapture": null}'])
def test_a_wrong_config_is_named_and_the_defaults_apply(repo, config):
    repo.write(".branxa/config.json", config)
    assert "config.json" in repo.save("m")
    assert len(repo.stored()[0]["recentCommits"]) == 1


def test_a_store_linked_out_of_the_project_is_not_written(repo, tmp_path):
    (tmp_path / "outside").mkdir()
    (repo.path / ".branxa").symlink_to(tmp_path / "outside")
    with pytest.raises(ValidationFailed, match="not inside"):
        repo.save("m")
    assert not list((tmp_path / "outside").iterdir())


def test_the_read_tier_cannot_save_and_a_token_holder_signs_their_own_save(repo):
    with repo.host(tier="read") as host, pytest.raises(ReadOnly):
        host.call("branxa_save", message="m")
    with repo.host(caller=Caller("ci-agent", "write")) as host:
        host.call("branxa_save", message="m")
    assert [each["author"] for each in repo.stored()] == ["ci-agent"]


def test_a_save_is_undone_to_the_byte(repo):
    repo.save("kept")
    before = (repo.path / MAIN).read_bytes()
    repo.save("mistake")
    repo.call("undo")
    assert (repo.path / MAIN).read_bytes() == before
    assert len(list((repo.path / ".branxa/sessions").iterdir())) == 1
    assert fields(repo.resume())["Task"] == "kept"


@needs_samples
class TestBranxasOwnStore:
    @pytest.fixture(autouse=True)
    def store(self, repo):
        shutil.copytree(SAMPLES / ".branxa", repo.path / ".branxa", copy_function=shutil.copyfile)

    @pytest.mark.parametrize("branch", ["main", "feat/coupons", "auto/claude", "auto/antigravity"])
    def test_resume_begins_with_its_text(self, repo, branch):
        expected = (SAMPLES / f"expected/resume-{branch.replace('/', '-')}.txt").read_text("utf-8")
        assert (repo.resume(branch=branch) + "\n").startswith(expected)

    def test_log_and_diff_are_its_texts(self, repo):
        for name in ("src/api/refunds.ts", "src/domain/money.ts"):
            repo.git("add", repo.write(name))
        for name, args in {"log-main": ["log"], "log-all": ["log", "--all"], "diff-main": ["diff"]}.items():
            assert repo.cli(*args) == (SAMPLES / f"expected/{name}.txt").read_text("utf-8")

    def test_its_handoff_and_the_task_behind_its_summary_show(self, repo):
        assert fields(repo.resume(branch="feat/coupons"))["Handoff"].endswith("Expiry is UTC")
        assert fields(repo.resume(branch="chore/cleanup"))["Task"] == "Cleanup step 3"


def test_a_stored_automatic_summary_opens_and_a_damaged_one_is_named(repo):
    path = automatic.file_of(
        repo.home / "data/branxa-context/automatic", repo.path.resolve() / ".git", "main"
    )
    path.parent.mkdir(parents=True)
    path.write_bytes((Path(__file__).parent / "fixtures/automatic/main.json").read_bytes())
    assert repo.call("branxa_resume").endswith(
        "(kept at a compaction, 2026-03-02T09:30:00.000Z): Retries are half done.\n  Next: the backoff."
    )
    path.write_text("[")
    assert "cannot be read" in repo.call("project_brief")["warnings"][0]
