"""The folder of notes as it is on disk. It may come from braito, a merge or a stranger, so all of it is checked."""

import json
import os
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import Annotated, Any, NotRequired, Protocol

from pydantic import Field, TypeAdapter, ValidationError
from pydantic_core import from_json, to_json
from typing_extensions import TypedDict

from kernel import KernelError, Unreadable
from kernel.kit.files import decode, inside, read_bytes, replace_file, version_of
from kernel.kit.text import printable
from kernel.kit.watch import signature_of
from kernel_notes.source.graph import Graph
from kernel_notes.source.roles import is_test
from kernel_notes.source.tree import base, parent
from kernel_notes.storage.annotations import Annotations
from kernel_notes.storage.note import Note

INDEX, GRAPH, DIVERGENCES = "index.json", "graph.json", "divergences.json"
SOURCES = "sources.jsonl"
"""Data that braito's format lacks. It is not a .json file, because braito would read that as a note."""
MAX_BYTES = 256 * 1024 * 1024
REGENERATE = "Run `kernel notes generate`, or call notes_generate."
_Score = Annotated[float, Field(allow_inf_nan=False)]
_Path = Annotated[str, Field(pattern=r"^[^\x00]+$")]


class _Evidence(TypedDict):
    type: str
    detail: str


class _Section(TypedDict, total=False):
    observed: list[str]
    inferred: list[str]
    evidence: list[_Evidence]


class _Change(TypedDict):
    hash: str
    date: str
    message: str
    author: str


class _Note(TypedDict, total=False):
    purpose: _Section
    invariants: _Section
    sensitiveDependencies: _Section
    importantDecisions: _Section
    knownPitfalls: _Section
    impactValidation: _Section
    recentChanges: list[_Change]
    criticalityScore: _Score


class _Entry(TypedDict):
    relativePath: _Path
    domain: str
    criticalityScore: _Score
    purpose: NotRequired[str]
    dependents: NotRequired[list[_Path]]


class _Index(TypedDict):
    entries: list[_Entry]


class _Node(TypedDict):
    path: _Path


_Edge = TypedDict("_Edge", {"from": _Path, "to": _Path})


class _Graph(TypedDict):
    nodes: list[_Node]
    edges: list[_Edge]


class _Divergences(TypedDict):
    divergences: list[dict[str, Any]]


class Record(TypedDict):
    """A line of sources.jsonl. One with no `role` affects the notes, as tsconfig.json or an ADR does."""

    path: _Path
    role: NotRequired[str]
    hash: NotRequired[str]
    ownTests: NotRequired[bool]
    unresolved: NotRequired[list[str]]
    problem: NotRequired[str]


_SHAPES = {INDEX: _Index, GRAPH: _Graph, DIVERGENCES: _Divergences, SOURCES: list[Record], "note": _Note}


@cache
def _adapter(kind: str) -> TypeAdapter[Any]:
    return TypeAdapter(_SHAPES[kind])


def dump(data: Any) -> bytes:
    return to_json(data, indent=2)


def dump_records(records: list[Record]) -> bytes:
    return b"".join(to_json(record) + b"\n" for record in records)


def parse(name: str, data: bytes) -> Any:
    """One of the folder's files as plain data, or `Unreadable`."""
    try:
        text = decode(data).text
        if name == SOURCES:
            value = [from_json(line) for line in text.replace("\r", "\n").split("\n") if line.strip()]
        else:
            if "\\ud" in text:  # JavaScript cuts text in the middle of an emoji, which only `json` accepts
                text = printable(json.dumps(json.loads(text), ensure_ascii=False))
            value = from_json(text, allow_inf_nan=False)
        _adapter(name if name in _SHAPES else "note").validate_python(value, strict=True)
    except ValidationError as error:
        first = error.errors()[0]
        reason = f"at {json.dumps(first['loc'])}: {first['msg']}"
    except (ValueError, RecursionError, Unreadable) as error:
        reason = "it holds a merge conflict" if b"\n<<<<<<< " in b"\n" + data else str(error).rstrip(".")
    else:
        return value
    raise Unreadable(f"The notes' {name} cannot be read ({reason}).", suggestion=REGENERATE)


