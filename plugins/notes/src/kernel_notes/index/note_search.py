"""BM25 search of the notes' text, with an index in memory."""

import re
import threading
import time
from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from tantivy import Query

from kernel import KernelError
from kernel.kit.fulltext import Fields, FullText, any_of, best
from kernel.kit.text import STOP_WORDS, terms
from kernel_notes.storage.note import CONFIDENCE, Note, lines_of
from kernel_notes.storage.store import Notes, Snapshot

MAX_TERMS = 32
MAX_EXPANSIONS = 50
# `related` names other files, so a match there says less about this one.
_WEIGHTS = {"name": 2.0, "own": 1.0, "related": 0.2}
_RELATED = ("Often changes", "Part of an import", "Imported by", "Governed by", "Divergence", "Doc ")
_LABEL = re.compile(r"^(?:Export|Type|Hook|Names|Commit|Check): ")
_PREFIX, _FUZZY = 0.5, 0.3
_LONGEST_WORD = 80
_NOTE, _WORD = Fields(name="terms", own="terms", related="terms"), Fields(word="exact")


class Hit(NamedTuple):
    path: str
    score: float
    terms: list[str]


def _fields(path: str, note: Note) -> dict[str, list[str]]:
    own: list[str] = []
    related: list[str] = []
    for name in CONFIDENCE:
        section, lines = note.get(name, {}), lines_of(note, name)
        others = {
            each["detail"].partition(": ")[2]
            for each in section.get("evidence", ())
            if each["type"] == "graph"
        }
        for line in lines:
            names_others = name == "impactValidation" or line in others or line.startswith(_RELATED)
            is_own = not names_others or line in section.get("inferred", ())
            (own if is_own else related).append(_LABEL.sub("", line))
        said = "\n".join(lines)
        related += [each["detail"] for each in section.get("evidence", ()) if each["detail"] not in said]
    return {"name": terms(path), "own": terms("\n".join(own)), "related": terms("\n".join(related))}


class Index:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._notes = FullText(_NOTE)
        self._paths: list[str] = []
        """A note's key is its position in this list. A word's key is its position in `_words`."""
        self._keys: dict[str, int] = {}
        # tantivy scores all near matches alike and does not say which they were. Looking words
        # up here first lets each be scored as itself, and named in the reply.
        self._vocabulary = FullText(_WORD)
        self._words: list[str] = []
        self._known_words: set[str] = set()
        self._held: dict[str, tuple[object, frozenset[str]]] = {}
        self._checked: tuple[float, Snapshot, object] | None = None
        self.damage: dict[str, KernelError] = {}

    def search(self, notes: Notes, snapshot: Snapshot, query: str) -> list[Hit]:
        """Every match, the best first."""
        typed = list(dict.fromkeys(terms(query)))
        wanted = ([each for each in typed if each not in STOP_WORDS] or typed)[:MAX_TERMS]
        with self._lock:
            self._catch_up(notes, snapshot)
            scores: dict[str, float] = defaultdict(float)
            found: dict[str, float] = defaultdict(float)
            matched: set[str] = set()
            for term in wanted:
                variants = self._variants(term)
                matched |= variants.keys()
                for path, score in self._scores(variants):
                    scores[path] += score
                    found[path] += 1
            # A note that has more of the words comes before one that repeats a single word.
            hits = [
                Hit(path, round(score * found[path] / len(wanted), 4), sorted(matched & self._held[path][1]))
                for path, score in scores.items()
            ]
        return sorted(hits, key=lambda hit: (-hit.score, hit.path))

    def _scores(self, variants: dict[str, float]) -> list[tuple[str, float]]:
        options = [
            any_of(*(_NOTE.term(name, term, boost * weight) for name, weight in _WEIGHTS.items()))
            for term, boost in variants.items()
        ]
        with self._notes.searching() as searcher:
            scores = best(searcher, Query.disjunction_max_query(options)).scores if options else {}
        return [(self._paths[key], score) for key, score in scores.items()]

    def _variants(self, term: str) -> dict[str, float]:
        """The indexed words that `term` may mean: itself, those that it begins, and near spellings."""
        found: dict[str, float] = {}
        # An edit for about every five letters, as far as the two that tantivy allows.
        for distance, prefix, boost in ((min((len(term) + 1) // 5, 2), False, _FUZZY), (0, True, _PREFIX)):
            if len(term) > 1 or not term.isascii():
                query = Query.fuzzy_term_query(_WORD.schema, "word", term, distance, True, prefix)
                with self._vocabulary.searching() as searcher:
                    near = [self._words[key] for key in best(searcher, query).scores]
                found |= dict.fromkeys(
                    sorted(near, key=lambda word: (len(word), word))[:MAX_EXPANSIONS], boost
                )
        if term in self._known_words:
            # A known word is no typo, so a rare similar word must not outscore it.
            found = {
                key: boost / 2 for key, boost in found.items() if key.startswith(term) or term.startswith(key)
            }
            found[term] = 1
        return found

    def _catch_up(self, notes: Notes, snapshot: Snapshot) -> None:
        folder, last = notes.changed(), self._checked
        if last and time.monotonic() < last[0] and last[1] is snapshot and last[2] == folder:
            return
        changed: dict[str, dict[str, list[str]] | None] = dict.fromkeys(
            self._held.keys() - snapshot.entries.keys()
        )
        signatures = {path: notes.version_of(path) for path in snapshot.entries}
        self.damage = {path: error for path, error in self.damage.items() if path in signatures}
        for path, current in signatures.items():
            if path not in self._held or self._held[path][0] != current:
                self.damage.pop(path, None)
                try:
                    changed[path] = _fields(path, notes.annotated_note(path) or {})
                except KernelError as error:
                    changed[path], self.damage[path] = _fields(path, {}), error
        if changed:
            self._replace(changed)
            held = {path: frozenset().union(*fields.values()) for path, fields in changed.items() if fields}
            self._held = {p: (signatures[p], held[p]) if p in held else self._held[p] for p in signatures}
            self._add_words(set[str]().union(*held.values()) - self._known_words)
        self._checked = time.monotonic() + 1, snapshot, folder

    def _replace(self, notes: Mapping[str, Mapping[str, list[str]] | None]) -> None:
        for path in [path for path in notes if path not in self._keys]:
            self._keys[path] = len(self._paths)
            self._paths.append(path)
        documents = (
            (self._keys[path], {name: [" ".join(each)] for name, each in fields.items()})
            for path, fields in notes.items()
            if fields
        )
        self._notes.replace([self._keys[path] for path in notes], documents, 1)

    def _add_words(self, words: set[str]) -> None:
        if new := [word for word in words if len(word) <= _LONGEST_WORD]:
            self._vocabulary.replace(
                [], ((key, {"word": [word]}) for key, word in enumerate(new, len(self._words))), 1
            )
            self._words += new
            self._known_words.update(new)
