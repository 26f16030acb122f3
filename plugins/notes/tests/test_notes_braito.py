"""A folder that braito wrote is served as braito served it, and keeps what its model wrote."""

import json
import os
import shutil
import time
from pathlib import Path

import pytest
from notes_support import FEES, paths

SAMPLES = Path(__file__).parents[4] / "shared/data/formats/notes"
needs_samples = pytest.mark.skipif(not SAMPLES.is_dir(), reason="braito's recorded replies are not here")


@pytest.fixture
def shop(project):
    files = (path for path in (SAMPLES / "repo").rglob("*") if path.is_file())
    return project.write({path.relative_to(SAMPLES / "repo"): path.read_bytes() for path in files})


def both(project, name):
    recorded = json.loads((SAMPLES / f"replies/{name}.json").read_text("utf-8"))
    return project.call(recorded["tool"], **recorded["arguments"]), recorded["reply"]


@needs_samples
@pytest.mark.parametrize(
    "name", ["get_file_note", "get_index", "get_domain", "get_impact", "get_divergences"]
)
def test_a_reply_holds_all_that_braitos_did(shop, name):
    ours, theirs = both(shop, name)
    for each in ours["dependents"] if name == "get_impact" else ():
        each.pop("via", None)  # ours alone
    assert {key: ours[key] for key in theirs} == theirs


@needs_samples
def test_the_other_replies_agree_but_for_their_wording(shop):
    def rules(reply):
        return [(each["type"], each["location"]) for each in reply["rules"]]

    for name, essence in {
        "search_by_criticality": lambda reply: reply,
        "search": lambda reply: (paths(reply["results"]), reply["results"][0]["matchedFields"]),
        "get_business_rules": rules,
        "get_business_rules-2": rules,
        "get_architecture_context": lambda reply: (
            reply["summary"],
            reply["domains"],
            reply["topCriticalFiles"],
        ),
        "get_governance_context": lambda reply: (
            reply["documents"],
            {e["pattern"] for e in reply["domainMappings"]},
        ),
    }.items():
        ours, theirs = both(shop, name)
        assert essence(ours) == essence(theirs), name


@needs_samples
def test_regeneration_finds_braitos_divergences_and_the_test_that_it_missed(shop):
    def essence():
        return [
            (each["type"], each.get("filePath"), each["evidence"])
            for each in shop.stored("divergences")["divergences"]
        ]

    before = essence()
    shop.generate()
    assert essence() == before
    assert shop.stored("src/domain/money.ts")["debugSignals"]["hasTests"] is True


@pytest.fixture
def inherited(library):
    """Notes as an early braito left them: no hashes, no graph, few fields, and a model's text."""
    shutil.rmtree(library.root / ".ai-notes")
    evidence = [{"type": "code", "detail": "old()"}, {"type": "code", "detail": "multiplies by twenty"}]
    purpose = {
        "observed": ["Export: old()"],
        "inferred": ["Prices lateness \ud83d"],
        "confidence": 0.95,
        "evidence": evidence,
    }
    entry = {"relativePath": FEES, "domain": "src", "criticalityScore": 0.9}
    return library.write(
        {
            ".ai-notes/index.json": {"entries": [entry]},
            f".ai-notes/{FEES}.json": {"purpose": purpose, "model": "llama3"},
        }
    )


def test_inferred_text_survives_regeneration_with_its_confidence_and_evidence(inherited):
    assert "misses many imports" in inherited.call("get_impact", path=FEES)["warnings"][0]
    inherited.generate()
    note = inherited.stored(FEES)
    assert (note["purpose"]["inferred"], note["purpose"]["confidence"]) == (["Prices lateness �"], 0.95)
    assert [each["detail"] for each in note["purpose"]["evidence"]][1:] == ["multiplies by twenty"]
    assert (note["model"], inherited.stored("index")["synthesizedFiles"]) == ("llama3", 1)
    assert inherited.generate()["written"] == 0


def test_a_note_with_no_hash_is_stale_when_its_source_is_newer_or_changes_while_served(inherited):
    with inherited.host() as host:
        os.utime(inherited.root / FEES, (0, 0))
        assert "stale" not in host.call("get_file_note", path=FEES)
        inherited.append(FEES, "// edit")
        assert host.call("get_file_note", path=FEES)["stale"]
    os.utime(inherited.root / FEES, (time.time() + 60,) * 2)
    assert inherited.call("get_file_note", path=FEES)["stale"]
