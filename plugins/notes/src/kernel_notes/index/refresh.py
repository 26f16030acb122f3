"""Update the project index from the files and from HEAD, reading only what is new."""

import contextvars
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from itertools import chain
from pathlib import Path

from kernel import current_call
from kernel.kit.caches import cache_folder
from kernel.kit.git import Checkout, GitError, git
from kernel.kit.watch import signature_of
from kernel_notes.index.cache import Cache, File, Progress, Text, key_of, locked
from kernel_notes.index.commits import Past, head_of, read_past
from kernel_notes.index.links import Linked
from kernel_notes.index.view import Listing, View
from kernel_notes.source.config import Config
from kernel_notes.source.history import MAX_COMMITS
from kernel_notes.source.kinds import is_document, is_media, is_page
from kernel_notes.source.languages import Languages
from kernel_notes.source.parts import parts_of, sections
from kernel_notes.source.rule_files import plain_rule_files
from kernel_notes.source.syntax.base import Facts
from kernel_notes.source.syntax.extract import read_facts
from kernel_notes.source.tree import MAX_TEXT_BYTES, Tree, is_source, read_source

_SCHEMA = 2
_BATCH_CHARACTERS = 24_000_000
"""How much text is indexed between two saves. It limits memory, lost work and other servers' waiting."""
_MANY_PAGES = 1000


