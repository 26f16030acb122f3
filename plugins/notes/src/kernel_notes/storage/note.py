"""The shape of a note, and the part of it that only a model or an agent can write."""

import re
from collections.abc import Iterable
from typing import Any

from kernel_notes.source.roles import stem_of

SCHEMA_VERSION = "1.0.0"
_EXPORT = re.compile(r"(?:Export|Hook|Type): ([^(<\[{:=—]*)")
_NO_PURPOSE = ("Names: ", "Governed by: ")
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


def purpose_of(path: str, note: Note) -> str:
    """What is written about the file, else its only export or the one with its name. Any other would mislead."""
    section = note.get("purpose", {})
    observed = [line for line in section.get("observed", ()) if not line.startswith(_NO_PURPOSE)]
    exports = [found for line in observed if (found := _EXPORT.match(line))]
    if len(exports) > 1:
        name = _letters(stem_of(path))
        named = [each.string for each in exports if name in map(_letters, each[1].split())]
        observed = [line for line in observed if not _EXPORT.match(line)] + named
    return str(next(iter([*section.get("inferred", ()), *observed]), ""))


def _letters(name: str) -> str:
    return re.sub("[-_]", "", name).casefold()


def lines_of(note: Note, name: str) -> list[str]:
    section = note.get(name, {})
    return [*section.get("observed", ()), *section.get("inferred", ())]
