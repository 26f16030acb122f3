"""Where the code and its governance documents disagree."""

import os
import re
from collections.abc import Iterator
from functools import cache

from kernel_notes.governance.file_rules import SOURCE_ROOTS, Governance
from kernel_notes.source.graph import Graph
from kernel_notes.source.syntax.base import one_line
from kernel_notes.source.tree import Tree

HOTSPOT_IMPORTERS = 5
Divergence = dict[str, str]
_BAN = re.compile(
    r"\b(?:(?:must|may|should|shall)\s(?:not|never)|cannot|can't|mustn't|never)\s(?:directly\s)?"
    r"(?:depends?\s(?:directly\s)?on|imports?(?:\sanything)?(?:\sdirectly)?(?:\sfrom)?|access(?:es)?|uses?)\s",
    re.IGNORECASE,
)
_FILLER = re.compile(
    r"\b(?:the|layers?|modules?|packages?|code|files?|folders?|director(?:y|ies)|anything|from|in|under)\b(?![/.]\w)",
    re.IGNORECASE,
)
_NAME = r"[\w@./*-]++"
_NAMES = rf"{_NAME}(?:\s*+(?:,\s*+(?:and|or)\s|,|\b(?:and|or|nor)\s)\s*+{_NAME})*+"


def find_divergences(tree: Tree, governance: Governance, graph: Graph) -> list[Divergence]:
    if not governance.documents:
        return []
    return [
        *_missing(tree, governance),
        *_undeclared(governance, graph.noted),
        *_forbidden(tree, governance, graph),
        *_hotspots(governance, graph),
    ]


def _divergence(kind: str, severity: str, message: str, **places: str) -> Divergence:
    return {"type": kind, "severity": severity, "message": message, **places}


def _missing(tree: Tree, governance: Governance) -> Iterator[Divergence]:
    for document in governance.documents:
        for path in filter(tree.is_source, governance.paths_in(document)):
            # In a monorepo, documents often leave out the package's own folder.
            if not (os.path.lexists(tree.root / path) or tree.named(path)):
                message = f'The documents name "{path}", and there is no such file.'
                yield _divergence("missing_file", "warn", message, docPath=document.path, evidence=path)


def _undeclared(governance: Governance, noted: list[str]) -> Iterator[Divergence]:
    declared = dict(governance.mappings)
    roots = {*SOURCE_ROOTS, *(pattern.partition("/")[0] for pattern in declared)}
    evidence = one_line(f"Declared: {', '.join(declared)}")
    for path in noted if declared else ():
        is_in_a_root = "/" in path and path.partition("/")[0] in roots
        if is_in_a_root and declared.keys().isdisjoint(governance.patterns_over(path)):
            message = "No domain that the architecture documents declare holds this file."
            place = {"filePath": path, "docPath": governance.mappings[0][1], "evidence": evidence}
            yield _divergence("undeclared_domain", "info", message, **place)


def _bans(statement: str) -> Iterator[tuple[str, str, str]]:
    """Each "A must not depend on B" in a paragraph, as A, B and the sentence."""
    for sentence in re.split(r"(?<=[.;!|])\s", statement):
        if found := _BAN.search(sentence):
            sides = (sentence[: found.start()][-300:], sentence[found.end() :][:300])
            before, after = (_without_filler(side) for side in sides)
            subjects, objects = re.search(rf"(?<!\S){_NAMES}$", before), re.match(_NAMES, after)
            for subject in _names(subjects):
                yield from ((subject, each, one_line(sentence)) for each in _names(objects))


def _without_filler(words: str) -> str:
    pieces = re.sub(r"(?<![/*])\*\*(?!/)|[\"']", "", words).replace("\\", "/").split("`")
    return " ".join(piece if n % 2 else _FILLER.sub("", piece) for n, piece in enumerate(pieces)).strip()


def _names(found: re.Match[str] | None) -> list[str]:
    names = (name.removeprefix("./").strip("/*.") for name in re.findall(_NAME, found[0] if found else ""))
    return [name for name in names if name not in ("", "and", "or", "nor")]


def _forbidden(tree: Tree, governance: Governance, graph: Graph) -> Iterator[Divergence]:
    @cache
    def covered(name: str) -> set[str]:
        """The files under a path, a dotted module or a bare folder name, wherever it starts."""
        wanted = f"/{name if '/' in name or tree.is_source(name) else name.replace('.', '/')}/".lower()
        code = (path for path, role in graph.roles.items() if role != "test")
        return {path for path in code if wanted in f"/{path}/ /{path.rpartition('.')[0]}/".lower()}

    seen = set()
    for document in (each for each in governance.documents if not each.content.retired):
        for first, second, sentence in (ban for each in document.content.statements for ban in _bans(each)):
            inner, outer = covered(first), covered(second)
            # Where one side lies within the other, a file belongs to the narrower.
            inner, outer = (inner - outer, outer) if len(inner) > len(outer) else (inner, outer - inner)
            edges = sorted(
                (path, target) for path in inner for target in graph.imports.get(path, ()) if target in outer
            )
            for path, target in (edge for edge in edges if edge not in seen):
                seen.add((path, target))
                message = f'"{path}" imports "{target}", which the documents forbid ({first} → {second}).'
                place = {"filePath": path, "docPath": document.path, "evidence": sentence}
                yield _divergence("forbidden_dependency", "error", message, **place)


def _hotspots(governance: Governance, graph: Graph) -> Iterator[Divergence]:
    statements = [line for each in governance.documents for line in each.content.statements]
    for path in graph.noted:
        count = len(graph.dependents(path))
        if count < HOTSPOT_IMPORTERS or any(
            each in governance.naming for each in governance.patterns_over(path)
        ):
            continue
        if not any(path in line for line in statements):
            message = f"{count} files import this one, and no governance document names it."
            yield _divergence(
                "undocumented_hotspot", "warn", message, filePath=path, evidence=f"{count} importers"
            )