@dataclass
class Snapshot:
    """The index and the graph at one moment. `records` is empty for a folder that braito wrote."""

    index: dict[str, Any]
    stored_graph: dict[str, Any] | None
    records: dict[str, Record]
    damage: list[KernelError] = field(default_factory=list)
    is_live: bool = False
    """It was made from the source for this call, so it cannot be stale."""

    @cached_property
    def entries(self) -> dict[str, dict[str, Any]]:
        """By path, the most critical first."""
        ranked = sorted(self.index["entries"], key=lambda entry: -entry["criticalityScore"])
        return {portable(entry["relativePath"]): entry for entry in ranked}

    @cached_property
    def unresolved(self) -> list[tuple[str, str]]:
        """Each import that leads nowhere, as (importer, import) pairs."""
        return [(path, spec) for path, each in self.records.items() for spec in each.get("unresolved", ())]

    @cached_property
    def graph(self) -> Graph:
        imports = defaultdict(set)
        if self.stored_graph is None:
            edges = [
                (each, path) for path, entry in self.entries.items() for each in entry.get("dependents", ())
            ]
        else:
            edges = [(edge["from"], edge["to"]) for edge in self.stored_graph["edges"]]
        for importer, target in edges:
            imports[portable(importer)].add(portable(target))
        nodes = {portable(node["path"]) for node in (self.stored_graph or {}).get("nodes", ())}
        paths = sorted(nodes.union(self.entries, imports, *imports.values()))
        roles = {
            path: "noted" if path in self.entries else "test" if is_test(path) else "linked" for path in paths
        }
        return Graph(
            roles, dict(imports), {path for path, each in self.records.items() if each.get("ownTests")}
        )


def portable(path: str) -> str:
    return path.replace("\\", "/")  # as braito writes paths on Windows


class Notes(Protocol):
    """Where a repository's notes are read from: their folder, or the project index."""

    def snapshot(self) -> Snapshot | None: ...

    def annotated_note(self, path: str) -> Note | None: ...

    def divergences(self) -> dict[str, Any] | None: ...

    def changed(self) -> object:
        """Differs after a note or an annotation was added or removed."""

    def version_of(self, path: str) -> object:
        """Differs after the note of `path` has changed."""


class Store:
    """Reads are remembered until the file changes. What they return is shared, and must not be changed."""

    def __init__(self, root: Path, output: str, annotations: Annotations) -> None:
        self.output, self.annotations = output, annotations
        self.folder = inside(root, output)
        self._read: dict[str, tuple[int | None, Any]] = {}
        self._snapshot: tuple[list[int | None], Snapshot] | None = None
        self._folders: dict[str, tuple[int | None, Path]] = {}

    def place(self, name: str) -> Path:
        """Where a file of the folder is. Refused if `..` or a symlink would lead out."""
        folder, known = signature_of(f"{self.folder}/{parent(name)}"), self._folders.get(parent(name))
        if known is None or known[0] != folder or folder is None:
            known = self._folders[parent(name)] = folder, inside(self.folder, parent(name))
        path = known[1] / name.rpartition("/")[2]
        return inside(self.folder, path) if os.path.islink(path) else path  # noqa: PTH114 (pathlib raises on a long name)

    def read(self, name: str) -> Any:
        """A file's data, or None if it is not there."""
        current, known = signature_of(f"{self.folder}/{name}"), self._read.get(name)
        if current is None:
            return None
        if known is None or known[0] != current:
            try:
                known = self._read[name] = current, parse(name, read_bytes(self.place(name), MAX_BYTES))
            except FileNotFoundError:
                return None
        return known[1]

    def note(self, path: str) -> Note | None:
        note: Note | None = self.read(f"{path}.json")
        return note

    def annotated_note(self, path: str) -> Note | None:
        """The note with what agents have written since it was generated, in any worktree."""
        note = self.note(path)
        return note and self.annotations.added_to(note, path)

    def divergences(self) -> dict[str, Any] | None:
        found: dict[str, Any] | None = self.read(DIVERGENCES)
        return found

    def changed(self) -> object:
        return signature_of(self.folder), signature_of(self.annotations.folder)

    def version_of(self, path: str) -> object:
        return signature_of(f"{self.folder}/{path}.json"), signature_of(self.annotations.file_of(path))

    def keep_annotations(self) -> None:
        """Copy agents' lines from the notes into the annotations. This is done once for each folder."""
        done = self.annotations.folder / f"read-{version_of(os.fsencode(self.folder))}"
        if self.folder.is_dir() and not done.exists():
            paths = (file.relative_to(self.folder).as_posix()[:-5] for file in self.folder.rglob("*.json"))
            notes = ((path, self.read_or_report(f"{path}.json", [])) for path in paths if "." in base(path))
            self.annotations.copy_from_notes((path, note) for path, note in notes if note)
            replace_file(done, b"")

    def snapshot(self) -> Snapshot | None:
        signatures = [signature_of(self.folder / name) for name in (INDEX, GRAPH, SOURCES)]
        known = self._snapshot
        if known is None or known[0] != signatures:
            if (index := self.read(INDEX)) is None:
                return None
            damage: list[KernelError] = []
            graph, records = (self.read_or_report(name, damage) for name in (GRAPH, SOURCES))
            by_path = {record["path"]: record for record in records or ()}
            known = self._snapshot = signatures, Snapshot(index, graph, by_path, damage)
        return known[1]

    def read_or_report(self, name: str, damage: list[KernelError]) -> Any:
        try:
            return self.read(name)
        except KernelError as error:
            damage.append(error)
            return None
