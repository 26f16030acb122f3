"""BM25 over the notes' text, on tantivy. The index is in memory, so there is none to go stale on disk."""

import re
import threading
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import NamedTuple

import tantivy
from tantivy import Occur, Query

from kernel import KernelError
from kernel.kit.text import STOP_WORDS, split_identifiers, words
from kernel_notes.source.tree import Stamp, stamp
from kernel_notes.storage.note import CONFIDENCE, Note, lines_of
from kernel_notes.storage.store import Snapshot, Store

MAX_TERMS = 32
MAX_EXPANSIONS = 50
# `related` names other files, so a match there says less about this one.
_WEIGHTS = {"name": 2.0, "own": 1.0, "related": 0.2}
_RELATED = ("Often changes", "Part of an import", "Imported by", "Governed by", "Divergence", "Doc ")
_LABEL = re.compile(r"^(?:Export|Type|Hook|Names|Commit|Check): ")
_PREFIX, _FUZZY = 0.5, 0.3


class Hit(NamedTuple):
    path: str
    score: float
    terms: list[str]


@lru_cache(maxsize=100_000)
def _parts(word: str) -> tuple[str, ...]:
    parts = words(split_identifiers(word))
    whole = words(word.replace("_", ""))
    return tuple(each for each in (*parts, *(each for each in whole if each not in parts)) if len(each) <= 80)


def terms(text: str) -> list[str]:
    """The words of `text`. An identifier gives its parts and itself, so withTax finds with_tax."""
    return [term for word in re.findall(r"[\w\u0300-\u036f]+(?:\+\+|#)?", text) for term in _parts(word)]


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
            elsewhere = name == "impactValidation" or line in others or line.startswith(_RELATED)
            (related if elsewhere and line not in section.get("inferred", ()) else own).append(
                _LABEL.sub("", line)
            )
        said = "\n".join(lines)
        related += [each["detail"] for each in section.get("evidence", ()) if each["detail"] not in said]
    return {"name": terms(path), "own": terms("\n".join(own)), "related": terms("\n".join(related))}


def _new_index(text_fields: Iterable[str]) -> tantivy.Index:
    schema = tantivy.SchemaBuilder().add_text_field("key", stored=True, tokenizer_name="raw")
    for name in text_fields:
        schema.add_text_field(name, tokenizer_name="whitespace", index_option="freq")
    index = tantivy.Index(schema.build())
    index.config_reader(reload_policy="manual")
    return index


def _update(
    index: tantivy.Index, documents: Mapping[str, Mapping[str, list[str]] | None], replace: bool
) -> None:
    writer = index.writer(15_000_000, 1)
    for key, fields in documents.items():
        if replace:
            writer.delete_documents_by_term("key", key)
        if fields is not None:
            writer.add_document(
                tantivy.Document(key=key, **{name: " ".join(each) for name, each in fields.items()})
            )
    writer.commit()
    writer.wait_merging_threads()
    index.reload()


class Index:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._notes = _new_index(_WEIGHTS)
        # tantivy scores all near matches alike and does not say which they were. Looking words
        # up here first lets each be scored as itself, and named in the reply.
        self._vocabulary = _new_index(())
        self._words: set[str] = set()
        self._held: dict[str, tuple[Stamp, frozenset[str]]] = {}
        self._checked: tuple[float, Snapshot, Stamp] | None = None
        self.damage: dict[str, KernelError] = {}

    def search(self, store: Store, snapshot: Snapshot, query: str) -> list[Hit]:
        """Every match, the best first."""
        typed = list(dict.fromkeys(terms(query)))
        wanted = ([each for each in typed if each not in STOP_WORDS] or typed)[:MAX_TERMS]
        with self._lock:
            self._catch_up(store, snapshot)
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
        schema, searcher = self._notes.schema, self._notes.searcher()
        options = [
            Query.boolean_query(
                [
                    (
                        Occur.Should,
                        Query.boost_query(Query.term_query(schema, name, term, "freq"), boost * weight),
                    )
                    for name, weight in _WEIGHTS.items()
                ]
            )
            for term, boost in variants.items()
        ]
        return _keys(searcher, Query.disjunction_max_query(options), len(self._held)) if options else []

    def _variants(self, term: str) -> dict[str, float]:
        """The indexed words that `term` may stand for: itself, those that it begins, and near spellings."""
        schema, searcher = self._vocabulary.schema, self._vocabulary.searcher()
        found: dict[str, float] = {}
        # An edit for about every five letters, as far as the two that tantivy allows.
        for distance, prefix, boost in ((min((len(term) + 1) // 5, 2), False, _FUZZY), (0, True, _PREFIX)):
            if len(term) > 1 or not term.isascii():
                query = Query.fuzzy_term_query(schema, "key", term, distance, True, prefix)
                keys = sorted(
                    (key for key, _ in _keys(searcher, query, 2000)), key=lambda key: (len(key), key)
                )
                found |= dict.fromkeys(keys[:MAX_EXPANSIONS], boost)
        if term in self._words:
            # A word that is there was not mistyped, and a rare neighbour must not outscore it.
            found = {
                key: boost / 2 for key, boost in found.items() if key.startswith(term) or term.startswith(key)
            }
            found[term] = 1
        return found

    def _catch_up(self, store: Store, snapshot: Snapshot) -> None:
        folder, last = stamp(store.folder), self._checked
        if last and time.monotonic() < last[0] and last[1] is snapshot and last[2] == folder:
            return
        changed: dict[str, dict[str, list[str]] | None] = dict.fromkeys(
            self._held.keys() - snapshot.entries.keys()
        )
        stamps = {path: stamp(f"{store.folder}/{path}.json") for path in snapshot.entries}
        self.damage = {path: error for path, error in self.damage.items() if path in stamps}
        for path, current in stamps.items():
            if path not in self._held or self._held[path][0] != current:
                errors: list[KernelError] = []
                changed[path] = _fields(path, store.read_or_report(f"{path}.json", errors) or {})
                self.damage.pop(path, None)
                if errors:
                    self.damage[path] = errors[0]
        if changed:
            _update(self._notes, changed, replace=bool(self._held))
            held = {path: frozenset().union(*fields.values()) for path, fields in changed.items() if fields}
            self._held = {p: (stamps[p], held[p]) if p in held else self._held[p] for p in stamps}
            if new := set[str]().union(*held.values()) - self._words:
                _update(self._vocabulary, {word: {} for word in new}, replace=False)
                self._words |= new
        self._checked = time.monotonic() + 1, snapshot, folder


def _keys(searcher: tantivy.Searcher, query: Query, limit: int) -> list[tuple[str, float]]:
    hits = searcher.search(query, max(limit, 1), count=False).hits
    return [(str(searcher.doc(address)["key"][0]), score) for score, address in hits]
