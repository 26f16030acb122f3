"""A full-text index on tantivy, which comes with the kernel's extra `fulltext`.

Documents are found by a number, their key. Text is analyzed as `kernel.kit.text` says, but split and stemmed by
tantivy: on its own threads, or through an `Analyzer`.
"""

import os
import re
import threading
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import Literal, NamedTuple, cast

import tantivy
from tantivy import DocAddress, Filter, Occur, Query, Searcher, TextAnalyzer, Tokenizer

from kernel.errors import KernelError, StorageError
from kernel.kit.caches import Damaged
from kernel.kit.text import UNSPACED, fold, identifiers, split_identifiers

__all__ = [
    "Analyzed",
    "Analyzer",
    "Document",
    "Fields",
    "FullText",
    "Hits",
    "all_of",
    "any_of",
    "best",
    "excluding",
    "prepare",
    "stem",
    "tokens",
    "with_ties",
]

Document = tuple[int, Mapping[str, Sequence[str | int]]]
"""A key, and the values of each field. Give text as `prepare` returns it."""
_Kind = Literal["stems", "analyzed", "words", "terms", "exact", "number"]
_BYTES_A_THREAD = (
    48_000_000  # with half of it, 43 MB of text make so many segments that a merge adds a second
)
_MOST_THREADS, _DOCUMENTS_A_THREAD = 4, 1000
_FEW_KEYS = 250  # a set of terms takes 0.4 ms even for one
_SPARE_HITS = 8  # so that a small tie at the end of a page needs no second search
_FEWEST_BYTES = 15_000_000  # that tantivy takes for a writer
_LONGEST_TERM, _MOST_STEMS = 200, 200_000
_AS_WORDS = bytes(n if n > 127 else ord(chr(n).lower() if chr(n).isalnum() else " ") for n in range(256))
_NOT_ASCII = re.compile(r"[^\x00-\x7f][^\x00-\x7f]*")  # with +, the scan would not skip ahead
_UNSPACED = re.compile(f"[{UNSPACED}]")
# tantivy drops signs, so they are spelled out. Each pattern begins with a literal, which lets the scan skip ahead.
_SYMBOLS = (
    (re.compile(r"\+\+(?<=\b[A-Za-z]\+\+)"), "plusplus "),
    (re.compile(r"#(?<=\b[A-Za-z]#)(?![A-Za-z_])"), "sharp "),
    (re.compile(r"\.(?:NET\b|[Nn]et\b(?<!\w\.[Nn]et))"), " dotnet"),
)


def prepare(text: str, *, parts: bool = True) -> str:
    """`text` for the index: folded, with each CJK character apart and, with `parts`, its identifiers' parts added."""
    if parts and (found := identifiers(text)):
        text = " ".join([text, split_identifiers(" ".join(found))])
    if not text.isascii():
        text = _NOT_ASCII.sub(lambda run: _short_run(run[0]) if len(run[0]) < 30 else _run(run[0]), text)
    for symbol, spelled in _SYMBOLS:
        text = symbol.sub(spelled, text)
    return text


def tokens(text: str) -> list[str]:
    """The words of `text` as the index has them, before stemming."""
    return _analyzer("words").analyze(prepare(text, parts=False))


@lru_cache(maxsize=50_000)
def stem(token: str) -> str:
    """A token as a field of stems has it."""
    return next(iter(_analyzer("stems").analyze(token)), token)


class Analyzed(NamedTuple):
    """A text for an `analyzed` field, about how many words that has, and each of them once for a field of `words`."""

    stems: str
    length: int
    words: str


class Analyzer(dict[bytes, bytes]):
    """Splits each text once for two fields. It remembers each word's stem, so keep one for a run of texts."""

    def analyze(self, prepared: str) -> Analyzed:
        """`prepared` is as `prepare` returns it."""
        if len(self) > _MOST_STEMS:
            self.clear()
        pieces = prepared.encode(errors="replace").translate(_AS_WORDS).split()
        stems = b" ".join(map(self.__getitem__, pieces))
        return Analyzed(stems.decode(), len(pieces), b" ".join(set(pieces)).decode())

    def __missing__(self, piece: bytes) -> bytes:
        stems = " ".join(_analyzer("stems").analyze(piece.decode())).encode()
        return self.setdefault(piece, piece if stems == piece else stems)


