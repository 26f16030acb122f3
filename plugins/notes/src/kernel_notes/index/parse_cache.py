"""A repository's source files: their text and hash, and their facts, which are parsed once for each text."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import TypeAdapter, ValidationError

from kernel import KernelError, Unreadable
from kernel.kit.caches import cache_folder
from kernel.kit.files import read_bytes, replace_file
from kernel.kit.git import Commit
from kernel_notes.source.extract import read_facts
from kernel_notes.source.history import read_log
from kernel_notes.source.languages import language_of
from kernel_notes.source.languages.base import Facts, Links, Sources
from kernel_notes.source.tree import Source, Tree, read_source

Progress = Callable[[float, float | None, str | None], None]
_SCHEMA = 5


class CachedNote(NamedTuple):
    """A note that need not be made or read again while its inputs and its file stay as they were."""

    inputs: str
    signature: int | None
    entry: dict[str, Any]


class _Cached(NamedTuple):
    facts: dict[str, Facts]
    commits: list[Commit]
    settled: dict[str, CachedNote]


class ParseCache:
    """What it has parsed is kept in `cache_dir`. Losing that costs time and nothing else."""

    def __init__(self, root: Path, cache_dir: Path) -> None:
        self._file = cache_folder(cache_dir, root, _SCHEMA, version("mcp-kernel-notes")) / "facts.json"
        self._root, self._adapter, self._changed = root, TypeAdapter(_Cached), False
        try:
            cached = self._adapter.validate_json(read_bytes(self._file, 1 << 30))
            self._facts, self._commits, self.settled = cached
        except (FileNotFoundError, Unreadable, ValidationError):
            self.forget()

    def forget(self) -> None:
        self._facts, self._commits, self.settled = {}, [], {}

    def facts(
        self, sources: dict[str, Source], call_texts: Sequence[str], progress: Progress
    ) -> dict[str, Facts]:
        """`sources` is corrected where a file has changed since it was hashed."""
        found, used = {}, {}

        def key(path: str) -> str:
            return "\0".join([sources[path].hash, path.rpartition(".")[2], *call_texts])

        for done, path in enumerate(sources):
            if (facts := self._facts.get(key(path))) is None:
                progress(70 * done / len(sources), 100, f"Reading {len(sources):,} source files")
                text, sources[path] = read_source(self._root, path)
                facts = self._facts[key(path)] = read_facts(path, text, call_texts)
                self._changed = True
            found[path] = used[key(path)] = facts
        self._facts = used
        return found

    def commits(self) -> list[Commit]:
        commits = read_log(self._root, self._commits)
        self._changed |= commits != self._commits
        self._commits = commits
        return commits

    def settle(self, settled: dict[str, CachedNote]) -> None:
        self._changed |= settled != self.settled
        self.settled = settled

    def save(self) -> None:
        if self._changed:
            with suppress(KernelError):
                replace_file(
                    self._file, self._adapter.dump_json(_Cached(self._facts, self._commits, self.settled))
                )
                self._changed = False


def link(tree: Tree, facts: dict[str, Facts], tsconfig: str | None) -> dict[str, Links]:
    """Where each file's imports lead, among the files that `facts` has."""
    families: dict[Callable[[Sources], Callable[[str], Links]], dict[str, Facts]] = defaultdict(dict)
    for path in facts:
        families[language_of(path).resolver][path] = facts[path]
    links: dict[str, Links] = {}
    for resolver, members in families.items():
        resolve = resolver(Sources(tree, members, tsconfig))
        links |= {path: _within(resolve(path), path, facts) for path in members}
    return links


def _within(links: Links, path: str, nodes: Collection[str]) -> Links:
    links.files = {each for each in links.files if each != path and each in nodes}
    return links