class Refresher:
    """For one thread at a time. `view` is the last that it made."""

    def __init__(
        self,
        root: Path,
        cache_dir: Path,
        languages: Languages,
        progress: Progress,
        elsewhere: Callable[[], tuple[str, ...]],
    ) -> None:
        self._elsewhere = elsewhere
        self._root, self._cache_dir, self._languages, self._progress = root, cache_dir, languages, progress
        self._checkout: Checkout | None = None
        self._cache: Cache | None = None
        self._call_texts: list[str] = []
        self._tracked: tuple[int | None, frozenset[str]] = None, frozenset()
        self._hidden: frozenset[str] = frozenset()
        self.view: View | None = None
        self.most_commits = MAX_COMMITS

    def refresh(self, tree: Tree, config: Config, *, reread: bool = False) -> View:
        """With `reread`, every file is read again, even if its times have not changed."""
        cache = self._open(config)
        last = self.view
        listing = self._listing(tree, config, last)
        known = {} if reread else last.files if last else cache.files_of(self._root)
        if last and last.past.head == head_of(self._root):
            files, past = self._files(cache, listing, known, config), last.past
        else:
            files, past = self._with_history(cache, last, lambda: self._files(cache, listing, known, config))
        if last and files is last.files and listing is last.listing:
            facts = last.facts
        else:
            facts = self._facts(cache, listing, files, last)
        if last and last.linked.is_valid_for(tree, config, facts):
            linked = last.linked
            if facts is last.facts and past is last.past and tree.problems == last.tree.problems:
                return last
        else:
            self._progress(99, 100, "Following imports")
            linked = Linked(tree, config, self._languages, listing.roles, facts)
        histories = last.histories if last and past is last.past and listing is last.listing else {}
        self.view = View(tree, self._languages, cache, listing, files, facts, linked, past, histories)
        return self.view

    def _with_history(
        self, cache: Cache, last: View | None, read_files: Callable[[], dict[str, File]]
    ) -> tuple[dict[str, File], Past]:
        """git reads the commits on one core while the files are parsed on another."""
        files_read = threading.Event()

        def report(done: float, total: float | None, message: str | None) -> None:
            self._progress(done, total, message) if files_read.is_set() else current_call().sleep(0)

        given = (self._root, cache, last.past if last else None, self.most_commits, report)
        with ThreadPoolExecutor(1) as pool:
            past = pool.submit(contextvars.copy_context().run, lambda: read_past(*given))
            files = read_files()
            files_read.set()
            return files, past.result()

    def discard(self) -> None:
        self.view = None
        if self._cache:
            self._cache.discard()

    def close(self) -> None:
        if self._cache:
            self._cache.close()

    def _open(self, config: Config) -> Cache:
        checkout = Checkout.find(self._root)  # a folder may become a repository while it is served
        below = self._root.relative_to(checkout.top) if checkout else ""
        is_same = (checkout, config.call_texts) == (self._checkout, self._call_texts)
        if not (self._cache and is_same and self._cache.folder.is_dir()):
            self.close()
            identity = (_SCHEMA, version("mcp-kernel-notes"), self._languages.identity, *config.call_texts)
            source = checkout.common_dir if checkout else self._root
            self._cache = Cache(cache_folder(self._cache_dir, source, str(below), *identity))
            self._checkout, self._call_texts = checkout, config.call_texts
        cache = self._cache
        if cache.open():
            self.view = None
            if checkout:
                cache.keep_checkouts([self._root, *(top / below for top in checkout.other_worktrees())])
        return cache

    def _listing(self, tree: Tree, config: Config, last: View | None) -> Listing:
        before, hidden = self._hidden, self._tracked_dot_files() | plain_rule_files(self._root)
        self._hidden = hidden
        if last and hidden == before and config is last.listing.config:
            same_files = tree.files is last.tree.files or tree.files == last.tree.files
            if same_files and (not last.listing.elsewhere or last.listing.elsewhere == self._elsewhere()):
                return last.listing
        # A file such as .env holds secrets, unless someone has chosen to commit it.
        plain = (path for path in tree.files if "/." not in f"/{path}" or tree.is_source(path))
        tracked = (path for path in hidden if not path.startswith(f"{config.output}/"))
        paths = {path for path in chain(plain, tracked) if self._languages.of(path) or not is_media(path)}
        # Leave a large knowledge base to its own pack. A small one is not worth waiting for that pack to open.
        pages, elsewhere = set(filter(is_page, paths)), tuple[str, ...]()
        if len(pages) > _MANY_PAGES:
            self._progress(0, None, "Waiting for the other packs to open")
            elsewhere, top = self._elsewhere(), self._root.as_posix()
            theirs = {path for path in pages if f"{top}/{path}".startswith(elsewhere)}
            paths, elsewhere = paths - theirs, elsewhere if theirs else ()
        return Listing(tree, config, paths, elsewhere)

    def _tracked_dot_files(self) -> frozenset[str]:
        if self._checkout and (now := signature_of(self._checkout.git_dir / "index")) != self._tracked[0]:
            try:
                entries = git(self._root, "ls-files", "-z", "--stage").split("\0")
            except GitError as error:
                if error.retryable:
                    raise
                entries = []  # the history's warning says why
            paths = (each.partition("\t")[2] for each in entries if each.startswith("100"))  # no symlinks
            dotted = frozenset(path for path in paths if "/." in f"/{path}" and path.isprintable())
            self._tracked = now, dotted
        return self._tracked[1]

    def _files(
        self, cache: Cache, listing: Listing, known: dict[str, File], config: Config
    ) -> dict[str, File]:
        top = f"{self._root}/"
        changed = [
            path
            for path in listing.kinds
            if path not in known or known[path].signature != signature_of(top + path)
        ]
        if not (gone := known.keys() - listing.kinds.keys()) and not changed:
            return known
        files = {path: file for path, file in known.items() if path not in gone}
        pending = changed[::-1]
        while pending or gone:
            with locked(cache.folder, self._progress):
                read: dict[str, File] = {}
                count, texts = len(pending), self._new_texts(cache, pending, len(changed), read, config)
                if first := next(texts, None):
                    cache.add_texts(chain([first], texts), count, {file.key for file in read.values()})
                cache.set_files(self._root, read, gone)
            files |= read
            gone = set()
        return {path: files[path] for path in listing.kinds}  # by path, whatever order they were read in

    def _new_texts(
        self, cache: Cache, pending: list[str], total: int, read: dict[str, File], config: Config
    ) -> Iterator[Text]:
        """Move one batch of files from `pending` to `read`, and yield each text that is not cached yet."""
        size, seen = 0, {0}
        while pending and size < _BATCH_CHARACTERS:
            self._progress(total - len(pending), total, "Indexing files")
            path = pending.pop()
            text, read[path] = self._read(path)
            if (key := read[path].key) not in seen and not cache.has_text(key):
                seen.add(key)
                size += len(text) + 2000
                if is_source(path, self._languages.suffixes):
                    facts, symbols = read_facts(self._languages[path], text, config.call_texts)
                else:
                    facts, symbols = Facts(), sections(path, text) if is_document(path) else []
                lines = text.split("\n")
                yield Text(key, path, lines, facts, symbols, list(parts_of(lines, symbols)))

    def _read(self, path: str) -> tuple[str, File]:
        signature = signature_of(f"{self._root}/{path}")
        text, source = read_source(self._root, path)
        if not source.problem:
            kinds = is_document(path), is_source(path, self._languages.suffixes)
            key = key_of(source.hash, path.rpartition(".")[2] if "." in path else "", str(kinds))
            return text, File(signature, key, *source)
        # It is no problem if a tracked file was deleted, or if a file of an unknown kind is binary.
        should_be_text = self._languages.of(path) or is_document(path)
        matters = source.hash and (should_be_text or self._is_too_large_or_locked(path))
        return "", File(signature, 0, source.hash, source.problem if matters else "")

    def _is_too_large_or_locked(self, path: str) -> bool:
        try:
            with (self._root / path).open("rb") as file:
                return file.seek(0, 2) > MAX_TEXT_BYTES
        except OSError:
            return True

    def _facts(
        self, cache: Cache, listing: Listing, files: dict[str, File], last: View | None
    ) -> dict[str, Facts]:
        known = {last.files[path].key: facts for path, facts in last.facts.items()} if last else {0: Facts()}
        known |= cache.facts({files[path].key for path in listing.roles} - known.keys() - {0})
        return {path: known.get(files[path].key) or Facts() for path in listing.roles}
