"""The benchmark measures what its page says."""

import importlib
import math
import shutil
import subprocess
import sys
from pathlib import Path
from statistics import mean, median
from types import SimpleNamespace

import pytest

CRANFIELD = Path(__file__).resolve().parents[3] / "shared" / "data" / "cranfield"


@pytest.fixture
def load(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parent)
    return importlib.import_module


def test_the_collection_has_the_stated_shape(load):
    lengths = load("collection").body_lengths(4400)
    assert (len(lengths), max(lengths), sum(length > 20_000 for length in lengths)) == (4400, 1_300_000, 572)
    assert (sum(lengths), median(lengths)) == pytest.approx((43_000_000, 4000), rel=0.001)


def test_ndcg_has_linear_gains_and_counts_what_was_missed(load):
    ndcg = load("quality").ndcg
    assert ndcg(["a", "b"], {"a": 3, "b": 1}) == 1
    assert ndcg(["x", "b"], {"a": 3, "b": 1}) == pytest.approx(1 / (3 * math.log2(3) + 1))
    assert ndcg([*"0123456789", "a"], {"a": 3}) == 0


@pytest.mark.slow
@pytest.mark.skipif(not CRANFIELD.is_dir(), reason="the Cranfield collection is not here")
def test_keyword_search_keeps_its_score_on_cranfield(load, tmp_path):
    quality, driving = load("quality"), load("driving")
    judged, scores = quality.cranfield(CRANFIELD, tmp_path / "cranfield"), []
    command = [*driving.KERNEL, "mcp", "--kb", tmp_path / "cranfield"]
    with driving.started(command, tmp_path, driving.environment(tmp_path / "home")) as client:
        for query, gains, _ in judged:
            hits = client.call("kb_search", query=query, mode="keyword")["results"]
            scores.append(quality.ndcg([(hit["kb_name"], hit["id"]) for hit in hits], gains))
    assert mean(scores) >= 0.37


def test_replay_scores_the_first_five_source_files_that_are_no_tests(load):
    replay = load("replay")
    named = ["run.sh", "src/a.spec.ts", "testing/b.go", *(f"{letter}.c" for letter in "abcdef")]
    change = replay.Change("", "", {"e.c", "f.c"}, set())
    assert replay.recall({"code": [{"id": path} for path in named]}, change) == 0.5


@pytest.mark.skipif(not shutil.which("ctags"), reason="needs Universal Ctags")
def test_a_tag_that_we_lack_is_a_miss_and_a_local_variable_is_no_definition(load, tmp_path):
    suite = load("compare_definitions")
    (tmp_path / "a.ts").write_text("export function pay() {\n  const local = 1\n}\n")
    found = [(tag["name"], suite.is_definition(tag), ours) for _, tag, ours in suite.compared(tmp_path)]
    assert sorted(found) == [("local", False, False), ("pay", True, True)]


def test_a_rivals_refusal_or_empty_reply_is_not_timed_as_a_result(load):
    rival, refused = load("rival"), load("driving").Refused

    def timed(reply):
        client = SimpleNamespace(text=lambda tool: reply)
        return rival.timed(client, "find", [{}] * 3, lambda data: data["results"], rival.FOUND)

    assert timed('{"results":[1],"error":null}') > 0
    for reply in ('{"error":"Rate limit exceeded"}', "# Search failed", '{"results":[]}'):
        with pytest.raises(refused):
            timed(reply)


@pytest.mark.skipif(sys.platform == "win32", reason="needs process groups")
def test_a_measured_command_has_its_own_process_group_and_a_time_limit(load, monkeypatch, tmp_path):
    indexing = load("indexing")
    own_group = [sys.executable, "-c", "import os; assert os.getpgrp() == os.getpid()"]
    assert indexing.cpu_seconds(own_group, tmp_path, None) > 0
    monkeypatch.setattr(indexing, "PATIENCE_SECONDS", 0.2)
    with pytest.raises(subprocess.TimeoutExpired):
        indexing.cpu_seconds([sys.executable, "-c", "import time; time.sleep(600)"], tmp_path, None)
