"""One repository: its files, its index and its notes. It finds stale notes and regenerates them."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from kernel import (
    Busy,
    Context,
    KernelError,
    NotConfigured,
    NotFound,
    ReadOnly,
    StorageError,
    ValidationFailed,
    current_call,
    near,
)
from kernel.kit.dates import parse_time
from kernel.kit.files import inside
from kernel.kit.watch import Watcher, signature_of
from kernel_notes.governance.locations import affects_notes
from kernel_notes.source.config import FILE_NAMES, Config, load_config
from kernel_notes.source.history import head_files
from kernel_notes.source.languages import Languages
from kernel_notes.source.selection import select
from kernel_notes.source.tree import Hashes, Tree, base, exists
from kernel_notes.storage.annotations import Annotations
from kernel_notes.storage.scope import without_hidden
from kernel_notes.storage.store import INDEX, REGENERATE, SOURCES, Notes, Snapshot, Store

if TYPE_CHECKING:
    from kernel_notes.analysis.generate import Outcome
    from kernel_notes.analysis.live import LiveNotes
    from kernel_notes.analysis.repository import Analysis
    from kernel_notes.index.cache import Progress
    from kernel_notes.index.note_cache import NoteCache
    from kernel_notes.index.note_search import Index
    from kernel_notes.index.project import ProjectIndex

WAIT_SECONDS = 45
_CHECKOUT_SECONDS = 2


class Repo:
    """With `follows`, the notes are regenerated whenever the source has changed."""

    def __init__(self, alias: str, root: Path, context: Context, follows: bool, languages: Languages) -> None:
        self.alias, self.root, self.follows, self.languages = alias, root, follows, languages
        self.hashes = Hashes(root)
        self.failure: KernelError | None = None
        """Why the last automatic regeneration failed."""
        self._context, self.annotations = context, Annotations(root, context.data_dir)
        self._lock = threading.RLock()
        self._configured: tuple[list[int | None], Config, Store] | None = None
        self.watcher = Watcher(context, self._list_files, self._on_changes)
        self._tree: Tree
        self._tree_config: Config | None = None
        self._stale: tuple[Tree, Snapshot, list[str]] | None = None
        self._index: ProjectIndex | None = None
        self._live: LiveNotes | None = None
        self._opening = threading.Lock()
        self._looked_at: list[int | None] = []
        self._generated: tuple[Tree, list[int | None]] | None = None
        self._first_seen: dict[str, str] = {}

    def _settings(self) -> tuple[Config, Store]:
        signatures, known = [signature_of(self.root / name) for name in FILE_NAMES], self._configured
        if not self.root.is_dir():
            raise NotConfigured(f"{self.root} is not a folder.", suggestion="Fix --root or --roots.")
        if known is None or known[0] != signatures:
            config = load_config(self.root)
            store = Store(self.root, config.output, self.annotations)
            with suppress(StorageError, ReadOnly):  # reading must not depend on a home that can be written
                store.keep_annotations()
            known = self._configured = signatures, config, store
        return known[1:]

    @property
    def config(self) -> Config:
        return self._settings()[0]

    @property
    def store(self) -> Store:
        return self._settings()[1]

    @cached_property
    def search_index(self) -> Index:
        from kernel_notes.index.note_search import Index

        return Index()

    @cached_property
    def _note_cache(self) -> NoteCache:
        from kernel_notes.index.note_cache import NoteCache

        return NoteCache(self.root, self._context.cache_dir)

    @property
    def index(self) -> ProjectIndex:
        from kernel_notes.index.project import ProjectIndex

        with self._opening:
            self._index = self._index or ProjectIndex(
                self.root, self._context, self.languages, self._tree_and_config, self.served_elsewhere
            )
            return self._index

    def served_elsewhere(self, timeout: float | None = None) -> tuple[str, ...]:
        """The folders whose markdown another pack serves, such as knowledge bases and mirrors."""
        answers = self._context.ask("kernel_scoped_folders", timeout=timeout)
        if late := [answer.pack for answer in answers if isinstance(answer.error, Busy)]:
            current_call().warn(
                f"{late[0]} was slow to answer, so its pages may be listed as plain documents."
            )
        return tuple(f"{folder.as_posix()}/" for answer in answers for folder in answer.value or ())

    def _tree_and_config(self) -> tuple[Tree, Config]:
        # After a switch of branch, list the files again without waiting for the watcher.
        if (marks := self._config_and_head()) != self._looked_at:
            self._looked_at, self._tree_config = marks, None
        return self.tree(), self.config

    def close(self) -> None:
        if self._index:
            self._index.close()

    def tree(self) -> Tree:
        """The current files. In a large repository the list may be up to two seconds old."""
        if self._tree_config is self.config:
            self.watcher.catch_up(eager=True)
        else:
            self.watcher.rescan()
        return self._tree

    def _list_files(self) -> list[str]:
        config, store = self._settings()
        self._tree, self._tree_config = Tree(self.root, self.languages.suffixes, config.output), config
        others = {store.folder, *(path.parent for path in head_files(self.root))}
        return [*self._tree.listed, *(str(folder) for folder in others if folder.is_dir())]

    def _on_changes(self, paths: set[str]) -> None:
        """List the files again only if one was added or removed, because listing is slow."""
        names = {Path(os.path.relpath(path, self.root)).as_posix(): path for path in paths}
        work = {name: path for name, path in names.items() if not name.startswith((".git/", "../"))}
        if any(
            base(name) == ".gitignore" or (name in self._tree.files) != os.path.isfile(path)  # noqa: PTH113
            for name, path in work.items()
        ):
            self.watcher.rescan()
        else:
            self._tree = self._tree.copy()

    def notes(self) -> tuple[Notes, Snapshot]:
        """The folder of notes, or else notes made from the index. Warns the caller of any problem."""
        call = current_call()
        if self.follows:
            with self._locked(call.progress):
                self.regenerate_if_stale(call.progress)
        notes: Notes = self.store
        if (snapshot := notes.snapshot()) is None:
            notes = self._live_notes()
            snapshot = notes.snapshot()
        if self.failure:
            call.warn(f"The notes are not following the source. {self.failure}")
        for error in snapshot.damage:
            call.warn(str(error))
        return notes, snapshot

    def _live_notes(self) -> LiveNotes:
        from kernel_notes.analysis.live import LiveNotes
        from kernel_notes.analysis.repository import Analysis

        view = self.index.current()
        with self._locked(current_call().progress):
            last = self._live
            if not (last and last.analysis.view is view and last.analysis.tree.inputs_are_unchanged()):
                last = self._live = LiveNotes(Analysis(view, self.hashes), self.annotations, last)
            for line in view.listing.config.unread:
                current_call().warn(line)
            return last

    def may_see(self, path: str) -> bool:
        return current_call().may_see(self.root / path)

    def visible(self, snapshot: Snapshot) -> Snapshot:
        """`snapshot` without the files that the caller's token hides."""
        return without_hidden(snapshot, self.may_see) if current_call().caller.scopes else snapshot

    def generate(
        self,
        progress: Progress,
        *,
        only: Callable[[str], bool] | None = None,
        force: bool = False,
        dry_run: bool = False,
    ) -> tuple[Analysis, Outcome]:
        from kernel_notes.analysis.generate import Writer
        from kernel_notes.analysis.repository import Analysis

        with self._locked(progress):
            marks = self._config_and_head()
            self._tree_config = None
            analysis = Analysis(self.index.current(reread=force), self.hashes)
            writer = Writer(self.store, analysis, {} if force else self._note_cache.notes, only, dry_run)
            outcome = writer.write(progress)
            if not dry_run:
                self._note_cache.save(writer.cached)
            self._tree_config = None
            if not (only or dry_run):
                self._generated, self.failure = (analysis.tree, marks), None
            return analysis, outcome

    def regenerate_if_stale(self, progress: Progress) -> Outcome | None:
        """Regenerate if anything that the notes come from has changed. A failure is kept in `failure`."""
        with self._lock:
            try:
                return None if self._is_current() else self.generate(progress)[1]
            except KernelError as error:
                if error.code == "CANCELLED":
                    raise
                self.failure = error
                return None

    def _is_current(self) -> bool:
        if self._generated is None or self.failure:
            return False
        (then, marks), snapshot = self._generated, self._valid_snapshot()
        return (
            snapshot is not None
            and marks == self._config_and_head()
            and then.files == self.tree().files
            and then.inputs_are_unchanged()
            and not self.stale_files(snapshot)
        )

    def _valid_snapshot(self) -> Snapshot | None:
        damage: list[KernelError] = []
        if self.store.read_or_report(INDEX, damage) is None or not exists(self.store.folder / SOURCES):
            return None
        snapshot = self.store.snapshot()
        return snapshot if snapshot and snapshot.stored_graph is not None and not snapshot.damage else None

    def _config_and_head(self) -> list[int | None]:
        """File signatures that change with the configuration, a commit or a checkout."""
        configs = (self.root / name for name in FILE_NAMES)
        return [signature_of(path) for path in (*configs, *head_files(self.root))]

    @contextmanager
    def _locked(self, progress: Progress) -> Iterator[None]:
        deadline = time.monotonic() + WAIT_SECONDS
        while not self._lock.acquire(timeout=0.2):
            progress(0, None, "Waiting for the notes")
            if time.monotonic() > deadline:
                raise Busy(f"The notes of {self.alias} are being generated.", suggestion="Call again.")
        try:
            yield
        finally:
            self._lock.release()

    def stale_files(self, snapshot: Snapshot) -> list[str]:
        """The files that were changed, added or removed since the notes were generated."""
        if snapshot.is_live:
            return []
        tree, known = self.tree(), self._stale
        if known is None or known[0] is not tree or known[1] is not snapshot:
            records = snapshot.records
            hashed = [path for path in records if "hash" in records[path]] if records else snapshot.entries
            changed = {path for path in hashed if path not in tree.files or self.is_stale(snapshot, path)}
            if records or not snapshot.entries:
                present = {path for path, record in records.items() if "role" in record}
                changed |= present ^ select(tree, self.config).keys()
            if records:
                changed.update(filter(affects_notes, tree.files - records.keys()))
            known = self._stale = tree, snapshot, sorted(changed)
        return known[2]

    def is_stale(self, snapshot: Snapshot, path: str) -> bool:
        """Whether the source differs from what its note was made from."""
        if snapshot.is_live:
            return False
        if path in snapshot.records:
            return snapshot.records[path].get("hash") != self.hashes(path).hash
        # braito stores no hash, so compare file times. A checkout gives all files nearly the same time.
        now = self.hashes(path).hash
        if not exists(self.root / path) or self._first_seen.setdefault(path, now) != now:
            return True
        generated = parse_time(str(snapshot.entries.get(path, {}).get("generatedAt")))
        written = max(
            _changed_at(self.store.folder / f"{path}.json"), generated.timestamp() if generated else 0
        )
        return _changed_at(self.root / path) > written + _CHECKOUT_SECONDS

    def relative(self, given: str) -> str:
        """A caller's path from the root, with `/`. Refused if it leads out."""
        if not given.strip():
            raise ValidationFailed("The path is empty. Give a file's path from the root.", field="path")
        return inside(self.root, given.strip().replace("\\", "/")).relative_to(self.root).as_posix()

    def locate(self, snapshot: Snapshot, given: str) -> str:
        """The node of the graph that a caller means."""
        if (path := self.relative(given)) in snapshot.graph.roles:
            return path
        if not (self.may_see(path) and exists(self.root / path)):
            raise self.no_such_file(path, list(snapshot.graph.roles))
        if os.path.isdir(self.root / path):  # noqa: PTH112 (pathlib raises on a name that is too long)
            within = [each for each in snapshot.entries if each.startswith(f"{path}/") or path == "."]
            raise NotFound(
                f"{path} is a folder.", suggestion="Give a file, or call get_domain.", did_you_mean=within[:3]
            )
        if not self.tree().is_source(path):
            why, fix = "is not source in a language that is parsed", "code_search finds it by its words."
        elif path in select(self.tree(), self.config):
            why, fix = "is not in the notes yet", REGENERATE
        else:
            why = "is left out of the notes"
            fix = "It is in a dot folder, ignored, or excluded in ai-notes.config.ts."
        raise NotFound(f"{path} {why}.", suggestion=fix)

    def no_such_file(self, path: str, known: list[str]) -> NotFound:
        known = list(filter(self.may_see, known))
        stem = base(path).partition(".")[0].casefold()
        alike = [each for each in known if base(each).partition(".")[0].casefold() == stem]
        # Comparing with every path of a large repository would take seconds.
        names = set(near(base(path), {base(each) for each in known}))
        shortlist = known if len(known) < 500 else [each for each in known if base(each) in names][:500]
        guesses = list(dict.fromkeys([*near(path, alike[:500]), *alike[:3], *near(path, shortlist)]))
        return NotFound(
            f"There is no file {path[:200]!r} in {self.alias}.",
            suggestion=f"Paths start from {self.root}.",
            did_you_mean=guesses[:3],
        )


def _changed_at(path: Path) -> float:
    try:
        return path.stat().st_mtime
    except OSError:
        return 0
