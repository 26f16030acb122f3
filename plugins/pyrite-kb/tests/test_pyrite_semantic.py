"""Search by meaning, on the real model."""

import json
import shutil
import sqlite3
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from pyrite_meaning import ASTRONOMY, FILLER, NOTES, best, embed, fill, hosted, search
from pyrite_support import Project, ids

from kernel import Caller


@pytest.fixture(scope="module")
def shelf(tmp_path_factory, model):
    project = Project(tmp_path_factory.mktemp("meaning"))
    fill(project)
    project.note("old-car", "Car repair.", lifecycle="archived")
    for number in range(130):
        project.note(f"car-{number}", f"Automobile repair, job {number}.", type="document")
    with hosted(project, model) as session:
        embed(session)
        yield session


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["semantic", "hybrid", None])
def test_an_entry_is_found_by_words_that_it_does_not_hold(shelf, mode):
    reply = search(shelf, "sourdough recipe", mode=mode)
    assert ids(reply, "results")[0] == "bread" and not {"warnings", "coverage"} & reply.keys()
    assert best(shelf, "sourdough recipe", mode="keyword") == []


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["semantic", "hybrid"])
def test_a_hit_gives_the_passage_that_matched_and_its_offset(shelf, mode):
    hit = search(shelf, "astronomy and planets", mode=mode)["results"][0]
    place = {"body_offset": hit["passage"]["offset"], "body_limit": hit["passage"]["length"]}
    assert shelf.call("kb_read_body", entry_id=hit["id"], **place)["body"].strip() == ASTRONOMY.strip()
    assert "telescope" in hit["snippet"]


@pytest.mark.slow
def test_a_hybrid_hit_shows_the_rare_word_that_found_it(shelf):
    hit = search(shelf, "zq-4471")["results"][0]
    assert "<mark>4471</mark>" in hit["snippet"] and hit["passage"]["offset"] > len(FILLER + ASTRONOMY)


@pytest.mark.parametrize("mode", ["semantic", "hybrid"])
@pytest.mark.slow
def test_filters_apply_before_the_cut_to_the_top(shelf, mode):
    assert best(shelf, "automobile repair", mode=mode, entry_type="note", limit=1) == ["garage"]
    assert best(shelf, "automobile repair", mode=mode, tags=["tyres"]) == ["tyres"]


@pytest.mark.parametrize("mode", ["semantic", "hybrid"])
def test_pages_fit_together_and_leave_out_archived_entries(shelf, mode):
    whole = search(shelf, "automobile repair engine", mode=mode, limit=200)
    pages = [
        best(shelf, "automobile repair engine", mode=mode, limit=30, offset=at) for at in range(0, 150, 30)
    ]
    assert [each for page in pages for each in page] == ids(whole, "results")
    assert whole["total"] == whole["count"] > 130 and "old-car" not in ids(whole, "results")


@pytest.mark.parametrize("mode", ["semantic", "hybrid"])
def test_quotes_operators_and_titles_hold_in_every_mode(shelf, mode):
    assert best(shelf, "engine NOT sedan", mode=mode) == ["tyres"]
    assert best(shelf, '"snow tyres" automobile', mode=mode) == ["tyres"]
    assert best(shelf, "vaccin*", mode=mode) == ["vet"]
    assert best(shelf, "Quarter plan", mode=mode)[0] == "budget"
    assert search(shelf, "*", mode=mode)["total"] == 136


def test_hybrid_puts_entries_with_every_word_first_and_counts_them(shelf):
    reply = search(shelf, "engine oil")
    assert ids(reply, "results")[0] == "garage" and reply["full_matches"] == 1 < reply["total"]
    assert best(shelf, "mechanic")[0] == "garage" and search(shelf, "sourdough")["full_matches"] == 0


def test_hybrid_gives_nothing_for_a_subject_that_no_entry_is_near(shelf):
    assert best(shelf, "Byzantine liturgical chant") == []


@pytest.mark.parametrize("query", ["\0", "数据库 😀", "a" * 1000, "库" * 1000, "NOT engine", '"', "( OR"])
def test_no_typed_query_is_an_error_by_meaning(shelf, query):
    for mode in ("semantic", "hybrid"):
        reply = search(shelf, query, mode=mode)
        assert reply["count"] == min(reply["total"], 20)


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["semantic", "hybrid"])
def test_neighbours_and_suggestions_go_by_meaning_and_pass_over_links(project, model, mode):
    fill(project)
    with hosted(project, model) as session:
        embed(session)
        ask = {"entry_id": "garage", "kb_name": "main"}
        assert ids(session.call("kb_discover_neighbors", mode="keyword", **ask), "discoveries") == []
        assert ids(session.call("kb_discover_neighbors", mode=mode, **ask), "discoveries")[0] == "tyres"
        pair = session.call("kb_batch_suggest", source_kb="main", target_kb="main", mode=mode)["pairs"][0]
        assert {pair["source_id"], pair["target_id"]} == {"garage", "tyres"}
        session.call("kb_link", source_id="tyres", source_kb="main", target_id="garage")
        near = ids(session.call("kb_discover_neighbors", mode=mode, **ask), "discoveries")
        assert not {"tyres", "garage"} & set(near)


