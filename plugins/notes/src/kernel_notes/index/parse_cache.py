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
from kernel_notes.source.languages import Languages
from kernel_notes.source.languages.base import Facts, Links, Sources
from kernel_notes.source.tree import Hashes, Source, Tree, exists

Progress = Callable[[float, float | None, str | None], None]
_SCHEMA = 6


class CachedNote(NamedTuple):
    """A note that need not be made or read again while its inputs and its file stay as they were."""

    inputs: str
    signature: int | None
    entry: dict[str, Any]


class _Cached(NamedTuple):
    facts: dict[str, Facts]
    commits: list[Commit]
    settled: dict[str, CachedNote]
    hashes: dict[str, tuple[int | None, Source]]


class ParseCache:
    """What it has parsed is kept in `cache_dir`. Losing that costs time and nothing else."""

    def __init__(self, root: Path, cache_dir: Path, hashes: Hashes, languages: Languages) -> None:
        self.hashes, self.languages = hashes, languages
        self._file = cache_folder(cache_dir, root, _SCHEMA, version("mcp-kernel-notes")) / "facts.json"
        self._root, self._adapter, self._changed = root, TypeAdapter(_Cached), False
        try:
            cached = self._adapter.validate_json(read_bytes(self._file, 1 << 30))
            self._facts, self._commits, self.settled, known = cached
            hashes.known = known | hashes.known
        except (FileNotFoundError, Unreadable, ValidationError):
            self.forget()

    def forget(self) -> None:
        self._facts, self._commits, self.settled = {}, [], {}
        self.hashes.known = {}

    def facts(
        self, paths: Collection[str], call_texts: Sequence[str], progress: Progress
    ) -> tuple[dict[str, Source], dict[str, Facts]]:
        sources, found, used = {}, {}, {}

        def key(path: str, source: Source) -> str:
            return "\0".join([source.hash, path.rpartition(".")[2], *call_texts])

        for done, path in enumerate(paths):
            source = self.hashes.unchanged(path)
            if source is None or key(path, source) not in self._facts:
                progress(70 * done / len(paths), 100, f"Reading {len(paths):,} source files")
                text, source = self.hashes.read(path)
                if key(path, source) not in self._facts:
                    self._facts[key(path, source)] = read_facts(self.languages[path], text, call_texts)[0]
                self._changed = True
            sources[path] = source
            found[path] = used[key(path, source)] = self._facts[key(path, source)]
        self._facts = used
        return sources, found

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
                hashes = {
                    path: each
                    for path, each in self.hashes.known.copy().items()
                    if exists(f"{self._root}/{path}")
                }
                cached = _Cached(self._facts, self._commits, self.settled, hashes)
                replace_file(self._file, self._adapter.dump_json(cached))
                self._changed = False


def link(tree: Tree, languages: Languages, facts: dict[str, Facts], tsconfig: str | None) -> dict[str, Links]:
    """Where each file's imports lead, among the files that `facts` has."""
    families: dict[Callable[[Sources], Callable[[str], Links]], dict[str, Facts]] = defaultdict(dict)
    for path in facts:
        families[languages[path].resolver][path] = facts[path]
    links: dict[str, Links] = {}
    for resolver, members in families.items():
        resolve = resolver(Sources(tree, members, tsconfig))
        links |= {path: _within(resolve(path), path, facts) for path in members}
    return links


def _within(links: Links, path: str, nodes: Collection[str]) -> Links:
    links.files = {each for each in links.files if each != path and each in nodes}
    return links
