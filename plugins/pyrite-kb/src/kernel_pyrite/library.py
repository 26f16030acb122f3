"""The pack's state, and the one place where a token's scope is applied."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from kernel import Context, current_call
from kernel.kit.git import Checkout
from kernel.kit.writes import folder_stamp
from kernel_pyrite.index.generation import Generation
from kernel_pyrite.index.jobs import Jobs
from kernel_pyrite.index.scan import storable
from kernel_pyrite.index.synchronizer import IndexSynchronizer
from kernel_pyrite.model.formats import beads
from kernel_pyrite.model.knowledge_base import CONFIG_FILE
from kernel_pyrite.reader import ScopedReader
from kernel_pyrite.registry.discovery import discover
from kernel_pyrite.registry.extensions import gather_vocabulary
from kernel_pyrite.search.semantic.at_hand import MeaningAtHand
from kernel_pyrite.search.semantic.service import SemanticSearch
from kernel_pyrite.workflow.listings import Listings
from kernel_pyrite.workflow.rules import ClaimsMade
from kernel_pyrite.writing.edit import Edit
from kernel_pyrite.writing.transaction import editing

_MOST_COPIED_FILES = 200


class Library:
    def __init__(self, context: Context) -> None:
        self.context = context
        self.vocabulary = gather_vocabulary(context)
        self.jobs = Jobs(context)
        self._index = IndexSynchronizer(context, partial(discover, context))
        self._listings = Listings(context)
        self._claims = ClaimsMade()
        self._checkout = Checkout.find(context.root)
        self._indexed_head = self._head()
        self.semantic = SemanticSearch(context, self._index)
        self.meaning = MeaningAtHand(context, self._index, self.semantic)

    @contextmanager
    def opened(self) -> Iterator["Library"]:
        try:
            self._index.start()
            self.meaning.prepare()
            yield self
        finally:
            self._index.close()

    def read(self) -> ScopedReader:
        """The knowledge bases that the caller may see."""
        self._index.catch_up()
        # Other worktrees' changes count as merged at once, so our own files must not lag behind a merge.
        if (head := self._head()) != self._indexed_head:
            self._index.refresh()
            self._indexed_head = head
        call = current_call()
        kbs = {name: kb for name, kb in self._index.kbs.items() if call.caller.allows("kb", name)}
        for note in () if "kb" in call.caller.scopes else self._index.notes:
            call.warn(note)
        return ScopedReader(self._index, self.vocabulary, kbs, self.context, self._listings)

    def _head(self) -> list[int]:
        """Differs after each commit, merge or switch of branch."""
        return [*map(folder_stamp, self._checkout.head_files())] if self._checkout else []

    def scoped_folders(self) -> dict[Path, bool]:
        caller = current_call().caller
        return {kb.path: caller.allows("kb", name) for name, kb in self._index.kbs.items()}

    def shared_folders(self) -> dict[str, Path]:
        """Not beads' folder, which holds a live database. Backlog.md's is a part of any folder that it lies in."""
        kbs = [kb for kb in self._index.kbs.values() if kb.conventions.format != beads.FORMAT]
        paths = {kb.path for kb in kbs}
        return {
            kb.name: kb.path for kb in kbs if not kb.conventions.format or paths.isdisjoint(kb.path.parents)
        }

    @contextmanager
    def copying(self, folder: Path, paths: Sequence[str]) -> Iterator[None]:
        """Index another replica's writes as we do our own. Otherwise each would cost a scan of the folder."""
        kb = next((each for each in self._index.kbs.values() if each.path == folder), None)
        if not kb:
            yield
        elif len(paths) > _MOST_COPIED_FILES:  # a replica that fills itself is not ready until it can search
            yield
            self._index.refresh()
            self._index.use(Generation.flush)
        else:
            with self._index.writing(kb):
                stamp = folder_stamp(folder)
                yield
                self._index.record(kb, [*map(storable, paths)], {}, stamp)
            if CONFIG_FILE in paths:
                self._index.refresh()

    @contextmanager
    def edit(self, kb_name: str) -> Iterator[Edit]:
        with self.edit_several([kb_name]) as (edit,):
            yield edit

    @contextmanager
    def edit_work(self, kb_name: str) -> Iterator[Edit]:
        """Like `edit`, but it also opens Backlog.md's folder, for claims, moves and notes."""
        with editing(self.read(), [kb_name], self._claims, for_work=True) as (edit,):
            yield edit

    @contextmanager
    def edit_several(self, kb_names: Sequence[str]) -> Iterator[list[Edit]]:
        with editing(self.read(), kb_names, self._claims) as edits:
            yield edits