def until(session, done, query="sourdough recipe"):
    """Every reply, up to the first that satisfies `done`."""
    replies, deadline = [search(session, query, mode="semantic")], time.monotonic() + 120
    while not done(replies[-1]):
        assert time.monotonic() < deadline, replies[-1]
        time.sleep(0.05)
        replies.append(search(session, query, mode="semantic"))
    return replies


def whole(reply):
    return "warnings" not in reply


@pytest.mark.slow
def test_a_write_and_a_delete_are_followed_and_only_what_changed_is_embedded(project, model):
    fill(project)
    with hosted(project, model) as session:
        before = embed(session)
        assert before > 14
        session.call("kb_update", kb_name="main", entry_id="minutes", tags=["seen"])
        assert embed(session) == before
        project.write("minutes.md", project.text("minutes.md").replace("minute 3.", "the new minute 3.", 1))
        session.call("kb_get", entry_id="minutes")
        assert embed(session) == before + 1
        session.call("kb_create", kb_name="main", entry_type="note", title="Gig", body="Guitar and drums.")
        assert ids(until(session, whole, "rock music")[-1], "results")[0] == "gig"
        session.call("kb_delete", kb_name="main", entry_id="gig")
        assert "gig" not in best(session, "rock music", mode="semantic")
    shutil.copytree(project.kb, project.root / "copy")
    with hosted(project, model, [f"copy={project.root / 'copy'}"]) as session:
        assert embed(session) == 0


def many(project, count=70):
    for number in range(count):
        project.note(f"n{number}", f"Start {number}. {'-' * 450}\n\n## More\n\nThe end of part {number}.")


@pytest.mark.slow
def test_openings_come_first_and_the_work_resumes_after_a_kill(project, model):
    many(project, 300)
    with project.serve("--embedding-model", model) as server:
        replies = until(server, lambda reply: reply["coverage"]["begun"] > 0)
        server.process.kill()
    assert "of 300 entries" in replies[0]["warnings"][0] and replies[0]["coverage"]["entries"] == 300
    assert all(r["coverage"]["complete"] == 0 or r["coverage"]["begun"] == 300 for r in replies)
    done = project.cli("kb", "embed", "--kb", project.kb, "--embedding-model", model)
    assert 0 < json.loads(done.stdout)["embedded_passages"] <= 600 - replies[-1]["coverage"]["begun"]
    with hosted(project, model) as session:
        assert whole(search(session, "part"))


@pytest.mark.slow
def test_two_processes_share_the_work_and_repeat_none(project, model):
    many(project)
    with ThreadPoolExecutor() as pool:
        runs = list(pool.map(lambda _: project.cli("kb", "embed", "--embedding-model", model), range(2)))
    assert sum(json.loads(run.stdout)["embedded_passages"] for run in runs) == 140


@pytest.mark.slow
def test_a_token_sees_nothing_of_a_hidden_knowledge_base_not_even_its_size(project, model):
    many(project)
    project.note("garage", NOTES["garage"][1])
    secret = project.root / "secret"
    secret.mkdir()
    for name in ("bread", "tyres"):
        (secret / f"{name}.md").write_text(NOTES[name][1])
    limited = Caller("guest", "read", {"kb": frozenset({"main"})})
    with hosted(project, model, [project.kb, secret], caller=limited) as session:
        replies = until(session, whole)
        assert {reply["coverage"]["entries"] for reply in replies[:-1]} == {71}
        for mode in ("semantic", "hybrid"):
            replies += [search(session, "sourdough recipe", mode=mode)]
            replies += [session.call("kb_discover_neighbors", entry_id="garage", kb_name="main", mode=mode)]
        assert "secret" not in str(replies) and all(r["total"] == r["count"] for r in replies[-2:])
    with hosted(project, model, [project.kb, secret]) as session:
        assert ids(until(session, whole)[-1], "results")[0] == "bread"


