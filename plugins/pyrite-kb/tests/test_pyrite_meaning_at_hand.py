"""`search_all` and the brief go by meaning where there are vectors, and wait for nothing."""

import subprocess
import sys
import threading

import pytest
from pyrite_meaning import NOTES, embed, fill, hosted
from pyrite_support import Project, ids

from kernel import Caller
from kernel.kit.findings import Finding
from kernel.kit.writes import folder_lock
from kernel_support import plugin, wait_for

pytestmark = pytest.mark.slow
BAKING = "sourdough pastry recipe"


def found(session, query):
    return ids(session.call("search_all", query=query), "results")


def related(session, topic):
    return {each["id"]: each["why"] for each in session.call("project_brief", topic=topic).get("related", ())}


@pytest.fixture
def embedded(project, model):
    fill(project)
    with hosted(project, model) as session:
        embed(session)
    return project


def test_a_server_loads_the_model_unasked_and_then_both_find_other_words(embedded, model):
    with embedded.serve("--embedding-model", model) as server:
        wait_for(lambda: found(server, "sourdough") == ["bread"])
        assert "warnings" not in server.call("search_all", query="sourdough")
        assert related(server, BAKING) == {"bread": "is near the topic in meaning"}
        assert related(server, "yeast dough") == {"bread": "matches the topic"}
        assert related(server, "Byzantine liturgical chant") == {}


def test_neither_waits_for_the_model_and_only_a_caller_who_found_nothing_is_told(
    embedded, model, monkeypatch
):
    import onnxruntime

    began, may_end, load = threading.Event(), threading.Event(), onnxruntime.InferenceSession

    def slow_load(*given):
        began.set()
        assert may_end.wait(120)
        return load(*given)

    monkeypatch.setattr(onnxruntime, "InferenceSession", slow_load)
    with hosted(embedded, model) as session:
        try:
            hit = session.call("search_all", query="dough")
            assert began.wait(120)
            misses = (
                session.call("search_all", query="sourdough"),
                session.call("project_brief", topic=BAKING),
            )
            topical = session.call("project_brief", topic="yeast dough")
        finally:
            may_end.set()
        assert ids(hit, "results") == ids(topical, "related") == ["bread"]
        assert "warnings" not in hit | topical
        assert all("still loading" in each["warnings"][0] and "unanswered" not in each for each in misses)
        wait_for(lambda: found(session, "sourdough") == ["bread"])


def test_neither_waits_for_new_text_to_be_embedded_and_old_vectors_bring_back_nothing(embedded, model):
    with hosted(embedded, model) as session:
        wait_for(lambda: found(session, "sourdough") == ["bread"])
        assert "vet" in found(session, "sick cat")
        with folder_lock(next(embedded.home.rglob("vectors.db")).parent):  # as another server does
            session.call("kb_update", kb_name="main", entry_id="bread", lifecycle="archived")
            assert found(session, "sourdough") == [] and related(session, BAKING) == {}
            session.call("kb_delete", kb_name="main", entry_id="vet")
            assert "vet" not in found(session, "sick cat")
            session.call(
                "kb_create", kb_name="main", entry_type="note", title="Gig", body="Guitar and drums."
            )
            assert found(session, "guitar") == ["gig"] and "garage" in found(session, "automobile")
            assert "Not every entry" in session.call("search_all", query="rock music")["warnings"][0]
        wait_for(lambda: found(session, "rock music")[:1] == ["gig"])


@pytest.mark.parametrize("case", ["another project's vectors", "keyword mode"])
def test_no_model_is_loaded_and_nothing_is_said_where_meaning_is_not_in_use(embedded, model, tmp_path, case):
    other = Project(tmp_path, "other")
    other.note("loaf", NOTES["bread"][1])
    project, mode = (embedded, "keyword") if case == "keyword mode" else (other, "hybrid")
    script = f"""
import sys, threading
from pathlib import Path
from kernel.testing import open_host
settings = {{"pyrite-kb": {{"embedding_model": {str(model)!r}, "search_mode": {mode!r}}}}}
with open_host("pyrite-kb", root=Path.cwd(), home=Path.cwd().parent / "home", settings=settings) as session:
    session.call("search_all", query="dough")
    [each.join() for each in threading.enumerate() if "model" in each.name]
    print([*session.call("search_all", query="sourdough").get("warnings", ())], "onnxruntime" in sys.modules)
"""
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=project.root, capture_output=True, text=True, check=False
    )
    assert done.stdout == "[] False\n", done.stderr


def test_a_model_that_cannot_be_loaded_is_named_and_words_still_match(embedded, tmp_path):
    with hosted(embedded, tmp_path) as session:
        wait_for(lambda: "no ONNX model in" in str(session.call("search_all", query="sourdough")))
        assert found(session, "dough") == ["bread"]


def test_a_token_gets_nothing_by_meaning_from_a_hidden_knowledge_base(project, model):
    project.note("garage", NOTES["garage"][1])
    (secret := project.root / "secret").mkdir()
    (secret / "bread.md").write_text(NOTES["bread"][1])
    with hosted(project, model, [project.kb, secret]) as session:
        embed(session)
        assert found(session, "sourdough") == list(related(session, BAKING)) == ["bread"]
    guest = Caller("guest", "read", {"kb": frozenset({"main"})})
    with hosted(project, model, [project.kb, secret], caller=guest) as session:
        wait_for(lambda: found(session, "automobile") == ["garage"])
        assert found(session, "sourdough") == [] and related(session, BAKING) == {}


def test_a_hit_by_meaning_goes_before_another_packs_hits_for_one_word(embedded, model):
    weak = [Finding(f"w{n}", "Trays", "note", "kb_get", text="A baking tray.") for n in range(5)]
    with hosted(embedded, model, plugins={"weak": plugin(kernel_search=lambda: weak)}) as session:
        embed(session)
        assert found(session, "sourdough bread baking recipe")[:2] == ["bread", "w0"]