class Fields:
    """The fields of an index, and queries on them.

    `stems` is for text and phrases, and `analyzed` for the same from an `Analyzer`. `words` is for prefixes and
    misspellings, `terms` for text that is already split at spaces, `exact` for whole values and `number` for ranges.
    """

    def __init__(self, **kinds: _Kind) -> None:
        builder = tantivy.SchemaBuilder()
        numbers = {name for name, kind in kinds.items() if kind == "number"}
        for name in ("key", *sorted(numbers)):
            builder.add_integer_field(name, indexed=True, fast=True)
        for name, kind in kinds.items():
            if kind != "number":
                tokenizer = {"terms": "whitespace", "analyzed": "whitespace", "exact": "raw"}.get(kind, kind)
                option = {"stems": "position", "analyzed": "position", "terms": "freq"}.get(kind, "basic")
                builder.add_text_field(name, tokenizer_name=tokenizer, index_option=option)
        self.schema = builder.build()

    def term(self, field: str, term: str, weight: float = 1) -> Query:
        """One term, exactly as the field has it."""
        query = Query.term_query(self.schema, field, term, "freq")
        return query if weight == 1 else Query.boost_query(query, weight)

    def phrase(self, field: str, words: Sequence[str], weight: float = 1) -> Query:
        """Some `tokens` side by side, in a field of stems."""
        if len(words) < 2:
            return self.term(field, stem(words[0]), weight) if words else Query.empty_query()
        return Query.boost_query(Query.phrase_query(self.schema, field, [*map(stem, words)]), weight)

    def among(self, keys: Iterable[int], field: str = "key") -> Query:
        """The documents with these keys, or these numbers in another field. It adds nothing to a score."""
        if len(listed := list(keys)) > _FEW_KEYS:
            return Query.const_score_query(Query.term_set_query(self.schema, field, listed), 0)
        return Query.const_score_query(any_of(*(Query.term_query(self.schema, field, n) for n in listed)), 0)

    def _document(self, key: int, values: Mapping[str, Sequence[str | int]]) -> tantivy.Document:
        document = tantivy.Document()
        document.add_integer("key", key)
        for name, items in values.items():
            for item in items:
                document.add_text(name, item) if isinstance(item, str) else document.add_integer(name, item)
        return document


class Hits(NamedTuple):
    """The score of each key, the best first, and how many documents match in all."""

    scores: dict[int, float]
    total: int


def all_of(*queries: Query) -> Query:
    """What matches every one of the queries."""
    return Query.boolean_query([(Occur.Must, query) for query in queries])


def any_of(*queries: Query) -> Query:
    """What matches at least one of the queries. Their scores add up."""
    return Query.boolean_query([(Occur.Should, query) for query in queries])


def excluding(query: Query, unwanted: Iterable[Query]) -> Query:
    """What matches `query` and none of the others."""
    return Query.boolean_query([(Occur.Must, query), *((Occur.MustNot, each) for each in unwanted)])


def best(searcher: Searcher, query: Query, limit: int | None = None) -> Hits:
    """The best `limit` matches, or all. Equal scores are in the order of their keys, in any index of the same texts."""
    wanted = max(searcher.num_docs if limit is None else min(limit, searcher.num_docs), 1)
    hits, total = with_ties(searcher, query, wanted)
    keys = cast(list[int], searcher.fast_field_values("key", [address for _, address in hits]))
    ranked = sorted(zip([-score for score, _ in hits], keys, strict=True))
    return Hits({key: -score for score, key in ranked[:wanted]}, total)


def with_ties(searcher: Searcher, query: Query, limit: int) -> tuple[list[tuple[float, DocAddress]], int]:
    """The best `limit` documents and all that tie with the last of them, and how many match in all.

    tantivy alone would choose among equals by the order of indexing.
    """
    result = searcher.search(query, limit + _SPARE_HITS)
    hits, total = result.hits, result.count  # type: ignore[attr-defined]
    if total <= limit:
        return hits, total
    lowest = hits[limit - 1][0]
    while len(hits) < total and hits[-1][0] == lowest:
        hits = searcher.search(query, min(len(hits) * 16, total), count=False).hits
    return [hit for hit in hits if hit[0] >= lowest], total