@pytest.mark.slow
@pytest.mark.parametrize("damage", ["overwritten", "emptied", "deleted"])
def test_damaged_vectors_are_made_again(project, model, damage):
    fill(project)
    with hosted(project, model) as session:
        embed(session)
    (file,) = project.home.rglob("vectors.db")
    if damage == "overwritten":
        file.write_bytes(b"not a database" * 999)
    elif damage == "deleted":
        shutil.rmtree(file.parent)
    else:
        with closing(sqlite3.connect(file)) as db, db:
            db.execute("UPDATE vector SET bytes = x'00'")
    with hosted(project, model) as session:
        assert ids(until(session, whole)[-1], "results")[0] == "bread"


def test_vectors_of_text_that_is_long_gone_are_removed(project, model):
    fill(project)
    with hosted(project, model) as session:
        embed(session)
    (project.kb / "minutes.md").unlink()
    (file,) = project.home.rglob("vectors.db")
    with closing(sqlite3.connect(file, isolation_level=None)) as db:
        db.execute("UPDATE sheet SET used = used - 100")
        with hosted(project, model) as session:
            assert embed(session) == 0
        assert db.execute("SELECT count(*) FROM vector").fetchall() == [(len(NOTES),)]


class Hub(BaseHTTPRequestHandler):
    """Serves a folder as the hub serves a repository, once `server.opened` is set."""

    def do_HEAD(self):
        self.server.asked.append(self.path)
        self.server.opened.wait(120)
        file = self.server.folder / self.path.partition("/resolve/main/")[2]
        data = file.read_bytes() if file.is_file() else b""
        self.send_response(200 if data else 404)
        self.send_header("X-Repo-Commit", "0" * 40)
        self.send_header(*(("ETag", f'"{len(data):040}"') if data else ("X-Error-Code", "EntryNotFound")))
        self.send_header("Content-Length", len(data))
        self.end_headers()
        self.wfile.write(data if self.command == "GET" else b"")

    do_GET = do_HEAD

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(model, tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.folder, server.asked, server.opened = model, [], threading.Event()
        server.env = {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HF_HUB_OFFLINE": "0"}
        server.env |= {"HF_HUB_CACHE": str(tmp_path / "models"), "NO_PROXY": "127.0.0.1", "HF_TOKEN": ""}
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.opened.set()
        server.shutdown()


@pytest.mark.slow
def test_only_a_search_by_meaning_starts_the_download_and_none_waits_for_it(project, hub):
    fill(project)
    with project.serve(env=hub.env) as server:
        assert whole(search(server, "dough", mode="keyword"))
        time.sleep(1.5)
        assert hub.asked == []
        replies = until(server, lambda _: hub.asked, "dough")
        assert all(
            ids(r, "results") == ["bread"] and "yet to be downloaded" in r["warnings"][0] for r in replies
        )
        hub.opened.set()
        assert ids(until(server, whole)[-1], "results")[0] == "bread"


@pytest.mark.slow
def test_a_failed_download_is_told_by_searches_and_fails_the_command(project, hub, tmp_path):
    fill(project)
    hub.folder = tmp_path / "nothing"
    hub.opened.set()
    with project.serve(env=hub.env) as server:
        reply = until(server, lambda reply: "no ONNX export" in reply["warnings"][0], "dough")[-1]
    done = project.cli("kb", "embed", env=hub.env)
    assert (
        ids(reply, "results") == ["bread"]
        and done.returncode
        and "no ONNX export" in done.stdout + done.stderr
    )


@pytest.mark.slow
def test_offline_or_with_a_broken_model_hybrid_gives_keyword_results_and_says_why(project, tmp_path):
    pytest.importorskip("onnxruntime")
    fill(project)
    for name in ("model.onnx", "tokenizer.json"):
        project.write(f".broken/{name}", "{}")
    causes = {
        "some/model": "HF_HUB_OFFLINE",
        tmp_path: "no ONNX model in",
        project.kb / ".broken": "cannot be loaded",
    }
    for given, cause in causes.items():
        with hosted(project, given) as session:
            reply = search(session, "dough")
        assert ids(reply, "results") == ["bread"] and cause in reply["warnings"][0]
    assert "no ONNX model in" in project.cli("doctor", env={"KERNEL_EMBEDDING_MODEL": str(tmp_path)}).stdout


def test_without_the_extra_hybrid_gives_keyword_results_and_names_the_extra(project, monkeypatch):
    fill(project)
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with project.host() as session:
        reply = search(session, "dough")
    assert ids(reply, "results") == ["bread"] and "pyrite-kb[semantic]" in reply["warnings"][0]
