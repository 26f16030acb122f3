"""The tantivy index. It holds terms and each entry's key; all else is in the catalog."""

import os
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from tantivy import Document, Index, Schema, SchemaBuilder, Searcher

from kernel import KernelError, StorageError
from kernel_pyrite.index.analysis import prepare, stem_analyzer, word_analyzer, words
from kernel_pyrite.model.entry import Entry, name_key, normal
from kernel_pyrite.model.errors import IndexBroken
from kernel_pyrite.model.times import day_of

_BYTES_A_THREAD, _MOST_THREADS = 24_000_000, 4
_ENTRIES_A_THREAD = 1000


@cache
def schema() -> Schema:
    builder = SchemaBuilder()
    builder.add_integer_field("key", indexed=True, fast=True)
    builder.add_integer_field("day", indexed=True, fast=True)
    builder.add_text_field("facet", tokenizer_name="raw", index_option="basic")
    builder.add_text_field("title", tokenizer_name="stems")
    builder.add_text_field("text", tokenizer_name="stems")
    # Prefixes and misspellings need whole words: `producti*` is no prefix of the stem `product`.
    builder.add_text_field("words", tokenizer_name="words", index_option="basic")
    return builder.build()


def facet(name: str, value: str) -> str:
    """The term by which a filter finds a value."""
    if name in ("title", "name"):
        value = " ".join(words(value))
    elif name != "kb":
        value = normal(value) if name == "status" else name_key(value)
    return f"{name}={value[:500]}"


def day_number(day: str) -> int:
    return int(day.replace("-", ""))


class FullText:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._index: Index | None = None
        self._sizes: dict[str, int] = {}
        self._segments = b""
        self._lock = threading.Lock()

    @staticmethod
    def create(folder: Path) -> None:
        with _errors(folder):
            Index(schema(), str(folder))

    @contextmanager
    def searching(self) -> Iterator[Searcher]:
        with _errors(self.folder):
            with self._lock:
                searcher = self._open().searcher()
            yield searcher

    def replace(self, keys: Sequence[int], entries: Iterable[Entry], count: int) -> None:
        """Remove `keys` and add about `count` entries. The caller holds the folder's lock; no writer stays open."""
        with _errors(self.folder):
            with self._lock:
                index = self._open()
            threads = min(count // _ENTRIES_A_THREAD + 1, os.cpu_count() or 1, _MOST_THREADS)
            writer = index.writer(_BYTES_A_THREAD * threads, threads)
            try:
                for key in keys if index.searcher().num_docs else ():
                    writer.delete_documents_by_term("key", key)
                for entry in entries:
                    if entry.text("lifecycle").lower() != "archived":
                        writer.add_document(_document(entry))
                writer.commit()
            finally:
                writer.wait_merging_threads()

    def _open(self) -> Index:
        """tantivy maps its files into memory, where a shortened one would kill the process. So look first."""
        sizes = {}
        with os.scandir(self.folder) as listing:
            for item in listing:
                if item.name[0] != "." and item.name != "meta.json":
                    with suppress(FileNotFoundError):
                        sizes[item.name] = item.stat().st_size
        if any(size < self._sizes.get(name, 0) for name, size in sizes.items() if name[-4:] != ".del"):
            raise ValueError("one of its files was cut short")
        self._sizes = sizes
        if not self._index:
            index = Index.open(str(self.folder))
            index.config_reader("manual")
            index.register_tokenizer("stems", stem_analyzer())
            index.register_tokenizer("words", word_analyzer())
            self._index = index
        if (segments := (self.folder / "meta.json").read_bytes()) != self._segments:
            self._index.reload()
            self._segments = segments
        return self._index


def _document(entry: Entry) -> Document:
    document = Document()
    document.add_integer("key", entry.key)
    if day := day_of(entry.text("date")):
        document.add_integer("day", day_number(day))
    names = [entry.title, *entry.texts("aliases")]
    facets = [("kb", entry.kb_name), ("type", entry.entry_type), ("status", entry.status)]
    facets += [("fips", entry.text("fips")), ("state", entry.text("state")), ("title", entry.title)]
    for name, value in (
        *facets,
        *(("tag", tag) for tag in entry.tags),
        *(("name", name) for name in (entry.id, *names)),
    ):
        if value:
            document.add_text("facet", facet(name, value))
    for name in names:
        document.add_text("title", prepare(name))
    about = [entry.id, entry.entry_type, entry.text("summary"), entry.text("location"), " ".join(entry.tags)]
    for text in map(prepare, filter(None, (*names, *about, entry.body))):
        document.add_text("text", text)
        document.add_text("words", text)
    return document


@contextmanager
def _errors(folder: Path) -> Iterator[None]:
    try:
        yield
    except KernelError:
        raise
    except BaseException as error:
        # A panic in Rust is no Exception, and its class cannot be imported.
        if not isinstance(error, ValueError | OSError) and type(error).__name__ != "PanicException":
            raise
        message = f"The search index in {folder} cannot be used: {str(error)[:300]}."
        if any(sign in str(error) for sign in ("No space left", "quota", "too large")):
            raise StorageError(
                message, suggestion="Free some disk space and call again.", retryable=True
            ) from None
        raise IndexBroken(message, suggestion="Check that its disk can be written, and call again.") from None