class FullText:
    """An index in `folder`, which several servers may share, or with None in memory. Raises `Damaged`.

    One in memory that changes often `keeps_writer`, since making a writer takes longer than a small change.
    """

    def __init__(self, fields: Fields, folder: Path | None = None, *, keeps_writer: bool = False) -> None:
        self._fields, self._folder = fields, folder
        self._index = None if folder else _configured(tantivy.Index(fields.schema))
        self._writer = self._index.writer(_FEWEST_BYTES, 1) if self._index and keeps_writer else None
        self._sizes: dict[str, int] = {}
        self._segments = b""
        self._lock = threading.Lock()

    def create(self) -> None:
        """Make the index's files, unless they are there."""
        with self._errors():
            tantivy.Index(self._fields.schema, str(self._folder))

    @contextmanager
    def searching(self) -> Iterator[Searcher]:
        """A searcher that sees all that any server has written so far."""
        with self._errors():
            yield self._current().searcher()

    def replace(self, keys: Iterable[int], documents: Iterable[Document], count: int) -> None:
        """Remove `keys` and add about `count` documents. Hold the folder's lock; no writer stays open there."""
        with self._errors():
            index = self._current()
            threads = min(count // _DOCUMENTS_A_THREAD + 1, os.cpu_count() or 1, _MOST_THREADS)
            writer = self._writer or index.writer(_BYTES_A_THREAD * threads, threads)
            try:
                for key in keys if index.searcher().num_docs else ():
                    writer.delete_documents_by_term("key", key)
                for document in documents:
                    writer.add_document(self._fields._document(*document))
                writer.commit()
            finally:
                if not self._writer:
                    writer.wait_merging_threads()
            if not self._folder:
                index.reload()

    def _current(self) -> tantivy.Index:
        with self._lock:
            if self._folder:
                self._check_sizes()
                self._index = self._index or _configured(tantivy.Index.open(str(self._folder)))
                if (segments := (self._folder / "meta.json").read_bytes()) != self._segments:
                    self._index.reload()
                    self._segments, self._sizes = segments, _sizes_in(self._folder)
            assert self._index
            return self._index

    def _check_sizes(self) -> None:
        """tantivy maps its files into memory, where a shortened one would kill the process."""
        for path, size in self._sizes.items():
            try:
                is_cut = os.stat(path).st_size < size  # noqa: PTH116 (this runs for every search)
            except FileNotFoundError:  # merged away, and what is mapped stays whole
                continue
            if is_cut:
                raise ValueError("one of its files was cut short")

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except KernelError:
            raise
        except BaseException as error:
            # A panic in Rust is no Exception, and its class cannot be imported.
            if not isinstance(error, ValueError | OSError) and type(error).__name__ != "PanicException":
                raise
            message = f"The search index in {self._folder or 'memory'} cannot be used: {str(error)[:300]}."
            if any(sign in str(error) for sign in ("No space left", "quota", "too large")):
                raise StorageError(
                    message, suggestion="Free some disk space and call again.", retryable=True
                ) from None
            raise Damaged(message, suggestion="Check that its disk can be written, and call again.") from None


def _sizes_in(folder: Path) -> dict[str, int]:
    sizes = {}
    with os.scandir(folder) as listing:
        for item in listing:
            if item.name[0] != "." and not item.name.endswith((".json", ".del")):
                with suppress(FileNotFoundError):
                    sizes[item.path] = item.stat().st_size
    return sizes


def _configured(index: tantivy.Index) -> tantivy.Index:
    index.config_reader("manual")
    for name in ("stems", "words"):
        index.register_tokenizer(name, _analyzer(name))
    return index


@cache
def _analyzer(name: str) -> TextAnalyzer:
    builder = tantivy.TextAnalyzerBuilder(Tokenizer.simple())
    builder = builder.filter(Filter.remove_long(_LONGEST_TERM)).filter(Filter.lowercase())
    return (builder.filter(Filter.stemmer("english")) if name == "stems" else builder).build()


def _run(run: str) -> str:
    # Folding would turn a sign such as ™ into letters, and join them to the word before it.
    bare = "".join(" " if unicodedata.category(each) == "So" else each for each in run)
    return _UNSPACED.sub(r" \g<0> ", fold(bare))


_short_run = lru_cache(maxsize=4096)(_run)
