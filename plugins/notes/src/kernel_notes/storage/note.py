"""The shape of a note, and the part of it that only a model or an agent can write."""

from collections.abc import Iterable
from typing import Any

SCHEMA_VERSION = "1.0.0"
Note = dict[str, Any]
# A section's confidence when it has something to say, and when it has not.
CONFIDENCE = {
    "purpose": (0.6, 0.2),
    "invariants": (0.75, 0),
    "sensitiveDependencies": (0.85, 0),
    "importantDecisions": (0.7, 0),
    "knownPitfalls": (0.9, 0),
    "impactValidation": (0.8, 0.1),
}


def has_inferred(note: Note) -> bool:
    return any(note.get(name, {}).get("inferred") for name in CONFIDENCE)


def carry_over(note: Note, old: Note) -> None:
    """Keep what a model or an agent wrote in `old`, with its evidence, and any field that is not ours."""
    for name in CONFIDENCE:
        if inferred := (before := old.get(name, {})).get("inferred"):
            section = note[name]
            section["inferred"] = inferred
            section["confidence"] = before.get("confidence") or section["confidence"]
            kept = (each for each in before.get("evidence", ()) if _supports_inferred(each, before))
            section["evidence"] += [each for each in kept if each not in section["evidence"]]
    if has_inferred(old):
        note["model"] = old.get("model", "static")
    note |= {key: value for key, value in old.items() if key not in note}


def _supports_inferred(evidence: dict[str, Any], section: dict[str, Any]) -> bool:
    detail = evidence["detail"]
    if "sourceHash" in evidence:
        return detail in section["inferred"]
    observed: Iterable[str] = section.get("observed", ())
    recomputed = evidence["type"] in ("graph", "git") or any(
        detail in line or line in detail for line in observed
    )
    return not recomputed


def purpose_of(note: Note) -> str:
    section = note.get("purpose", {})
    return str(next(iter([*section.get("inferred", ()), *section.get("observed", ())]), ""))


def lines_of(note: Note, name: str) -> list[str]:
    section = note.get(name, {})
    return [*section.get("observed", ()), *section.get("inferred", ())]
