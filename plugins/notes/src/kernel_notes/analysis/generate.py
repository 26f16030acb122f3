"""Update the folder of notes from an analysis, writing only what differs."""

import os
from collections.abc import Callable, Mapping
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any

from kernel import Conflict, KernelError, StorageError, Unreadable, ValidationFailed
from kernel.kit.dates import format_time
from kernel.kit.files import replace_file, storage_errors
from kernel.kit.watch import signature, signature_of
from kernel.kit.writes import folder_lock
from kernel_notes.analysis.compose import Subject, compose
from kernel_notes.analysis.repository import Analysis
from kernel_notes.index.cache import Progress
from kernel_notes.index.note_cache import CachedNote
from kernel_notes.source.config import DEFAULT_OUTPUT
from kernel_notes.source.graph import Graph
from kernel_notes.source.roles import domain_of
from kernel_notes.source.tree import exists
from kernel_notes.storage.note import (
    CONFIDENCE,
    SCHEMA_VERSION,
    Note,
    carry_over,
    has_inferred,
    lines_of,
    purpose_of,
)
from kernel_notes.storage.render import index_markdown, note_markdown
from kernel_notes.storage.store import (
    DIVERGENCES,
    GRAPH,
    INDEX,
    SOURCES,
    Record,
    Store,
    dump,
    dump_records,
    portable,
)

Entry = dict[str, Any]


@dataclass
class Outcome:
    notes: int = 0
    written: dict[str, tuple[Note, Note]] = field(default_factory=dict)
    """Each note that changed, before and after."""
    removed: list[str] = field(default_factory=list)
    kept: list[str] = field(default_factory=list)
    """Notes that left the index and stay on disk, for their inferred text."""
    problems: dict[str, str] = field(default_factory=dict)

    def differences(self) -> dict[str, list[str]]:
        found = {}
        for path, notes in self.written.items():
            old, new = (
                [f"{name}: {line}" for name in CONFIDENCE for line in lines_of(n, name)] for n in notes
            )
            lost = [f"- {line}" for line in old if line not in new]
            found[path] = lost + [f"+ {line}" for line in new if line not in old]
        return found


