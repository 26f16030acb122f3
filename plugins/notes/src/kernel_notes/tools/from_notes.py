"""The replies of the tools that read notes, in braito's shapes."""

from typing import Any

from kernel import Busy, KernelError, NotFound, StorageError, ValidationFailed, current_call, near
from kernel.kit.paging import page, without_unset
from kernel.kit.text import listed, terms
from kernel_notes.analysis.impact import blind_spots, impact_of
from kernel_notes.index.note_search import MAX_TERMS, Hit
from kernel_notes.repo import Repo
from kernel_notes.search.tests import tests_to_run
from kernel_notes.source.history import SHORT_HISTORY, is_shallow
from kernel_notes.storage.inferred import outdated
from kernel_notes.storage.note import CONFIDENCE, Note, lines_of
from kernel_notes.storage.render import average, by_domain
from kernel_notes.storage.scope import scrubbed, scrubbed_note
from kernel_notes.storage.store import REGENERATE
from kernel_notes.tools.from_index import checked_query

MAX_DEPTH = 10
MAX_DEPENDENTS = 20
MAX_DOMAINS = 50
Reply = dict[str, Any]


class Answers:
    """One call's view of a repository's notes."""

    def __init__(self, repo: Repo) -> None:
        self.repo = repo
        self.notes, self._whole = repo.notes()
        self.snapshot = repo.visible(self._whole)

    def noted(self, given: str) -> str:
        path = self.repo.locate(self.snapshot, given)
        if path not in self.snapshot.entries:
            what = "a test file" if self.snapshot.graph.roles[path] == "test" else "only in the import graph"
            raise NotFound(f"{path} is {what}, and has no note.", suggestion="get_impact works on it.")
        return path

    def note(self, path: str) -> Note:
        if (note := self.notes.annotated_note(path)) is None:
            raise NotFound(f"The note of {path} is missing.", suggestion=REGENERATE)
        note = scrubbed_note(note, self.repo.may_see) if current_call().caller.scopes else note
        note = note | self._place(path)
        if self.repo.is_stale(self.snapshot, path):
            note["stale"] = True
        if old := outdated(note, self.repo.hashes(path).hash):
            note["staleInferred"] = old
        return note

    def file_note(self, given: str) -> Reply:
        note = self.note(path := self.noted(given))
        if note.get("stale"):
            current_call().warn(
                f"This note is stale: {path} has changed or gone since it was made. {REGENERATE}"
            )
        if is_shallow(self.repo.root):
            current_call().warn(SHORT_HISTORY)
        if "staleInferred" in note:
            current_call().warn(
                "The source has changed since the lines in staleInferred were written. "
                "Check them, then send each to notes_annotate again or remove it."
            )
        return note

    def index(self, limit: int, offset: int) -> Reply:
        head = {key: value for key, value in self.snapshot.index.items() if key != "entries"}
        counts = {"totalFiles": len(self.snapshot.entries), "staleFiles": self._count_stale()}
        return head | counts | self._entries("entries", list(self.snapshot.entries), limit, offset)

    def critical(self, threshold: float, limit: int, offset: int) -> list[Reply]:
        paths = [
            path for path, entry in self.snapshot.entries.items() if entry["criticalityScore"] >= threshold
        ]
        if offset + limit < len(paths):
            current_call().warn(
                f"{len(paths)} files match. For more, call again with offset={offset + limit}."
            )
        return [self._entry(path) for path in paths[offset : offset + limit]]

    def domain(self, given: str, limit: int, offset: int) -> Reply:
        entries = self.snapshot.entries
        name = given.strip().replace("\\", "/").removeprefix("./").strip("/").casefold()
        if not name:
            raise ValidationFailed("domain is empty. Give a domain or a part of a path.", field="domain")
        paths = [path for path in entries if entries[path]["domain"].casefold() == name] or [
            path for path in entries if name in path.casefold()
        ]
        if not paths:
            domains = list(by_domain(entries.values()))
            raise NotFound(
                f"No domain is named {given[:200]!r}, and no path holds it.",
                choices=domains[:MAX_DOMAINS],
                did_you_mean=near(name, {folder for path in entries for folder in path.split("/")[:-1]}),
            )
        self.warn_if_stale()
        head = {
            "domain": given,
            "fileCount": len(paths),
            "avgCriticality": average([entries[each] for each in paths]),
        }
        return head | self._entries("files", paths, limit, offset)

    def impact(
        self, given: str, depth: int, notes: bool, limit: int, offset: int, tests_offset: int
    ) -> Reply:
        snapshot, path = self.snapshot, self.repo.locate(self.snapshot, given)
        depth = min(max(depth, 1), MAX_DEPTH)
        found = impact_of(snapshot, path, depth)
        paged = page("dependents", found.dependents, limit, offset)
        for each in paged["dependents"] if notes else ():
            if each["relativePath"] in snapshot.entries:
                each |= without_unset({"note": self._note_or_warn(each["relativePath"])})
        self.warn_if_stale()
        if not snapshot.records:
            current_call().warn(
                f"This graph is braito's, which misses many imports and all tests. {REGENERATE}"
            )
        if path.endswith("/__init__.py"):
            current_call().warn(
                "Importing any module below this file also runs it. Those importers are not listed."
            )
        every_test = self._likeliest_first(path, found.tests)
        tests = every_test[tests_offset : tests_offset + max(limit, 50)]
        following = tests_offset + len(tests)
        stored = "index (shallow)" if snapshot.stored_graph is None else "graph.json"
        return {
            "file": path,
            "totalAffected": len(found.dependents),
            "graphSource": "project index" if snapshot.is_live else stored,
            **paged,
            "tests": tests,
            "totalTests": len(every_test),
            **without_unset(
                {
                    "next_tests_offset": following if following < len(every_test) else None,
                    "testFolder": snapshot.graph.test_folder(path),
                    "testHelpers": found.helpers[:MAX_DEPENDENTS],
                    "totalTestHelpers": len(found.helpers) or None,
                    "depth": depth,
                    "beyondDepth": found.beyond or None,
                    "samePackage": snapshot.graph.same_package(path),
                    "stale": self.repo.is_stale(snapshot, path) or None,
                    **(blind_spots(snapshot, path) if snapshot.records else {}),
                }
            ),
        }

    def _likeliest_first(self, path: str, tests: list[str]) -> list[str]:
        try:
            return self.repo.index.read(lambda view: tests_to_run(view, path, tests))
        except (Busy, StorageError) as error:
            current_call().warn(f"The tests are in the order of imports alone. {error}")
            return tests

    def search(self, query: str, limit: int, offset: int) -> Reply:
        if len(set(terms(checked_query(query)))) > MAX_TERMS:
            current_call().warn(f"Only the first {MAX_TERMS} words of the query were used.")
        found = self.repo.search_index.search(self.notes, self._whole, query)
        hits = [hit for hit in found if hit.path in self.snapshot.entries]
        hits = list(filter(None, map(self._as_seen, hits))) if current_call().caller.scopes else hits
        if damage := list(self.repo.search_index.damage.values()):
            current_call().warn(f"{len(damage)} of the notes could not be searched. {damage[0]}")
        paged = page("results", hits, limit, offset)
        paged["results"] = [
            {
                "relativePath": hit.path,
                "score": hit.score,
                "criticalityScore": self.snapshot.entries[hit.path]["criticalityScore"],
                "domain": self.snapshot.entries[hit.path]["domain"],
                "matchedFields": hit.terms,
                **({"stale": True} if self.repo.is_stale(self.snapshot, hit.path) else {}),
            }
            for hit in paged["results"]
        ]
        self.warn_if_stale()
        return {"query": query[:1000], "searchMethod": "bm25", "totalResults": paged["count"]} | paged

    def _as_seen(self, hit: Hit) -> Hit | None:
        """Drop the words of a hit that are only in lines which the caller's token hides."""
        note = self._note_or_warn(hit.path) or {}
        seen = set(terms(f"{hit.path} {[note.get(name) for name in CONFIDENCE]}"))
        return hit._replace(terms=kept) if (kept := [each for each in hit.terms if each in seen]) else None

    def architecture(self, top: int) -> Reply:
        entries = list(self.snapshot.entries.values())
        domains = by_domain(entries)
        if len(domains) > MAX_DOMAINS:
            current_call().warn(f"The {MAX_DOMAINS} most critical of {len(domains)} domains are listed.")
        return {
            "summary": {
                "totalFiles": len(entries),
                "staleNotes": self._count_stale(),
                "avgCriticality": average(entries),
                "generatedAt": self.snapshot.index.get("generatedAt"),
            },
            "domains": [
                {"name": name, "fileCount": len(members), "avgCriticality": average(members)}
                for name, members in list(domains.items())[:MAX_DOMAINS]
            ],
            "topCriticalFiles": [self._digest(path) for path in list(self.snapshot.entries)[:top]],
        }

    def divergences(self, severity: str | None, kind: str | None, limit: int, offset: int) -> Reply:
        stored = self.notes.divergences()
        self.warn_if_stale()
        if stored is None:
            message = "None were found. They come from governance documents: see get_governance_context."
            return page("divergences", [], limit, offset) | {"message": message}
        found = [
            each
            for each in scrubbed(stored["divergences"], self.repo.may_see)
            if severity in (None, each.get("severity")) and kind in (None, each.get("type"))
        ]
        if len(found) > limit:  # the first page must hold the errors
            found.sort(key=lambda each: (each.get("severity") != "error", each.get("severity") != "warn"))
        return {"generatedAt": stored.get("generatedAt")} | page("divergences", found, limit, offset)

    def _digest(self, path: str) -> Reply:
        entry, note = self._entry(path), self._note_or_warn(path) or {}
        keys = ("filePath", "relativePath", "criticalityScore", "domain", "stale", "purpose")
        sections = ("invariants", "knownPitfalls", "sensitiveDependencies", "importantDecisions")
        old = without_unset({"staleInferred": note.get("staleInferred")})
        return {key: entry.get(key) for key in keys} | {name: lines_of(note, name) for name in sections} | old

    def _note_or_warn(self, path: str) -> Note | None:
        try:
            return self.note(path)
        except KernelError as error:
            current_call().warn(str(error))
            return None

    def _entries(self, key: str, paths: list[str], limit: int, offset: int) -> Reply:
        paged = page(key, paths, limit, offset)
        return paged | {key: [self._entry(path) for path in paged[key]]}

    def _entry(self, path: str) -> Reply:
        entry = self.snapshot.entries[path] | self._place(path)
        entry["stale"] = bool(entry.get("stale")) or self.repo.is_stale(self.snapshot, path)
        if len(dependents := entry.get("dependents", ())) > MAX_DEPENDENTS:
            entry |= {"dependents": dependents[:MAX_DEPENDENTS], "totalDependents": len(dependents)}
        return entry

    def _place(self, path: str) -> Reply:
        """`filePath` in this checkout, since a note may come from another. braito's notes keep their own."""
        return {"filePath": str(self.repo.root / path)} if self.snapshot.records else {}

    def _count_stale(self) -> int:
        changed = set(self.warn_if_stale())
        return sum(
            path in changed or bool(entry.get("stale")) for path, entry in self.snapshot.entries.items()
        )

    def warn_if_stale(self) -> list[str]:
        if changed := list(filter(self.repo.may_see, self.repo.stale_files(self.snapshot))):
            current_call().warn(
                f"The notes are stale, so this may be incomplete: {listed(changed, 3)} "
                f"changed since they were generated. {REGENERATE}"
            )
        return changed
