"""What a change to a file would reach, and how far that answer can be trusted."""

import re
from dataclasses import dataclass
from typing import Any

from kernel_notes.source.roles import domain_of, family_of, stem_of
from kernel_notes.source.tree import base, parent
from kernel_notes.storage.store import Snapshot

SHOWN = 5


@dataclass(frozen=True)
class Impact:
    dependents: list[dict[str, Any]]
    """By level, then the most critical first. Tests are not among them."""
    tests: list[str]
    helpers: list[str]
    """Test helpers and fixtures that depend on the file. A test runner does not run them."""
    beyond: int
    """How many more depend on the file, past the depth that was asked for."""


def impact_of(snapshot: Snapshot, changed: str, depth: int) -> Impact:
    graph = snapshot.graph
    levels = graph.reach([changed], len(graph.roles))
    code = {path: level for path, level in levels.items() if level and graph.roles[path] != "test"}
    dependents: list[dict[str, Any]] = []
    for path, level in code.items():
        if level <= depth:
            score = snapshot.entries.get(path, {}).get("criticalityScore", 0)
            item = {
                "relativePath": path,
                "criticalityScore": score,
                "domain": domain_of(path),
                "level": level,
            }
            if level > 1:
                item["via"] = min(each for each in graph.imports[path] if levels.get(each) == level - 1)
            dependents.append(item)
    dependents.sort(key=lambda each: (each["level"], -each["criticalityScore"]))
    tests = graph.tests_for([changed, *(each["relativePath"] for each in dependents)])
    helpers = [path for path, level in levels.items() if 0 < level <= depth and path in graph.helpers]
    return Impact(dependents, tests, helpers, len(code) - len(dependents))


def suspects(unresolved: list[tuple[str, str]], path: str) -> list[tuple[str, str]]:
    """The unresolved imports that contain the file's name, as (importer, import) pairs."""
    stem = stem_of(path)
    name = base(parent(path)) if stem in ("index", "__init__", "mod") or path.endswith(".go") else stem
    return [
        (importer, spec)
        for importer, spec in unresolved
        if name in spec and name in re.split(r"[/.:]", spec) and _same_language(importer, path)
    ]


def blind_spots(snapshot: Snapshot, path: str) -> dict[str, Any]:
    """The imports and files that could hide a dependent. Those that seem to mean `path` come first."""
    records, unresolved = snapshot.records.values(), snapshot.unresolved
    others = (each for each in unresolved if _same_language(each[0], path))
    ranked = sorted(others, key=lambda each: (each[0] != path, each[1].startswith("<")))
    alike = list(dict.fromkeys([*suspects(unresolved, path), *ranked]))
    broken = [each for each in records if "problem" in each]
    unread = sorted(
        (each for each in broken if "role" not in each or _same_language(each["path"], path)),
        key=lambda each: (each["path"] != path, "role" in each),
    )
    return {
        "unresolvedImports": len(unresolved),
        "unresolved": [{"from": importer, "import": spec} for importer, spec in alike[:SHOWN]],
        "unparsedFiles": len(broken) or None,
        "unparsed": [{"path": each["path"], "problem": each["problem"]} for each in unread[:SHOWN]],
    }


def _same_language(first: str, second: str) -> bool:
    return family_of(first) == family_of(second)