class Writer:
    """With `only`, just the files that it accepts get a new note."""

    def __init__(
        self,
        store: Store,
        analysis: Analysis,
        known: Mapping[str, CachedNote],
        only: Callable[[str], bool] | None,
        dry_run: bool,
    ) -> None:
        self._root, self._store, self._analysis = analysis.view.root, store, analysis
        self._only, self._dry_run = only, dry_run
        self._known, self._time = known, format_time()
        self.cached: dict[str, CachedNote] = {}
        self._outcome = Outcome(problems=dict(analysis.problems))

    def write(self, progress: Progress) -> Outcome:
        folder = self._store.folder
        self._refuse_a_foreign_folder()
        if not self._dry_run:
            with storage_errors(folder):
                folder.mkdir(parents=True, exist_ok=True)
        with nullcontext() if self._dry_run else folder_lock(folder):
            before: dict[str, Record] = {each["path"]: each for each in self._stored(SOURCES) or ()}
            index = self._stored(INDEX) or {}
            had_note = {portable(each["relativePath"]) for each in index.get("entries", ())}
            had_note.update(path for path in before if before[path].get("role") == "noted")
            noted = self._analysis.graph.noted
            gone = had_note.difference(noted)
            renames, entries, records = self._renames(noted, gone, before), {}, self._analysis.records()
            for done, path in enumerate(noted):
                progress(done, len(noted), "Writing notes")
                if self._only is None or self._only(path):
                    entry = self._renew(path, renames.get(path))
                else:
                    entry = (note := self._stored(f"{path}.json")) and entry_of(path, note)
                    records[path]["hash"] = before[path].get("hash", "") if path in before else ""
                if entry:
                    entries[path] = entry
            moved = {old for new, old in renames.items() if new in self._outcome.written}
            for path in sorted(filter(self._analysis.tree.is_source, gone.union(renames.values()))):
                self._drop_note(path, moved=path in moved)
            self._write_lists(entries)
            self._put(SOURCES, dump_records(list(records.values())))
        self._outcome.notes = len(entries)
        return self._outcome

    def _refuse_a_foreign_folder(self) -> None:
        store = self._store
        if store.output == DEFAULT_OUTPUT or self._stored(INDEX) or exists(store.folder / SOURCES):
            return
        if taken := [name for name in (INDEX, "index.md", GRAPH, DIVERGENCES) if exists(store.folder / name)]:
            raise Conflict(
                f"{self._store.output}/{taken[0]} is not from a folder of notes, and would be overwritten.",
                suggestion="Set another output in ai-notes.config.ts.",
            )

    def _stored(self, name: str) -> Any:
        return self._store.read_or_report(name, [])

    def _renames(self, noted: list[str], gone: set[str], before: dict[str, Record]) -> dict[str, str]:
        """Map each renamed file to its old name, if the old note has inferred text to carry over."""
        by_hash = {before[path].get("hash"): path for path in sorted(gone) if path in before}
        renames = {}
        for path in noted:
            former = self._analysis.view.history(path).former_names
            same = None if path in before else by_hash.get(self._analysis.view.files[path].hash)
            for name in filter(None, [same, *former]):
                if name not in self._analysis.roles and has_inferred(self._stored(f"{name}.json") or {}):
                    if not has_inferred(self._stored(f"{path}.json") or {}):
                        renames[path] = name
                    break
        return renames

    def _renew(self, path: str, former: str | None) -> Entry | None:
        subject, place = self._analysis.subject(path), f"{self._store.folder}/{path}"
        inputs = f"{subject.fingerprint()} {signature_of(self._store.annotations.file_of(path))}"
        seen, known = signature_of(f"{place}.json"), self._known.get(path)
        if former or known is None or known[:2] != (inputs, seen) or not exists(f"{place}.md"):
            if (note := self._note(subject, former)) is None:
                return None
            if path in self._outcome.written and not self._dry_run:
                seen = signature(Path(f"{place}.json").stat())
            known = CachedNote(inputs, seen, entry_of(path, note))
        self.cached[path] = known
        return known.entry

    def _note(self, subject: Subject, former: str | None) -> Note | None:
        path = subject.path
        try:
            old = self._old(path)
            note = compose(subject)
            carry_over(note, self._stored(f"{former}.json") if former else old)
            note = self._store.annotations.added_to(note, path, *self._analysis.view.former_names(path))
            if not self._dry_run:
                self._store.annotations.copy_from_notes([(path, note)])
            if note | {key: old.get(key) for key in ("filePath", "generatedAt")} == old:
                if not exists(f"{self._store.folder}/{path}.md"):
                    self._put(f"{path}.md", note_markdown(path, old))
                return old
            note |= {"filePath": str(self._root / path), "generatedAt": self._time}
            self._put(f"{path}.md", note_markdown(path, note))
            self._put(f"{path}.json", dump(note))
        except (StorageError, ValidationFailed) as error:
            if error.retryable:  # a full disk is no fault of this one file
                raise
            self._outcome.problems[path] = f"It has no note. {error}"
            return None
        self._outcome.written[path] = old, note
        return note

    def _old(self, path: str) -> Note:
        try:
            return self._store.note(path) or {}
        except Unreadable as error:
            # It may hold inferred text that nothing can make again.
            names = (f"{path}.broken{number or ''}" for number in count())
            aside = next(name for name in names if not os.path.lexists(self._store.place(name)))
            if not self._dry_run:
                with storage_errors(self._store.place(aside)):
                    self._store.place(f"{path}.json").rename(self._store.place(aside))
            self._outcome.problems[path] = f"{error.message} It is kept as {self._store.output}/{aside}."
            return {}

    def _drop_note(self, path: str, moved: bool) -> None:
        try:
            note = self._store.note(path)
            if note and has_inferred(note) and not moved:
                self._outcome.kept.append(path)
                return
            self._remove(f"{path}.json")
            self._remove(f"{path}.md")
        except KernelError as error:
            self._outcome.problems[path] = f"Its note was left where it is. {error.message}"
        else:
            self._outcome.removed.append(path)

    def _write_lists(self, entries: dict[str, Entry]) -> None:
        graph, divergences = self._analysis.graph, self._analysis.divergences
        index = index_of(graph, entries, self._time)
        self._put_if_changed(GRAPH, graph_of(graph, entries, self._time))
        if divergences:
            listing = {"generatedAt": self._time, "count": len(divergences), "divergences": divergences}
            self._put_if_changed(DIVERGENCES, listing)
        else:
            self._remove(DIVERGENCES)
        if self._put_if_changed(INDEX, index) or not exists(self._store.folder / "index.md"):
            self._put("index.md", index_markdown(index))

    def _put_if_changed(self, name: str, data: dict[str, Any]) -> bool:
        """Write a file unless only its time would change."""
        old = self._stored(name) or {}
        if changed := data | {"generatedAt": old.get("generatedAt")} != old:
            self._put(name, dump(data))
        return changed

    def _put(self, name: str, data: bytes) -> None:
        if not self._dry_run:
            replace_file(self._store.place(name), data)

    def _remove(self, name: str) -> None:
        path = self._store.place(name)
        if not self._dry_run:
            with storage_errors(path):
                path.unlink(missing_ok=True)
            with suppress(OSError):  # ends at the first folder that is not empty
                for folder in path.relative_to(self._store.folder).parents[:-1]:
                    (self._store.folder / folder).rmdir()


def index_of(graph: Graph, entries: dict[str, Entry], time: str) -> dict[str, Any]:
    ranked = sorted(
        entries, key=lambda path: (-entries[path]["criticalityScore"], -len(graph.dependents(path)), path)
    )
    return {
        "schemaVersion": SCHEMA_VERSION,
        "generatedAt": time,
        "totalFiles": len(entries),
        "synthesizedFiles": sum(entry["model"] != "static" for entry in entries.values()),
        "staleFiles": 0,
        "entries": [entries[path] | {"dependents": graph.dependents(path)} for path in ranked],
    }


def graph_of(graph: Graph, entries: dict[str, Entry], time: str) -> dict[str, Any]:
    scores = {path: entry["criticalityScore"] for path, entry in entries.items()}
    nodes = [
        {"path": path, "domain": domain_of(path), "criticalityScore": scores.get(path, 0)}
        for path in graph.roles
    ]
    edges = [{"from": path, "to": target} for path in graph.roles for target in sorted(graph.imports[path])]
    return {"generatedAt": time, "nodes": nodes, "edges": edges}


def entry_of(path: str, note: Note) -> Entry:
    return {
        "filePath": note.get("filePath", ""),
        "relativePath": path,
        "domain": domain_of(path),
        "criticalityScore": note.get("criticalityScore", 0),
        "model": note.get("model", "static"),
        "purpose": purpose_of(path, note),
        "generatedAt": note.get("generatedAt", ""),
        "stale": False,
    }
