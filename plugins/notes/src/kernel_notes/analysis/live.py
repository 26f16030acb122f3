"""The notes of a repository that has no folder of them: the same answers, made from the project index."""

from typing import Any

from kernel.kit.dates import format_time
from kernel.kit.watch import signature_of
from kernel_notes.analysis.compose import compose
from kernel_notes.analysis.generate import entry_of, graph_of, index_of
from kernel_notes.analysis.repository import Analysis
from kernel_notes.storage.annotations import Annotations
from kernel_notes.storage.note import Note
from kernel_notes.storage.store import Snapshot


class LiveNotes:
    """Reuses each note of `earlier` whose inputs have not changed."""

    def __init__(self, analysis: Analysis, annotations: Annotations, earlier: "LiveNotes | None") -> None:
        self.analysis, self._annotations, self._time = analysis, annotations, format_time()
        self._made: dict[str, tuple[str, Note]] = {}
        known = earlier._made if earlier else {}
        for path in analysis.graph.noted:
            inputs = (subject := analysis.subject(path)).fingerprint()
            if path in known and known[path][0] == inputs:
                self._made[path] = known[path]
            else:
                stamp = {"filePath": str(analysis.view.root / path), "generatedAt": self._time}
                self._made[path] = inputs, compose(subject) | stamp
        self._listed: tuple[int | None, Snapshot] | None = None

    def snapshot(self) -> Snapshot:
        annotated = self.changed()
        if self._listed is None or self._listed[0] != annotated:
            notes = {path: self.annotated_note(path) or {} for path in self._made}
            entries = {path: entry_of(path, note) for path, note in notes.items()}
            graph = self.analysis.graph
            index, stored_graph = index_of(graph, entries, self._time), graph_of(graph, entries, self._time)
            snapshot = Snapshot(index, stored_graph, self.analysis.records(), is_live=True)
            self._listed = annotated, snapshot
        return self._listed[1]

    def annotated_note(self, path: str) -> Note | None:
        if path not in self._made:
            return None
        return self._annotations.added_to(self._made[path][1], path, *self.analysis.view.former_names(path))

    def divergences(self) -> dict[str, Any] | None:
        found = self.analysis.divergences
        return {"generatedAt": self._time, "divergences": found} if found else None

    def changed(self) -> int | None:
        return signature_of(self._annotations.folder)

    def version_of(self, path: str) -> object:
        return self._made[path][0], signature_of(self._annotations.file_of(path))
