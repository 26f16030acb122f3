"""The project index at one moment. A call answers from one view, whatever changes meanwhile."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

from tantivy import Query

from kernel import current_call
from kernel.kit.fulltext import best, prepare, stem, tokens
from kernel_notes.index.cache import Cache, File
from kernel_notes.index.commits import Past
from kernel_notes.index.links import Linked
from kernel_notes.source.config import Config
from kernel_notes.source.graph import Graph
from kernel_notes.source.history import FileHistory
from kernel_notes.source.kinds import Kind, holds_tests, kind_of
from kernel_notes.source.languages import Languages
from kernel_notes.source.roles import is_runnable
from kernel_notes.source.selection import role_of, select
from kernel_notes.source.syntax.base import Facts, Language, Symbol
from kernel_notes.source.syntax.extract import read_facts
from kernel_notes.source.tree import Tree, base, read_source


class Listing:
    """The indexed files, and what follows from their paths. It is kept until a file is added or removed."""

    def __init__(self, tree: Tree, config: Config, paths: Iterable[str], elsewhere: tuple[str, ...]) -> None:
        self.elsewhere = elsewhere
        """The folders whose pages are left to another pack."""
        self.config, self.roles, role = config, select(tree, config), role_of(tree, config)
        self.kinds: dict[str, Kind] = {
            path: kind_of(path, role if path in tree.files else lambda _: None) for path in sorted(paths)
        }

    @cached_property
    def runnable(self) -> frozenset[str]:
        """The files whose paths say that a test runner would pick them up."""
        return frozenset(
            path
            for path, kind in self.kinds.items()
            if kind == "test" and (is_runnable if self.roles.get(path) == "test" else holds_tests)(path)
        )

    @cached_property
    def by_name(self) -> dict[str, list[str]]:
        """The files of each name, and of each name less its suffix, in lower case."""
        found = defaultdict(list)
        for path in self.kinds:
            for name in {base(path), base(path).rpartition(".")[0] or base(path)}:
                found[name.casefold()].append(path)
        return dict(found)

    @cached_property
    def by_word(self) -> dict[str, dict[str, float]]:
        """For each stem, the files whose path contains it, each with a weight. A short name weighs most."""
        found: dict[str, dict[str, float]] = defaultdict(dict)
        for path in self.kinds:
            *folders, name = path.split("/")
            for word in (word for folder in folders for word in _stems(folder)):
                found[word][path] = 0.4
            for word in (own := _stems(name.rpartition(".")[0] or name)):
                found[word][path] = len(own) ** -0.35
        return dict(found)


@lru_cache(maxsize=50_000)
def _stems(name: str) -> frozenset[str]:
    return frozenset(map(stem, tokens(prepare(name))))


@dataclass(eq=False)
class View:
    tree: Tree
    languages: Languages
    cache: Cache
    listing: Listing
    files: dict[str, File]
    facts: dict[str, Facts]
    """The facts of each file that has a role."""
    linked: Linked
    past: Past
    histories: dict[str, FileHistory]
    """A cache for `history`, which is kept when a file is edited."""

    @property
    def root(self) -> Path:
        return self.tree.root

    @property
    def graph(self) -> Graph:
        return self.linked.graph

    @cached_property
    def _by_key(self) -> dict[int, list[str]]:
        found = defaultdict(list)
        for path, file in self.files.items():
            found[file.key].append(path)
        return dict(found)

    @cached_property
    def test_keys(self) -> set[int]:
        return {self.files[path].key for path, kind in self.listing.kinds.items() if kind == "test"}

    @cached_property
    def runnable(self) -> frozenset[str]:
        """The files that a test runner would pick up."""
        return self.listing.runnable - self.graph.helpers

    @cached_property
    def unread(self) -> dict[str, str]:
        """Why each file or folder that should be in the index is not."""
        return self.tree.problems | {path: file.problem for path, file in self.files.items() if file.problem}

    def may_see(self, path: str) -> bool:
        call = current_call()
        return not call.caller.scopes or call.may_see(self.root / path)

    def history(self, path: str) -> FileHistory:
        if path not in self.histories:
            self.histories[path] = self.past.of(path, self.tree.files)
        return self.histories[path]

    def former_names(self, path: str) -> list[str]:
        """The file's earlier names that no other file has taken since."""
        return [name for name in self.history(path).former_names if name not in self.files]

    def current_name(self, path: str) -> str:
        """`path`, or what the file that had it was renamed to."""
        return path if path in self.files else self.past.renamed.get(path, path)

    def search(self, query: Query, limit: int | None = None) -> dict[str, float]:
        """The files whose text matches, with their scores, the best first."""
        with self.cache.files.searching() as searcher:
            found = best(searcher, query, limit).scores
        return {path: score for key, score in found.items() for path in self._by_key.get(key, ())}

    def symbols(self, path: str) -> list[Symbol]:
        """A source file's definitions, or a document's sections."""
        if (language := self.languages.of(path)) and not self.tree.is_source(path):
            return _symbols(language, self.text(path))
        return self.cache.symbols(self.files[path].key)

    def may_see_commit(self, place: int) -> bool:
        """A limited token sees a commit only if it sees all of its files. Those of a merge are not known."""
        files = self.past.files[place]
        return not current_call().caller.scopes or (bool(files) and all(map(self.may_see, files)))

    def text(self, path: str) -> str:
        return _text(self.root, path, self.files[path].signature)


@lru_cache(maxsize=48)
def _text(root: Path, path: str, signature: int | None) -> str:
    return read_source(root, path)[0]


@lru_cache(maxsize=48)
def _symbols(language: Language, text: str) -> list[Symbol]:
    """Stubs and minified files are large and seldom needed, so they are parsed on demand."""
    return read_facts(language, text)[1]
